//! Making tables, what is refused, and reading them with no SQL.

use super::{ask, numbers, refused, shell};
use crate::support::Place;
use perdure::{ErrorKind, doc::Value, table::Table};
use serde_json::json;
use std::time::Duration;

#[test]
fn what_virtual_tables_cannot_do_is_refused_by_name() {
    let place = Place::in_memory();
    let shell = shell(&place);
    ask(&shell, "CREATE TABLE t (a INTEGER PRIMARY KEY, b DEFAULT NULL)");
    for (sql, name) in [
        ("CREATE TABLE u (a DEFAULT 5)", "DEFAULT is not supported"),
        ("CREATE TABLE u (a REFERENCES t)", "FOREIGN KEY is not supported"),
        ("CREATE TABLE u (a, b AS (a + 1))", "generated column is not supported"),
        ("CREATE TABLE u (a UNIQUE ON CONFLICT FAIL)", "ON CONFLICT FAIL in a definition is not"),
        ("CREATE TABLE u (a, UNIQUE (a) ON CONFLICT ROLLBACK)", "ON CONFLICT ROLLBACK in a"),
        ("CREATE TABLE u (a COLLATE french)", "no such collation sequence: french"),
        ("CREATE INDEX i ON t (b) WHERE b > 0", "partial index is not supported"),
        ("CREATE INDEX i ON t (b + 1)", "index on an expression is not supported"),
        ("ALTER TABLE t ADD c", "ALTER TABLE is not supported"),
        ("CREATE VIEW v AS SELECT 1", "CREATE VIEW is not supported"),
        ("CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END", "CREATE TRIGGER is not"),
        ("CREATE TEMP TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END", "triggers on virtual"),
        ("INSERT INTO t VALUES (1, 1) ON CONFLICT DO NOTHING", "UPSERT not implemented"),
        ("INSERT INTO t (b) VALUES (1) RETURNING a", "RETURNING is not supported"),
        ("UPDATE t SET b = 1 RETURNING a", "RETURNING is not available"),
        ("DELETE FROM t RETURNING a", "RETURNING is not available"),
        ("CREATE TABLE json_each (a)", "SQLite has a use for the name"),
        ("CREATE TABLE \"a/../b\" (a)", "is not a name"),
        ("CREATE TABLE T (a)", "table T already exists"),
        ("CREATE TABLE u (a,)", "syntax error"),
        ("DROP TABLE u", "no such table: u"),
    ] {
        refused(&shell, sql, name);
    }
    assert_eq!((&*place.ok(&["ls"]), &*ask(&shell, "SELECT count(*) FROM t")), ("/t", "0"));
}

#[test]
fn strict_tables_and_rowids_are_as_in_sqlite() {
    let place = Place::in_memory();
    let shell = shell(&place);
    ask(
        &shell,
        "CREATE TABLE s (a INT, b ANY, c TEXT) STRICT; CREATE TABLE r (a CHECK (rowid <> 3))",
    );
    assert_eq!(ask(&shell, "INSERT INTO s VALUES ('1', '1', 1); SELECT * FROM s"), "1,'1','1'");
    refused(&shell, "INSERT OR IGNORE INTO s (a) VALUES ('x')", "cannot store TEXT value in INT");
    assert_eq!(ask(&shell, "INSERT INTO r VALUES (7), (8); SELECT last_insert_rowid()"), "2");
    refused(&shell, "INSERT INTO r VALUES (9)", "CHECK constraint failed: rowid <> 3");
    let last = "(rowid, a) VALUES (9223372036854775807, 0), (NULL, 1)";
    assert_eq!(ask(&shell, &format!("INSERT INTO r {last}; SELECT count(*) FROM r")), "4");
    ask(&shell, "CREATE TABLE c (id INTEGER PRIMARY KEY AUTOINCREMENT, a)");
    refused(&shell, &format!("INSERT INTO c {last}"), "no rowid left");
}

