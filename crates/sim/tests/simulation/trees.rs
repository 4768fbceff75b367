//! B-trees and the key-value store, crashed at every point of changes that reshape them.

use crate::run::{doing, open};
use crate::{MEDIA, Verdict, is_soaking, model::digest, try_all};
use fastrand::Rng;
use perdure::kv::{Kv, PutOptions};
use perdure::{Medium, PBTreeMap, PBTreeSet, PString, Persistent, Result, Store, WriteTx};
use perdure_sim::{Effort, Image, Machine, Process};
use std::{collections::HashSet, fmt};

#[derive(Persistent, Default)]
#[repr(C)]
struct Trees {
    map: PBTreeMap<PString, PString>,
    set: PBTreeSet<u32>,
}

#[derive(Clone, Copy, Debug)]
enum Work {
    Split,
    Merge,
    Put,
    Delete,
    Load,
}

struct Case(Medium, Work);

impl fmt::Display for Case {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {:?}", self.0, self.1)
    }
}

fn add(tx: &mut WriteTx, key: u32) -> Result<()> {
    let trees = tx.open::<Trees>("/trees")?.handle();
    trees.at(|it| &it.set).insert(tx, &key)?;
    let value = trees.at(|it| &it.map).insert(tx, &key.to_string(), PString::new())?;
    value.set(tx, &format!("the value of key number {key}"))
}

fn remove(tx: &mut WriteTx, key: u32) -> Result<()> {
    let trees = tx.open::<Trees>("/trees")?.handle();
    trees.at(|it| &it.set).remove(tx, &key)?;
    trees.at(|it| &it.map).remove(tx, &key.to_string()).map(drop)
}

impl Work {
    /// For a split, full roots. For a merge, two leaves that one removal lets fit in one.
    fn prepare(self, tx: &mut WriteTx) -> Result<()> {
        tx.create("/trees", Trees::default())?;
        match self {
            Self::Split => (100..164).try_for_each(|key| add(tx, key))?,
            Self::Merge => {
                (100..170).try_for_each(|key| add(tx, key))?;
                (100..139).try_for_each(|key| remove(tx, key))?;
            }
            _ => {}
        }
        let kv = Kv::create(tx, "/kv")?;
        kv.put_with(tx, b"moves", b"short", &PutOptions::new().indexed("by", b"x"))?;
        kv.put(tx, b"stays", b"before").map(drop)
    }

    fn perform(self, store: &Store, process: &Process) -> Result<()> {
        let options = PutOptions::new().partition("new").indexed("by", b"y");
        if let Self::Load = self {
            return Kv::load(store, "/kv", true, |it| it.put_with(b"new", b"", &options).map(drop))
                .map(drop);
        }
        store.write(|tx| {
            let kv = Kv::open(tx, "/kv")?;
            match self {
                Self::Split => add(tx, 7),
                Self::Merge => remove(tx, 139),
                Self::Delete => kv.delete(tx, b"moves").map(drop),
                _ => {
                    kv.put(tx, b"stays", b"after")?;
                    kv.put(tx, b"moves", b"a value that needs more room")?;
                    kv.put_with(tx, b"new", b"", &options).map(drop)
                }
            }?;
            // In memory a change makes no call of its own to crash at.
            process.step();
            Ok(())
        })
    }
}

/// Every entry, of a store that passes its check and has no leak.
fn contents(store: &Store) -> Verdict<Vec<String>> {
    let problems = store.check().map_err(doing("checking"))?.problems;
    problems.is_empty().then_some(()).ok_or(format!("check found {problems:?}"))?;
    let read = store.read(|tx| {
        let (trees, kv, mut found) =
            (tx.open::<Trees>("/trees")?, Kv::open(tx, "/kv")?, Vec::new());
        let show = |value: &[u8]| format!("{} {:?}", value.len(), &value[..value.len().min(40)]);
        for key in trees.at(|it| &it.set) {
            let key = key?;
            let value = trees.at(|it| &it.map).get(&key.to_string())?;
            found.push(format!("{key} {:?}", value.map(|it| it.as_str()).transpose()?));
        }
        found.push(format!("{} {} {}", trees.set.len(), trees.map.len(), kv.len(tx)?));
        for entry in kv.scan(tx, ..)? {
            found.push(entry.and_then(|it| Ok(format!("{:?} {}", it.key(), show(it.value()?))))?);
        }
        for entry in kv.index(tx, "by")?.scan(tx, ..)? {
            found
                .push(entry.and_then(|it| {
                    Ok(format!("{:?} {}", it.secondary_key(), show(it.value()?)))
                })?);
        }
        Ok((found, [trees.handle().object(), kv.partitions(tx)?[0].1]))
    });
    let (found, objects) = read.map_err(doing("reading"))?;
    for object in objects {
        let leaks = store.leaks(object).map_err(doing("looking for leaks"))?;
        leaks.is_empty().then_some(()).ok_or(format!("{leaks:?}"))?;
    }
    Ok(found)
}

fn crash_everywhere(case: &Case) -> Verdict {
    let Case(medium, work) = *case;
    let machine = Machine::boot(&Image::empty(medium, 0));
    let process = machine.spawn();
    let store = open(&process).map_err(doing("opening"))?;
    store.write(|tx| work.prepare(tx)).map_err(doing("preparing"))?;
    let before = contents(&store)?;
    machine.record_crash_points();
    work.perform(&store, &process).map_err(doing("the work"))?;
    let (points, after) = (machine.take_crash_points(), contents(&store)?);
    assert!(before != after && points.len() > 1);

    let (mut random, mut seen) = (Rng::with_seed(digest(&case.to_string())), HashSet::new());
    let effort = Effort { exhaustive: 1, singly: 0, seeded: if is_soaking() { 16 } else { 2 } };
    for (at, point) in points.iter().enumerate() {
        let is_last = at + 1 == points.len();
        let losses = point.outcomes(effort, &mut random).into_iter();
        for image in losses.map(|fates| point.after_power_loss(&fates)).chain([point.after_death()])
        {
            if seen.insert(image.content_hash()) || is_last {
                let store = open(&Machine::boot_untracked(&image).spawn());
                let found = store.map_err(doing("opening")).and_then(|store| contents(&store));
                if !found.as_ref().is_ok_and(|it| *it == after || *it == before && !is_last) {
                    return Err(format!("crash point {at}: {found:?}"));
                }
            }
        }
    }
    println!("{case}: {} distinct crash states", seen.len());
    Ok(())
}

#[test]
fn a_change_to_a_tree_or_key_value_store_is_whole_or_absent_after_a_crash() {
    use Work::*;
    let works = [Split, Merge, Put, Delete, Load];
    let cases: Vec<_> = works.iter().flat_map(|work| MEDIA.map(|on| Case(on, *work))).collect();
    try_all(&cases, crash_everywhere);
}
