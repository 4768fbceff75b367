//! All that the golden store holds, as JSON: from each name to its value.

use crate::{collections, documents, kv, pools, security, typed};
use perdure::{ReadTx, Result};
use serde_json::{Map, Value, json};

pub type Contents = Map<String, Value>;

pub const VARIANTS: [&str; 4] = ["closed", "redo", "undo", "lanes"];

/// Undo logs take their transactions back. The redo log has two whole ones, and a torn third.
pub fn expected(variant: &str) -> Contents {
    let (counter, note, extra) = match variant {
        "redo" => (3, json!({"text": "from the redo log"}), "/born"),
        _ => (1, json!({"text": "first"}), "/tied"),
    };
    let rest = [
        ("/counter", json!(counter)),
        ("/note", note.clone()),
        ("/owner", json!(20)),
        ("/typed/sampler", typed::expected(counter)),
        (collections::NAME, collections::expected(collections::GOLDEN)),
        (kv::NAME, kv::expected(&kv::GOLDEN)),
        (extra, json!(21)),
    ];
    let all = documents::expected(&note).into_iter().chain(pools::expected()).chain(rest);
    all.chain(security::expected()).map(|(name, value)| (name.into(), value)).collect()
}

/// Parses JSON. Integers too large for `serde_json` become strings, and every `$ref` the same.
pub fn parse(json: &str) -> Value {
    fn blur_references(value: &mut Value) {
        match value {
            Value::Object(map) if map.contains_key("$ref") => map["$ref"] = "cycle".into(),
            Value::Object(map) => map.values_mut().for_each(blur_references),
            _ => {}
        }
    }
    let huge = [u128::MAX.to_string(), i128::MIN.to_string()];
    let quote = |json: String, digits: &String| json.replace(digits, &format!("\"{digits}\""));
    let mut value = serde_json::from_str(&huge.iter().fold(json.into(), quote)).unwrap();
    blur_references(&mut value);
    value
}

pub fn read(tx: &ReadTx) -> Result<Contents> {
    let (mut found, mut pending) = (Contents::new(), tx.list("/")?);
    while let Some(entry) = pending.pop() {
        let name = entry.name.as_str();
        let value = match name {
            _ if entry.is_directory => {
                pending.extend(tx.list(name)?);
                continue;
            }
            "/typed/sampler" => typed::read(tx.open(name)?)?,
            collections::NAME => collections::read(tx)?,
            kv::NAME => kv::read(tx, name)?,
            pools::FIRST | pools::LINKED => pools::read(tx, name)?,
            security::GATE | security::STREAM => security::read(tx, name)?,
            "/counter" | "/owner" | "/tied" | "/born" => json!(*tx.open::<u64>(name)?),
            _ => parse(&tx.to_json(name, "")?),
        };
        found.insert(entry.name, value);
    }
    Ok(found)
}

/// Compares as text, so that the order of keys and the sign of zero count.
#[track_caller]
pub fn assert_same(found: &Contents, expected: &Contents, case: &str) {
    let names =
        |contents: &Contents| contents.keys().cloned().collect::<std::collections::BTreeSet<_>>();
    assert_eq!(names(found), names(expected), "{case}");
    for (name, value) in expected {
        assert_eq!(found[name].to_string(), value.to_string(), "{name} of {case}");
    }
}
