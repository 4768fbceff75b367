//! What a volume's users share until the machine restarts: the companion file of its head.

use crate::layout::{GROUP, GROUP_BYTES, LINE_BYTES, MAX_LANES};
use core::sync::atomic::AtomicU64;
use perdure_engine::Region;

/// Two words, which tell one mounting of the store's file system from any other.
pub(crate) const BOOT: usize = 0;
/// Written last: which way the volume is being used, in which layout of this file.
pub(crate) const READY: usize = 16;
pub(crate) const READY_IN_PLACE: u64 = 0x5e01;
pub(crate) const READY_ON_DISK: u64 = 0x5e02;
/// Later layouts keep the mark in its place, and take the next of these.
pub(crate) const READY_IN_OTHER_LAYOUTS: core::ops::RangeInclusive<u64> = 0x5e03..=0x5eff;

// Every operation reads these, and few change them.
pub(crate) const LINE_GROUPS: usize = 128;
pub(crate) const BLOCKS: usize = 136;
pub(crate) const VOLATILE_GROUPS: usize = 144;
/// While somebody's token is here, nobody else commits to anything that is stored.
pub(crate) const GATE: usize = 152;
/// Not 0 once a sync has failed.
pub(crate) const FAILED: usize = 160;
/// The store's epoch when its pins were last copied here, and how many they were.
pub(crate) const PIN_EPOCH: usize = 168;
pub(crate) const PIN_COUNT: usize = 176;
/// Not 0 if file data has been written since the last sync began.
pub(crate) const DATA_DIRTY: usize = 184;

// Locks, which hold their holder's token.
pub(crate) const GROWING: usize = 256;
pub(crate) const SYNCING: usize = 264;
pub(crate) const SAVING: usize = 272;
/// Not 0 from the start of a sync to its good end.
pub(crate) const UNSETTLED: usize = 280;
pub(crate) const LOG_END: usize = 288;
/// How many syncs have begun, and the number of the last that ended well.
pub(crate) const SYNCS_BEGUN: usize = 296;
pub(crate) const LAST_GOOD_SYNC: usize = 304;

/// A slot and an ID for each.
pub(crate) const PINS: usize = 1024;
pub(crate) const MAX_PINS: usize = 128;

const LANES: usize = 4096;
const LANE_BYTES: usize = 128;
/// A bit for the groups of lines that have a dirty line, by their number modulo the count of bits.
pub(crate) const DIRTY_GROUPS: usize = LANES + MAX_LANES * LANE_BYTES;
pub(crate) const DIRTY_WORDS: usize = 512;

/// Lines share these. The low byte is the holder's lane plus one, and the rest counts changes.
const LOCKS: usize = 16 << 10;
pub(crate) const LOCK_COUNT: usize = 1 << 14;
pub(crate) const HOLDER: u64 = 0xff;

/// Marks the number of a line that lies in this file. Such lines say what is open and locked.
pub(crate) const VOLATILE: u32 = 1 << 31;
const VOLATILE_LINES: usize = LOCKS + LOCK_COUNT * 8;
pub(crate) const MAX_VOLATILE_GROUPS: u64 = (1 << 24) / GROUP as u64;
/// These words of the first volatile bitmap stand for the table of open inodes.
pub(crate) const OPEN_TABLE_WORDS: core::ops::Range<usize> = 1..5;

pub(crate) fn length(volatile_groups: u64) -> u64 {
    VOLATILE_LINES as u64 + volatile_groups * GROUP_BYTES
}

#[inline]
pub(crate) fn volatile_offset(line: u32) -> usize {
    VOLATILE_LINES + (line & !VOLATILE) as usize * LINE_BYTES
}

/// Neighbours have neighbouring locks, so a process that keeps to its lines keeps to its locks.
#[inline]
pub(crate) fn lock_of(line: u32) -> usize {
    let shift = (line / LOCK_COUNT as u32).wrapping_mul(0x9e37_79b1) >> 18;
    line.wrapping_add(shift) as usize % LOCK_COUNT
}

#[inline]
pub(crate) fn locks(state: &Region) -> &[AtomicU64; LOCK_COUNT] {
    state.words(LOCKS)
}

pub(crate) struct Lane<'a> {
    /// The token of the process that is committing here.
    pub owner: &'a AtomicU64,
    /// The count of a batch that a restart must not replay, since it is not made durable.
    pub volatile_count: &'a AtomicU64,
    pub serial: &'a AtomicU64,
    /// For each area, the group that the lane allocates from plus one.
    pub groups: [&'a AtomicU64; 3],
}

#[inline]
pub(crate) fn lane(state: &Region, lane: usize) -> Lane<'_> {
    let [owner, volatile_count, serial, lines, blocks, volatile] =
        state.words(LANES + lane * LANE_BYTES);
    Lane { owner, volatile_count, serial, groups: [lines, blocks, volatile] }
}
