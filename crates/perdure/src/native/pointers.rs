//! Finding the native pointers in values, and naming their fields, by the recorded types.

use crate::typed::describe::read_tag;
use alloc::{format, string::String, vec, vec::Vec};
use core::ops::Range;
use perdure_format::schema::{Field, Schema, Shape, TypeRef};
use perdure_format::word_at;

/// A type, and which of its parts hold native pointers.
pub struct Pointers {
    pub schema: Schema,
    are_in: Vec<bool>,
}

impl Pointers {
    pub fn of(schema: Schema) -> Self {
        let mut are_in = vec![false; schema.types.len()];
        loop {
            let any = |fields: &[Field]| fields.iter().any(|field| are_in[field.of as usize]);
            let holds = schema.types.iter().map(|of| match &of.shape {
                Shape::Address(_) => true,
                Shape::Array(item) => are_in[*item as usize],
                Shape::Struct { fields, .. } => any(fields),
                Shape::Enum { variants, .. } => variants.iter().any(|variant| any(&variant.fields)),
                _ => false,
            });
            let next: Vec<_> = holds.collect();
            if next == are_in {
                return Self { schema, are_in };
            }
            are_in = next;
        }
    }

    pub fn are_any(&self) -> bool {
        self.are_in[0]
    }

    /// Gives the offset and contents of each pointer in any number of values.
    pub fn for_each(&self, mut values: &[u8], mut visit: impl FnMut(usize, u64)) {
        self.walk(0, 0..values.len(), &mut values, &mut |values, at| {
            word_at(values, at).into_iter().for_each(|address| visit(at, address));
        });
    }

    pub(super) fn change(&self, values: &mut [u8], by: impl Fn(u64) -> u64) {
        self.walk(0, 0..values.len(), values, &mut |values, at| {
            if let Some(word) = values[at..].first_chunk_mut() {
                *word = by(u64::from_le_bytes(*word)).to_le_bytes();
            }
        });
    }

    /// Recurses only by value, to a depth that schemas bound.
    fn walk<B: AsRef<[u8]> + ?Sized>(
        &self,
        of: TypeRef,
        Range { mut start, end }: Range<usize>,
        bytes: &mut B,
        visit: &mut impl FnMut(&mut B, usize),
    ) {
        let of = self.schema.get(of);
        while (1..=end - start).contains(&(of.bytes as usize)) {
            let at = start;
            start += of.bytes as usize;
            match of.shape {
                Shape::Address(_) => visit(bytes, at),
                Shape::Array(item) => self.walk(item, at..start, bytes, visit),
                _ => {
                    for field in fields(&of.shape, &bytes.as_ref()[at..]) {
                        if self.are_in[field.of as usize] {
                            let at = at + field.offset as usize;
                            let end = at + self.schema.get(field.of).bytes as usize;
                            self.walk(field.of, at..end, bytes, visit);
                        }
                    }
                }
            }
        }
    }
}

/// Those of a struct, or of the variant that `value` has.
#[inline]
fn fields<'s>(shape: &'s Shape, value: &[u8]) -> &'s [Field] {
    match shape {
        Shape::Struct { fields, .. } => fields,
        Shape::Enum { tag_bytes, variants, .. } => {
            let tag = read_tag(&value[..value.len().min((*tag_bytes).into())]);
            variants.iter().find(|it| it.tag == tag).map_or(&[], |it| &it.fields)
        }
        _ => &[],
    }
}

/// For a message: the field and type at an offset in an array of values.
pub fn field_at(schema: &Schema, values: &[u8], offset: u64) -> String {
    let (mut of, mut path) = (0, String::new());
    let mut within = offset.checked_rem(schema.get(0).bytes).unwrap_or(0);
    loop {
        if let Shape::Array(item) = schema.get(of).shape {
            let item_bytes = schema.get(item).bytes.max(1);
            path += &format!("[{}]", within / item_bytes);
            (of, within) = (item, within % item_bytes);
            continue;
        }
        let value = values.get((offset - within) as usize..).unwrap_or_default();
        let holds =
            |it: &&Field| (it.offset..it.offset + schema.get(it.of).bytes).contains(&within);
        let Some(field) = fields(&schema.get(of).shape, value).iter().find(holds) else { break };
        path += &format!("{}{}", if path.is_empty() { "" } else { "." }, field.name);
        (of, within) = (field.of, within - field.offset);
    }
    let name = schema.name_of(0);
    match path.is_empty() {
        true => format!("a `{name}`"),
        false => format!("field `{path}` of a `{name}`"),
    }
}
