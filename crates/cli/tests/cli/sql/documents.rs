//! Lists, maps and key-value stores as tables.

use super::{ask, refused, shell};
use crate::support::{Place, run};
use serde_json::json;

const ISO_CODES: &str = "/usr/share/iso-codes/json";

#[test]
fn a_join_of_two_imports_gives_what_python_computes() {
    let place = Place::on_disk();
    let [countries, regions] = [1, 2].map(|part| format!("{ISO_CODES}/iso_3166-{part}.json"));
    place.change(&["import", &countries, "/iso/countries"]);
    place.change(&["import", &regions, "/iso/regions"]);
    let query = r#"SELECT c.name AS country, c.official_name, r.name, r.parent
                   FROM "/iso/regions/3166-2" r JOIN "/iso/countries/3166-1" c
                   ON c.alpha_2 = substr(r.code, 1, 2) ORDER BY r.code"#;
    let program = r#"
import json, sys
countries, regions = (next(iter(json.load(open(path, "rb")).values())) for path in sys.argv[1:])
print(json.dumps([
    {"country": c["name"], "official_name": c.get("official_name"), "name": r["name"], "parent": r.get("parent")}
    for r in sorted(regions, key=lambda r: r["code"]) for c in countries if c["alpha_2"] == r["code"][:2]
]))"#;
    let python = run(place.program("python3").args(["-c", program, &countries, &regions]), b"");
    let expected: serde_json::Value = serde_json::from_str(&python.out).expect(&python.err);
    assert!(expected.as_array().unwrap().len() > 4000);
    assert!(place.json(&["sql", "--json", query]) == expected);
}

#[test]
fn records_are_changed_in_place_and_keep_their_types() {
    let place = Place::in_memory();
    place.write("c.csv", "name,zip\r\nOslo,0150\r\nBergen,5003\r\n");
    place.change(&["import", "c.csv", "/csv"]);
    let people = r#"{"ada": {"ok": true, "tags": ["a"], "big": 123456789012345678901234567890},
                     "bob": {"ok": false, "tags": {}, "Key": 1}}"#;
    place.change(&["set", "/people", "", people]);
    let shell = shell(&place);
    assert_eq!(ask(&shell, "SELECT rowid, * FROM csv WHERE zip > '1'"), "1,'Bergen','5003'");
    let nested = "SELECT \"key:1\", ok, json_array(tags), tags ->> 0 FROM people WHERE big > 0";
    assert_eq!(ask(&shell, nested), r#"'ada',1,'[[\"a\"]]','a'"#);
    ask(
        &shell,
        r#"UPDATE people SET ok = NOT ok, tags = json_insert(tags, '$[#]', 2), big = big;
           UPDATE people SET "key:1" = 'eve' WHERE "key:1" = 'bob';
           INSERT INTO people ("key:1", ok, tags, big) VALUES (7, 1, '[', '[]');
           INSERT INTO csv (name) VALUES ('Bodø'); DELETE FROM csv WHERE rowid = 0"#,
    );
    let expected = r#"{"ada":{"ok":false,"tags":["a",2],"big":123456789012345678901234567890},
        "eve":{"ok":true,"tags":{},"Key":1},"7":{"ok":true,"tags":"[","big":"[]"}}"#;
    assert_eq!(place.ok(&["get", "/people"]), expected.replace([' ', '\n'], ""));
    let cities = json!([{"name": "Bergen", "zip": "5003"}, {"name": "Bodø", "zip": null}]);
    assert_eq!(place.json(&["get", "/csv"]), cities);

    refused(&shell, "INSERT INTO people (\"key:1\") VALUES ('new'), ('ada')", "UNIQUE constraint");
    refused(&shell, "INSERT INTO people (ok) VALUES (1)", "NOT NULL constraint");
    assert_eq!(
        ask(&shell, "SELECT zip FROM csv WHERE name IN (SELECT 'BERGEN' COLLATE NOCASE)"),
        "'5003'"
    );
    refused(&shell, "UPDATE csv SET rowid = 9", "is a position");
    refused(&shell, "UPDATE csv SET name = CAST(x'ff' AS TEXT)", "UTF-8");
    refused(&shell, "CREATE INDEX i ON csv (zip)", "has no indexes");
    refused(&shell, "DROP TABLE csv", "perdure rm");
    refused(&shell, "SELECT * FROM \"/csv/0/name\"", "is no list or map");
    refused(&shell, "SELECT * FROM \"/csv/9\"", "no such table");
    refused(&shell, "SELECT * FROM cvs", "no such table: cvs: did you mean csv?");
    assert_eq!(ask(&shell, "SELECT count(*) FROM people"), "3");
    let odd = r#"INSERT INTO people ("key:1") VALUES ('07'); SELECT count(*) FROM people WHERE "key:1" = CAST(7 AS INT)"#;
    assert_eq!(ask(&shell, odd), "2");
}

