//! The peers and probes, as real processes on small inputs.

use std::collections::HashMap;
use std::fs;
use std::process::Command;

use perdure::Medium;
use perdure_benches::peer;
use perdure_benches::records::{
    self, Action, Entrant, Mix, Records, Request, Script, Setting, Step,
};
use perdure_benches::workloads::table_size::{self, Usage};
use perdure_benches::{inputs, probes};

/// The results of a peer's first two rounds.
fn results(command: &mut Command) -> [u64; 2] {
    let mut run_round = peer::start(command).unwrap();
    [(); 2].map(|()| run_round().unwrap().result)
}

/// Any directory will do for checking results, so tests ask for no disk and no large tmpfs.
fn temporary_dir() -> tempfile::TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

#[test]
fn every_pmdk_list_holds_all_its_values() {
    for layout in ["packed", "crossing", "allocated", "headerless"] {
        let dir = temporary_dir();
        let mut program = peer::pmdk_program("pmdk_list", dir.path(), Medium::Memory);
        program.args([layout, "101", "2"]);
        assert_eq!(results(&mut program), [2 * 5050; 2], "{layout}");
    }
}

#[test]
fn every_pmdk_transaction_gives_its_documented_result() {
    for (kind, expected) in [
        ("empty", [10, 10]),
        ("word", [10, 20]),
        ("page", [10 * 512, 20 * 512]),
        ("allocate", [45, 45]),
        ("headerless", [45, 45]),
        ("allocate-page", [45, 45]),
        ("headerless-page", [45, 45]),
    ] {
        let dir = temporary_dir();
        let mut program = peer::pmdk_program("pmdk_transaction", dir.path(), Medium::Memory);
        assert_eq!(results(program.args([kind, "10"])), expected, "{kind}");
    }
}

#[test]
fn lmdb_keeps_its_counter_between_rounds() {
    let dir = temporary_dir();
    let mut program = peer::c_program("lmdb_commit", dir.path());
    assert_eq!(results(program.arg("3")), [3, 6]);
}

#[test]
fn python_finds_the_string_that_rust_finds() {
    let path = inputs::records(1).unwrap();
    let document: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let name = |record: &serde_json::Value| record["name"].as_str().unwrap().to_owned();
    let mut names = document["639-3"].as_array().unwrap().iter().map(name).enumerate();
    let (index, name) = names.find(|(_, name)| name.len() > 12 && !name.is_ascii()).unwrap();

    let mut python = peer::python();
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/peers/json_load.py"));
    python.arg(path).arg(format!("/639-3/{index}/name"));
    assert_eq!(results(&mut python), [inputs::fingerprint(&name); 2]);
}

#[test]
fn a_peer_that_dies_is_an_error() {
    let mut shell = Command::new("sh");
    let mut run_round = peer::start(shell.args(["-c", "echo ready; read _; exit 3"])).unwrap();
    let message = run_round().unwrap_err().to_string();
    assert!(message.contains("exit status: 3"), "{message}");
}

#[test]
fn syncs_are_counted_whether_called_or_implied() {
    let script = "
import os, sys
plain = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
waiting = os.open(sys.argv[1], os.O_WRONLY | os.O_DSYNC)
os.write(plain, b'free')
os.fdatasync(plain)
os.write(waiting, b'counted')
os.close(waiting)
os.write(os.open(sys.argv[1], os.O_WRONLY), b'free, under the same descriptor')
";
    let dir = temporary_dir();
    let mut python = peer::python();
    python.args(["-c", script]).arg(dir.path().join("file"));
    assert_eq!(probes::count_syncs(&python).unwrap(), 2);
}

#[test]
fn the_heap_probe_sees_what_a_program_holds() {
    let script = "import time; held = b'x' * 50_000_000; time.sleep(0.5)";
    let peak_bytes = probes::peak_heap_bytes(peer::python().args(["-c", script])).unwrap();
    assert!((50_000_000..90_000_000).contains(&peak_bytes), "{peak_bytes}");
}

