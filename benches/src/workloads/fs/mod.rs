//! The file system. The same unmodified program runs on the kernel's file system, and under
//! `perdure fs run` on a volume whose store lies on that file system. Goals are set for tmpfs only.

mod calls;
mod leveldb;
mod mixes;
mod recovery;
mod site;
mod tree;

use anyhow::Result;

use crate::harness::{Goal, Race};
use crate::suite::Suite;

pub(super) const KERNEL: &str = "kernel";

/// Where a race is run, and at what size.
#[derive(Clone, Copy)]
struct Ground {
    is_disk: bool,
    is_trial: bool,
    scale: u64,
}

pub fn run(suite: &mut Suite, is_trial: bool) -> Result<()> {
    // A trial on disk would only add the time of its syncs.
    for &is_disk in if is_trial { &[false][..] } else { &[false, true] } {
        let ground = Ground { is_disk, is_trial, scale: 1 };
        calls::run(suite, ground)?;
        mixes::run(suite, ground)?;
        leveldb::run(suite, ground)?;
        tree::run(suite, ground)?;
        recovery::run(suite, ground)?;
    }
    Ok(())
}

pub fn run_scaled(suite: &mut Suite, scale: u64) -> Result<()> {
    let ground = Ground { is_disk: false, is_trial: false, scale };
    calls::run_alone(suite, ground, &calls::ON_NAMES)?;
    leveldb::run(suite, ground)
}

impl Ground {
    fn name(self, workload: &str) -> String {
        format!("fs/{}/{workload}", if self.is_disk { "disk" } else { "tmpfs" })
    }

    fn size(self, full: u64) -> u64 {
        if self.is_trial { full.div_ceil(200) } else { full * self.scale }
    }

    /// The disk has about half as many, since each takes longer.
    fn rounds(self, on_tmpfs: usize) -> usize {
        match self {
            Self { is_trial: true, .. } => 1,
            Self { is_disk: true, .. } => (on_tmpfs / 2) | 1,
            _ => on_tmpfs,
        }
    }

    fn aim(self, race: &mut Race, goal: Goal) {
        if !self.is_disk {
            race.goal(goal);
        }
    }
}
