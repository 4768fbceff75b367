//! `inspect`, `status`, and what `check` makes of lifetimes and pointers.

use crate::fuzz::specimens::{self, Item};
use crate::support::Place;
use perdure::{Lifetime, Ptr};
use serde_json::json;
use std::fs;

#[test]
fn inspect_shows_typed_objects_that_the_program_has_never_heard_of() {
    let place = Place::on_disk();
    specimens::typed(&place.open()).unwrap();
    let shown = place.ok(&["inspect", "/typed", "--limit", "1000000"]);
    let squeezed = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "root Everything @",
        "late rw 1 /other",
        "+0 next Ptr<Item>",
        "+8 Label.0 PString",
        "letter: 'é', number: -3,",
        "title: \"a title too long to lie in place\"",
        "Circle { radius: 1.5, is_filled: true, }",
        "late: -> late \"/other\"",
        "label: \"reached by a pointer alone\"",
    ] {
        assert!(squeezed.contains(part), "{part} is not in\n{shown}");
    }
    let report = place.json(&["inspect", "/typed", "--json", "--limit", "50"]);
    assert_eq!(report["contents"].as_str().unwrap().len(), 50);
    assert_eq!((&report["contents_are_cut"], &report["damage"]), (&json!(true), &json!(null)));
    assert_eq!(
        report["size_bytes"],
        fs::metadata(place.file_of(place.id("/typed"))).unwrap().len()
    );
    place.ok(&["check"]);
}

#[test]
fn only_pointers_in_use_keep_an_object_alive() {
    let place = Place::on_disk();
    place.change(&["set", "/kept", "", "[1]"]);
    place.change(&["set", "/d/\"holder\"", "", "{}"]);
    place.change(&["link", "/d/\"holder\"", "/link", "/kept"]);
    let (kept, holder) = (format!("{:?}", place.id("/kept")), place.id("/d/\"holder\""));
    place.change(&["rm", "/kept"]);
    let why = format!("/d/\"holder\" is the name of {holder:?}\n  which points to {kept}");
    assert_eq!(place.ok(&["inspect", &kept, "--why"]), why);
    let dot = place.ok(&["inspect", "/", "--dot"]);
    assert!(dot.contains(&format!("\"{holder:?}\" -> \"{kept}\"")), "{dot}");
    assert!(dot.contains(r#"label="\"holder\"""#), "{dot}");
    let space = || {
        let status = place.json(&["status", "--json"]);
        ["live_bytes", "reclaimable_bytes"].map(|key| status[key].as_u64().unwrap())
    };
    assert_eq!(space(), [4 * 4096, 0]);

    place.change(&["unset", "/d/\"holder\"", "/link"]);
    assert_eq!(space(), [3 * 4096, 4096]);
    assert_eq!(place.json(&["inspect", &kept, "--why", "--json"])["is_alive"], false);
    assert_eq!(place.json(&["inspect", "/d/\"holder\"", "--json"])["fot"][0]["pointers"], 0);
    place.fails(&["inspect", &format!("id:{}", "0".repeat(32)), "--why"], "no object");
}

#[test]
fn an_object_whose_time_was_up_is_not_missing_but_a_deleted_one_is() {
    let place = Place::in_memory();
    let store = place.open();
    let made = store.write(|tx| {
        let holder = tx.create("/holder", [Ptr::<u64>::null(), Ptr::null()])?;
        let owner = tx.create("/owner", 0u64)?.object();
        let tied = tx.create_object(Lifetime::TiedTo(owner))?;
        tx.bind("/tied", tied)?;
        let tied = tx.set_root(tied, 1u64)?;
        let plain = tx.create_object(Lifetime::Persistent)?;
        let plain = tx.set_root(plain, 2u64)?;
        tx.point(holder.get(0).unwrap(), tied)?;
        tx.point(holder.get(1).unwrap(), plain).map(|()| (owner, plain.object()))
    });
    let (owner, plain) = made.unwrap();
    store.write(|tx| tx.delete_object(owner).and_then(|()| tx.remove("/owner"))).unwrap();
    assert!(place.ok(&["check"]).contains("with no checksum"));
    assert_eq!(place.json(&["check", "--json"])["without_checksum"], 1);

    store.write(|tx| tx.delete_object(plain)).unwrap();
    let ran = place.run(&["check"]);
    assert_eq!((ran.code, &*ran.err), (Some(1), "perdure: 1 object missing\n"));
    assert!(ran.out.starts_with(&format!("missing {plain:?}")), "{ran:?}");
}

#[test]
fn a_pointer_to_a_freed_value_is_damage() {
    let place = Place::on_disk();
    let dangling = place.open().write(|tx| {
        let first = tx.create("/list", Item::default())?;
        let second = tx.alloc(first.object(), Item::default())?;
        tx.point(first.at(|item| &item.next), second)?;
        tx.free(second)
    });
    dangling.unwrap();
    let ran = place.run(&["check"]);
    assert!(ran.out.starts_with("damaged /list:") && ran.out.contains("no value is"), "{ran:?}");
    let ran = place.run(&["inspect", "/list"]);
    assert!(ran.code == Some(1) && ran.out.contains("next: -> @"), "{ran:?}");
}
