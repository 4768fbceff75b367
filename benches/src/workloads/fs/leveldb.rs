//! LevelDB under YCSB, by `peers/leveldb_records.c`: a load, and six mixes that follow each other on
//! the same records.

use std::{cell::RefCell, rc::Rc};

use anyhow::Result;

use super::site::Site;
use super::{Ground, KERNEL};
use crate::harness::{Goal, Round};
use crate::peer::{Peer, output};
use crate::records::{Engine, Mix, Records, Request, Script};
use crate::workloads::{PERDURE, field::shared};
use crate::{scratch::Scratch, suite::Suite};

const RECORDS: u64 = 300_000;
const STEPS: u64 = 40_000;

struct Loaded {
    databases: Vec<(&'static str, Rc<RefCell<Peer>>)>,
    /// Last, since it must outlive them.
    _scratch: Scratch,
}

pub fn run(suite: &mut Suite, ground: Ground) -> Result<()> {
    let records = Records::new(ground.size(RECORDS) as u32);
    let no_slower = || Goal::times_as_fast(PERDURE, 1.0, KERNEL);
    suite.race(&ground.name("leveldb/load"), |race, scratch| {
        race.per_round(records.count.into(), "record");
        race.rounds(ground.rounds(3));
        ground.aim(race, no_slower());
        for site in Site::pair(scratch, ground)? {
            race.add(site.name, move || {
                let (mut database, timed) = load(&site, records)?;
                let result = database.run(Request::Scan)?.result;
                drop(database);
                output(&mut site.shell("rm -- *")?)?;
                Ok(Round { result, ..timed })
            });
        }
        Ok(())
    })?;

    let (mut script, mut loaded) = (Script::new(records), None);
    for (letter, mix) in Mix::YCSB {
        suite.race(&ground.name(&format!("leveldb/ycsb/{letter}")), |race, scratch| {
            let steps = mix.steps(ground.size(STEPS) as u32);
            let rounds = ground.rounds(7);
            race.per_round(steps.into(), "operation");
            race.rounds(rounds);
            ground.aim(race, no_slower());
            let rounds: Rc<[_]> = (0..=rounds).map(|_| script.draw(mix, steps)).collect();
            let loaded = shared(&mut loaded, || load_both(scratch.another()?, ground, records))?;
            for (name, database) in &loaded.databases {
                let (database, rounds) = (database.clone(), rounds.clone());
                race.add_counting(name, move |round| {
                    database.borrow_mut().run_checked(Request::Apart(&rounds[round]))
                });
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn load(site: &Site, records: Records) -> Result<(Peer, Round)> {
    let mut database =
        Peer::start(site.c_program("leveldb_records")?.arg(records.count.to_string()))?;
    let round = database.run(Request::Load)?;
    Ok((database, round))
}

fn load_both(scratch: Scratch, ground: Ground, records: Records) -> Result<Loaded> {
    let mut databases = Vec::new();
    for site in Site::pair(&scratch, ground)? {
        databases.push((site.name, Rc::new(RefCell::new(load(&site, records)?.0))));
    }
    Ok(Loaded { databases, _scratch: scratch })
}
