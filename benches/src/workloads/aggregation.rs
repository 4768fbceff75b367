//! The home node of `examples/c/aggregate.c`, on tmpfs: it takes in the state that each sensor node
//! has exported, and merges them all. The time is the example's own, from opening the home store to
//! having the totals. The result is the number of readings plus their total.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use perdure::Medium;

use super::{PERDURE, PMDK_HEADERLESS};
use crate::harness::{Goal, Round};
use crate::suite::Suite;
use crate::{peer, scratch};

pub const NODES: u32 = 200;
pub const VARIABLES: [u32; 2] = [100, 1600];

pub fn run(suite: &mut Suite, nodes: u32, variables: u32) -> Result<()> {
    suite.race(&format!("aggregation/{variables}-variables"), |race, scratch| {
        race.per_round(1, "aggregation");
        race.rounds(3);
        // PMDK's smallest pool has 8 MiB.
        scratch.need_memory(u64::from(nodes) * (10 << 20))?;
        let counts = [nodes, variables].map(|count| count.to_string());
        let dir = scratch.in_memory("pmdk")?;
        let mut pmdk = peer::pmdk_program("pmdk_aggregate", &dir, scratch::medium(Medium::Memory)?);
        // One thread needs one lane, and each lane adds to the opening of a pool.
        pmdk.env("PMEMOBJ_NLANES", "1");
        race.add(PMDK_HEADERLESS, peer::start(pmdk.args(&counts))?);
        let (example, dir) =
            (peer::link_to_library("aggregate", scratch)?, scratch.in_memory(PERDURE)?);
        race.add(PERDURE, move || run_example(&example, &dir.join("round"), &counts));
        race.goal(Goal::times_as_fast(PERDURE, 5.0, PMDK_HEADERLESS));
        Ok(())
    })
}

fn run_example(example: &Path, dir: &Path, counts: &[String]) -> Result<Round> {
    let printed = peer::output(Command::new(example).arg(dir).args(counts))?;
    fs::remove_dir_all(dir)?;
    let numbers = printed.split([' ', ',']).filter_map(|word| word.parse().ok());
    let [_nodes, readings, total, elapsed_ms]: [u64; 4] = numbers
        .collect::<Vec<_>>()
        .try_into()
        .ok()
        .with_context(|| format!("it said {printed:?}"))?;
    Ok(Round { elapsed: Duration::from_millis(elapsed_ms), result: readings + total })
}
