//! Sorting rows by keys that are not kept: each row costs 32 bytes, however long its key is.

use super::raw::Place;
use crate::{Error, ErrorKind, Result};
use alloc::vec::Vec;

const HEAD_BYTES: usize = 16;
/// Rows whose keys agree this far have those keys copied out whole.
const DEEPEST_BYTES: usize = 8 * HEAD_BYTES;
/// Many queries stop after a few rows, so at first only about this many are put in order.
const FIRST_ROWS: usize = 1024;

/// Makes a row's key in an empty buffer.
pub type KeyOf<'a, E> = &'a mut dyn FnMut(Place, &mut Vec<u8>) -> Result<(), E>;

#[derive(Clone, Copy)]
struct Entry {
    head: u128,
    place: Place,
}

/// Gives rows in the order of their keys, and those with the same key by rowid. No key may be a
/// prefix of another.
#[derive(Default)]
pub struct Sorter {
    entries: Vec<Entry>,
    has_long_keys: bool,
    sorted: usize,
    given: usize,
}

#[inline]
fn head(key: &[u8], from: usize) -> u128 {
    let (mut head, rest) = ([0; HEAD_BYTES], key.get(from..).unwrap_or_default());
    let length = rest.len().min(HEAD_BYTES);
    head[..length].copy_from_slice(&rest[..length]);
    u128::from_be_bytes(head)
}

impl Sorter {
    #[inline]
    pub fn push(&mut self, key: &[u8], place: Place) -> Result<()> {
        let no_room = |_| Error::new(ErrorKind::TooLarge, "not enough memory to sort the rows");
        self.entries.try_reserve(1).map_err(no_room)?;
        self.has_long_keys |= key.len() > HEAD_BYTES;
        self.entries.push(Entry { head: head(key, 0), place });
        Ok(())
    }

    /// Starts again at the first row.
    pub fn rewind(&mut self) {
        self.given = 0;
    }

    /// Adds up to `most` further rows to `out`, and none only at the end.
    pub fn take<E>(
        &mut self,
        most: usize,
        key_of: KeyOf<'_, E>,
        out: &mut Vec<Place>,
    ) -> Result<(), E> {
        if self.given == self.sorted {
            let mut rest = &mut self.entries[self.sorted..];
            if self.sorted == 0 && rest.len() > 16 * FIRST_ROWS {
                let count = bring_least_forward(rest);
                rest = &mut rest[..count];
            }
            sort(rest, self.has_long_keys.then_some(HEAD_BYTES), key_of)?;
            self.sorted += rest.len();
        }
        let end = self.sorted.min(self.given + most);
        out.extend(self.entries[self.given..end].iter().map(|entry| entry.place));
        self.given = end;
        Ok(())
    }
}

/// Moves about [`FIRST_ROWS`] of the least heads, and all that equal them, to the front, and says
/// how many those are.
fn bring_least_forward(entries: &mut [Entry]) -> usize {
    let step = FIRST_ROWS / 8;
    let mut sample = Vec::from_iter(entries.iter().step_by(step).map(|entry| entry.head));
    let (limit, mut count) = (*sample.select_nth_unstable(8).1, 0);
    for at in 0..entries.len() {
        if entries[at].head <= limit {
            entries.swap(count, at);
            count += 1;
        }
    }
    count
}

/// `next` is where the keys go on after the heads, if any does.
fn sort<E>(entries: &mut [Entry], next: Option<usize>, key_of: KeyOf<'_, E>) -> Result<(), E> {
    entries.sort_unstable_by_key(|entry| entry.head);
    let mut key = Vec::new();
    for run in entries.chunk_by_mut(|one, other| one.head == other.head).filter(|it| it.len() > 1) {
        match next {
            None => run.sort_unstable_by_key(|entry| entry.place.rowid),
            Some(DEEPEST_BYTES) => sort_by_whole_keys(run, key_of)?,
            Some(from) => {
                let mut goes_on = false;
                for entry in &mut *run {
                    key.clear();
                    key_of(entry.place, &mut key)?;
                    goes_on |= key.len() > from + HEAD_BYTES;
                    entry.head = head(&key, from);
                }
                sort(run, goes_on.then_some(from + HEAD_BYTES), key_of)?;
            }
        }
    }
    Ok(())
}

fn sort_by_whole_keys<E>(entries: &mut [Entry], key_of: KeyOf<'_, E>) -> Result<(), E> {
    let mut keyed = Vec::from_iter(entries.iter().map(|entry| (Vec::new(), entry.place)));
    keyed.iter_mut().try_for_each(|(key, place)| key_of(*place, key))?;
    keyed.sort_unstable();
    entries.iter_mut().zip(keyed).for_each(|(entry, (_, place))| entry.place = place);
    Ok(())
}
