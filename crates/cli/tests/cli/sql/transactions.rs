//! Transactions between connections, threads and processes, and under `kill -9`.

use super::{ask, numbers, refused, shell, shell_that_waits, spelt};
use crate::support::{Place, scaled};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::{thread, time::Duration};

const ACCOUNTS: usize = 20;
const TOTAL: &str = "SELECT (SELECT sum(money) FROM checking) + (SELECT sum(money) FROM savings)";

fn open_bank(place: &Place) {
    for table in ["checking", "savings"] {
        let script = format!(
            "CREATE TABLE {table} (id INTEGER PRIMARY KEY, money INT, note TEXT);
             CREATE INDEX by_money ON {table} (money);
             {} INSERT INTO {table} SELECT i, 1000, '' FROM n",
            numbers(ACCOUNTS)
        );
        place.change(&["sql", &script]);
    }
}

/// The notes change length, so that rows move.
fn transfer(random: &mut fastrand::Rng, [from, to]: [&str; 2]) -> [String; 2] {
    let amount = random.i64(-300..300);
    [(from, -amount), (to, amount)].map(|(table, change)| {
        let (id, note) = (random.usize(1..=ACCOUNTS), "x".repeat(random.usize(..400)));
        format!("UPDATE {table} SET money = money + {change}, note = '{note}' WHERE id = {id}")
    })
}

#[test]
fn transfers_keep_their_total_under_kill() {
    let mut random = fastrand::Rng::with_seed(1);
    let media =
        [(Place::in_memory(), "memory"), (Place::in_memory(), "pmem"), (Place::on_disk(), "disk")];
    for (place, medium) in media {
        open_bank(&place);
        place.change(&["sql", "CREATE TABLE done (writer, number)"]);
        for round in 0..scaled(8) {
            let start = |writer: usize| {
                let mut command = place.command(&["sql", "--no-header", "--medium", medium]);
                let mut child =
                    command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
                let (mut input, mut random) = (child.stdin.take().unwrap(), random.fork());
                thread::spawn(move || {
                    (0..1_000_000).try_for_each(|number| {
                        let changes = transfer(&mut random, ["checking", "savings"]).join(";");
                        let record = format!("INSERT INTO done VALUES ({writer}, {number})");
                        writeln!(input, "BEGIN; {changes}; {record}; COMMIT; SELECT {number};")
                    })
                });
                let mut said = BufReader::new(child.stdout.take().unwrap()).lines();
                assert_eq!(said.next().unwrap().unwrap(), "0");
                (writer, child, said)
            };
            let mut writers = [2 * round, 2 * round + 1].map(start);
            for (_, child, _) in &mut writers {
                thread::sleep(Duration::from_micros(random.u64(..10_000)));
                assert_eq!(child.try_wait().unwrap(), None);
                child.kill().and_then(|()| child.wait()).unwrap();
            }
            let shell = shell(&place);
            assert_eq!(ask(&shell, TOTAL), "40000", "on {medium}");
            let by_index =
                "SELECT sum(money) FROM (SELECT money FROM savings ORDER BY money LIMIT 99)";
            assert_eq!(ask(&shell, by_index), ask(&shell, "SELECT sum(money) FROM savings"));
            for (writer, _, said) in writers {
                let kept =
                    ask(&shell, &format!("SELECT count(*) FROM done WHERE writer = {writer}"));
                let extra = kept.parse::<usize>().unwrap().checked_sub(1 + said.count());
                assert!(matches!(extra, Some(0 | 1)), "on {medium}, {extra:?} more than it said");
            }
        }
        assert!(place.ok(&["check"]).starts_with("ok"));
    }
}

#[test]
fn writers_that_deadlock_give_way_and_readers_see_whole_transfers() {
    let place = Place::in_memory();
    open_bank(&place);
    let write = |seed: u64, tables| {
        let (shell, mut random) = (shell(&place), fastrand::Rng::with_seed(seed));
        for _ in 0..scaled(200) {
            let [one, other] = transfer(&mut random, tables);
            let attempt = || {
                ["BEGIN", TOTAL, &one, &other, "COMMIT"]
                    .into_iter()
                    .try_for_each(|it| shell.execute(it))
            };
            let succeeded = (0..10_000).any(|_| match attempt() {
                Ok(()) => true,
                Err(failure) => {
                    assert!(failure.message().contains("gave way"), "{failure}");
                    refused(&shell, TOTAL, "roll it back");
                    refused(&shell, "COMMIT", "roll it back");
                    false
                }
            });
            assert!(succeeded && ask(&shell, TOTAL) == "40000");
        }
    };
    thread::scope(|scope| {
        scope.spawn(|| write(1, ["checking", "savings"]));
        scope.spawn(|| write(2, ["savings", "checking"]));
    });
}

#[test]
fn reads_in_a_transaction_are_repeatable() {
    let place = Place::in_memory();
    let (reader, writer) = (shell(&place), shell_that_waits(&place, Duration::from_millis(20)));
    ask(&reader, "CREATE TABLE t (a); CREATE TABLE u (a); INSERT INTO t VALUES (1)");
    for (begin, undo) in [("BEGIN", ""), ("SAVEPOINT p", "INSERT INTO u VALUES (5); ROLLBACK TO p")]
    {
        assert_eq!(ask(&reader, &format!("{begin}; SELECT a FROM t; {undo}")), "1");
        refused(&writer, "UPDATE t SET a = 2", "is reading");
        assert_eq!(ask(&writer, "SELECT a FROM t"), "1");
        assert_eq!(ask(&reader, "SELECT a FROM t; SELECT a FROM u; COMMIT"), "1");
        ask(&writer, "UPDATE t SET a = 1");
    }
    ask(&reader, "BEGIN; SELECT * FROM perdure_schema");
    refused(&writer, "DROP TABLE u", "is reading");
    ask(&reader, "COMMIT");
    ask(&writer, "BEGIN; INSERT INTO u VALUES (1)");
    ask(&reader, "UPDATE t SET a = 3");
}

#[test]
fn a_cursor_goes_on_through_changes_and_commits() {
    let place = Place::in_memory();
    let shell = shell(&place);
    let fill = format!("{} INSERT INTO t SELECT i, i, '' FROM n", numbers(600));
    ask(&shell, "CREATE TABLE t (a INT UNIQUE, b INT, note)");
    for order in ["rowid", "a", "b"] {
        ask(&shell, &format!("DELETE FROM t; {fill}"));
        let mut cursor =
            shell.prepare(&format!("SELECT a, length(note) FROM t ORDER BY {order}")).unwrap();
        for number in (1..600).step_by(2) {
            assert!(cursor.step().unwrap());
            assert_eq!(spelt(&cursor), format!("{number},{}", 9 * (number - 1)));
            let (gone, next) = (number + 1, number + 2);
            let change = format!("UPDATE t SET note = zeroblob({gone} * 9) WHERE a = {next}");
            ask(&shell, &format!("BEGIN; DELETE FROM t WHERE a = {gone}; {change}; COMMIT"));
        }
        assert!(!cursor.step().unwrap());
    }
    place.change(&["set", "/list", "", "[1, 2, 3]"]);
    place.change(&["set", "/other", "", "[1]"]);
    let mut cursor = shell.prepare("SELECT value FROM list").unwrap();
    assert!(cursor.step().unwrap());
    ask(&shell, "DELETE FROM other");
    assert!(cursor.step().unwrap());
    ask(&shell, "DELETE FROM list WHERE value = 1");
    assert!(cursor.step().unwrap_err().message().contains("rearranged"));
}
