//! Contexts, a gate and a stream.

use crate::contents::VARIANTS;
use crate::{golden, kv, second_reader};
use perdure::gate::{Gate, Service};
use perdure::security::{Grant, Rights};
use perdure::stream::{self, Reader, Writer};
use perdure::{Medium, PString, PVec, Persistent, ReadTx, Result, Store};
use serde_json::{Value, json};
use std::{io::Read, thread, time::Duration};

pub const GATE: &str = "/services/gate";
pub const STREAM: &str = "/services/stream";
const ENTRIES: [&str; 2] = ["log", "an entry with a long name"];

/// The library keeps these two to itself.
#[derive(Persistent, Default)]
#[repr(C)]
struct GateEntries {
    entries: PVec<PString>,
}

#[derive(Persistent, Default)]
#[repr(C)]
struct Stream {
    capacity: u64,
}

pub fn fill(store: &Store) -> Result<()> {
    store.write(|tx| stream::create(tx, STREAM, 5000))?;
    Service::open(store, GATE, &ENTRIES)?;
    let contexts = store.contexts();
    contexts.create("empty")?;
    contexts.create("staff")?;
    contexts.allow("staff", 70_000)?;
    contexts.allow("staff", 1001)?;
    contexts.grant("staff", "/documents", Rights::ReadWrite)?;
    contexts.grant("staff", kv::NAME, Rights::Read)?;
    contexts.mask("staff", "/documents/large", Rights::None)?;
    contexts.set_default(GATE, Rights::Read)
}

pub fn expected() -> [(&'static str, Value); 2] {
    [(GATE, json!({"entries": ENTRIES})), (STREAM, json!({"capacity": 8192}))]
}

pub fn read(tx: &ReadTx, name: &str) -> Result<Value> {
    if name == STREAM {
        return Ok(json!({"capacity": tx.open::<Stream>(name)?.capacity}));
    }
    let entries = tx.open::<GateEntries>(name)?.at(|it| &it.entries).iter()?;
    Ok(json!({"entries": entries.map(|it| it.as_str()).collect::<Result<Vec<_>>>()?}))
}

fn policy(store: &Store) -> Result<Value> {
    let table = |grants: Vec<Grant>| -> Value {
        grants.into_iter().map(|it| (it.name.unwrap(), it.rights as u8)).collect()
    };
    let contexts = store.contexts().list()?.into_iter().map(|name| {
        let it = store.contexts().show(&name)?;
        Ok((name, json!({"users": it.users, "grants": table(it.grants), "masks": table(it.masks)})))
    });
    let contexts = contexts.collect::<Result<Value>>()?;
    Ok(json!({"contexts": contexts, "defaults": table(store.contexts().defaults()?)}))
}

#[test]
fn both_readers_find_the_contexts() {
    let staff = json!({
        "users": [1001, 70_000],
        "grants": {"/documents": 2, kv::NAME: 1},
        "masks": {"/documents/large": 0},
    });
    let empty = json!({"users": [], "grants": {}, "masks": {}});
    let expected = json!({"contexts": {"empty": empty, "staff": staff}, "defaults": {GATE: 1}});
    for variant in VARIANTS {
        let scratch = golden(variant, Medium::Disk);
        assert_eq!(second_reader::report(&scratch).unwrap()["policy"], expected, "{variant}");
        assert_eq!(policy(&scratch.open()).unwrap(), expected, "{variant}");
    }
}

#[test]
fn the_gate_and_the_stream_still_work() -> Result<()> {
    let scratch = golden("closed", Medium::Disk);
    let store = scratch.open();
    let mut service = Service::open(&store, GATE, &ENTRIES)?;
    let server = thread::spawn(move || service.next(Duration::MAX)?.unwrap().reply(b"done", &[]));
    assert_eq!(Gate::open(&store, GATE)?.call("log", &[], &[])?.bytes(), b"done");
    server.join().unwrap()?;
    Writer::open(&store, STREAM)?.send(b"again")?;
    let mut text = String::new();
    Reader::open(&store, STREAM)?.read_to_string(&mut text).unwrap();
    assert_eq!(text, "again");
    Ok(())
}

#[test]
fn the_second_reader_refuses_a_store_whose_clients_are_not_settled() {
    let scratch = golden("closed", Medium::Disk);
    crate::write(&scratch.path().join("clients/board"), &[]);
    assert!(second_reader::read(&scratch).unwrap_err().contains("daemon"));
}
