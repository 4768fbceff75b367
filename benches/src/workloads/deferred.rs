//! Commits on disk that do not wait for a sync, each raising one of a million [`Counters`].
//!
//! A round is long enough to hold Perdure's syncs and checkpoints. LMDB is timed with none.

use anyhow::Result;

use super::{PERDURE, counters::Counters};
use crate::harness::{Goal, Round};
use crate::{peer, suite::Suite};

const KEYS: u64 = 1_000_000;
const COMMITS: u64 = 200_000;
const LMDB: &str = "LMDB (MDB_NOSYNC)";

pub fn run(suite: &mut Suite, scale: u64) -> Result<()> {
    suite.race("deferred/commit", |race, scratch| {
        race.per_round(COMMITS, "commit");
        race.rounds(5);
        let keys = KEYS * scale;
        let mut counters = Counters::build(&scratch.on_disk(PERDURE)?, keys)?;
        race.add(PERDURE, move || Round::time(|| counters.raise(COMMITS, true)));
        let mut lmdb = peer::c_program("lmdb_deferred", &scratch.on_disk("lmdb")?);
        race.add(LMDB, peer::start(lmdb.args([keys, COMMITS].map(|it| it.to_string())))?);
        race.goal(Goal::times_as_fast(PERDURE, 1.0, LMDB));
        Ok(())
    })
}
