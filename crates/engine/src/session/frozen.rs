//! Frozen objects, whose heap never changes once it is made. Deleting one removes its file without
//! cutting it, so a mapping of it stays good with no lock and no hold.

use crate::platform::Open;
use crate::view::Access;
use crate::{Editor, Error, ErrorKind, Foreign, Frozen, Result, Scope};
use alloc::format;
use perdure_format::header::{
    APART, FROZEN, FROZEN_WITH_TAIL, FROZEN_WITHOUT_TAIL, HEAP_START, TOP,
};

impl Editor<'_> {
    /// For an object that this transaction has made.
    pub fn freeze(&mut self) -> Result<()> {
        assert!(self.scope().object.access.get() == Access::Draft);
        self.set_any(FROZEN, FROZEN_WITHOUT_TAIL)
    }

    /// The same, for an object whose file holds more, past its size, that must be kept with it.
    pub fn freeze_with_tail(&mut self) -> Result<()> {
        self.freeze().and_then(|()| self.set_any(FROZEN, FROZEN_WITH_TAIL))
    }

    /// Gives the head of a volume other parts. Nobody may be using it.
    pub fn redirect_volume(&mut self, entries: &[(u64, Foreign<'_>)]) -> Result<()> {
        assert!(self.scope().header(FROZEN) == FROZEN_WITH_TAIL);
        self.set_any(FROZEN, 0)?;
        self.redirect(entries)?;
        self.set_any(FROZEN, FROZEN_WITH_TAIL)
    }

    /// Keeps rights on the object that this one is tied to from reaching it. For a new object.
    pub fn set_apart(&mut self) -> Result<()> {
        assert!(self.scope().object.access.get() == Access::Draft);
        self.set_any(APART, 1)
    }
}

impl Scope<'_> {
    /// A copy of a volume is the exception, since its table must come to hold the copied parts.
    #[cold]
    pub(crate) fn refuse_thawing(self) -> Result<()> {
        if self.header(FROZEN) == FROZEN_WITH_TAIL && self.object.access.get() == Access::Draft {
            return Ok(());
        }
        let message = format!(
            "object {:?} is an array, a stream or a volume, which no transaction changes: \
             replace it",
            self.id()
        );
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }

    /// Maps bytes of a frozen object's heap by themselves.
    pub fn map_frozen(self, offset: u64, length: u64) -> Result<Frozen> {
        let is_sound = self.header(FROZEN) == FROZEN_WITHOUT_TAIL
            && offset >= HEAP_START
            && offset.saturating_add(length) <= self.header(TOP).min(self.size());
        let (id, at, length) = (self.id(), offset as usize, length as usize);
        let mapped = match (self.source(), self.session.pin) {
            _ if !is_sound => None,
            (Some(source), _) => {
                Some(Frozen::fetch(self.session.store.platform(), source, at, length)?)
            }
            (_, Some(_)) => Frozen::map(&*self.session.open_past(id)?, at, length)?,
            _ => Frozen::map(&*self.session.open_file(id, Open::Read)?, at, length)?,
        };
        mapped.ok_or_else(|| self.damaged("it is not the array that it should be"))
    }
}
