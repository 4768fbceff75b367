//! Deciding which objects go, and deleting them, in one transaction that reads no heap.
//!
//! 1. Every object is locked for reading, so no name or table changes.
//! 2. Those that no name reaches are locked for writing. One that is in use or held is spared.
//! 3. Objects born meanwhile are spared too: they may point to what their maker had locked.
//! 4. What no spared object reaches is deleted.
//!
//! What one transaction cannot delete waits for the next, which decides again. It locks the objects
//! whose turn has not come, but does not read them as long as nothing turns out to need them.

use super::listing::read_unseen;
use super::reach::Reach;
use super::run::{Run, is_busy};
use super::scan::Scan;
use crate::{Error, ErrorKind, ObjectId, Result, Store, WriteTx, own};
use alloc::{vec, vec::Vec};
use hashbrown::HashSet;
use perdure_format::files;

/// How long to wait for one lock while others wait for ours.
const BRIEF_NS: u64 = 100_000_000;
/// How long to wait for all the readers of unnamed objects together.
const READERS_NS: u64 = 50_000_000;
/// After this many attempts the collector takes its turn in a deadlock like any other writer.
const POLITE_ATTEMPTS: usize = 32;
const MOST_ATTEMPTS: usize = 64;
const MOST_LISTINGS: usize = 64;

#[derive(Default)]
struct Verdict {
    freed: Vec<ObjectId>,
    bytes: u64,
    spared: u64,
    is_partial: bool,
    /// What is left to delete, in order.
    left: Vec<ObjectId>,
    obstacles: Vec<(ObjectId, Error)>,
}

struct Decision<'a> {
    store: &'a Store,
    scan: &'a Scan,
    /// The objects whose locks were refused. They are locked first, where failing costs least.
    contended: &'a mut Vec<ObjectId>,
    /// The objects that the last decision condemned, and this one will not get to.
    waiting: &'a [ObjectId],
    gives_way: bool,
    most_deletions: usize,
    reach: Reach,
}

