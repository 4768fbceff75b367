//! Snapshots of [`Counters`] on tmpfs, where commits are fastest and a pin's cost shows most.

use anyhow::Result;

use super::counters::Counters;
use crate::harness::{Goal, Round};
use crate::suite::Suite;

const COMMITS: u64 = 100_000;
const SNAPSHOTS: u64 = 200;

pub fn run(suite: &mut Suite) -> Result<()> {
    suite.race("snapshot/take", |race, scratch| {
        let (small, large) = ("Perdure (1,000 keys)", "Perdure (5,000,000 keys)");
        race.per_round(SNAPSHOTS, "snapshot");
        for (name, key_count) in [(small, 1000), (large, 5_000_000)] {
            let store = Counters::build(&scratch.in_memory(name)?, key_count)?.store;
            race.add(name, move || {
                Round::time(|| (0..SNAPSHOTS).map(|_| Ok(store.snapshot().map(|_| 1)?)).sum())
            });
        }
        // The allowance is for noise, beside a store 5,000 times as large.
        race.goal(Goal::at_most_times(large, 1.1, small));
        Ok(())
    })?;
    commits(suite, 1)
}

/// Each round takes a new snapshot, so that all it changes is saved anew.
pub fn commits(suite: &mut Suite, scale: u64) -> Result<()> {
    for (workload, key_count) in
        [("snapshot/commits/1k-keys", 1000), ("snapshot/commits/1m-keys", 1_000_000)]
    {
        suite.race(workload, |race, scratch| {
            let (free, pinned) = ("Perdure (no snapshot)", "Perdure (pinned)");
            race.per_round(COMMITS, "commit");
            for name in [free, pinned] {
                let mut counters = Counters::build(&scratch.in_memory(name)?, key_count * scale)?;
                race.add(name, move || {
                    let _snapshot =
                        (name == pinned).then(|| counters.store.snapshot()).transpose()?;
                    Round::time(|| counters.raise(COMMITS, false))
                });
            }
            race.goal(Goal::at_most_times(pinned, 2.0, free));
            Ok(())
        })?;
    }
    suite.race("snapshot/pile-up", |race, scratch| {
        let (first, last) = ("Perdure (first tenth)", "Perdure (last tenth)");
        race.per_round(COMMITS / 10, "commit");
        for (name, timed_tenth) in [(first, 0), (last, 9)] {
            let mut counters = Counters::build(&scratch.in_memory(name)?, 1_000_000 * scale)?;
            race.add(name, move || {
                let _snapshot = counters.store.snapshot()?;
                let tenths = (0..10).map(|_| Round::time(|| counters.raise(COMMITS / 10, false)));
                let tenths = tenths.collect::<Result<Vec<_>>>()?;
                Ok(Round {
                    result: tenths.iter().map(|tenth| tenth.result).sum(),
                    ..tenths[timed_tenth]
                })
            });
        }
        race.goal(Goal::at_most_times(last, 1.0, first));
        Ok(())
    })
}
