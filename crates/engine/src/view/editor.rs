//! Changing an object's bytes. Every change is first declared to the transaction's journal.

use super::object::{Access, Backing, Object, Window};
use super::{Scope, View};
use crate::platform::{Medium, Sharing};
use crate::session::Before;
use crate::{Error, ErrorKind, Result, Session, Stored};
use alloc::format;
use core::marker::PhantomData;
use perdure_format::ObjectId;
use perdure_format::header::{self, HEAP_START};

/// An object that a transaction has locked for writing, or made.
///
/// It stands for an exclusive borrow of the session, so no other reference into any object exists.
pub struct Editor<'s> {
    pub(super) session: &'s Session,
    pub(super) object: &'s Object,
    exclusive: PhantomData<&'s mut Session>,
}

impl Session {
    /// Locks an object for writing. A failure to get the lock dooms the transaction.
    #[inline]
    pub fn edit(&mut self, id: ObjectId) -> Result<Editor<'_>> {
        self.check_writing()?;
        if self.view.is_crowded(&self.store) {
            self.release();
        }
        let session = &*self;
        let object = match session.view.find_touched(id) {
            Some(object) if matches!(object.access.get(), Access::Written | Access::Draft) => {
                object
            }
            _ => return Editor::begin(session, id),
        };
        Ok(Editor { session, object, exclusive: PhantomData })
    }
}

impl<'s> Editor<'s> {
    /// Call only from an exclusive borrow of the session.
    #[inline]
    fn begin(session: &'s Session, id: ObjectId) -> Result<Self> {
        let object = session.open_for_writing(id)?;
        let mut editor = Self { session, object, exclusive: PhantomData };
        // Snapshots wait for a writer that has not seen them, so it looks as early as it can.
        session.notice_pins();
        if object.access.get() == Access::Read {
            if object.sharing.get() == Sharing::ReadOnly {
                editor.map_writable()?;
            }
            object.access.set(Access::Written);
            object.fresh_from.set(object.header(header::TOP));
            if session.store.medium != Medium::Disk
                && object.header(header::SUM_STATE) == header::SUM_KEPT
            {
                editor.drop_sum()?;
            }
        }
        Ok(editor)
    }

    #[cold]
    fn map_writable(&mut self) -> Result<()> {
        let sharing = self.session.sharing_for_writers();
        let limit = self.object.window.get().limit;
        let mapping = self.session.with_file(self.id(), |file| file.map(limit, sharing))?;
        if self.session.view.anchor.is_set() {
            let message =
                format!("the rights or the file of object {:?} changed: try again", self.id());
            return Err(self.session.doom(Error::new(ErrorKind::Conflict, message)));
        }
        self.session.view.forget_translations();
        self.object.window.set(Window { base: mapping.base(), limit });
        self.object.sharing.set(sharing);
        self.object.is_reusable.set(true);
        *self.object.backing.borrow_mut() = Backing::Mapped(mapping, sharing);
        Ok(())
    }

    /// Sets [`header::SWEEP`].
    #[inline]
    pub fn set_sweep_token(&mut self, token: u64) -> Result<()> {
        let is_set = self.object.header(header::SWEEP) == token;
        if is_set { Ok(()) } else { self.set_any(header::SWEEP, token) }
    }

    /// Even an abort leaves bytes in free space, so the old value logged is the new one.
    #[cold]
    fn drop_sum(&mut self) -> Result<()> {
        let dropped = header::SUM_DROPPED.to_le_bytes();
        self.session.enter_in_ledger(self.object, header::SUM_STATE..header::SUM_STATE + 8);
        self.session.declare(self.object, header::SUM_STATE, &dropped, Before::Needed)?;
        self.undeclared(header::SUM_STATE, 8)?.copy_from_slice(&dropped);
        Ok(())
    }

    #[inline]
    pub fn id(&self) -> ObjectId {
        self.object.id
    }

