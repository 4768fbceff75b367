//! File systems that really fill up.

use crate::rig::{Site, Worker, run};
use perdure::Medium;
use std::io::{ErrorKind, Write};
use std::{fs, process::Command};

const SIZE_MIB: u64 = 24;
const NO_SPACE: [&str; 2] = ["NoSpace", "free some space"];

/// Takes every block that is left. A disk frees some late, so this goes on until none comes back.
fn fill(site: &Site) {
    let path = site.directory().join("ballast");
    let mut file = fs::File::options().create(true).append(true).open(path).unwrap();
    let mut length = None;
    while length.replace(file.metadata().unwrap().len()) != Some(file.metadata().unwrap().len()) {
        run(Command::new("sync").arg("--file-system").arg(site.directory()));
        let error = std::iter::repeat_with(|| file.write_all(&[1; 4096])).find_map(Result::err);
        assert_eq!(error.unwrap().kind(), ErrorKind::StorageFull);
    }
}

/// Removing the file would free nothing while a child that another test is starting has it open.
fn make_room(site: &Site) {
    fs::write(site.directory().join("ballast"), "").unwrap();
    run(Command::new("sync").arg("--file-system").arg(site.directory()));
}

fn assert_intact(worker: &mut Worker) {
    assert_eq!(worker.ask("bytes /bytes"), "400000x1");
    assert_eq!(worker.ask("audit"), "1 0 0 0");
    assert_eq!(worker.ask("exists /new"), "false");
}

fn fills_up(medium: Medium) {
    for (change, look, outcome) in [
        ("append /bytes 3000000 2", "bytes /bytes", "400000x1 3000000x2"),
        ("overwrite /bytes 2", "bytes /bytes", "400000x2"),
        ("load /new 20000", "json /new /19999", &format!("\"{:0100}\"", 19999)),
        ("set /new 1", "get /new", "1"),
    ] {
        println!("during `{change}`");
        let site = Site::with_size(medium, SIZE_MIB);
        site.run(&["found-bank", "transfer 0", "append /bytes 400000 1"]);
        site.run(&["set /a 1", "set /b 1", "set /c 1", "set /value 1"]);
        let mut worker = site.open();
        fill(&site);
        worker.refuses(change, &NO_SPACE);
        assert_intact(&mut worker);
        fill(&site);
        worker.ask("remove /a");
        worker.ask("set /value 2");
        worker.ask("hold-writing /value 3");
        worker.kill();

        fill(&site);
        let mut worker = site.open();
        assert_intact(&mut worker);
        assert_eq!([worker.ask("exists /a"), worker.ask("get /value")], ["false", "2"]);
        site.run(&["remove /b", "delete /c"]);
        fill(&site);
        worker.refuses(change, &NO_SPACE);
        make_room(&site);
        worker.ask(change);
        assert_eq!(site.open().ask(look), outcome);
        site.check();
    }
}

/// Here the store itself takes the last of the room, in the middle of its work.
fn outgrows(medium: Medium) {
    let site = Site::with_size(medium, SIZE_MIB);
    let mut worker = site.open();
    worker.refuses("load /huge 1000000", &NO_SPACE);
    assert!(site.files("drafts").is_empty(), "a failed load gives its room back");
    worker.ask("load /spare 60000");
    let append = |worker: &mut Worker| worker.attempt("append /bytes 100000 1");
    let appended = (0..1000).take_while(|_| append(&mut worker).is_ok()).count();
    assert!(appended > 10, "only {appended} appends fitted");
    worker.refuses("append /bytes 100000 1", &NO_SPACE);
    fill(&site);
    assert_eq!(site.open().ask("bytes /bytes"), format!("{}x1", appended * 100_000));
    worker.ask("delete /spare");
    run(Command::new("sync").arg("--file-system").arg(site.directory()));
    worker.ask("load /after 20000");
    site.check();
}

/// A store into a hole needs a block, and on tmpfs so does a load from one.
fn has_holes(medium: Medium) {
    for is_open_before in [false, true] {
        let (original, site) = (Site::new(medium), Site::with_size(medium, SIZE_MIB));
        original.run(&["set /value 1", "set /spare 1", "append /zeros 100000 0"]);
        run(Command::new("cp")
            .args(["-r", "--sparse=always"])
            .args([original.store(), site.store()]));
        let _first = is_open_before.then(|| site.open());
        fill(&site);

        let mut worker = site.open();
        assert_eq!(worker.ask("get /value"), "1");
        let mut right_or_full = |command: &str, answer: &str| match worker.attempt(command) {
            Ok(given) => assert_eq!(given, answer),
            Err(error) => assert!(NO_SPACE.iter().all(|word| error.contains(word)), "{error}"),
        };
        right_or_full("bytes /zeros", "100000x0");
        right_or_full("remove /spare", "");
        worker.refuses("overwrite /zeros 1", &NO_SPACE);
        assert_eq!(site.open().ask("get /value"), "1");

        make_room(&site);
        let mut worker = site.open();
        worker.ask("set /value 2");
        fill(&site);
        worker.refuses("overwrite /zeros 1", &NO_SPACE);
        assert_eq!(site.open().ask("get /value"), "2");
        make_room(&site);
        assert_eq!(worker.ask("bytes /zeros"), "100000x0");
        worker.ask("overwrite /zeros 1");
        assert_eq!(site.open().ask("bytes /zeros"), "100000x1");
        site.check();
    }
}

const ON_TMPFS: [Medium; 2] = [Medium::Memory, Medium::Pmem];

#[test]
fn tmpfs_is_full_during_growth_a_commit_or_a_load() {
    ON_TMPFS.into_iter().for_each(fills_up);
}

#[test]
#[ignore = "needs root"]
fn a_disk_is_full_during_growth_a_commit_or_a_load() {
    fills_up(Medium::Disk);
}

#[test]
fn a_store_outgrows_its_tmpfs() {
    ON_TMPFS.into_iter().for_each(outgrows);
}

#[test]
#[ignore = "needs root"]
fn a_store_outgrows_its_disk() {
    outgrows(Medium::Disk);
}

#[test]
fn a_sparse_copy_lies_on_a_full_tmpfs() {
    ON_TMPFS.into_iter().for_each(has_holes);
}

#[test]
#[ignore = "needs root"]
fn a_sparse_copy_lies_on_a_full_disk() {
    has_holes(Medium::Disk);
}

/// There are more objects than the logs have room to delete at once.
fn is_collected(medium: Medium) {
    let site = Site::with_size(medium, SIZE_MIB);
    let mut worker = site.open();
    worker.ask("load /big 20000");
    (0..600).for_each(|_| drop(worker.ask("load /small 1") + &worker.ask("remove /small")));
    drop(worker);
    fill(&site);
    site.run(&["remove /big"]);
    assert_eq!(site.open().ask("gc"), "601");
    run(Command::new("sync").arg("--file-system").arg(site.directory()));
    site.run(&["load /after 20000"]);
    site.check();
}

#[test]
fn gc_makes_room_on_a_full_tmpfs() {
    ON_TMPFS.into_iter().for_each(is_collected);
}

#[test]
#[ignore = "needs root"]
fn gc_makes_room_on_a_full_disk() {
    is_collected(Medium::Disk);
}
