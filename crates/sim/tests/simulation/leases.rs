//! Plain stores on pmem, as C makes them: flushed and fenced, or saved in a lane.

use crate::run::{doing, open};
use crate::{Verdict, model::digest};
use fastrand::Rng;
use perdure::dynamic::{Transaction, session};
use perdure::{Medium, ObjectId, Result};
use perdure_engine::{Mode, Session};
use perdure_sim::{Effort, Image, Machine, Process, Site};
use std::collections::BTreeSet;

/// Long enough for its first and last words to lie in different cache lines.
type Words = [u64; 16];

/// Sets the words at these offsets to 1, first to last.
type Work = fn(&mut Session, &Process, ObjectId, [u64; 2]) -> Result<()>;

/// Each with the states that a crash may leave before it is done.
const WORKS: [(Work, &[[u64; 2]]); 2] =
    [(flush_and_fence, &[[0, 0], [1, 0]]), (change_in_a_lane, &[[0, 0]])];

#[allow(unsafe_code)]
fn set_unlogged(session: &mut Session, id: ObjectId, offset: u64) -> Result<()> {
    let editor = session.edit(id)?;
    // SAFETY: the word is one of the root's, in an object that is locked and mapped for writing.
    unsafe { editor.scope().base().add(offset as usize).cast::<u64>().write(1) };
    Ok(())
}

fn flush_and_fence(session: &mut Session, _: &Process, id: ObjectId, at: [u64; 2]) -> Result<()> {
    session.lease_directly(&[id])?;
    at.into_iter().try_for_each(|offset| {
        set_unlogged(session, id, offset)?;
        session.edit(id)?.flush(offset, 8)?;
        session.fence()
    })
}

fn change_in_a_lane(
    session: &mut Session,
    process: &Process,
    id: ObjectId,
    at: [u64; 2],
) -> Result<()> {
    session.edit(id)?;
    session.freeze_pins();
    session.settle()?;
    let mut lane = session.lane(0)?;
    for offset in at {
        lane.save(id, offset, &[0; 8])?;
        set_unlogged(session, id, offset)?;
        process.step();
    }
    let scope = session.scope(id)?;
    lane.end([scope.bytes(at[0], 8)?, scope.bytes(at[1], 8)?]);
    Ok(())
}

/// Gives the barriers that the works called.
pub fn crash_everywhere(omitted: Option<Site>) -> Verdict<BTreeSet<Site>> {
    let (mut reached, mut random) = (BTreeSet::new(), Rng::with_seed(digest(&"leases")));
    for (work, unfinished) in WORKS {
        let machine = Machine::boot(&Image::empty(Medium::Pmem, 0));
        let process = machine.spawn();
        let store = open(&process).map_err(doing("opening"))?;
        let it = store.write(|tx| tx.create("/it", Words::default())).map_err(doing("creating"))?;
        let root = store.read(|tx| Ok(session(tx).scope(it.object())?.root()));
        let root = root.map_err(doing("reading"))?.ok_or("it has no root")?.0;
        let mut tx = Transaction::new(&store).map_err(doing("beginning"))?;
        machine.omit(omitted);
        machine.record_crash_points();
        let ends = [root, root + 15 * 8];
        tx.begin(Mode::Write)
            .and_then(|()| work(tx.session(), &process, it.object(), ends))
            .map_err(doing("the work"))?;
        reached.extend(machine.reached_sites());
        let points = machine.take_crash_points();
        for (at, point) in points.iter().enumerate() {
            let losses =
                point.outcomes(Effort { exhaustive: 4, singly: 8, seeded: 4 }, &mut random);
            let images = losses.iter().map(|fates| point.after_power_loss(fates));
            for image in images.chain([point.after_death()]) {
                let found = open(&Machine::boot_untracked(&image).spawn()).and_then(|store| {
                    let ends = store.read(|tx| tx.get(it).map(|words| [words[0], words[15]]))?;
                    Ok((ends, store.check()?.problems))
                });
                let (ends, problems) = found.map_err(doing("recovering"))?;
                let is_allowed =
                    ends == [1, 1] || at + 1 < points.len() && unfinished.contains(&ends);
                if !is_allowed || !problems.is_empty() {
                    return Err(format!("crash point {at}: {ends:?} and {problems:?}"));
                }
            }
        }
    }
    Ok(reached)
}

#[test]
fn fenced_stores_last_and_a_lane_changes_all_or_nothing() {
    crash_everywhere(None).unwrap();
}
