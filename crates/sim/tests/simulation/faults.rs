//! Each call fails in turn, once or from then on, for want of space or with an I/O error.

use crate::judge::{Judge, Rigour};
use crate::operations::{BASIC, FURTHER};
use crate::run::{Run, doing};
use crate::scenario::{Scenario, sequences, special};
use crate::{Verdict, is_soaking, try_all};
use fastrand::Rng;
use perdure::ErrorKind;
use perdure_sim::Fault;

pub const FAULTS: [Fault; 4] = [
    Fault { kind: ErrorKind::NoSpace, lasts: false },
    Fault { kind: ErrorKind::Io, lasts: false },
    Fault { kind: ErrorKind::NoSpace, lasts: true },
    Fault { kind: ErrorKind::Io, lasts: true },
];

/// `None` if the scenario ends before that call.
fn fail_at(judge: &Judge, scenario: &Scenario, fault: Fault, call: u64) -> Verdict<Option<Run>> {
    let mut run = judge.boot(&scenario.start.on(scenario.medium));
    let (process, client, outcome) = run.play(scenario, |_, it| it.fail_after(call, fault));
    if !process.heal() {
        return outcome.map(|()| None).map_err(doing("the scenario"));
    }
    if let Err(error) = &outcome
        && (error.kind() != fault.kind || !error.to_string().contains("a simulated failure"))
    {
        return Err(format!("the error does not name its cause: {error:?}"));
    }
    let must_reopen = outcome.is_err_and(|error| error.to_string().contains("is opened again"));
    let client = client.filter(|_| !must_reopen);
    run.machine.record_crash_points();
    // Whatever the failed process still holds must not keep another out.
    let other = run.open(run.machine.spawn()).map_err(doing("opening in another process"))?;
    let client = client.map_or_else(|| run.open(process), Ok).map_err(doing("opening again"))?;
    let [first, second] =
        if call.is_multiple_of(2) { [&client, &other] } else { [&other, &client] };
    run.settle(first)?;
    run.commit_more(&client)?;
    run.settle(second)?;
    run.close(other);
    run.close(client);
    Ok(Some(run))
}

#[test]
fn a_failed_call_loses_nothing_and_writing_resumes() {
    let kinds = [&BASIC[..], &FURTHER].concat();
    let mut scenarios = [special(), sequences(&kinds, 1)].concat();
    scenarios.retain(|scenario| !scenario.transactions[0].aborts || is_soaking());
    let judge = Judge::default();
    try_all(&scenarios, |scenario| {
        let mut random = Rng::with_seed(scenario.seed());
        // Outside a soak, a call meets one fault in four, on average.
        let stride = scenario.stride() * if is_soaking() { 1 } else { FAULTS.len() as u64 };
        for fault in FAULTS {
            for call in (0..).step_by(stride as usize) {
                let call = call + random.u64(..stride);
                let place = |why| format!("with {fault:?} at call {call}: {why}");
                let Some(run) = fail_at(&judge, scenario, fault, call).map_err(place)? else {
                    break;
                };
                judge.crash_everywhere(run, Rigour::GLANCE, &mut random).map_err(place)?;
            }
        }
        Ok(())
    });
    println!("{} distinct crash states after a failed call", judge.distinct_states());
}
