//! Today's library on the golden store.

use crate::common::{MEDIA, Scratch};
use crate::contents::{self, Contents, VARIANTS, assert_same};
use crate::typed::Sampler;
use crate::{collections, golden, kv, pools, second_reader};
use perdure::{ErrorKind, Medium, PString, Result, WriteTx};
use serde_json::json;

/// Frees and allocates in old heaps, and adds to old hash tables.
fn change(tx: &mut WriteTx) -> Result<()> {
    let sampler = tx.open::<Sampler>("/typed/sampler")?.handle();
    sampler.at(|it| &it.texts).remove(tx, 2)?;
    sampler.at(|it| &it.texts).push(tx, PString::new())?.set(tx, &"new".repeat(5000))?;
    sampler.at(|it| &it.by_text).insert(tx, "new", 9)?;
    collections::change(tx)?;
    kv::change(tx)?;
    pools::change(tx)?;
    tx.unset("/documents/large", "/text")?;
    tx.put("/documents/large", "/chunked/-", &4100)?;
    tx.put("/documents/containers", "/records/-", &json!({"z": 5, "a long key": 6}))?;
    tx.put("/documents/containers", "/wide/key 16641", &true)?;
    tx.put("/documents/containers", "/wide/key 9", &false)?;
    tx.put("/documents/new", "", &[1])?;
    tx.delete_object(tx.lookup("/owner")?)?;
    tx.remove("/owner")
}

fn changed(mut all: Contents) -> Contents {
    all["/typed/sampler"]["texts"][2] = "new".repeat(5000).into();
    all["/typed/sampler"]["by_text"]["new"] = 9.into();
    all[collections::NAME] = collections::expected(collections::CHANGED);
    all[kv::NAME] = kv::expected(&kv::CHANGED);
    all["/documents/large"] = json!({"chunked": (0..=4100).collect::<Vec<_>>()});
    let containers = &mut all["/documents/containers"];
    containers["records"].as_array_mut().unwrap().push(json!({"z": 5, "a long key": 6}));
    containers["wide"]["key 16641"] = true.into();
    containers["wide"]["key 9"] = false.into();
    all.insert("/documents/new".into(), json!([1]));
    all.retain(|name, _| name != "/owner" && name != "/tied");
    all
}

pub fn read_and_change(scratch: &Scratch, variant: &str) {
    let case = format!("{variant} on {}", scratch.medium);
    let holds = |expected: &Contents| {
        let store = scratch.open();
        assert_same(&store.read(|tx| contents::read(tx)).unwrap(), expected, &case);
        let report = store.check().unwrap();
        assert!(report.problems.is_empty() && report.objects >= 22, "{case}: {report:?}");
    };
    holds(&contents::expected(variant));
    scratch.open().write(change).unwrap();
    let expected = changed(contents::expected(variant));
    holds(&expected);
    assert_same(&second_reader::read(scratch).unwrap().0, &expected, &case);
}

#[test]
fn every_variant_is_recovered_read_changed_and_checked_on_every_medium() {
    for (variant, medium) in VARIANTS.into_iter().flat_map(|it| MEDIA.map(|medium| (it, medium))) {
        read_and_change(&golden(variant, medium), variant);
    }
}

#[test]
fn without_their_lanes_pools_read_differently() {
    let scratch = golden("lanes", Medium::Disk);
    std::fs::remove_dir_all(scratch.path().join("undo")).unwrap();
    for name in [pools::FIRST, pools::LINKED] {
        assert_eq!(scratch.open().read(|tx| pools::read(tx, name)).unwrap()["value"], 78);
    }
}

#[test]
fn without_its_log_a_crashed_store_reads_differently() {
    for (variant, log, counter) in [("redo", "redo", 1), ("undo", "undo/0", 3)] {
        let scratch = golden(variant, Medium::Disk);
        std::fs::remove_file(scratch.path().join(log)).unwrap();
        assert_eq!(scratch.open().read(|tx| Ok(*tx.open::<u64>("/counter")?)), Ok(counter));
        assert_ne!(contents::expected(variant)["/counter"], counter);
    }
}

#[test]
fn a_read_only_pointer_is_still_so() {
    let scratch = golden("closed", Medium::Disk);
    let set = |index| {
        scratch.open().write(|tx| {
            let pointers = tx.open::<Sampler>("/typed/sampler")?.handle().at(|it| &it.pointers);
            tx.set(tx.follow(pointers.get(index).unwrap())?.unwrap(), 0)
        })
    };
    assert_eq!(set(2), Ok(()));
    assert_eq!(set(3).unwrap_err().kind(), ErrorKind::PermissionDenied);
}
