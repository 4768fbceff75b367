//! The crate's own source on shuttle's atomics, which let a seeded scheduler switch threads at each.
//! Every history must be linearizable. Shuttle does not reorder memory accesses.

#![allow(dead_code)]

extern crate alloc;

#[path = "../../src/config.rs"]
mod config;
mod history;
#[path = "../../src/lock.rs"]
mod lock;
#[path = "../../src/log.rs"]
mod log;
#[path = "../../src/partitioned.rs"]
mod partitioned;
#[path = "../../src/protocol.rs"]
mod protocol;

use config::{Config, Partition, Sequential};
use history::{Call, Event, REGISTERS, State, is_linearizable};
use partitioned::{Partitioned, PartitionedHandle};
use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler, Scheduler};
use shuttle::{sync::atomic, thread};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// Its halves differ in the middle of a change, where another thread gets a turn.
struct Register(u64, u64);

impl Register {
    fn get(&self) -> u64 {
        let first = self.0;
        thread::sleep(Default::default());
        assert_eq!((first, first), (self.0, self.1), "a read met a write");
        first
    }

    fn swap(&mut self, value: u64) -> u64 {
        let old = self.get();
        self.0 = value;
        thread::sleep(Default::default());
        self.1 = value;
        old
    }
}

impl Sequential for Register {
    /// In a box, so that dropping it too early shows.
    type Update = Box<u64>;
    type Outcome = State;

    fn apply(&mut self, value: &Box<u64>) -> State {
        self.get();
        [self.swap(**value), 0]
    }
}

impl Partition for Register {
    fn apply_across(registers: &mut [&mut Self], _: &Box<u64>) -> State {
        let second = registers[1].get();
        let first = registers[0].swap(second);
        [first, registers[1].swap(first)]
    }
}

fn make(handle: &mut PartitionedHandle<'_, Register>, call: Call, clock: &AtomicU64) -> Event {
    let start = clock.fetch_add(1, SeqCst);
    let answer = match call {
        Call::Swap(register, value) => handle.update(register, value.into()),
        Call::Get(register) => [handle.read(register, Register::get), 0],
        Call::GetAll => handle.scan(|all| [all[0].get(), all[1].get()]),
        Call::Rotate => handle.update_across(0.into()),
    };
    Event { call, answer, span: (start, clock.fetch_add(1, SeqCst)) }
}

/// Four threads on two replicas, and a third replica that is idle until the end.
fn one_history(registers: usize) {
    let config = Config::new(3, 2).log_entries(2).waiting_by(thread::yield_now);
    let shared =
        Arc::new((Partitioned::new(config, REGISTERS, |_, _| Register(0, 0)), AtomicU64::new(0)));
    let start = |number: u64| {
        let shared = shared.clone();
        thread::spawn(move || {
            let mut handle = shared.0.join(number as usize % 2).unwrap();
            let call = |step| match (
                thread_rng().gen_range(0..3 * registers),
                thread_rng().gen_range(0..registers),
            ) {
                (0 | 1, register) => Call::Swap(register, 10 * number + step),
                (2 | 3, register) => Call::Get(register),
                (4, _) => Call::GetAll,
                _ => Call::Rotate,
            };
            Vec::from_iter((1..5).map(call).map(|call| make(&mut handle, call, &shared.1)))
        })
    };
    let threads = Vec::from_iter((0..4).map(start));
    let mut events = Vec::from_iter(threads.into_iter().flat_map(|it| it.join().unwrap()));
    events.extend(
        (0..3).map(|replica| make(&mut shared.0.join(replica).unwrap(), Call::GetAll, &shared.1)),
    );
    assert!(is_linearizable(&events), "{events:#?}");
}

fn explore(scheduler: impl Scheduler + 'static, registers: usize) {
    shuttle::Runner::new(scheduler, Default::default()).run(move || one_history(registers));
}

fn schedules() -> usize {
    400 * std::env::var("PERDURE_SOAK").map_or(1, |factor| factor.parse().unwrap())
}

#[test]
fn one_log_is_linearizable() {
    explore(RandomScheduler::new_from_seed(1, schedules()), 1);
}

#[test]
fn several_logs_with_scans_are_linearizable() {
    explore(RandomScheduler::new_from_seed(2, schedules()), REGISTERS);
}

/// These schedules stall a thread for long, which random ones seldom do.
#[test]
fn they_are_also_when_threads_stall() {
    explore(PctScheduler::new_from_seed(3, 6, 4 * schedules()), REGISTERS);
}
