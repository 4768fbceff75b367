//! Reading typed values by their schema alone.

use crate::dynamic::Collection;
use crate::{PString, Ref, Result};
use perdure_engine::Scope;
use perdure_format::schema::{Schema, TypeRef, Variant};

/// A little-endian number of up to 16 bytes.
pub(super) fn unsigned(scope: Scope<'_>, at: u64, bytes: u64) -> Result<u128> {
    scope.bytes(at, bytes).map(number)
}

pub(super) fn number(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |sum, byte| sum << 8 | u128::from(*byte))
}

/// The number in two's complement that 1 to 16 bytes hold.
pub(super) fn signed(bytes: &[u8]) -> i128 {
    let spare_bits = 128 - 8 * bytes.len();
    (number(bytes) << spare_bits) as i128 >> spare_bits
}

/// The collection that a type is.
pub(super) fn collection(scope: Scope<'_>, schema: &Schema, of: TypeRef) -> Result<Collection> {
    Collection::of(schema, of).ok_or_else(|| {
        let name = schema.name_of(of);
        scope.damaged(format_args!("`{}` is no known kind of collection", name.escape_debug()))
    })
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
