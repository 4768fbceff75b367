//! File-system volumes under power loss, death and failure.

mod rig;
mod steps;

use crate::barriers::{NEEDLESS, find_in_source};
use crate::{MEDIA, Verdict, is_soaking, soak, try_all};
use fastrand::Rng;
use perdure::{CopyOptions, ErrorKind, Medium};
use perdure_sim::{Effort, Fault, Machine, Process, Site};
use rig::{Case, Rig, STATES, start, why};
use std::{collections::BTreeSet, path::Path, sync::atomic::Ordering::Relaxed};
use steps::{STEPS, contents};

const DURABLE_MEDIA: [Medium; 2] = [Medium::Disk, Medium::Pmem];
const CLOSE: Effort = Effort { exhaustive: 4, singly: 6, seeded: 4 };
const LIGHT: Effort = Effort { exhaustive: 2, singly: 2, seeded: 2 };
const GLANCE: Effort = Effort { exhaustive: 0, singly: 0, seeded: 1 };

/// Steps by name. `sync` follows the step before it, and the last.
fn case(medium: Medium, names: &str) -> Case {
    let mut steps: Vec<(_, bool)> = Vec::new();
    for name in names.split(' ').chain(["sync"]) {
        match STEPS.iter().find(|step| step.0 == name) {
            Some(step) => steps.push((*step, false)),
            None if name == "sync" => steps.last_mut().unwrap().1 = true,
            None => panic!("there is no step {name}"),
        }
    }
    Case { medium, steps }
}

fn cases<'n>(media: &[Medium], names: impl IntoIterator<Item = &'n str>) -> Vec<Case> {
    names.into_iter().flat_map(|names| media.iter().map(|medium| case(*medium, names))).collect()
}

/// Space that is freed and taken again, an end that is cut and extended, and a log that restarts.
const SEQUELS: [&str; 5] = [
    "unlink append",
    "truncate extend",
    "punch write-past-end sync rename-over",
    "create sync chmod sync link-unnamed sync mkdir",
    "append sync unlink-open sync write-past-end",
];

#[test]
fn every_operation_is_atomic_and_lasts_once_synced() {
    try_all(&cases(&DURABLE_MEDIA, STEPS.map(|step| step.0).into_iter().chain(SEQUELS)), |case| {
        let (effort, again_every) = if is_soaking() { (CLOSE, 2) } else { (LIGHT, 200) };
        Rig::new(case.medium, effort, again_every).crash_everywhere(case)
    });
    println!("{} crash states of volumes so far", STATES.load(Relaxed));
}

#[test]
fn seeded_sequences_leave_a_prefix() {
    let mut random = Rng::with_seed(2);
    // A store through a mapping is data, which may be durable before the steps ahead of it.
    let names = Vec::from_iter(STEPS.iter().map(|it| it.0).filter(|it| !it.starts_with("mmap")));
    let sequence = |_| {
        let step = |_| {
            [*random.choice(&names).unwrap(), if random.bool() { " sync" } else { "" }].concat()
        };
        Vec::from_iter((0..4).map(step)).join(" ")
    };
    let sequences = Vec::from_iter((0..12 * soak()).map(sequence));
    try_all(&cases(&DURABLE_MEDIA, sequences.iter().map(String::as_str)), |case| {
        Rig::new(case.medium, Effort { seeded: 2, ..GLANCE }, 100).crash_everywhere(case)
    });
}

fn kill(process: &Process, calls: u64) {
    process.kill_after(calls);
}

fn fail(process: &Process, calls: u64) {
    process.fail_after(calls, Fault { kind: ErrorKind::Io, lasts: false });
}

fn struck_steps() -> Vec<&'static str> {
    let some = ["create sync chmod", "rename-over", "unlink-open", "append", "truncate"];
    if is_soaking() { STEPS.map(|step| step.0).into() } else { some.into() }
}

#[test]
fn the_next_process_finishes_or_undoes_what_a_dead_one_began() {
    try_all(&cases(&MEDIA, struck_steps()), |case| {
        Rig::new(case.medium, GLANCE, 1).strike_everywhere(case, true, kill)
    });
}

