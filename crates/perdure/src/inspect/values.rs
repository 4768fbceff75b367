//! Reading typed values by their schema alone.

use crate::{PString, Ref, Result};
use alloc::vec::Vec;
use perdure_engine::Scope;
use perdure_format::schema::{Field, Schema, TypeRef, Variant};

/// A little-endian number of up to 16 bytes.
pub(super) fn unsigned(scope: Scope<'_>, at: u64, bytes: u64) -> Result<u128> {
    Ok(scope.bytes(at, bytes)?.iter().rev().fold(0, |sum, byte| sum << 8 | u128::from(*byte)))
}

pub(super) fn boolean(scope: Scope<'_>, at: u64) -> Result<bool> {
    scope.get(at).copied()
}

pub(super) fn character(scope: Scope<'_>, at: u64) -> Result<char> {
    scope.get(at).copied()
}

pub(super) fn string(scope: Scope<'_>, at: u64) -> Result<Ref<'_, PString>> {
    Ref::new(scope, at)
}

/// A vector's first item, length and capacity.
pub(super) fn vector(scope: Scope<'_>, at: u64, item_bytes: u64) -> Result<[u64; 3]> {
    let [items, length, capacity] = *scope.get::<[u64; 3]>(at)?;
    if length > capacity {
        return Err(scope.damaged(format_args!("the vector at offset {at} is past its room")));
    }
    scope.bytes(items, capacity.saturating_mul(item_bytes)).map(|_| [items, length, capacity])
}

/// `variants` are in the order of their tags.
pub(super) fn variant<'v>(
    scope: Scope<'_>,
    at: u64,
    tag_bytes: u8,
    variants: &'v [Variant],
) -> Result<&'v Variant> {
    let tag = unsigned(scope, at, tag_bytes.into())? as u64;
    let found = variants.binary_search_by_key(&tag, |variant| variant.tag);
    found
        .map(|index| &variants[index])
        .map_err(|_| scope.damaged(format_args!("the enum at offset {at} has no variant {tag}")))
}

/// A `PMap`, with its buckets' chains laid out in a row.
pub(super) struct Map<'s> {
    pub key: &'s Field,
    pub value: &'s Field,
    pub buckets: u64,
    pub seed: u64,
    /// Each node's bucket and offset.
    pub nodes: Vec<(u64, u64)>,
}

impl<'s> Map<'s> {
    /// Takes what it reads off `allowance_bytes`, and fails if that runs out.
    pub fn read(
        scope: Scope<'_>,
        at: u64,
        schema: &'s Schema,
        layout: TypeRef,
        allowance_bytes: &mut u64,
    ) -> Result<Self> {
        let broken = || scope.damaged(format_args!("the map at offset {at} is broken"));
        let (node_type, key, value) = schema.map_node(layout).ok_or_else(broken)?;
        let node_bytes = schema.get(node_type).bytes;
        let mut spend = |bytes| {
            allowance_bytes
                .checked_sub(bytes)
                .map(|left| *allowance_bytes = left)
                .ok_or_else(broken)
        };
        let [segments, segment_count, _] = vector(scope, at, 24)?;
        let [length, buckets, seed] = *scope.get::<[u64; 3]>(at + 24)?;
        let (mut nodes, mut bucket) = (Vec::new(), 0);
        for segment in 0..segment_count {
            let [heads, count, _] = vector(scope, segments + 24 * segment, 8)?;
            spend(24 + 8 * count)?;
            for &head in scope.slice::<u64>(heads, count)? {
                let mut node = head;
                while node != 0 {
                    spend(node_bytes)?;
                    scope.bytes(node, node_bytes)?;
                    nodes.push((bucket, node));
                    node = scope.word(node)?;
                }
                bucket += 1;
            }
        }
        if bucket != buckets || nodes.len() as u64 != length {
            return Err(broken());
        }
        Ok(Self { key, value, buckets, seed, nodes })
    }
}