    /// Reads this object, and any other, until the next change.
    #[inline(always)]
    pub fn scope(&self) -> Scope<'_> {
        Scope::new(self.session, self.object)
    }

    #[inline]
    pub fn word(&self, offset: u64) -> Result<u64> {
        self.scope().word(offset)
    }

    #[inline]
    pub(super) fn undeclared(&mut self, offset: u64, length: u64) -> Result<&mut [u8]> {
        let Some(start) = self.object.window.get().locate(offset, length as usize) else {
            return Err(self.scope().outside(offset));
        };
        // SAFETY: the range is within a writable mapping, the object is locked for writing, and
        // `&mut self` stands for the only borrow of the session.
        Ok(unsafe { core::slice::from_raw_parts_mut(start.as_ptr(), length as usize) })
    }

    #[inline]
    fn declared(&mut self, offset: u64, length: u64, before: Before) -> Result<&mut [u8]> {
        self.session.edits.set(self.session.edits.get() + 1);
        if self.session.savepoints.are_set() {
            self.scope().remember_for_savepoints(offset, length, before)?;
        }
        if self.object.access.get() != Access::Draft {
            if self.session.view.anchor.is_set() {
                self.scope().bytes(offset, length)?;
                self.session.enter_in_ledger(self.object, offset..offset + length);
            }
            let old = self.scope().bytes(offset, length)?;
            self.session.declare(self.object, offset, old, before)?;
        }
        self.undeclared(offset, length)
    }

    #[inline]
    fn in_heap(&mut self, offset: u64, length: u64, before: Before) -> Result<&mut [u8]> {
        if offset < HEAP_START {
            return Err(self.scope().outside(offset));
        } else if self.object.header(header::FROZEN) != 0 {
            self.scope().refuse_thawing()?;
        }
        self.declared(offset, length, before)
    }

    /// Bytes of the heap to change.
    #[inline]
    pub fn write(&mut self, offset: u64, length: u64) -> Result<&mut [u8]> {
        self.in_heap(offset, length, Before::Needed)
    }

    /// Bytes that this transaction allocated. What they held need not come back on an abort.
    #[inline]
    pub fn fill(&mut self, offset: u64, length: u64) -> Result<&mut [u8]> {
        self.in_heap(offset, length, Before::Free)
    }

    #[inline]
    pub fn set<T: Stored>(&mut self, offset: u64, value: &T) -> Result<()> {
        self.write(offset, size_of::<T>() as u64).map(|out| value.store(out))
    }

    /// [`set`](Self::set) for bytes that this transaction allocated.
    #[inline]
    pub fn init<T: Stored>(&mut self, offset: u64, value: &T) -> Result<()> {
        self.fill(offset, size_of::<T>() as u64).map(|out| value.store(out))
    }

    /// Sets a word of the heap, or one of the header's that transactions may change.
    #[inline]
    pub(crate) fn set_any(&mut self, offset: u64, word: u64) -> Result<()> {
        self.declared(offset, 8, Before::Needed).map(|out| word.store(out))
    }

    /// Writes what any bytes held at a savepoint.
    pub(crate) fn put_back(&mut self, offset: u64, old: &[u8]) -> Result<()> {
        self.object.types.borrow_mut().clear();
        self.declared(offset, old.len() as u64, Before::Needed).map(|out| out.copy_from_slice(old))
    }

    /// Copies bytes within the object. The ranges may overlap.
    pub fn shift(&mut self, from: u64, to: u64, length: u64) -> Result<()> {
        self.copy(from, to, length, Before::Needed)
    }

    /// Copies bytes to where this transaction allocated room.
    pub fn copy_to_new(&mut self, from: u64, to: u64, length: u64) -> Result<()> {
        self.copy(from, to, length, Before::Free)
    }

    fn copy(&mut self, from: u64, to: u64, length: u64, before: Before) -> Result<()> {
        if length != 0 {
            self.scope().bytes(from, length)?;
            self.in_heap(to, length, before)?;
            let all = self.undeclared(0, self.object.window.get().limit as u64)?;
            all.copy_within(from as usize..(from + length) as usize, to as usize);
        }
        Ok(())
    }
}

impl View {
    /// Writes bytes from a log, and gives them for flushing. `None` unless they belong to an object
    /// that the transaction has written.
    pub fn restore(&mut self, id: ObjectId, offset: u64, old: &[u8]) -> Option<&[u8]> {
        let object = self.find_touched(id).filter(|object| object.is_written())?;
        let start = object.window.get().locate(offset, old.len())?;
        // SAFETY: a written object's mapping is writable and locked, and the view is ours alone.
        let bytes = unsafe { core::slice::from_raw_parts_mut(start.as_ptr(), old.len()) };
        bytes.copy_from_slice(old);
        Some(bytes)
    }
}
