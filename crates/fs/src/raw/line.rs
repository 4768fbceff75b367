//! One line in shared memory, and one as a bitmap.

use crate::layout::Line;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use perdure_engine::Region;

#[inline(always)]
pub(super) fn load(words: &[AtomicU64; 8]) -> Line {
    Region::load_line(words)
}

#[inline]
pub(super) fn store(words: &[AtomicU64; 8], line: Line) {
    words.iter().zip(line).for_each(|(word, value)| word.store(value, Relaxed));
}

pub(crate) fn set_bits(line: Line) -> impl Iterator<Item = u32> {
    (0..8).zip(line).flat_map(|(word, bits)| {
        let rest = core::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
        rest.take_while(|bits| *bits != 0).map(move |bits| word * 64 + bits.trailing_zeros())
    })
}
