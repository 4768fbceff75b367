//! A hash map's buckets, which split and merge a few at a time (linear hashing).
//!
//! They lie in segments, and those in groups, so that no vector on the way to one is ever long.

use crate::Result;
use crate::collections::{Allowance, nodes::most_nodes, vec::raw::Vector};
use crate::typed::item::Item;
use perdure_derive::Stored;
use perdure_engine::{Editor, Scope};
use perdure_format::heap::TypeIndex;

/// A segment has up to this many buckets, and a group this many segments.
const FAN: u64 = 4096;
/// The most buckets that are added or taken at once. They lie in one segment, as do their partners.
pub(super) const STEP: u64 = 16;
const VECTOR_BYTES: u64 = 24;

pub(super) const LENGTH: u64 = 24;
const BUCKETS: u64 = 32;
const SEED: u64 = 40;

#[derive(Clone, Copy)]
pub(crate) enum Tier {
    Group,
    Segment,
    Bucket,
}

/// A type of node that knows the types which lead to it.
pub(crate) trait Tiers: Item {
    fn record_tier(self, editor: &mut Editor<'_>, tier: Tier) -> Result<TypeIndex>;
}

/// The items of one tier's vectors.
#[derive(Clone, Copy)]
struct Of<N>(N, Tier);

impl<N: Tiers> Item for Of<N> {
    fn bytes(self) -> u64 {
        if matches!(self.1, Tier::Bucket) { 8 } else { VECTOR_BYTES }
    }

    fn align(self) -> u64 {
        8
    }

    fn record(self, editor: &mut Editor<'_>) -> Result<TypeIndex> {
        self.0.record_tier(editor, self.1)
    }

    /// Only those are dropped whose contents have gone elsewhere.
    fn free_contents(self, _: &mut Editor<'_>, _: u64, _: u64) -> Result<()> {
        Ok(())
    }
}

/// A `MapTable` of any type.
#[derive(Stored, Clone, Copy)]
#[repr(C)]
pub(super) struct Table {
    groups: [u64; 2],
    group_capacity: u64,
    pub length: u64,
    pub buckets: u64,
    pub seed: u64,
}

/// The offset of an item of the vector that starts with these words.
#[inline(always)]
fn item(scope: Scope<'_>, [items, length]: [u64; 2], index: u64, bytes: u64) -> Result<u64> {
    if index >= length {
        return Err(scope.damaged("a map has lost a bucket"));
    }
    Ok(items.wrapping_add(index * bytes))
}

impl Table {
    #[inline(always)]
    fn group(&self, scope: Scope<'_>, bucket: u64) -> Result<u64> {
        item(scope, self.groups, bucket / (FAN * FAN), VECTOR_BYTES)
    }

    #[inline(always)]
    fn segment(&self, scope: Scope<'_>, bucket: u64) -> Result<u64> {
        item(scope, *scope.get(self.group(scope, bucket)?)?, bucket / FAN % FAN, VECTOR_BYTES)
    }

    /// The offset of a bucket.
    #[inline(always)]
    pub fn bucket(&self, scope: Scope<'_>, bucket: u64) -> Result<u64> {
        item(scope, *scope.get(self.segment(scope, bucket)?)?, bucket % FAN, 8)
    }

    /// The buckets from this one to the end of its segment.
    #[inline(always)]
    pub fn heads<'t>(&self, scope: Scope<'t>, bucket: u64) -> Result<&'t [u64]> {
        let vector: [u64; 2] = *scope.get(self.segment(scope, bucket)?)?;
        scope.slice(item(scope, vector, bucket % FAN, 8)?, vector[1] - bucket % FAN)
    }

    /// The number of a hash's bucket. There must be some.
    #[inline(always)]
    pub fn home(&self, hash: u64) -> u64 {
        let mask = u64::MAX.checked_shr(self.buckets.wrapping_sub(1).leading_zeros()).unwrap_or(0);
        if hash & mask < self.buckets { hash & mask } else { hash & mask >> 1 }
    }

    /// Each further node in a chain costs a lookup a cache miss, so buckets are kept half empty.
    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.length >= self.buckets / 2
    }

    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.length < self.buckets.div_ceil(4)
    }

    fn check_count(&self, scope: Scope<'_>) -> Result<()> {
        let is_sound = match self.buckets {
            0 | 2 | 4 | 8 => true,
            buckets => buckets.is_multiple_of(STEP) && buckets <= scope.size() / 8,
        };
        is_sound.then_some(()).ok_or_else(|| scope.damaged("a map miscounts its buckets"))
    }

    /// An error unless the tiers hold exactly the buckets that are counted.
    pub fn verify(&self, scope: Scope<'_>, allowance: &mut Allowance) -> Result<()> {
        self.check_count(scope)?;
        allowance.spend(scope, 8 * self.buckets)?;
        let mut is_sound = self.groups[1] == self.buckets.div_ceil(FAN * FAN);
        for first in (0..self.buckets).step_by(FAN as usize) {
            let length = |vector| scope.get::<[u64; 2]>(vector).map(|words| words[1]);
            let in_group = (self.buckets - (first - first % (FAN * FAN))).div_ceil(FAN);
            is_sound &= length(self.group(scope, first)?)? == in_group.min(FAN)
                && length(self.segment(scope, first)?)? == (self.buckets - first).min(FAN);
        }
        is_sound.then_some(()).ok_or_else(|| scope.damaged("a map miscounts its buckets"))
    }
}

