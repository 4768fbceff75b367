//! What things cost, in counts that a loaded machine does not change.

use crate::rig::{Call, MEDIA, Site, Trace, take_turns};
use perdure::Medium;
use std::time::Instant;

#[derive(Debug)]
struct Work {
    calls: Vec<String>,
    bytes_moved: u64,
    page_faults: u64,
}

/// A mapping is moved to the start of a huge page, unless it lies there by chance.
fn without_aligning(mut calls: Vec<Call>) -> Vec<Call> {
    while let Some(at) = calls.iter().position(|call| call.line.contains("MREMAP_FIXED")) {
        let names = Vec::from_iter(calls.drain(at - 3..=at).map(|call| call.name));
        assert_eq!(names, ["mmap", "munmap", "munmap", "mremap"]);
    }
    calls
}

/// The work of opening a crashed store and reading the object that was being changed.
fn work_after_a_crash(medium: Medium, large_bytes: u64, objects: u64) -> Work {
    let site = Site::roomy(medium);
    site.run(&[&format!("make-large /large {large_bytes}"), &format!("make-chain {objects}")]);
    let mut victim = site.open();
    victim.ask("count-up /large 100");
    victim.ask("hold-writing /large 0");
    victim.kill();

    let (mut worker, trace) = Trace::start(&site, None);
    let faults_before: u64 = worker.number("page-faults");
    worker.ask("open");
    assert_eq!(worker.ask("get /large"), "101");
    let page_faults = worker.number::<u64>("page-faults") - faults_before;
    worker.finish();
    let calls = without_aligning(trace.calls_by_command()[1..3].concat());
    let moves_bytes =
        |call: &&Call| ["read", "write", "dents"].iter().any(|it| call.name.contains(it));
    let bytes_moved = calls.iter().filter(moves_bytes).filter_map(Call::result).sum();
    assert!(calls.iter().any(|call| call.name == "pwrite64"), "there was nothing to recover");
    Work { calls: calls.into_iter().map(|call| call.name).collect(), bytes_moved, page_faults }
}

#[test]
fn opening_after_a_crash_is_the_same_work_for_10_mb_and_2_gb() {
    let _turn = take_turns();
    for medium in MEDIA {
        let small = work_after_a_crash(medium, 10_000_000, 10);
        let large = work_after_a_crash(medium, 2_000_000_000, 2000);
        assert_eq!(small.calls, large.calls);
        assert_eq!(small.bytes_moved, large.bytes_moved);
        // Where the stack and the heap happen to start moves this by a few.
        assert!(large.page_faults <= small.page_faults + 20, "{small:?} against {large:?}");
    }
}

/// The system calls of `count` small transactions in a warm process, and their time in ms.
fn steady_calls(medium: Medium, count: usize) -> (Vec<Call>, usize) {
    let site = Site::new(medium);
    site.run(&["set /value 0"]);
    let (mut worker, trace) = Trace::start(&site, None);
    worker.ask("open");
    worker.ask("count-up /value 2");
    let start = Instant::now();
    worker.ask(&format!("count-up /value {count}"));
    let elapsed_ms = start.elapsed().as_millis() as usize;
    worker.finish();
    assert_eq!(site.open().number::<usize>("get /value"), count + 2);
    (trace.calls_by_command().swap_remove(2), elapsed_ms)
}

#[test]
fn a_commit_on_disk_makes_one_sync() {
    let (calls, _) = steady_calls(Medium::Disk, 200);
    assert_eq!(calls.iter().filter(|call| call.is_sync()).count(), 200);
}

#[test]
fn a_commit_of_many_objects_and_its_checkpoint_make_few_syncs() {
    let site = Site::new(Medium::Disk);
    site.run(&[]);
    let (mut worker, trace) = Trace::start(&site, None);
    worker.ask("open");
    worker.ask("make-chain 200");
    worker.finish();
    let syncs = trace.calls_by_command().concat().iter().filter(|call| call.is_sync()).count();
    assert!((1..20).contains(&syncs), "{syncs} syncs");
}

#[test]
fn a_transaction_on_tmpfs_makes_no_system_call_of_its_own() {
    for medium in [Medium::Memory, Medium::Pmem] {
        let (calls, elapsed_ms) = steady_calls(medium, 100_000);
        // A writer looks for read-only guests once per tick of a clock, which is 1 ms or longer.
        let other = calls.iter().find(|call| !call.line.contains("F_OFD_GETLK"));
        assert!(other.is_none(), "{other:?}");
        assert!(calls.len() <= elapsed_ms + 2, "{} calls in {elapsed_ms} ms", calls.len());
    }
}
