//! Changing objects with plain stores, flushes and fences, under a [lease](super::lease).
//!
//! In place, a store is in the file at once. On disk it stays in a private page, a flush notes its
//! range, and a fence commits the noted ranges. What an [`Editor`] changes is logged as usual, and
//! the next fence commits that too.

use super::Session;
use crate::platform::Medium;
use crate::view::Object;
use crate::{Editor, Error, Result, Scope};
use alloc::vec;
use perdure_format::{ObjectId, checksum::content_sum, header};

const PIECE_BYTES: u64 = 1 << 20;

impl Session {
    /// Locks objects for direct stores. Call first in an anchored transaction, and touch no others.
    pub fn lease_directly(&mut self, objects: &[ObjectId]) -> Result<()> {
        objects.iter().try_for_each(|id| self.edit(*id).map(drop))?;
        let is_on_disk = self.store.medium == Medium::Disk;
        if is_on_disk {
            self.drain_log()?;
        }
        let is_pinned = self.freeze_pins();
        for id in objects {
            let mut editor = self.edit(*id)?;
            if is_pinned {
                editor.save_for_snapshots(0, editor.scope().size())?;
            }
            // Stores that are never flushed leave private pages that nothing knows of.
            editor.scope().object.is_reusable.set(!is_on_disk);
        }
        // In place, the content sums must be marked as dropped before any store can last.
        self.fence()
    }

    /// Makes durable what has been flushed or logged. Every address stays valid.
    pub fn fence(&mut self) -> Result<()> {
        self.check_writing()?;
        if self.has_changes() {
            self.commit_and_stay().map_err(|error| self.doom(error))?;
        }
        if self.store.medium == Medium::Pmem {
            self.store.platform.fence();
        }
        Ok(())
    }

    fn commit_and_stay(&mut self) -> Result<()> {
        self.close_ranges();
        if self.store.medium == Medium::Disk {
            self.check_private_bytes()?;
            self.view.try_for_each_written(|object| self.sum_against_file(object))?;
        }
        self.make_durable()?;
        self.journal.get_mut().reset();
        self.trim_backlog();
        self.view.try_for_each_written::<Error>(|object| {
            object.changed.borrow_mut().clear();
            object.sum_change.take();
            object.fresh_from.set(object.header(header::TOP));
            if !object.is_reusable.get() {
                object.private.borrow_mut().clear();
            }
            Ok(())
        })
    }

    /// A store comes before its flush, so only the file still has the old words. The changed ranges
    /// must have been merged.
    fn sum_against_file(&self, object: &Object) -> Result<()> {
        let mut change = 0u64;
        for range in object.changed.borrow().iter() {
            for at in range.clone().step_by(PIECE_BYTES as usize) {
                let new = Scope::new(self, object).bytes(at, PIECE_BYTES.min(range.end - at))?;
                let mut old = vec![0; new.len()];
                self.with_file(object.id, |file| file.read_at(at, &mut old))?;
                change =
                    change.wrapping_add(content_sum(at, new)).wrapping_sub(content_sum(at, &old));
            }
        }
        object.sum_change.set((change, 0, 0));
        Ok(())
    }
}

impl Editor<'_> {
    /// Has the next [fence](Session::fence) make these bytes durable.
    pub fn flush(&mut self, offset: u64, length: u64) -> Result<()> {
        let scope = self.scope();
        let (bytes, store) = (scope.bytes(offset, length)?, &scope.session.store);
        match store.medium {
            Medium::Disk => return self.write(offset, length).map(drop),
            Medium::Pmem => store.platform.flush(bytes),
            Medium::Memory => {}
        }
        Ok(())
    }
}
