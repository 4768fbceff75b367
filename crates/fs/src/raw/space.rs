//! Giving out lines and blocks. Each lane takes from a group of its own, lowest first, so lanes do
//! not meet and what was just freed is used again while it is in the caches.

use super::state::{self, BLOCKS, LINE_GROUPS, OPEN_TABLE_WORDS, VOLATILE, VOLATILE_GROUPS};
use super::{Tx, line::load};
use crate::layout::{BOOKKEEPING, GROUP, Line, RESERVE_WORDS, block_bitmap};
use crate::{Errno, Result, Usage, Volume};
use core::sync::atomic::Ordering::*;
use perdure_engine::Medium;
use perdure_format::checksum;

/// A group with less than this free is passed over for as long as the volume can grow.
const WORTHWHILE: u32 = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Area {
    Lines,
    Blocks,
    Volatile,
}

impl Area {
    #[inline]
    pub fn bitmap(self, group: u32) -> u32 {
        match self {
            Self::Lines => group * GROUP,
            Self::Blocks => block_bitmap(group),
            Self::Volatile => (group * GROUP) | VOLATILE,
        }
    }

    #[inline]
    fn number(self, group: u32, word: usize, bit: u32) -> u32 {
        (group * GROUP + word as u32 * 64 + bit) | if self == Self::Volatile { VOLATILE } else { 0 }
    }

    /// The bits of one word of a bitmap that stand for nothing to give out or take back.
    #[inline]
    pub fn fixed(self, group: u32, word: usize) -> u64 {
        match self {
            Self::Lines if group == 0 && word == 0 => u64::MAX,
            Self::Lines => BOOKKEEPING,
            Self::Blocks => u64::from(group == 0 && word == 0),
            Self::Volatile if group == 0 && OPEN_TABLE_WORDS.contains(&word) => u64::MAX,
            Self::Volatile => u64::from(word == 0),
        }
    }
}

impl Volume {
    /// How many lines or blocks an area has.
    #[inline]
    pub(crate) fn count(&self, area: Area) -> u64 {
        match area {
            Area::Lines => self.state.word(LINE_GROUPS).load(Acquire) * u64::from(GROUP),
            Area::Blocks => self.state.word(BLOCKS).load(Acquire),
            Area::Volatile => self.state.word(VOLATILE_GROUPS).load(Acquire) * u64::from(GROUP),
        }
    }

    pub(crate) fn groups(&self, area: Area) -> u32 {
        self.count(area).div_ceil(GROUP.into()) as u32
    }

    /// Gives the free bits of each word of a group's bitmap, as they are asked for.
    #[inline]
    fn free_bits(&self, area: Area, group: u32, taken: Line) -> Result<impl Iterator<Item = u64>> {
        let (bitmap, mut barred) = (area.bitmap(group), [0; 8]);
        if area == Area::Blocks {
            // Data is stored before the commit, so a block that this batch frees is not free yet.
            barred = load(self.line(bitmap)?);
            if self.medium == Medium::Disk {
                let guarded = load(self.line(bitmap + 1)?);
                barred = core::array::from_fn(|word| barred[word] | guarded[word]);
            }
        } else if area == Area::Lines && group == 0 {
            barred[RESERVE_WORDS].fill(u64::MAX);
        }
        let count = self.count(area).saturating_sub(u64::from(group) * u64::from(GROUP));
        Ok((0..8).map(move |word| {
            let missing =
                u64::MAX.checked_shl(count.saturating_sub(word as u64 * 64).min(64) as u32);
            !(taken[word] | barred[word] | area.fixed(group, word) | missing.unwrap_or(0))
        }))
    }

    pub(super) fn free_count(&self, area: Area) -> Result<u64> {
        (0..self.groups(area)).try_fold(0, |sum, group| {
            let taken = load(self.line(area.bitmap(group))?);
            let unusable = (0..8).map(|word| (taken[word] | area.fixed(group, word)).count_ones());
            let size = (self.count(area) - u64::from(group) * u64::from(GROUP)).min(GROUP.into());
            Ok(sum + size.saturating_sub(unusable.sum::<u32>().into()))
        })
    }

    pub fn usage(&self) -> Result<Usage> {
        self.reap()?;
        let (free_blocks, free_lines) =
            (self.free_count(Area::Blocks)?, self.free_count(Area::Lines)?);
        let (blocks, lines) = (self.count(Area::Blocks), self.count(Area::Lines));
        Ok(Usage { blocks, free_blocks, lines, free_lines })
    }
}

