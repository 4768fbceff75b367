//! Tables of format 1 keep opening. A failure here means that existing ones do not: mend the code,
//! and leave the golden store alone.

use super::{ask, refused, shell};
use crate::golden::archive;
use crate::support::{Place, run};
use std::path::{Path, PathBuf};

/// What made `golden`, through `perdure sql`.
pub const SCRIPT: &str = "
    CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT COLLATE NOCASE UNIQUE,
                    n REAL NOT NULL ON CONFLICT IGNORE CHECK (n < 1e9), x);
    CREATE INDEX by_x ON t (x COLLATE RTRIM DESC, n);
    INSERT INTO t VALUES (-5, 'A' || char(0) || 'b', -1.5, 9007199254740993), (NULL, NULL, 0, x'00ff'),
                         (NULL, NULL, 2, 'pad  '), (NULL, '07', 3, NULL), (500, 'gone', 4, -129);
    DELETE FROM t WHERE id = 500;
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 80)
    INSERT INTO t SELECT 10 + i, 'É' || i, i, -i * i * i FROM n;
    CREATE TABLE pairs (a INT, b ANY, PRIMARY KEY (a, b DESC) ON CONFLICT REPLACE) STRICT, WITHOUT ROWID;
    INSERT INTO pairs VALUES (1, 'b'), (1, 0.25)";

fn here(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn golden() -> Place {
    let place = Place::in_memory();
    let copied =
        place.program("cp").arg("-r").arg(here("tests/cli/sql/golden")).arg("store").status();
    assert!(copied.unwrap().success());
    place
}

#[test]
fn golden_tables_are_read_and_changed() {
    let (old, new) = (golden(), Place::in_memory());
    new.change(&["sql", SCRIPT]);
    for place in [&old, &new] {
        assert!(place.ok(&["check"]).starts_with("ok"));
        let shell = shell(place);
        let queries =
            "SELECT id FROM t WHERE name = 'É7'; SELECT id FROM t WHERE name = CAST(7 AS INT);
                       SELECT n FROM t WHERE x > 0 ORDER BY x COLLATE RTRIM DESC";
        assert_eq!(ask(&shell, queries), "17 3 0.0 2.0 -1.5");
        refused(&shell, "INSERT INTO t (name, n) VALUES ('É80', 1)", "UNIQUE constraint failed");
        refused(&shell, "INSERT INTO t (n) VALUES (1e10)", "CHECK constraint failed");
        refused(&shell, "INSERT INTO pairs VALUES ('x', 1)", "cannot store TEXT");
        let changes = "INSERT INTO t (n) VALUES (NULL), (1); INSERT INTO pairs VALUES (1, 'b');
                       SELECT max(id), (SELECT count(*) FROM pairs) FROM t";
        assert_eq!(ask(&shell, changes), "502,2");
    }
    for command in [["get", "/t"], ["get", "/pairs"], ["sql", ".schema"]] {
        assert_eq!(old.ok(&command), new.ok(&command));
    }
}

#[test]
fn the_second_reader_reads_golden_tables_and_their_indexes() {
    let place = golden();
    // Debian's python3-xxhash serves the system's Python, which need not be first on the path.
    let python = Some("/usr/bin/python3").filter(|path| Path::new(path).exists());
    let mut reader = place.program(python.unwrap_or("python3"));
    let ran = run(reader.arg("-B").arg(here("../perdure/tests/format/reader")).arg("store"), b"");
    let report: serde_json::Value = serde_json::from_str(&ran.out).expect(&ran.err);
    for name in ["/t", "/pairs"] {
        assert_eq!(report["names"][name], place.json(&["get", name]));
    }
}

#[test]
#[ignore = "made golden data, which is frozen"]
fn generate() {
    let (place, golden) = (Place::in_memory(), here("tests/cli/sql/golden"));
    archive::refuse_if_frozen(&golden);
    place.change(&["sql", SCRIPT]);
    std::fs::create_dir(&golden).unwrap();
    let copied =
        place.program("cp").args(["-r", "store/meta", "store/objects"]).arg(golden).status();
    assert!(copied.unwrap().success());
}
