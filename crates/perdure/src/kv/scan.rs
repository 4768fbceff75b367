//! Reading a range of keys.

use super::{Kv, value};
use crate::collections::BTreeMapIter;
use crate::{PBytes, Ptr, ReadTx, Ref, Result};
use core::{fmt, ops::RangeBounds};

/// How many entries ahead a scan asks for values.
const AHEAD: i64 = 12;

/// A key, and the way to its value.
#[derive(Clone, Copy)]
pub struct Entry<'t> {
    pub(super) key: &'t [u8],
    pub(super) pointer: Ref<'t, Ptr<u8>>,
}

impl<'t> Entry<'t> {
    #[inline(always)]
    fn before((key, pointer): (&'t [u8], Ref<'t, Ptr<u8>>), steps: i64) -> Self {
        value::prefetch(pointer, steps);
        Self { key, pointer }
    }

    /// The key, in place.
    #[inline]
    pub fn key(&self) -> &'t [u8] {
        self.key
    }

    /// The value, in place. Only this touches the value's object, and a scan can go on if it fails.
    #[inline]
    pub fn value(&self) -> Result<&'t [u8]> {
        value::read(self.pointer)
    }
}

/// Entries in the order of their keys. An error means that the index is damaged.
#[must_use]
pub struct Scan<'t>(pub(super) BTreeMapIter<'t, PBytes, Ptr<u8>>);

impl<'t> Iterator for Scan<'t> {
    type Item = Result<Entry<'t>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some(self.0.next()?.map(|entry| Entry::before(entry, AHEAD)))
    }
}

impl DoubleEndedIterator for Scan<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        Some(self.0.next_back()?.map(|entry| Entry::before(entry, -AHEAD)))
    }
}

impl Kv {
    /// The entries whose keys are in a range, such as `..` or `from..to`.
    #[inline]
    pub fn scan<'t, 'k>(
        self,
        tx: &'t ReadTx,
        range: impl RangeBounds<&'k [u8]>,
    ) -> Result<Scan<'t>> {
        Ok(Scan(self.root(tx)?.at(|root| &root.entries).range(range)))
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Entry(b\"{}\")", self.key.escape_ascii())
    }
}
