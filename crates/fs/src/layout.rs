//! Where things lie in a volume's three objects. `docs/format-volumes.md` has the same in words.

use crate::BLOCK_BYTES;
use perdure_format::{MAX_OBJECT_BYTES, checksum, word_at};

/// Each object is frozen and no larger than this. Its part of the volume follows in its file.
pub const TAIL_START: u64 = 8192;
/// How many operations can be committing at one moment.
pub const DEFAULT_LANES: usize = 32;
pub(crate) const MAX_LANES: usize = 32;

pub(crate) type Line = [u64; 8];
pub(crate) const LINE_BYTES: usize = 64;
/// Lines and blocks are given out in groups, each of which has one line as its bitmap.
pub(crate) const GROUP: u32 = 512;
pub(crate) const GROUP_BYTES: u64 = GROUP as u64 * LINE_BYTES as u64;
/// How many blocks have their bitmaps in one group of lines.
pub(crate) const BLOCKS_PER_LINE_GROUP: u64 = 8 * GROUP as u64;
/// No line's number starts with the byte that tags an inode.
pub(crate) const MAX_LINE_GROUPS: u64 = 0x7f00_0000 / GROUP as u64;
pub(crate) const MAX_BLOCKS: u64 = (MAX_OBJECT_BYTES - TAIL_START) / BLOCK_BYTES;

/// Of each 64 lines, the first three are for bookkeeping.
pub(crate) const BOOKKEEPING: u64 = 0b111;
/// In a working copy: which of the group's lines have changed since the last sync began.
pub(crate) const DIRTY: u32 = 64;
/// In a working copy: which of them a sync has taken, and not yet made durable.
pub(crate) const IN_FLIGHT: u32 = 128;

/// The first 64 lines are fixed. They lie apart so that their locks do.
pub(crate) const UNTIDY_ROOTS: [u32; 4] = [8, 16, 24, 32];
pub(crate) const ROOT: u32 = 48;
/// These words of the first bitmap are kept for a full volume to delete with.
pub(crate) const RESERVE_WORDS: core::ops::Range<usize> = 1..3;

pub(crate) const LANE_LOG_BYTES: usize = 16 << 10;
/// A lane's log is a count, the numbers of that many lines from here on, and then the lines.
pub(crate) const LOG_NUMBERS: usize = 64;
pub(crate) const LOG_LINES: usize = 2048;
pub(crate) const BATCH_LINES: usize = (LANE_LOG_BYTES - LOG_LINES) / LINE_BYTES;

const MAGIC: u64 = u64::from_le_bytes(*b"volume\x01\0");

/// The line whose bits say which of a group of blocks are taken. In a working copy the next line
/// says which of them a power loss could still find taken.
#[inline]
pub(crate) fn block_bitmap(group: u32) -> u32 {
    group * 64 + 1
}

#[inline]
pub(crate) fn block_offset(block: u32) -> u64 {
    TAIL_START + u64::from(block) * BLOCK_BYTES
}

/// What never changes. It starts the tail of the object that holds the lines.
#[derive(Clone, Copy)]
pub(crate) struct Superblock {
    pub seed: u64,
    pub lanes: usize,
}

impl Superblock {
    pub fn encode(self) -> [u8; 32] {
        let words = [MAGIC, self.seed, self.lanes as u64];
        let sum = checksum::of(bytemuck::bytes_of(&words), 0);
        bytemuck::cast([words[0], words[1], words[2], sum])
    }

    pub fn decode(bytes: &[u8; 32]) -> Option<Self> {
        let found = Self { seed: word_at(bytes, 8)?, lanes: word_at(bytes, 16)? as usize };
        (found.encode() == *bytes && (1..=MAX_LANES).contains(&found.lanes)).then_some(found)
    }

    #[inline]
    pub fn lane_log(self, lane: usize) -> usize {
        (TAIL_START + BLOCK_BYTES) as usize + lane * LANE_LOG_BYTES
    }

    #[inline]
    pub fn line_offset(self, line: u32) -> usize {
        self.lane_log(self.lanes) + line as usize * LINE_BYTES
    }

    /// The length of a file that holds this many groups of lines.
    pub fn lines_end(self, groups: u64) -> u64 {
        self.line_offset(0) as u64 + groups * GROUP_BYTES
    }

    /// A power loss may leave the last one short, if the rest of it was never written.
    pub fn groups_in(self, file_bytes: u64) -> u64 {
        file_bytes.saturating_sub(self.lines_end(0)).div_ceil(GROUP_BYTES).clamp(1, MAX_LINE_GROUPS)
    }
}

pub(crate) fn blocks_in(file_bytes: u64, line_groups: u64) -> u64 {
    let whole = file_bytes.saturating_sub(TAIL_START) / BLOCK_BYTES;
    whole.min(line_groups * BLOCKS_PER_LINE_GROUP).min(MAX_BLOCKS)
}
