//! Long seeded histories: several writers take turns, and are killed, fail and lose power.

use crate::faults::FAULTS;
use crate::judge::{loses_power, read_as_guest};
use crate::model::{Model, digest};
use crate::operations::{BASIC, FURTHER, Operation};
use crate::run::{Client, Run, doing};
use crate::scenario::{Start, Transaction};
use crate::{MEDIA, Verdict, soak, try_all};
use fastrand::Rng;
use perdure::Medium;
use std::fmt;

const WRITERS: usize = 3;
const TURNS: usize = 400;
/// About as many as a transaction makes.
const CALLS: u64 = 60;
const MOST_ITEMS: usize = 8;

struct History(Medium, usize);

struct Play {
    medium: Medium,
    run: Run,
    writers: [Option<Client>; WRITERS],
    random: Rng,
}

impl fmt::Display for History {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} history {}", self.0, self.1)
    }
}

impl Play {
    fn transaction(&mut self) -> Transaction {
        let kinds = [&BASIC[..], &FURTHER].concat();
        let is_full = self.run.allowed[0].items.len() >= MOST_ITEMS;
        let pick = |_| match kinds[self.random.usize(..kinds.len())] {
            Operation::Create if is_full => Operation::Delete,
            kind => kind,
        };
        let length = Rng::with_seed(self.run.stamp).usize(1..=4);
        let operations = (0..length).map(pick).collect();
        Transaction { operations, aborts: self.random.u8(..8) == 0 }
    }

    /// One writer opens the store if need be, and commits. Says whether it met no failure.
    fn work(&mut self, writer: usize) -> Verdict<bool> {
        let client = match self.writers[writer].take() {
            Some(client) => client,
            None => self.run.open(self.run.machine.spawn()).map_err(doing("opening"))?,
        };
        if self.run.allowed.len() > 1 || self.random.bool() {
            self.run.settle(&client)?;
            let problems = client.store.check().map_err(doing("checking"))?.problems;
            problems.is_empty().then_some(()).ok_or(format!("check found {problems:?}"))?;
        }
        match self.random.u8(..8) {
            0 => client.process.kill_after(self.random.u64(..CALLS)),
            1 => {
                client.process.fail_after(self.random.u64(..CALLS), FAULTS[self.random.usize(..4)])
            }
            _ => {}
        }
        let transaction = self.transaction();
        let outcome = self.run.commit(&client, &transaction);
        let is_hurt = client.process.heal() || client.process.is_dead();
        if client.process.is_dead() || self.random.u8(..16) == 0 {
            self.run.close(client);
        } else {
            self.writers[writer] = Some(client);
        }
        outcome.or_else(|error| if is_hurt { Ok(()) } else { Err(doing("a commit")(error)) })?;
        Ok(!is_hurt)
    }

    /// Goes back to some crash point of the turn, and carries on from what that leaves.
    fn lose_power(&mut self) {
        let (points, allowed) =
            self.run.moments.swap_remove(self.random.usize(..self.run.moments.len()));
        let point = &points[self.random.usize(..points.len())];
        let image = point.after_power_loss(&point.seeded_outcome(&mut self.random));
        self.writers = Default::default();
        let allowed = allowed.iter().map(Model::after_restart).collect();
        self.run = Run { stamp: self.run.stamp, ..Run::boot(&image, allowed) };
    }

    fn turn(&mut self) -> Verdict {
        let cuts_power = loses_power(self.medium) && self.random.u8(..12) == 0;
        if cuts_power {
            self.run.machine.record_crash_points();
        }
        let writer = self.random.usize(..WRITERS);
        let went_well = self.work(writer)?;
        if cuts_power {
            self.lose_power();
        }
        if (cuts_power || !went_well) && self.random.bool() {
            read_as_guest(&mut Run::on(self.run.machine.clone(), self.run.allowed.clone()))?;
        }
        Ok(())
    }
}

#[test]
fn long_histories_lose_nothing() {
    let seeds = 0..8 * soak().min(25);
    let histories: Vec<_> = seeds.flat_map(|seed| MEDIA.map(|on| History(on, seed))).collect();
    try_all(&histories, |history| {
        let (medium, random) = (history.0, Rng::with_seed(digest(&history.to_string())));
        let (image, model) = Start::Populated.on(medium);
        let run = Run::boot(&image, vec![model]);
        let mut play = Play { medium, run, writers: Default::default(), random };
        (0..TURNS).try_for_each(|turn| play.turn().map_err(|why| format!("turn {turn}: {why}")))?;
        let client = play.run.open(play.run.machine.spawn()).map_err(doing("opening"))?;
        play.run.settle(&client)
    });
}
