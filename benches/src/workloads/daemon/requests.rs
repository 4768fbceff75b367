//! Work for which a client must ask the daemon, and the same on a store that is opened directly.
//! Each object holds its index as a `u64`, and a round's result is their sum.
//!
//! In `open` a new session reads each of many objects for the first time. In `create` each of many
//! transactions makes an object and names it.

use anyhow::Result;
use perdure::{Handle, Medium, Store};

use super::Scale;
use super::server::{self, WRITING};
use super::transactions::enter_both;
use crate::harness::Round;
use crate::suite::Suite;

const OPENED: u64 = 200;
/// Few, since all rounds together must stay within the daemon's limit on objects.
const CREATED: u64 = 25;

pub fn run(suite: &mut Suite, scale: Scale) -> Result<()> {
    suite.race("daemon/open", |race, scratch| {
        let count = scale.of(OPENED);
        race.per_round(count, "object");
        enter_both(race, scratch, scale, Medium::Memory, |store, path, is_served| {
            let (words, path) = (create(&store, 0, count)?, path.to_owned());
            Ok(Box::new(move || {
                let store =
                    if is_served { server::connect(&path, WRITING)? } else { Store::open(&path)? };
                Round::time(|| sum(&store, &words))
            }))
        })
    })?;
    suite.race("daemon/create", |race, scratch| {
        let count = scale.of(CREATED).max(2);
        race.per_round(count, "object");
        enter_both(race, scratch, scale, Medium::Memory, |store, _, _| {
            let (mut round, mut words) = (0, Vec::new());
            Ok(Box::new(move || {
                round += 1;
                let timed = Round::time(|| {
                    words = create(&store, round, count)?;
                    Ok(0)
                })?;
                Ok(Round { result: sum(&store, &words)?, ..timed })
            }))
        })
    })
}

fn create(store: &Store, round: u64, count: u64) -> Result<Vec<Handle<u64>>> {
    let create = |index| Ok(store.write(|tx| tx.create(&format!("/{round}-{index}"), index))?);
    (0..count).map(create).collect()
}

fn sum(store: &Store, words: &[Handle<u64>]) -> Result<u64> {
    Ok(store.read(|tx| words.iter().map(|&word| Ok(*tx.get(word)?)).sum())?)
}
