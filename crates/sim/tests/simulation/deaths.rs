//! A process is killed at each call in turn. Another carries on, and then the power fails.

use crate::judge::{Judge, Rigour, read_as_guest};
use crate::model::LEDGER;
use crate::operations::{BASIC, FURTHER};
use crate::run::{Client, Run, doing};
use crate::scenario::{Scenario, Start, sequences, special};
use crate::{Verdict, is_soaking, try_all};
use fastrand::Rng;
use perdure::Handle;

/// Who comes after the death.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Heir {
    /// Had the store open all along, and meets the dead one's locks when it reads.
    Survivor,
    /// The same, but it first commits to an object that the dead one never touched.
    BusySurvivor,
    /// Opens the store afterwards, as its first member.
    Newcomer,
}

/// Gives the client and the ledger, having read everything so that its mappings are warm.
fn join_early(run: &mut Run) -> Verdict<(Client, Handle<u64>)> {
    let client = run.open(run.machine.spawn()).map_err(doing("opening"))?;
    run.settle(&client)?;
    let ledger = client.store.read(|tx| Ok(tx.open::<u64>(LEDGER)?.handle()));
    Ok((client, ledger.map_err(doing("reading"))?))
}

/// `None` if the scenario ends before that call.
fn kill_at(judge: &Judge, scenario: &Scenario, heir: Heir, call: u64) -> Verdict<Option<Run>> {
    let mut run = judge.boot(&scenario.start.on(scenario.medium));
    let survivor = (heir != Heir::Newcomer).then(|| join_early(&mut run)).transpose()?;
    let (victim, client, outcome) = run.play(scenario, |_, process| process.kill_after(call));
    drop(client);
    if !victim.is_dead() {
        return outcome.map(|()| None).map_err(doing("the scenario"));
    }
    // A guest may see a commit that is not yet durable, so what it sees settles nothing.
    read_as_guest(&mut Run::on(run.machine.clone(), run.allowed.clone()))?;
    run.machine.record_crash_points();
    let client = match survivor {
        None => run.open(run.machine.spawn()).map_err(doing("opening"))?,
        Some((client, ledger)) if heir == Heir::BusySurvivor => {
            let raised = run.write(&client, |tx, models| {
                models.iter_mut().for_each(|model| model.ledger = Some(call + 1));
                tx.set(ledger, call + 1)
            });
            raised.map(|()| client).map_err(doing("the survivor's commit"))?
        }
        Some((client, _)) => client,
    };
    run.settle(&client)?;
    run.commit_more(&client)?;
    run.settle(&client)?;
    run.close(client);
    Ok(Some(run))
}

/// Tries one in `stride` of the ways to pair a call with an heir. Up to 3, that takes in every call.
pub fn kill_everywhere(judge: &Judge, scenario: &Scenario, rigour: Rigour, stride: u64) -> Verdict {
    let mut random = Rng::with_seed(scenario.seed());
    for number in (0..).step_by(stride as usize) {
        let number = number + random.u64(..stride);
        let (call, heir) = match (number % 3, scenario.start) {
            (0, _) | (_, Start::Nothing) => (number / 3, Heir::Newcomer),
            (1, _) => (number / 3, Heir::Survivor),
            _ => (number / 3, Heir::BusySurvivor),
        };
        let place = |why| format!("killed at call {call}, with a {heir:?}: {why}");
        let Some(run) = kill_at(judge, scenario, heir, call).map_err(place)? else { break };
        judge.crash_everywhere(run, rigour, &mut random).map_err(place)?;
    }
    Ok(())
}

#[test]
fn what_a_killed_process_left_is_repaired_durably() {
    let kinds = [&BASIC[..], &FURTHER].concat();
    let mut scenarios = [special(), sequences(&kinds, 1)].concat();
    if is_soaking() {
        scenarios.extend(sequences(&BASIC, 2));
    }
    let judge = Judge::default();
    try_all(&scenarios, |scenario| {
        kill_everywhere(&judge, scenario, Rigour::GLANCE, scenario.stride() * 3)
    });
    println!("{} distinct crash states after a death", judge.distinct_states());
}
