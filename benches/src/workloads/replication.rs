//! A hash map of a million keys that threads share. In a round each thread gets or increments
//! random keys. The sum of the values must come out the same for every contestant.
//!
//! `PERDURE_THREADS` lists the counts of threads, such as `2,8,32`. The default is all the cores.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::{Barrier, RwLock};
use std::thread;

use anyhow::{Context, Result};
use fastrand::Rng;
use perdure_replica::{Config, Replicated, Sequential};

use crate::harness::{Goal, Round};
use crate::suite::Suite;

const LOCKED: &str = "RwLock";
const PER_THREAD: &str = "a replica for each thread";
const SINGLE: &str = "one replica";

struct Counts(HashMap<u64, u64>);

impl Counts {
    fn new(keys: u64) -> Self {
        Self((0..keys).map(|key| (key, 0)).collect())
    }

    fn sum(&self) -> u64 {
        self.0.values().sum()
    }
}

impl Sequential for Counts {
    type Update = u64;
    type Outcome = ();

    fn apply(&mut self, key: &u64) {
        *self.0.entry(*key).or_default() += 1;
    }
}

#[derive(Clone, Copy)]
struct Load {
    threads: usize,
    keys: u64,
    calls_per_thread: u64,
    read_percent: u8,
}

impl Load {
    /// `join` gives each thread its way to read (`true`) or increment a key.
    fn time<Call: FnMut(bool, u64)>(
        self,
        round: usize,
        join: impl Fn(usize) -> Call + Sync,
    ) -> Result<Round> {
        let start = Barrier::new(self.threads);
        let work = |number: usize| {
            let (mut call, mut random) =
                (join(number), Rng::with_seed((round << 32 | number) as u64));
            start.wait();
            for _ in 0..self.calls_per_thread {
                call(random.u8(..100) < self.read_percent, random.u64(..self.keys));
            }
        };
        Round::time(|| {
            thread::scope(|scope| {
                (0..self.threads).for_each(|it| drop(scope.spawn(move || work(it))))
            });
            Ok(0)
        })
    }

    fn locked(self) -> impl FnMut(usize) -> Result<Round> {
        let map = RwLock::new(Counts::new(self.keys));
        move |round| {
            let timed = self.time(round, |_| {
                |reads, key| match reads {
                    true => _ = black_box(map.read().expect("no panic").0[&key]),
                    false => map.write().expect("no panic").apply(&key),
                }
            })?;
            Ok(Round { result: map.read().expect("no panic").sum(), ..timed })
        }
    }

    fn replicated(self, replicas: usize) -> impl FnMut(usize) -> Result<Round> {
        let config = Config::new(replicas, self.threads.div_ceil(replicas));
        let map = Replicated::new(config, |_| Counts::new(self.keys));
        move |round| {
            let timed = self.time(round, |thread| {
                let mut handle = map.join(thread % replicas).expect("a seat for each thread");
                move |reads, key| match reads {
                    true => _ = black_box(handle.read(|map| map.0[&key])),
                    false => handle.update(key),
                }
            })?;
            Ok(Round { result: map.join(0).context("no seat")?.read(Counts::sum), ..timed })
        }
    }
}

pub fn run(suite: &mut Suite, is_trial: bool, scale: u64) -> Result<()> {
    let counts = match std::env::var("PERDURE_THREADS") {
        Ok(list) => {
            list.split(',').map(|count| count.trim().parse::<std::num::NonZeroUsize>()).collect()
        }
        Err(_) => Ok(vec![thread::available_parallelism()?]),
    };
    let (keys, calls_per_thread) = if is_trial { (100, 200) } else { (1_000_000 * scale, 500_000) };
    for threads in
        counts.context("PERDURE_THREADS must be numbers from 1 on, with commas between")?
    {
        for read_percent in [0, 90, 100] {
            let load = Load { threads: threads.get(), keys, calls_per_thread, read_percent };
            suite.race(
                &format!("replication/{threads}-threads/{read_percent}-read"),
                |race, _| {
                    race.per_round(calls_per_thread * load.threads as u64, "call");
                    race.rounds(11);
                    race.add_counting(PER_THREAD, load.replicated(load.threads));
                    race.add_counting(SINGLE, load.replicated(1));
                    race.add_counting(LOCKED, load.locked());
                    if (load.threads, read_percent) == (2, 90) {
                        race.goal(Goal::times_as_fast(PER_THREAD, 1.5, LOCKED));
                    }
                    Ok(())
                },
            )?;
        }
    }
    Ok(())
}
