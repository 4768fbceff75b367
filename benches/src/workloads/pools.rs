//! Native-pointer pools on tmpfs, from C. The opening comment of each program in `peers` says what a
//! round does. The list and the B-tree are one source each, compiled for every kind of memory.

use std::process::Command;

use anyhow::Result;
use perdure::Medium;

use super::field::Size;
use super::{PERDURE, PMDK, PMDK_HEADERLESS, cores};
use crate::harness::Goal;
use crate::peer;
use crate::scratch::{self, Scratch};
use crate::suite::Suite;

const MALLOC: &str = "malloc";
const ONE: &str = "one thread";
const TWO: &str = "two threads";
const ALL: &str = "all threads";

pub fn run(suite: &mut Suite, size: Size) -> Result<()> {
    let [records, steps] = [size.records, size.steps].map(|count| count.to_string());
    suite.race(&size.name("pool/list"), |race, scratch| {
        race.per_round(size.records.into(), "node");
        race.warm_each_turn();
        scratch.need_memory(u64::from(size.records) * 64)?;
        for (name, mut program) in in_pool_and_malloc(scratch, "linked_list")? {
            race.add(name, peer::start(program.arg(&records))?);
        }
        race.goal(Goal::at_most_times(PERDURE, 1.05, MALLOC));
        Ok(())
    })?;
    suite.race(&size.name("pool/b-tree"), |race, scratch| {
        race.per_round(size.steps.into(), "search");
        race.rounds(size.rounds);
        scratch.need_memory(u64::from(size.records) * 200)?;
        let dir = scratch.in_memory("pmdk")?;
        let pmdk = (
            PMDK_HEADERLESS,
            peer::pmdk_program("pmdk_b_tree", &dir, scratch::medium(Medium::Memory)?),
        );
        for (name, mut program) in in_pool_and_malloc(scratch, "b_tree")?.into_iter().chain([pmdk])
        {
            race.add(name, peer::start(program.args([&records, &steps]))?);
        }
        race.goal(Goal::times_as_fast(PERDURE, 2.0, PMDK_HEADERLESS));
        Ok(())
    })?;
    suite.race(&size.name("pool/relocation"), |race, scratch| {
        race.per_round(size.records.into(), "pointer");
        race.rounds(size.long_rounds);
        scratch.need_memory(u64::from(size.records) * 100)?;
        let program = peer::link_to_library("pool_relocation", scratch)?;
        for place in ["moved", "unmoved"] {
            let mut command = Command::new(&program);
            command.arg(scratch.in_memory(place)?).args([&records, place]);
            race.add(place, peer::start(&mut command)?);
        }
        Ok(())
    })?;
    for (workload, count) in cores::teams(&size.name("parallel/threads"))? {
        suite.race(&workload, |race, scratch| {
            race.per_round(count as u64 * u64::from(size.steps), "commit");
            race.rounds(size.rounds);
            scratch.need_memory(u64::from(size.records) * 400)?;
            let program = peer::link_to_library("pool_threads", scratch)?;
            for (name, threads) in [(ONE, 1), (if count == 2 { TWO } else { ALL }, count)] {
                let numbers = [count, size.records as usize / count, size.steps as usize, threads];
                let mut command = Command::new(&program);
                command.arg(scratch.in_memory(name)?).args(numbers.map(|it| it.to_string()));
                race.add(name, peer::start(&mut command)?);
            }
            if count == 2 {
                race.goal(Goal::times_as_fast(TWO, 1.7, ONE));
            }
            Ok(())
        })?;
    }
    Ok(())
}

pub fn run_recovery(suite: &mut Suite, is_trial: bool) -> Result<()> {
    suite.race("pool/recovery", |race, scratch| {
        race.per_round(1, "opening");
        if is_trial {
            race.rounds(1);
        }
        let program = peer::link_to_library("pool_recovery", scratch)?;
        for (end, ours, theirs) in [
            ("killed", PERDURE, PMDK),
            ("closed", "Perdure (nothing to recover)", "PMDK (nothing to recover)"),
        ] {
            let mut in_pool = Command::new(&program);
            race.add(ours, peer::start(in_pool.arg(scratch.in_memory(ours)?).arg(end))?);
            let (dir, medium) = (scratch.in_memory(theirs)?, scratch::medium(Medium::Memory)?);
            let mut pmdk = peer::pmdk_program("pmdk_recovery", &dir, medium);
            // One thread needs one lane, and each lane adds to the opening of a pool.
            race.add(theirs, peer::start(pmdk.env("PMEMOBJ_NLANES", "1").arg(end))?);
        }
        Ok(())
    })
}

fn in_pool_and_malloc(scratch: &Scratch, source: &str) -> Result<[(&'static str, Command); 2]> {
    let mut in_pool = Command::new(peer::link_to_library(&format!("pool_{source}"), scratch)?);
    in_pool.arg(scratch.in_memory(PERDURE)?);
    let in_malloc = peer::c_program(&format!("malloc_{source}"), &scratch.in_memory(MALLOC)?);
    Ok([(PERDURE, in_pool), (MALLOC, in_malloc)])
}
