//! The workloads, one file for each group. A file's opening comment says what a round must do.

pub mod commit;
mod copy;
mod counters;
mod deferred;
mod document;
mod foreign;
mod list;
mod mapping;
mod raw_list;
mod scaling;
mod snapshot;
mod space;
mod stored_list;
mod stored_transaction;
mod transaction;

use anyhow::Result;

use crate::suite::Suite;

/// The contestant that most goals are about.
const PERDURE: &str = "Perdure";
const PMDK: &str = "PMDK";
/// PMDK with an allocation class made for the one size in use. No goal is set against it.
const PMDK_HEADERLESS: &str = "PMDK (headerless class)";

pub fn run_all(suite: &mut Suite) -> Result<()> {
    list::run(suite)?;
    transaction::run(suite)?;
    foreign::run(suite)?;
    mapping::run(suite)?;
    snapshot::run(suite)?;
    // Before the documents, because syncs are slow for a while after heavy writing.
    commit::run(suite)?;
    copy::run(suite)?;
    deferred::run(suite)?;
    space::run(suite)?;
    document::run(suite)?;
    scaling::run(suite)
}
