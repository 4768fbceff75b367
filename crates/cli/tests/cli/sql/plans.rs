//! Which key a query goes by, and the paths that only large tables take.

use super::{ask, numbers, shell};
use crate::support::Place;
use perdure_sql::Shell;

/// How each table is gone through, outermost first, and anything else that SQLite does.
fn plan(shell: &Shell, query: &str) -> String {
    ask(shell, &format!("EXPLAIN {query}"));
    let steps = shell.connection().query(&format!("EXPLAIN QUERY PLAN {query}"), &[]).unwrap();
    let short =
        |step: &Vec<String>| step[3].split_once(':').map_or(&*step[3], |it| it.1).to_owned();
    Vec::from_iter(steps.iter().map(short)).join("; ")
}

fn orders(place: &Place) -> Shell {
    let script = format!(
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, code TEXT UNIQUE, day INT, paid INT, sum REAL);
         CREATE INDEX by_day ON orders (day, sum DESC);
         CREATE INDEX by_paid ON orders (paid);
         CREATE TABLE days (day INT PRIMARY KEY, name TEXT);
         {0} INSERT INTO orders SELECT i, 'c' || i, i % 500, i % 2, i * 7919 % 10007 FROM n;
         INSERT INTO days SELECT id, 'd' || id FROM orders WHERE id <= 20",
        numbers(20_000)
    );
    ask(&shell(place), &script);
    shell(place)
}

#[test]
fn the_planner_uses_indexes_by_their_costs() {
    let place = Place::in_memory();
    let shell = orders(&place);
    for (rest, expected) in [
        ("WHERE id = 5", "rowid (=)"),
        ("WHERE id BETWEEN 5 AND 9 ORDER BY id DESC", "rowid (>,<)"),
        ("WHERE code = 'c5' AND day = 5", "unique code (=)"),
        ("WHERE code IN ('c5', 'c6') ORDER BY code", "unique code (IN)"),
        ("WHERE code > 'c77' AND code < 'c78'", "unique code (>,<)"),
        ("WHERE code = 'C5' COLLATE NOCASE", "all by rowid"),
        ("WHERE day = 3 AND sum > 9 ORDER BY sum", "by_day (=,>)"),
        ("WHERE day IS NULL", "by_day (IS)"),
        ("WHERE paid = 1 AND day = 3", "by_day (=)"),
        ("ORDER BY day DESC, sum", "all by by_day"),
        ("ORDER BY day, sum", "all by rowid, then sort"),
        ("WHERE day = 3 ORDER BY code", "by_day (=), then sort"),
        ("WHERE day > 3 AND sum > 5 ORDER BY code", "by_day (>), then sort"),
        ("WHERE day > 3 AND sum > 5 ORDER BY code LIMIT 5", "all by unique code"),
        ("JOIN days USING (day)", "all by rowid; by_day (=)"),
        ("JOIN days USING (day) WHERE code = 'c3'", "unique code (=); primary key (=)"),
    ] {
        assert_eq!(plan(&shell, &format!("SELECT * FROM orders {rest}")), expected, "{rest}");
    }
    assert!(
        plan(&shell, "SELECT * FROM orders WHERE code GLOB 'c77*'").starts_with("unique code (>")
    );
}

#[test]
fn large_sorts_and_joins_agree_with_native_tables() {
    let place = Place::in_memory();
    let shell = orders(&place);
    ask(
        &shell,
        "UPDATE orders SET code = printf('%.*c%d', id % 200, 'x', id * 31 % 20011);
         CREATE TEMP TABLE twin AS SELECT * FROM orders;
         CREATE INDEX again ON orders (code DESC, paid)",
    );
    for query in [
        "SELECT id FROM # ORDER BY sum, id",
        "SELECT id FROM # ORDER BY sum DESC, id LIMIT 3000",
        "SELECT id FROM # ORDER BY paid DESC, code",
        "SELECT id FROM # ORDER BY code DESC, paid",
        "SELECT id FROM # WHERE day IN (1, 7, 9) AND sum < 5000 ORDER BY day DESC, sum, id DESC",
        // With no index made on the way, this would take 400 million steps.
        "SELECT count(*), sum(a.id * b.day) FROM # a JOIN # b ON a.sum + 1 = b.sum",
    ] {
        let [ours, theirs] =
            ["orders", "twin"].map(|table| ask(&shell, &query.replace('#', table)));
        assert!(ours == theirs && ours.len() > 10, "{query}");
    }
}

#[test]
fn a_compiled_statement_outlives_its_index() {
    let place = Place::in_memory();
    let (shell, other) = (orders(&place), shell(&place));
    let query = "SELECT sum FROM orders WHERE day = 3 ORDER BY sum DESC";
    let (expected, mut statement) = (ask(&shell, query), shell.prepare(query).unwrap());
    ask(&other, "DROP INDEX by_day");
    let rows = std::iter::from_fn(|| statement.step().unwrap().then(|| super::spelt(&statement)));
    assert_eq!(Vec::from_iter(rows).join(" "), expected);
}

#[test]
fn an_update_that_counted_on_one_row_is_compiled_again() {
    let place = Place::in_memory();
    let shell = shell(&place);
    ask(&shell, "CREATE TABLE t (code TEXT PRIMARY KEY, seen)");
    let mut update = shell.prepare("UPDATE t SET seen = 1 WHERE code = CAST(5 AS INT)").unwrap();
    ask(&shell, "INSERT INTO t VALUES ('5', 0), ('05', 0)");
    assert!(update.run().unwrap_err().message().contains("run the statement again"));
    update.run().unwrap();
    assert_eq!(ask(&shell, "SELECT sum(seen) FROM t"), "2");
}