#[test]
fn pointers_into_one_object_share_an_entry() {
    let (dir, mut graph) = (tempfile::tempdir_in("/dev/shm").unwrap(), vec![Vec::new(); 12]);
    // With two nodes to an object, the first reaches five others, the second one, and the third none.
    graph[0] = (0..12).collect();
    graph[2] = vec![0, 1, 0];
    graph[4] = vec![5];
    let table_bytes = (16 + 8 * 36) + (16 + 4 * 36);
    let expected = Usage { pointers: 16, entries: 6, table_bytes };
    assert_eq!(table_size::measure(dir.path(), &graph, 2).unwrap(), expected);
}

/// What an engine should give for a step, if it holds these versions of the records.
fn expected(versions: &mut HashMap<u32, u64>, step: Step) -> u64 {
    let numbers = step.number..step.number + step.length;
    let read = numbers.map(|it| u64::from(it) + versions.get(&it).unwrap_or(&0)).sum();
    match step.action {
        Action::Get | Action::Range => {}
        Action::Modify => *versions.entry(step.number).or_default() += 1,
        Action::Put => {
            versions.insert(step.number, step.version.into());
            return 0;
        }
    }
    read
}

#[test]
fn engines_in_other_languages_hold_the_records_that_rust_describes() {
    let plain = [Mix::Overwrites, Mix::Inserts, Mix::Gets];
    for (entrant, mixes) in [
        (Entrant::Lmdb, &plain[..]),
        (Entrant::BoostMap, &plain),
        (Entrant::BoostUnorderedMap, &plain),
        (Entrant::PmdkRedBlack, &plain[1..]),
        (Entrant::PmdkHash, &[Mix::YcsbA, Mix::YcsbF, Mix::YcsbD, Mix::YcsbE]),
    ] {
        let (dir, records) = (temporary_dir(), Records::new(500));
        let setting =
            Setting { dir: dir.path().into(), medium: Medium::Memory, records, spare: 1000 };
        let mut engine = entrant.start(&setting).unwrap();
        let mut run = |request: Request| engine.run(request).unwrap().result;
        run(Request::Load);
        let mut versions = (0..records.count).map(|number| (number, 0)).collect();
        let mut script = Script::new(records);
        for &mix in mixes {
            let steps = script.draw(mix, 1000);
            let sum: u64 = steps.iter().map(|&step| expected(&mut versions, step)).sum();
            assert_eq!(run(Request::Apart(&steps)), sum, "{entrant:?}, {mix:?}");
        }
        let digests = versions.iter().map(|(&number, &version)| {
            records::entry_digest(&records.key(number), &records::value(number, version))
        });
        assert_eq!(run(Request::Scan), digests.sum::<u64>(), "{entrant:?}");
    }
}

#[test]
fn ycsb_has_its_standard_shares_and_skew() {
    let mut script = Script::new(Records::new(1000));
    for (mix, action, percent) in [
        (Mix::YcsbA, Action::Put, 50),
        (Mix::YcsbB, Action::Put, 5),
        (Mix::YcsbC, Action::Get, 100),
        (Mix::YcsbD, Action::Put, 5),
        (Mix::YcsbE, Action::Range, 95),
        (Mix::YcsbF, Action::Modify, 50),
    ] {
        let count = script.draw(mix, 10_000).iter().filter(|step| step.action == action).count();
        assert!(count.abs_diff(percent * 100) < 150, "{mix:?}: {count}");
    }
    let mut counts = [0; 1000];
    script.draw(Mix::YcsbC, 10_000).iter().for_each(|step| counts[step.number as usize] += 1);
    // The first of 1,000 ranks has 12.9% of the weight.
    assert!((1150..1450).contains(counts.iter().max().unwrap()));
}

/// A race fails if its contestants disagree. Volumes need the command: test with `--workspace`.
#[test]
fn collections_pools_volumes_and_the_daemon_agree_with_their_peers() {
    let output =
        Command::new(env!("CARGO_BIN_EXE_perdure-benches")).arg("--trial").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report = String::from_utf8(output.stdout).unwrap();
    assert!(report.contains(" 0 absent."), "{report}");
}
