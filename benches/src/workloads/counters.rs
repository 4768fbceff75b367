//! A map of counters that start at zero. Each commit raises one, in a fixed scattered order.

use std::path::Path;

use anyhow::Result;
use perdure::{Handle, PMap, Store, WriteTx};

pub struct Counters {
    pub store: Store,
    map: Handle<PMap<u64, u64>>,
    key_count: u64,
    turn: u64,
}

impl Counters {
    pub fn build(dir: &Path, key_count: u64) -> Result<Self> {
        let store = Store::open(dir)?;
        let map = store.write(|tx| {
            let map = tx.create("/counters", PMap::new())?;
            (0..key_count).try_for_each(|key| map.insert(tx, &key, 0).map(drop)).map(|()| map)
        })?;
        Ok(Self { store, map, key_count, turn: 0 })
    }

    /// Gives the sum of the counters' new values.
    pub fn raise(&mut self, commits: u64, is_deferred: bool) -> Result<u64> {
        let mut sum = 0;
        for _ in 0..commits {
            self.turn += 1;
            let key = (self.turn.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24) % self.key_count;
            let raise = |tx: &mut WriteTx| {
                let counter = self.map.get_or_insert(tx, &key, 0)?;
                tx.update(counter, |counter| {
                    *counter += 1;
                    *counter
                })
            };
            sum += if is_deferred {
                self.store.write_deferred(raise)
            } else {
                self.store.write(raise)
            }?;
        }
        Ok(sum)
    }
}
