//! The same statements on our tables and on SQLite's own.

use super::generator::{Generated, Generator, LIST, MAP};
use super::{Rows, shell, spelt};
use crate::support::{Place, scaled};
use perdure_sql::{Connection, Outcome, Shell};
use serde_json::json;
use std::collections::BTreeMap;

const CORRUPT: i32 = 11;
const STATEMENTS: usize = 100_000;
const STATEMENTS_PER_SEED: usize = 1000;

#[derive(Debug, PartialEq)]
struct Effect {
    result: Result<Vec<String>, (i32, String)>,
    changes: Option<i64>,
    is_in_transaction: bool,
}

fn effect(connection: &Connection, statement: &Generated, result: Outcome<Vec<String>>) -> Effect {
    let mut result = result.map_err(|failure| match statement.has_many_faults {
        true => (failure.code() & 0xff, String::new()),
        false => (failure.code(), failure.message().into()),
    });
    result.iter_mut().filter(|_| !statement.is_ordered).for_each(|rows| rows.sort());
    let changes = (statement.counts && result.is_ok()).then(|| connection.changes());
    Effect { result, changes, is_in_transaction: connection.is_in_transaction() }
}

fn ours(shell: &Shell, statement: &Generated) -> Effect {
    let mut rows = Rows(Vec::new());
    let ran = shell.run(&statement.sql, &statement.parameters, &mut rows);
    effect(shell.connection(), statement, ran.map(|()| rows.0))
}

fn theirs(connection: &Connection, statement: &Generated) -> Effect {
    let run = || {
        let (mut compiled, mut rows) = (connection.prepare(&statement.sql)?, Vec::new());
        for (number, cell) in statement.parameters.iter().enumerate() {
            compiled.bind(number, *cell)?;
        }
        while compiled.step()? {
            rows.push(spelt(&compiled));
        }
        Ok(rows)
    };
    effect(connection, statement, run())
}

/// Counts the statements by their first word, and by whether they gave rows or failed.
fn agree(seed: u64, counts: &mut BTreeMap<String, usize>) {
    let place = if seed % 10 == 9 { Place::on_disk() } else { Place::in_memory() };
    let record = json!({"a": 1, "b": "a", "c": 2, "d": "b", "z": 0});
    let native = Connection::open(":memory:").unwrap();
    for sql in [
        // The index that SQLite builds for a join misses text that is equal only under RTRIM.
        "PRAGMA automatic_index = OFF".into(),
        format!("CREATE TABLE {LIST} AS SELECT 0 id, 1 a, 'a' b, 2 c, 'b' d, 0 z"),
        format!("CREATE TABLE {MAP} AS SELECT '0' key, 1 a, 'a' b, 2 c, 'b' d, 0 z"),
    ] {
        native.execute(&sql).unwrap();
    }
    let documents = place.open().write(|tx| {
        tx.put(LIST, "", &json!([{"id": 0, "a": 1, "b": "a", "c": 2, "d": "b", "z": 0}]))?;
        tx.put(MAP, "", &json!({"0": record}))
    });
    documents.unwrap();

    let (shell, (mut generator, definitions)) = (shell(&place), Generator::new(seed));
    let plain = |sql| Generated { sql, ..Generated::default() };
    let (mut history, mut is_abandoned) = (String::new(), false);
    let mut compare = |mut statement: Generated| {
        statement
            .parameters
            .truncate(native.prepare(&statement.sql).map_or(0, |it| it.parameters()));
        let expected = theirs(&native, &statement);
        // SQLite 3.40 calls its own sound database malformed for a rare `IN`, and is then no judge.
        if is_abandoned || matches!(expected.result, Err((CORRUPT, _))) {
            is_abandoned = true;
            return;
        }
        let (found, sql) = (ours(&shell, &statement), &statement.sql);
        history += &if sql.starts_with("SELECT") {
            String::new()
        } else {
            format!("{sql}; -- {:?}\n", statement.parameters)
        };
        let parameters = &statement.parameters;
        assert_eq!(found, expected, "seed {seed}: {sql}\nwith {parameters:?}\nafter\n{history}");
        let outcome =
            expected.result.map_or(" that failed", |it| ["", " with rows"][it.len().min(1)]);
        *counts.entry(format!("{}{outcome}", sql.split(' ').next().unwrap())).or_default() += 1;
    };
    definitions.into_iter().map(plain).for_each(&mut compare);
    for number in 1..=STATEMENTS_PER_SEED {
        compare(generator.next());
        if number % 50 == 0 {
            generator.dumps().into_iter().map(plain).for_each(&mut compare);
        }
    }
    drop(shell);
    assert!(place.ok(&["check"]).starts_with("ok"), "seed {seed}");
}

#[test]
fn a_hundred_thousand_statements_agree_with_native_tables() {
    let (mut counts, seeds) = (BTreeMap::new(), scaled(STATEMENTS) / STATEMENTS_PER_SEED);
    (0..seeds as u64).for_each(|seed| agree(seed, &mut counts));
    assert!(counts.values().sum::<usize>() >= scaled(STATEMENTS), "{counts:?}");
    for (kind, least) in [
        ("SELECT with rows", 20_000),
        ("INSERT", 10_000),
        ("INSERT that failed", 2000),
        ("UPDATE", 5000),
        ("UPDATE that failed", 200),
        ("DELETE", 2000),
        ("CREATE", 500),
        ("CREATE that failed", 20),
        ("ROLLBACK", 500),
    ] {
        assert!(counts.get(kind) >= Some(&least), "too few of {kind}: {counts:?}");
    }
}
