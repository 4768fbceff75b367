//! Objects that have no file, and whose bytes are fetched as they are read. Like a snapshot's, they
//! lie in memory of the session's own, so a fetch that fails is an error and no signal.

use super::Session;
use crate::snapshot::CHUNK_BYTES;
use crate::view::{Backing, Object};
use crate::{Error, ErrorKind, Result};
use alloc::{boxed::Box, format};
use perdure_format::{MAX_OBJECT_BYTES, ObjectId};

/// An object's bytes, which never change.
pub trait Source: Send {
    fn length(&self) -> u64;
    /// Its errors are never `NotFound`, which would say that the object was deleted.
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()>;
}

/// Asked about each object that has no file.
pub type FindSource = fn(&Session, ObjectId) -> Result<Option<Box<dyn Source>>>;

impl Session {
    /// Takes an object that has no file for one that is gone, or stops doing so. It lasts until the
    /// transaction ends. Gives what was set before.
    pub fn stay_local(&self, stays_local: bool) -> bool {
        self.stays_local.replace(stays_local)
    }

    /// `failure` is why the object's own file could not be loaded.
    #[cold]
    pub(super) fn load_lazy(&self, id: ObjectId, failure: Error) -> Result<Object> {
        let may_fetch = failure.kind() == ErrorKind::NotFound && !id.is_volatile();
        let find = self.store.settings.find_source.filter(|_| may_fetch && !self.stays_local.get());
        let Some(find) = find else { return Err(failure) };
        self.stay_local(true);
        let found = find(self, id);
        self.stay_local(false);
        let source = found?.ok_or(failure)?;
        if self.view.anchor.is_set() {
            return Err(refuse_change(id));
        }
        let length = source.length().clamp(CHUNK_BYTES, MAX_OBJECT_BYTES);
        let mut backing = Backing::anonymous(self.store.platform.anonymous(length as usize)?);
        source.read(0, &mut backing.bytes_mut()[..CHUNK_BYTES as usize])?;
        Object::new(id, backing, length).map(|object| object.into_past(Some(source)))
    }
}

#[cold]
pub(super) fn refuse_change(id: ObjectId) -> Error {
    let message = format!("object {id:?} was pulled lazily, and only reads: pull it whole first");
    Error::new(ErrorKind::PermissionDenied, message)
}
