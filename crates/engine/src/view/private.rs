//! The private pages of an object on disk: what a transaction has changed, and what committed
//! records say that the file may not hold yet. `session::backlog` says how long they stay right.

use super::View;
use super::object::{Access, Backing, Object};
use crate::Store;
use crate::platform::Sharing;
use crate::ranges::merge;
use crate::session::PAGE_BYTES;
use perdure_format::{ObjectId, header};

impl Object {
    /// Call while nothing refers into the object. If this fails, the mapping is of no more use.
    fn drop_private_pages(&self) {
        let mut pages = self.private.borrow_mut();
        // One call costs more than faulting a few clean pages in again.
        merge(&mut pages, 32 << 10);
        if let Backing::Mapped(mapping, _) = &mut *self.backing.borrow_mut()
            && pages
                .iter()
                .any(|run| mapping.discard(run.start as usize..run.end as usize).is_err())
        {
            self.is_reusable.set(false);
        }
        pages.clear();
    }

    /// Counts what the transaction changed as private, and says how many bytes of pages that is.
    fn note_changes(&self) -> u64 {
        let changed = self.changed.borrow();
        self.private.borrow_mut().extend(changed.iter().cloned());
        changed.iter().map(|run| (run.end - run.start).next_multiple_of(PAGE_BYTES)).sum()
    }
}

impl View {
    #[inline]
    pub fn has_private_pages(&self) -> bool {
        !self.private.borrow().is_empty()
    }

    /// Call for an object that was given private pages when it was mapped.
    pub fn note_private_pages(&self, id: ObjectId) {
        self.private.borrow_mut().insert(id);
    }

    /// Brings an untouched object's mapping to `progress`, or unmaps it. Its file is current up to
    /// `applied`, and `patches_after` gives what came after a position. Says how many bytes of pages
    /// that made private, at most.
    pub fn replay<'p, P: Iterator<Item = (u64, &'p [u8])>>(
        &self,
        store: &Store,
        id: ObjectId,
        progress: (u64, u64),
        applied: u64,
        patches_after: impl Fn(u64) -> P,
    ) -> u64 {
        let Some(object) = self.find(id).filter(|it| it.access.get() == Access::Untouched) else {
            return 0;
        };
        let (epoch, seen) = object.replayed.replace(progress);
        if epoch != progress.0 {
            object.drop_private_pages();
        }
        let from = if object.private.borrow().is_empty() { applied } else { seen };
        // Once it is deleted or shrunk, the file may be too short for the patches before that.
        let may_cut_file = |(offset, bytes): (u64, &[u8])| {
            let range = offset..offset + bytes.len() as u64;
            range.contains(&header::STATE) || range.contains(&header::RESERVED)
        };
        if patches_after(from).any(may_cut_file) {
            self.remove(store, id);
            return 0;
        }
        let mut private_bytes = 0;
        for (offset, bytes) in patches_after(from) {
            let start = object.window.get().locate(offset, bytes.len());
            let Some(start) = start.filter(|_| object.sharing.get() == Sharing::Private) else {
                self.remove(store, id);
                return 0;
            };
            // SAFETY: the range is within a private mapping that nothing refers into.
            unsafe { start.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            object.private.borrow_mut().push(offset..offset + bytes.len() as u64);
            self.note_private_pages(id);
            private_bytes += (bytes.len() as u64).next_multiple_of(PAGE_BYTES);
        }
        private_bytes
    }

    pub fn drop_untouched_private_pages(&self) {
        self.private.borrow_mut().retain(|id| match self.find(*id) {
            Some(object) if object.access.get() == Access::Untouched => {
                object.drop_private_pages();
                false
            }
            found => found.is_some(),
        });
    }

    /// Call once a commit is in the log. Gives the bytes of pages that it keeps.
    pub fn keep_private_pages(&self, visit: impl Fn(&Object)) -> u64 {
        let mut kept_bytes = 0;
        let _ = self.try_for_each_written::<()>(|object| {
            kept_bytes += object.note_changes();
            self.note_private_pages(object.id);
            visit(object);
            Ok(())
        });
        kept_bytes
    }

    /// Undoes a transaction.
    pub fn drop_written_pages(&mut self) {
        let _ = self.try_for_each_written::<()>(|object| {
            object.note_changes();
            object.drop_private_pages();
            Ok(())
        });
    }
}
