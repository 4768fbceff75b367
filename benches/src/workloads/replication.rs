//! A hash map of a million keys that threads share. In a round each thread gets or increments
//! random keys. The sum of the values must come out the same for every contestant.
//!
//! `PERDURE_THREADS` lists the counts of threads, such as `2,8,32`. The default is all the cores.
//! Each thread is pinned to a core, and they are dealt to the NUMA nodes in turn. A replica's map is
//! made on the core of its first thread. In `logs` every call increments, each node has a replica,
//! and a key's remainder chooses its log.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::{Barrier, RwLock};
use std::thread;

use anyhow::{Context, Result};
use fastrand::Rng;
use perdure_replica::{Config, Partitioned, Replicated, Sequential};

use super::cores::{self, Core};
use crate::harness::{Goal, Round};
use crate::suite::Suite;

const LOCKED: &str = "RwLock";
const PER_NODE: &str = "a replica for each node";
const PER_THREAD: &str = "a replica for each thread";
const SINGLE: &str = "one replica";

struct Counts(HashMap<u64, u64>);

impl Counts {
    fn new(keys: impl Iterator<Item = u64>) -> Self {
        Self(keys.map(|key| (key, 0)).collect())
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

#[derive(Clone)]
struct Load {
    /// One for each thread.
    cores: Vec<Core>,
    /// There are more threads than cores, so one that waits must yield.
    is_crowded: bool,
    keys: u64,
    calls_per_thread: u64,
    read_percent: u8,
}

impl Load {
    /// `join` gives each thread its way to read (`true`) or increment a key.
    fn time<Call: FnMut(bool, u64)>(
        &self,
        round: usize,
        join: impl Fn(usize) -> Call + Sync,
    ) -> Result<Round> {
        let start = Barrier::new(self.cores.len());
        let work = |number: usize| {
            let pinned = self.cores[number].pin();
            let (mut call, mut random) =
                (join(number), Rng::with_seed((round << 32 | number) as u64));
            start.wait();
            for _ in 0..self.calls_per_thread {
                call(random.u8(..100) < self.read_percent, random.u64(..self.keys));
            }
            pinned
        };
        Round::time(|| {
            thread::scope(|scope| {
                let threads = (0..self.cores.len()).map(|it| scope.spawn(move || work(it)));
                Vec::from_iter(threads).into_iter().try_for_each(|it| it.join().expect("no panic"))
            })?;
            Ok(0)
        })
    }

    fn locked(self) -> Result<impl FnMut(usize) -> Result<Round>> {
        let map = RwLock::new(self.cores[0].make(|| Counts::new(0..self.keys))?);
        Ok(move |round| {
            let timed = self.time(round, |_| {
                |reads, key| match reads {
                    true => _ = black_box(map.read().expect("no panic").0[&key]),
                    false => map.write().expect("no panic").apply(&key),
                }
            })?;
            Ok(Round { result: map.read().expect("no panic").sum(), ..timed })
        })
    }

    /// `replicas` has each thread's. The maps come by replica, and then by log.
    fn lay_out(&self, replicas: &[usize], logs: usize) -> Result<(Config, Vec<Option<Counts>>)> {
        let count = replicas.iter().max().map_or(0, |last| last + 1);
        let (mut maps, mut seats) = (Vec::new(), 0);
        for replica in 0..count {
            let first = replicas.iter().position(|&it| it == replica).context("an idle replica")?;
            seats = seats.max(replicas.iter().filter(|&&it| it == replica).count());
            for log in 0..logs as u64 {
                let keys = (log..self.keys).step_by(logs);
                maps.push(Some(self.cores[first].make(|| Counts::new(keys))?));
            }
        }
        let config = Config::new(count, seats);
        Ok((if self.is_crowded { config.waiting_by(thread::yield_now) } else { config }, maps))
    }

    fn replicated(self, replicas: Vec<usize>) -> Result<impl FnMut(usize) -> Result<Round>> {
        let (config, mut maps) = self.lay_out(&replicas, 1)?;
        let map = Replicated::new(config, |replica| maps[replica].take().expect("made once"));
        Ok(move |round| {
            let timed = self.time(round, |thread| {
                let mut handle = map.join(replicas[thread]).expect("a seat for each thread");
                move |reads, key| match reads {
                    true => _ = black_box(handle.read(|map| map.0[&key])),
                    false => handle.update(key),
                }
            })?;
            Ok(Round { result: map.join(0).context("no seat")?.read(Counts::sum), ..timed })
        })
    }

    fn partitioned(self, logs: usize) -> Result<impl FnMut(usize) -> Result<Round>> {
        let (config, mut maps) = self.lay_out(&self.nodes(), logs)?;
        let take = |replica, log| Option::take(&mut maps[replica * logs + log]).expect("made once");
        let map = Partitioned::<Counts>::new(config, logs, take);
        Ok(move |round| {
            let timed = self.time(round, |thread| {
                let mut handle = map.join(self.cores[thread].node).expect("a seat for each thread");
                move |_, key| handle.update(key as usize, key)
            })?;
            let sum = |parts: &[&Counts]| parts.iter().map(|part| part.sum()).sum();
            Ok(Round { result: map.join(0).context("no seat")?.scan(sum), ..timed })
        })
    }

    fn nodes(&self) -> Vec<usize> {
        self.cores.iter().map(|core| core.node).collect()
    }
}

pub fn run(suite: &mut Suite, is_trial: bool, scale: u64) -> Result<()> {
    let (keys, calls_per_thread) = if is_trial { (100, 200) } else { (1_000_000 * scale, 500_000) };
    let all = Core::all()?;
    for threads in cores::counts(thread::available_parallelism()?.get())? {
        let load = |read_percent| {
            let cores = all.iter().copied().cycle().take(threads).collect();
            Load { cores, is_crowded: threads > all.len(), keys, calls_per_thread, read_percent }
        };
        let calls = calls_per_thread * threads as u64;
        for percent in [0, 90, 100] {
            suite.race(&format!("replication/{threads}-threads/{percent}-read"), |race, _| {
                let load = load(percent);
                race.per_round(calls, "call");
                race.rounds(11);
                race.add_counting(PER_THREAD, load.clone().replicated((0..threads).collect())?);
                race.add_counting(PER_NODE, load.clone().replicated(load.nodes())?);
                race.add_counting(SINGLE, load.clone().replicated(vec![0; threads])?);
                race.add_counting(LOCKED, load.locked()?);
                if (threads, percent) == (2, 90) {
                    race.goal(Goal::times_as_fast(PER_THREAD, 1.5, LOCKED));
                }
                Ok(())
            })?;
        }
        suite.race(&format!("replication/{threads}-threads/logs"), |race, _| {
            race.per_round(calls, "call");
            race.rounds(7);
            race.add_counting("a log for each thread", load(0).partitioned(threads)?);
            race.add_counting("one log", load(0).partitioned(1)?);
            Ok(())
        })?;
    }
    Ok(())
}
