//! Following pointers. A list holds the values from 0 on, laid out in that order on tmpfs.
//! A round walks it `WALKS` times, and its result is the sum of all the values that it saw.

use anyhow::Result;
use perdure::{Medium, Store};

use super::raw_list::RawList;
use super::stored_list::{self, Layout};
use super::{PERDURE, PMDK, PMDK_HEADERLESS};
use crate::harness::{Contestant, Goal, Race, Round};
use crate::peer;
use crate::scratch::{self, Scratch};
use crate::suite::Suite;

const NODES: u64 = 1_000_000;
const WALKS: u64 = 4;
const RAW: &str = "raw pointers";

pub fn run(suite: &mut Suite, scale: u64) -> Result<()> {
    let nodes = NODES * scale;
    suite.race("list/packed", |race, scratch| {
        prepare(race, nodes);
        race.add(PERDURE, perdure(scratch, nodes, Layout::Packed(1))?);
        race.add(PMDK, pmdk(scratch, nodes, "packed")?);
        race.goal(Goal::at_most_times(PERDURE, 1.4, RAW));
        Ok(())
    })?;
    // Even nodes lie packed in one object or pool, and odd nodes in another.
    suite.race("list/crossing", |race, scratch| {
        prepare(race, nodes);
        race.add(PERDURE, perdure(scratch, nodes, Layout::Packed(2))?);
        race.add(PMDK, pmdk(scratch, nodes, "crossing")?);
        race.goal(Goal::at_most_times(PERDURE, 3.2, RAW));
        race.goal(Goal::times_as_fast(PERDURE, 1.3, PMDK));
        Ok(())
    })?;
    // Each node is an allocation of its own.
    suite.race("list/allocated", |race, scratch| {
        prepare(race, nodes);
        race.add(PERDURE, perdure(scratch, nodes, Layout::Allocated)?);
        race.add(PMDK, pmdk(scratch, nodes, "allocated")?);
        race.add(PMDK_HEADERLESS, pmdk(scratch, nodes, "headerless")?);
        race.goal(Goal::times_as_fast(PERDURE, 5.0, PMDK));
        Ok(())
    })
}

/// Sets the size of a round, and enters the packed raw list as the floor.
fn prepare(race: &mut Race, nodes: u64) {
    race.per_round(nodes * WALKS, "node");
    race.warm_each_turn();
    let list = RawList::new(nodes);
    race.add(RAW, move || Round::time(|| Ok((0..WALKS).map(|_| list.sum()).sum())));
}

fn perdure(scratch: &Scratch, nodes: u64, layout: Layout) -> Result<Contestant> {
    stored_list::start(Store::open(scratch.in_memory("perdure")?)?, layout, nodes, WALKS)
}

fn pmdk(scratch: &Scratch, nodes: u64, layout: &str) -> Result<Contestant> {
    let dir = scratch.in_memory(&format!("pmdk-{layout}"))?;
    let mut program = peer::pmdk_program("pmdk_list", &dir, scratch::medium(Medium::Memory)?);
    peer::start(program.args([layout, &nodes.to_string(), &WALKS.to_string()]))
}
