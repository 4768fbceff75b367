//! How many threads or processes work side by side, and on which cores.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::{fs, thread};

use anyhow::{Context, Result};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

const NODES_DIR: &str = "/sys/devices/system/node";

/// The counts that `PERDURE_THREADS` lists, such as `2,8,32`, or else `default`.
pub fn counts(default: usize) -> Result<Vec<usize>> {
    let Ok(list) = std::env::var("PERDURE_THREADS") else { return Ok(vec![default]) };
    let counts = list.split(',').map(|count| count.trim().parse().map(NonZeroUsize::get));
    let counts: Result<_, _> = counts.collect();
    counts.context("PERDURE_THREADS must be numbers from 1 on, with commas between")
}

/// The teams that race one worker alone, each with its workload's name. A pair has the plain name.
pub fn teams(workload: &str) -> Result<Vec<(String, usize)>> {
    let named = |count| match count {
        2 => (workload.into(), count),
        _ => (format!("{workload}/{count}"), count),
    };
    Ok(counts(2)?.into_iter().filter(|&count| count > 1).map(named).collect())
}

#[derive(Clone, Copy)]
pub struct Core {
    number: usize,
    /// Counted from zero, among the NUMA nodes where this process may run.
    pub node: usize,
}

impl Core {
    /// Those that this process may use: the first of each node, then the second of each, and so on.
    pub fn all() -> Result<Vec<Self>> {
        let allowed = sched_getaffinity(None)?;
        // A kernel without NUMA has no such directory, and all its cores then count as one node.
        let entries = fs::read_dir(NODES_DIR).into_iter().flatten().flatten();
        let dirs: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        let (mut nodes, mut ranked) = (Vec::new(), Vec::<(usize, Self)>::new());
        for number in (0..CpuSet::MAX_CPU).filter(|&number| allowed.is_set(number)) {
            let dir = dirs.iter().find(|dir| dir.join(format!("cpu{number}")).exists());
            let node = nodes.iter().position(|&known| known == dir).unwrap_or_else(|| {
                nodes.push(dir);
                nodes.len() - 1
            });
            let rank = ranked.iter().filter(|(_, core)| core.node == node).count();
            ranked.push((rank, Self { number, node }));
        }
        ranked.sort_by_key(|&(rank, core)| (rank, core.node));
        Ok(ranked.into_iter().map(|(_, core)| core).collect())
    }

    /// Keeps the calling thread on this core.
    pub fn pin(self) -> Result<()> {
        let mut only = CpuSet::new();
        only.set(self.number);
        sched_setaffinity(None, &only).with_context(|| format!("cannot use core {}", self.number))
    }

    /// Runs `make` on this core. Linux puts the pages that it first touches on the core's node.
    pub fn make<T: Send>(self, make: impl FnOnce() -> T + Send) -> Result<T> {
        let pinned = || self.pin().map(|()| make());
        thread::scope(|scope| scope.spawn(pinned).join().expect("no panic"))
    }
}
