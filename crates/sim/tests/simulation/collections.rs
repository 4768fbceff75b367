//! Each collection growing and shrinking, crashed at every point.

use crate::run::{doing, open};
use crate::twins::{Dice, Twin, for_each_twin};
use crate::{MEDIA, Verdict, is_soaking, model::digest, try_all};
use fastrand::Rng;
use perdure::{Handle, Medium, Store};
use perdure_sim::{Effort, Image, Machine};
use std::collections::HashSet;

/// The contents, from a store that passes its check and has lost no allocation.
fn contents<T: Twin>(store: &Store, it: Handle<T>) -> Verdict<T::Model> {
    let problems = store.check().map_err(doing("checking"))?.problems;
    let leaks = store.leaks(it.object()).map_err(doing("looking for leaks"))?;
    if !problems.is_empty() || !leaks.is_empty() {
        return Err(format!("found {problems:?} and {leaks:?}"));
    }
    store.read(|tx| T::read(tx.get(it)?)).map_err(doing("reading"))
}

fn crash_everywhere<T: Twin>(medium: &Medium) -> Verdict {
    let machine = Machine::boot(&Image::empty(*medium, 0));
    let process = machine.spawn();
    let store = open(&process).map_err(doing("opening"))?;
    let it = store.write(|tx| tx.create("/it", T::default())).map_err(doing("creating"))?;
    let mut random = Rng::with_seed(digest(&medium.to_string()));
    let (mut dice, mut model) = (Dice { rng: random.fork(), growth: 0, keys: 24 }, <_>::default());
    let effort = Effort { exhaustive: 1, singly: 0, seeded: if is_soaking() { 16 } else { 1 } };
    let steps = if is_soaking() { 40 } else { 8 };
    machine.record_crash_points();
    // A write that is not logged shows only on what an earlier transaction made.
    for growth in [Some(100), Some(100), Some(100), Some(50), None] {
        let before: T::Model = T::Model::clone(&model);
        let done = store.write(|tx| match growth {
            Some(growth) => {
                dice.growth = growth;
                for _ in 0..steps {
                    T::step(it, tx, &mut model, &mut dice)?;
                    // In memory a change makes no call of its own to crash at.
                    process.step();
                }
                // The outcome must differ from this state and the next, or a mix-up would not show.
                while model == before || model == T::Model::default() {
                    T::step(it, tx, &mut model, &mut dice)?;
                }
                Ok(())
            }
            None => T::drain(it, tx, &std::mem::take(&mut model)).map(|()| process.step()),
        });
        done.map_err(doing("changing"))?;
        let (points, mut seen) = (machine.take_crash_points(), HashSet::new());
        assert!(before != model && points.len() > 1);
        for (at, point) in points.iter().enumerate() {
            let is_last = at + 1 == points.len();
            let losses = point.outcomes(effort, &mut random).into_iter();
            let images = losses.map(|fates| point.after_power_loss(&fates));
            for image in images.chain([point.after_death()]) {
                if !seen.insert(image.content_hash()) && !is_last {
                    continue;
                }
                let found = open(&Machine::boot_untracked(&image).spawn())
                    .map_err(doing("opening"))
                    .and_then(|store| contents(&store, it))
                    .map_err(|why| format!("crash point {at}: {why}"))?;
                if found != model && (found != before || is_last) {
                    return Err(format!("crash point {at}: {found:?}"));
                }
            }
        }
    }
    Ok(())
}

fn is_as_before_or_after_a_crash<T: Twin>() {
    try_all(&MEDIA, crash_everywhere::<T>);
}

for_each_twin!(is_as_before_or_after_a_crash);
