//! JSON documents on disk, with the page cache warm. A round's result is the
//! [`fingerprint`](inputs::fingerprint) of the string at [`inputs::RECORD_POINTER`].
//!
//! `json.load` is not run on the 1 GB document: no goal needs it, and it would take about 6 GB.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use perdure::Options;

use super::PERDURE;
use crate::harness::{Goal, Round, Unit};
use crate::probes::{disk_usage_bytes, peak_heap_bytes};
use crate::scratch::Scratch;
use crate::suite::Suite;
use crate::{inputs, peer};

const JSON_LOAD: &str = "json.load";
const COMPACT: &str = "compact JSON";
const COMPACT_1_GB: &str = "compact JSON (1 GB)";
const PERDURE_1_GB: &str = "Perdure (1 GB)";
const SIZES: [(&str, usize); 2] = [(PERDURE, 100), (PERDURE_1_GB, 1000)];
pub(super) const NAME: &str = "/document";
const SMALL_DOCUMENT: &str = r#"{"Oslo":{"population":717710,"twins":["Vilnius"]}}"#;

pub fn run(suite: &mut Suite) -> Result<()> {
    times(suite)?;
    sizes(suite)
}

fn times(suite: &mut Suite) -> Result<()> {
    // From nothing open to the first value.
    suite.race("document/open", |race, scratch| {
        race.per_round(1, "open");
        race.rounds(11);
        race.add(JSON_LOAD, peer::start(&mut json_load()?)?);
        for (name, size_mb) in SIZES {
            let store = imported(scratch, name, &inputs::records(size_mb)?)?;
            race.add(name, move || open_and_look_up(&store));
        }
        race.goal(Goal::times_as_fast(PERDURE, 100.0, JSON_LOAD));
        race.goal(Goal::at_most_times(PERDURE_1_GB, 1.5, PERDURE));
        Ok(())
    })?;
    suite.race("document/import", |race, scratch| {
        race.per_round(1, "100 MB");
        race.rounds(7);
        race.add(JSON_LOAD, peer::start(&mut json_load()?)?);
        let (store, file) = (scratch.on_disk(PERDURE)?, inputs::records(100)?);
        race.add(PERDURE, move || {
            let timed = Round::time(|| import(&store, &file).map(|()| 0))?;
            let result = open_and_look_up(&store)?.result;
            fs::remove_dir_all(&store)?;
            Ok(Round { result, ..timed })
        });
        race.goal(Goal::at_most_times(PERDURE, 1.0, JSON_LOAD));
        Ok(())
    })
}

fn sizes(suite: &mut Suite) -> Result<()> {
    suite.tally("document/import-heap", Unit::Bytes, |tally, scratch| {
        for (name, size_mb) in SIZES {
            let mut command = import_command(&scratch.on_disk(name)?, &inputs::records(size_mb)?)?;
            tally.add(name, peak_heap_bytes(&mut command)? as f64);
        }
        tally.add(JSON_LOAD, peak_heap_bytes(json_load()?.arg("--once"))? as f64);
        tally.goal(Goal::under(PERDURE, 256e6));
        tally.goal(Goal::under(PERDURE_1_GB, 256e6));
        Ok(())
    })?;
    suite.tally("document/size/records", Unit::Bytes, |tally, scratch| {
        for (name, size_mb) in SIZES {
            tally.add(name, stored_bytes(scratch, name, &inputs::records(size_mb)?)?);
        }
        tally.add(COMPACT, length_bytes(&inputs::records(100)?)?);
        tally.add(COMPACT_1_GB, length_bytes(&inputs::records(1000)?)?);
        tally.goal(Goal::at_most_times(PERDURE, 1.5, COMPACT));
        tally.goal(Goal::at_most_times(PERDURE_1_GB, 1.5, COMPACT_1_GB));
        Ok(())
    })?;
    suite.tally("document/size/numbers", Unit::Bytes, |tally, scratch| {
        tally.add(PERDURE, stored_bytes(scratch, PERDURE, &inputs::numbers(100)?)?);
        tally.add(COMPACT, length_bytes(&inputs::numbers(100)?)?);
        Ok(())
    })?;
    suite.tally("document/size/small", Unit::Bytes, |tally, scratch| {
        let dir = scratch.on_disk("plain")?;
        fs::write(dir.join("small.json"), SMALL_DOCUMENT)?;
        tally.add("a file in a directory", disk_usage_bytes(&dir)? as f64);
        tally.add(PERDURE, stored_bytes(scratch, PERDURE, &dir.join("small.json"))?);
        tally.goal(Goal::under(PERDURE, 1e6));
        Ok(())
    })
}

/// The whole command: starting it, making the store, and syncing.
pub(super) fn import_command(store: &Path, file: &Path) -> Result<Command> {
    let mut command = peer::perdure_command(store)?;
    command.arg("import").arg(file).arg(NAME);
    Ok(command)
}

pub(super) fn import(store: &Path, file: &Path) -> Result<()> {
    peer::output(&mut import_command(store, file)?).map(drop)
}

fn imported(scratch: &Scratch, name: &str, file: &Path) -> Result<PathBuf> {
    let store = scratch.on_disk(name)?;
    import(&store, file).map(|()| store)
}

fn stored_bytes(scratch: &Scratch, name: &str, file: &Path) -> Result<f64> {
    Ok(disk_usage_bytes(&imported(scratch, name, file)?)? as f64)
}

/// As the first to open the store, and closing it again.
fn open_and_look_up(store: &Path) -> Result<Round> {
    Round::time(|| {
        Options::new().read_only(true).open(store)?.try_read(|tx| {
            let found = tx.document(NAME)?.at(inputs::RECORD_POINTER)?.as_str();
            Ok(inputs::fingerprint(found.context("the record's name is not a string")?))
        })
    })
}

fn json_load() -> Result<Command> {
    let mut python = peer::python();
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/peers/json_load.py"));
    python.arg(inputs::records(100)?).arg(inputs::RECORD_POINTER);
    Ok(python)
}

fn length_bytes(file: &Path) -> Result<f64> {
    Ok(fs::metadata(file)?.len() as f64)
}
