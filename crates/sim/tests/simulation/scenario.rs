//! Sequences of transactions, and the stores that they start from.

use crate::model::{Model, digest};
use crate::operations::{Operation, Operation::*};
use crate::{MEDIA, run::Run};
use perdure::Medium;
use perdure_sim::Image;
use std::{fmt, sync::OnceLock};

#[derive(Clone, Debug)]
pub struct Transaction {
    pub operations: Vec<Operation>,
    pub aborts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Start {
    Nothing,
    /// With the undo log of the first slot alone, which keeps images small.
    Populated,
    WithoutLogs,
}

/// A process opens the store, runs the transactions and closes it.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub medium: Medium,
    pub start: Start,
    pub transactions: Vec<Transaction>,
    /// Whether to go wrong anywhere. If not, it is from the last transaction on: what precedes it
    /// is a shorter scenario's business.
    pub is_whole: bool,
}

impl Transaction {
    pub fn of(operations: &[Operation]) -> Self {
        Self { operations: operations.into(), aborts: false }
    }

    pub fn aborted(operations: &[Operation]) -> Self {
        Self { aborts: true, ..Self::of(operations) }
    }
}

impl Scenario {
    pub fn seed(&self) -> u64 {
        digest(&self.to_string())
    }

    /// Whether it makes so many objects that it has thousands of calls, most of them alike.
    pub fn is_wide(&self) -> bool {
        self.transactions[0].operations == [CreateMany]
    }

    /// One call in this many is picked to go wrong, where each takes a run of its own.
    pub fn stride(&self) -> u64 {
        match (self.is_wide(), crate::is_soaking()) {
            (true, false) => 200,
            (true, true) => 4,
            (false, _) => 1,
        }
    }

    pub fn operations(&self) -> usize {
        self.transactions.iter().map(|transaction| transaction.operations.len()).sum()
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {:?}", self.medium, self.start)?;
        self.transactions.iter().try_for_each(|Transaction { operations, aborts }| {
            write!(out, " {operations:?}{}", if *aborts { "aborted" } else { "" })
        })
    }
}

impl Start {
    pub fn on(self, medium: Medium) -> (Image, Model) {
        static POPULATED: OnceLock<[(Image, Model); 3]> = OnceLock::new();
        let at = MEDIA.iter().position(|it| *it == medium).expect("a known medium");
        let populated = |is_lost: fn(&str) -> bool| {
            let (image, model) = POPULATED.get_or_init(|| MEDIA.map(populate))[at].clone();
            (image.without(is_lost), model)
        };
        match self {
            Self::Nothing => (Image::empty(medium, 0), Model::default()),
            Self::Populated => populated(|path| path.starts_with("undo/") && path != "undo/0"),
            Self::WithoutLogs => populated(|path| path.starts_with("undo/") || path == "redo"),
        }
    }
}

fn populate(medium: Medium) -> (Image, Model) {
    let (image, model) = Start::Nothing.on(medium);
    let mut run = Run::boot(&image, vec![model]);
    let client = run.open(run.machine.spawn()).unwrap();
    run.commit(&client, &Transaction::of(&[Populate])).unwrap();
    run.close(client);
    (run.machine.crash_point().after_death(), run.allowed.remove(0))
}

/// Every sequence of `length` kinds: as separate transactions, as one, as one that aborts, and
/// with all but the last in one that aborts.
pub fn sequences(kinds: &[Operation], length: usize) -> Vec<Scenario> {
    let mut scenarios = Vec::new();
    for number in 0..kinds.len().pow(length as u32) {
        let digit = |place| kinds[number / kinds.len().pow(place) % kinds.len()];
        let all: Vec<_> = (0..length as u32).map(digit).collect();
        let mut groupings = vec![vec![Transaction::of(&all)], vec![Transaction::aborted(&all)]];
        if let (first @ [_, ..], last) = all.split_at(length - 1) {
            groupings.push(all.chunks(1).map(Transaction::of).collect());
            groupings.push(vec![Transaction::aborted(first), Transaction::of(last)]);
        }
        for (transactions, medium) in
            groupings.iter().flat_map(|it| MEDIA.map(|on| (it.clone(), on)))
        {
            let (start, is_whole) = (Start::Populated, length == 1);
            scenarios.push(Scenario { medium, start, transactions, is_whole });
        }
    }
    scenarios
}

/// What short sequences on a populated store do not reach.
pub fn special() -> Vec<Scenario> {
    let separate = |operations: &[Operation]| operations.chunks(1).map(Transaction::of).collect();
    let long_list = Transaction::of(&[Grow; 5]);
    let cases: [(Start, Vec<Transaction>, bool); 9] = [
        (Start::WithoutLogs, separate(&[Write, Write]), true),
        // The redo log fills more than once, with records of several lengths.
        (Start::Populated, separate(&[Write, Write, Allocate, Grow, Write, Write, Grow]), true),
        (Start::Populated, separate(&[Volatile, Volatile, Write]), true),
        // The undo log grows.
        (Start::Populated, vec![long_list, Transaction::of(&[Shift, Write])], false),
        (Start::Populated, separate(&[CreateLarge]), false),
        (Start::Populated, separate(&[WriteInLanes, Write]), true),
        (Start::Populated, vec![Transaction::of(&[Write, TakeBack, Allocate])], false),
        (Start::Nothing, separate(&[Populate]), true),
        (Start::Populated, separate(&[CreateMany]), false),
    ];
    let on_every_medium = |(start, transactions, is_whole): (_, Vec<_>, _)| {
        MEDIA.map(|medium| Scenario { medium, start, transactions: transactions.clone(), is_whole })
    };
    cases.into_iter().flat_map(on_every_medium).collect()
}
