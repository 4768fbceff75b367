//! The lock protocol under shuttle, which may switch processes before every call to the platform
//! and every access to the control file. It runs them in one order, so it does not find what only
//! a weaker memory ordering would break.
//!
//! Two objects hold a counter each. Writers raise both, and readers must find them equal.

use crate::model::{Item, digest};
use crate::run::open;
use crate::scenario::Start;
use crate::{MEDIA, soak, try_all};
use perdure::{ErrorKind, Handle, Medium, Options, Result, Store};
use perdure_engine::platform::BEFORE_SHARED_ACCESS;
use perdure_sim::{Machine, Process};
use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, FailurePersistence, MaxSteps, Runner, thread};
use std::cell::{Cell, RefCell};
use std::{fmt, time::Duration};

const SCHEDULES: usize = 400;
const TRANSACTIONS: u64 = 3;
/// Enough to reach into a second transaction on any medium.
const STEPS_TO_LIVE: u32 = 120;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Role {
    Writer,
    /// Takes the objects in the other order, which makes deadlocks.
    ReverseWriter,
    /// Reads both before it writes.
    Upgrader,
    /// A writer that is killed at some step.
    Victim,
    /// A writer that opens the store while the others work.
    Newcomer,
    Reader,
    /// A reader that is killed at some step, perhaps while it waits.
    DyingReader,
    Guest,
}

use Role::*;

const CASTS: [&[Role]; 11] = [
    &[Writer, Reader],
    &[Writer, ReverseWriter, Reader],
    &[Upgrader, Upgrader, Upgrader],
    &[Upgrader, ReverseWriter, Reader, Reader],
    &[Victim, Reader, Reader],
    &[Victim, ReverseWriter, Upgrader],
    &[Victim, Newcomer, Newcomer],
    &[Writer, DyingReader],
    &[Writer, Guest],
    &[Writer, ReverseWriter, Guest, Guest],
    &[Victim, Guest, Newcomer],
];

struct Cast(Medium, &'static [Role]);

impl fmt::Display for Cast {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {:?}", self.0, self.1)
    }
}

// Shuttle runs all of an execution's threads on the one that started it.
thread_local! {
    static MAY_SWITCH: Cell<bool> = const { Cell::new(false) };
    static VICTIM: RefCell<Option<(thread::ThreadId, Process, u32)>> = const { RefCell::new(None) };
}

fn switch(is_waiting: bool) {
    if !MAY_SWITCH.get() || std::thread::panicking() {
        return;
    }
    VICTIM.with_borrow_mut(|victim| match victim {
        Some((id, ..)) if *id != thread::current().id() => {}
        Some((_, process, 0)) => {
            // Nobody else runs until its store is dropped.
            MAY_SWITCH.set(false);
            process.kill();
        }
        Some((.., steps_left)) => *steps_left -= 1,
        None => {}
    });
    match (MAY_SWITCH.get(), is_waiting) {
        (true, true) => thread::yield_now(),
        (true, false) => thread::sleep(Duration::ZERO),
        (false, _) => {}
    }
}

type Counters = [Handle<u64>; 2];

fn find_counters(machine: &Machine) -> Counters {
    let store = open(&machine.spawn()).unwrap();
    ["/item1", "/item2"].map(|name| {
        store.read(|tx| Ok(tx.open::<Item>(name)?.handle().at(|item| &item.counter))).unwrap()
    })
}

fn read(store: &Store, counters: Counters) -> Result<[u64; 4]> {
    store.read(|tx| {
        let look = |counter| tx.get(counter).map(|value| *value).inspect(|_| switch(false));
        Ok([look(counters[1])?, look(counters[0])?, look(counters[1])?, look(counters[0])?])
    })
}

fn whole(seen: Result<[u64; 4]>) -> u64 {
    let values = seen.unwrap();
    assert_eq!(values, [values[0]; 4], "a reader saw part of a transaction");
    values[0]
}

fn raise(store: &Store, counters: Counters, role: Role) -> Result<()> {
    store.write(|tx| {
        if role == Upgrader {
            let values = [*tx.get(counters[0])?, *tx.get(counters[1])?];
            switch(false);
            return (0..2).try_for_each(|at| tx.set(counters[at], values[at] + 1));
        }
        let order = if role == ReverseWriter { [1, 0] } else { [0, 1] };
        order.into_iter().try_for_each(|at| {
            tx.update(counters[at], |value| {
                let old = *value;
                switch(false);
                *value = old + 1;
            })
        })
    })
}

