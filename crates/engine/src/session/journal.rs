//! Keeping track of what a transaction changes in objects that others can see.

use super::Session;
use crate::log::undo::UndoLog;
use crate::platform::Medium;
use crate::ranges::{merge, whole_words};
use crate::served::MOST_LOG_BYTES;
use crate::view::Object;
use crate::{Error, ErrorKind, Result, Scope};
use alloc::{format, vec::Vec};
use core::ops::Range;
use perdure_format::checksum::{content_sum, mix};
use perdure_format::log::Patch;
use perdure_format::{files, header};

/// Private memory is counted in pages of this size, so that a limit refuses the same transactions
/// on every machine. Where pages are larger, scattered changes take more than is counted.
pub(crate) const PAGE_BYTES: u64 = 4096;
/// Small transactions seldom repeat themselves, and skip the search for a repeat.
const UNFILTERED_CHANGES: u64 = 8;
const RECENT_CHANGES: usize = 256;

/// What an abort must do about the bytes that a change overwrites.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Before {
    Needed,
    /// They were free when the transaction allocated them.
    Free,
}

#[derive(Default)]
pub(super) struct Journal {
    pub undo: Option<UndoLog>,
    changes: u64,
    /// Once memory has been freed, what is allocated may have been in use when we began.
    has_freed: bool,
    /// Some recent changes, so that a counter raised a million times is logged once.
    recent: Vec<(u128, Range<u64>)>,
    /// At least the private memory in use, on disk.
    private_bytes: u64,
}

impl Journal {
    #[inline]
    pub fn has_changes(&self) -> bool {
        self.changes != 0
    }

    #[inline]
    pub fn reset(&mut self) {
        (self.changes, self.has_freed, self.private_bytes) = (0, false, 0);
        self.recent.clear();
    }

    /// Remembers a change, and says whether it was remembered already.
    fn is_repeat(&mut self, object: &Object, range: &Range<u64>) -> bool {
        self.recent.resize(RECENT_CHANGES, (0, 0..0));
        let id = object.id.bits();
        let known = &mut self.recent[mix(range.start ^ id as u64) as usize % RECENT_CHANGES];
        let is_repeat = known.0 == id && known.1.start == range.start && known.1.end >= range.end;
        if !is_repeat {
            *known = (id, range.clone());
        }
        is_repeat
    }
}

#[inline]
fn note_change(object: &Object, range: &Range<u64>) {
    let Range { start, end } = whole_words(range);
    let mut changed = object.changed.borrow_mut();
    match changed.last_mut() {
        Some(last) if last.start <= start && start <= last.end => last.end = last.end.max(end),
        _ => {
            if changed.len() == changed.capacity() && changed.len() >= 1024 {
                merge(&mut changed, 0);
                let left = changed.len();
                changed.reserve(left);
            }
            changed.push(start..end);
        }
    }
}

impl Session {
    /// Call before changing the bytes `old`, which lie at `offset`.
    #[inline]
    pub(crate) fn declare(
        &self,
        object: &Object,
        offset: u64,
        old: &[u8],
        before: Before,
    ) -> Result<()> {
        let (range, medium) = (offset..offset + old.len() as u64, self.store.medium);
        if self.notice_pins() {
            self.save_for_pins(object, &range)?;
        }
        if medium == Medium::Disk {
            self.follow_sum(object, &range)?;
        }
        let journal = &mut *self.journal.borrow_mut();
        let is_needed = before == Before::Needed || journal.has_freed;
        journal.changes += 1;
        if old.is_empty()
            || is_needed
                && journal.changes > UNFILTERED_CHANGES
                && journal.is_repeat(object, &range)
        {
            return Ok(());
        }
        if medium != Medium::Memory {
            note_change(object, &range);
        }
        let declared = if medium == Medium::Disk {
            self.count_private_pages(journal, &range)
        } else if is_needed && offset < object.fresh_from.get() {
            let patch = Patch { id: object.id, offset, bytes: old };
            self.undo_log(journal).and_then(|log| log.save(&self.store, &[patch]))
        } else {
            Ok(())
        };
        declared.map_err(|error| {
            // The change was not logged, so it must not pass for a repeat.
            journal.recent.clear();
            self.doom(error)
        })
    }

