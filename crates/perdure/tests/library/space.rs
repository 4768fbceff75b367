//! `gc`, holds and leaks.

mod beside;
mod objects;
mod values;

use perdure::{ObjectId, Store, gc::GcReport};
use std::os::unix::fs::MetadataExt;
use std::{fs, path::Path};

/// A collection that nothing stops, and that leaves a sound store.
#[track_caller]
fn collect(store: &Store) -> GcReport {
    let report = store.gc().unwrap();
    assert_eq!(report.obstacles, []);
    assert_sound(store);
    report
}

#[track_caller]
fn assert_sound(store: &Store) {
    let problems = store.check().unwrap().problems;
    assert!(problems.is_empty(), "{problems:?}");
}

fn get(store: &Store, name: &str, pointer: &str) -> String {
    store.read(|tx| tx.to_json(name, pointer)).unwrap()
}

fn id(store: &Store, name: &str) -> ObjectId {
    store.read(|tx| tx.lookup(name)).unwrap()
}

fn exists(store: &Store, id: ObjectId) -> bool {
    store.read(|tx| tx.exists(&format!("{id:?}"))).unwrap()
}

fn disk_bytes(path: &Path) -> u64 {
    let status = fs::metadata(path).unwrap();
    let inside = fs::read_dir(path).into_iter().flatten().map(|it| disk_bytes(&it.unwrap().path()));
    status.blocks() * 512 + inside.sum::<u64>()
}
