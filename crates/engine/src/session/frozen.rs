//! Frozen objects, whose heap never changes once it is made. Deleting one removes its file without
//! cutting it, so a mapping of it stays good with no lock and no hold.

use crate::platform::Open;
use crate::view::Access;
use crate::{Editor, Error, ErrorKind, Frozen, Result, Scope};
use alloc::format;
use perdure_format::header::{APART, FROZEN, HEAP_START, TOP};

impl Editor<'_> {
    /// For an object that this transaction has made.
    pub fn freeze(&mut self) -> Result<()> {
        assert!(self.scope().object.access.get() == Access::Draft);
        self.set_any(FROZEN, 1)
    }

    /// Keeps rights on the object that this one is tied to from reaching it. For a new object.
    pub fn set_apart(&mut self) -> Result<()> {
        assert!(self.scope().object.access.get() == Access::Draft);
        self.set_any(APART, 1)
    }
}

impl Scope<'_> {
    #[cold]
    pub(crate) fn refuse_thawing(self) -> Error {
        let message = format!(
            "object {:?} is an array or a stream, which no transaction changes: replace it",
            self.id()
        );
        Error::new(ErrorKind::PermissionDenied, message)
    }

    /// Maps bytes of a frozen object's heap by themselves.
    pub fn map_frozen(self, offset: u64, length: u64) -> Result<Frozen> {
        let file = match self.session.pin {
            Some(_) => self.session.open_past(self.id())?,
            None => self.session.open_file(self.id(), Open::Read)?,
        };
        let is_sound = self.header(FROZEN) == 1
            && offset >= HEAP_START
            && offset.saturating_add(length) <= self.header(TOP);
        let mapped =
            if is_sound { Frozen::map(&*file, offset as usize, length as usize)? } else { None };
        mapped.ok_or_else(|| self.damaged("it is not the array that it should be"))
    }
}
