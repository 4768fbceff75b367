//! The public library on the simulated machine, compared with a model.
//!
//! A failure names its scenario. To run that one alone, set `PERDURE_SCENARIO` to the name and run
//! the same test again. Every seed comes from the name.

#![deny(unsafe_code)]

mod barriers;
mod collections;
mod crashes;
mod deaths;
mod deferred;
mod faults;
mod histories;
mod judge;
mod leases;
mod locks;
mod medium;
mod model;
mod operations;
mod record;
mod run;
mod scenario;
mod takeovers;
mod trees;
#[path = "../../../perdure/tests/common/twins.rs"]
mod twins;
mod upkeep;
mod volumes;

use perdure::Medium;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{fmt::Display, sync::Mutex, thread};

const MEDIA: [Medium; 3] = [Medium::Disk, Medium::Pmem, Medium::Memory];

/// `Err` says what the store got wrong.
type Verdict<T = ()> = Result<T, String>;

fn soak() -> usize {
    std::env::var("PERDURE_SOAK").map_or(1, |factor| factor.parse().expect("a number"))
}

fn is_soaking() -> bool {
    soak() >= 100
}

fn replayed_scenario() -> Option<String> {
    std::env::var("PERDURE_SCENARIO").ok()
}

/// Tries every case, on all cores.
fn try_all<T: Display + Sync>(cases: &[T], attempt: impl Fn(&T) -> Verdict + Sync) {
    let only = replayed_scenario();
    let is_wanted = |case: &&T| only.as_ref().is_none_or(|name| *name == case.to_string());
    let cases: Vec<_> = cases.iter().filter(is_wanted).collect();
    assert!(!cases.is_empty(), "this test has no scenario named {only:?}");
    let (next, failures) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let work = || {
        while failures.lock().unwrap().len() < 5
            && let Some(case) = cases.get(next.fetch_add(1, Relaxed))
        {
            let verdict = catch_unwind(AssertUnwindSafe(|| attempt(case)));
            if let Err(why) = verdict.unwrap_or_else(|_| Err("a panic".into())) {
                failures.lock().unwrap().push(format!("PERDURE_SCENARIO='{case}'\n  {why}"));
            }
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
