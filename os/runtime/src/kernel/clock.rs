//! Time, with no system call.

use super::{call, cpu};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use perdure_abi::{Identity, Refusal};

static SCALE: AtomicU64 = AtomicU64::new(0);
static EPOCH_NS: AtomicU64 = AtomicU64::new(0);

pub(super) fn set_up(identity: &Identity) {
    SCALE.store(identity.clock_scale, Relaxed);
    EPOCH_NS.store(identity.epoch_ns, Relaxed);
}

/// The clock of deadlines.
pub fn now_ns() -> u64 {
    ((u128::from(cpu::cycles()) * u128::from(SCALE.load(Relaxed))) >> 32) as u64
}

/// Since 1970.
pub fn wall_clock_ns() -> u64 {
    now_ns().wrapping_add(EPOCH_NS.load(Relaxed))
}

/// Waits at least this long, through any interrupts.
pub fn sleep_ns(duration_ns: u64) {
    let deadline_ns = now_ns().saturating_add(duration_ns);
    while call::wait(&[], deadline_ns) == Err(Refusal::Interrupted) && now_ns() < deadline_ns {}
}
