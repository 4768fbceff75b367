//! Real processes that are killed, stopped, starved and confined. Whatever happens to them, each
//! gives the right answer or an error that names the cause, and nothing committed is lost.
//!
//! Workers do nearly all the work, so a signal or a hang fails one test. The tests that need root are
//! ignored by default; `cargo xtask test` runs them when it can.

#![forbid(unsafe_code)]

mod costs;
mod creation;
mod deaths;
mod deferred;
mod faults;
mod forks;
mod full;
mod limits;
mod read_only;
mod rig;
mod served;
mod sharing;
mod snapshots;
mod volumes;
