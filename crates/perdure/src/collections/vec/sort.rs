//! Putting a vector's items in another order. The order is found first, so an error moves nothing.

use super::PVec;
use crate::{Handle, Key, Persistent, Ref, Result, WriteTx};
use alloc::vec::Vec;
use core::cmp::Ordering;

impl<T: Persistent> Handle<PVec<T>> {
    /// Reverses the order of the items.
    pub fn reverse(self, tx: &mut WriteTx) -> Result<()> {
        self.with_vector(tx, |vector, editor| {
            vector.permute(editor, (0..vector.length() as usize).rev())
        })
    }

    /// Sorts the items. Equal ones keep their order.
    pub fn sort_by(
        self,
        tx: &mut WriteTx,
        mut compare: impl FnMut(Ref<'_, T>, Ref<'_, T>) -> Result<Ordering>,
    ) -> Result<()> {
        self.with_vector(tx, |vector, editor| {
            let (items, scope) = (self.read(editor)?.as_slice()?, editor.scope());
            let item = |index: usize| Ref { value: &items[index], scope };
            let order = sorted(items.len(), |one, other| compare(item(one), item(other)))?;
            vector.permute(editor, order.into_iter())
        })
    }

    /// Sorts the items by what `key` gives, once for each. Equal ones keep their order.
    pub fn sort_by_key<K: Ord>(
        self,
        tx: &mut WriteTx,
        key: impl FnMut(Ref<'_, T>) -> Result<K>,
    ) -> Result<()> {
        self.with_vector(tx, |vector, editor| {
            let keys = self.read(editor)?.iter()?.map(key).collect::<Result<Vec<_>>>()?;
            let order = sorted(keys.len(), |one, other| Ok(keys[one].cmp(&keys[other])))?;
            vector.permute(editor, order.into_iter())
        })
    }
}

impl<T: Key> Handle<PVec<T>> {
    /// Sorts numbers by their value, and strings by their bytes.
    pub fn sort(self, tx: &mut WriteTx) -> Result<()> {
        self.sort_by(tx, |one, other| {
            let [one, other] = [one, other].map(|item| T::FORM.read(item.scope, item.place()));
            Ok(T::FORM.compare(one?, other?))
        })
    }
}

/// A merge sort of indices. The standard sorts cannot stop at an error, and may panic if a
/// comparison that failed is given any answer.
fn sorted(
    count: usize,
    mut compare: impl FnMut(usize, usize) -> Result<Ordering>,
) -> Result<Vec<usize>> {
    let (mut order, mut merged) = (Vec::from_iter(0..count), Vec::with_capacity(count));
    let mut run = 1;
    while run < count {
        for pair in order.chunks(2 * run) {
            let (mut left, mut right) = pair.split_at(run.min(pair.len()));
            while let ([one, ..], [other, ..]) = (left, right) {
                let least = if compare(*one, *other)?.is_le() { &mut left } else { &mut right };
                merged.extend(least.split_off_first());
            }
            merged.extend(left.iter().chain(right));
        }
        core::mem::swap(&mut order, &mut merged);
        merged.clear();
        run *= 2;
    }
    Ok(order)
}
