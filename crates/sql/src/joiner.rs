//! A statement that writes nothing, and so only makes a table of ours join SQLite's transaction.

use crate::ffi::{Database, Parked, Statement};
use crate::{Failure, Outcome};
use std::cell::Cell;

const JOIN: &str = "DELETE FROM main.perdure_schema WHERE 0 /* only joins the transaction */";

/// Keeps the statement compiled from one transaction to the next.
#[derive(Default)]
pub struct Joiner(Cell<Option<Parked>>);

impl Joiner {
    pub fn run(&self, database: &Database) -> Outcome {
        let mut statement = self.unpark(database).map_or_else(|| database.prepare(JOIN), Ok)?;
        let joined = statement.run();
        self.0.set(Some(statement.park()));
        joined.map_err(|failure| {
            let why = "reading a table of Perdure's in a transaction needs a `main` database that \
                       can be written, such as :memory:";
            Failure::with_code(failure.code(), format!("{failure}: {why}"))
        })
    }

    pub fn run_afresh(database: &Database) -> Outcome {
        database.execute(JOIN)
    }

    pub fn forget(&self, database: &Database) {
        drop(self.unpark(database));
    }

    fn unpark(&self, database: &Database) -> Option<Statement> {
        self.0.take()?.take_back(database, JOIN)
    }
}
