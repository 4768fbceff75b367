//! From JSON to a document. Values are taken as text, so that integers of any size stay exact.

use alloc::{format, string::String, vec::Vec};
use core::fmt;
use perdure::{Error, Result, doc::Builder};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

const MAX_DEPTH: usize = 1000;

fn invalid(error: impl fmt::Display) -> Error {
    Error::other(format!(
        "invalid JSON: {error}; a string needs double quotes, inside the shell's single ones"
    ))
}

pub fn check(bytes: &[u8]) -> Result<&RawValue> {
    serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes))
        .map_err(invalid)
}

/// A map's members, in their order.
struct Members;

impl<'a> Visitor<'a> for Members {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a map")
    }

    fn visit_map<Map: MapAccess<'a>>(self, mut map: Map) -> Result<Self::Value, Map::Error> {
        core::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

pub fn build(value: &RawValue, builder: &mut Builder<'_>, depth: usize) -> Result<()> {
    let text = value.get();
    match text.as_bytes()[0] {
        _ if depth > MAX_DEPTH => Err(Error::other(format!("JSON may nest {MAX_DEPTH} deep here"))),
        b'{' => {
            builder.begin_map()?;
            for (key, member) in serde_json::Deserializer::from_str(text)
                .deserialize_map(Members)
                .map_err(invalid)?
            {
                builder.key(&key).and_then(|()| build(member, builder, depth + 1))?;
            }
            builder.end()
        }
        b'[' => {
            builder.begin_list()?;
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(invalid)?;
            items.into_iter().try_for_each(|item| build(item, builder, depth + 1))?;
            builder.end()
        }
        b'"' => builder.string(&serde_json::from_str::<String>(text).map_err(invalid)?),
        b'n' => builder.null(),
        b't' | b'f' => builder.bool(text == "true"),
        _ if text.contains(['.', 'e', 'E']) => {
            builder.float(serde_json::from_str(text).map_err(invalid)?)
        }
        _ => match text.parse() {
            Ok(number) => builder.int(number),
            Err(_) => builder.big_int(text),
        },
    }
}
