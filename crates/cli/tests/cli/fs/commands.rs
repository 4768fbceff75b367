//! Making a volume, and what `fs mount` refuses before it needs FUSE.

use super::{VOLUME, with_volume};
use crate::support::Place;

#[test]
fn a_volume_replaces_another_only_when_told_to() {
    let place = with_volume(Place::on_disk());
    let first = place.id(VOLUME);
    place.fails(&["fs", "create", VOLUME], "pass --replace");
    assert_eq!(place.id(VOLUME), first);
    place.change(&["fs", "create", VOLUME, "--replace"]);
    assert_ne!(place.id(VOLUME), first);
    place.ok(&["check"]);
}

#[test]
fn a_mount_needs_a_volume_and_a_directory_apart_from_the_store() {
    let place = Place::in_memory();
    std::fs::create_dir(place.path().join("empty")).unwrap();
    place.fails(&["fs", "mount", VOLUME, "empty"], "store");
    assert!(!place.store().exists());

    let place = with_volume(place);
    place.change(&["set", "/document", "", "1"]);
    place.write("file", "");
    place.fails(&["fs", "mount", "/missing", "empty"], "/missing");
    place.fails(&["fs", "mount", "/document", "empty"], "/document");
    place.fails(&["fs", "mount", VOLUME, "missing"], "no such directory");
    place.fails(&["fs", "mount", VOLUME, "file"], "not a directory");
    for directory in [".", "store", "store/objects"] {
        place.fails(&["fs", "mount", VOLUME, directory], "would hide the store");
    }
}
