//! What an anchored transaction has declared.
//!
//! Its caller may write to a declared range at any time, while the journal's content sum counts on
//! each being written before the next is declared. So the sum is worked out here instead. An object
//! that is *watched* is also compared with a copy, to find the writes that nobody declared.

use super::object::{Access, Object};
use crate::platform::{Medium, Sharing};
use crate::ranges::{Ranges, whole_words};
use crate::{Error, ErrorKind, Result, Scope, Session};
use alloc::{format, vec::Vec};
use core::ops::Range;
use perdure_format::{ObjectId, checksum::content_sum};

#[derive(Default)]
pub(super) struct Ledger {
    /// On disk: the words declared, and the change to the sum with their old values taken out.
    sum: Option<(Ranges, u64)>,
    watch: Option<Watch>,
}

struct Watch {
    copy: Vec<u8>,
    declared: Ranges,
    first_stray: Option<u64>,
}

impl Object {
    fn sum_of(&self, words: Range<u64>) -> u64 {
        let length = (words.end - words.start) as usize;
        self.window.get().locate(words.start, length).map_or(0, |start| {
            // SAFETY: the range is within the window of a touched object.
            content_sum(words.start, unsafe { core::slice::from_raw_parts(start.as_ptr(), length) })
        })
    }
}

impl Watch {
    /// Declares a range. What has changed in its new parts was written too early, and is put back.
    ///
    /// Call from an exclusive borrow of the session.
    fn declare(&mut self, object: &Object, range: Range<u64>) {
        let size = object.window.get().limit;
        // Growing declares the new size at once, before anyone can write to the new bytes.
        let grown = size.saturating_sub(self.copy.len());
        if let Some(start) = object.window.get().locate(self.copy.len() as u64, grown)
            && self.copy.try_reserve_exact(grown).is_ok()
        {
            // SAFETY: the range is within the window of a touched object.
            let new = unsafe { core::slice::from_raw_parts(start.as_ptr(), grown) };
            self.copy.extend_from_slice(new);
        }
        let range = range.start..range.end.min(size as u64);
        if range.is_empty() {
            return;
        }
        self.declared.add(range, |part| {
            let end = self.copy.len().min(part.end as usize);
            let Some(old) = self.copy.get(part.start as usize..end) else { return };
            let Some(start) = object.window.get().locate(part.start, old.len()) else { return };
            // SAFETY: only writable mappings are watched, and the session is borrowed exclusively.
            let now = unsafe { core::slice::from_raw_parts_mut(start.as_ptr(), old.len()) };
            if now != old {
                for (at, (now, old)) in (part.start..).zip(now.iter_mut().zip(old)) {
                    if now != old {
                        *now = *old;
                        self.first_stray.get_or_insert(at);
                    }
                }
                // On disk the page is private by now, and would miss later commits.
                object.is_reusable.set(false);
            }
        });
    }
}

impl Scope<'_> {
    /// Copies the object, unless it is new or cannot be written, for
    /// [`undo_undeclared`](Session::undo_undeclared).
    pub fn watch(self) -> Result<()> {
        let object = self.object;
        let ledgers = &mut *self.session.view.anchor.ledgers.borrow_mut();
        if object.access.get() == Access::Draft
            || object.sharing.get() == Sharing::ReadOnly
            || object.past.is_some()
            || ledgers.get(&object.id).is_some_and(|ledger| ledger.watch.is_some())
        {
            return Ok(());
        }
        let (bytes, mut copy) = (self.bytes(0, self.size())?, Vec::new());
        copy.try_reserve_exact(bytes.len()).map_err(|_| {
            let message = format!("the debug mode has no memory to copy object {:?}", object.id);
            Error::new(ErrorKind::TooLarge, message)
        })?;
        copy.extend_from_slice(bytes);
        let watch = Watch { copy, declared: Ranges::default(), first_stray: None };
        ledgers.entry(object.id).or_default().watch = Some(watch);
        Ok(())
    }
}

impl Session {
    /// Call from an exclusive borrow of an anchored session, before the journal hears of `range`.
    #[inline(never)]
    pub(super) fn enter_in_ledger(&self, object: &Object, range: Range<u64>) {
        let ledgers = &mut *self.view.anchor.ledgers.borrow_mut();
        if let Some(watch) = ledgers.get_mut(&object.id).and_then(|it| it.watch.as_mut()) {
            watch.declare(object, range.clone());
        }
        if self.store.medium == Medium::Disk && !range.is_empty() {
            let (words, change) =
                ledgers.entry(object.id).or_default().sum.get_or_insert_with(|| {
                    let (change, start, end) = object.sum_change.get();
                    (Ranges::default(), change.wrapping_add(object.sum_of(start..end)))
                });
            words.add(whole_words(&range), |new| {
                *change = change.wrapping_sub(object.sum_of(new));
            });
        }
    }

    /// Says that the ranges declared so far have been written, as a commit needs them to be.
    pub(crate) fn close_ranges(&mut self) {
        for (id, ledger) in self.view.anchor.ledgers.borrow_mut().iter_mut() {
            if let Some((words, change)) = ledger.sum.take()
                && let Some(object) = self.view.find_touched(*id).filter(|it| it.is_written())
            {
                let sums = words.iter().map(|range| object.sum_of(range));
                object.sum_change.set((sums.fold(change, u64::wrapping_add), 0, 0));
            }
        }
    }

    /// Puts back every byte of a watched object that changed without being declared first, and
    /// stops watching. Gives the object and offset of one such byte.
    pub fn undo_undeclared(&mut self) -> Option<(ObjectId, u64)> {
        let (is_ours, mut found) = (self.is_usable(), None);
        for (id, ledger) in self.view.anchor.ledgers.borrow_mut().iter_mut() {
            if let Some(mut watch) = ledger.watch.take().filter(|_| is_ours)
                && let Some(object) = self.view.find_touched(*id)
            {
                watch.declare(object, 0..u64::MAX);
                found = found.or(watch.first_stray.map(|offset| (*id, offset)));
            }
        }
        found
    }
}