#[test]
fn definitions_roll_back_and_are_seen_by_others() {
    let place = Place::on_disk();
    let (one, other) = (shell(&place), shell(&place));
    ask(&one, "CREATE TABLE t (a); INSERT INTO t VALUES (1); CREATE INDEX i ON t (a)");
    assert_eq!(ask(&other, "SELECT * FROM t"), "1");
    let replace = "DROP TABLE t; CREATE TABLE t (b, c); INSERT INTO t (c) VALUES (2)";
    assert_eq!(ask(&one, &format!("BEGIN; {replace}; SELECT * FROM t; ROLLBACK")), "NULL,2");
    assert_eq!(ask(&one, "SELECT * FROM t; SELECT name FROM perdure_schema"), "1 't' 'i'");
    ask(&one, &format!("BEGIN; SAVEPOINT p; {replace}; ROLLBACK TO p; {replace}; COMMIT"));
    assert_eq!(ask(&other, "SELECT c FROM t; SELECT * FROM \"/T\""), "2 NULL,2");

    ask(
        &one,
        "CREATE TABLE u AS SELECT c, c + 1 AS d FROM t; CREATE TABLE IF NOT EXISTS u AS SELECT 5",
    );
    refused(&one, "CREATE TABLE v AS SELECT abs(-9223372036854775807 - c / 2) FROM t", "overflow");
    ask(
        &one,
        "CREATE INDEX i ON t (c); CREATE INDEX i ON u (c); CREATE INDEX IF NOT EXISTS i ON u (d)",
    );
    refused(&other, "DROP INDEX i", "write DROP INDEX \"/t\".\"i\"");
    assert_eq!(ask(&other, "DROP INDEX t.i; DROP INDEX i; DROP TABLE t; SELECT * FROM u"), "2,3");
    refused(&one, "SELECT * FROM t", "no such table: t");
    assert_eq!(place.ok(&["ls"]), "/u");
}

#[test]
fn temporary_and_attached_tables_are_sqlites_own() {
    let place = Place::in_memory();
    let file = place.path().join("old.db");
    let script = format!(
        "ATTACH '{}' AS old; CREATE TABLE old.t (a DEFAULT 4); INSERT INTO old.t DEFAULT VALUES;
         CREATE INDEX old.i ON t (a); DROP INDEX i; CREATE TABLE ours AS SELECT * FROM old.t;
         CREATE TEMP VIEW v AS SELECT a + 1 FROM ours; SELECT * FROM v",
        file.display()
    );
    let shell = shell(&place);
    assert_eq!((&*ask(&shell, &script), &*place.ok(&["ls"])), ("5", "/ours"));
    ask(&shell, "CREATE TABLE t AS SELECT * FROM old.t; DELETE FROM main.t");
    refused(&shell, "DELETE FROM t", "write old.t or main.t");
    refused(&shell, "DROP TABLE t", "write old.t or main.t");
    refused(&shell, "DELETE FROM old.ours", "no such table: old.ours");
    ask(&shell, "CREATE TRIGGER old.g AFTER DELETE ON t BEGIN DELETE FROM perdure_schema; END");
    refused(&shell, "DELETE FROM old.t", "unsafe use of virtual table");
    assert_eq!(ask(&shell, "SELECT * FROM old.t; DETACH old; SELECT count(*) FROM t"), "4 0");
}

#[test]
fn a_table_under_two_names_is_one_table() {
    let place = Place::in_memory();
    let (shell, other) = (shell(&place), super::shell_that_waits(&place, Duration::ZERO));
    let alias = "CREATE VIRTUAL TABLE temp.v USING perdure('t')";
    ask(&shell, "CREATE TABLE t (a); CREATE TABLE u (a)");
    for script in [
        format!("BEGIN; {alias}; INSERT INTO v VALUES (1); INSERT INTO u VALUES (0); COMMIT"),
        "BEGIN; INSERT INTO v VALUES (2); DROP TABLE v; COMMIT".into(),
        format!("BEGIN; SAVEPOINT p; {alias}; INSERT INTO v VALUES (0); ROLLBACK TO p; COMMIT"),
        format!("{alias}; BEGIN; INSERT INTO v VALUES (0); DROP TABLE v; ROLLBACK"),
        "BEGIN; INSERT INTO t SELECT a + 2 FROM t; UPDATE \"/t\" SET a = a + (SELECT 0 FROM t); COMMIT".into(),
    ] {
        ask(&shell, &script);
        assert_eq!(ask(&other, "SELECT min(a) FROM t"), "1", "{script}");
    }
    refused(&shell, "INSERT INTO t SELECT * FROM v", "reads it by another name");
    assert_eq!(ask(&other, "SELECT a FROM t"), "1 2 3 4");
}

