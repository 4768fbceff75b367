//! Driving a machine, while keeping track of the states that its store may be in.

use crate::Verdict;
use crate::model::{Model, verify_objects};
use crate::operations::Operation;
use crate::scenario::{Scenario, Transaction};
use perdure::{Error, Options, Result, Store, WriteTx};
use perdure_sim::{CrashPoint, Image, Machine, Process};

/// A few small records fill it.
const REDO_BYTES: u64 = 2048;

pub struct Run {
    pub machine: Machine,
    /// More than one while a commit that was not acknowledged may have taken effect.
    pub allowed: Vec<Model>,
    /// Crash points, with the states that each may lead to.
    pub moments: Vec<(Vec<CrashPoint>, Vec<Model>)>,
    pub stamp: u64,
}

pub struct Client {
    pub process: Process,
    pub store: Store,
}

pub fn options() -> Options {
    Options::new().redo_bytes(REDO_BYTES)
}

pub fn open(process: &Process) -> Result<Store> {
    options().open_on(Box::new(process.clone()))
}

pub fn doing(what: &str) -> impl Fn(Error) -> String {
    move |error| format!("{what} failed: {error:?}")
}

/// All that a store holds. `inspector` is another process with the same rights.
pub fn observe(store: &Store, inspector: Process) -> Verdict<Model> {
    let mut model = store.read(|tx| Model::read(tx)).map_err(doing("reading"))?;
    model.add_nameless(verify_objects(inspector)?);
    Ok(model)
}

pub fn expect_one_of(found: &Model, allowed: &[Model]) -> Verdict {
    let complaint = || format!("the store holds\n    {found:?}\n  and not one of\n    {allowed:?}");
    allowed.contains(found).then_some(()).ok_or_else(complaint)
}

impl Run {
    pub fn on(machine: Machine, allowed: Vec<Model>) -> Self {
        let newest = allowed.iter().flat_map(|model| model.items.values()).map(|it| it.tag).max();
        Self { machine, allowed, moments: Vec::new(), stamp: newest.unwrap_or(0) + 100 }
    }

    pub fn boot(image: &Image, allowed: Vec<Model>) -> Self {
        Self::on(Machine::boot(image), allowed)
    }

    fn collect_crash_points(&mut self) {
        let points = self.machine.take_crash_points();
        if !points.is_empty() {
            self.moments.push((points, self.allowed.clone()));
        }
    }

    pub fn open(&mut self, process: Process) -> Result<Client> {
        let opened = open(&process).map(|store| Client { process, store });
        let client = opened.and_then(|client| client.unless_dead(()).map(|()| client));
        self.collect_crash_points();
        client
    }

    pub fn close(&mut self, client: Client) {
        drop(client);
        self.collect_crash_points();
    }

    /// Reads the store, which must from then on stay as it was found.
    pub fn settle(&mut self, client: &Client) -> Verdict {
        let found = observe(&client.store, self.machine.spawn())?;
        expect_one_of(&found, &self.allowed)?;
        self.collect_crash_points();
        self.allowed = vec![found];
        self.collect_crash_points();
        Ok(())
    }

    /// Needs the state to be settled. If the client is dead afterwards, close it at once.
    pub fn commit(&mut self, client: &Client, transaction: &Transaction) -> Result<()> {
        assert_eq!(self.allowed.len(), 1);
        let first_stamp = self.stamp;
        self.stamp += transaction.operations.len() as u64;
        self.write(client, |tx, models| {
            for (stamp, operation) in (first_stamp..).zip(&transaction.operations) {
                operation.perform(tx, &mut models[0], stamp)?;
                client.process.step();
            }
            if transaction.aborts { Err(Error::other("aborted")) } else { Ok(()) }
        })
        .or_else(|error| match error.kind() {
            perdure::ErrorKind::Other if transaction.aborts => client.unless_dead(()),
            _ => Err(error),
        })
    }

    /// A commit that any settled state can take.
    pub fn commit_more(&mut self, client: &Client) -> Verdict {
        let is_empty = self.allowed[0].items.is_empty();
        let operation = if is_empty { Operation::Populate } else { Operation::Write };
        self.commit(client, &Transaction::of(&[operation])).map_err(doing("a further commit"))
    }

    /// `body` does to each state that the store may be in what it does to the store.
    pub fn write(
        &mut self,
        client: &Client,
        body: impl Fn(&mut WriteTx, &mut [Model]) -> Result<()>,
    ) -> Result<()> {
        let mut changed = Vec::new();
        let outcome = client.store.write(|tx| {
            changed.clear();
            let mut models = self.allowed.clone();
            body(tx, &mut models).map(|()| changed = models)
        });
        let before = self.allowed.len();
        self.allowed.extend(changed);
        // The crash points wait until a dead client is closed.
        client.unless_dead(())?;
        self.collect_crash_points();
        match &outcome {
            Ok(()) => drop(self.allowed.drain(..before)),
            Err(error) if error.to_string().contains("may or may not take effect") => {}
            Err(error) if error.to_string().contains("takes effect on recovery") => {
                self.allowed.drain(..before);
            }
            Err(_) => self.allowed.truncate(before),
        }
        self.collect_crash_points();
        outcome
    }

    /// Plays a scenario until it ends or a call fails, and gives the client if it is still open.
    /// `arm` is called where the scenario may begin to go wrong.
    pub fn play(
        &mut self,
        scenario: &Scenario,
        arm: impl Fn(&Machine, &Process),
    ) -> (Process, Option<Client>, Result<()>) {
        let process = self.machine.spawn();
        if scenario.is_whole {
            arm(&self.machine, &process);
        }
        let client = match self.open(process.clone()) {
            Ok(client) => client,
            Err(error) => return (process, None, Err(error)),
        };
        for (left, transaction) in
            (0..scenario.transactions.len()).rev().zip(&scenario.transactions)
        {
            if left == 0 && !scenario.is_whole {
                arm(&self.machine, &process);
            }
            if let Err(error) = self.commit(&client, transaction) {
                return (process, Some(client), Err(error));
            }
        }
        self.close(client);
        (process, None, Ok(()))
    }
}

impl Client {
    fn unless_dead<T>(&self, value: T) -> Result<T> {
        if self.process.is_dead() { Err(Error::other("it was killed")) } else { Ok(value) }
    }
}
