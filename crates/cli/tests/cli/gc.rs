//! `gc` and `inspect --leaks`, with the library's user in another process.

use crate::support::Place;
use serde_json::json;
use std::fs;

#[test]
fn gc_spares_what_another_process_holds_and_reports_it() {
    let place = Place::on_disk();
    place.fails(&["gc"], "there is no store");
    place.change(&["set", "/a", "", "[1]"]);
    let hold = place.open().read(|tx| tx.hold(tx.lookup("/a")?)).unwrap();
    place.change(&["rm", "/a"]);
    assert!(place.ok(&["gc"]).contains("1 object with no name, in use"));
    assert_eq!(place.ok(&["get", &format!("{:?}", hold.object()), "/0"]), "1");
    drop(hold);
    let report = place.json(&["gc", "--json"]);
    assert_eq!((&report["objects_freed"], &report["bytes_returned"]), (&json!(1), &json!(4096)));
}

#[test]
fn damage_stops_gc_until_its_name_is_removed() {
    let place = Place::on_disk();
    for name in ["/damaged", "/unnamed"] {
        place.change(&["set", name, "", "[1]"]);
    }
    let [damaged, unnamed] = ["/damaged", "/unnamed"].map(|name| place.file_of(place.id(name)));
    place.change(&["rm", "/unnamed"]);
    fs::write(&damaged, [7; 4096]).unwrap();
    let ran = place.run(&["gc"]);
    assert!(ran.code == Some(1) && ran.err.contains("is damaged") && unnamed.exists(), "{ran:?}");
    place.change(&["rm", "/damaged"]);
    assert_eq!(place.json(&["gc", "--json"])["objects_freed"], 2);
    assert!(!damaged.exists() && !unnamed.exists());
}

#[test]
fn inspect_lists_leaks() {
    let place = Place::in_memory();
    let made = place.open().write(|tx| {
        let object = tx.create("/typed", 1u64)?.object();
        tx.alloc(object, 2u32)
    });
    made.unwrap();
    assert_eq!(place.json(&["inspect", "/typed", "--leaks", "--json"])[0]["type"], "u32");
    assert!(place.ok(&["inspect", "/typed", "--leaks"]).contains("\n1 leak, "));
}
