//! Clearing up after a daemon's client, and giving objects new files, with a crash at every point.

use crate::run::{doing, open};
use crate::{Verdict, model::digest};
use fastrand::Rng;
use perdure::dynamic::{session, session_mut};
use perdure::{Handle, Medium, Result};
use perdure_engine::Platform;
use perdure_engine::platform::Open;
use perdure_engine::served::{board::Board, ledger, replace};
use perdure_format::ledger::{Fact, Principal};
use perdure_format::log::{self, Patch};
use perdure_format::{files, header};
use perdure_sim::{Effort, Image, Machine, Process};

const SERIAL: u64 = 1 << 63 | 3;

/// The client could write the first two.
type Counters = [Handle<u64>; 3];
type Work = fn(&Process, Counters) -> Result<()>;

/// As if the client had died with 1 in its two counters, which held 0. Its log lies of the third.
fn leave_a_client(process: &Process, counters: Counters, offset: u64) -> Result<()> {
    process.make_directory(files::CLIENTS)?;
    process.sync_directory("")?;
    Board::create(process)?;
    let (ids, to) = (counters.map(Handle::object), Principal { user: 1, context: 0 });
    let seats = ids.iter().zip([true, true, false]);
    let seats = seats.map(|(&object, is_writable)| Fact::Lent { object, to, is_writable });
    ledger::append(&*process.open(&files::client_seats(SERIAL), Open::Create)?, seats)?;
    let mut record = vec![0; log::RECORD_HEADER_BYTES];
    for (id, old) in ids.into_iter().zip([0u64, 0, 666]) {
        Patch { id, offset, bytes: &old.to_le_bytes() }.append_to(&mut record);
    }
    log::seal(&mut record, 0);
    process
        .open(&files::client_log(SERIAL, 0), Open::Create)?
        .write_at(log::FIRST_RECORD as u64, &record)?;
    for id in &ids[..2] {
        let file = process.open(&files::object(*id), Open::Write)?;
        file.write_at(offset, &1u64.to_le_bytes())?;
        file.write_at(header::SUM_STATE, &header::SUM_DROPPED.to_le_bytes())?;
    }
    process.sync_all_files().and_then(|()| process.sync_directory(files::CLIENTS))
}

fn force(process: &Process, counters: Counters) -> Result<()> {
    let board = Board::left(process)?.expect("a daemon left one");
    replace::force(
        process,
        &board,
        &[SERIAL],
        &counters[..2].iter().map(|it| it.object()).collect(),
    )
}

fn replace_with_no_daemon(process: &Process, counters: Counters) -> Result<()> {
    open(process)?.write(|tx| session_mut(tx).replace_file(counters[0].object()))
}

/// After `work`, a commit sets the first counter to 5.
fn crash_everywhere(medium: Medium, work: Work) -> Verdict {
    let machine = Machine::boot(&Image::empty(medium, 0));
    let process = machine.spawn();
    let prepare = || {
        let store = open(&process)?;
        let counters = store
            .write(|tx| Ok([tx.create("/a", 0u64)?, tx.create("/b", 0)?, tx.create("/c", 0)?]))?;
        let root = store.read(|tx| Ok(session(tx).scope(counters[0].object())?.root()))?;
        drop(store);
        leave_a_client(&process, counters, root.expect("a root").0).map(|()| counters)
    };
    let counters = prepare().map_err(doing("preparing"))?;
    machine.record_crash_points();
    let commit = |()| open(&process)?.write(|tx| tx.set(counters[0], 5));
    work(&process, counters).and_then(commit).map_err(doing("the work"))?;
    let (points, mut random) = (machine.take_crash_points(), Rng::with_seed(digest(&"takeovers")));
    for (at, point) in points.iter().enumerate() {
        let losses = point.outcomes(Effort { exhaustive: 5, singly: 12, seeded: 6 }, &mut random);
        let losses = losses.iter().filter(|fates| !point.splits_a_rename(fates));
        for image in losses.map(|fates| point.after_power_loss(fates)).chain([point.after_death()])
        {
            let found = open(&Machine::boot_untracked(&image).spawn()).and_then(|store| {
                let values = store.read(|tx| {
                    counters.iter().map(|it| Ok(*tx.get(*it)?)).collect::<Result<Vec<_>>>()
                })?;
                Ok((values, store.check()?.problems))
            });
            let (values, problems) = found.map_err(doing("recovering"))?;
            if !(values == [5, 0, 0] || values == [0, 0, 0] && at + 1 < points.len())
                || !problems.is_empty()
            {
                return Err(format!("on {medium}, crash point {at}: {values:?} and {problems:?}"));
            }
        }
    }
    Ok(())
}

#[test]
fn a_clients_work_is_undone_once_and_later_commits_last() {
    for work in [|_: &Process, _| Ok(()), force, replace_with_no_daemon] as [Work; 3] {
        [Medium::Pmem, Medium::Disk].into_iter().for_each(|it| crash_everywhere(it, work).unwrap());
    }
}
