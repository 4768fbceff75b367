//! Deferred commits from two processes, while a third holds a snapshot.

use crate::judge::{Judge, Rigour};
use crate::model::{Model, digest};
use crate::operations::{Operation, Operation::*};
use crate::run::{Run, doing, expect_one_of, observe, open, options};
use crate::scenario::Start;
use crate::{MEDIA, Verdict, is_soaking, try_all};
use fastrand::Rng;
use perdure::{Medium, Store, WriteTx};
use perdure_sim::Machine;
use std::{fmt, slice, time::Duration};

const KINDS: [Operation; 6] = [Write, Allocate, Grow, Put, Create, Delete];

#[derive(Clone, Copy, Debug)]
enum Step {
    Deferred(usize, Operation),
    Durable(usize, Operation),
    Sync(usize),
    /// Kills the process between calls, and starts another in its place.
    Kill(usize),
}

struct Script(Medium, Vec<Step>);

impl fmt::Display for Script {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {:?}", self.0, self.1)
    }
}

/// Whatever happened until now may have led to any state since the last durable one.
fn note_crash_points(run: &mut Run, is_durable: bool) {
    run.moments.push((run.machine.take_crash_points(), run.allowed.clone()));
    if is_durable {
        run.allowed.drain(..run.allowed.len() - 1);
    }
    run.moments.push((vec![run.machine.crash_point()], run.allowed.clone()));
}

fn commit(run: &mut Run, store: &Store, operation: Operation, is_deferred: bool) -> Verdict {
    run.stamp += 1;
    let before = run.allowed.last().expect("a state").clone();
    let body = |tx: &mut WriteTx| {
        let mut model = before.clone();
        operation.perform(tx, &mut model, run.stamp).map(|()| model)
    };
    let after = if is_deferred { store.write_deferred(body) } else { store.write(body) };
    let after = after.map_err(doing("a commit"))?;
    // A transaction that changes nothing syncs nothing.
    let is_durable = after != before && (!is_deferred || store.medium() != Medium::Disk);
    run.allowed.push(after);
    note_crash_points(run, is_durable);
    Ok(())
}

fn play(judge: &Judge, script: &Script) -> Verdict {
    let mut run = judge.boot(&Start::Populated.on(script.0));
    let machine = run.machine.clone();
    // With no interval there is no thread, and every call comes in the same order each time.
    let start = || {
        let process = machine.spawn();
        let store = options().sync_interval(Duration::MAX).open_on(Box::new(process.clone()));
        store.map(|store| (process, store)).map_err(doing("opening"))
    };
    let (mut writers, (_, reader)) = (vec![start()?, start()?], start()?);
    let mut snapshots = Vec::new();
    machine.record_crash_points();
    for (number, &step) in script.1.iter().enumerate() {
        if number % 4 == 1 {
            let snapshot = reader.snapshot().map_err(doing("taking a snapshot"))?;
            snapshots.push((snapshot, run.allowed.last().expect("a state").clone()));
        }
        match step {
            Step::Deferred(who, kind) => commit(&mut run, &writers[who].1, kind, true)?,
            Step::Durable(who, kind) => commit(&mut run, &writers[who].1, kind, false)?,
            Step::Sync(who) => {
                writers[who].1.sync().map_err(doing("syncing"))?;
                note_crash_points(&mut run, true);
            }
            Step::Kill(who) => {
                writers[who].0.kill();
                // The dead one's store goes before another process runs.
                drop(writers.remove(who));
                writers.insert(who, start()?);
                note_crash_points(&mut run, false);
            }
        }
        // Everyone sees the latest commit, and it outlives them all.
        let latest = slice::from_ref(run.allowed.last().expect("a state"));
        let guest = open(&machine.spawn_guest()).map_err(doing("opening as a guest"))?;
        expect_one_of(&observe(&guest, machine.spawn_guest())?, latest)?;
        expect_one_of(&reader.read(|tx| Model::read(tx)).map_err(doing("reading"))?, latest)?;
        let heirs = Machine::boot_untracked(&machine.crash_point().after_death());
        let store = open(&heirs.spawn()).map_err(doing("opening after the deaths"))?;
        expect_one_of(&observe(&store, heirs.spawn())?, latest)?;
    }
    for (snapshot, model) in snapshots {
        expect_one_of(&Model::read(&snapshot).map_err(doing("reading a snapshot"))?, &[model])?;
    }
    drop((writers, reader));
    note_crash_points(&mut run, true);
    let rigour = if is_soaking() { Rigour::LIGHT } else { Rigour::GLANCE };
    judge.crash_everywhere(run, rigour, &mut Rng::with_seed(digest(&script.to_string())))
}

#[test]
fn power_loss_takes_only_the_latest_deferred_commits_and_snapshots_stay_whole() {
    let endings = [Step::Sync(1), Step::Durable(1, Write), Step::Kill(0)];
    let mut scripts = Vec::new();
    for (first, second) in KINDS.iter().flat_map(|first| KINDS.map(|second| (*first, second))) {
        let steps = |ending| vec![Step::Deferred(0, first), Step::Deferred(1, second), ending];
        scripts.extend(endings.map(|ending| Script(Medium::Disk, steps(ending))));
    }
    for seed in 0..if is_soaking() { 200 } else { 12 } {
        let mut random = Rng::with_seed(seed);
        let step =
            |_| match (random.u8(..12), random.usize(..2), KINDS[random.usize(..KINDS.len())]) {
                (0, who, _) => Step::Sync(who),
                (1, who, _) => Step::Kill(who),
                (2, who, kind) => Step::Durable(who, kind),
                (3..8, who, _) => Step::Deferred(who, Write),
                (_, who, kind) => Step::Deferred(who, kind),
            };
        let medium = if seed % 2 == 0 { Medium::Disk } else { MEDIA[seed as usize / 2 % 3] };
        scripts.push(Script(medium, (0..16).map(step).collect()));
    }
    let judge = Judge::default();
    try_all(&scripts, |script| play(&judge, script));
    println!("{} distinct crash states of deferred commits", judge.distinct_states());
}
