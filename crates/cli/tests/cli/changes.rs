//! `get`, `set`, `unset`, `link`, `ls`, `mv` and `rm`.

use crate::support::{Place, run};
use serde_json::json;

#[test]
fn values_are_set_read_and_unset() {
    let place = Place::on_disk();
    place.change(&["set", "/d/a", "", r#"{"z": [], "a/b": {"~": "two\nlines"}}"#]);
    let numbers = ["-5", "-0.0015", "-1e-300", "-123456789012345678901234567890"];
    for number in numbers {
        place.change(&["set", "/d/a", "/z/-", number]);
    }
    assert_eq!(place.ok(&["get", "/d/a", "/z"]), format!("[{}]", numbers.join(",")));
    let ran = run(&mut place.command(&["set", "/d/a", "/z", "-"]), "\u{feff}[1, 2]\n".as_bytes());
    assert_eq!(ran.code, Some(0));
    place.change(&["unset", "/d/a", "/z/0"]);
    assert_eq!(place.ok(&["get", "/d/a"]), r#"{"z":[2],"a/b":{"~":"two\nlines"}}"#);
    assert_eq!(place.ok(&["get", "/d/a", "/a~1b/~0", "--raw"]), "two\nlines");
    assert_eq!(place.ok(&["get", "/d/a", "/z", "--raw", "--pretty"]), "[\n  2\n]");
    let id = format!("{:?}", place.id("/d/a"));
    assert_eq!(place.json(&["get", &id, "--depth", "1"])["z"], json!({"$ref": format!("{id}#/z")}));

    place.fails(&["get", "/absent"], "nothing is named /absent");
    place.fails(&["get", "/d/a", "/y", "--raw"], "no key \"y\"");
    place.fails(&["get", "/d/a", "z"], "not a JSON Pointer");
    place.fails(&["get", "/d"], "perdure inspect");
    place.fails(&["set", "/d/a", "/y/x", "1"], "no key \"y\"");
    place.fails(&["set", "/d/a", "/y", "Oslo"], "'\"Oslo\"'");
    place.fails(&["unset", "/d/a", "/z/1"], "has 1 items");
    assert_eq!(place.ok(&["check"]), "ok: 3 objects");
}

#[test]
fn after_a_replacement_a_late_link_gives_the_new_and_a_link_by_id_the_old() {
    let place = Place::on_disk();
    place.change(&["set", "/target", "", r#"{"version": [1]}"#]);
    place.change(&["set", "/holder", "", "{}"]);
    place.change(&["link", "/holder", "/id", "/target", "/version"]);
    place.change(&["link", "/holder", "/late", "/target", "/version", "--late"]);
    place.change(&["set", "/holder", "/id/-", "1"]);
    assert_eq!(place.ok(&["get", "/target"]), r#"{"version":[1,1]}"#);
    place.write("new.json", r#"{"version": [2]}"#);
    place.fails(&["import", "new.json", "/target"], "--replace");
    place.change(&["import", "new.json", "/target", "--replace"]);
    assert_eq!(place.ok(&["get", "/holder"]), r#"{"id":[1,1],"late":[2]}"#);

    place.change(&["rm", "/target"]);
    place.fails(&["get", "/holder"], "late link to /target");
    place.ok(&["check"]);
    place.change(&["unset", "/holder", "/late"]);
    assert_eq!(place.ok(&["get", "/holder"]), r#"{"id":[1,1]}"#);
}

#[test]
fn a_link_needs_its_target_and_spares_an_existing_name() {
    let place = Place::in_memory();
    place.change(&["set", "/a", "", r#"{"x": 1}"#]);
    place.fails(&["link", "/a", "/b", "/b"], "nothing is named /b");
    place.fails(&["link", "/a", "/b", "/b", "--late"], "--allow-missing");
    place.fails(&["link", "/a", "/x", "/a", "/x", "--late"], "to itself");
    assert_eq!(place.ok(&["get", "/a"]), r#"{"x":1}"#);
    place.change(&["link", "/a", "/b", "/b", "--late", "--allow-missing"]);
    place.change(&["set", "/b", "", "2"]);
    assert_eq!(place.ok(&["get", "/a", "/b"]), "2");
    place.fails(&["link", "/b", "", "/a", "/x"], "--replace");
    place.change(&["link", "/b", "", "/a", "/x", "--replace"]);
    assert_eq!(place.ok(&["get", "/a", "/b"]), "1");
}

#[test]
fn a_cycle_prints_as_a_reference() {
    let place = Place::in_memory();
    place.change(&["set", "/a", "", r#"{"inner": {}}"#]);
    place.change(&["set", "/b", "", "{}"]);
    place.change(&["link", "/a", "/inner/b", "/b"]);
    place.change(&["link", "/b", "/back", "/a", "/inner"]);
    place.change(&["link", "/a", "/self", "/a"]);
    let to = |pointer| json!({"$ref": format!("{:?}#{pointer}", place.id("/a"))});
    let expected = json!({"inner": {"b": {"back": to("/inner")}}, "self": to("")});
    assert_eq!(place.json(&["get", "/a"]), expected);
    place.ok(&["check"]);
    assert_eq!(
        place.json(&["inspect", "/a", "--dot", "--json"])["edges"].as_array().unwrap().len(),
        2
    );
}

#[test]
fn links_that_multiply_stop_at_the_limit() {
    let place = Place::in_memory();
    let doubled = place.open().write(|tx| {
        tx.put("/a", "", &vec![Vec::<u8>::new(); 60])?;
        (0..118).try_for_each(|n| {
            tx.link("/a", &format!("/{}/-", n / 2), "/a", &format!("/{}", n / 2 + 1))
        })
    });
    doubled.unwrap();
    place.fails(&["get", "/a", "--max-expansion", "100000"], "--max-expansion");
    place.fails(&["get", "/a", "/47", "--max-expansion", "0"], "--max-expansion");
    assert_eq!(place.ok(&["get", "/a", "/47"]).matches("[]").count(), 1 << 12);
    assert!(place.ok(&["inspect", "/a"]).contains("--limit"));
    place.ok(&["check"]);
}

#[test]
fn names_are_listed_moved_and_removed() {
    let place = Place::in_memory();
    for (value, name) in ["/z", "/d/e/f", "/d/b", "/d/a"].iter().enumerate() {
        place.change(&["set", name, "", &value.to_string()]);
    }
    assert_eq!(place.ok(&["ls"]), "/d\n/z");
    assert_eq!(place.ok(&["ls", "/d"]), "/d/a\n/d/b\n/d/e");
    let id = format!("{:?}", place.id("/d/e/f"));
    let listed = json!([{"name": "/d/e/f", "id": id, "is_directory": false}]);
    assert_eq!(place.json(&["ls", "/d/e", "--json"]), listed);
    assert_eq!(place.ok(&["ls", "-l", "/d/e"]), format!("{id}  /d/e/f"));
    place.fails(&["ls", "/absent"], "nothing is named");

    place.fails(&["mv", "/z", "/d/a"], "--replace");
    place.change(&["mv", "/z", "/d/a", "--replace"]);
    place.fails(&["mv", "/d", "/d/e/g"], "into itself");
    place.change(&["mv", "/d", "/new/d"]);
    assert_eq!(place.ok(&["get", "/new/d/a"]), "0");

    place.fails(&["rm", "/z"], "nothing is named");
    place.fails(&["rm", "/new/d/e"], "-r");
    place.change(&["rm", "new/d/e/f"]);
    place.fails(&["rm", "/new/d/e"], "-r");
    place.fails(&["rm", "-r", "/"], "top directory");
    place.change(&["rm", "-r", "/new"]);
    assert_eq!(place.ok(&["ls"]), "");
    place.ok(&["check"]);
}

#[test]
fn making_a_document_spares_other_kinds_of_object() {
    let place = Place::in_memory();
    place.change(&["kv", "put", "/codes", "no", "Norway"]);
    place.change(&["sql", "CREATE TABLE visits (city)"]);
    place.change(&["fs", "create", "/work"]);
    for name in ["/codes", "/visits", "/work"] {
        let before = place.id(name);
        place.fails(&["set", name, "", "1"], "pass --replace");
        assert_eq!(place.id(name), before);
        place.change(&["set", name, "", "1", "--replace"]);
        place.change(&["set", name, "", "2"]);
        assert_eq!(place.ok(&["get", name]), "2");
    }
}
