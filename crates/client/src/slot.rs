//! Locks among sessions that do not trust each other.
//!
//! Each session has a *slot*: memory that it alone writes, with a flag for each object that it has a
//! *seat* at. To lock, it sets its flag, and then looks at those of its *peers*, the others with a
//! seat there. Of two that do so at once, at least one sees the other.
//!
//! A flag counts only as far as the daemon says that its owner may go, so one who only reads can at
//! worst seem to read for ever. A writer that has waited long enough has the daemon evict it.

use perdure_engine::Watched;

pub const MOST_SEATS: u32 = 1 << 22;
const FLAGS: usize = 4096;
pub const SLOT_BYTES: usize = FLAGS + MOST_SEATS as usize;

pub const READ: u8 = 1;
/// No new reader gets in. Its owner changes nothing until those that were there have left.
pub const WRITE: u8 = 2;
/// It has waited long, and should be next.
pub const WAITING: u8 = 4;

/// The serial of the session that it waits for, or 0.
pub const WAITS_FOR: usize = 0;
/// While it waits: when its transaction first had to, or 0 if it cannot back off.
pub const TICKET: usize = 8;
/// It saves what it changes for every pin up to this epoch.
pub const SEEN_EPOCH: usize = 64;

/// Neighbours go to different cache lines, so that watching one is not slowed by another.
#[inline]
pub fn flag_offset(seat: u32) -> usize {
    let seat = (seat % MOST_SEATS) as usize;
    FLAGS + seat / 4096 * 4096 + seat % 64 * 64 + seat / 64 % 64
}

#[inline]
pub fn flag(slot: &Watched, seat: u32) -> u8 {
    slot.load_byte(flag_offset(seat))
}