impl Run<'_> {
    pub fn free_objects(&mut self, scan: &mut Scan) -> Result<()> {
        let (mut contended, mut left, mut attempts) = (Vec::new(), Vec::new(), 0);
        // A deleted object stays mapped until the commit.
        let mappings = (self.store.pool.store.settings().mappings / 2).max(1);
        while self.obstacles.is_empty() {
            let most_deletions = mappings.min(self.edits as usize);
            let decision = Decision {
                store: self.store,
                scan,
                contended: &mut contended,
                gives_way: attempts < POLITE_ATTEMPTS,
                waiting: left.get(most_deletions..).unwrap_or_default(),
                most_deletions,
                reach: Reach::default(),
            };
            match self.attempt(|tx| decision.run(tx)) {
                Ok(verdict) => {
                    for id in &verdict.freed {
                        scan.traces.remove(id);
                        scan.oversized.remove(id);
                    }
                    self.report.objects_freed += verdict.freed.len() as u64;
                    self.report.objects_spared = verdict.spared;
                    self.report.bytes_returned += verdict.bytes;
                    self.obstacles.extend(verdict.obstacles);
                    if !verdict.is_partial {
                        break;
                    }
                    (left, attempts) = (verdict.left, 0);
                }
                Err(error) if is_busy(&error) => {
                    let Some(&id) = contended.last() else { return Err(error) };
                    attempts += 1;
                    let waited = self.read(id, |_| Ok(())).err().filter(is_busy);
                    let obstacle = waited.or((attempts == MOST_ATTEMPTS).then_some(error));
                    self.obstacles.extend(obstacle.map(|error| (id, error)));
                }
                Err(error) if self.make_smaller(&error) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Decision<'_> {
    fn run(mut self, tx: &mut WriteTx) -> Result<Verdict> {
        let top = tx.session.store().root();
        self.read(tx, self.contended.iter().rev().copied().collect())?;
        let waiting: HashSet<_> = self.waiting.iter().copied().collect();
        let mut ids = tx.session.store().objects()?;
        ids.retain(|id| !waiting.contains(id));
        self.read(tx, ids)?;
        let mut kept = HashSet::new();
        self.reach.mark(own::objects(top).into(), &mut kept);
        let unnamed = self.reach.unmarked(&kept);
        let mut spared = in_use(tx, &unnamed)?;
        spared.extend(in_use(tx, self.waiting)?);
        let Some(born) = self.read_newborn(tx)? else {
            let error =
                Error::new(ErrorKind::Timeout, "objects are made faster than gc reads them");
            return Ok(Verdict { obstacles: vec![(top, error)], ..Verdict::default() });
        };
        spared.extend(born.iter().chain(&self.reach.tied_to_a_process));
        let unsound = self.scan.unsound.iter().chain(&self.reach.unknown);
        // Only damage is certain to be rubbish. A newer program may know better about the rest.
        let foreign = unsound.clone().filter(|(_, error)| error.kind() != ErrorKind::Damaged);
        spared.extend(foreign.map(|(id, _)| *id));
        // From the start: the first marking stopped at the objects that had not been read.
        kept.clear();
        spared.extend(own::objects(top));
        self.reach.mark(spared, &mut kept);
        // A tied object keeps its owner, which only the owner's table shows.
        let may_need = |id| waiting.contains(id) || self.reach.may_have_unread_owner(*id);
        if !waiting.is_empty() && kept.iter().any(may_need) {
            return Ok(Verdict { is_partial: true, ..Verdict::default() });
        }

        let mut verdict = Verdict::default();
        let is_there = |id: &ObjectId| self.reach.targets.contains_key(id);
        let unsound = unsound.filter(|(id, _)| kept.contains(*id) && is_there(id));
        verdict.obstacles.extend(unsound.map(|(id, error)| (*id, error.clone())));
        let directories = self.reach.directories.iter().chain([&top]);
        let lost = directories.filter(|id| kept.contains(*id) && !is_there(id));
        verdict.obstacles.extend(lost.map(|&id| (id, Error::damaged(id, "a directory is lost"))));
        if verdict.obstacles.is_empty() {
            let doomed = self.reach.unmarked(&kept);
            verdict.spared = (unnamed.len() - doomed.len()) as u64;
            self.delete(tx, &doomed, &mut verdict)?;
        }
        Ok(verdict)
    }

    /// Reads the objects that no listing has shown yet. `None` if they keep coming.
    fn read_newborn(&mut self, tx: &mut WriteTx) -> Result<Option<Vec<ObjectId>>> {
        let seen = self.reach.targets.keys().chain(self.waiting).copied().collect();
        let mut born = Vec::new();
        let is_complete = read_unseen(self.store, seen, MOST_LISTINGS, |ids| {
            born.extend(&ids);
            self.read(tx, ids).map(|()| true)
        })?;
        Ok(is_complete.then_some(born))
    }

    fn read(&mut self, tx: &mut WriteTx, ids: Vec<ObjectId>) -> Result<()> {
        tx.session.limit_waits(BRIEF_NS, self.gives_way)?;
        ids.into_iter().try_for_each(|id| {
            tx.release();
            self.reach.add(tx, id).inspect_err(|_| {
                self.contended.retain(|other| *other != id);
                self.contended.push(id);
            })
        })
    }

    fn delete(&self, tx: &mut WriteTx, doomed: &[ObjectId], verdict: &mut Verdict) -> Result<()> {
        // Tied objects go with their owner, so sizes are taken first.
        let (batch, rest) = doomed.split_at(doomed.len().min(self.most_deletions));
        let mut freed: Vec<_> = batch.to_vec();
        freed.extend(rest.iter().filter(|id| id.is_mortal()));
        let sizes = freed.iter().map(|id| tx.session.store().file_bytes(&files::object(*id)));
        let sizes = sizes.collect::<Result<Vec<_>>>()?;
        for &id in batch {
            let is_gone = |error: Error| error.kind() == ErrorKind::NotFound;
            if tx.session.scope(id).is_err_and(is_gone) {
                continue;
            }
            if !(self.reach.unknown.contains_key(&id) && tx.session.discard(id)?) {
                tx.session.delete(id)?;
            }
        }
        for (id, bytes) in freed.into_iter().zip(sizes) {
            tx.release();
            if tx.session.scope(id).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                verdict.freed.push(id);
                verdict.bytes += bytes;
            }
        }
        verdict.left = [rest, self.waiting].concat();
        verdict.is_partial = !verdict.left.is_empty();
        // A tied object may go with its owner before its turn, so each decision must read it.
        verdict.left.retain(|id| !id.is_mortal());
        Ok(())
    }
}

/// Locks objects for writing, and gives those that others read or hold.
fn in_use(tx: &WriteTx, ids: &[ObjectId]) -> Result<Vec<ObjectId>> {
    let (session, mut used) = (&tx.session, Vec::new());
    let platform = session.store().platform();
    let mut patience_ns = READERS_NS;
    for &id in ids {
        session.limit_waits(patience_ns, true)?;
        let start_ns = platform.now_ns();
        let locked = session.try_lock(id);
        match locked {
            Ok(()) if !session.is_held(id)? => {}
            Ok(()) => used.push(id),
            Err(error) if is_busy(&error) => {
                patience_ns = patience_ns.saturating_sub(platform.now_ns() - start_ns);
                used.push(id);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(used)
}
