//! Saying where an undeclared write went.

use crate::error::invalid;
use perdure::{Error, ObjectId};
use perdure_engine::{Scope, Session};
use perdure_format::schema::{Field, Shape};
use std::fmt::Write;

pub fn undeclared(session: &Session, object: ObjectId, offset: u64) -> Error {
    let value = session.scope(object).ok().and_then(|scope| describe(scope, offset));
    invalid(format!(
        "an undeclared write changed offset {offset} of object {object:?}, {}: call perdure_edit \
         before writing",
        value.unwrap_or_else(|| "which is in no value".into())
    ))
}

/// The type of the value at `offset`, and the path to the field there.
fn describe(scope: Scope<'_>, offset: u64) -> Option<String> {
    let allocation = scope.survey().ok()?.allocation_around(offset)?;
    let schema = scope.schema(allocation.of).ok()?;
    let (mut of, mut path) = (0, String::new());
    let mut within = (offset - allocation.offset).checked_rem(schema.get(0).bytes)?;
    loop {
        let fields = match &schema.get(of).shape {
            Shape::Struct { fields, .. } => fields,
            Shape::Enum { tag_bytes, variants, .. } => {
                let tag = scope.bytes(offset - within, (*tag_bytes).into()).ok()?;
                let tag = tag.iter().rev().fold(0, |tag, byte| tag << 8 | u64::from(*byte));
                let Some(variant) = variants.iter().find(|it| it.tag == tag) else { break };
                &variant.fields
            }
            Shape::Array(item) => {
                write!(path, "[{}]", within / schema.get(*item).bytes).ok()?;
                (of, within) = (*item, within % schema.get(*item).bytes);
                continue;
            }
            _ => break,
        };
        let holds =
            |it: &&Field| (it.offset..it.offset + schema.get(it.of).bytes).contains(&within);
        let Some(field) = fields.iter().find(holds) else { break };
        write!(path, "{}{}", if path.is_empty() { "" } else { "." }, field.name).ok()?;
        (of, within) = (field.of, within - field.offset);
    }
    let name = schema.name_of(0);
    Some(match path.is_empty() {
        true => format!("in a `{name}`"),
        false => format!("in field `{path}` of a `{name}`"),
    })
}
