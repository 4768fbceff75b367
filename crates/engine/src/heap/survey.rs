//! A walk over a whole heap, which verifies it and lists what it holds.

use crate::{Result, Run, Scope};
use alloc::{vec, vec::Vec};
use perdure_format::header::{self, BIN_MAP, BINS, HEAP_START};
use perdure_format::{checksum::content_sum, heap::*};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Allocation {
    pub offset: u64,
    /// At least what was asked for.
    pub bytes: u64,
    pub of: TypeIndex,
}

/// A heap that was found sound.
pub struct Survey<'t> {
    scope: Scope<'t>,
    extents: Vec<Extent>,
    /// The bytes that can be allocated without growing the object.
    pub free_bytes: u64,
    /// The number of allocations, and their bytes, by type index.
    pub by_type: Vec<(u64, u64)>,
}

impl<'t> Scope<'t> {
    /// Verifies the content sum, and says whether the object has one.
    pub fn verify_sum(self) -> Result<bool> {
        match self.header(header::SUM_STATE) {
            header::SUM_DROPPED => Ok(false),
            header::SUM_KEPT if self.content_sum()? == self.header(header::SUM) => Ok(true),
            _ => Err(self.damaged("its contents fail their checksum")),
        }
    }

    /// Streams, so that a snapshot need not keep the whole object.
    fn content_sum(self) -> Result<u64> {
        let mut piece = vec![0; self.size().min(1 << 16) as usize];
        (0..self.size()).step_by(piece.len()).try_fold(0u64, |sum, offset| {
            piece.truncate((self.size() - offset) as usize);
            self.copy_out(offset, &mut piece)
                .map(|()| sum.wrapping_add(content_sum(offset, &piece)))
        })
    }

    pub fn survey(self) -> Result<Survey<'t>> {
        let top = self.top()?;
        let mut survey = Survey {
            scope: self,
            extents: Vec::new(),
            free_bytes: self.size() - top,
            by_type: vec![(0, 0); self.type_count()? + 1],
        };
        let (mut offset, mut previous_bytes, mut listed) = (HEAP_START, 0, 0);
        while offset < top {
            let extent = self.extent(offset)?;
            if extent.previous_bytes != previous_bytes {
                return Err(self.damaged(format_args!("extents overlap at offset {offset}")));
            }
            listed += u64::from(survey.count(extent)?);
            (offset, previous_bytes) = (extent.end(), extent.bytes);
        }
        if previous_bytes != self.header(header::LAST_EXTENT) || survey.count_listed()? != listed {
            return Err(self.damaged("its lists of free space do not match its heap"));
        }
        Ok(survey)
    }
}

