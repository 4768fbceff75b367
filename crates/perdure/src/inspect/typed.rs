//! Verifying typed values: each allocation is an array of its recorded type.

use super::values;
use super::walk::Walk;
use crate::Result;
use perdure_format::RawPointer;
use perdure_format::schema::{Field, Kind, Schema, Shape, TypeRef};

/// Whether any bytes are a valid value.
fn is_plain(schema: &Schema, of: TypeRef) -> bool {
    match schema.get(of).shape {
        Shape::Unit | Shape::Unsigned | Shape::Signed | Shape::Float | Shape::Opaque { .. } => true,
        Shape::Array(item) => is_plain(schema, item),
        _ => false,
    }
}

impl Walk<'_, '_> {
    pub fn typed_values(&mut self) -> Result<()> {
        let (heap, scope) = (self.heap, self.scope);
        for allocation in heap.survey.allocations() {
            let Some(schema) = heap.schema(allocation.of) else { continue };
            if is_plain(schema, 0) {
                continue;
            }
            let item_bytes = schema.get(0).bytes as usize;
            let items = scope.bytes(allocation.offset, allocation.bytes)?.chunks_exact(item_bytes);
            for (at, item) in (allocation.offset..).step_by(item_bytes).zip(items) {
                // Spare room is zero, which need not be a valid value.
                if item.iter().any(|byte| *byte != 0) {
                    self.value(schema, 0, at)?;
                }
            }
        }
        Ok(())
    }

    /// Recurses only into parts held by value, whose depth the schema bounds.
    fn value(&mut self, schema: &Schema, of: TypeRef, at: u64) -> Result<()> {
        let scope = self.scope;
        if let Some(references) = &mut self.found.references {
            let refers = match schema.get(of).shape {
                Shape::Pointer(_) | Shape::Box(_) | Shape::Vec(_) => true,
                Shape::String | Shape::Bytes => (1..1 << 56).contains(&scope.word(at + 8)?),
                _ => false,
            };
            if refers {
                references.push((at, RawPointer(scope.word(at)?)));
            }
        }
        match &schema.get(of).shape {
            Shape::Bool => values::boolean(scope, at).map(drop),
            Shape::Char => values::character(scope, at).map(drop),
            Shape::String => {
                self.bytes(at).and_then(|()| values::string(scope, at)?.as_str().map(drop))
            }
            Shape::Bytes => self.bytes(at),
            Shape::Pointer(to) => match RawPointer(scope.word(at)?) {
                RawPointer::NULL => Ok(()),
                pointer => self.pointer(pointer, schema.get(*to).bytes).map(drop),
            },
            Shape::Address(_) => self.address(at),
            Shape::Box(item) => match scope.word(at)? {
                0 => Ok(()),
                offset => self.claim_items(offset, 1, schema.get(*item).bytes),
            },
            Shape::Vec(item) => self.vector(at, schema.get(*item).bytes),
            Shape::Collection(layout) => {
                self.value(schema, *layout, at)?;
                match values::collection(scope, schema, of)? {
                    // Its one field is a map, which has just been verified.
                    set if set.kind == Kind::HashSet => Ok(()),
                    collection => collection.verify(scope, at, &mut self.allowance),
                }
            }
            Shape::Array(item) if !is_plain(schema, *item) => (at..at + schema.get(of).bytes)
                .step_by(schema.get(*item).bytes as usize)
                .try_for_each(|at| self.value(schema, *item, at)),
            Shape::Struct { fields, .. } => self.fields(schema, fields, at),
            Shape::Enum { tag_bytes, variants, .. } => {
                self.fields(schema, &values::variant(scope, at, *tag_bytes, variants)?.fields, at)
            }
            _ => Ok(()),
        }
    }

    fn fields(&mut self, schema: &Schema, fields: &[Field], at: u64) -> Result<()> {
        fields.iter().try_for_each(|field| self.value(schema, field.of, at + field.offset))
    }

    fn claim_items(&mut self, offset: u64, count: u64, item_bytes: u64) -> Result<()> {
        let of = self.heap.allocation_at(offset)?.of;
        if self.heap.schema(of).is_none_or(|schema| schema.get(0).bytes != item_bytes) {
            let what = format_args!("offset {offset} holds another type than its owner says");
            return Err(self.scope.damaged(what));
        }
        self.claim(offset, of, count.saturating_mul(item_bytes))
    }

    fn bytes(&mut self, at: u64) -> Result<()> {
        let [offset, length] = *self.scope.get::<[u64; 2]>(at)?;
        match length >> 56 {
            0 if length != 0 => self.claim_items(offset, length, 1),
            0..16 => Ok(()),
            _ => Err(self.scope.damaged(format_args!("offset {at} holds no string"))),
        }
    }

    fn vector(&mut self, at: u64, item_bytes: u64) -> Result<()> {
        let [items, length, capacity] = values::vector(self.scope, at, item_bytes)?;
        if capacity == 0 {
            return Ok(());
        }
        self.claim_items(items, capacity, item_bytes)?;
        let spare = self.scope.bytes(items + length * item_bytes, (capacity - length) * item_bytes);
        if spare?.iter().any(|byte| *byte != 0) {
            let what = format_args!("the vector at offset {at} has items past its end");
            return Err(self.scope.damaged(what));
        }
        Ok(())
    }
}
