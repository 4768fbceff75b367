//! The store's way to the kernel and back.

use super::{built, example, succeeded};
use crate::support::{Place, run};
use std::fs;

#[test]
fn an_imported_document_is_read_and_changed_on_the_kernel() {
    for place in [Place::on_disk(), Place::in_memory()] {
        place.change(&["import", "/usr/share/iso-codes/json/iso_3166-1.json", "/countries"]);
        place.change(&["set", "/home", "", "{}"]);
        place.change(&["link", "/home", "/country", "/countries", "/3166-1/1"]);
        // A session that has the objects mapped must see the changes too.
        let (store, id) = (place.open(), place.id("/countries"));
        let name = || store.read(|tx| tx.to_json("/countries", "/3166-1/1/name")).unwrap();
        assert_eq!(place.boot_ok(&["get", "/home", "/country/name"]), name() + "\n");

        let long = format!("\"{}\"", "x".repeat(100_000));
        assert_eq!(place.boot_ok(&["set", "/home", "/country/name", &long]), "");
        assert_eq!(place.ok(&["get", "/countries", "/3166-1/1/name"]), long);
        assert_eq!((name(), place.id("/countries")), (long, id));
        assert!(place.ok(&["check"]).starts_with("ok: 3 objects"));
        assert!(!place.store().join("boot/nvdimm").exists());
    }
}

#[test]
fn one_source_counts_on_both_systems() {
    let (page, source) = (
        include_str!("../../../../../docs/boot.md"),
        include_str!("../../../../../examples/src/bin/counter.rs"),
    );
    assert!(
        page.contains(source.split_once("\n\n").unwrap().1),
        "the manual shows this very program"
    );
    let (place, program) = (Place::on_disk(), built("counter"));
    let on_linux = || succeeded(run(&mut place.program(example("counter").to_str().unwrap()), b""));
    let on_ours = || {
        succeeded(run(
            &mut place.launcher(&["--program", program.to_str().unwrap()], &["counter"]),
            b"",
        ))
    };
    assert_eq!(
        [on_ours(), on_linux(), on_ours(), on_linux()],
        [1, 2, 3, 4].map(|it| format!("run {it}\n"))
    );
}

#[test]
fn wordnet_gives_the_same_path_on_both() {
    let (place, program) = (Place::in_memory(), built("wordnet"));
    let on_linux = |words: &[&str]| {
        succeeded(run(
            place
                .program(example("wordnet").to_str().unwrap())
                .args(["--store", "store"])
                .args(words),
            b"",
        ))
    };
    let expected = on_linux(&["build"]) + &on_linux(&["path", "dog", "philosophy"]);
    assert!(expected.starts_with("117659 nodes") && expected.lines().count() > 4, "{expected}");
    let mut launcher = place.launcher(&["--program", program.to_str().unwrap()], &[]);
    assert_eq!(
        succeeded(run(&mut launcher, b"wordnet count\nwordnet path dog philosophy")),
        expected
    );
}

#[test]
fn changes_to_different_objects_are_all_kept() {
    let place = Place::on_disk();
    ["/here", "/there"].into_iter().for_each(|name| place.change(&["set", name, "", "[0]"]));
    let mut session = place.session();
    session.run("set /there /0 1\nset /new/one '' 2");
    place.change(&["set", "/here", "/0", "3"]);
    assert_eq!(place.ok(&["get", "/there"]), "[0]");
    assert_eq!(session.finish(), (Some(0), String::new()));
    assert_eq!(
        ["/here", "/there", "/new/one"].map(|name| place.ok(&["get", name])),
        ["[3]", "[1]", "2"]
    );
    assert!(place.ok(&["check"]).starts_with("ok"));
}

#[test]
fn a_change_on_both_sides_is_named_and_both_versions_are_kept() {
    let place = Place::on_disk();
    ["/both", "/other"].into_iter().for_each(|name| place.change(&["set", name, "", "[0]"]));
    let mut session = place.session();
    session.run("set /both /0 1\nset /other /0 1");
    place.change(&["set", "/both", "/0", "2"]);
    let ((code, message), kept) = (session.finish(), place.ok(&["ls", "/boot-conflicts"]));
    assert!(
        code == Some(1) && message.contains("/both changed both") && message.contains(&kept),
        "{message}"
    );
    let names =
        ["/both", "/other", &format!("{kept}/both"), &format!("{kept}/other")].map(String::from);
    assert_eq!(names.map(|name| place.ok(&["get", &name])), ["[2]", "[0]", "[1]", "[1]"]);
    assert!(place.ok(&["check"]).starts_with("ok"));
}

