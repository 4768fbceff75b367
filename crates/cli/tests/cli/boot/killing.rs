//! Killing the emulator, and the launcher.

use super::child_of;
use crate::support::{PROGRAM, Place, run, scaled, wait_until};
use rustix::process::Signal;
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};

const ACCOUNTS: usize = 8;

#[test]
fn transfers_on_all_processors_outlast_kills_and_their_thread_carries_on() {
    let (place, mut life) = (Place::on_disk(), 0);
    place.boot_ok(&["trials", "bank", "open"]);
    for round in 0..scaled(4) {
        let mut session = place.session();
        session.run(if round == 0 { "persist trials bank work" } else { "" });
        let (mut acknowledged, mut cpus) = ([0; ACCOUNTS], BTreeSet::new());
        let mut lines =
            BufReader::new(session.child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let mut note = |line: &str| {
            let numbers = Vec::from_iter(
                line.strip_prefix("committed ")?.split(' ').map(str::parse::<usize>),
            );
            let [Ok(cpu), Ok(account), Ok(count)] = numbers[..] else { return None };
            acknowledged[account] = count.max(acknowledged[account]);
            cpus.insert(cpu);
            Some(cpus.len())
        };
        assert!(lines.any(|line| note(&line).unwrap_or_else(|| panic!("{line}")) == 4));
        let (launcher, emulator) = (session.launcher(), child_of(session.launcher()));
        session.signal([emulator, launcher][round % 2], Signal::KILL);
        let messages = Vec::from_iter(lines.filter(|line| note(line).is_none()));
        assert_ne!(session.finish().0, Some(0));
        assert!(
            round % 2 == 1 || messages.concat().contains("the machine stopped"),
            "{messages:?}"
        );
        let state =
            || std::fs::read_to_string(format!("/proc/{emulator}/stat")).unwrap_or(") Z".into());
        wait_until(|| state().contains(") Z"));

        let check_on_linux = || {
            let account = |number| place.json(&["get", &format!("/bank/{number}")]);
            let accounts = Vec::from_iter((0..ACCOUNTS).map(account));
            assert_eq!(accounts.iter().map(|it| it[0].as_i64().unwrap()).sum::<i64>(), 8000);
            assert!(
                accounts
                    .iter()
                    .zip(acknowledged)
                    .all(|(it, least)| it[1].as_u64() >= Some(least as u64))
            );
        };
        // Otherwise it is the next boot that finds what the launcher left.
        if round % 4 < 2 {
            check_on_linux();
        }
        life += 2;
        let audit = place.boot(&["trials", "bank", "audit"]);
        assert_eq!(
            (audit.code, audit.out),
            (Some(0), format!("total 8000 in life {life}\n")),
            "{}",
            audit.err
        );
        check_on_linux();
    }
    let listed = place.boot(&["threads"]).out;
    let (id, name) = listed.trim().split_once(' ').unwrap();
    assert_eq!((name, place.boot(&["stop", id]).code), ("trials bank work", Some(0)));
    assert_eq!(place.boot_ok(&["threads"]), "");
    assert!(
        place.ok(&["check"]).starts_with("ok") && !place.store().join("boot/residents").exists()
    );
}

/// strace kills a command at each of the calls by which a landing changes files, in turn.
#[test]
fn a_landing_that_is_killed_at_any_step_is_whole_or_not_there_and_is_taken_again() {
    let original = Place::on_disk();
    original.change(&["set", "/old", "", "[0]"]);
    let mut session = original.session();
    session.run("set /old /0 1\nset /new '' 1");
    session.signal(session.launcher(), Signal::KILL);
    session.finish();
    let mut outcomes = BTreeSet::new();
    for call in ["fdatasync", "fsync", "rename,renameat,renameat2", "unlink"] {
        for number in 1.. {
            let place = Place::on_disk();
            let copied = run(place.program("cp").arg("-a").arg(original.store()).arg("store"), b"");
            assert_eq!(copied.code, Some(0));
            let injection = format!("inject={call}:signal=KILL:when={number}");
            let ran = run(
                place.program("strace").args(["-o", "log", "-e", &injection, PROGRAM, "ls"]),
                b"",
            );
            // The library lands nothing, so it shows what the kill left.
            let left =
                place.open().read(|tx| Ok((tx.to_json("/old", "")?, tx.exists("/new")?))).unwrap();
            let expected = if left.1 { "[2]" } else { "[1]" };
            if left.1 {
                place.open().write(|tx| tx.put("/old", "/0", &2)).unwrap();
            }
            outcomes.insert(left);
            assert_eq!(
                ["/old", "/new"].map(|name| place.ok(&["get", name])),
                [expected, "1"],
                "{injection}"
            );
            assert_eq!(place.ok(&["ls"]), "/new\n/old");
            if ran.code == Some(0) {
                break;
            }
            assert!(number < 100, "{ran:?}");
        }
    }
    assert_eq!(outcomes, [("[0]".into(), false), ("[1]".into(), true)].into());
}