#[test]
fn rows_are_read_with_no_sql() {
    let place = Place::in_memory();
    ask(
        &shell(&place),
        "CREATE TABLE t (land TEXT COLLATE NOCASE, n INT, x, PRIMARY KEY (land, n DESC));
         INSERT INTO t VALUES ('no', 2, 0.5), ('se', -300, x'ff'), ('no', 1, NULL);
         CREATE TABLE plain (id INTEGER PRIMARY KEY); INSERT INTO plain VALUES (7)",
    );
    let second = json!({"land": "se", "n": -300, "x": {"$bytes": "/w=="}});
    assert_eq!(place.json(&["get", "/t"])[1], second);
    assert_eq!(
        place.json(&["get", "/t", "--pretty"]),
        place.json(&["sql", "--json", "SELECT * FROM t"])
    );
    assert_eq!(place.ok(&["get", "/t", "/2/land", "--raw"]), "no");
    let reference = format!("id:{}#/2", place.id("/t"));
    assert_eq!(place.json(&["get", "/t", "--depth", "1"])[2], json!({"$ref": reference}));
    place.fails(&["get", "/t", "/3"], "has 3 rows");
    place.fails(&["get", "/t", "/0/y"], "no column \"y\"");

    let read = place.open().read(|tx| {
        let (table, plain) = (Table::open(tx, "/t")?, Table::open(tx, "plain")?);
        assert_eq!((table.columns(tx)?, table.len(tx)?), (vec!["land", "n", "x"], 3));
        let row = table.find(tx, &[Value::Str("NO"), Value::Float(2.0)])?.unwrap();
        assert!(row.rowid() == 1 && matches!(row.get("X")?, Value::Float(0.5)));
        assert!(table.find(tx, &[Value::Str("no"), Value::Int(3)])?.is_none());
        assert_eq!(table.find(tx, &[]).err().map(|it| it.kind()), Some(ErrorKind::InvalidInput));
        assert_eq!(plain.find(tx, &[Value::Int(7)])?.map(|row| row.rowid()), Some(7));
        table.range(tx, 2..)?.rev().map(|row| Ok(row?.get("n")?.as_i64())).collect()
    });
    assert_eq!(read, Ok(vec![Some(1), Some(-300)]));
}

#[test]
fn upkeep_keeps_tables_whole_and_frees_dropped_ones() {
    let place = Place::on_disk();
    let fill = format!(
        "CREATE TABLE t (a TEXT UNIQUE, b); {} INSERT INTO t SELECT i, zeroblob(i % 700) FROM n;
         CREATE INDEX i ON t (b); DELETE FROM t WHERE a % 3 = 0; UPDATE t SET b = a || a WHERE a % 3 = 1",
        numbers(3000)
    );
    place.change(&["sql", &fill]);
    assert!(place.ok(&["gc"]).contains("0 objects, 0 values"));
    place.change(&["cp", "/t", "/copy"]);
    place.change(&["pack", "/t", "t.pack"]);
    place.change(&["unpack", "t.pack", "/unpacked"]);
    place.change(&["mv", "/t", "/moved"]);
    for table in ["copy", "unpacked", "moved"] {
        let query = format!("DELETE FROM {table} WHERE b = '44'; SELECT count(*) FROM {table}");
        assert_eq!(place.ok(&["sql", "--no-header", &query]), "1999");
    }
    assert!(place.ok(&["inspect", "/copy"]).contains("SqlTable"));
    place.change(&["sql", "DROP TABLE copy"]);
    assert!(
        place.ok(&["gc"]).contains("1 object, 0 values") && place.ok(&["check"]).starts_with("ok")
    );
}
