//! `daemon.tar.gz` has two stores whose daemon died with its client. In `undo` the client was in
//! the middle of a transaction. In `redo` the power failed, and a commit is only in the log.

use super::{At, archive, extracted, here};
use crate::support::{Daemon, Place, SOCKET, run};
use perdure::{Error, Options};
use perdure_format::files;
use perdure_format::ledger::{Fact, RECORD_BYTES};
use serde_json::json;
use std::{fs, path::PathBuf};

const ARCHIVE: &str = "daemon.tar.gz";

fn client_files(place: &Place, ending: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(place.path().join("undo/clients")).unwrap().map(|it| it.unwrap().path());
    all.filter(|path| path.to_str().unwrap().ends_with(ending)).collect()
}

#[test]
fn they_are_recovered_with_a_daemon_or_without_and_rights_hold() {
    for (name, new) in ["undo", "redo"]
        .into_iter()
        .flat_map(|name| [Place::in_memory, Place::on_disk].map(|new| (name, new)))
    {
        for is_opened_first in [false, true] {
            let place = extracted(ARCHIVE, new());
            let (store, served) = (At(&place, name), At(&place, SOCKET));
            if is_opened_first {
                assert_eq!(store.ok("get /team/note"), "[2]", "{name}");
            }
            let daemon = Daemon::start(&place, name);
            assert_eq!(served.ok("--context team get /team/note"), "[2]", "{name}");
            assert_eq!(served.ok("--context team get /team/made"), "[\"by a client\"]");
            served.fails("--context team get /secret", "permission denied");
            served.ok("--context team set /team/made /- 4");
            drop(daemon);
            assert_eq!(store.ok("get /team/made"), "[\"by a client\",4]");
            store.check();
        }
    }
}

#[test]
fn without_their_logs_they_read_differently() {
    let place = extracted(ARCHIVE, Place::on_disk());
    client_files(&place, ".undo-0").into_iter().for_each(|log| fs::remove_file(log).unwrap());
    fs::remove_file(place.path().join("redo/redo")).unwrap();
    assert_eq!(["undo", "redo"].map(|name| At(&place, name).ok("get /team/note")), ["[3]", "[1]"]);
}

/// The daemon died while it gave an object a new file, which only a marker makes count.
#[test]
fn a_copy_takes_its_objects_place_once_the_sessions_are_marked_as_forced() {
    let twin = extracted(ARCHIVE, Place::in_memory());
    At(&twin, "undo").ok("set /team/note /0 5");
    let store = Options::new().open(twin.path().join("undo")).unwrap();
    let id = store.read(|tx| tx.lookup("/team/note")).unwrap();
    let copy = fs::read(twin.path().join("undo").join(files::object(id))).unwrap();
    for (marker, expected) in [("forced", "[5]"), ("forced.new", "[2]")] {
        let place = extracted(ARCHIVE, Place::in_memory());
        let serials = client_files(&place, ".seats").into_iter().flat_map(|path| {
            let serial = path.file_stem().unwrap().to_str().unwrap();
            u64::from_str_radix(serial, 16).unwrap().to_le_bytes()
        });
        place.write(&format!("undo/clients/{marker}"), Vec::from_iter(serials));
        place.write(&format!("undo/clients/copy-{id}"), &copy);
        assert_eq!(At(&place, "undo").ok("get /team/note"), expected);
        At(&place, "undo").check();
    }
}

/// Copies the store while the daemon is idle, and its client is in a transaction.
fn make(place: &Place, to: PathBuf, is_on_disk: bool) {
    let store = At(place, "store");
    for command in ["set /secret  0", "set /team/note  [1]", "ctx create team"] {
        store.ok(command);
    }
    store.ok("ctx grant team /team rw");
    let note = files::object(place.id("/team/note"));
    let first_note = fs::read(place.store().join(&note)).unwrap();
    let _daemon = Daemon::start(place, "store");
    let client = Options::new().context("team").open(place.path().join(SOCKET)).unwrap();
    client.write(|tx| tx.put("/team/made", "", &json!(["by a client"]))).unwrap();
    client.write(|tx| tx.put("/team/note", "/0", &2)).unwrap();
    let died = Error::other("died");
    let outcome = client.write(|tx| {
        tx.put("/team/note", "/0", &3)?;
        assert_eq!(run(place.program("cp").args(["-a", "store"]).arg(&to), b"").code, Some(0));
        Err::<(), _>(died.clone())
    });
    assert_eq!(outcome, Err(died));
    if is_on_disk {
        fs::write(to.join(note), first_note).unwrap();
    }
    // As after a restart, so that they have ended on the machine that made them too.
    let mut loans = fs::read(to.join(files::LOANS)).unwrap();
    loans[..RECORD_BYTES].copy_from_slice(&Fact::Boot(1).encode());
    fs::write(to.join(files::LOANS), loans).unwrap();
}

#[test]
#[ignore = "made golden data, which is frozen"]
fn generate() {
    archive::refuse_if_frozen(&here(ARCHIVE));
    let both = Place::in_memory();
    make(&Place::in_memory(), both.path().join("undo"), false);
    make(&Place::on_disk(), both.path().join("redo"), true);
    archive::save(both.path(), &["undo", "redo"], &here(ARCHIVE));
}