/// Gives the number of its commits that were acknowledged.
fn act(role: Role, process: &Process, store: Option<Store>, counters: Counters) -> u64 {
    let store = store.unwrap_or_else(|| open(process).unwrap());
    let is_mortal = matches!(role, Victim | DyingReader);
    if is_mortal {
        let steps = thread_rng().gen_range(0..STEPS_TO_LIVE);
        VICTIM.set(Some((thread::current().id(), process.clone(), steps)));
    }
    let (mut commits, mut latest) = (0, 0);
    for _ in 0..TRANSACTIONS {
        if matches!(role, Reader | DyingReader | Guest) {
            let seen = read(&store, counters);
            if !process.is_dead() {
                let value = whole(seen);
                assert!(value >= latest, "a commit was seen, and then was not");
                latest = value;
            }
        } else {
            let outcome = raise(&store, counters, role);
            commits += if process.is_dead() { 0 } else { outcome.map(|()| 1).unwrap() };
        }
    }
    drop(store);
    if is_mortal {
        VICTIM.set(None);
        MAY_SWITCH.set(true);
    }
    commits
}

fn execute(medium: Medium, roles: &[Role]) {
    MAY_SWITCH.set(false);
    let machine = Machine::boot_untracked(&Start::Populated.on(medium).0).with_scheduler(switch);
    let counters = find_counters(&machine);
    let prepare = |&role: &Role| {
        let process = if role == Guest { machine.spawn_guest() } else { machine.spawn() };
        let store = (!matches!(role, Newcomer | Guest)).then(|| open(&process).unwrap());
        move || act(role, &process, store, counters)
    };
    let actors: Vec<_> = roles.iter().map(prepare).collect();
    MAY_SWITCH.set(true);
    let threads: Vec<_> = actors.into_iter().map(thread::spawn).collect();
    let acknowledged: u64 = threads.into_iter().map(|thread| thread.join().unwrap()).sum();
    MAY_SWITCH.set(false);
    let found = whole(read(&open(&machine.spawn()).unwrap(), counters));
    let most = acknowledged + u64::from(roles.contains(&Victim));
    assert!((acknowledged..=most).contains(&found), "{acknowledged} commits left {found}");
}

/// A process that waits for ever times out, or passes the bound on steps.
#[test]
fn transactions_are_whole_and_all_end() {
    BEFORE_SHARED_ACCESS.call_once(|| || switch(false));
    let casts: Vec<_> = CASTS.iter().flat_map(|roles| MEDIA.map(|on| Cast(on, roles))).collect();
    try_all(&casts, |cast @ &Cast(medium, roles)| {
        let mut config = Config::new();
        config.stack_size = 1 << 20;
        config.max_steps = MaxSteps::FailAfter(1_000_000);
        config.failure_persistence = FailurePersistence::None;
        let (seed, count) = (digest(&cast.to_string()), SCHEDULES * soak().min(10));
        let execution = move || execute(medium, roles);
        Runner::new(RandomScheduler::new_from_seed(seed, count), config.clone()).run(execution);
        Runner::new(PctScheduler::new_from_seed(seed, 4, count), config).run(execution);
        Ok(())
    });
}

/// The reader holds one object and waits for the other, which a writer takes for a deadlock.
#[test]
fn a_writer_that_keeps_giving_way_to_a_stopped_reader_times_out() {
    thread_local!(static MEANWHILE: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) });
    let stop_at_first_wait = |is_waiting| {
        if is_waiting && let Some(meanwhile) = MEANWHILE.take() {
            meanwhile();
        }
    };
    let machine = Machine::boot_untracked(&Start::Populated.on(Medium::Memory).0);
    let counters = find_counters(&machine);
    let reader = open(&machine.clone().with_scheduler(stop_at_first_wait).spawn()).unwrap();
    let impatient = Options::new().timeout(Duration::from_millis(100));
    let writer = impatient.open_on(Box::new(machine.spawn())).unwrap();
    // Only something for the reader to wait for.
    let holder = machine.spawn();
    let _ = open(&holder).unwrap().write(|tx| tx.set(counters[0], 1).map(|()| holder.kill()));

    MEANWHILE.set(Some(Box::new(move || {
        let error = raise(&writer, counters, Writer).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout, "{error}");
    })));
    assert_eq!(whole(read(&reader, counters)), 0);
    assert!(MEANWHILE.take().is_none(), "the reader never waited");
}
