//! SQL on our tables and on SQLite's own, through one SQLite library and the same statements.

mod engines;
mod queries;
mod ycsb;

use anyhow::Result;

use super::PERDURE;
use crate::harness::{Goal, Unit};
use crate::suite::Suite;
pub(super) use engines::CLUSTERED;
use engines::SHARED_PEERS;

pub(super) const BEST: &str = "SQLite (the better in each)";

#[derive(Clone, Copy)]
pub struct Scale {
    rows: u32,
    steps: u32,
    rounds: usize,
}

impl Scale {
    pub const FULL: Self = Self { rows: 1_000_000, steps: 20_000, rounds: 11 };
    pub const TRIAL: Self = Self { rows: 500, steps: 100, rounds: 1 };
}

pub fn run(suite: &mut Suite, scale: Scale) -> Result<()> {
    queries::run(suite, scale)?;
    ycsb::run(suite, scale)
}

/// YCSB's table would not fit in memory.
pub fn run_scaled(suite: &mut Suite, times: u32) -> Result<()> {
    queries::run(suite, Scale { rows: Scale::FULL.rows * times, ..Scale::FULL })
}

/// Judges the geometric mean of some workloads, if all of them have been run.
fn judge_mean(suite: &mut Suite, name: &str, workloads: &[&str], factor: f64) -> Result<()> {
    let mean = |contestants: &[&str]| {
        let least = |workload: &&str| {
            contestants.iter().filter_map(|it| suite.median(workload, it)).min_by(f64::total_cmp)
        };
        let logarithms: Option<f64> = workloads.iter().map(|it| least(it).map(f64::ln)).sum();
        logarithms.map(|sum| (sum / workloads.len() as f64).exp())
    };
    let (Some(ours), Some(theirs)) = (mean(&[PERDURE]), mean(&SHARED_PEERS)) else {
        suite.declare(name);
        return Ok(());
    };
    suite.tally(name, Unit::NanosecondsPer("operation"), |tally, _| {
        tally.add(PERDURE, ours);
        tally.add(BEST, theirs);
        tally.goal(Goal::times_as_fast(PERDURE, factor, BEST));
        Ok(())
    })
}