    /// Adds the words that were declared last, which have changed by now, to the content sum, and
    /// takes those under `next` out of it.
    fn follow_sum(&self, object: &Object, next: &Range<u64>) -> Result<u64> {
        let sum = |start, end| {
            Ok::<_, Error>(content_sum(start, Scope::new(self, object).bytes(start, end - start)?))
        };
        let ((change, start, end), next) = (object.sum_change.get(), whole_words(next));
        let change = change.wrapping_add(sum(start, end)?).wrapping_sub(sum(next.start, next.end)?);
        object.sum_change.set((change, next.start, next.end));
        Ok(change)
    }

    /// Brings the content sum of each object that has changed up to date.
    pub(super) fn write_sums(&mut self) -> Result<()> {
        let mut sums = Vec::new();
        self.view.try_for_each_written::<Error>(|object| {
            let old = object.header(header::SUM);
            sums.push((object.id, old.wrapping_add(self.follow_sum(object, &(0..0))?)));
            self.declare(object, header::SUM, &old.to_le_bytes(), Before::Needed)
        })?;
        sums.into_iter()
            .for_each(|(id, sum)| _ = self.view.restore(id, header::SUM, &sum.to_le_bytes()));
        Ok(())
    }

    /// The latest first.
    pub(crate) fn visit_undo_backwards(
        &self,
        visit: impl FnMut(Patch<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut journal = self.journal.borrow_mut();
        let patches: Vec<_> = journal.undo.iter_mut().flat_map(UndoLog::patches).collect();
        patches.into_iter().rev().try_for_each(visit)
    }

    #[inline]
    pub(crate) fn note_free(&self) {
        self.journal.borrow_mut().has_freed = true;
        self.savepoints.has_freed.set(true);
    }

    #[inline]
    pub(super) fn undo_log<'a>(&self, journal: &'a mut Journal) -> Result<&'a mut UndoLog> {
        match &mut journal.undo {
            Some(log) => Ok(log),
            absent => Ok(absent.insert(self.open_undo_log()?)),
        }
    }

    #[cold]
    fn open_undo_log(&self) -> Result<UndoLog> {
        if let Some(link) = &self.link {
            return UndoLog::start(&*self.store.platform, link.open_log(0)?, MOST_LOG_BYTES);
        }
        UndoLog::open(&*self.store.platform, &files::undo(self.slot()?))
    }

    /// Counts generously, and exactly only when that count is well past the limit.
    fn count_private_pages(&self, journal: &mut Journal, range: &Range<u64>) -> Result<()> {
        journal.private_bytes += pages_under(range).end - pages_under(range).start;
        let limit = self.transaction_bytes;
        if journal.private_bytes > limit.saturating_add(limit / 4) {
            journal.private_bytes = self.check_private_bytes()?;
        }
        Ok(())
    }

    /// Merges each object's changes, and says how much private memory they take.
    pub(super) fn check_private_bytes(&self) -> Result<u64> {
        let mut total = 0;
        self.view.try_for_each_written::<Error>(|object| {
            let (mut changed, mut counted_to) = (object.changed.borrow_mut(), 0);
            merge(&mut changed, 0);
            for pages in changed.iter().map(pages_under) {
                total += pages.end - pages.start.max(counted_to);
                counted_to = pages.end;
            }
            Ok(())
        })?;
        let limit = self.transaction_bytes;
        if total <= limit {
            return Ok(total);
        }
        let message = format!(
            "a transaction on disk may change {limit} bytes of existing objects: split it, raise \
             that limit, or bulk-load the data into a new object, which has no limit"
        );
        Err(Error::new(ErrorKind::TooLarge, message))
    }
}

fn pages_under(range: &Range<u64>) -> Range<u64> {
    range.start / PAGE_BYTES * PAGE_BYTES..range.end.next_multiple_of(PAGE_BYTES)
}
