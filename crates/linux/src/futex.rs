//! Sleeping on a word of a shared mapping. The system reads the word, so a file that was cut short
//! gives no signal.

use perdure_engine::Watched;
use std::time::Duration;

fn call(memory: &Watched, at: usize, operation: libc::c_int, value: u32, limit: Duration) -> bool {
    let limit =
        libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
    // SAFETY: the address is in a live mapping, and neither operation writes to memory.
    unsafe { libc::syscall(libc::SYS_futex, memory.address(at, 4), operation, value, &limit) >= 0 }
}

/// Sleeps if the 32 bits at `at` are `seen`, and says whether it was woken.
pub fn wait(memory: &Watched, at: usize, seen: u32, limit: Duration) -> bool {
    call(memory, at, libc::FUTEX_WAIT, seen, limit)
}

/// Wakes all who sleep on these bytes of the file, in any process.
pub fn wake(memory: &Watched, at: usize) {
    call(memory, at, libc::FUTEX_WAKE, i32::MAX as u32, Duration::ZERO);
}
