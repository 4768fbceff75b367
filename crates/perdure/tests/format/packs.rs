//! `golden/everything.pack` holds the closed store, a volatile object, and the other golden stores
//! as directories. `golden/links.pack` holds one document, and what its links lead to.

use crate::common::{MEDIA, Scratch};
use crate::contents::{self, Contents, assert_same};
use crate::{archive, golden, here, library, python_golden, second_reader, sql_golden};
use crate::{upkeep, volumes, write};
use perdure::{Lifetime, Medium, Result, Store, UnpackOptions};
use serde_json::json;
use std::{collections::BTreeSet, fs};

pub const EVERYTHING: &str = "golden/everything.pack";
const LINKS: &str = "golden/links.pack";
const VOLATILE: &str = "/volatile";

/// Each with the name that was packed, and the one that it has in the pack.
fn others() -> [(Scratch, &'static str, &'static str); 4] {
    [
        (python_golden(), "/", "/python"),
        (sql_golden(), "/", "/sql"),
        (volumes::golden(Medium::Disk), "/", "/volumes"),
        (upkeep::golden(Medium::Disk), "/upkeep", "/upkeep"),
    ]
}

fn unpacked(pack: &str, name: &str, medium: Medium) -> Scratch {
    let (scratch, pack) = (Scratch::new(medium), fs::read(here(pack)).unwrap());
    scratch.open().unpack(&pack[..], name, UnpackOptions::new()).unwrap();
    scratch
}

#[test]
fn it_holds_every_value_and_every_kind_of_thing_that_the_golden_stores_do() {
    let (mut expected, mut kinds) = (contents::expected("closed"), BTreeSet::new());
    expected.insert(VOLATILE.into(), json!(23));
    kinds.extend(second_reader::read(&golden("closed", Medium::Disk)).unwrap().1);
    for (store, from, to) in others() {
        let (names, seen) = second_reader::read(&store).unwrap();
        let moved = |name: &str| format!("{to}{}", &name[from.trim_end_matches('/').len()..]);
        expected.extend(names.into_iter().map(|(name, value)| (moved(&name), value)));
        kinds.extend(seen);
    }
    let (found, seen) = second_reader::read(&unpacked(EVERYTHING, "/", Medium::Disk)).unwrap();
    assert_same(&found, &expected, "the pack");
    // A copy is persistent and has a new sum, and no name leads to the contexts.
    let left_out = Vec::from_iter(&kinds - &BTreeSet::from_iter(seen));
    assert_eq!(left_out, ["SecurityContexts", "no sum..", "tie 1", "tie 2"]);
}

fn documents(store: &Store, directory: &str) -> Result<Contents> {
    store.read(|tx| {
        let read = |name: &str| {
            let step = name.rsplit('/').next().unwrap();
            Ok((step.into(), contents::parse(&tx.to_json(name, "")?)))
        };
        tx.list(directory)?.iter().map(|entry| read(&entry.name)).collect()
    })
}

#[test]
fn it_is_unpacked_read_changed_and_checked_on_every_medium() -> Result<()> {
    for medium in MEDIA {
        let scratch = unpacked(EVERYTHING, "/", medium);
        let store = scratch.open();
        assert_eq!(store.read(|tx| Ok(*tx.open::<u64>(VOLATILE)?))?, 23);
        for (original, name) in [(python_golden(), "/python"), (sql_golden(), "/sql")] {
            assert_same(&documents(&store, name)?, &documents(&original.open(), "/")?, name);
        }
        volumes::read_and_change(&store, "/volumes");
        upkeep::read_and_change(&store)?;
        let added = [VOLATILE, "/python", "/sql", "/volumes", "/upkeep"];
        store.write(|tx| added.iter().try_for_each(|name| tx.remove_all(name)))?;
        drop(store);
        library::read_and_change(&scratch, "closed");
    }
    Ok(())
}

#[test]
fn late_links_move_with_their_document_or_lead_to_what_came_along() -> Result<()> {
    let scratch = unpacked(LINKS, "/moved", Medium::Disk);
    let (store, mut expected) =
        (scratch.open(), contents::expected("closed")["/documents/links"].clone());
    assert_eq!(documents(&store, "/")?["moved"], expected);
    store.write(|tx| tx.put("/moved", "/container/z", &9))?;
    (expected["container"]["z"], expected["chain"]) = (json!(9), json!(9));
    assert_eq!(documents(&store, "/")?["moved"], expected);
    assert!(store.check()?.problems.is_empty());
    Ok(())
}

#[test]
#[ignore = "made golden data, which is frozen"]
fn generate() -> Result<()> {
    [EVERYTHING, LINKS].into_iter().for_each(|pack| archive::refuse_if_frozen(&here(pack)));
    let pack = |store: &Store, name| {
        let mut bytes = Vec::new();
        store.pack(name, &mut bytes).map(|()| bytes)
    };
    let scratch = golden("closed", Medium::Disk);
    let store = scratch.open();
    for (other, from, to) in others() {
        let other = other.open();
        assert!(other.check()?.problems.is_empty());
        store.unpack(&pack(&other, from)?[..], to, UnpackOptions::new())?;
    }
    // One that is tied to the boot would carry the ID of the machine's.
    store.write(|tx| crate::generate::create(tx, VOLATILE, Lifetime::Process, 23))?;
    write(&here(EVERYTHING), &pack(&store, "/")?);
    write(&here(LINKS), &pack(&store, "/documents/links")?);
    Ok(())
}
