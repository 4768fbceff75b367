//! Python, with a dictionary of five million small records on disk and the page cache warm.
//! `peers/records.py` has every contestant, and says what its rounds do.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::PERDURE;
use crate::harness::{Goal, Race, Unit};
use crate::peer;
use crate::scratch::Scratch;
use crate::suite::Suite;

const RECORDS: u64 = 5_000_000;
const LOOKUPS: u64 = 100_000;
pub(super) const PICKLE: &str = "pickle";
const DICT: &str = "dict";
const LMDB: &str = "lmdb";
const SLOW_RIVALS: [&str; 3] = ["sqlite3", "shelve", "diskcache"];
const ONE_WORKER: &str = "Perdure, one worker";
const EIGHT_WORKERS: &str = "Perdure, eight workers";

pub fn run(suite: &mut Suite) -> Result<()> {
    suite.race("python/open", |race, scratch| {
        race.per_round(1, "open");
        race.rounds(5);
        race.goal(Goal::times_as_fast(PERDURE, 1000.0, PICKLE));
        enter(race, scratch, "open", &[PERDURE, PICKLE])
    })?;
    suite.race("python/store", |race, scratch| {
        race.per_round(1, "dictionary");
        race.rounds(5);
        race.goal(Goal::at_most_times(PERDURE, 2.0, PICKLE));
        enter(race, scratch, "store", &[PERDURE, PICKLE])
    })?;
    let ours = [PERDURE, "Perdure, read-only", "Perdure, in a transaction"];
    suite.race("python/lookup/fast", |race, scratch| {
        race.per_round(LOOKUPS, "lookup");
        race.goal(Goal::at_most_times(PERDURE, 3.0, DICT));
        race.goal(Goal::times_as_fast(PERDURE, 3.0, LMDB));
        enter(race, scratch, "lookup", &[&ours[..], &[DICT, LMDB]].concat())
    })?;
    suite.race("python/lookup/slow", |race, scratch| {
        race.per_round(LOOKUPS, "lookup");
        race.rounds(11);
        for rival in SLOW_RIVALS {
            race.goal(Goal::times_as_fast(PERDURE, 10.0, rival));
        }
        enter(race, scratch, "lookup", &[&[PERDURE], &SLOW_RIVALS[..]].concat())
    })?;
    suite.tally("python/workers", Unit::Bytes, |tally, scratch| {
        let rows = [(ONE_WORKER, PERDURE, 1), (EIGHT_WORKERS, PERDURE, 8), (PICKLE, PICKLE, 1)];
        for (name, contestant, workers) in rows {
            let mut command = command(&scratch.on_disk(name)?, "workers", contestant)?;
            tally.add(name, peer::output(command.arg(workers.to_string()))?.trim().parse()?);
        }
        tally.goal(Goal::at_most_times(EIGHT_WORKERS, 1.3, ONE_WORKER));
        Ok(())
    })
}

fn enter(race: &mut Race, scratch: &Scratch, work: &str, names: &[&'static str]) -> Result<()> {
    for name in names {
        let mut command = command(&scratch.on_disk(name)?, work, name)?;
        race.add(name, peer::start(command.arg(LOOKUPS.to_string()))?);
    }
    Ok(())
}

fn command(directory: &Path, work: &str, contestant: &str) -> Result<Command> {
    let mut command = peer::python_with_packages()?;
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/peers/records.py"));
    command.arg(directory).args([work, contestant, &RECORDS.to_string()]);
    Ok(command)
}
