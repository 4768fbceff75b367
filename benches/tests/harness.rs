//! The harness's statistics, turn-taking and judging, on contestants with made-up times.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use perdure_benches::harness::{Goal, Race, Round, Status, Summary, Tally, Unit};

/// Plays back one `(nanoseconds, result)` for each run.
fn scripted(runs: &[(u64, u64)]) -> impl FnMut() -> Result<Round> + use<> {
    let mut runs = Vec::from(runs).into_iter();
    move || {
        let (elapsed_ns, result) = runs.next().expect("more runs than were scripted");
        let elapsed = Duration::from_nanos(elapsed_ns);
        Ok(Round { elapsed, result })
    }
}

fn quartiles(samples: &[f64]) -> [f64; 3] {
    let summary = Summary::of(samples.to_vec()).unwrap();
    [summary.lower_quartile, summary.median, summary.upper_quartile]
}

#[test]
fn quartiles_interpolate_and_ignore_order_and_outliers() {
    assert_eq!(quartiles(&[9000.0, 2.0, 1.0, 4.0, 3.0]), [2.0, 3.0, 4.0]);
    assert_eq!(quartiles(&[40.0, 10.0, 30.0, 20.0]), [17.5, 25.0, 32.5]);
    assert_eq!(quartiles(&[7.0]), [7.0; 3]);
    assert!(Summary::of(Vec::new()).is_none());
}

#[test]
fn times_are_per_operation_and_leave_out_the_warm_up() {
    let mut race = Race::default();
    race.rounds(3);
    race.per_round(10, "step");
    race.add("a", scripted(&[(9999, 0), (30, 1), (10, 2), (20, 3)]));
    race.add("b", scripted(&[(9999, 0), (50, 1), (70, 2), (60, 3)]));
    let entries = race.run().unwrap().entries;
    assert_eq!(entries[0].summary.samples, [3.0, 1.0, 2.0]);
    assert_eq!(entries[1].summary.samples, [5.0, 7.0, 6.0]);
}

#[test]
fn a_warmed_turn_counts_its_second_run() {
    let mut race = Race::default();
    race.rounds(1);
    race.warm_each_turn();
    race.add("a", scripted(&[(1, 0), (2, 0), (3, 0), (4, 0)]));
    assert_eq!(race.run().unwrap().entries[0].summary.samples, [4.0]);
}

#[test]
fn contestants_take_turns_and_the_lead_moves() {
    let order = Rc::new(RefCell::new(String::new()));
    let mut race = Race::default();
    race.rounds(2);
    for name in ["a", "b", "c"] {
        let order = Rc::clone(&order);
        race.add(name, move || {
            order.borrow_mut().push_str(name);
            Round::time(|| Ok(0))
        });
    }
    race.run().unwrap();
    assert_eq!(*order.borrow(), "abcbcacab");
}

#[test]
fn a_different_result_in_any_round_fails_the_race() {
    for bad_round in 0..3 {
        let mut runs = [(1, 5); 3];
        let mut race = Race::default();
        race.rounds(2);
        race.add("a", scripted(&runs));
        race.add("b", scripted(&runs));
        runs[bad_round].1 = 6;
        race.add("c", scripted(&runs));
        let message = race.run().unwrap_err().to_string();
        assert!(message.contains(&format!("round {bad_round}")), "{message}");
        assert!(message.contains("c got 6"), "{message}");
    }
}

#[test]
fn goals_are_met_missed_or_absent() {
    let cases = [
        (Goal::at_most_times("slow", 3.0, "fast"), Status::Met),
        (Goal::at_most_times("slow", 2.9, "fast"), Status::Missed),
        (Goal::times_as_fast("fast", 3.0, "slow"), Status::Met),
        (Goal::times_as_fast("fast", 3.1, "slow"), Status::Missed),
        (Goal::times_as_fast("zero", 1.0, "slow"), Status::Missed),
        (Goal::under("fast", 11.0), Status::Met),
        (Goal::under("fast", 10.0), Status::Missed),
        (Goal::exactly("fast", 10.0), Status::Met),
        (Goal::exactly("zero", 1.0), Status::Missed),
        (Goal::under("nobody", 1e9), Status::Absent),
        (Goal::at_most_times("nobody", 1e9, "fast"), Status::Absent),
        (Goal::times_as_fast("fast", 0.0, "nobody"), Status::Absent),
    ];
    for (goal, expected) in cases {
        let mut tally = Tally::new(Unit::Count);
        for (name, amount) in [("zero", 0.0), ("fast", 10.0), ("slow", 30.0)] {
            tally.add(name, amount);
        }
        tally.goal(goal);
        let verdict = &tally.finish().verdicts[0];
        assert_eq!(verdict.status, expected, "{}", verdict.goal);
    }
}

#[test]
fn amounts_are_shown_in_a_fitting_unit() {
    assert_eq!(Unit::NanosecondsPer("node").show(1.264), "1.26 ns");
    assert_eq!(Unit::NanosecondsPer("commit").show(142_300.0), "142 µs");
    assert_eq!(Unit::Bytes.show(25_600_000.0), "25.6 MB");
    assert_eq!(Unit::Count.show(1.01), "1.01");
}
