//! What a later release wrote, in a format or with a feature that this one lacks, is refused and
//! left as it is.

use crate::generate::edit;
use crate::{golden, here, packs, volumes};
use perdure::{ErrorKind, Medium, Result, UnpackOptions, native};
use perdure_format::{checksum, files::object};
use std::fs;

/// The byte of a header that is set, to what, and how it is refused.
const NOVELTIES: [(usize, u8, &str); 2] = [(8, 2, "has format 2"), (15, 0x80, "(0x80000000)")];

fn reseal(header: &mut [u8], checksum_at: usize, at: usize, byte: u8) {
    header[at] = byte;
    let sum = checksum::of(&header[..checksum_at], 0);
    header[checksum_at..][..8].copy_from_slice(&sum.to_le_bytes());
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, cause: &str) {
    let error = outcome.err().expect(cause);
    let message = error.to_string();
    assert!(message.contains(cause) && message.contains("upgrade Perdure"), "{message}");
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{message}");
}

#[test]
fn a_store_is_not_even_recovered() {
    for (at, byte, cause) in NOVELTIES {
        let scratch = golden("redo", Medium::Disk);
        edit(&scratch.path().join("meta"), |meta| reseal(meta, 32, at, byte));
        assert_refused(scratch.options().open(scratch.path()), cause);
        let log = fs::read(scratch.path().join("redo")).unwrap();
        assert!(log == fs::read(here("golden/redo/redo")).unwrap());
    }
}

#[test]
fn an_object_leaves_the_others_readable_and_keeps_them_from_gc() -> Result<()> {
    for (at, byte, cause) in NOVELTIES {
        let scratch = golden("closed", Medium::Disk);
        let id = scratch.open().read(|tx| tx.lookup("/note"))?;
        let file = scratch.path().join(object(id));
        edit(&file, |header| reseal(header, 64, at, byte));
        let (store, before) = (scratch.open(), fs::read(&file).unwrap());
        assert_refused(store.read(|tx| tx.to_json("/note", "")), cause);
        assert_refused(store.write(|tx| tx.put("/note", "/text", "")), cause);
        assert_refused(store.pack("/", Vec::new()), cause);
        assert_eq!(store.read(|tx| Ok(*tx.open::<u64>("/counter")?))?, 1);
        store.write(|tx| tx.remove("/documents/scalars"))?;
        let report = store.gc()?;
        assert_eq!((report.objects_freed, report.obstacles[0].0), (0, id));
        assert!(fs::read(&file).unwrap() == before);
    }
    Ok(())
}

#[test]
fn a_pack_and_an_object_in_one() {
    let scratch = crate::common::Scratch::new(Medium::Disk);
    let (store, pack) = (scratch.open(), fs::read(here(packs::EVERYTHING)).unwrap());
    let unpack = |pack: &[u8]| store.unpack(pack, "/", UnpackOptions::new());
    assert_refused(unpack(&[&pack[..8], &[2], &pack[9..]].concat()), "has format 2");
    for (at, byte, cause) in NOVELTIES {
        let mut frame = zstd::decode_all(&pack[16..pack.len() - 32]).unwrap();
        let header = frame.windows(8).position(|it| it == b"PERDUREO").unwrap();
        reseal(&mut frame[header..], 64, at, byte);
        let body = [&pack[..16], &zstd::encode_all(&frame[..], 1).unwrap()].concat();
        assert_refused(unpack(&[&body[..], blake3::hash(&body).as_bytes()].concat()), cause);
    }
    assert!(store.read(|tx| tx.list("/")).unwrap().is_empty());
}

#[test]
fn a_volume_by_its_head_or_its_superblock() -> Result<()> {
    let parts = native::volume(&volumes::golden(Medium::Disk).open(), "/logged")?.parts();
    for (at, byte, cause) in NOVELTIES {
        let scratch = volumes::golden(Medium::Disk);
        edit(&scratch.path().join(object(parts.head)), |header| reseal(header, 64, at, byte));
        assert_refused(native::volume(&scratch.open(), "/logged"), cause);
    }
    let scratch = volumes::golden(Medium::Disk);
    let lines = scratch.path().join(object(parts.lines));
    edit(&lines, |bytes| reseal(&mut bytes[8192..], 24, 6, 2));
    let before = fs::read(&lines).unwrap();
    assert!(native::volume(&scratch.open(), "/logged").is_err());
    assert!(fs::read(&lines).unwrap() == before);
    Ok(())
}
