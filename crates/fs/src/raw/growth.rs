//! Growth. New space is zeros, which is to say free, so there is nothing to log.

use super::state::{self, BLOCKS, GROWING, LINE_GROUPS, MAX_VOLATILE_GROUPS, VOLATILE_GROUPS};
use super::{Area, log};
use crate::layout::{BLOCKS_PER_LINE_GROUP, GROUP, MAX_BLOCKS, MAX_LINE_GROUPS, TAIL_START};
use crate::{BLOCK_BYTES, Errno, Result, Volume};
use core::sync::atomic::Ordering::*;
use perdure_engine::Medium;
use perdure_engine::platform::Open;
use perdure_format::{ObjectId, files};

const LEAST_STEP_BLOCKS: u64 = 32;
/// Others who need room wait while it is made, so no step is large.
const MOST_STEP_BLOCKS: u64 = 8192;
const HUGE_GROUPS: u64 = 64;
const MOST_STEP_GROUPS: u64 = 256;

impl Volume {
    /// Says whether there may be more room now.
    #[cold]
    pub(super) fn make_room(&self, area: Area) -> Result<bool> {
        let seen = self.count(area);
        if self.reap()? {
            return Ok(true);
        }
        match self.grow(area, seen) {
            Err(Errno::NOSPC) => {
                // On disk, a block that was freed waits for the sync that says so.
                if area == Area::Blocks && self.has_unsynced() {
                    self.sync()?;
                }
                Ok(false)
            }
            grown => grown.map(|()| true),
        }
    }

    fn grow(&self, area: Area, seen: u64) -> Result<()> {
        let _growing = self.hold(GROWING)?;
        if self.count(area) != seen {
            return Ok(());
        }
        let (group, groups) = (u64::from(GROUP), seen / u64::from(GROUP));
        let (mut step, least) = match area {
            Area::Blocks if seen < group => (seen.min(group - seen), LEAST_STEP_BLOCKS),
            Area::Blocks => {
                let end = (seen + (seen / 8).min(MOST_STEP_BLOCKS)).next_multiple_of(group);
                (end - seen, LEAST_STEP_BLOCKS)
            }
            // Whole huge pages, once there are a few.
            _ if groups >= HUGE_GROUPS => ((groups / 8).clamp(HUGE_GROUPS, MOST_STEP_GROUPS), 1),
            _ => (groups / 2, 1),
        };
        loop {
            step = step.max(least);
            let grown = match area {
                Area::Lines => self.grow_lines(groups + step),
                Area::Blocks => self.grow_blocks(seen + step),
                Area::Volatile => self.grow_volatile(groups + step),
            };
            match grown {
                Err(Errno::NOSPC) if step > least => step /= 2,
                grown => return grown,
            }
        }
    }

    /// Space is never given back, so a large request is met at once or refused whole.
    pub(crate) fn expect_blocks(&self, count: u64) -> Result<()> {
        if count <= MOST_STEP_BLOCKS {
            return Ok(());
        }
        self.reap()?;
        let _growing = self.hold(GROWING)?;
        match count.saturating_sub(self.free_count(Area::Blocks)?) {
            0 => Ok(()),
            lacking => self.grow_blocks(self.count(Area::Blocks) + lacking),
        }
    }

    fn lengthen(&self, id: ObjectId, length: u64) -> Result<()> {
        let file = self.platform().open(&files::object(id), Open::Write)?;
        file.reserve_to_fill(length)?;
        // On disk, the sync that first shows the new space makes its length durable.
        if self.medium == Medium::Pmem {
            file.sync()?;
        }
        Ok(())
    }

    fn grow_lines(&self, groups: u64) -> Result<()> {
        let length = self.superblock.lines_end(groups);
        if groups > MAX_LINE_GROUPS || length > self.lines.length() as u64 {
            return Err(Errno::NOSPC);
        }
        if self.medium == Medium::Disk {
            // The object comes last, since its length says how many groups there are.
            self.lengthen(self.parts.head, log::capacity(self.superblock, groups))?;
            self.platform()
                .open(&files::companion(self.parts.lines), Open::Write)?
                .reserve(length)?;
        }
        self.lengthen(self.parts.lines, length)?;
        self.state.word(LINE_GROUPS).store(groups, Release);
        Ok(())
    }

    fn grow_blocks(&self, blocks: u64) -> Result<()> {
        if blocks > MAX_BLOCKS || TAIL_START + blocks * BLOCK_BYTES > self.blocks.length() as u64 {
            return Err(Errno::NOSPC);
        }
        self.lengthen(self.parts.blocks, TAIL_START + blocks * BLOCK_BYTES)?;
        let groups = blocks.div_ceil(BLOCKS_PER_LINE_GROUP);
        if groups > self.groups(Area::Lines).into() {
            self.grow_lines(groups)?;
        }
        self.state.word(BLOCKS).store(blocks, Release);
        Ok(())
    }

    fn grow_volatile(&self, groups: u64) -> Result<()> {
        if groups > MAX_VOLATILE_GROUPS || state::length(groups) > self.state.length() as u64 {
            return Err(Errno::NOSPC);
        }
        let file = self.platform().open(&files::companion(self.parts.head), Open::Write)?;
        file.reserve(state::length(groups))?;
        self.state.word(VOLATILE_GROUPS).store(groups, Release);
        Ok(())
    }
}
