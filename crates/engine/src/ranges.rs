//! Ranges of an object's bytes.

use crate::Result;
use alloc::{collections::BTreeMap, vec, vec::Vec};
use core::ops::Range;

const CHUNK_BYTES: u64 = 256 << 10;

/// Sorts ranges, and joins those that lie within `gap` of each other.
pub(crate) fn merge(ranges: &mut Vec<Range<u64>>, gap: u64) {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let joins = next.start <= kept.end + gap;
        if joins {
            kept.end = kept.end.max(next.end);
        }
        joins
    });
}

#[inline]
pub(crate) fn whole_words(range: &Range<u64>) -> Range<u64> {
    range.start & !7..range.end.next_multiple_of(8)
}

/// Offers each piece of the first `length` bytes, with its offset and a buffer of its size.
pub(crate) fn in_chunks(
    length: u64,
    mut act: impl FnMut(u64, &mut [u8]) -> Result<()>,
) -> Result<()> {
    let mut buffer = vec![0; length.min(CHUNK_BYTES) as usize];
    (0..length)
        .step_by(CHUNK_BYTES as usize)
        .try_for_each(|at| act(at, &mut buffer[..(length - at).min(CHUNK_BYTES) as usize]))
}

/// Ranges that neither overlap nor meet: their ends by their starts.
#[derive(Default)]
pub(crate) struct Ranges(BTreeMap<u64, u64>);

impl Ranges {
    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.0.iter().map(|(start, end)| *start..*end)
    }

    /// Adds a range, and visits the parts of it that are new.
    pub fn add(&mut self, range: Range<u64>, mut visit: impl FnMut(Range<u64>)) {
        let (mut start, mut covered_to) = (range.start, range.start);
        if let Some((&from, &to)) = self.0.range(..=start).next_back().filter(|it| *it.1 >= start) {
            if to >= range.end {
                return;
            }
            (start, covered_to) = (from, to);
        }
        while let Some((&from, &to)) = self.0.range(start + 1..range.end + 1).next() {
            visit(covered_to..from);
            self.0.remove(&from);
            covered_to = to;
        }
        if covered_to < range.end {
            visit(covered_to..range.end);
        }
        self.0.insert(start, covered_to.max(range.end));
    }
}
