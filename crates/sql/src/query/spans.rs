//! The stretches of a key that a path's tests leave. Each list has the one to visit first last.

use super::{Key, Operator, Path, Test};
use crate::Cell;
use perdure::table::raw::Span;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::RangeInclusive;

/// Lists on several columns multiply. Past this, the later ones only test.
const MOST_SPANS: usize = 1 << 16;

fn facing<T>(path: &Path, mut rising: Vec<T>) -> Vec<T> {
    if !path.is_reverse {
        rising.reverse();
    }
    rising
}

/// They may reach a row too far, which its test then refuses.
pub fn rowid_ranges(path: &Path, tests: &[Test]) -> Vec<RangeInclusive<i64>> {
    let near = |cell| match cell {
        Cell::Int(number) => number,
        Cell::Float(number) => number as i64,
        _ => i64::MAX,
    };
    if let [equal] = path.equal[..] {
        let mut rowids = Vec::from_iter(tests[equal].values().map(|it| near(it)..=near(it)));
        rowids.sort_unstable_by_key(|range| *range.start());
        rowids.dedup();
        return facing(path, rowids);
    }
    let bound = |term: Option<usize>, open| match term {
        Some(term) => tests[term].values().next().map(near),
        None => Some(open),
    };
    let bounds = bound(path.lower, i64::MIN).zip(bound(path.upper, i64::MAX));
    Vec::from_iter(bounds.map(|(low, high)| low..=high))
}

pub fn index_spans(key: &Key, path: &Path, tests: &[Test]) -> Vec<Span> {
    // Each prefix, and whether it has a null.
    let (mut prefixes, mut used) = (vec![(Vec::with_capacity(64), false)], 0);
    for (&term, &part) in path.equal.iter().zip(&key.parts) {
        let extend = |(prefix, has_null): &mut (Vec<u8>, bool), value: Cell<'_>| {
            *has_null |= value == Cell::Null;
            value.encode(part, prefix);
        };
        let mut values = tests[term].values();
        if let (1, Some(value)) = (values.len(), values.next()) {
            prefixes.iter_mut().for_each(|prefix| extend(prefix, value));
        } else if prefixes.len() > 1 && prefixes.len() * values.len() > MOST_SPANS {
            break;
        } else {
            let longer = |shorter: &(Vec<u8>, bool), value| {
                let mut prefix = shorter.clone();
                extend(&mut prefix, value);
                prefix
            };
            let each =
                prefixes.iter().flat_map(|it| tests[term].values().map(|value| longer(it, value)));
            prefixes = each.collect();
            prefixes.sort_unstable();
        }
        used += 1;
    }
    let is_bounded = used == path.equal.len() && path.lower.or(path.upper).is_some();
    let span = |(prefix, has_null): (Vec<u8>, bool)| match is_bounded {
        true => bounded(key, path, tests, &prefix),
        false if key.is_unique && used == key.parts.len() && !has_null => Some(Span::One(prefix)),
        false => Some(Span::starting_with(prefix)),
    };
    facing(path, prefixes.into_iter().filter_map(span).collect())
}

/// `None` if a bound is null.
fn bounded(key: &Key, path: &Path, tests: &[Test], prefix: &[u8]) -> Option<Span> {
    let part = key.parts[path.equal.len()];
    // A key's start, and whether the keys that start so are in the span.
    let edge = |value: Cell<'_>, is_included| {
        let mut edge = prefix.to_vec();
        value.encode(part, &mut edge);
        (edge, is_included)
    };
    let bound = |term: usize| {
        let (test, or_equal) = (&tests[term], true);
        let included = [Operator::Less { or_equal }, Operator::Greater { or_equal }];
        Some(edge(test.values().next()?, included.contains(&test.operator)))
    };
    let low = path.lower.map_or_else(|| Some(edge(Cell::Null, false)), bound)?;
    let high = path.upper.map_or_else(|| Some((prefix.to_vec(), true)), bound)?;
    let (first, last) = if part.is_descending { (high, low) } else { (low, high) };
    let start = if first.1 { first.0 } else { Span::after(&first.0)? };
    let end = if last.1 { Span::after(&last.0) } else { Some(last.0) };
    Some(Span::Between(Included(start), end.map_or(Unbounded, Excluded)))
}
