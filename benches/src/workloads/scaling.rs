//! `perdure import` of some JSON and of ten times as much, on disk.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use perdure::Store;

use super::document::{NAME, import, import_command};
use crate::harness::{Goal, Round, Unit};
use crate::{inputs, probes::peak_heap_bytes, suite::Suite};

const KEYS: u64 = 400_000;
const SIZES: [(&str, u64); 2] = [("Perdure", 1), ("Perdure (ten times the data)", 10)];

type Input = fn(u64) -> Result<PathBuf>;

const INPUTS: [(&str, &str, Input); 3] = [
    ("scaling/records/time", "scaling/records/heap", |times| inputs::records(100 * times as usize)),
    ("scaling/keys/time", "scaling/keys/heap", |times| inputs::keys(KEYS * times, false)),
    ("scaling/crafted-keys/time", "scaling/crafted-keys/heap", |times| {
        inputs::keys(KEYS * times, true)
    }),
];

pub fn run(suite: &mut Suite) -> Result<()> {
    let goal = || Goal::at_most_times(SIZES[1].0, 10.0, SIZES[0].0);
    for (time, heap, input) in INPUTS {
        suite.race(time, |race, scratch| {
            race.per_round(1, "import");
            race.rounds(3);
            for (name, times) in SIZES {
                let (store, file) = (scratch.on_disk(name)?, input(times)?);
                // The result is the map's keys for each time the data. Records lie under one key.
                race.add(name, move || {
                    let timed = Round::time(|| import(&store, &file).map(|()| 0))?;
                    let keys = Store::open(&store)?.try_read(|tx| {
                        tx.document(NAME)?.as_map().map(|map| map.len() as u64).context("not a map")
                    })?;
                    fs::remove_dir_all(&store)?;
                    Ok(Round { result: keys.div_ceil(times), ..timed })
                });
            }
            race.goal(goal());
            Ok(())
        })?;
        suite.tally(heap, Unit::Bytes, |tally, scratch| {
            for (name, times) in SIZES {
                let mut command = import_command(&scratch.on_disk(name)?, &input(times)?)?;
                tally.add(name, peak_heap_bytes(&mut command)? as f64);
            }
            tally.goal(goal());
            Ok(())
        })?;
    }
    Ok(())
}
