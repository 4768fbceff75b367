//! Perdure's benchmarks. Run them with `cargo xtask bench [FILTER]`. The program that this
//! builds has more options, which `perdure-benches --help` lists.
//!
//! A workload is a [`Race`](harness::Race), whose contestants take turns at the same timed work
//! and must agree on its result, or a [`Tally`](harness::Tally) of bytes or counts. Either may
//! carry [`Goal`](harness::Goal)s, which refer to contestants by name.
//!
//! To enter a contestant, add it in the workload's file under `src/workloads/`:
//!
//! ```
//! use perdure_benches::harness::{Goal, Race, Round, Status};
//!
//! let mut race = Race::default();
//! race.per_round(1000, "term");
//! race.add("loop", || Round::time(|| Ok((0..1000).sum())));
//! race.add("formula", || Round::time(|| Ok(999 * 1000 / 2)));
//! race.goal(Goal::times_as_fast("table", 2.0, "loop"));
//! assert_eq!(race.run()?.verdicts[0].status, Status::Absent);
//! # anyhow::Ok(())
//! ```

#![deny(unsafe_code)]

pub mod harness;
pub mod inputs;
pub mod machine;
pub mod peer;
pub mod plot;
pub mod probes;
pub mod records;
pub mod report;
pub mod results;
pub mod scratch;
pub mod suite;
pub mod workloads;
