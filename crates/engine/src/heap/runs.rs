//! Runs: slots of one type and size that the heap gives out together, and keeps no list of.
//!
//! Each slot has a byte of its own that marks it as taken, so threads take and return neighbouring
//! slots under separate logs.

use super::extents::Placement;
use crate::{Editor, Error, ErrorKind, Result, Scope};
use alloc::vec::Vec;
use perdure_format::header::HEAP_START;
use perdure_format::{MAX_OBJECT_BYTES, heap::*};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Run {
    /// Where its extent starts.
    pub offset: u64,
    pub of: TypeIndex,
    pub slot_bytes: u64,
    pub count: u64,
}

impl Run {
    /// The most that one adds to a heap.
    pub fn most_bytes(slot_bytes: u64, count: u64) -> u64 {
        let marked = slot_bytes.saturating_add(1).saturating_mul(count);
        (marked.min(MAX_OBJECT_BYTES) + RUN_MARKS + RUN_ALIGN).next_multiple_of(EXTENT_ALIGN)
    }

    pub fn marks(self) -> u64 {
        self.offset + RUN_MARKS
    }

    pub fn slots(self) -> u64 {
        (self.marks() + self.count).next_multiple_of(RUN_ALIGN)
    }

    pub fn end(self) -> u64 {
        self.slots() + self.count * self.slot_bytes
    }
}

impl Scope<'_> {
    pub fn run(self, extent: Extent) -> Result<Run> {
        let [slot_bytes, count] = *self.get(extent.offset + RUN_SLOT_BYTES)?;
        let run = Run { offset: extent.offset, of: extent.type_index, slot_bytes, count };
        let is_sound = slot_bytes != 0
            && count != 0
            && run.of != TypeIndex::INTERNAL
            && Run::most_bytes(slot_bytes, count) <= extent.bytes;
        let broken = || self.damaged(format_args!("the run at {} is broken", extent.offset));
        is_sound.then_some(run).ok_or_else(broken)
    }

    /// Every run, in order.
    pub fn runs(self) -> Result<Vec<Run>> {
        let (mut offset, mut runs) = (HEAP_START, Vec::new());
        while offset < self.top()? {
            let extent = self.extent(offset)?;
            if extent.kind == ExtentKind::Run {
                runs.push(self.run(extent)?);
            }
            offset = extent.end();
        }
        Ok(runs)
    }

    /// Whether a run fits in free space, or below `limit`.
    pub fn has_room_for_run(self, slot_bytes: u64, count: u64, limit: u64) -> Result<bool> {
        let want = placement(slot_bytes, count);
        Ok(self.top()? + want.bytes <= limit || self.find_free(want)?.is_some())
    }
}

fn placement(slot_bytes: u64, count: u64) -> Placement {
    Placement { bytes: Run::most_bytes(slot_bytes, count), align: EXTENT_ALIGN, skew: 0, from: 0 }
}

impl Editor<'_> {
    /// Its slots are all free, and hold anything.
    pub fn add_run(&mut self, of: TypeIndex, slot_bytes: u64, count: u64) -> Result<Run> {
        let want = placement(slot_bytes, count);
        if want.bytes >= MAX_OBJECT_BYTES {
            return Err(Error::new(ErrorKind::TooLarge, "one allocation holds less than 1 TiB"));
        }
        let added = self.place(want, ExtentKind::Run, of).and_then(|offset| {
            let run = Run { offset, of, slot_bytes, count };
            self.init(offset + RUN_SLOT_BYTES, &[slot_bytes, count])?;
            self.fill(run.marks(), count)?.fill(0);
            Ok(run)
        });
        added.map_err(|error| self.scope().session.doom(error))
    }

    /// Returns a run, whatever its slots hold.
    pub fn remove_run(&mut self, run: Run) -> Result<()> {
        let extent = self.scope().extent(run.offset)?;
        if extent.kind != ExtentKind::Run {
            return Err(self.scope().damaged(format_args!("no run is at {}", run.offset)));
        }
        self.scope().session.note_free();
        self.return_extent(run.offset).map_err(|error| self.scope().session.doom(error))
    }
}
