//! The space that a store takes after long use, and after `gc`.
//!
//! Churn is a million transactions on tmpfs. Each overwrites a random key with a value of another
//! length, or deletes it and adds a key never seen before. `gc` is not run. The figure is the most
//! that the store took at any tenth of the way, against a new store with the final contents.

use std::path::Path;

use anyhow::{Result, ensure};
use perdure::{PMap, PString, Store, WriteTx};

use super::{PERDURE, document};
use crate::harness::{Goal, Tally, Unit};
use crate::probes::disk_usage_bytes;
use crate::scratch::Scratch;
use crate::suite::Suite;
use crate::{inputs, peer};

const FRESH: &str = "fresh copy";
const HALF_WAY: &str = "Perdure (half way)";
const BEFORE: &str = "before rm and gc";
const NAME: &str = "/data";
const KEYS: u64 = 50_000;
const CHANGES: u64 = 1_000_000;

type Map = PMap<PString, PString>;

struct Collection {
    create: fn(&mut WriteTx) -> perdure::Result<()>,
    put: fn(&mut WriteTx, u64, &str) -> perdure::Result<()>,
    delete: fn(&mut WriteTx, u64) -> perdure::Result<()>,
}

const DOCUMENT: Collection = Collection {
    create: |tx| tx.put(NAME, "", &serde_json::json!({})),
    put: |tx, key, text| {
        tx.put(NAME, &format!("/key-{key}"), &serde_json::json!({"id": key, "text": text}))
    },
    delete: |tx, key| tx.unset(NAME, &format!("/key-{key}")),
};

const MAP: Collection = Collection {
    create: |tx| tx.create(NAME, Map::new()).map(drop),
    put: |tx, key, text| {
        let map = tx.open::<Map>(NAME)?.handle();
        map.insert(tx, &format!("key-{key}"), PString::default())?.set(tx, text)
    },
    delete: |tx, key| tx.open::<Map>(NAME)?.handle().remove(tx, &format!("key-{key}")).map(drop),
};

pub fn run(suite: &mut Suite) -> Result<()> {
    run_churn(suite, 1)?;
    suite.tally("space/remove-1-gb", Unit::Bytes, |tally, scratch| {
        let store = scratch.on_disk(PERDURE)?;
        document::import(&store, &inputs::records(1000)?)?;
        tally.add(BEFORE, disk_usage_bytes(&store)? as f64);
        for arguments in [&["rm", document::NAME][..], &["gc"]] {
            peer::output(peer::perdure_command(&store)?.args(arguments))?;
        }
        tally.add(PERDURE, disk_usage_bytes(&store)? as f64);
        tally.goal(Goal::at_most_times(PERDURE, 0.02, BEFORE));
        Ok(())
    })
}

pub fn run_churn(suite: &mut Suite, scale: u64) -> Result<()> {
    for (name, collection) in [("space/churn/document", DOCUMENT), ("space/churn/map", MAP)] {
        suite
            .tally(name, Unit::Bytes, |tally, scratch| churn(&collection, scale, tally, scratch))?;
    }
    Ok(())
}

fn churn(collection: &Collection, scale: u64, tally: &mut Tally, scratch: &Scratch) -> Result<()> {
    let (keys, changes) = (KEYS * scale, CHANGES * scale);
    let mut random = fastrand::Rng::with_seed(1);
    let mut live: Vec<_> = (0..keys).map(|key| (key, "x".repeat(random.usize(8..600)))).collect();
    let (path, mut samples) = (scratch.in_memory(PERDURE)?, Vec::new());
    let store = filled(collection, &path, &live)?;
    for change in 1..=changes {
        let (key, text) = &mut live[random.usize(..keys as usize)];
        let deleted = random.bool().then(|| std::mem::replace(key, keys + change));
        *text = "x".repeat(random.usize(8..600));
        store.write(|tx| {
            deleted.into_iter().try_for_each(|old| (collection.delete)(tx, old))?;
            (collection.put)(tx, *key, text)
        })?;
        if change % (changes / 10) == 0 {
            samples.push(disk_usage_bytes(&path)? as f64);
        }
    }
    ensure!(store.check()?.problems.is_empty(), "the store is damaged");
    let fresh = scratch.in_memory(FRESH)?;
    filled(collection, &fresh, &live)?;
    tally.add(FRESH, disk_usage_bytes(&fresh)? as f64);
    tally.add(HALF_WAY, samples[4]);
    tally.add(PERDURE, samples.into_iter().fold(0.0, f64::max));
    tally.goal(Goal::at_most_times(PERDURE, 2.0, FRESH));
    Ok(())
}

/// In one transaction, so that the object has no room to spare.
fn filled(collection: &Collection, path: &Path, entries: &[(u64, String)]) -> Result<Store> {
    let store = Store::open(path)?;
    store.write(|tx| {
        (collection.create)(tx)?;
        entries.iter().try_for_each(|(key, text)| (collection.put)(tx, *key, text))
    })?;
    Ok(store)
}
