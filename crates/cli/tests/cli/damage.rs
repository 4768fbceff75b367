//! Files that were damaged from outside.

use crate::support::Place;
use perdure::{ObjectId, Options};
use perdure_format::header;
use serde_json::{Value, json};
use std::{fs, os::unix::fs::FileExt, path::Path};

const TEXT: &str = "a string that lies in an allocation of its own";

/// `/holder` links to `/victim`, and `/bystander` has nothing to do with either.
fn small_store(place: Place) -> Place {
    place.change(&["set", "/victim", "", &json!({"text": TEXT, "list": [1, 2]}).to_string()]);
    place.change(&["set", "/bystander", "", "[true]"]);
    place.change(&["set", "/holder", "", r#"{"own": 1}"#]);
    place.change(&["link", "/holder", "/link", "/victim", "/list"]);
    place
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn find(bytes: &[u8], part: &[u8]) -> usize {
    bytes.windows(part.len()).position(|window| window == part).unwrap()
}

fn problems(place: &Place) -> Vec<Value> {
    let ran = place.run(&["check", "--json"]);
    assert_eq!(ran.code, Some(1), "{ran:?}");
    serde_json::from_str::<Value>(&ran.out).unwrap()["problems"].as_array().unwrap().clone()
}

#[test]
fn a_ruined_object_is_named_and_the_others_stay_usable() {
    type Ruin = fn(&Path);
    let ruins: [(Ruin, &str, &str); 6] = [
        (|file| edit(file, |bytes| bytes.truncate(1000)), "damaged", "only 1000 bytes"),
        (|file| edit(file, Vec::clear), "damaged", "only 0 bytes"),
        (|file| edit(file, |bytes| bytes.fill(0)), "damaged", "header is missing"),
        (|file| edit(file, |bytes| bytes[768..].fill(0)), "damaged", "damaged"),
        (|file| edit(file, |bytes| bytes[8] += 1), "unchecked", "upgrade Perdure"),
        (|file| fs::remove_file(file).unwrap(), "missing", "missing"),
    ];
    for (ruin, kind, cause) in ruins {
        for place in [Place::on_disk(), Place::in_memory()].map(small_store) {
            let victim = place.id("/victim");
            ruin(&place.file_of(victim));
            let [problem] = &problems(&place)[..] else { panic!("{:?}", problems(&place)) };
            assert_eq!(problem["id"], format!("{victim:?}"));
            assert_eq!((&problem["names"], &problem["kind"]), (&json!(["/victim"]), &json!(kind)));
            place.fails(&["get", "/victim"], cause);
            place.fails(&["set", "/victim", "/text", "1"], cause);
            place.fails(&["get", "/holder", "/link"], &victim.to_string());
            assert_eq!(place.run(&["inspect", "/victim"]).code, Some(1));

            assert_eq!(place.ok(&["get", "/holder", "/own"]), "1");
            place.change(&["set", "/bystander", "/-", "false"]);
            assert_eq!(place.ok(&["get", "/bystander"]), "[true,false]");
            assert_eq!(place.ok(&["ls"]), "/bystander\n/holder\n/victim");
            place.ok(&["status"]);
            place.change(&["unset", "/holder", "/link"]);
            place.change(&["rm", "/victim"]);
        }
    }
}

#[test]
fn a_flipped_bit_in_a_string_is_found_even_after_later_commits() {
    let place = small_store(Place::on_disk());
    edit(&place.file_of(place.id("/victim")), |bytes| {
        let at = find(bytes, TEXT.as_bytes());
        bytes[at] ^= 2;
    });
    fs::remove_file(place.file_of(place.id("/bystander"))).unwrap();
    for _ in 0..2 {
        let ran = place.run(&["check"]);
        assert_eq!(ran.err, "perdure: 1 object damaged, 1 object missing\n");
        assert!(ran.out.contains("damaged /victim:") && ran.out.contains("missing /bystander:"));
        place.change(&["set", "/victim", "/list/-", "3"]);
    }
}

fn change_every_byte(place: &Place) {
    let ids = ["/", "/victim", "/holder", "/bystander"].map(|name| place.id(name));
    let mut random = fastrand::Rng::with_seed(1);
    for id in ids {
        let (other, value) = if id == ids[3] { (ids[2], "/own") } else { (ids[3], "/0") };
        let file = fs::File::options().write(true).open(place.file_of(id)).unwrap();
        for (at, byte) in (0..).zip(fs::read(place.file_of(id)).unwrap()) {
            file.write_all_at(&[byte ^ random.u8(1..)], at).unwrap();
            let store = Options::new().read_only(true).open(place.store()).unwrap();
            let blamed: Vec<_> =
                store.check().unwrap().problems.iter().map(|it| it.object).collect();
            assert_eq!(blamed, [id], "byte {at}");
            store.read(|tx| tx.to_json(&format!("{other:?}"), value)).unwrap();
            drop(store);
            file.write_all_at(&[byte], at).unwrap();
        }
    }
    assert_eq!(place.ok(&["check"]), "ok: 4 objects");
}

#[test]
fn any_one_changed_byte_is_found() {
    change_every_byte(&small_store(Place::on_disk()));
}

#[test]
fn any_one_changed_byte_is_found_after_later_commits() {
    let place = small_store(Place::on_disk());
    place.change(&["set", "/victim", "/more", &json!([TEXT, {"a": 1e300}]).to_string()]);
    place.change(&["unset", "/victim", "/text"]);
    place.change(&["set", "/bystander", "/-", "null"]);
    place.change(&["mv", "/holder", "/moved"]);
    place.change(&["mv", "/moved", "/holder"]);
    change_every_byte(&place);
}

/// In memory an object that was changed has no checksum, and only its structure gives damage away.
#[test]
fn broken_structure_is_found_without_a_checksum() {
    type Break = fn(&mut [u8], ObjectId);
    fn list(bytes: &[u8]) -> usize {
        find(bytes, &[5u64, 9].map(u64::to_le_bytes).concat()) - 16
    }
    let breaks: [(&str, Break, &str); 6] = [
        ("/d/a", |bytes, _| bytes[find(bytes, TEXT.as_bytes())] = 0xff, "not UTF-8"),
        ("/d/a", |bytes, _| bytes[list(bytes) + 4] += 1, "reference counts"),
        ("/d/a", |bytes, _| bytes[find(bytes, b"key7")] = b'K', "index of the map"),
        ("/d", |bytes, _| bytes[find(bytes, b"sub\0")] = b'S', "lost a key"),
        ("/d", |bytes, _| bytes[header::TOP as usize] ^= 16, "heap"),
        (
            "/d",
            |bytes, top| {
                let entry = find(bytes, b"sub\0") + 16;
                bytes[entry..][..16].copy_from_slice(&top.to_bytes());
            },
            "another place",
        ),
    ];
    for (name, damage, cause) in breaks {
        let place = Place::in_memory();
        let mut map: Value = (0..200).map(|number| (format!("key{number}"), 0)).collect();
        map["key0"] = json!([TEXT, [1, 2]]);
        place.change(&["set", "/d/a", "", &map.to_string()]);
        place.change(&["set", "/d/a", "/key1", "1"]);
        place.change(&["set", "/d/sub/b", "", "1"]);
        let (id, top) = (place.id(name), place.id("/"));
        edit(&place.file_of(id), |bytes| damage(bytes, top));
        let [problem] = &problems(&place)[..] else { panic!("{:?}", problems(&place)) };
        assert_eq!(problem["names"], json!([name]));
        assert!(problem["message"].as_str().unwrap().contains(cause), "{problem}");
    }
}

#[test]
fn the_store_does_without_its_control_file_and_idle_logs_but_not_its_meta_file() {
    let ruins: [fn(&Path); 5] = [
        |file| fs::remove_file(file).unwrap(),
        |file| edit(file, Vec::clear),
        |file| edit(file, |bytes| bytes.truncate(20)),
        |file| edit(file, |bytes| bytes.fill(0xff)),
        |file| edit(file, |bytes| fastrand::Rng::with_seed(2).fill(bytes)),
    ];
    for ruin in ruins {
        for (file, is_on_disk) in
            [("control", true), ("control", false), ("redo", true), ("undo/0", false)]
        {
            let place = small_store(if is_on_disk { Place::on_disk() } else { Place::in_memory() });
            ruin(&place.store().join(file));
            assert_eq!(place.ok(&["get", "/holder"]), r#"{"own":1,"link":[1,2]}"#, "{file}");
            place.change(&["set", "/holder", "/link/-", "3"]);
            assert_eq!(place.ok(&["get", "/victim", "/list"]), "[1,2,3]");
            place.ok(&["check"]);
        }
        let place = small_store(Place::on_disk());
        let meta = place.store().join("meta");
        let saved = fs::read(&meta).unwrap();
        ruin(&meta);
        for arguments in [&["get", "/victim"][..], &["check"], &["set", "/new", "", "1"]] {
            place.fails(arguments, "`meta`");
        }
        fs::write(meta, saved).unwrap();
        assert_eq!(place.ok(&["check"]), "ok: 4 objects");
    }
}
