//! `cp`, `pack` and `unpack`.

use crate::support::{PROGRAM, Place, run};
use std::fs;

fn linked() -> Place {
    let place = Place::on_disk();
    place.change(&["set", "/d/a", "", "[1]"]);
    place.change(&["set", "/d/b", "", "{}"]);
    place.change(&["link", "/d/b", "/a", "/d/a"]);
    place
}

#[test]
fn cp_shares_what_is_linked_unless_it_is_deep() {
    let place = linked();
    place.change(&["cp", "/d/b", "/shallow"]);
    place.change(&["cp", "/d/b", "/deep", "--deep"]);
    place.change(&["set", "/d/a", "/0", "2"]);
    assert_eq!(place.ok(&["get", "/shallow"]), r#"{"a":[2]}"#);
    assert_eq!(place.ok(&["get", "/deep"]), r#"{"a":[1]}"#);
    place.fails(&["cp", "/d", "/e"], "--deep");
    place.fails(&["cp", "/none", "/e"], "/none");
    place.fails(&["cp", "/d/a", "/deep"], "--replace");
    place.change(&["cp", "/d/a", "/deep", "--replace"]);
    assert_eq!(place.ok(&["get", "/deep"]), "[2]");
    place.ok(&["check"]);
}

#[test]
fn a_pack_restores_from_a_file_and_through_a_pipe() {
    let place = linked();
    place.change(&["pack", "/", "all.pack"]);
    place.change(&["--store", "other", "unpack", "all.pack", "/"]);
    assert_eq!(place.ok(&["--store", "other", "get", "/d/b"]), r#"{"a":[1]}"#);
    place.fails(&["unpack", "all.pack", "/"], "--replace");
    place.fails(&["unpack", "all.pack", "/e", "--limit", "16K"], "--limit");
    let script = r#""$0" pack /d - | "$0" unpack - /e"#;
    let ran = run(place.program("bash").args(["-o", "pipefail", "-c", script, PROGRAM]), b"");
    assert_eq!((ran.code, &*ran.err), (Some(0), ""));
    assert_eq!(place.ok(&["ls", "/e"]), "/e/a\n/e/b");
    place.ok(&["check"]);
}

#[test]
fn a_failure_leaves_the_old_file_and_makes_no_store() {
    let place = linked();
    place.write("old.pack", "not a pack at all");
    place.fails(&["pack", "/none", "old.pack", "--replace"], "/none");
    place.fails(&["pack", "/d", "none/d.pack"], "cannot write none/d.pack");
    place.fails(&["--store", "other", "unpack", "old.pack", "/x"], "not a pack");
    assert_eq!(fs::read(place.path().join("old.pack")).unwrap(), b"not a pack at all");
    assert_eq!(fs::read_dir(place.path()).unwrap().count(), 2);
}

#[test]
fn a_pack_replaces_a_pack_but_no_other_file_unasked() {
    let place = linked();
    place.write("precious.csv", "a,b\n");
    place.fails(&["pack", "/", "precious.csv"], "--replace");
    assert_eq!(fs::read(place.path().join("precious.csv")).unwrap(), b"a,b\n");
    place.change(&["pack", "/", "precious.csv", "--replace"]);
    place.change(&["pack", "/d", "precious.csv"]);
}
