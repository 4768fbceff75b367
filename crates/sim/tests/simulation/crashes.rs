//! Power loss, and the death of every process, at every crash point of every short sequence.

use crate::judge::{Judge, Rigour};
use crate::operations::{BASIC, FURTHER};
use crate::run::doing;
use crate::scenario::{Scenario, sequences, special};
use crate::{Verdict, is_soaking, replayed_scenario, try_all};
use fastrand::Rng;
use perdure_sim::Effort;
use std::time::Instant;

/// Later rounds try other seeded outcomes, until there have been enough states.
const ROUNDS: u64 = 4;

pub fn crash(judge: &Judge, scenario: &Scenario, rigour: Rigour) -> Verdict {
    crash_in_round(judge, scenario, rigour, 0)
}

fn crash_in_round(judge: &Judge, scenario: &Scenario, rigour: Rigour, round: u64) -> Verdict {
    let mut run = judge.boot(&scenario.start.on(scenario.medium));
    let (_, _, outcome) = run.play(scenario, |machine, _| machine.record_crash_points());
    outcome.map_err(doing("the scenario"))?;
    judge.crash_everywhere(run, rigour, &mut Rng::with_seed(scenario.seed() ^ round))
}

/// Every scenario is crashed at every point. The more there are of its length, the fewer of a
/// point's outcomes are tried.
pub fn rigour_for(scenario: &Scenario) -> Rigour {
    match (scenario.operations(), is_soaking()) {
        (_, false) if scenario.is_wide() => Rigour { point_every: 8, ..Rigour::GLANCE },
        (_, true) if scenario.is_wide() => Rigour::LIGHT,
        (2, false) => Rigour::LIGHT,
        (3, false) if !scenario.is_whole => Rigour::GLANCE,
        (_, false) => Rigour::CLOSE,
        (3, true) if !scenario.is_whole => Rigour {
            effort: Effort { exhaustive: 9, singly: 48, seeded: 32 },
            guest_every: 32,
            again_every: 512,
            ..Rigour::CLOSE
        },
        (2, true) => {
            Rigour { effort: Effort { exhaustive: 9, singly: 96, seeded: 32 }, ..Rigour::CLOSE }
        }
        (_, true) => Rigour {
            effort: Effort { exhaustive: 10, singly: 256, seeded: 32 },
            guest_every: 1,
            again_every: 16,
            ..Rigour::CLOSE
        },
    }
}

#[test]
fn every_crash_leaves_a_prefix_of_the_commits_with_all_that_were_acknowledged() {
    let kinds = [&BASIC[..], &FURTHER].concat();
    let scenarios =
        [special(), sequences(&kinds, 1), sequences(&kinds, 2), sequences(&BASIC, 3)].concat();
    let (judge, start) = (Judge::default(), Instant::now());
    let least = if is_soaking() { 10_000_000 } else { 100_000 };
    for round in 0..ROUNDS {
        try_all(&scenarios, |scenario| {
            if round > 0 && judge.distinct_states() >= least {
                return Ok(());
            }
            crash_in_round(&judge, scenario, rigour_for(scenario), round)
        });
    }
    let (states, count) = (judge.distinct_states(), scenarios.len());
    println!("{states} distinct crash states of {count} scenarios in {:.0?}", start.elapsed());
    assert!(states >= least || replayed_scenario().is_some(), "{states} states are too few");
}
