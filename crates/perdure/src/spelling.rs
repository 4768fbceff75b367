//! Finding what a mistyped name or key was meant to be.

use alloc::{format, string::String, vec::Vec};

/// A larger directory or map is not searched, so that failing stays cheap.
pub(crate) const MOST_CANDIDATES: u64 = 4096;
/// Nor is anything longer compared.
pub(crate) const MOST_BYTES: usize = 64;
const MOST_EDITS: usize = 2;
/// A short word is near to too many others.
const LETTERS_PER_EDIT: usize = 3;

/// The candidate that the fewest slips turn into `typed`, and of several the first in byte order.
pub(crate) fn nearest<'c>(
    typed: &str,
    candidates: impl Iterator<Item = &'c str>,
) -> Option<&'c str> {
    if typed.len() > MOST_BYTES {
        return None;
    }
    let letters = |text: &str| Vec::from_iter(text.chars().map(|it| it.to_ascii_lowercase()));
    let wanted = letters(typed);
    let most = (wanted.len() / LETTERS_PER_EDIT).min(MOST_EDITS);
    // A control character would reach the user's terminal.
    let fit = candidates
        .filter(|it| it.len() <= MOST_BYTES && *it != typed && !it.contains(char::is_control));
    fit.filter_map(|it| Some((edits(&wanted, &letters(it), most)?, it))).min().map(|(_, it)| it)
}

/// A message, and the question that ends it if there is a suggestion.
pub(crate) fn suggesting(message: String, suggestion: Option<String>) -> String {
    match suggestion {
        Some(meant) => format!("{message}: did you mean {meant}?"),
        None => message,
    }
}

/// How many letters must be changed, added, dropped or swapped with the next, if `most` will do.
fn edits(one: &[char], other: &[char], most: usize) -> Option<usize> {
    let same = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    let (one, other) = (&one[same..], &other[same..]);
    if one.is_empty() || other.is_empty() {
        return Some(one.len() + other.len()).filter(|left| *left <= most);
    }
    let most = most.checked_sub(1)?;
    let is_swap = one.get(1) == other.first() && other.get(1) == one.first();
    let skips = [(1, 1), (1, 0), (0, 1)].into_iter().chain(is_swap.then_some((2, 2)));
    skips.filter_map(|(here, there)| Some(1 + edits(&one[here..], &other[there..], most)?)).min()
}
