//! The same transactions on a store that is opened directly, and on one behind a daemon. A round
//! reads a word, or adds one to it, in each of many transactions, or walks the list of `list.rs`.

use std::path::Path;

use anyhow::Result;
use perdure::{Medium, Options, Store};

use super::Scale;
use super::server::{self, Daemon, READING, WRITING};
use crate::harness::{Contestant, Goal, Race, Round};
use crate::scratch::{self, Scratch};
use crate::suite::Suite;
use crate::workloads::stored_list::{self, Layout};

const EMBEDDED: &str = "embedded";
const SERVED: &str = "through a daemon";
const WORD: &str = "/word";

/// Each has a medium, the commits in a round, and whether an idle process has the object open.
const WRITES: [(&str, Medium, u64, bool); 4] = [
    ("daemon/write-memory", Medium::Memory, 100_000, false),
    ("daemon/write-shared", Medium::Memory, 100_000, true),
    ("daemon/write-flushed", Medium::Pmem, 20_000, false),
    ("daemon/write-disk", Medium::Disk, 100, false),
];

pub fn run(suite: &mut Suite, scale: Scale) -> Result<()> {
    suite.race("daemon/read", |race, scratch| {
        let count = scale.of(200_000);
        race.per_round(count, "transaction");
        race.goal(Goal::at_most_times(SERVED, 1.1, EMBEDDED));
        enter_both(race, scratch, scale, Medium::Memory, |store, _, _| reads(store, count))
    })?;
    suite.race("daemon/walk", |race, scratch| {
        let (nodes, walks) = (scale.of(1_000_000), 4);
        race.per_round(nodes * walks, "node");
        race.warm_each_turn();
        race.goal(Goal::at_most_times(SERVED, 1.1, EMBEDDED));
        enter_both(race, scratch, scale, Medium::Memory, |store, _, _| {
            stored_list::start(store, Layout::Allocated, nodes, walks)
        })
    })?;
    WRITES.into_iter().try_for_each(|(workload, medium, count, is_shared)| {
        suite.race(workload, |race, scratch| {
            race.per_round(scale.of(count), "commit");
            race.goal(Goal::at_most_times(SERVED, 1.3, EMBEDDED));
            enter_both(race, scratch, scale, medium, |store, path, is_served| {
                let mut round = writes(store, scale.of(count))?;
                let onlooker = match (is_shared, is_served) {
                    (false, _) => None,
                    (true, false) => Some(super::start(&[&"onlooker", &path])?),
                    (true, true) => Some(super::start(&[&"onlooker", &path, &READING])?),
                };
                Ok(Box::new(move || {
                    let _stays = &onlooker;
                    round()
                }))
            })
        })
    })
}

/// `set_up` gets a store, the path that opened it, and whether that is a daemon's.
pub fn enter_both(
    race: &mut Race,
    scratch: &Scratch,
    scale: Scale,
    medium: Medium,
    set_up: impl Fn(Store, &Path, bool) -> Result<Contestant>,
) -> Result<()> {
    let room = |name| scratch.room(name, medium == Medium::Disk);
    race.rounds(scale.rounds);
    let dir = room("embedded")?;
    race.add(
        EMBEDDED,
        set_up(Options::new().medium(scratch::medium(medium)?).open(&dir)?, &dir, false)?,
    );
    let daemon = Daemon::start(&room("served")?, medium)?;
    let client = set_up(server::connect(&daemon.socket, WRITING)?, &daemon.socket, true)?;
    race.add(SERVED, daemon.outlive(client));
    Ok(())
}

fn reads(store: Store, count: u64) -> Result<Contestant> {
    let word = store.write(|tx| tx.create(WORD, 7u64))?;
    Ok(Box::new(move || {
        let read = |_| store.read(|tx| Ok(*tx.get(word)?));
        Round::time(|| Ok((0..count).map(read).sum::<perdure::Result<_>>()?))
    }))
}

fn writes(store: Store, count: u64) -> Result<Contestant> {
    let word = store.write(|tx| tx.create(WORD, 0u64))?;
    Ok(Box::new(move || {
        let add = |_| store.write(|tx| tx.update(word, |word| *word += 1));
        let timed = Round::time(|| Ok((0..count).try_for_each(add).map(|()| 0)?))?;
        Ok(Round { result: store.read(|tx| Ok(*tx.get(word)?))?, ..timed })
    }))
}

/// Reads the word once, and then does nothing.
pub fn look_on(path: &str, context: Option<&&str>) -> Result<()> {
    let store = context.map_or_else(|| Ok(Store::open(path)?), |it| server::connect(path, it))?;
    store.read(|tx| tx.open::<u64>(WORD).map(drop))?;
    super::attend(|| {})
}
