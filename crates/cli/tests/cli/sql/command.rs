//! `perdure sql`: its scripts, its prompt and what it prints.

use crate::support::{PROGRAM, Place, run};
use serde_json::json;

#[test]
fn rows_print_as_csv_or_json() {
    let place = Place::in_memory();
    let query = "SELECT NULL a, '' a, 'x,\"y\"' \"b c\", 1e300 d, 1e999 e, x'00ff' f, ? g, -1 h";
    let csv = "a,a,b c,d,e,f,g,h\n,\"\",\"x,\"\"y\"\"\",1e300,inf,X'00FF','); --,-1";
    assert_eq!(place.ok(&["sql", query, "'); --"]), csv);
    let row = json!({"a": null, "a:1": "", "b c": "x,\"y\"", "d": 1e300, "e": {"$float": "inf"},
                     "f": {"$bytes": "AP8="}, "g": -5, "h": -1});
    assert_eq!(place.json(&["sql", "--json", query, "-5"]), json!([row]));
    assert_eq!(place.ok(&["sql", "-- none\nSELECT 1 WHERE 0", "--json"]), "[]");
    assert_eq!(place.ok(&["sql", "--no-header", "SELECT 1; ; SELECT ';' -- ;"]), "1\n;");
    let values = [
        "sql",
        "--no-header",
        "SELECT quote(?), quote(?), quote(?), quote(?)",
        "2.5",
        "05",
        "1e3",
        "7",
    ];
    assert_eq!(place.ok(&values), "2.5,'05','1e3',7");
    assert_eq!(place.ok(&[&values[..], &["--text"]].concat()), "'2.5','05','1e3','7'");
    place.fails(&["sql", "SELECT ?", "1", "2"], "has 1 parameters, and 2 are given");
    place.fails(&["--store", "d.sock", "sql", "SELECT * FROM t"], "there is no daemon");
    place.fails(&["--store", "d.sock", "get", "/t"], "there is no daemon");
    place.fails(&["sql", "SELECT ?"], "has 1 parameters, and 0 are given");
    place.fails(&["sql", "SELECT * FROM t"], "no such table: t");
    place.fails(&["sql", "CREATE TABLE t (a DEFAULT 1)"], "DEFAULT");
    assert_eq!(place.run(&["sql", "--csv"]).code, Some(2));
    assert!(!place.store().exists());
    let missing = run(place.command(&["sql", "SELECT 1"]).env("PERDURE_SQLITE", "absent.so"), b"");
    assert!(missing.code == Some(1) && missing.err.contains("cannot load SQLite"), "{missing:?}");
}

#[test]
fn a_script_means_the_same_however_it_was_saved() {
    let script =
        "-- é;\nCREATE TABLE t (a);\nINSERT INTO t\nVALUES ('é\n;');\n\nSELECT hex(a) FROM t";
    let wide = format!("\u{feff}{script}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let narrow = [
        script.into(),
        script.replace('\n', "\r\n"),
        script.replace('\n', "\r"),
        format!("\u{feff}{script};\n"),
    ];
    for bytes in narrow.map(String::into_bytes).into_iter().chain([wide]) {
        let ran = run(&mut Place::in_memory().command(&["sql", "--no-header"]), &bytes);
        assert_eq!((ran.code, &*ran.out), (Some(0), "C3A90A3B\n"), "{}", ran.err);
    }
}

#[test]
fn a_script_stops_at_its_first_failure() {
    let place = Place::in_memory();
    let start = "CREATE TABLE IF NOT EXISTS t (a);\nBEGIN;\nINSERT INTO t VALUES (1);\n";
    let deep = format!("SELECT {}1;", "(".repeat(200_000));
    for (rest, cause) in [
        (&b"\n  SELEC 1;\nCOMMIT;"[..], "line 5: near \"SELEC\""),
        (b"", "had no COMMIT"),
        (b"SELECT '\xe9'; COMMIT;", "not UTF-8"),
        (b"SELECT 'open; COMMIT;", "unrecognized token"),
        (b".import x\nCOMMIT;", "line 4: there is no .import"),
        (deep.as_bytes(), "line 4: "),
    ] {
        let ran = run(&mut place.command(&["sql", "-"]), &[start.as_bytes(), rest].concat());
        assert!(ran.code == Some(1) && ran.err.contains(cause), "{ran:?}");
    }
    assert_eq!(place.ok(&["get", "/t"]), "[]");
}

#[test]
fn the_prompt_goes_on_after_a_failure() {
    let place = Place::in_memory();
    let typed = "CREATE TABLE t (a);\nSELEC;\nINSERT INTO t\nVALUES (6 * 7);\n.schema\nSELECT * FROM t;\n.quit\n";
    let mut terminal = place.program("script");
    terminal.args(["--quiet", "--return", "--command", &format!("'{PROGRAM}' sql"), "/dev/null"]);
    let ran = run(&mut terminal, typed.as_bytes());
    for shown in ["perdure> ", "...> ", "syntax error", "CREATE TABLE \"t\" (a);", "a\r\n42"] {
        assert!(ran.code == Some(0) && ran.out.contains(shown), "{shown}: {ran:?}");
    }
}
