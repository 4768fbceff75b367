//! The extension in the system's `sqlite3` shell.

use crate::support::{Place, Ran, run};
use std::process::Command;

fn loading(mut shell: Command) -> Command {
    let library = std::env::current_exe().unwrap().with_file_name("libperdure_sqlite");
    shell.args(["-bail", "-cmd", &format!(".load '{}'", library.display())]);
    shell
}

fn sqlite3(place: &Place, database: &str, script: &str) -> Ran {
    run(loading(place.program("sqlite3")).arg(database), script.as_bytes())
}

#[track_caller]
fn prints(place: &Place, database: &str, script: &str) -> String {
    let ran = sqlite3(place, database, script);
    assert_eq!((ran.code, &*ran.err), (Some(0), ""), "{script}");
    ran.out.trim_end().replace('\n', " ")
}

#[test]
fn the_stock_shell_reads_and_changes_what_the_command_made() {
    let place = Place::on_disk();
    let (table, column) = (r#""it's ""a""); DROP TABLE keep; --""#, r#""b"" TEXT, ""c""#);
    let create = format!(
        "CREATE TABLE keep (a); CREATE TABLE {table} ({column} 'INT), d' CHECK ({column} > 0), hidden hidden);
         CREATE UNIQUE INDEX \"i'\"\"\" ON {table} ({column}); INSERT INTO {table} VALUES ('1', 'x')"
    );
    place.change(&["sql", &create]);
    assert_eq!(place.ok(&["ls"]), "/it's \"a\"); DROP TABLE keep; --\n/keep");
    let script =
        format!("INSERT INTO {table} VALUES (2, 'y');\n.headers on\nSELECT * FROM {table};");
    assert_eq!(prints(&place, ":memory:", &script), "b\" TEXT, \"c|hidden 1|x 2|y");
    for (row, cause) in [("2, 0", "UNIQUE constraint failed"), ("0, 0", "CHECK constraint failed")]
    {
        let ran = sqlite3(&place, ":memory:", &format!("INSERT INTO {table} VALUES ({row});"));
        assert!(ran.err.contains(cause), "{ran:?}");
    }
    let (schema, copy) = (place.ok(&["sql", ".schema"]), Place::in_memory());
    copy.change(&["sql", &schema]);
    assert_eq!(copy.ok(&["sql", ".schema"]), schema);
}

#[test]
fn the_stock_shell_makes_tables_and_picks_its_store() {
    let place = Place::in_memory();
    let open = "SELECT perdure_open('other', 'timeout', 5);";
    let script = format!(
        "{open} CREATE VIRTUAL TABLE t USING perdure(id INTEGER PRIMARY KEY, a TEXT, UNIQUE (a, id));
         INSERT INTO t (a) VALUES (5);
         BEGIN; CREATE VIRTUAL TABLE undone USING perdure(a); ROLLBACK;
         INSERT INTO perdure_schema (sql) VALUES ('CREATE TABLE u (b)'), ('CREATE INDEX i ON t (a)');
         BEGIN; SELECT count(*) FROM u; INSERT INTO u SELECT a FROM t; COMMIT;"
    );
    assert_eq!(prints(&place, "own.db", &script), "0 0");
    assert_eq!(place.ok(&["--store", "other", "get", "/u"]), r#"[{"b":"5"}]"#);
    let script = format!("{open} SELECT * FROM t; DROP TABLE t; SELECT name FROM perdure_schema;");
    assert_eq!(prints(&place, "own.db", &script), "2 1|5 u");
    assert!(!place.store().exists());

    for (script, cause) in [
        ("SELECT perdure_open('other', 'readonly', 1); DELETE FROM u;", "opened read-only"),
        ("SELECT perdure_open('other', 'speed', 1);", "takes a store's path"),
        ("SELECT perdure_open('own.db');", "own.db"),
        (&format!("{open} BEGIN; SELECT * FROM u; {open}"), "while a transaction"),
        (
            &format!("{open} CREATE VIRTUAL TABLE temp.u USING perdure(b);"),
            "already exists in the store",
        ),
        ("CREATE VIEW v AS SELECT perdure_open('x'); SELECT * FROM v;", "unsafe use"),
    ] {
        let ran = sqlite3(&place, ":memory:", script);
        assert!(ran.code == Some(1) && ran.err.contains(cause), "{script}: {ran:?}");
    }
}

#[test]
fn the_border_with_sqlite_is_clean_under_valgrind() {
    let place = Place::in_memory();
    place.change(&["set", "/list", "", r#"[{"a": [1]}, {"a": 2}]"#]);
    place.change(&["sql", "CREATE TABLE t (a TEXT UNIQUE CHECK (a <> 'x'), b INT)"]);
    let script = "
        INSERT OR IGNORE INTO t VALUES (1, '2'), ('x', 3), (1, 4), (x'', 5), ('', 6);
        BEGIN; SELECT count(*) FROM t, list WHERE t.b IN ('2', 5); UPDATE t SET b = b + 1;
        INSERT INTO perdure_schema (sql) VALUES ('DROP TABLE t'), ('CREATE TABLE t (c)');
        INSERT INTO t VALUES (7); SELECT * FROM t; ROLLBACK;
        SELECT perdure_open(); SELECT sum(b) FROM t; BEGIN; SELECT max(a) FROM list;";
    let mut valgrind = place.program("valgrind");
    let leaks =
        ["--leak-check=full", "--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"];
    valgrind.args(["--quiet", "--error-exitcode=9"]).args(leaks).arg("sqlite3");
    let ran = run(&mut loading(valgrind), script.as_bytes());
    assert_eq!((ran.code, &*ran.out, &*ran.err), (Some(0), "4\n7\n2\n13\n[1]\n", ""));
}
