//! Golden data that only the command can open. A failure here means that existing data no longer
//! does: mend the code, and leave the archives alone.
//!
//! `golden/remote.tar.gz` has a `remote` with versions 2 and 3 of the golden pack's objects, the
//! `store` that pushed them, and two that pulled version 2: `whole` and `lazy`.

#[path = "../../../perdure/tests/format/archive.rs"]
pub mod archive;
mod boot;
mod daemon;

use crate::support::{Place, run};
use serde_json::Value;
use std::{fs, path::Path, path::PathBuf};

const ARCHIVE: &str = "remote.tar.gz";
/// Stores record their remotes' URLs, and this one leads to the same place wherever they lie.
const URL: &str = "file:///proc/self/cwd/remote";
/// The text of `/all/note` in each version.
const NOTES: [&str; 3] = ["first", "second", "third"];

fn here(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/golden").join(path)
}

fn of_the_library(path: &str) -> PathBuf {
    here("../../../../perdure/tests/format").join(path)
}

fn extracted(archive: &str, place: Place) -> Place {
    archive::extract(&here(archive), place.path());
    place
}

/// One of the stores in a place.
#[derive(Clone, Copy)]
struct At<'a>(&'a Place, &'a str);

impl At<'_> {
    fn words<'a>(&'a self, command: &'a str) -> Vec<&'a str> {
        ["--store", self.1].into_iter().chain(command.split(' ')).collect()
    }

    #[track_caller]
    fn ok(self, command: &str) -> String {
        self.0.ok(&self.words(command))
    }

    #[track_caller]
    fn fails(self, command: &str, cause: &str) {
        self.0.fails(&self.words(command), cause);
    }

    #[track_caller]
    fn check(self) {
        assert!(self.ok("check").starts_with("ok"));
    }

    fn set_note(self, text: &str) {
        self.ok(&format!("set /all/note /text \"{text}\""));
    }

    /// Gives the number of the remote's newest version.
    fn push(self) -> Value {
        self.0.json(&self.words(&format!("push /all {URL} --json")))["version"].take()
    }

    fn unpack(self, pack: &Path) {
        let command = ["unpack", pack.to_str().unwrap(), "/all", "--keep-late-links"];
        self.0.change(&[&["--store", self.1][..], &command].concat());
    }

    /// All of the golden pack that can be pushed. The library's tests know its values.
    fn fill(self) {
        self.unpack(&of_the_library("golden/everything.pack"));
        self.ok("rm -r /all/volumes");
        self.ok("rm /all/services/stream");
    }

    /// Every value, by the second reader.
    fn values(self) -> Value {
        // Debian's python3-xxhash serves the system's Python, which need not be first on the path.
        let python = Some("/usr/bin/python3").filter(|path| Path::new(path).exists());
        let mut reader = self.0.program(python.unwrap_or("python3"));
        let ran = run(reader.arg("-B").arg(of_the_library("reader")).arg(self.1), b"");
        serde_json::from_str::<Value>(&ran.out).expect(&ran.err)["names"].take()
    }

    /// The command reads some values of each kind that it can show.
    fn assert_holds(self, note: &str) {
        let large = Vec::from_iter((0..1 << 20).map(|at| (at % 251) as u8));
        let found = self.0.command(&self.words("kv get /all/upkeep/kv large")).output().unwrap();
        assert!(found.stdout.starts_with(&large), "{}", found.stderr.escape_ascii());
        for (command, expected) in [
            ("get /all/documents/links /whole/text", &*format!("\"{note}\"")),
            ("get /all/documents/links /late", "6"),
            ("get /all/documents/large /chunked/4099", "4099"),
            ("get /all/python/containers /shared", "[1]"),
            ("kv scan /all/kv --index city --equal Oslo --keys --limit 1", "Oslo\ta\\x00key"),
            ("sql SELECT(id)FROM\"/all/sql/t\"WHERE(name='É7')", "id\n17"),
        ] {
            assert_eq!(self.ok(command), expected, "{command}");
        }
        self.check();
    }
}

