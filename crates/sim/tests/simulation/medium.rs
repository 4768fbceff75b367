//! The simulator itself: it behaves as Linux does, and loses what it says it may.

use fastrand::Rng;
use perdure::{ErrorKind, Medium};
use perdure_engine::platform::{File, Open, Platform};
use perdure_sim::{Effort, Fault, Image, Machine, Process};
use std::collections::BTreeSet;

/// A machine with a durable file of 1,024 zeros.
fn start(medium: Medium) -> (Machine, Process, Box<dyn File>) {
    let machine = Machine::boot(&Image::empty(medium, 0));
    let process = machine.spawn();
    let file = process.open("file", Open::Create).unwrap();
    file.reserve(1024).and_then(|()| file.sync()).unwrap();
    process.sync_directory("").unwrap();
    (machine, process, file)
}

/// What `look` finds after each power loss.
fn outcomes<T: Ord>(machine: &Machine, seeded: usize, look: fn(Process) -> T) -> Vec<T> {
    let point = machine.crash_point();
    let fates = point.outcomes(Effort { exhaustive: 8, singly: 0, seeded }, &mut Rng::with_seed(0));
    let boot = |fates: &Vec<_>| Machine::boot(&point.after_power_loss(fates)).spawn();
    fates.iter().map(boot).map(look).collect::<BTreeSet<_>>().into_iter().collect()
}

fn bytes(process: Process) -> Vec<u8> {
    let file = process.open("file", Open::Read).unwrap();
    let mut bytes = vec![0; file.length().unwrap() as usize];
    file.read_at(0, &mut bytes).unwrap();
    bytes
}

fn sector_starts(process: Process) -> Vec<u8> {
    bytes(process).into_iter().step_by(512).collect()
}

#[test]
fn any_version_of_any_sector_may_survive_until_a_sync() {
    let (machine, _, file) = start(Medium::Disk);
    file.write_at(0, &[1; 513]).and_then(|()| file.write_at(0, &[2])).unwrap();
    let expected = [[0, 0], [0, 1], [1, 0], [1, 1], [2, 0], [2, 1]];
    assert_eq!(outcomes(&machine, 0, sector_starts), expected);
    file.sync().unwrap();
    assert_eq!(outcomes(&machine, 50, sector_starts), [[2, 1]]);
}

#[test]
fn a_word_tears_on_disk_but_not_on_pmem() {
    for (medium, word_tears) in [(Medium::Disk, true), (Medium::Pmem, false)] {
        let (machine, _, file) = start(medium);
        file.write_at(0, &[1; 16]).unwrap();
        let found = outcomes(&machine, 500, bytes);
        assert!(found.iter().any(|bytes| bytes[0] != bytes[8]));
        assert_eq!(found.iter().any(|bytes| bytes[0] != bytes[1]), word_tears);
    }
}

#[test]
fn a_length_and_a_name_may_be_lost() {
    let (machine, process, file) = start(Medium::Disk);
    file.truncate(100).and_then(|()| file.reserve(2000)).unwrap();
    assert_eq!(outcomes(&machine, 0, |process| bytes(process).len()), [100, 1024, 2000]);
    process.rename("file", "moved").and_then(|()| file.sync()).unwrap();
    let names = |process: Process| process.list("").unwrap().join(" ");
    assert_eq!(outcomes(&machine, 0, names), ["", "file", "file moved", "moved"]);
    process.sync_directory("").unwrap();
    assert_eq!(outcomes(&machine, 0, names), ["moved"]);
}

#[test]
fn after_a_failed_sync_only_what_is_written_again_becomes_durable() {
    let (machine, process, file) = start(Medium::Disk);
    file.write_at(0, &[1; 1024]).unwrap();
    process.fail_after(0, Fault { kind: ErrorKind::Io, lasts: false });
    file.sync().unwrap_err();
    file.write_at(512, &[1]).and_then(|()| file.sync()).unwrap();
    assert_eq!(sector_starts(process), [1, 1]);
    assert_eq!(outcomes(&machine, 0, sector_starts), [[0, 1], [1, 1]]);
}

#[test]
fn a_killed_process_does_nothing_more_and_frees_its_tokens() {
    let (machine, process, file) = start(Medium::Disk);
    process.open("control", Open::Create).unwrap();
    let (held, other) = (process.tokens(true).unwrap(), machine.spawn().tokens(true).unwrap());
    assert!(held.try_take(1, false).unwrap() && !other.try_take(1, true).unwrap());
    process.kill_after(1);
    file.write_at(0, &[1]).unwrap();
    file.write_at(512, &[1]).unwrap_err();
    assert!(other.try_take(1, true).unwrap());
    assert_eq!(sector_starts(machine.spawn()), [1, 0]);
}
