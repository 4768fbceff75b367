//! The foreign object table. One object holds a pointer to each of many others on tmpfs, whose
//! roots hold their index as a `u64`.

use std::path::Path;

use anyhow::Result;
use perdure::{Handle, Lifetime, PVec, Ptr, ReadTx, Store};

use crate::harness::{Contestant, Goal, Round};
use crate::suite::Suite;

const STORES: u64 = 200_000;
const WARM_TARGETS: usize = 10;
const TRANSLATIONS: u64 = 500;

pub struct Hub {
    pub store: Store,
    pub pointers: Handle<PVec<Ptr<u64>>>,
    targets: Vec<Handle<u64>>,
}

impl Hub {
    pub fn build(dir: &Path, count: u64) -> Result<Self> {
        let store = Store::open(dir)?;
        let (pointers, targets) = store.write(|tx| {
            let (pointers, mut targets) = (tx.create("/hub", PVec::new())?, Vec::new());
            for index in 0..count {
                let object = tx.create_object(Lifetime::Persistent)?;
                let (target, pointer) =
                    (tx.set_root(object, index)?, pointers.push(tx, Ptr::null())?);
                tx.point(pointer, target)?;
                targets.push(target);
            }
            Ok((pointers, targets))
        })?;
        Ok(Self { store, pointers, targets })
    }
}

/// Follows every pointer, and adds up what they lead to.
pub fn sum(tx: &ReadTx, pointers: Handle<PVec<Ptr<u64>>>) -> perdure::Result<u64> {
    tx.get(pointers)?.iter()?.map(|pointer| Ok(pointer.get()?.map_or(0, |value| *value))).sum()
}

pub fn run(suite: &mut Suite) -> Result<()> {
    // PMDK has no such table, so the only rival is Perdure with a small one.
    suite.race("foreign/store-pointer", |race, scratch| {
        let (large, small) = ("Perdure (100,000 entries)", "Perdure (10 entries)");
        race.per_round(STORES, "pointer");
        race.warm_each_turn();
        race.add(small, store_pointers(Hub::build(&scratch.in_memory("small")?, 10)?, STORES));
        race.add(large, store_pointers(Hub::build(&scratch.in_memory("large")?, 100_000)?, STORES));
        race.goal(Goal::at_most_times(large, 1.0, small));
        Ok(())
    })?;
    // The targets are mapped. A translation is cached for one transaction, and its first use in
    // the next also locks the target.
    suite.race("foreign/translate", |race, scratch| {
        race.per_round(TRANSLATIONS, "pointer");
        race.warm_each_turn();
        for (name, is_cached) in [("Perdure (cached)", true), ("Perdure (uncached)", false)] {
            let Hub { store, pointers, .. } = Hub::build(&scratch.in_memory(name)?, TRANSLATIONS)?;
            race.add(name, move || {
                store.try_read(|tx| {
                    if is_cached {
                        sum(tx, pointers)?;
                    }
                    Round::time(|| Ok(sum(tx, pointers)?))
                })
            });
        }
        Ok(())
    })
}

/// A pointer to a value in its own object needs no entry in the table.
pub fn run_within(suite: &mut Suite, is_trial: bool) -> Result<()> {
    suite.race("foreign/store-within", |race, scratch| {
        let (stores, count) = (if is_trial { 100 } else { STORES }, WARM_TARGETS as u64);
        race.per_round(stores, "pointer");
        race.warm_each_turn();
        let mut within = Hub::build(&scratch.in_memory("within")?, 0)?;
        let object = within.pointers.object();
        within.targets =
            within.store.write(|tx| (0..count).map(|index| tx.alloc(object, index)).collect())?;
        race.add("Perdure (within the object)", store_pointers(within, stores));
        let across = Hub::build(&scratch.in_memory("across")?, count)?;
        race.add("Perdure (into another)", store_pointers(across, stores));
        Ok(())
    })
}

/// Points one pointer in turn at ten targets, drawn anew each round from the whole table. The
/// result is the number of stores, if the pointer then leads to the last target.
fn store_pointers(Hub { store, pointers, targets }: Hub, stores: u64) -> Contestant {
    let mut random = fastrand::Rng::with_seed(1);
    Box::new(move || {
        let chosen = random.choose_multiple(targets.iter().copied(), WARM_TARGETS);
        store.try_write(|tx| {
            let pointer = pointers.push(tx, Ptr::null())?;
            let timed = Round::time(|| {
                for target in chosen.iter().cycle().take(stores as usize) {
                    tx.point(pointer, *target)?;
                }
                Ok(stores)
            })?;
            anyhow::ensure!(tx.follow(pointer)? == chosen.last().copied(), "a pointer went astray");
            Ok(timed)
        })
    })
}
