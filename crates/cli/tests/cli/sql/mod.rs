//! SQL, through the command, through the stock shell, and through connections in this process.

mod agreement;
mod command;
mod documents;
mod extension;
mod generator;
mod golden;
mod plans;
mod tables;
mod transactions;

pub use golden::SCRIPT as GOLDEN_SCRIPT;

use crate::support::Place;
use perdure::Options;
use perdure_sql::{Cell, Location, Outcome, Shell, Statement};
use std::time::Duration;

fn shell(place: &Place) -> Shell {
    shell_that_waits(place, Duration::from_secs(60))
}

fn shell_that_waits(place: &Place, timeout: Duration) -> Shell {
    let options = Options::new().timeout(timeout);
    Shell::open(Location { path: Some(place.store()), options, is_deferred: false }).unwrap()
}

/// A row as SQL would spell it.
fn spelt(row: &Statement) -> String {
    let cells = (0..row.columns()).map(|column| match row.cell(column) {
        Cell::Null => "NULL".into(),
        Cell::Int(number) => number.to_string(),
        Cell::Float(number) => format!("{number:?}"),
        Cell::Text(text) => format!("'{}'", text.escape_ascii()),
        Cell::Bytes(bytes) => format!("x'{}'", bytes.escape_ascii()),
    });
    Vec::from_iter(cells).join(",")
}

struct Rows(Vec<String>);

impl perdure_sql::Listener for Rows {
    type Error = perdure_sql::Failure;

    fn begin(&mut self, _: &[String]) -> Outcome {
        Ok(())
    }

    fn row(&mut self, row: &Statement) -> Outcome {
        self.0.push(spelt(row));
        Ok(())
    }

    fn end(&mut self) -> Outcome {
        Ok(())
    }
}

/// Runs statements, and gives all their rows with spaces between.
#[track_caller]
fn ask(shell: &Shell, mut script: &str) -> String {
    let mut rows = Rows(Vec::new());
    while let Some((start, end)) = perdure_sql::split(script) {
        let (sql, rest) = script.split_at(end.unwrap_or(script.len()));
        if let Err(failure) = shell.run(&sql[start..], &[], &mut rows) {
            panic!("{sql}: {failure}");
        }
        script = rest;
    }
    rows.0.join(" ")
}

#[track_caller]
fn refused(shell: &Shell, sql: &str, cause: &str) {
    let failure = shell.execute(sql).expect_err(sql);
    assert!(failure.message().contains(cause), "{sql}: {failure}");
}

/// The numbers from 1 to `count`, as the table `n(i)`.
fn numbers(count: usize) -> String {
    format!("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})")
}
