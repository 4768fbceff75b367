//! A node's layout, and reading one.

use super::column::Column;
use super::keys::Keys;
use crate::{Error, PBox, PVec, Persistent, Result};
use perdure_derive::Stored;
use perdure_engine::Scope;

/// The most entries of a node, whatever their types.
pub(super) const FAN_OUT: usize = 64;
/// Long keys fill a node sooner, which bounds the bytes that an insertion moves.
pub(super) const FULL_KEY_BYTES: usize = 16 << 10;
/// A node with fewer entries is never full, so that both halves of a split have four.
pub(super) const FEWEST_TO_SPLIT: usize = 8;
/// Reaching this would take 4²³ insertions.
pub(super) const MAX_LEVELS: usize = 24;
pub(crate) const NODE_BYTES: u64 = size_of::<RawNode>() as u64;

/// What an object records. Its size does not depend on `V`.
#[derive(Persistent)]
#[repr(C)]
pub(super) struct BTreeNode<V> {
    children: PVec<PBox<Self>>,
    values: PVec<V>,
    keys: PVec<u8>,
    ends: PVec<u32>,
    count: u32,
    width: u32,
    shared: u32,
    heads: [u32; FAN_OUT],
}

/// A [`BTreeNode`] of any type.
#[derive(Stored, Clone, Copy)]
#[repr(C)]
pub(super) struct RawNode {
    /// Empty in a leaf.
    pub children: Column,
    /// Empty in a set, and outside leaves.
    pub values: Column,
    /// The keys, end to end.
    pub keys: Column,
    /// Where each key ends. Empty if all are `width` long.
    pub ends: Column,
    pub count: u32,
    pub width: u32,
    /// The length of the prefix that all keys have in common.
    pub shared: u32,
    /// The four bytes of each key after that prefix, which settle most searches.
    pub heads: [u32; FAN_OUT],
}

const _: () = assert!(size_of::<RawNode>() == size_of::<BTreeNode<u8>>());

/// A node whose counts agree with each other.
#[derive(Clone, Copy)]
pub(super) struct Node<'t> {
    pub offset: u64,
    pub raw: &'t RawNode,
    pub keys: Keys<'t>,
}

#[cold]
pub(super) fn broken(scope: Scope<'_>, offset: u64) -> Error {
    scope.damaged(format_args!("the B-tree is broken at offset {offset}"))
}

impl<'t> Node<'t> {
    #[inline(always)]
    pub fn read(scope: Scope<'t>, offset: u64, has_values: bool) -> Result<Self> {
        let raw: &RawNode = scope.get(offset)?;
        let count = u64::from(raw.count);
        let is_whole = match raw.children.length {
            0 => raw.values.length == if has_values { count } else { 0 },
            children => children == count,
        };
        match Keys::read(scope, raw)? {
            Some(keys) if is_whole => Ok(Self { offset, raw, keys }),
            _ => Err(broken(scope, offset)),
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.raw.count as usize
    }

    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.raw.children.length == 0
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.count() == FAN_OUT
            || self.count() >= FEWEST_TO_SPLIT && self.keys.bytes.len() > FULL_KEY_BYTES
    }

    #[inline]
    pub fn key(&self, scope: Scope<'_>, index: usize) -> Result<&'t [u8]> {
        self.keys.get(index).ok_or_else(|| broken(scope, self.offset))
    }

    /// Asks for the entries that an insertion or removal at `index` moves.
    #[inline]
    pub fn prefetch_from(&self, scope: Scope<'_>, index: usize, value_bytes: u64) {
        let (start, moved) =
            (self.keys.start(index) as u64, self.count().saturating_sub(index) + 1);
        let keys = &self.raw.keys;
        scope.prefetch_all(keys.items.wrapping_add(start), keys.length.saturating_sub(start));
        scope.prefetch_all(
            self.raw.values.item(index, value_bytes),
            value_bytes.saturating_mul(moved as u64),
        );
    }

    #[inline(always)]
    pub fn child(&self, scope: Scope<'t>, index: usize, has_values: bool) -> Result<Self> {
        if index as u64 >= self.raw.children.length {
            return Err(broken(scope, self.offset));
        }
        let child = *scope.get(self.raw.children.item(index, 8))?;
        (0..NODE_BYTES.div_ceil(64))
            .for_each(|line| scope.prefetch(u64::wrapping_add(child, 64 * line)));
        scope.prefetch(u64::wrapping_add(child, NODE_BYTES - 1));
        Self::read(scope, child, has_values)
    }
}