impl Tx<'_> {
    #[inline(always)]
    pub fn allocate(&mut self, area: Area) -> Result<u32> {
        let volume = self.volume()?;
        let current = state::lane(&volume.state, self.lane).groups[area as usize];
        // Blocks, and the first group of lines, have further bits that are barred.
        if let Some(group) = (current.load(Relaxed) as u32).checked_sub(1)
            && (area == Area::Volatile || area == Area::Lines && group != 0)
        {
            let taken = self.edit::<Line>(area.bitmap(group))?;
            for (word, bits) in taken.iter_mut().enumerate() {
                let bit = (*bits | area.fixed(group, word)).trailing_ones();
                if bit < 64 {
                    *bits |= 1 << bit;
                    return Ok(area.number(group, word, bit));
                }
            }
        }
        self.search(area)
    }

    fn search(&mut self, area: Area) -> Result<u32> {
        let volume = self.volume()?;
        let current = state::lane(&volume.state, self.lane).groups[area as usize];
        loop {
            let group = (current.load(Relaxed) as u32).checked_sub(1);
            if let Some(group) = group {
                let taken = self.get(area.bitmap(group))?;
                let found = volume.free_bits(area, group, taken)?.enumerate().find(|it| it.1 != 0);
                if let Some((word, free)) = found {
                    return self.take(area, group, word, free.trailing_zeros());
                }
            }
            current.store(u64::from(self.next_group(area, group)?) + 1, Relaxed);
        }
    }

    #[inline]
    fn take(&mut self, area: Area, group: u32, word: usize, bit: u32) -> Result<u32> {
        self.edit::<Line>(area.bitmap(group))?[word] |= 1 << bit;
        Ok(area.number(group, word, bit))
    }

    /// For the lines that it takes to delete a file.
    pub fn allocate_or_borrow(&mut self) -> Result<u32> {
        match self.allocate(Area::Lines) {
            Err(Errno::NOSPC) => {
                let taken: Line = self.get(Area::Lines.bitmap(0))?;
                let free = RESERVE_WORDS.map(|word| (word, !(taken[word] | BOOKKEEPING)));
                let (word, free) = { free }.find(|it| it.1 != 0).ok_or(Errno::NOSPC)?;
                self.take(Area::Lines, 0, word, free.trailing_zeros())
            }
            allocated => allocated,
        }
    }

    #[cold]
    fn next_group(&mut self, area: Area, after: Option<u32>) -> Result<u32> {
        let (volume, is_full) = (self.volume()?, self.is_full(area));
        let (groups, first) = (volume.groups(area), after.map_or(0, |group| group + 1));
        let is_anothers = |group: u32| {
            (0..volume.superblock.lanes).filter(|lane| *lane != self.lane).any(|lane| {
                let current = state::lane(&volume.state, lane).groups[area as usize];
                current.load(Relaxed) == u64::from(group) + 1
            })
        };
        for group in (first..groups).chain(0..first.min(groups)) {
            let taken = self.peek(area.bitmap(group))?;
            let free: u32 = volume.free_bits(area, group, taken)?.map(u64::count_ones).sum();
            if free != 0 && (is_full || free >= WORTHWHILE && !is_anothers(group)) {
                return Ok(group);
            }
        }
        Err(match area {
            _ if !is_full => self.need_room(area),
            Area::Volatile => Errno::NFILE,
            _ => Errno::NOSPC,
        })
    }

    pub fn is_full(&self, area: Area) -> bool {
        self.full_areas >> area as u8 & 1 != 0
    }

    #[inline(always)]
    pub fn free(&mut self, area: Area, number: u32) -> Result<()> {
        let index = if area == Area::Volatile { number ^ VOLATILE } else { number };
        let (group, word, bit) = (index / GROUP, (index % GROUP / 64) as usize, 1 << (index % 64));
        if u64::from(index) >= self.volume()?.count(area) || area.fixed(group, word) & bit != 0 {
            return Err(Errno::IO);
        }
        let bits = &mut self.edit::<Line>(area.bitmap(group))?[word];
        *bits ^= bit;
        if *bits & bit == 0 { Ok(()) } else { Err(Errno::IO) }
    }

    /// Tells one use of a line from the others.
    #[inline]
    pub fn new_generation(&mut self) -> Result<u32> {
        let serial = state::lane(&self.volume()?.state, self.lane).serial.fetch_add(1, Relaxed);
        Ok(checksum::mix(serial) as u32)
    }
}
