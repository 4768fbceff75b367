//! Durable commits on disk. A round adds one to a stored `u64` in each of `COMMITS` commits.
//! The word starts at zero and keeps its value between rounds; the result is that value.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use perdure::Medium;

use super::{PERDURE, PMDK, stored_transaction};
use crate::harness::{Contestant, Goal, Round, Unit};
use crate::peer;
use crate::probes::count_syncs;
use crate::scratch::Scratch;
use crate::suite::Suite;

const COMMITS: u64 = 100;
const BARE: &str = "overwrite and fdatasync";
pub(super) const LMDB: &str = "LMDB";

/// Sets a contestant up in an empty directory.
type SetUp = fn(&Path) -> Result<Contestant>;

/// Each of these is both timed and traced.
const CONTESTANTS: &[(&str, SetUp)] =
    &[(BARE, bare), (PERDURE, perdure), (LMDB, lmdb), (PMDK, pmdk)];

/// With this flag the benchmark program calls [`run_traced`] and nothing else.
pub const TRACED_FLAG: &str = "--traced-commits";

pub fn run(suite: &mut Suite) -> Result<()> {
    suite.race("commit/time", |race, scratch| {
        race.per_round(COMMITS, "commit");
        for (name, set_up) in CONTESTANTS {
            race.add(name, set_up(&scratch.on_disk(name)?)?);
        }
        race.goal(Goal::at_most_times(PERDURE, 1.3, BARE));
        race.goal(Goal::times_as_fast(PERDURE, 2.0, LMDB));
        race.goal(Goal::times_as_fast(PERDURE, 2.5, PMDK));
        Ok(())
    })?;
    suite.tally("commit/syncs", Unit::Count, |tally, _scratch| {
        for (name, _) in CONTESTANTS {
            // The difference leaves out the syncs of opening and closing.
            let round_syncs = traced_syncs(name, 2)? - traced_syncs(name, 1)?;
            tally.add(name, round_syncs / COMMITS as f64);
        }
        tally.goal(Goal::exactly(PERDURE, 1.0));
        Ok(())
    })
}

fn traced_syncs(contestant: &str, rounds: u32) -> Result<f64> {
    let mut program = Command::new(std::env::current_exe()?);
    program.args([TRACED_FLAG, contestant, &rounds.to_string()]);
    Ok(count_syncs(&program)? as f64)
}

/// Runs some rounds of one contestant, in a process that `strace` watches.
pub fn run_traced(contestant: &str, rounds: &str) -> Result<()> {
    let rounds: u32 = rounds.parse().context("bad number of rounds")?;
    let entry = CONTESTANTS.iter().find(|(name, _)| *name == contestant);
    let (name, set_up) = entry.with_context(|| format!("no contestant named {contestant}"))?;
    let scratch = Scratch::new()?;
    let mut run_round = set_up(&scratch.on_disk(name)?)?;
    (0..rounds).try_for_each(|_| run_round().map(drop))
}

/// The least that a durable change can cost: the block exists, so no metadata changes.
fn bare(dir: &Path) -> Result<Contestant> {
    let file = File::create_new(dir.join("counter"))?;
    file.write_all_at(&[0; 4096], 0)?;
    file.sync_all()?;
    let mut counter = 0u64;
    Ok(Box::new(move || {
        let timed = Round::time(|| {
            for _ in 0..COMMITS {
                counter += 1;
                file.write_all_at(&counter.to_le_bytes(), 0)?;
                file.sync_data()?;
            }
            Ok(counter)
        })?;
        let mut stored = [0; 8];
        file.read_exact_at(&mut stored, 0)?;
        let result = u64::from_le_bytes(stored);
        Ok(Round { result, ..timed })
    }))
}

fn perdure(dir: &Path) -> Result<Contestant> {
    stored_transaction::start(dir, "word", Medium::Disk, COMMITS)
}

fn lmdb(dir: &Path) -> Result<Contestant> {
    peer::start(peer::c_program("lmdb_commit", dir).arg(COMMITS.to_string()))
}

fn pmdk(dir: &Path) -> Result<Contestant> {
    let mut program = peer::pmdk_program("pmdk_transaction", dir, Medium::Disk);
    peer::start(program.args(["word", &COMMITS.to_string()]))
}
