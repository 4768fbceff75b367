//! Maps of [records](crate::records) on tmpfs, where a commit survives the death of any process.
//!
//! Gets and overwrites go to records drawn evenly, and new keys fall evenly among the old. A result
//! is the sum of what was read, and of what the written records hold afterwards.

use anyhow::Result;
use perdure::Medium;

use super::field::{Field, Size};
use crate::harness::{Goal, Race};
use crate::records::{Entrant, Mix};
use crate::suite::Suite;

const OURS: [Entrant; 3] = [Entrant::Map, Entrant::BTreeMap, Entrant::Kv];
const ENTRANTS: &[Entrant] = &[
    Entrant::Map,
    Entrant::BTreeMap,
    Entrant::Kv,
    Entrant::Lmdb,
    #[cfg(feature = "redb")]
    Entrant::Redb,
    Entrant::BoostMap,
    Entrant::BoostUnorderedMap,
];

pub fn run(suite: &mut Suite, size: Size) -> Result<()> {
    let mut field = Field::new(size, Medium::Memory, ENTRANTS);
    suite.race(&size.name("maps/get/together"), |race, scratch| {
        beat_lmdb(race, [2.5, 1.3, 1.3]);
        field.together(race, scratch)
    })?;
    suite.race(&size.name("maps/get/apart"), |race, scratch| {
        beat_lmdb(race, [2.5, 1.3, 1.3]);
        field.apart(race, scratch, Mix::Gets, size.steps)
    })?;
    suite.race(&size.name("maps/scan"), |race, scratch| {
        beat_lmdb(race, [1.0; 3]);
        field.scan(race, scratch)
    })?;
    for (name, mix) in [("maps/put/overwrite", Mix::Overwrites), ("maps/put/new", Mix::Inserts)] {
        suite.race(&size.name(name), |race, scratch| {
            beat_lmdb(race, [2.0; 3]);
            field.apart(race, scratch, mix, size.writes())
        })?;
    }
    Ok(())
}

fn beat_lmdb(race: &mut Race, factors: [f64; OURS.len()]) {
    for (ours, factor) in OURS.into_iter().zip(factors) {
        race.goal(Goal::times_as_fast(ours.name(), factor, Entrant::Lmdb.name()));
    }
}
