//! Work in the volume `/v`.
//!
//! A filer writes a draft, renames it over a shared name, and appends a record to the journal. So
//! every shared file is whole, and each filer's records count up with no gap.

use crate::{background::Background, done, number};
use perdure::fs::{Volume, VolumeSnapshot};
use perdure::{Error, Result, Store};
use perdure_fs::{Caller, Errno, Place, open};
use std::collections::BTreeMap;

const SHARED_FILES: u64 = 40;
const RECORD_BYTES: usize = 24;

pub fn run(store: &Store, command: &[&str], background: &mut Background) -> Result<String> {
    let volume = || Volume::open(store, "/v");
    match *command {
        ["create"] => Volume::create(store, "/v")?.write("journal", b"").map(done),
        ["write", path, bytes] => {
            let volume = volume()?;
            volume.write(path, &vec![1; number(bytes)]).and_then(|()| volume.sync()).map(done)
        }
        ["size", path] => Ok(volume()?.read(path)?.len().to_string()),
        ["fill", bytes] => fill(&volume()?, number(bytes)),
        ["empty"] => {
            let volume = volume()?;
            volume.list("")?.iter().try_for_each(|name| volume.remove(name))?;
            volume.sync().map(done)
        }
        ["blocks"] => {
            let usage = perdure::native::volume(store, "/v")?.usage()?;
            Ok((usage.blocks - usage.free_blocks - 1).to_string())
        }
        ["start-filer", filer] => start_filer(store, number(filer), background).map(done),
        ["audit"] => audit(store),
        _ => panic!("no such command: {command:?}"),
    }
}

/// Makes files until there is no room, and gives the error.
fn fill(volume: &Volume, bytes: usize) -> Result<String> {
    let name = |number| format!("{number:0>200}");
    let outcome = (0..1_000_000).try_for_each(|number| volume.write(name(number), &vec![1; bytes]));
    volume.sync().and(outcome).map(done)
}

fn version(byte: u8) -> Vec<u8> {
    vec![byte; 1 + usize::from(byte) * 97]
}

fn start_filer(store: &Store, filer: u64, background: &mut Background) -> Result<()> {
    let (volume, calls) = (Volume::open(store, "/v")?, perdure::native::volume(store, "/v")?);
    let (caller, life) = (Caller::trusted(0, 0), fastrand::u64(..));
    let journal = Place { start: calls.root(), path: b"journal", follows: false };
    let journal = calls.open(&caller, journal, open::WRITE_ONLY | open::APPEND, 0)?.handle;
    background.repeat(move |round| {
        let (draft, directory) = (format!("draft-{filer}"), format!("directory-{filer}"));
        let file = volume.create_file(&draft)?;
        file.write_at(0, &version(fastrand::u8(..)))?;
        match round % 8 {
            0 => volume.remove(&draft)?,
            1 => volume.create_dir(&directory).or_else(|_| volume.remove(&directory))?,
            _ => volume.rename(&draft, format!("shared-{}", fastrand::u64(..SHARED_FILES)))?,
        }
        let record = [life, round, life ^ round].map(u64::to_le_bytes);
        if calls.write(&caller, journal, None, record.as_flattened())? != RECORD_BYTES {
            return Err(Errno::NOSPC.into());
        }
        if round % 300 == 299 { volume.sync() } else { Ok(()) }
    });
    Ok(())
}

/// Gives how many records the journal has.
fn audit(store: &Store) -> Result<String> {
    let snapshot = store.snapshot()?;
    let volume = VolumeSnapshot::open(&snapshot, "/v")?;
    for name in volume.list("")?.iter().filter(|it| it.as_encoded_bytes().starts_with(b"shared")) {
        let bytes = volume.read(name)?;
        if bytes.first().map(|byte| version(*byte)) != Some(bytes) {
            return Err(Error::other(format!("{name:?} is torn")));
        }
    }
    let (journal, mut counts) = (volume.read("journal")?, BTreeMap::new());
    for record in journal.chunks(RECORD_BYTES) {
        let words = Vec::from_iter(record.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        let count = counts.entry(words[0]).or_insert(0);
        if words[1..] != [*count, words[0] ^ *count] {
            return Err(Error::other(format!("the journal has {words:?} where {count} is due")));
        }
        *count += 1;
    }
    Ok((journal.len() / RECORD_BYTES).to_string())
}
