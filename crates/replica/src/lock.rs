//! A readers-writer lock whose readers each have a cache line of their own. Writers come first.

use crate::atomic::{AtomicBool, Ordering::*};
use alloc::boxed::Box;
use core::cell::UnsafeCell;
use core::ops::{Deref, DerefMut};
use crossbeam_utils::CachePadded;

pub(crate) struct Lock<T> {
    is_written: CachePadded<AtomicBool>,
    is_read: Box<[CachePadded<AtomicBool>]>,
    value: UnsafeCell<T>,
}

// SAFETY: the guards give several threads `&T`, or one `&mut T`, as those of `RwLock` do.
unsafe impl<T: Send + Sync> Sync for Lock<T> {}

pub(crate) struct Reading<'a, T>(&'a Lock<T>, &'a AtomicBool);
pub(crate) struct Writing<'a, T>(&'a Lock<T>);

impl<T> Lock<T> {
    pub fn new(value: T, readers: usize) -> Self {
        let is_read = (0..readers).map(|_| AtomicBool::new(false).into()).collect();
        Self { is_written: AtomicBool::new(false).into(), is_read, value: value.into() }
    }

    /// Each raises its own flag and then looks at the other's, so one of the two sees the other.
    #[inline]
    pub fn read(&self, reader: usize, wait: impl Fn()) -> Reading<'_, T> {
        let flag = &*self.is_read[reader];
        loop {
            if !self.is_written.load(Relaxed) && !flag.swap(true, SeqCst) {
                if !self.is_written.load(SeqCst) {
                    return Reading(self, flag);
                }
                flag.store(false, Release);
            }
            wait();
        }
    }

    /// `None` if another is writing. It waits for readers.
    #[inline]
    pub fn try_write(&self, wait: impl Fn()) -> Option<Writing<'_, T>> {
        if self.is_written.load(Relaxed) || self.is_written.swap(true, SeqCst) {
            return None;
        }
        // It is not given out before the readers have left, but lets go if `wait` panics.
        let writing = Writing(self);
        for flag in &self.is_read {
            while flag.load(SeqCst) {
                wait();
            }
        }
        Some(writing)
    }
}

impl<T> Deref for Reading<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: its flag is up, and was before any writer that now waits for it had looked.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> Drop for Reading<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.1.store(false, Release);
    }
}

impl<T> Deref for Writing<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: as in `deref_mut`.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Writing<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: it raised the one writer's flag, and has since seen every reader's down.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Writing<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.is_written.store(false, Release);
    }
}
