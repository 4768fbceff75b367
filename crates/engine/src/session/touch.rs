//! A transaction's first touch of an object: lock it, then map it or check the mapping it has.

use super::{Locks, Mode, Session, State};
use crate::error::if_found;
use crate::platform::{File, Medium, Open, Sharing};
use crate::served::Entry;
use crate::view::{Access, Backing, Object};
use crate::{Error, ErrorKind, Result, Scope};
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use perdure_format::header::{self, Tie};
use perdure_format::{MAX_OBJECT_BYTES, ObjectId};

/// A transaction can reach more objects than Linux has mappings. Those this small are then read.
const COPIED_BYTES: u64 = 64 << 10;
/// A snapshot that has copied this much lets go of it when asked to release.
const SNAPSHOT_COPY_BYTES: u64 = 64 << 20;

type Overlay<'a> = &'a dyn Fn(&mut [u8]);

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
            return self.read_draft(id);
        }
        if let Some(pin) = self.pin {
            return self.admit_or_fetch(id, self.load_past(pin, id));
        }
        let mut locks = self.locks.borrow_mut();
        let unrecovered = match (&mut *locks, &self.store.control) {
            (Locks::Member(member), Some(control)) => {
                member.share(&self.store, control, id).map(|()| None)
            }
            (Locks::Guest(guest), _) => guest.share(&self.store, id),
            (Locks::Served, _) => {
                drop(locks);
                self.lock_through_link(id, false)?;
                return self.admit(id, Sharing::ReadOnly);
            }
            _ => Err(self.refusal()),
        };
        let is_writer = self.state.get() == State::Running(Mode::Write);
        let refused = |error| if is_writer { self.doom(error) } else { error };
        let Some(patches) = unrecovered.map_err(refused)? else {
            drop(locks);
            return self.admit(id, Sharing::ReadOnly);
        };
        let object = self.load(id, Sharing::ReadOnly, Some(&|bytes| patches.overlay(id, bytes)))?;
        object.is_reusable.set(false);
        drop(locks);
        self.admit_loaded(id, object)
    }

    #[inline]
    pub(crate) fn open_for_writing(&self, id: ObjectId) -> Result<&Object> {
        if !self.drafts.is_empty() && self.drafts.contains(&id) {
            return self.edit_draft(id);
        }
        self.lock_for_writing(id)?;
        let object = self.admit(id, self.sharing_for_writers())?;
        if object.is_past() { Err(super::lazy::refuse_change(id)) } else { Ok(object) }
    }

    /// Locks an object as a writer does, but only to read it, so that a wary session maps nothing.
    /// For a write transaction that goes on to abort.
    pub fn scope_alone(&self, id: ObjectId) -> Result<Scope<'_>> {
        self.check_running()?;
        self.lock_for_writing(id)?;
        Ok(Scope::new(self, self.admit(id, Sharing::ReadOnly)?))
    }

    #[inline]
    fn lock_for_writing(&self, id: ObjectId) -> Result<()> {
        if self.link.is_some() {
            self.lock_through_link(id, true)?;
        } else {
            self.as_member(|member, control| member.exclude(&self.store, control, id))
                .map_err(|error| self.doom(error))?;
        }
        Ok(())
    }

    pub(crate) fn sharing_for_writers(&self) -> Sharing {
        if self.store.medium == Medium::Disk { Sharing::Private } else { Sharing::Shared }
    }

    /// Touches a locked object, if it is alive.
    #[inline]
    fn admit(&self, id: ObjectId, sharing: Sharing) -> Result<&Object> {
        if let Some(object) = self.view.find_touched(id) {
            let is_deleted = object.access.get() == Access::Deleted;
            return if is_deleted { Err(Error::gone(id)) } else { Ok(object) };
        }
        if let Some(control) = &self.store.control
            && control.replacements().load(SeqCst) != self.era.get()
        {
            self.forget_files(control.replacements().load(SeqCst));
        }
        let behind = if self.store.medium == Medium::Disk { self.follow_log(id)? } else { None };
        if self.view.anchor.is_set() {
            return self.admit_anchored(id, behind);
        }
        let cached = self.view.touch_cached(id, |tie| self.is_lasting(tie));
        cached.map_or_else(|| self.admit_afresh(id, sharing, behind), Ok)
    }

    /// Maps for writing even what is only read so far, since it could not be mapped again later.
    #[inline(never)]
    fn admit_anchored(&self, id: ObjectId, behind: Option<u64>) -> Result<&Object> {
        let may_write = self.link.as_ref().is_none_or(|link| link.may_write(id));
        let sharing = if may_write { self.sharing_for_writers() } else { Sharing::ReadOnly };
        let cached = self.view.touch_cached_as(id, sharing, |tie| self.is_lasting(tie));
        match cached.map_or_else(|| self.admit_afresh(id, sharing, behind), Ok) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                self.admit_afresh(id, Sharing::ReadOnly, behind)
            }
            admitted => admitted.inspect(|object| self.give_headroom(object)),
        }
    }

    /// `behind` is the position in the redo log past which the object's file lacks patches.
    #[cold]
    fn admit_afresh(&self, id: ObjectId, sharing: Sharing, behind: Option<u64>) -> Result<&Object> {
        self.view.remove(&self.store, id);
        self.close_file(id);
        let Some(position) = behind else {
            return self.admit_or_fetch(id, self.load(id, sharing, None));
        };
        let backlog = self.backlog.borrow();
        let ranges =
            || backlog.after(id, position).map(|(at, bytes)| (at..at + bytes.len() as u64, bytes));
        let overlay = |object: &mut [u8]| {
            for (Range { start, end }, bytes) in ranges() {
                if let Some(out) = object.get_mut(start as usize..end as usize) {
                    out.copy_from_slice(bytes);
                }
            }
        };
        let object = self.load(id, Sharing::Private, Some(&overlay))?;
        object.private.replace(ranges().map(|(range, _)| range).collect());
        object.replayed.set(backlog.progress());
        self.view.note_private_pages(id);
        self.admit_loaded(id, object)
    }

    /// A pull that died may have left a file that was never born.
    fn admit_or_fetch(&self, id: ObjectId, loaded: Result<Object>) -> Result<&Object> {
        let admitted = loaded.and_then(|object| self.admit_loaded(id, object));
        admitted.or_else(|error| self.admit_loaded(id, self.load_lazy(id, error)?))
    }

    fn admit_loaded(&self, id: ObjectId, object: Object) -> Result<&Object> {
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
        if self.view.anchor.is_set() {
            self.give_headroom(object);
        }
        Ok(object)
    }

    /// An overlay changes the bytes in private, before they are checked.
    fn load(&self, id: ObjectId, sharing: Sharing, overlay: Option<Overlay<'_>>) -> Result<Object> {
        let (store, only_reads) = (&*self.store, sharing == Sharing::ReadOnly);
        let sharing = if overlay.is_some() { Sharing::Private } else { sharing };
        if self.view.is_crowded(store) {
            self.view.evict(store, store.settings.mappings / 4);
        }
        let map = |file: &dyn File| {
            let file_bytes = if self.is_wary { file.stored_bytes() } else { file.length() }?;
            let file_bytes = file_bytes.min(MAX_OBJECT_BYTES);
            if file_bytes < header::SIZE_STEP {
                return Err(Error::damaged(
                    id,
                    format_args!("its file has only {file_bytes} bytes"),
                ));
            }
            let is_crowded = store.mappings.load(Relaxed) >= store.settings.mappings;
            let mut backing =
                if only_reads && (self.is_wary || is_crowded && file_bytes <= COPIED_BYTES) {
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
            overlay.inspect(|overlay| overlay(backing.bytes_mut()));
            Object::new(id, backing, file_bytes)
        };
        let loaded = if only_reads || overlay.is_some() {
            self.open_entry(Entry::Object(id), Open::Read).and_then(|file| map(&*file))
        } else {
            self.with_file(id, map)
        };
        match if_found(loaded) {
            Ok(Some(object)) => Ok(object),
            // A volatile object is never synced, so after a power loss its file holds anything.
            Err(error) if !(id.is_volatile() && is_unreadable(&error)) => Err(error),
            _ => Err(Error::gone(id)),
        }
    }

    /// Unmaps what the transaction has only read or made, so that it can go on to any number of
    /// other objects. It keeps its locks. An anchored transaction keeps its mappings too.
    #[cold]
    pub fn release(&mut self) {
        // A draft's bytes are in its file, and are flushed when it is published.
        if !self.view.anchor.is_set() {
            self.view.untouch(&self.store, |object| !object.is_written());
        }
        self.view.evict(&self.store, self.store.settings.mappings / 4);
    }

    /// Like [`release`](Self::release), but only when the process is short of mappings or memory.
    pub fn release_if_crowded(&mut self) {
        if self.view.is_crowded(&self.store) || self.copied_bytes.get() > SNAPSHOT_COPY_BYTES {
            self.copied_bytes.set(0);
            self.release();
        }
    }
}

fn is_unreadable(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Damaged | ErrorKind::Unsupported)
}
