//! The golden store's key-value store.

use crate::collections::hex;
use perdure::kv::{Kv, PutOptions};
use perdure::{ReadTx, Result, WriteTx};
use serde_json::{Map, Value, json};

pub const NAME: &str = "/kv";

/// A key, the length of its value, its partition, and any key in the secondary index.
pub type Row = (&'static [u8], usize, &'static str, Option<&'static [u8]>);

pub const GOLDEN: [Row; 5] = [
    (b"", 0, "", None),
    (b"a\0key", 7, "private", Some(b"Oslo")),
    (b"longest short", 254, "", Some(b"Oslo")),
    (b"shortest long", 255, "", Some(b"\0O\0\xff")),
    (b"\xff", 1000, "private", None),
];
/// It adds a key, and moves one's value and its secondary key.
const CHANGES: [Row; 2] =
    [(b"new", 3, "private", Some(b"")), (b"longest short", 300, "", Some(b"Bergen"))];
pub const CHANGED: [Row; 5] = [GOLDEN[0], CHANGES[1], CHANGES[0], GOLDEN[3], GOLDEN[4]];

fn value(length: usize) -> Vec<u8> {
    (0..length).map(|at| (at % 251) as u8).collect()
}

pub fn put(tx: &mut WriteTx, name: &str, rows: &[Row]) -> Result<Kv> {
    let kv = Kv::open_or_create(tx, name)?;
    for &(key, length, partition, city) in rows {
        let options = PutOptions::new().partition(partition);
        let options = city.into_iter().fold(options, |it, city| it.indexed("city", city));
        kv.put_with(tx, key, &value(length), &options)?;
    }
    Ok(kv)
}

/// An index that is removed leaves an entry of the foreign object table for `gc` to free.
pub fn fill(tx: &mut WriteTx) -> Result<()> {
    let kv = put(tx, NAME, &GOLDEN)?;
    kv.put_with(tx, b"", b"", &PutOptions::new().indexed("removed", b""))?;
    kv.remove_index(tx, "removed").map(drop)
}

pub fn change(tx: &mut WriteTx) -> Result<()> {
    put(tx, NAME, &CHANGES)?.delete(tx, GOLDEN[1].0).map(drop)
}

/// `rows` are in order.
pub fn expected(rows: &[Row]) -> Value {
    let entries = rows.iter().map(|row| (hex(row.0), hex(&value(row.1))));
    let indexed = rows.iter().filter_map(|row| Some([row.3?, row.0, &value(row.1)].map(hex)));
    let mut city: Vec<_> = indexed.collect();
    city.sort();
    json!({
        "entries": entries.collect::<Value>(),
        "partitions": ["", "private"],
        "indexes": {"city": city},
    })
}

pub fn read(tx: &ReadTx, name: &str) -> Result<Value> {
    let (kv, mut entries, mut indexes) = (Kv::open(tx, name)?, Map::new(), Map::new());
    for entry in kv.scan(tx, ..)? {
        let key = entry?.key();
        entries.insert(hex(key), hex(kv.get(tx, key)?.unwrap()).into());
    }
    for (name, index) in kv.indexes(tx)? {
        let rows = index.scan(tx, ..)?.map(|entry| {
            let entry = entry?;
            assert_ne!(index.get(tx, entry.secondary_key())?.count(), 0);
            Ok(Value::from([entry.secondary_key(), entry.key(), entry.value()?].map(hex)))
        });
        indexes.insert(name, rows.collect::<Result<_>>()?);
    }
    let partitions: Value = kv.partitions(tx)?.into_iter().map(|(name, _)| name).collect();
    Ok(json!({"entries": entries, "partitions": partitions, "indexes": indexes}))
}
