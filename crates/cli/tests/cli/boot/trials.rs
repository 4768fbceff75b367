//! The kernel's own trials, which are in `os/programs/src/trials`.

use super::succeeded;
use crate::support::{Place, run, scaled};

#[track_caller]
fn trial(words: &str) -> String {
    let printed =
        Place::in_memory().boot_ok(&Vec::from_iter(["trials"].into_iter().chain(words.split(' '))));
    print!("{printed}");
    printed
}

#[test]
fn objects_are_copied_on_write_tied_replicated_and_seen_through_views() {
    trial("objects");
}

#[test]
fn persistent_objects_are_found_again_and_volatile_ones_are_not() {
    let place = Place::in_memory();
    place.boot_ok(&["trials", "objects-before-reboot"]);
    place.boot_ok(&["echo"]);
    place.boot_ok(&["trials", "objects-after-reboot"]);
    assert!(!place.store().join("boot/residents").exists());
}

#[test]
fn threads_get_cores_and_upcalls_are_preempted_and_wait() {
    assert_eq!(trial("threads"), "processors and their nodes: [(0, 0), (1, 0), (2, 1), (3, 1)]\n");
}

#[test]
fn what_a_context_may_not_do_faults_and_the_system_runs_on() {
    let printed = succeeded(Place::in_memory().script("trials faults\ntrials gates\ncheck"));
    for expected in [
        "a write to a read-only object: MayNotWrite\n",
        "a read with no grant: MayNotRead\n",
        "a jump past a gate's entry: MayNotExecute\n",
        "ok: 1 object\n",
    ] {
        assert!(printed.contains(expected), "{printed}");
    }
}

#[test]
fn a_revocation_reaches_every_processor() {
    trial("revocation");
}

#[test]
fn after_an_unmap_no_processor_reads_the_page_and_each_was_interrupted_once_at_most() {
    let rounds = scaled(100);
    let interrupts: usize =
        trial(&format!("unmap {rounds}")).rsplit(' ').next().unwrap().trim().parse().unwrap();
    assert!((1..=3 * rounds).contains(&interrupts), "{interrupts}");
}

#[test]
fn the_replicas_end_equal_after_mapping_unmapping_and_spawning_at_once() {
    assert_eq!(trial(&format!("stress {}", scaled(300))), "2 replicas are equal\n");
}

#[test]
fn pointers_and_transactions_make_no_call_and_reads_write_no_log() {
    let printed = trial("counts");
    for what in ["pointers across objects", "read transactions", "write transactions"] {
        assert!(
            printed.contains(&format!("10000 {what}: 0 calls, 0 faults, 0 log entries\n")),
            "{printed}"
        );
    }
    assert!(
        printed
            .contains("10000 lookups in the object table: 10000 calls, 0 faults, 0 log entries\n")
    );
    assert!(
        printed.contains("100 objects made and deleted: 200 calls, 0 faults, 200 log entries\n")
    );
}

#[test]
fn ten_thousand_spawns_leak_no_memory() {
    assert!(trial("spawns 10000").starts_with("kept: 0 pages"));
}

#[test]
fn a_hundred_thousand_random_calls_cause_no_panic() {
    for seed in 1..=scaled(1) {
        let printed = trial(&format!("fuzz {seed} 100000"));
        let made: u64 = printed.lines().nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
        // The first three do not come back, and the rest are the root's.
        let never = "[Exit, Resume, Leave, Count, Send, Receive, PowerOff]\n";
        assert!(made >= 100_000 && printed.ends_with(never), "{printed}");
    }
}

#[test]
fn whoever_exhausts_memory_ends_alone() {
    let command = ["trials", "exhaustion", &scaled(10).to_string()];
    succeeded(run(&mut Place::in_memory().launcher(&["--memory", "64"], &command), b""));
}