impl Survey<'_> {
    /// Adds an extent, and says whether it belongs in a list of free space.
    fn count(&mut self, extent: Extent) -> Result<bool> {
        let (count, bytes, room) = match extent.kind {
            ExtentKind::Free => (0, 0, extent.bytes),
            ExtentKind::Value => (1, extent.bytes - EXTENT_HEADER_BYTES, 0),
            ExtentKind::Run => {
                let (run, taken) = self.run(extent)?;
                (taken, taken * run.slot_bytes, (run.count - taken) * run.slot_bytes)
            }
            ExtentKind::Slab => {
                let (slot_bytes, taken) = self.slab(extent)?;
                (taken, taken * slot_bytes, (slots_per_slab(slot_bytes) - taken) * slot_bytes)
            }
        };
        let Some(totals) = self.by_type.get_mut(usize::from(extent.type_index.0)) else {
            return Err(self.scope.damaged(format_args!("offset {} has no type", extent.offset)));
        };
        *totals = (totals.0 + count, totals.1 + bytes);
        self.free_bytes += room;
        self.extents.push(extent);
        Ok(room != 0 && extent.kind != ExtentKind::Run)
    }

    /// A run, and how many slots are taken.
    fn run(&self, extent: Extent) -> Result<(Run, u64)> {
        let run = self.scope.run(extent)?;
        let marks = self.scope.slice::<bool>(run.marks(), run.count)?;
        Ok((run, marks.iter().filter(|is_taken| **is_taken).count() as u64))
    }

    /// A slab's slot size, and how many slots are taken.
    fn slab(&self, slab: Extent) -> Result<(u64, u64)> {
        let broken = || self.scope.damaged(format_args!("the slab at {} is broken", slab.offset));
        let slot_bytes = self.scope.word(slab.offset + SLAB_SLOT_BYTES)?;
        if !(8..=MAX_SLOT_BYTES).contains(&slot_bytes)
            || !slot_bytes.is_multiple_of(8)
            || !slab.offset.is_multiple_of(SLAB_BYTES)
            || slab.bytes < SLAB_BYTES
        {
            return Err(broken());
        }
        let mut taken = 0;
        for index in 0..SLAB_BITMAP_WORDS {
            let word = self.scope.word(slab.offset + SLAB_BITMAP + index * 8)?;
            let past_the_end = empty_bitmap_word(slots_per_slab(slot_bytes), index);
            if word & past_the_end != past_the_end {
                return Err(broken());
            }
            taken += u64::from((word & !past_the_end).count_ones());
        }
        Ok((slot_bytes, taken))
    }

    /// The length of all bins and slab lists together.
    fn count_listed(&self) -> Result<u64> {
        let (scope, mut listed) = (self.scope, 0);
        for bin in 0..64 {
            let belongs = |one: Extent| one.kind == ExtentKind::Free && bin_of(one.bytes) == bin;
            let length = self.list_length(BINS + 8 * bin, belongs)?;
            if (length != 0) != (scope.header(BIN_MAP) >> bin & 1 != 0) {
                return Err(scope.damaged("its map of free space is wrong"));
            }
            listed += length;
        }
        for of in (1..self.by_type.len()).map(|index| TypeIndex(index as u16)) {
            let lists = scope.word(scope.type_entry(of)? + TYPE_SLAB_LISTS)?;
            for slot_bytes in (8..=MAX_SLOT_BYTES).step_by(8).filter(|_| lists != 0) {
                listed += self.list_length(lists.saturating_add(slot_bytes - 8), |one| {
                    (one.kind, one.type_index) == (ExtentKind::Slab, of)
                        && self.slab(one).is_ok_and(|(bytes, taken)| {
                            bytes == slot_bytes && taken < slots_per_slab(bytes)
                        })
                })?;
            }
        }
        Ok(listed)
    }

    /// Each item must point back at the one before, so a list cannot run in a circle.
    fn list_length(&self, head: u64, belongs: impl Fn(Extent) -> bool) -> Result<u64> {
        let (mut previous, mut item, mut length) = (0, self.scope.word(head)?, 0);
        while item != 0 {
            if !self.extent_around(item).is_some_and(|one| one.offset == item && belongs(one))
                || self.scope.word(item + PREVIOUS)? != previous
            {
                return Err(self
                    .scope
                    .damaged(format_args!("a free list is broken at offset {item}")));
            }
            (previous, item, length) = (item, self.scope.word(item + NEXT)?, length + 1);
        }
        Ok(length)
    }

    fn extent_around(&self, offset: u64) -> Option<Extent> {
        let after = self.extents.partition_point(|extent| extent.end() <= offset);
        self.extents.get(after).copied().filter(|extent| extent.offset <= offset)
    }

    /// The allocation that `offset` lies in.
    pub fn allocation_around(&self, offset: u64) -> Option<Allocation> {
        let extent = self.extent_around(offset)?;
        let within = offset - extent.offset;
        match extent.kind {
            ExtentKind::Slab => {
                let slot_bytes = self.scope.word(extent.offset + SLAB_SLOT_BYTES).ok()?;
                self.slot(extent, within.checked_sub(SLAB_SLOTS)? / slot_bytes)
            }
            ExtentKind::Run => {
                let run = self.scope.run(extent).ok()?;
                self.slot(extent, offset.checked_sub(run.slots())? / run.slot_bytes)
            }
            _ => self.slot(extent, 0).filter(|_| within >= EXTENT_HEADER_BYTES),
        }
    }

    /// An extent's `slot`th allocation, if it has one. A value is its extent's only slot.
    fn slot(&self, extent: Extent, slot: u64) -> Option<Allocation> {
        let (within, bytes) = match extent.kind {
            ExtentKind::Value if slot == 0 => {
                (EXTENT_HEADER_BYTES, extent.bytes - EXTENT_HEADER_BYTES)
            }
            ExtentKind::Slab => {
                let bytes = self.scope.word(extent.offset + SLAB_SLOT_BYTES).ok()?;
                let word = self.scope.word(extent.offset + SLAB_BITMAP + slot / 64 * 8).ok()?;
                let is_taken = slot < slots_per_slab(bytes) && word >> (slot % 64) & 1 != 0;
                is_taken.then_some((SLAB_SLOTS + slot * bytes, bytes))?
            }
            ExtentKind::Run => {
                let run = self.scope.run(extent).ok().filter(|run| slot < run.count)?;
                let within = run.slots() - run.offset + slot * run.slot_bytes;
                self.scope
                    .get::<bool>(run.marks() + slot)
                    .ok()?
                    .then_some((within, run.slot_bytes))?
            }
            _ => return None,
        };
        Some(Allocation { offset: extent.offset + within, bytes, of: extent.type_index })
    }

    /// Every allocation, in order.
    pub fn allocations(&self) -> impl Iterator<Item = Allocation> {
        self.extents.iter().flat_map(move |&extent| {
            let slots = match extent.kind {
                ExtentKind::Slab => SLAB_BITMAP_WORDS * 64,
                ExtentKind::Run => self.scope.run(extent).map_or(0, |run| run.count),
                _ => 1,
            };
            (0..slots).filter_map(move |slot| self.slot(extent, slot))
        })
    }
}
