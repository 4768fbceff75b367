//! The workloads, one file for each group. A file's opening comment says what a round must do.

mod aggregation;
pub mod commit;
mod copy;
mod cores;
mod counters;
pub mod daemon;
mod deferred;
mod document;
mod field;
mod foreign;
mod fs;
mod graphs;
pub mod headlines;
mod list;
mod load;
mod mapping;
mod maps;
mod pools;
pub mod processes;
mod python;
mod raw_list;
mod red_black;
mod replication;
mod scaling;
mod snapshot;
mod space;
mod sql;
mod stored_list;
mod stored_transaction;
pub mod table_size;
mod transaction;
mod ycsb;

use anyhow::Result;

use crate::suite::Suite;
use field::Size;

/// The contestant that most goals are about.
const PERDURE: &str = "Perdure";
const PMDK: &str = "PMDK";
/// PMDK with an allocation class made for the one size in use.
const PMDK_HEADERLESS: &str = "PMDK (headerless class)";

pub fn run_all(suite: &mut Suite) -> Result<()> {
    list::run(suite, 1)?;
    transaction::run(suite, false)?;
    pools::run_recovery(suite, false)?;
    foreign::run(suite)?;
    foreign::run_within(suite, false)?;
    mapping::run(suite)?;
    snapshot::run(suite)?;
    replication::run(suite, false, 1)?;
    Size::FULL.into_iter().try_for_each(|size| run_in_memory(suite, size))?;
    for variables in aggregation::VARIABLES {
        aggregation::run(suite, aggregation::NODES, variables)?;
    }
    // Before the documents, because syncs are slow for a while after heavy writing.
    commit::run(suite)?;
    daemon::run(suite, daemon::Scale::FULL)?;
    copy::run(suite)?;
    deferred::run(suite, 1)?;
    space::run(suite)?;
    table_size::run(suite, false)?;
    document::run(suite)?;
    scaling::run(suite)?;
    python::run(suite)?;
    sql::run(suite, sql::Scale::FULL)?;
    Size::FULL.into_iter().try_for_each(|size| load::run(suite, size))?;
    fs::run(suite, false)
}

/// Those that [`run_all`] has at one size only, and that fit in memory with ten times the data.
pub fn run_scaled(suite: &mut Suite, times: u32) -> Result<()> {
    let scale = times.into();
    list::run(suite, scale)?;
    snapshot::commits(suite, scale)?;
    replication::run(suite, false, scale)?;
    deferred::run(suite, scale)?;
    space::run_churn(suite, scale)?;
    sql::run_scaled(suite, times)?;
    fs::run_scaled(suite, scale)
}

/// Those that can be scaled down, at a size that shows only whether they work.
pub fn run_trial(suite: &mut Suite) -> Result<()> {
    transaction::run(suite, true)?;
    pools::run_recovery(suite, true)?;
    foreign::run_within(suite, true)?;
    run_in_memory(suite, Size::TRIAL)?;
    aggregation::run(suite, 3, 20)?;
    replication::run(suite, true, 1)?;
    table_size::run(suite, true)?;
    daemon::run(suite, daemon::Scale::TRIAL)?;
    sql::run(suite, sql::Scale::TRIAL)?;
    load::run(suite, Size::TRIAL)?;
    fs::run(suite, true)
}

fn run_in_memory(suite: &mut Suite, size: Size) -> Result<()> {
    maps::run(suite, size)?;
    ycsb::run(suite, size)?;
    red_black::run(suite, size)?;
    processes::run(suite, size)?;
    pools::run(suite, size)
}
