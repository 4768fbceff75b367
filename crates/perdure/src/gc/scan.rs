//! The first look at each object, in a transaction of its own: verifying it, and freeing the
//! table entries that it does not use. After that its table says what it may lead to.

use super::run::{Run, is_busy};
use super::trace::{Trace, Traces};
use crate::inspect::walk::{Heap, Walk};
use crate::{Error, ErrorKind, ObjectId, Result};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use perdure_engine::{Foreign, Scope};
use perdure_format::{files, header};

#[derive(Default)]
pub(super) struct Scan {
    /// The documents that share, pin, link or have lost any list or map.
    pub traces: Traces,
    pub unsound: BTreeMap<ObjectId, Error>,
    pub oversized: BTreeSet<ObjectId>,
}

struct Look {
    unused_entries: Vec<u64>,
    trace: Option<Trace>,
    is_oversized: bool,
}

fn unused_entries(heap: &Heap<'_>) -> Result<Vec<u64>> {
    let mut walk = Walk::new(heap);
    walk.run()?;
    let (store, mut unused) = (heap.scope.session().store(), Vec::new());
    for (index, &(foreign, _)) in (1..).zip(&heap.foreigners) {
        let is_unused = match foreign {
            Foreign::Free => false,
            Foreign::Dependent(id) => store.file_bytes(&files::object(id))? == 0,
            _ => !walk.found.uses.contains_key(&index),
        };
        unused.extend(is_unused.then_some(index));
    }
    Ok(unused)
}

pub(super) fn is_oversized(heap: &Heap<'_>) -> Result<bool> {
    let size = heap.scope.header(header::RESERVED);
    heap.scope.is_oversized(size.saturating_sub(heap.survey.free_bytes))
}

fn look(scope: Scope<'_>) -> Result<Look> {
    scope.verify_sum()?;
    let heap = Heap::read(scope)?;
    Ok(Look {
        unused_entries: unused_entries(&heap)?,
        trace: Trace::of(&heap)?.filter(|trace| !trace.is_empty()),
        is_oversized: is_oversized(&heap)?,
    })
}

impl Run<'_> {
    pub fn scan(&mut self, progress: &mut impl FnMut(u64, u64)) -> Result<Scan> {
        let (ids, mut scan) = (self.store.pool.store.objects()?, Scan::default());
        for (done, &id) in (0..).zip(&ids) {
            progress(done, ids.len() as u64);
            match self.read(id, look) {
                Ok(look) => {
                    scan.traces.extend(look.trace.map(|trace| (id, trace)));
                    scan.oversized.extend(look.is_oversized.then_some(id));
                    if !look.unused_entries.is_empty() {
                        self.free_entries(id);
                    }
                }
                Err(error) if error.kind() == ErrorKind::NotFound => self.remove_leftover(id)?,
                Err(error) if is_busy(&error) => {
                    // Nothing can be decided without it, so the others need not be waited for.
                    self.obstacles.insert(id, error);
                    break;
                }
                Err(error) => drop(scan.unsound.insert(id, error)),
            }
        }
        Ok(scan)
    }

    fn free_entries(&mut self, id: ObjectId) {
        while let Some((freed, left)) = self.change(id, |tx, stop_at| {
            let unused = unused_entries(&Heap::read(tx.session.scope(id)?)?)?;
            let mut freed = 0;
            while freed < unused.len() && tx.session.edits() < stop_at {
                tx.session.edit(id)?.free_entry(unused[freed])?;
                freed += 1;
            }
            Ok((freed as u64, unused.len() - freed))
        }) {
            self.report.entries_freed += freed;
            if left == 0 {
                break;
            }
        }
        // An entry that stays only keeps its target for longer.
        self.obstacles.remove(&id);
    }

    /// A commit in progress has locked its new objects, so one that is not alive under our lock
    /// never will be.
    fn remove_leftover(&mut self, id: ObjectId) -> Result<()> {
        let removed = self.attempt(|tx| {
            tx.session.try_lock(id)?;
            let bytes = tx.session.store().file_bytes(&files::object(id))?;
            let is_gone = tx.session.scope(id).is_err_and(|it| it.kind() == ErrorKind::NotFound);
            Ok(if is_gone && tx.session.discard(id)? { bytes } else { 0 })
        });
        let bytes = removed.or_else(|error| if is_busy(&error) { Ok(0) } else { Err(error) })?;
        self.report.leftovers_removed += u64::from(bytes != 0);
        self.report.bytes_returned += bytes;
        Ok(())
    }
}
