//! A lock for the threads of one process, which makes no call unless it is contended.

use super::call;
use core::sync::atomic::{AtomicU32, Ordering::*};
use perdure_abi::Call;

const FREE: u32 = 0;
const HELD: u32 = 1;
const AWAITED: u32 = 2;

/// A value that one thread has at a time.
pub type Mutex<T> = lock_api::Mutex<Raw, T>;
/// It unlocks when it is dropped.
pub type MutexGuard<'a, T> = lock_api::MutexGuard<'a, Raw, T>;

pub struct Raw(AtomicU32);

// SAFETY: only the thread that moves the word from `FREE` goes on, until it puts that back.
unsafe impl lock_api::RawMutex for Raw {
    const INIT: Self = Self(AtomicU32::new(FREE));
    type GuardMarker = lock_api::GuardSend;

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            while self.0.swap(AWAITED, Acquire) != FREE {
                let _ = call::wait(&[call::watch(&self.0, AWAITED)], Call::NEVER);
            }
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        self.0.compare_exchange(FREE, HELD, Acquire, Relaxed).is_ok()
    }

    #[inline]
    unsafe fn unlock(&self) {
        if self.0.swap(FREE, Release) == AWAITED {
            call::wake(&self.0, 1);
        }
    }
}
