//! A red-black tree of [records](crate::records), with cache lines flushed. A round looks up records
//! drawn evenly, all in one transaction, or inserts new ones, each in a transaction of its own.

use anyhow::Result;
use perdure::Medium;

use super::field::{Field, Size};
use crate::harness::Goal;
use crate::records::{Entrant, Mix};
use crate::suite::Suite;

pub fn run(suite: &mut Suite, size: Size) -> Result<()> {
    let mut field = Field::new(size, Medium::Pmem, &[Entrant::RbMap, Entrant::PmdkRedBlack]);
    let goal = |by| Goal::times_as_fast(Entrant::RbMap.name(), by, Entrant::PmdkRedBlack.name());
    suite.race(&size.name("red-black/lookup"), |race, scratch| {
        race.goal(goal(1.3));
        field.together(race, scratch)
    })?;
    suite.race(&size.name("red-black/insert"), |race, scratch| {
        race.goal(goal(2.0));
        field.apart(race, scratch, Mix::Inserts, size.writes())
    })
}