#[test]
fn other_items_are_in_the_column_value_and_links_are_followed() {
    let place = Place::in_memory();
    place.change(&["set", "/far", "", r#"{"record": {"a": 1}, "gone": 1}"#]);
    place.change(&["set", "/list", "", r#"[5, {"a": 2}, [3]]"#]);
    place.change(&["link", "/list", "/-", "/far", "/record"]);
    let shell = shell(&place);
    assert_eq!(ask(&shell, "SELECT * FROM list"), "NULL,5 2,NULL NULL,'[3]' 1,NULL");
    refused(&shell, "UPDATE list SET a = 0", "not both");
    ask(&shell, "UPDATE list SET a = a + 10 WHERE a; UPDATE list SET value = 6 WHERE value = 5");
    assert_eq!(place.json(&["get", "/list"]), json!([6, {"a": 12}, [3], {"a": 11}]));
    assert_eq!(ask(&shell, "SELECT * FROM \"/far/record\""), "'a',11");

    place.change(&["link", "/list", "/-", "/nowhere", "--late", "--allow-missing"]);
    assert_eq!(ask(&super::shell(&place), "SELECT a FROM list WHERE rowid = 1"), "12");
    refused(&shell, "SELECT a FROM list", "/nowhere");
    place.change(&["set", "/list", "", r#"[{"b": 1}]"#]);
    assert_eq!(ask(&shell, "SELECT * FROM list"), "1");
    place.change(&["set", "/list", "/0/c", "2"]);
    assert_eq!(ask(&shell, "SELECT c FROM list"), "2");
}

#[test]
fn names_that_differ_only_in_case_are_not_mixed_up() {
    let place = Place::in_memory();
    place.change(&["set", "/a", "", r#"{"x": [1], "X": [2]}"#]);
    place.change(&["set", "/b", "", "[3]"]);
    place.change(&["set", "/B", "", "[4]"]);
    let shell = shell(&place);
    refused(&shell, "SELECT * FROM b", "SQL cannot tell");
    refused(&shell, "SELECT * FROM \"/a/x\"", "SQL cannot tell");
    let exact = "CREATE VIRTUAL TABLE temp.t USING perdure('/B'); SELECT * FROM t; DROP TABLE t";
    assert_eq!(ask(&shell, &format!("{exact}; SELECT * FROM \"id:{}\"", place.id("/b"))), "4 3");
    assert_eq!(place.ok(&["get", "/B"]), "[4]");
}

#[test]
fn a_key_value_store_is_a_table() {
    let place = Place::in_memory();
    place.change(&["kv", "put", "/kv", "apple", "red"]);
    let shell = shell(&place);
    let fill = "INSERT INTO kv SELECT printf('%03d', i), i FROM n";
    ask(&shell, &format!("{} {fill}; INSERT INTO kv VALUES (x'ff', x'fe')", super::numbers(100)));
    for (query, expected) in [
        ("SELECT * FROM kv WHERE key > 'a'", "'apple','red' '\\xff',x'\\xfe'"),
        ("SELECT value FROM kv WHERE key IN ('007', '9', '003') ORDER BY key DESC", "'7' '3'"),
        ("SELECT count(*), max(value) FROM kv WHERE key > '010' AND key < '099'", "88,'98'"),
        ("SELECT value FROM kv WHERE key <= '090' ORDER BY key DESC LIMIT 1 OFFSET 50", "'40'"),
        ("SELECT value FROM kv WHERE key = CAST(5 AS INT)", "'5'"),
        ("SELECT key FROM kv ORDER BY value LIMIT 3", "'001' '010' '100'"),
    ] {
        assert_eq!(ask(&shell, query), expected, "{query}");
    }
    refused(&shell, "UPDATE kv SET key = '002' WHERE key = '001'", "UNIQUE constraint");
    refused(&shell, "UPDATE kv SET value = nullif(value || '!', '50!')", "NOT NULL constraint");
    ask(
        &shell,
        "DELETE FROM kv WHERE key > '003'; UPDATE OR REPLACE kv SET key = '002' WHERE key = '001';
         UPDATE kv SET value = value || '!' WHERE key = '003'",
    );
    assert_eq!(place.ok(&["kv", "scan", "/kv"]), "002\t1\n003\t3!");
}