#[test]
fn changes_that_would_lose_each_other_are_a_conflict_too() {
    for (there, here, kept) in [
        ("set /a/doc /0 1", "rm /a/doc", "/a/doc"),
        ("rm /a/doc", "set /a/doc /0 1", "/b/other"),
        ("trials delete /a/doc", "link /b/other /0 /a/doc", "/b/other"),
    ] {
        let place = Place::in_memory();
        ["/a/doc", "/b/other"].into_iter().for_each(|name| place.change(&["set", name, "", "[0]"]));
        let mut session = place.session();
        session.run(there);
        place.change(&Vec::from_iter(here.split(' ')));
        let (code, message) = session.finish();
        assert!(
            code == Some(1) && message.contains("Both versions are kept"),
            "{there}: {message}"
        );
        place.ok(&["gc"]);
        place.ok(&["get", &(place.ok(&["ls", "/boot-conflicts"]) + kept)]);
        assert!(
            place.ok(&["check"]).starts_with("ok")
                && place.run(&["get", "/b/other"]).code == Some(0)
        );
    }
}

#[test]
fn an_abort_on_one_side_is_no_change() {
    let place = Place::in_memory();
    place.change(&[
        "set",
        "/doc",
        "",
        r#"["a string that leaves a hole behind, once it has gone", [0]]"#,
    ]);
    place.change(&["set", "/doc", "/0", "0"]);
    let mut session = place.session();
    session.run("set /doc /1/0 1");
    let aborted = place.open().write(|tx| {
        tx.put("/doc", "/0", "another string, which is just as long as that one was")?;
        Err::<(), _>(perdure::Error::other("no"))
    });
    assert!(aborted.is_err());
    assert_eq!(
        (session.finish(), place.ok(&["get", "/doc"])),
        ((Some(0), String::new()), "[0,[1]]".into())
    );
}

#[test]
fn a_full_nvdimm_is_an_error_that_loses_nothing() {
    let place = Place::in_memory();
    place.change(&["set", "/list", "", "[]"]);
    let script = format!("set /list /- '\"{}\"'\n", "x".repeat(4000)) + "trials fill-up\ncheck";
    let ran = run(&mut place.launcher(&["--space", "2"], &[]), script.as_bytes());
    assert!(ran.err.contains("boot with more --space") && ran.out.starts_with("ok"), "{ran:?}");
    assert_eq!(place.ok(&["get", "/list", "/0"]).len(), 4002);
    assert!(place.ok(&["check"]).starts_with("ok"));
}

#[test]
fn what_cannot_be_trusted_is_set_aside_and_not_landed() {
    let place = Place::in_memory();
    place.change(&["set", "/doc", "", "[0]"]);
    let abandon = |spoil: &dyn Fn(&std::path::Path)| {
        let mut session = place.session();
        session.run("set /doc /0 1");
        session.signal(session.launcher(), rustix::process::Signal::KILL);
        session.finish();
        spoil(&place.store().join("boot"));
        let ran = place.run(&["get", "/doc"]);
        assert_eq!(ran.out, "[0]\n");
        ran.err
    };
    let message = abandon(&|directory| {
        let text = fs::read_to_string(directory.join("manifest")).unwrap();
        let (first, rest) = text.split_once('\n').unwrap();
        fs::write(
            directory.join("manifest"),
            format!("{} 1\n{rest}", first.rsplit_once(' ').unwrap().0),
        )
        .unwrap();
    });
    assert!(message.contains("restarted"), "{message}");
    let aside = message.split_once("is in ").unwrap().1.split_once(',').unwrap().0;
    assert_eq!(place.ok(&["--store", &format!("{aside}/returned"), "get", "/doc"]), "[1]");

    let message = abandon(&|directory| fs::write(directory.join("nvdimm"), [7; 100_000]).unwrap());
    assert!(
        message.contains("nothing was brought back") && message.contains("aside-"),
        "{message}"
    );
    assert_eq!(place.boot_ok(&["get", "/doc"]), "[0]\n");
}