fn expected(note: &str) -> Value {
    let place = Place::in_memory();
    let twin = At(&place, "twin");
    twin.fill();
    twin.set_note(note);
    twin.values()
}

#[test]
fn the_remote_is_pulled_whole_and_pushed_to() {
    let place = extracted(ARCHIVE, Place::on_disk());
    let new = At(&place, "new");
    let versions = place.json(&["versions", URL, "--json"]);
    let numbers = versions.as_array().unwrap().iter().map(|it| &it["version"]);
    assert_eq!(Vec::from_iter(numbers), [2, 3]);
    new.fails(&format!("pull {URL} /all --version 1"), "only 2 to 3");
    for version in [2, 3] {
        new.ok(&format!("pull {URL} /all --version {version}"));
        new.assert_holds(NOTES[version - 1]);
        assert!(new.values() == expected(NOTES[version - 1]), "version {version}");
    }
    new.set_note("fourth");
    assert_eq!(new.push(), 4);
    place.ok(&["prune", URL, "--keep", "1"]);
    let last = At(&place, "last");
    last.ok(&format!("pull {URL} /all"));
    last.assert_holds("fourth");
}

#[test]
fn lazy_objects_are_fetched_for_a_new_store_and_for_an_old_one() {
    for (name, note) in [("new", NOTES[2]), ("lazy", NOTES[1])] {
        let place = extracted(ARCHIVE, Place::in_memory());
        let (lazy, copy) = (At(&place, name), At(&place, "copy"));
        if name == "new" {
            lazy.ok(&format!("pull {URL} /all --lazy"));
        }
        lazy.assert_holds(note);
        lazy.fails("set /all/note /text 0", "pulled lazily");
        // A pack reads every byte.
        lazy.ok("pack /all all.pack");
        copy.unpack(Path::new("all.pack"));
        assert!(copy.values() == expected(note), "{name}");

        lazy.ok(&format!("pull {URL} /all"));
        fs::remove_dir_all(place.path().join("remote")).unwrap();
        fs::remove_dir_all(place.path().join("cache")).unwrap();
        lazy.set_note("changed");
        lazy.assert_holds("changed");
    }
}

/// That needs their records to be understood, and each object to hash as it did then.
#[test]
fn old_stores_know_what_they_pushed_and_pulled() {
    let place = extracted(ARCHIVE, Place::on_disk());
    let (pusher, puller) = (At(&place, "store"), At(&place, "whole"));
    assert_eq!(pusher.push(), 3);
    puller.assert_holds(NOTES[1]);
    puller.fails(&format!("push /all {URL}"), "pull it");
    pusher.set_note("fourth");
    assert_eq!(pusher.push(), 4);
    puller.ok(&format!("pull {URL} /all"));
    [pusher, puller].into_iter().for_each(|it| it.assert_holds("fourth"));
}

#[test]
fn a_remote_of_a_later_format_is_refused() {
    let place = extracted(ARCHIVE, Place::in_memory());
    let hash = "ce132ddc7353156366cf5be2c4660e1a1f664534a6ca346453e232b7011df7cd";
    place.write("remote/journal/00000000000000000005", format!("{{\"format\":2}}\n{hash}\n"));
    for command in ["versions URL", "pull URL /all", "push /all URL --force", "prune URL --keep 1"]
    {
        At(&place, "store").fails(&command.replace("URL", URL), "has format 2: upgrade Perdure");
    }
}

#[test]
#[ignore = "made golden data, which is frozen"]
fn generate() {
    archive::refuse_if_frozen(&here(ARCHIVE));
    let place = Place::in_memory();
    let pusher = At(&place, "store");
    pusher.fill();
    for note in NOTES {
        pusher.set_note(note);
        pusher.push();
    }
    place.ok(&["prune", URL, "--keep", "2"]);
    At(&place, "whole").ok(&format!("pull {URL} /all --version 2"));
    At(&place, "lazy").ok(&format!("pull {URL} /all --version 2 --lazy"));
    archive::save(place.path(), &["remote", "store", "whole", "lazy"], &here(ARCHIVE));
}
