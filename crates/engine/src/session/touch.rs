//! A transaction's first touch of an object: lock it, then map it or check the mapping it has.

use super::{Locks, Mode, Session, State};
use crate::error::if_found;
use crate::log::Patches;
use crate::platform::{File, Medium, Open, Sharing};
use crate::view::{Access, Backing, Object};
use crate::{Error, ErrorKind, Result, Scope};
use alloc::string::String;
use core::sync::atomic::Ordering::Relaxed;
use perdure_format::header::{self, Tie};
use perdure_format::{MAX_OBJECT_BYTES, ObjectId, files};

/// A transaction can reach more objects than Linux has mappings. Those this small are then read.
const COPIED_BYTES: u64 = 64 << 10;
const OPEN_FILES: usize = 8;

impl Session {
    /// Locks an object for reading.
    #[inline]
    pub fn scope(&self, id: ObjectId) -> Result<Scope<'_>> {
        let object = match self.view.find_touched(id) {
            Some(object) if object.access.get() != Access::Deleted => object,
            _ => self.open_for_reading(id)?,
        };
        Ok(Scope::new(self, object))
    }

    fn open_for_reading(&self, id: ObjectId) -> Result<&Object> {
        self.check_running()?;
        if !self.drafts.is_empty() && self.drafts.contains(&id) {
            return self.load_draft(id);
        }
        let mut locks = self.locks.borrow_mut();
        let unrecovered = match (&mut *locks, &self.store.control) {
            (Locks::Member(member), Some(control)) => {
                member.share(&self.store, control, id).map(|()| None)
            }
            (Locks::Guest(guest), _) => guest.share(&self.store, id),
            _ => Err(self.refusal()),
        };
        let is_writer = self.state.get() == State::Running(Mode::Write);
        let refused = |error| if is_writer { self.doom(error) } else { error };
        let patched = match unrecovered.map_err(refused)? {
            Some(patches) => Some(self.load(id, Sharing::Private, Some(patches))?),
            None => None,
        };
        drop(locks);
        self.admit(id, patched, Sharing::ReadOnly)
    }

    #[inline]
    pub(crate) fn open_for_writing(&self, id: ObjectId) -> Result<&Object> {
        if !self.drafts.is_empty() && self.drafts.contains(&id) {
            return self.load_draft(id);
        }
        self.as_member(|member, control| member.exclude(&self.store, control, id))
            .map_err(|error| self.doom(error))?;
        self.admit(id, None, self.sharing_for_writers())
    }

    pub(crate) fn sharing_for_writers(&self) -> Sharing {
        if self.store.medium == Medium::Disk { Sharing::Private } else { Sharing::Shared }
    }

    /// Touches a locked object, if it is alive.
    #[inline]
    fn admit(&self, id: ObjectId, patched: Option<Object>, sharing: Sharing) -> Result<&Object> {
        if let Some(object) = self.view.find_touched(id) {
            let is_deleted = object.access.get() == Access::Deleted;
            return if is_deleted { Err(Error::gone(id)) } else { Ok(object) };
        }
        if patched.is_none()
            && let Some(object) =
                self.view.touch_cached(&self.store, id, |tie| self.is_lasting(tie))
        {
            return Ok(object);
        }
        self.admit_afresh(id, patched, sharing)
    }

    #[cold]
    fn admit_afresh(
        &self,
        id: ObjectId,
        patched: Option<Object>,
        sharing: Sharing,
    ) -> Result<&Object> {
        self.view.remove(&self.store, id);
        self.close_file(id);
        let object = patched.map_or_else(|| self.load(id, sharing, None), Ok)?;
        match object.header(header::STATE) {
            _ if self.has_ended(object.tie)? => Err(Error::gone(id)),
            header::LIVE => Ok(self.view.insert(&self.store, object)),
            header::UNBORN | header::DELETED => Err(Error::gone(id)),
            _ => Err(Error::damaged(id, "its header has no valid state")),
        }
    }

    #[inline]
    fn is_lasting(&self, tie: Tie) -> bool {
        !matches!(tie, Tie::Process(_)) || self.has_ended(tie).is_ok_and(|ended| !ended)
    }

    pub(super) fn load_draft(&self, id: ObjectId) -> Result<&Object> {
        let object = self.view.insert(&self.store, self.load(id, Sharing::Shared, None)?);
        object.access.set(Access::Draft);
        Ok(object)
    }

    fn load(&self, id: ObjectId, sharing: Sharing, patches: Option<&Patches>) -> Result<Object> {
        let store = &*self.store;
        if self.view.is_crowded(store) {
            self.view.evict(store, store.settings.mappings / 4);
        }
        let map = |file: &dyn File| {
            let file_bytes = file.length()?.min(MAX_OBJECT_BYTES);
            if file_bytes < header::SIZE_STEP {
                return Err(Error::damaged(
                    id,
                    format_args!("its file has only {file_bytes} bytes"),
                ));
            }
            let is_crowded = store.mappings.load(Relaxed) >= store.settings.mappings;
            let only_reads = sharing == Sharing::ReadOnly || patches.is_some();
            let mut backing = if is_crowded && only_reads && file_bytes <= COPIED_BYTES {
                Backing::copy(file, file_bytes as usize)?
            } else {
                let mapping = file.map(file_bytes as usize, sharing).or_else(|_| {
                    self.view.evict(store, 0);
                    file.map(file_bytes as usize, sharing)
                });
                let refused =
                    |error: Error| error.context(format_args!("cannot map object {id:?}"));
                Backing::Mapped(mapping.map_err(refused)?, sharing)
            };
            patches.inspect(|patches| patches.overlay(id, backing.bytes_mut()));
            Object::new(id, backing, file_bytes)
        };
        let loaded = if sharing == Sharing::ReadOnly || patches.is_some() {
            store.platform.open(&files::object(id), Open::Read).and_then(|file| map(&*file))
        } else {
            self.with_file(id, map)
        };
        match if_found(loaded) {
            Ok(Some(object)) => {
                object.is_reusable.set(object.is_reusable.get() && patches.is_none());
                Ok(object)
            }
            // A volatile object is never synced, so after a power loss its file holds anything.
            Err(error) if !(id.is_volatile() && is_unreadable(&error)) => Err(error),
            _ => Err(Error::gone(id)),
        }
    }

    pub(super) fn path_of(&self, id: ObjectId) -> String {
        match self.draft_token.filter(|_| !self.drafts_are_placed && self.drafts.contains(&id)) {
            Some(token) => files::draft(token, id),
            None => files::object(id),
        }
    }

    /// Acts on an object's file, open for writing.
    pub(crate) fn with_file<T>(
        &self,
        id: ObjectId,
        act: impl FnOnce(&dyn File) -> Result<T>,
    ) -> Result<T> {
        let mut files = self.files.borrow_mut();
        let file = match files.iter().rposition(|(open, _)| *open == id) {
            Some(at) => files.remove(at).1,
            None => self.store.platform.open(&self.path_of(id), Open::Write)?,
        };
        let result = act(&*file);
        if files.len() == OPEN_FILES {
            files.remove(0);
        }
        files.push((id, file));
        result
    }

    pub(super) fn close_file(&self, id: ObjectId) {
        self.files.borrow_mut().retain(|(open, _)| *open != id);
    }

    /// Unmaps what the transaction has only read or made, so that it can go on to any number of
    /// other objects. It keeps its locks.
    #[cold]
    pub fn release(&mut self) {
        // A draft's bytes are in its file, and are flushed when it is published.
        self.view.untouch(&self.store, |object| !object.is_written());
        self.view.evict(&self.store, self.store.settings.mappings / 4);
    }

    /// Like [`release`](Self::release), but only when the process is short of mappings.
    pub fn release_if_crowded(&mut self) {
        if self.view.is_crowded(&self.store) {
            self.release();
        }
    }
}

fn is_unreadable(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported)
}
