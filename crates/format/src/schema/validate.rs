//! What a decoded schema promises: every reference leads somewhere, fields lie inside their type
//! and apart, and nesting is bounded. A walk over a value then takes time in proportion to its size.

use super::{Field, MAX_NESTING, Schema, Shape, Type, TypeRef};
use crate::MAX_OBJECT_BYTES;
use alloc::{vec, vec::Vec};

impl Schema {
    pub fn is_sound(&self) -> bool {
        !self.types.is_empty()
            && self.types.iter().all(|of| self.type_is_sound(of))
            && self.nesting_is_bounded()
    }

    fn bytes_of(&self, at: TypeRef) -> Option<u64> {
        self.types.get(at as usize).map(|of| of.bytes)
    }

    fn type_is_sound(&self, of: &Type) -> bool {
        let Type { bytes, align, ref shape } = *of;
        let sized = |at| self.bytes_of(at).is_some_and(|bytes| bytes > 0);
        let fits = match shape {
            Shape::Unit => bytes == 0,
            Shape::Bool => bytes == 1,
            Shape::Char => bytes == 4,
            Shape::Unsigned | Shape::Signed => bytes.is_power_of_two() && bytes <= 16,
            Shape::Float => bytes == 4 || bytes == 8,
            Shape::String | Shape::Bytes => bytes == 16,
            Shape::Pointer(to) | Shape::Address(to) | Shape::Box(to) => bytes == 8 && sized(*to),
            Shape::Vec(item) => bytes == 24 && sized(*item),
            Shape::Collection(layout) => bytes > 0 && self.bytes_of(*layout) == Some(bytes),
            Shape::Array(item) => {
                bytes > 0 && self.bytes_of(*item).is_some_and(|item| bytes.is_multiple_of(item))
            }
            Shape::Struct { fields, .. } => bytes > 0 && self.fields_fit(fields, 0, bytes),
            Shape::Enum { tag_bytes, variants, .. } => {
                let tag_bytes = u64::from(*tag_bytes);
                matches!(tag_bytes, 1 | 2 | 4 | 8)
                    && tag_bytes <= bytes
                    && variants.iter().all(|one| self.fields_fit(&one.fields, tag_bytes, bytes))
            }
            Shape::Opaque { .. } => bytes > 0,
        };
        fits && bytes < MAX_OBJECT_BYTES && align.is_power_of_two()
    }

    fn fields_fit(&self, fields: &[Field], from: u64, to: u64) -> bool {
        let end = fields.iter().try_fold(from, |end, field| {
            (field.offset >= end).then_some(field.offset.checked_add(self.bytes_of(field.of)?)?)
        });
        end.is_some_and(|end| end <= to)
    }

    /// Settles, round by round, the types whose parts are all settled. A cycle never settles.
    fn nesting_is_bounded(&self) -> bool {
        let mut settled = vec![false; self.types.len()];
        for _ in 0..MAX_NESTING {
            let all = |fields: &[Field]| fields.iter().all(|field| settled[field.of as usize]);
            let next: Vec<bool> = (self.types.iter())
                .map(|of| match &of.shape {
                    Shape::Collection(part) | Shape::Array(part) => settled[*part as usize],
                    Shape::Struct { fields, .. } => all(fields),
                    Shape::Enum { variants, .. } => variants.iter().all(|one| all(&one.fields)),
                    _ => true,
                })
                .collect();
            if !next.contains(&false) {
                return true;
            }
            settled = next;
        }
        false
    }
}
