//! Making the golden store. IDs and seeds are random, so no two runs give the same bytes.

use crate::common::Scratch;
use crate::{archive, contents::VARIANTS};
use crate::{collections, copy, documents, files, golden, here, kv, pools, security, typed, write};
use perdure::dynamic::{session, session_mut};
use perdure::native::Head;
use perdure::{Error, Lifetime, Medium, ObjectId, Result, Store, WriteTx};
use perdure_format::{files::object, header, log};
use serde_json::json;
use std::{fs, os::unix::fs::FileExt, path::Path};

fn open(scratch: &Scratch) -> Result<Store> {
    scratch.options().redo_bytes(4096).open(scratch.path())
}

pub fn create(tx: &mut WriteTx, name: &str, lifetime: Lifetime, root: u64) -> Result<ObjectId> {
    let id = tx.create_object(lifetime)?;
    tx.set_root(id, root)?;
    tx.bind(name, id).map(|()| id)
}

fn set_counter(tx: &mut WriteTx, value: u64) -> Result<()> {
    tx.set(tx.open::<u64>("/counter")?.handle(), value)
}

pub fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    write(path, &bytes);
}

/// Makes the files of the store at `from` that differ from the closed store's a variant.
fn save(from: &Path, variant: &str) {
    for file in files(from) {
        let bytes = fs::read(from.join(&file)).unwrap();
        let is_unused_log = file.starts_with("undo") && log::records(&bytes).next().is_none();
        let closed = fs::read(here("golden/closed").join(&file)).ok();
        if !is_unused_log && closed.as_ref() != Some(&bytes) {
            write(&here("golden").join(variant).join(file), &bytes);
        }
    }
}

fn closed() -> Result<()> {
    let (disk, memory) = (Scratch::new(Medium::Disk), Scratch::new(Medium::Memory));
    let store = open(&disk)?;
    store.write(kv::fill)?;
    store.gc()?;
    let volatile = store.write(|tx| {
        let counter = tx.create("/counter", 0)?;
        tx.put("/note", "", &json!({"text": "first"}))?;
        typed::fill(tx, counter)?;
        collections::fill(tx)?;
        pools::fill(tx)?;
        documents::fill(tx)?;
        let owner = create(tx, "/owner", Lifetime::Persistent, 0)?;
        create(tx, "/tied", Lifetime::TiedTo(owner), 21)?;
        create(tx, "/of a process", Lifetime::Process, 22)?;
        create(tx, "/of a boot", Lifetime::Volatile, 23)
    })?;
    security::fill(&store)?;
    store.write(|tx| set_counter(tx, 1))?;
    drop(store);
    // A change in place leaves an object with no content sum.
    copy(&disk.path(), &memory.path());
    open(&memory)?.write(|tx| tx.set(tx.open::<u64>("/owner")?.handle(), 20u64))?;
    for file in files(&memory.path()).iter().filter(|file| file.starts_with("objects")) {
        fs::copy(memory.path().join(file), disk.path().join(file)).unwrap();
    }
    // As after a restart, so that it has ended on the machine that made it too.
    edit(&disk.path().join(object(volatile)), |bytes| {
        let identity = header::Identity::decode(bytes).unwrap();
        let earlier = header::Identity { tie: header::Tie::Boot(1), ..identity };
        bytes[..72].copy_from_slice(&earlier.empty_header(header::LIVE)[..72]);
        let sum = perdure_format::checksum::content_sum(0, bytes);
        bytes[88..96].copy_from_slice(&sum.to_le_bytes());
    });
    save(&disk.path(), "closed");
    Ok(())
}

/// The power fails while a third record is written, and no write to an object was durable.
fn redo() -> Result<()> {
    let (live, crashed) = (golden("closed", Medium::Disk), golden("closed", Medium::Disk));
    let store = open(&live)?;
    let born = store.write(|tx| {
        set_counter(tx, 2)?;
        tx.put("/note", "/text", "from the redo log")?;
        create(tx, "/born", Lifetime::Persistent, 21)
    })?;
    store.write(|tx| set_counter(tx, 3).and_then(|()| tx.delete_object(tx.lookup("/tied")?)))?;
    store.write(|tx| set_counter(tx, 4))?;
    for file in ["redo".into(), object(born)] {
        fs::copy(live.path().join(&file), crashed.path().join(&file)).unwrap();
    }
    edit(&crashed.path().join(object(born)), |bytes| bytes[72..80].copy_from_slice(b"unborn.."));
    edit(&crashed.path().join("redo"), |bytes| {
        let lengths: Vec<_> = log::records(bytes).map(<[u8]>::len).collect();
        assert_eq!(lengths.len(), 3);
        bytes[log::FIRST_RECORD + lengths.iter().sum::<usize>() - 8..].fill(0);
    });
    save(&crashed.path(), "redo");
    Ok(())
}

/// A process dies in the middle of a transaction.
fn undo() -> Result<()> {
    let live = golden("closed", Medium::Memory);
    let died = Error::other("died");
    let outcome = open(&live)?.write(|tx| {
        set_counter(tx, 2)?;
        set_counter(tx, 3)?;
        tx.put("/note", "/text", "never committed")?;
        create(tx, "/born", Lifetime::Persistent, 21)?;
        tx.delete_object(tx.lookup("/tied")?)?;
        save(&live.path(), "undo");
        Err::<(), _>(died.clone())
    });
    assert_eq!(outcome, Err(died));
    Ok(())
}

/// A process dies while two of its threads change a pool.
fn lanes() -> Result<()> {
    let live = golden("closed", Medium::Memory);
    let store = open(&live)?;
    let roots = store.write(|tx| {
        let root = |name| {
            let (piece, offset) = Head::read(tx, tx.lookup(name)?)?.root.unwrap();
            // As a keeper does, this drops the piece's content sum.
            let mut editor = session_mut(tx).edit(piece)?;
            let value = editor.word(offset)?;
            editor.set(offset, &value).map(|()| (piece, offset, value))
        };
        [pools::FIRST, pools::LINKED].into_iter().map(root).collect::<Result<Vec<_>>>()
    })?;
    store.write(|tx| {
        let mut lanes = Vec::new();
        for (number, &(piece, offset, value)) in roots.iter().enumerate() {
            let mut lane = session(tx).lane(number)?;
            let file = fs::File::options().write(true).open(live.path().join(object(piece)));
            let file = file.unwrap();
            for (old, new) in [(value, 77u64), (77, 78)] {
                lane.save(piece, offset, &old.to_le_bytes())?;
                file.write_all_at(&new.to_le_bytes(), offset).unwrap();
            }
            lanes.push(lane);
        }
        save(&live.path(), "lanes");
        Ok(())
    })
}

/// It makes the variants at the end of the list that are missing.
#[test]
#[ignore = "made golden data, which is frozen"]
fn generate() -> Result<()> {
    let makers: [fn() -> Result<()>; 4] = [closed, redo, undo, lanes];
    let path = |variant| here("golden").join(variant);
    let first = VARIANTS.iter().position(|it| !path(it).exists()).unwrap_or(0);
    VARIANTS[first..].iter().for_each(|it| archive::refuse_if_frozen(&path(it)));
    makers[first..].iter().try_for_each(|make| make())
}
