//! From descriptions to a schema.

use super::{Description, Kind, Member, Members, Record, WRAPPERS};
use crate::error::invalid;
use perdure::{Result, dynamic::Describer};
use perdure_format::schema::{self, Field, Shape, TypeRef, Variant};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Compiler {
    pub describer: Describer,
    records: BTreeMap<usize, TypeRef>,
}

impl Compiler {
    pub fn add(&mut self, description: &'static Description) -> Result<TypeRef> {
        let of = match description.kind {
            Kind::Builtin(of) => return Ok(self.describer.import(&of())),
            Kind::Record(ref record) => return self.add_record(description.key(), record),
            Kind::Collection(add, [key, value]) => {
                let arguments = [self.add(key)?, self.add(value)?];
                return add(&mut self.describer, &arguments);
            }
            Kind::Wrapper(place, inner) => {
                let (wrap, bytes) = WRAPPERS[place];
                schema::Type { bytes, align: 8, shape: wrap(self.add(inner)?) }
            }
            Kind::Array(item, count) => {
                let item = self.add(item)?;
                let schema::Type { bytes, align, .. } = *self.describer.get(item);
                schema::Type {
                    bytes: bytes.saturating_mul(count),
                    align,
                    shape: Shape::Array(item),
                }
            }
        };
        Ok(self.describer.add(of))
    }

    fn add_record(&mut self, key: usize, record: &Record) -> Result<TypeRef> {
        if let Some(at) = self.records.get(&key) {
            return Ok(*at);
        }
        let Record { bytes, align, .. } = *record;
        let shape = Shape::Struct { name: record.name.clone(), fields: Vec::new() };
        let at = self.describer.add(schema::Type { bytes, align, shape });
        self.records.insert(key, at);
        let shape = self.shape(record);
        *self.describer.shape(at) =
            shape.map_err(|error| error.context(format_args!("in type `{}`", record.name)))?;
        Ok(at)
    }

    /// A member that is left out could hide a pointer, so every gap must be one that C needs.
    fn shape(&mut self, record: &Record) -> Result<Shape> {
        let (mut members, tag_bytes) = (Members::default(), record.tag_bytes);
        (record.describe)(&mut members, record.context);
        let (mut fields, mut variants) = (Vec::<Field>::new(), Vec::<Variant>::new());
        let (mut end, mut last_end) = (u64::from(tag_bytes), u64::from(tag_bytes));
        for member in members.0 {
            match member? {
                Member::Variant { name, tag } if tag_bytes != 0 => {
                    let tag = tag & u64::MAX >> (64 - 8 * tag_bytes);
                    if variants.iter().any(|it| it.name == name || it.tag == tag) {
                        return Err(invalid(format!("`{name}` repeats a variant's name or tag")));
                    }
                    variants.push(Variant { name, tag, fields: Vec::new() });
                    end = tag_bytes.into();
                }
                Member::Field { name, offset, bytes, of }
                    if variants.is_empty() == (tag_bytes == 0) =>
                {
                    let of = self.add(of)?;
                    let described = self.describer.get(of);
                    let fields = variants.last_mut().map_or(&mut fields, |it| &mut it.fields);
                    let why = if described.bytes != bytes {
                        format!("has {bytes} bytes, and its described type {}", described.bytes)
                    } else if Some(offset) != end.checked_next_multiple_of(described.align) {
                        format!("is at offset {offset}: describe every member, in order, unpacked")
                    } else if fields.iter().any(|it| it.name == name) {
                        "is described twice".into()
                    } else {
                        fields.push(Field { name, offset, of });
                        end = offset.saturating_add(bytes);
                        last_end = last_end.max(end);
                        continue;
                    };
                    return Err(invalid(format!("`{name}` {why}")));
                }
                _ => {
                    return Err(invalid("only an enum has variants, and its fields follow theirs"));
                }
            }
        }
        if last_end.checked_next_multiple_of(record.align) != Some(record.bytes) {
            let message = format!("its members end at {last_end} of {} bytes", record.bytes);
            return Err(invalid(message + ": describe every one"));
        }
        let name = record.name.clone();
        Ok(match tag_bytes {
            0 => Shape::Struct { name, fields },
            _ => Shape::Enum { name, tag_bytes, variants },
        })
    }
}
