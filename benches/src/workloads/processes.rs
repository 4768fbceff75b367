//! Processes share a store on tmpfs, and each has an equal part of the [records] in a `PMap` in an
//! object of its own. In a round each overwrites records, one to a transaction: one process after
//! another, or all at once. The time runs until all have answered. There are two, unless
//! `PERDURE_THREADS` says otherwise.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use perdure::Medium;

use super::{cores, field::Size};
use crate::harness::{Goal, Round};
use crate::peer::Peer;
use crate::records::stored::{Map, Stored};
use crate::records::{self, Engine, Mix, Records, Request, Script, Setting, Step, remote};
use crate::{scratch, suite::Suite};

const ONE: &str = "one process at a time";
const TWO: &str = "two processes";
const ALL: &str = "all processes";

/// With this flag the benchmark program calls [`serve`] and nothing else.
pub const WRITER_FLAG: &str = "--writer";

pub fn run(suite: &mut Suite, size: Size) -> Result<()> {
    for (workload, count) in cores::teams(&size.name("parallel/processes"))? {
        suite.race(&workload, |race, scratch| {
            let records = Records::new(size.records / count as u32);
            let rounds = size.draw(&mut Script::new(records), Mix::Overwrites, size.steps);
            race.per_round(count as u64 * u64::from(size.steps), "commit");
            race.rounds(size.rounds);
            scratch.need_memory(u64::from(size.records) * 400)?;
            for (name, at_once) in [(ONE, 1), (if count == 2 { TWO } else { ALL }, count)] {
                let store = scratch.in_memory(name)?;
                let writers = (0..count).map(|it| start(&store, &format!("/{it}"), records));
                let mut writers = writers.collect::<Result<Vec<_>>>()?;
                // One at a time, since each changes the top directory.
                ask(&mut writers, 1, &remote::encode(Request::Load))?;
                let rounds = rounds.clone();
                race.add_counting(name, move |round| turn(&mut writers, at_once, &rounds[round]));
            }
            if count == 2 {
                race.goal(Goal::times_as_fast(TWO, 1.7, ONE));
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn turn(writers: &mut [Peer], at_once: usize, steps: &[Step]) -> Result<Round> {
    let request = remote::encode(Request::Apart(steps));
    // The steps travel before the timing, and their last byte sets a writer going.
    let (most, last) = request.split_at(request.len() - 1);
    writers.iter_mut().try_for_each(|writer| writer.send(most))?;
    let mut round = Round::time(|| ask(writers, at_once, last).map(|()| 0))?;
    for writer in writers {
        round.result += writer.run(Request::Together(&records::written(steps)))?.result;
    }
    Ok(round)
}

fn ask(writers: &mut [Peer], at_once: usize, request: &[u8]) -> Result<()> {
    writers.chunks_mut(at_once).try_for_each(|group| {
        group.iter_mut().try_for_each(|writer| writer.send(request))?;
        group.iter_mut().try_for_each(|writer| writer.receive().map(drop))
    })
}

fn start(store: &Path, name: &str, records: Records) -> Result<Peer> {
    let mut program = Command::new(std::env::current_exe()?);
    Peer::start(program.arg(WRITER_FLAG).arg(store).args([name, &records.count.to_string()]))
}

/// Is one of the writers.
pub fn serve(store: &str, name: &str, count: &str) -> Result<()> {
    let records = Records::new(count.parse().context("bad number of records")?);
    let medium = scratch::medium(Medium::Memory)?;
    let setting = Setting { dir: store.into(), medium, records, spare: 0 };
    remote::serve(&mut Stored::<Map>::new(&setting, name))
}
