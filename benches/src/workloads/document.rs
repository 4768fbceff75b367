//! JSON documents on disk, with the page cache warm. A round's result is the
//! [`fingerprint`](inputs::fingerprint) of the string at [`inputs::RECORD_POINTER`].
//!
//! `json.load` is not run on the 1 GB document: no goal needs it, and it would take about 6 GB.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::PERDURE;
use crate::harness::{Goal, Unit};
use crate::probes::{disk_usage_bytes, peak_heap_bytes};
use crate::suite::Suite;
use crate::{inputs, peer};

const JSON_LOAD: &str = "json.load";
const COMPACT: &str = "compact JSON";
const COMPACT_1_GB: &str = "compact JSON (1 GB)";
const PERDURE_1_GB: &str = "Perdure (1 GB)";
const SMALL_DOCUMENT: &str = r#"{"Oslo":{"population":717710,"twins":["Vilnius"]}}"#;

pub fn run(suite: &mut Suite) -> Result<()> {
    times(suite)?;
    sizes(suite)
}

fn times(suite: &mut Suite) -> Result<()> {
    // From nothing open to the first value.
    suite.race("document/open", |race, _scratch| {
        race.per_round(1, "open");
        race.rounds(11);
        race.add(JSON_LOAD, peer::start(&mut json_load()?)?);
        race.goal(Goal::times_as_fast(PERDURE, 100.0, JSON_LOAD));
        race.goal(Goal::at_most_times(PERDURE_1_GB, 1.5, PERDURE));
        Ok(())
    })?;
    suite.race("document/import", |race, _scratch| {
        race.per_round(1, "100 MB");
        race.rounds(7);
        race.add(JSON_LOAD, peer::start(&mut json_load()?)?);
        race.goal(Goal::at_most_times(PERDURE, 1.0, JSON_LOAD));
        Ok(())
    })
}

fn sizes(suite: &mut Suite) -> Result<()> {
    suite.tally("document/import-heap", Unit::Bytes, |tally, _scratch| {
        tally.add(JSON_LOAD, peak_heap_bytes(json_load()?.arg("--once"))? as f64);
        tally.goal(Goal::under(PERDURE, 256e6));
        tally.goal(Goal::under(PERDURE_1_GB, 256e6));
        Ok(())
    })?;
    suite.tally("document/size/records", Unit::Bytes, |tally, _scratch| {
        tally.add(COMPACT, length_bytes(&inputs::records(100)?)?);
        tally.add(COMPACT_1_GB, length_bytes(&inputs::records(1000)?)?);
        tally.goal(Goal::at_most_times(PERDURE, 1.5, COMPACT));
        tally.goal(Goal::at_most_times(PERDURE_1_GB, 1.5, COMPACT_1_GB));
        Ok(())
    })?;
    suite.tally("document/size/numbers", Unit::Bytes, |tally, _scratch| {
        tally.add(COMPACT, length_bytes(&inputs::numbers(100)?)?);
        Ok(())
    })?;
    suite.tally("document/size/small", Unit::Bytes, |tally, scratch| {
        let dir = scratch.on_disk("plain")?;
        fs::write(dir.join("small.json"), SMALL_DOCUMENT)?;
        tally.add("a file in a directory", disk_usage_bytes(&dir)? as f64);
        tally.goal(Goal::under(PERDURE, 1e6));
        Ok(())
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
