//! The reader in `reader/`, which knows only `docs/format.md`.

use crate::common::Scratch;
use crate::contents::{self, Contents, VARIANTS, assert_same};
use crate::{files, golden, here, python_golden, upkeep};
use perdure::{Lifetime, Medium};
use std::{collections::BTreeSet, fs, path::Path, process::Command};

/// What the reader prints, or its complaint.
pub fn report(store: &Scratch) -> Result<serde_json::Value, String> {
    // Debian's python3-xxhash serves the system's Python, which need not be first on the path.
    let python = Some("/usr/bin/python3").filter(|path| Path::new(path).exists());
    let mut command = Command::new(python.unwrap_or("python3"));
    let output = command.arg("-B").arg(here("reader")).arg(store.path()).output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    Ok(contents::parse(str::from_utf8(&output.stdout).unwrap()))
}

/// The contents, and the parts of the format that were met.
pub fn read(store: &Scratch) -> Result<(Contents, Vec<String>), String> {
    let mut report = report(store)?;
    let names = serde_json::from_value(report["names"].take()).unwrap();
    Ok((names, serde_json::from_value(report["seen"].take()).unwrap()))
}

#[test]
fn it_reads_every_variant_without_recovering_it() {
    for variant in VARIANTS {
        let (found, _) = read(&golden(variant, Medium::Disk)).unwrap();
        assert_same(&found, &contents::expected(variant), variant);
    }
}

#[test]
fn it_reads_pythons_values_as_the_library_prints_them() {
    let scratch = python_golden();
    let (found, _) = read(&scratch).unwrap();
    let store = scratch.open();
    assert_same(&found, &store.read(|tx| contents::read(tx)).unwrap(), "Python's store");
    let report = store.check().unwrap();
    assert!(report.problems.is_empty() && found.len() == 5, "{report:?}");
}

#[test]
fn the_golden_stores_hold_every_kind_of_thing() {
    let numbered = [
        ("tie", 0..=3),
        ("extent", 1..=4),
        ("type", 0..=16),
        ("segment", 0..=1),
        ("foreign", 1..=4),
        ("tag", 1..=3),
        ("kind", 0..=12),
        ("form", 1..=4),
        ("class", 0..=4),
        ("atom", 0..=16),
        ("indexed alias", 0..=2),
        ("scanned alias", 0..=2),
    ];
    let named = "summed..,no sum..,rights 1,rights 3,short blob,long blob,flat sequence,\
                 chunked sequence,scanned table,indexed table,\
                 MapTable,SetTable,DequeTable,RbMapTable,BTreeMapRoot,BTreeSetRoot,wrapped deque,\
                 BTreeMapRoot branch of fixed keys,BTreeMapRoot branch of varying keys,\
                 BTreeSetRoot branch of fixed keys,BTreeSetRoot branch of varying keys,\
                 short record,long record,named partition,unnamed partition,secondary index,\
                 current layout,earlier layout,linked pool,pointer to nowhere,\
                 alias that is its identity,small numpy,small buffer,large numpy,large buffer,frozen,\
                 apart,SecurityContexts,KvLarge";
    let numbered = numbered.map(|(part, range)| range.map(move |at| format!("{part} {at}")));
    let all: BTreeSet<_> =
        numbered.into_iter().flatten().chain(named.split(',').map(String::from)).collect();
    let stores = [golden("closed", Medium::Disk), python_golden(), upkeep::golden(Medium::Disk)];
    let seen: BTreeSet<_> = stores.iter().flat_map(|store| read(store).unwrap().1).collect();
    let (missing, unknown) = (&all - &seen, &seen - &all);
    assert!(all == seen, "missing: {missing:?}; not listed: {unknown:?}");
}

#[test]
fn it_refuses_an_open_store_and_finds_volatile_objects_in_a_closed_one() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    let made = store.write(|tx| {
        for (name, lifetime) in [("/boot", Lifetime::Volatile), ("/process", Lifetime::Process)] {
            let object = tx.create_object(lifetime)?;
            tx.set_root(object, 5u8)?;
            tx.bind(name, object)?;
        }
        Ok(())
    });
    made.unwrap();
    assert!(read(&scratch).unwrap_err().contains("the store is open"));
    drop(store);
    let found = serde_json::Value::from(read(&scratch).unwrap().0);
    assert_eq!(found.to_string(), r#"{"/boot":5,"/process":5}"#);
}

#[test]
fn it_notices_a_flipped_bit() {
    let scratch = golden("closed", Medium::Disk);
    let paths = files(&scratch.path()).into_iter().map(|file| scratch.path().join(file));
    let largest = paths.max_by_key(|path| path.metadata().unwrap().len()).unwrap();
    let whole = fs::read(&largest).unwrap();
    for (at, why) in [(8, "version"), (32, "header checksum"), (50_000, "content sum")] {
        let mut bytes = whole.clone();
        bytes[at] ^= 2;
        fs::write(&largest, bytes).unwrap();
        let complaint = read(&scratch).unwrap_err();
        assert!(complaint.contains(why), "{complaint}");
    }
}
