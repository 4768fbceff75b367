//! A ring of entries, each of which every replica reads once, in order.

use crate::atomic::{AtomicU64, AtomicUsize, Ordering::*};
use alloc::{boxed::Box, sync::Arc};
use core::{cell::UnsafeCell, ops::Range};
use crossbeam_utils::CachePadded;

struct Cell<T> {
    /// The position of the entry that it holds, plus one.
    filled: AtomicU64,
    /// How many cursors have yet to pass it, if it has anything to drop.
    unread: AtomicUsize,
    entry: UnsafeCell<Option<T>>,
}

pub(crate) struct Log<T> {
    cells: Box<[CachePadded<Cell<T>>]>,
    /// The next position to be given out.
    tail: CachePadded<AtomicU64>,
    /// No cursor is behind this.
    head: CachePadded<AtomicU64>,
    /// Where each cursor is.
    positions: Box<[CachePadded<AtomicU64>]>,
}

// SAFETY: an entry is made by one thread, shared by others, and dropped by any.
unsafe impl<T: Send + Sync> Sync for Log<T> {}
// SAFETY: as for `Sync`, since cursors and appenders share the log.
unsafe impl<T: Send + Sync> Send for Log<T> {}

/// One replica's place in a log.
pub(crate) struct Cursor<T> {
    log: Arc<Log<T>>,
    number: usize,
    position: u64,
}

impl<T> Log<T> {
    pub fn new(entries: usize, cursors: usize) -> (Arc<Self>, impl Iterator<Item = Cursor<T>>) {
        let cell = |_| {
            Cell { filled: AtomicU64::new(0), unread: AtomicUsize::new(0), entry: None.into() }
                .into()
        };
        let zero = || CachePadded::new(AtomicU64::new(0));
        let entries = entries.checked_next_power_of_two().expect("too many log entries");
        let cells = (0..entries).map(cell).collect();
        let positions = (0..cursors).map(|_| zero()).collect();
        let log = Arc::new(Self { cells, tail: zero(), head: zero(), positions });
        (
            log.clone(),
            (0..cursors).map(move |number| Cursor { log: log.clone(), number, position: 0 }),
        )
    }

    #[inline]
    fn cell(&self, position: u64) -> &Cell<T> {
        &self.cells[position as usize & (self.cells.len() - 1)]
    }

    #[inline]
    pub fn position(&self, cursor: usize) -> u64 {
        self.positions[cursor].load(Acquire)
    }

    #[inline]
    pub fn tail(&self) -> u64 {
        self.tail.load(Acquire)
    }

    /// Adds `count` entries together, and gives the position after them. If there is no room, it
    /// gives the number of a cursor that is in the way, and takes nothing from `next`.
    #[inline]
    pub fn append(&self, count: usize, mut next: impl FnMut() -> T) -> Result<u64, usize> {
        let taken = self.reserve(count as u64)?;
        for position in taken.clone() {
            let (cell, entry) = (self.cell(position), next());
            // SAFETY: the position is ours alone. Every cursor has passed the cell's last entry, and
            // none reads it again before the store to `filled`.
            let old = unsafe { (*cell.entry.get()).replace(entry) };
            cell.unread.store(self.positions.len(), Relaxed);
            cell.filled.store(position + 1, Release);
            drop(old);
        }
        Ok(taken.end)
    }

    #[inline]
    fn reserve(&self, count: u64) -> Result<Range<u64>, usize> {
        loop {
            let start = self.tail.load(Acquire);
            let needed_head = (start + count).saturating_sub(self.cells.len() as u64);
            if self.head.load(Acquire) < needed_head {
                let all = (0..self.positions.len()).map(|cursor| (self.position(cursor), cursor));
                let (head, last) = all.min().unwrap_or_default();
                if head < needed_head {
                    return Err(last);
                }
                self.head.fetch_max(head, AcqRel);
            }
            if self.tail.compare_exchange(start, start + count, AcqRel, Relaxed).is_ok() {
                return Ok(start..start + count);
            }
        }
    }
}

impl<T> Cursor<T> {
    #[inline]
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The entry that lies so far ahead, if it is there yet.
    #[inline]
    pub fn peek(&self, ahead: u64) -> Option<&T> {
        let cell = self.log.cell(self.position + ahead);
        if cell.filled.load(Acquire) != self.position + ahead + 1 {
            return None;
        }
        // SAFETY: it is filled, and is neither dropped nor replaced until this cursor has passed it,
        // which takes `&mut self`.
        unsafe { (*cell.entry.get()).as_ref() }
    }

    /// Passes the next entry, if it is there yet. The last cursor to do so drops it, if `drops`.
    #[inline]
    pub fn pass(&mut self, drops: bool) {
        if self.peek(0).is_none() {
            return;
        }
        let cell = self.log.cell(self.position);
        self.position += 1;
        let is_last = drops && cell.unread.fetch_sub(1, AcqRel) == 1;
        // SAFETY: every other cursor is done with it, and no appender comes before the next store.
        let spent = is_last.then(|| unsafe { (*cell.entry.get()).take() });
        self.log.positions[self.number].store(self.position, Release);
        drop(spent);
    }
}
