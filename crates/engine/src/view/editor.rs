//! Changing an object's bytes. Every change is first declared to the transaction's journal.

use super::object::{Access, Backing, Object, Window};
use super::{Scope, View};
use crate::platform::{Medium, Sharing};
use crate::session::Before;
use crate::{Error, ErrorKind, Result, Session, Stored};
use alloc::format;
use core::marker::PhantomData;
use perdure_format::header::{self, HEAP_START, SIZE_STEP};
use perdure_format::{MAX_OBJECT_BYTES, ObjectId};

/// An object that a transaction has locked for writing, or made.
///
/// It stands for an exclusive borrow of the session, so no other reference into any object exists.
pub struct Editor<'s> {
    session: &'s Session,
    object: &'s Object,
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
    fn undeclared(&mut self, offset: u64, length: u64) -> Result<&mut [u8]> {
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

    /// Makes the object at least `end` bytes long.
    #[inline]
    pub(crate) fn reserve(&mut self, end: u64) -> Result<()> {
        if end <= self.object.window.get().limit as u64 {
            return Ok(());
        }
        self.grow(end).map_err(|error| self.session.doom(error))
    }

    #[cold]
    fn grow(&mut self, end: u64) -> Result<()> {
        let id = self.id();
        if end > MAX_OBJECT_BYTES {
            let message = format!("object {id:?} would pass 1 TiB: spread the data over several");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let size = self.object.window.get().limit as u64;
        let least = end.next_multiple_of(SIZE_STEP);
        let step = size.min((size / 8).max(32 << 20)).next_multiple_of(SIZE_STEP);
        let roomy = (size + step).clamp(least, self.most_bytes(least)?);
        let is_durable = self.object.access.get() != Access::Draft && !id.is_volatile();
        let left_over = size..self.session.with_file(id, |file| file.length())?;
        let size = self.session.with_file(id, |file| {
            // A refusal can cost as much as filling all that is free, so there must be few.
            let mut size = roomy;
            while let Err(error) = file.reserve(size) {
                if error.kind() != ErrorKind::NoSpace || size == least {
                    return Err(error);
                }
                size = least + (size - least) / 2 / SIZE_STEP * SIZE_STEP;
            }
            // No log may speak of bytes that a crash could take off the file's end.
            if is_durable { file.sync().map(|()| size) } else { Ok(size) }
        })?;
        if let Backing::Mapped(mapping, _) = &mut *self.object.backing.borrow_mut() {
            self.session.view.forget_translations();
            if mapping.length() < size as usize {
                let grown = mapping.resize(size as usize);
                grown.map_err(|error| error.context(format_args!("cannot grow object {id:?}")))?;
            }
            self.object.window.set(Window { base: mapping.base(), limit: size as usize });
        }
        // An object that shrank may not have had its file cut, and what lies there counts again.
        self.adjust_sum(left_over.start..left_over.end.min(size), u64::wrapping_add)?;
        self.set_any(header::RESERVED, size)
    }

    /// How far the object can grow, which must be to `least_bytes` or more.
    fn most_bytes(&self, least_bytes: u64) -> Result<u64> {
        let anchor = &self.session.view.anchor;
        match &*self.object.backing.borrow() {
            Backing::Mapped(mapping, _) if anchor.is_set() => {
                let mapped_bytes = mapping.length() as u64 / SIZE_STEP * SIZE_STEP;
                if mapped_bytes < least_bytes {
                    return Err(anchor.outgrown(self.object, least_bytes, mapped_bytes));
                }
                Ok(mapped_bytes)
            }
            _ => Ok(MAX_OBJECT_BYTES),
        }
    }

    /// Gives a draft its final size and its content sum, and says what that size is.
    pub(crate) fn seal_draft(&mut self) -> Result<u64> {
        let limit = self.object.window.get().limit as u64;
        let size = self.object.header(header::TOP).min(limit).next_multiple_of(SIZE_STEP);
        self.set_any(header::RESERVED, size)?;
        let sum = perdure_format::checksum::content_sum(0, self.scope().bytes(0, size)?);
        self.set_any(header::SUM, sum)?;
        Ok(size)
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
