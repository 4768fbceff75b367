//! Saying where an undeclared write went.

use crate::error::invalid;
use perdure::{Error, ObjectId, native::field_at};
use perdure_engine::{Scope, Session};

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
    let values = scope.bytes(allocation.offset, allocation.bytes).ok()?;
    Some(format!("in {}", field_at(&schema, values, offset - allocation.offset)))
}
