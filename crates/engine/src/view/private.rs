//! The private pages of a writer on disk.
//!
//! A private page does not show what others commit later, so it must be dropped before the object
//! is used again. Right after a commit, though, it equals the file. A small transaction therefore
//! keeps its pages for as long as nobody else commits, and the next one takes no page fault.

use super::View;
use super::object::{Access, Backing, Object};
use crate::{Store, lock::Control, session::merge};
use alloc::vec::Vec;
use core::sync::atomic::Ordering::SeqCst;
use perdure_format::{ObjectId, header, log};

const KEPT_OBJECTS: usize = 4;
const KEPT_BYTES: u64 = 64 << 10;
const PAGE_BYTES: u64 = 4096;

/// The end of the redo log, which is another after every commit.
pub(crate) type LogEnd = [u64; 3];

/// The objects that have private pages, and where the log ended when those equalled the files.
#[derive(Default)]
pub(super) struct Kept {
    objects: Vec<ObjectId>,
    log_end: LogEnd,
}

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

    /// Adds what the transaction changed to the private pages, and says if they are few.
    fn count_private_pages(&self) -> bool {
        let (changed, mut pages) = (self.changed.borrow(), self.private.borrow_mut());
        pages.extend(changed.iter().map(|run| run.start / PAGE_BYTES * PAGE_BYTES..run.end));
        merge(&mut pages, PAGE_BYTES);
        pages.iter().map(|run| (run.end - run.start).next_multiple_of(PAGE_BYTES)).sum::<u64>()
            <= KEPT_BYTES
    }
}

impl View {
    /// Call with an untouched object locked, before trusting its mapping.
    #[cold]
    pub(super) fn drop_outdated_pages(&self, object: &Object, log_end: LogEnd) {
        if object.access.get() == Access::Untouched && self.kept.log_end != log_end {
            object.drop_private_pages();
        }
    }

    /// Ends a transaction that changed something: an aborted one, or one that has applied `record`
    /// and still holds the log's lock.
    pub fn settle_private_pages(&mut self, committed: Option<(&[u8], LogEnd)>) {
        let mut kept = Vec::new();
        let _ = self.try_for_each_written::<()>(|object| {
            if object.count_private_pages() && committed.is_some() && kept.len() < KEPT_OBJECTS {
                object.private.borrow_mut().push(0..header::HEAP_START);
                kept.push(object.id);
            } else {
                object.drop_private_pages();
            }
            Ok(())
        });
        let earlier = self.kept.objects.iter().filter(|id| !kept.contains(id));
        earlier.filter_map(|id| self.find(*id)).for_each(Object::drop_private_pages);
        let (record, log_end) = committed.unwrap_or_default();
        // The content sum is the one thing that a commit writes to the file alone.
        for patch in log::patches(record).filter(|patch| patch.offset == header::SUM) {
            if kept.contains(&patch.id) {
                self.restore(patch.id, patch.offset, patch.bytes);
            }
        }
        self.kept = Kept { objects: kept, log_end };
    }
}

impl Store {
    /// In this order, a commit that is complete cannot be missed while another is under way.
    pub(crate) fn log_end(&self) -> LogEnd {
        let Some(state) = self.control.as_ref().map(Control::redo) else {
            return LogEnd::default();
        };
        [state.capacity, state.tail, state.salt].map(|word| word.load(SeqCst))
    }
}