/// The vector of this tier that holds a bucket.
fn vector<N: Tiers>(scope: Scope<'_>, at: u64, of: Of<N>, bucket: u64) -> Result<Vector<Of<N>>> {
    let offset = match of.1 {
        Tier::Group => at,
        Tier::Segment => scope.get::<Table>(at)?.group(scope, bucket)?,
        Tier::Bucket => scope.get::<Table>(at)?.segment(scope, bucket)?,
    };
    Vector::read(scope, offset, of)
}

/// The offset of the bucket that holds a bucket's keys while that does not exist.
fn partner(scope: Scope<'_>, at: u64, bucket: u64) -> Result<u64> {
    scope.get::<Table>(at)?.bucket(scope, bucket - (1 << bucket.ilog2()))
}

/// Adds some buckets, and moves to them their share of their partners' keys.
#[inline(never)]
pub(super) fn grow(editor: &mut Editor<'_>, at: u64, nodes: impl Tiers) -> Result<()> {
    let table = *editor.scope().get::<Table>(at)?;
    table.check_count(editor.scope())?;
    let (first, count) = (table.buckets, table.buckets.clamp(2, STEP));
    for (tier, span) in [(Tier::Group, FAN * FAN), (Tier::Segment, FAN)] {
        if first.is_multiple_of(span) {
            vector(editor.scope(), at, Of(nodes, tier), first)?.push(editor, 1)?;
        }
    }
    let mut segment = vector(editor.scope(), at, Of(nodes, Tier::Bucket), first)?;
    if segment.length() + count > segment.capacity() {
        segment.set_capacity(editor, (first + count).next_power_of_two().min(FAN))?;
    }
    let new = segment.push(editor, count)?;
    editor.set(at + BUCKETS, &(first + count))?;
    if first == 0 {
        return editor.set(at + SEED, &editor.scope().session().random());
    }
    let (old, mut heads) = (partner(editor.scope(), at, first)?, [[[0; 8]; STEP as usize]; 2]);
    editor.scope().slice::<u64>(old, count)?.iter().for_each(|head| editor.scope().prefetch(*head));
    let [staying, leaving] = &mut heads;
    for (index, heads) in (0..count).zip(staying.iter_mut().zip(leaving)) {
        let [stay, leave] = split(editor, editor.word(old + 8 * index)?, first.ilog2())?;
        (*heads.0, *heads.1) = (stay.to_le_bytes(), leave.to_le_bytes());
    }
    for (offset, heads) in [old, new].into_iter().zip(heads) {
        editor.write(offset, 8 * count)?.copy_from_slice(heads[..count as usize].as_flattened());
    }
    Ok(())
}

/// Makes two chains of one, by a bit of the hashes. It writes only the links that change.
fn split(editor: &mut Editor<'_>, mut node: u64, bit: u32) -> Result<[u64; 2]> {
    let (mut heads, mut tails) = ([0; 2], [0; 2]);
    let link = |editor: &mut Editor<'_>, tail: u64, next: u64| match tail {
        0 => Ok(()),
        _ if editor.word(tail)? == next => Ok(()),
        _ => editor.set(tail, &next),
    };
    for _ in 0..most_nodes(editor.scope()) {
        if node == 0 {
            return tails.into_iter().try_for_each(|tail| link(editor, tail, 0)).map(|()| heads);
        }
        let [next, hash] = *editor.scope().get::<[u64; 2]>(node)?;
        let side = (hash >> bit & 1) as usize;
        if heads[side] == 0 {
            heads[side] = node;
        }
        link(editor, core::mem::replace(&mut tails[side], node), node)?;
        node = next;
    }
    Err(circle(editor.scope()))
}

/// Drops the last few buckets, and gives their keys back to their partners.
#[inline(never)]
pub(super) fn shrink(editor: &mut Editor<'_>, at: u64, nodes: impl Tiers) -> Result<()> {
    let table = *editor.scope().get::<Table>(at)?;
    table.check_count(editor.scope())?;
    let first = table.buckets.saturating_sub((table.buckets / 2).clamp(2, STEP));
    for bucket in first..table.buckets {
        match editor.word(table.bucket(editor.scope(), bucket)?)? {
            0 => {}
            _ if first == 0 => return Err(editor.scope().damaged("a map miscounts its keys")),
            head => prepend(editor, head, partner(editor.scope(), at, bucket)?)?,
        }
    }
    let tiers = [(Tier::Bucket, 1), (Tier::Segment, FAN), (Tier::Group, FAN * FAN)];
    for (tier, span) in tiers.into_iter().filter(|(_, span)| first.is_multiple_of(*span)) {
        let kept = if matches!(tier, Tier::Group) { first / span } else { first / span % FAN };
        vector(editor.scope(), at, Of(nodes, tier), first)?.truncate(editor, kept)?;
    }
    editor.set(at + BUCKETS, &[first, if first == 0 { 0 } else { table.seed }])
}

/// Puts a chain before that of a bucket.
fn prepend(editor: &mut Editor<'_>, head: u64, bucket: u64) -> Result<()> {
    let mut tail = head;
    for _ in 0..most_nodes(editor.scope()) {
        match editor.word(tail)? {
            0 => {
                editor.set(tail, &editor.word(bucket)?)?;
                return editor.set(bucket, &head);
            }
            next => tail = next,
        }
    }
    Err(circle(editor.scope()))
}

#[cold]
pub(super) fn circle(scope: Scope<'_>) -> crate::Error {
    scope.damaged("a map runs in a circle")
}
