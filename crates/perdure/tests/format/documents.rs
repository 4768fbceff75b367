//! The golden store's documents: making them, and what they should be.

use perdure::{Result, WriteTx};
use serde_json::{Map, Value, json};

fn scalars() -> Value {
    json!({
        "simple": [null, false, true],
        "integers": [0, -1, (1i64 << 61) - 1, -1i64 << 61, 1i64 << 61, i64::MIN, u64::MAX],
        "floats": [0.0, -0.0, 1.5, -0.1, 1e300, 5e-324],
        "texts": ["", "7 bytes", "8 bytes.", "Tromsø \u{0} 🦀"],
    })
}

/// More keys than a record holds, both short and long.
fn wide() -> Map<String, Value> {
    (0..130).rev().map(|at| (format!("key {}", at * at), json!(at))).collect()
}

fn large() -> Value {
    json!({"text": "0123456789".repeat(6554), "chunked": (0..4100).collect::<Value>()})
}

pub fn fill(tx: &mut WriteTx) -> Result<()> {
    tx.put("/documents/scalars", "", &scalars())?;
    tx.put("/documents/scalars", "/floats/-", &[f64::NAN, f64::NEG_INFINITY])?;
    tx.put("/documents/scalars", "/integers/-", &i128::MIN)?;
    tx.put("/documents/large", "", &large())?;

    let containers = "/documents/containers";
    let records = json!([{"z": 1, "a long key": 2}, {"z": 3, "a long key": 4}]);
    let start = json!({"empty": [[], {}], "records": records, "a/b~": [5], "wide": wide()});
    tx.put(containers, "", &start)?;
    tx.put(containers, "/a~1b~0/-", &6)?;
    tx.unset(containers, "/wide/key 4")?;

    let links = "/documents/links";
    tx.put(links, "", &json!({"own": {}}))?;
    tx.link(links, "/own/cycle", links, "/own")?;
    tx.link(links, "/shared", links, "/own")?;
    tx.link(links, "/container", containers, "/records/0")?;
    tx.link(links, "/scalar", containers, "/records/1/a long key")?;
    tx.link(links, "/whole", "/note", "")?;
    tx.link_late(links, "/late", containers, "/a~1b~0/1")?;
    tx.link_late(links, "/chain", links, "/container/z")
}

pub fn expected(note: &Value) -> [(&'static str, Value); 4] {
    let (mut scalars, mut wide) = (scalars(), wide());
    let not_finite = json!([{"$float": "NaN"}, {"$float": "-inf"}]);
    scalars["floats"].as_array_mut().unwrap().push(not_finite);
    scalars["integers"].as_array_mut().unwrap().push(i128::MIN.to_string().into());
    wide.shift_remove("key 4");
    let records = json!([{"z": 1, "a long key": 2}, {"z": 3, "a long key": 4}]);
    let containers = json!({"empty": [[], {}], "records": records, "a/b~": [5, 6], "wide": wide});
    let own = json!({"cycle": {"$ref": "cycle"}});
    let links = json!({
        "own": own, "shared": own, "container": records[0], "scalar": 4, "whole": note, "late": 6,
        "chain": 1,
    });
    [
        ("/documents/containers", containers),
        ("/documents/large", large()),
        ("/documents/links", links),
        ("/documents/scalars", scalars),
    ]
}