#[test]
fn a_call_that_fails_loses_nothing_that_was_synced() {
    try_all(&cases(&[Medium::Disk], struck_steps()), |case| {
        Rig::new(case.medium, GLANCE, 1).strike_everywhere(case, false, fail)
    });
}

#[test]
fn making_or_copying_a_volume_is_all_or_nothing() {
    try_all(&DURABLE_MEDIA, |&medium| {
        let machine = Machine::boot(&start(medium).0);
        let store = crate::run::open(&machine.spawn()).unwrap();
        let original = contents(&perdure::native::volume(&store, "/v").unwrap()).unwrap();
        machine.record_crash_points();
        let make = |tx: &mut perdure::WriteTx| {
            let new = perdure::native::create_volume(tx, (0, 0), 2)?;
            tx.bind("/new", new).and(tx.copy("/v", "/copy", CopyOptions::new()))
        };
        store.write(make).unwrap();
        let (points, mut random) = (machine.take_crash_points(), Rng::with_seed(3));
        for (number, point) in points.iter().enumerate() {
            let outcomes = point.outcomes(Effort { seeded: 2, ..GLANCE }, &mut random);
            for fates in outcomes.iter().filter(|fates| !point.splits_a_rename(fates)) {
                let machine = Machine::boot_untracked(&point.after_power_loss(fates));
                let store = crate::run::open(&machine.spawn()).map_err(why("opening"))?;
                let read =
                    |name| perdure::native::volume(&store, name).and_then(|it| Ok(contents(&it)?));
                match (read("/new"), read("/copy")) {
                    (Ok(new), Ok(copy)) if new.len() == 1 && copy == original => {}
                    (Err(one), Err(other))
                        if number + 1 < points.len()
                            && [one.kind(), other.kind()] == [ErrorKind::NotFound; 2] => {}
                    (new, copy) => {
                        return Err(format!("at {number}: {:?}, {:?}", new.err(), copy.err()));
                    }
                }
                let problems = store.check().map_err(why("the check"))?.problems;
                problems.first().map_or(Ok(()), |problem| Err(problem.message.clone()))?;
            }
        }
        Ok(())
    });
}

/// Gives the barriers that it reaches.
fn trial(number: usize, omitted: Option<Site>) -> Verdict<BTreeSet<Site>> {
    let (medium, steps, again_every) = TRIALS[number];
    let (case, mut rig) = (case(medium, steps), Rig::new(medium, CLOSE, again_every));
    rig.omitted = omitted;
    let verdict = if again_every == 0 {
        rig.strike_everywhere(&case, true, kill)
    } else {
        rig.crash_everywhere(&case)
    };
    verdict
        .map(|()| rig.reached.into_inner().unwrap())
        .map_err(|failure| format!("{case}: {failure}"))
}

/// With how often recovery is crashed, or 0 for deaths in place of crashes. The cheapest first.
const TRIALS: [(Medium, &str, usize); 7] = [
    (Medium::Pmem, "mmap", usize::MAX),
    (Medium::Pmem, "append", usize::MAX),
    (Medium::Disk, "append", usize::MAX),
    (Medium::Pmem, "write-growing", usize::MAX),
    (Medium::Pmem, "mkdir", 4),
    (Medium::Disk, "create sync rename-over", 0),
    (Medium::Disk, "link-unnamed sync mkdir", usize::MAX),
];

#[test]
fn leaving_out_any_barrier_makes_the_simulator_fail() {
    let mut in_source = Vec::new();
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    find_in_source(&workspace, "crates/fs/src", &mut in_source);
    let reached = Vec::from_iter((0..TRIALS.len()).map(|number| trial(number, None).unwrap()));
    try_all(&in_source, |wanted| {
        let is_wanted = |(file, line, column): &&Site| format!("{file}:{line}:{column}") == *wanted;
        let site = reached.iter().flatten().find(is_wanted);
        let site = site.ok_or("no trial reaches this call: add one that does")?;
        let failure = (0..TRIALS.len()).find_map(|number| trial(number, Some(*site)).err());
        println!("without {wanted}, {:.150}", failure.ok_or(NEEDLESS)?);
        Ok(())
    });
}
