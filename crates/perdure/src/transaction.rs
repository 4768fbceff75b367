//! Transactions, and what they do with whole objects.

use crate::{Lifetime, ObjectId, Result};
use core::ops::Deref;
use perdure_engine::Session;
use ref_cast::{RefCastCustom, ref_cast_custom};

/// A transaction that reads. [`Store::read`](crate::Store::read) gives one.
///
/// Each object is locked when it is first touched, and stays as it is until the transaction ends.
#[derive(RefCastCustom)]
#[repr(transparent)]
pub struct ReadTx {
    pub(crate) session: Session,
}

/// A transaction that reads and writes. [`Store::write`](crate::Store::write) gives one.
///
/// It has every method of [`ReadTx`]. Changes borrow it mutably, so no [`Ref`](crate::Ref) is
/// alive while a value changes or an object moves.
///
/// An error that strikes half way through a change, such as a full disk, dooms the transaction:
/// it aborts even if the error is ignored.
#[derive(RefCastCustom)]
#[repr(transparent)]
pub struct WriteTx {
    pub(crate) session: Session,
}

impl ReadTx {
    #[ref_cast_custom]
    pub(crate) fn of(session: &Session) -> &Self;

    #[ref_cast_custom]
    pub(crate) fn of_mut(session: &mut Session) -> &mut Self;

    /// Lets go of the mappings that the transaction has used so far. It keeps its locks.
    ///
    /// Call this now and then in a walk over tens of thousands of objects. Without it, objects
    /// past the [limit](crate::Options::mappings) are read into memory if they are 64 KiB or
    /// smaller, and mapped until the system refuses if not.
    pub fn release(&mut self) {
        self.session.release_if_crowded();
    }
}

impl WriteTx {
    #[ref_cast_custom]
    pub(crate) fn of(session: &mut Session) -> &mut Self;

    /// Like [`ReadTx::release`]. Every change does this by itself.
    pub fn release(&mut self) {
        self.session.release_if_crowded();
    }

    /// Makes an object with no name and no root. Others see it once the transaction commits.
    ///
    /// Filling a new object takes no log and no memory beyond the page cache, whatever its size.
    pub fn create_object(&mut self, lifetime: Lifetime) -> Result<ObjectId> {
        self.session.create(lifetime)
    }

    /// Deletes an object, and those tied to it. Pointers and names that still lead there give an
    /// error from then on, so [remove](Self::remove) its name as well.
    pub fn delete_object(&mut self, id: ObjectId) -> Result<()> {
        self.session.delete(id)
    }

    /// Makes every pointer from `holder` into `old` lead to the same offset in `new`, by changing
    /// their shared table entry. `new` must be laid out like `old`. Says whether there were any.
    pub fn retarget(&mut self, holder: ObjectId, old: ObjectId, new: ObjectId) -> Result<bool> {
        self.session.scope(new)?;
        self.whole(|tx| tx.session.edit(holder)?.retarget(old, new))
    }

    /// Runs a change of several steps, and dooms the transaction if it fails after the first.
    #[inline]
    pub(crate) fn whole<T>(&mut self, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = self.session.edits();
        change(self).map_err(|error| {
            if self.session.edits() == before { error } else { self.session.doom(error) }
        })
    }
}

impl Deref for WriteTx {
    type Target = ReadTx;

    #[inline]
    fn deref(&self) -> &ReadTx {
        ReadTx::of(&self.session)
    }
}
