//! YCSB's six [mixes](Mix) over [records](crate::records), one operation to a transaction, with
//! cache lines flushed. The mixes follow each other on the same records.
//!
//! A hash map has no order, so for a range it gets the loaded records one by one. The key-value
//! store scans, and also passes over the records that were inserted between them. `PMap`, which is
//! nearer to the peer in what it can do, is shown beside them with no goal.

use anyhow::Result;
use perdure::Medium;

use super::field::{Field, Size};
use crate::harness::Goal;
use crate::records::{Entrant, Mix};
use crate::suite::Suite;

pub fn run(suite: &mut Suite, size: Size) -> Result<()> {
    let mut field = Field::new(size, Medium::Pmem, &[Entrant::Kv, Entrant::Map, Entrant::PmdkHash]);
    for (letter, mix) in Mix::YCSB {
        suite.race(&size.name(&format!("ycsb/{letter}")), |race, scratch| {
            race.goal(Goal::times_as_fast(Entrant::Kv.name(), 1.4, Entrant::PmdkHash.name()));
            field.apart(race, scratch, mix, mix.steps(size.steps))
        })?;
    }
    Ok(())
}
