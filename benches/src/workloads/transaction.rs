//! Small transactions on tmpfs, with and without cache-line flushes. A round commits
//! `TRANSACTIONS` of one kind. Stored words start at zero and keep their values between rounds.
//!
//! | Kind | Each transaction | Result, read outside the timing |
//! |---|---|---|
//! | `empty` | changes nothing | the number of commits |
//! | `word` | adds one to a `u64` | that word |
//! | `page` | sets 512 words to the first one plus one | the sum of the words |
//! | `allocate` | allocates 8 words, each set to its index in the round | the sum of the first words |
//! | `allocate-page` | the same with 512 words, in a quarter as many transactions | the same |
//!
//! What a round allocated is freed after it, also outside the timing.

use anyhow::Result;
use perdure::Medium;

use super::{PERDURE, PMDK, PMDK_HEADERLESS, stored_transaction};
use crate::harness::{Contestant, Goal};
use crate::peer;
use crate::scratch::{self, Scratch};
use crate::suite::Suite;

const TRANSACTIONS: u64 = 20_000;

/// The name, the kind of transaction, the medium, and how many times as fast as PMDK to be.
const WORKLOADS: [(&str, &str, Medium, Option<f64>); 7] = [
    ("transaction/no-flush/empty", "empty", Medium::Memory, Some(4.0)),
    ("transaction/no-flush/8-bytes", "word", Medium::Memory, Some(3.0)),
    ("transaction/no-flush/allocate", "allocate", Medium::Memory, Some(2.0)),
    ("transaction/flush/8-bytes", "word", Medium::Pmem, Some(1.3)),
    ("transaction/flush/4-kib", "page", Medium::Pmem, Some(1.3)),
    ("transaction/flush/allocate", "allocate", Medium::Pmem, Some(1.3)),
    ("transaction/flush/allocate-4-kib", "allocate-page", Medium::Pmem, None),
];

pub fn run(suite: &mut Suite, is_trial: bool) -> Result<()> {
    for (workload, kind, medium, speed_up) in WORKLOADS {
        suite.race(workload, |race, scratch| {
            let count = match kind {
                _ if is_trial => 4,
                "allocate-page" => TRANSACTIONS / 4,
                _ => TRANSACTIONS,
            };
            race.per_round(count, "transaction");
            race.warm_each_turn();
            let medium = scratch::medium(medium)?;
            let dir = scratch.in_memory("perdure")?;
            race.add(PERDURE, stored_transaction::start(&dir, kind, medium, count)?);
            race.add(PMDK, pmdk(scratch, kind, medium, count)?);
            if let Some(size) = kind.strip_prefix("allocate") {
                let kind = format!("headerless{size}");
                race.add(PMDK_HEADERLESS, pmdk(scratch, &kind, medium, count)?);
            }
            if let Some(speed_up) = speed_up {
                race.goal(Goal::times_as_fast(PERDURE, speed_up, PMDK));
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn pmdk(scratch: &Scratch, kind: &str, medium: Medium, count: u64) -> Result<Contestant> {
    let dir = scratch.in_memory(&format!("pmdk-{kind}"))?;
    let mut program = peer::pmdk_program("pmdk_transaction", &dir, medium);
    peer::start(program.args([kind, &count.to_string()]))
}
