//! Loading sorted [records](crate::records) into an empty directory on disk, with the syncs that
//! make them last. A round's result is a scan of them. Space is taken once the engine has closed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::Result;
use perdure::Medium;

use super::field::Size;
use crate::harness::{Goal, Round, Unit};
use crate::probes::disk_usage_bytes;
use crate::records::{Entrant, Records, Request, Setting};
use crate::scratch::{self, Scratch};
use crate::suite::Suite;

const OURS: [Entrant; 2] = [Entrant::BTreeMap, Entrant::Kv];
/// Which of them is the faster depends on the file system.
const LMDB: [Entrant; 2] = [Entrant::Lmdb, Entrant::LmdbWriteMap];
const OTHERS: &[Entrant] = &[
    #[cfg(feature = "redb")]
    Entrant::Redb,
    Entrant::BoostMap,
];

pub fn run(suite: &mut Suite, size: Size) -> Result<()> {
    let entrants = || OURS.iter().chain(&LMDB).chain(OTHERS).copied();
    let known_bytes = Rc::new(RefCell::new(HashMap::new()));
    suite.race(&size.name("load/time"), |race, scratch| {
        race.per_round(1, "load");
        race.rounds(size.long_rounds);
        for entrant in entrants() {
            let (setting, known_bytes) = (setting(scratch, entrant, size)?, known_bytes.clone());
            race.add(entrant.name(), move || {
                let (round, bytes) = load(entrant, &setting)?;
                known_bytes.borrow_mut().insert(entrant.name(), bytes);
                Ok(round)
            });
        }
        for (ours, lmdb) in OURS.into_iter().flat_map(|ours| LMDB.map(|lmdb| (ours, lmdb))) {
            race.goal(Goal::times_as_fast(ours.name(), 1.0, lmdb.name()));
        }
        Ok(())
    })?;
    suite.tally(&size.name("load/space"), Unit::Bytes, |tally, scratch| {
        for entrant in entrants() {
            let bytes = match known_bytes.borrow().get(entrant.name()) {
                Some(&bytes) => bytes,
                None => load(entrant, &setting(scratch, entrant, size)?)?.1,
            };
            tally.add(entrant.name(), bytes as f64);
        }
        for ours in OURS {
            tally.goal(Goal::at_most_times(ours.name(), 1.0, Entrant::Lmdb.name()));
        }
        Ok(())
    })
}

fn setting(scratch: &Scratch, entrant: Entrant, size: Size) -> Result<Setting> {
    let (dir, records) = (scratch.on_disk(entrant.name())?, Records::new(size.records));
    Ok(Setting { dir, medium: Medium::Disk, records, spare: 0 })
}

/// Also gives the space taken. It leaves no files, and nothing to write back, for the next turn.
fn load(entrant: Entrant, setting: &Setting) -> Result<(Round, u64)> {
    let mut engine = entrant.start(setting)?;
    let timed = engine.run(Request::Load)?;
    let result = engine.run(Request::Scan)?.result;
    drop(engine);
    let bytes = disk_usage_bytes(&setting.dir)?;
    scratch::empty(&setting.dir)?;
    Ok((Round { result, ..timed }, bytes))
}
