//! One thread's transaction, over any of a space's pools and the program's own memory.

use crate::bounds::outside;
use crate::heap::slot_bytes;
use crate::keeper::Keeper;
use crate::pool::State;
use crate::run::Run;
use crate::space::Shared;
use crate::worker::Worker;
use crate::{Span, lock, misuse};
use perdure::dynamic::{Type, session_mut};
use perdure::{Error, ErrorKind, ObjectId, Result};
use perdure_format::header::HEAP_START;
use std::sync::{Arc, atomic::Ordering::Relaxed};
use std::{collections::HashMap, iter, mem};

/// So few changes are searched one by one for a repeat.
const SEARCHED_CHANGES: usize = 8;
/// The most of the others that are remembered.
const RECENT_SPANS: usize = 1 << 16;

/// Bytes of a published pool, and where they are in the store.
#[derive(Clone, Copy)]
pub(crate) struct Change {
    pub span: Span,
    pub piece: ObjectId,
    pub offset: u64,
}

/// Spans, and bytes for each.
#[derive(Default)]
struct Images {
    spans: Vec<Span>,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Changes {
    /// How many transactions are nested here. They commit or abort as one.
    pub depth: u32,
    failure: Option<Error>,
    pub changed: Vec<Change>,
    /// What the lane has saved, in its order.
    logged: Vec<Span>,
    /// Old bytes that only an abort needs: of volatile memory, of drafts, and of anything on disk.
    remembered: Images,
    /// New bytes that are written at the commit.
    promised: Images,
    allocated: Vec<(Arc<Run>, u64)>,
    freed: Vec<(Arc<Run>, u64)>,
    /// Where later changes start and end, so that a counter raised a million times is saved once.
    recent: HashMap<u64, u64>,
    pub is_debugged: bool,
}

impl Changes {
    #[inline]
    fn is_repeat(&self, span: Span) -> bool {
        let range = span.range();
        let mut first = self.changed.iter().take(SEARCHED_CHANGES).map(|it| it.span.range());
        first.any(|earlier| earlier.start <= range.start && range.end <= earlier.end)
            || self.recent.get(&range.start).is_some_and(|end| range.end <= *end)
    }

    #[inline]
    fn add(&mut self, change: Change) {
        if self.changed.len() >= SEARCHED_CHANGES {
            if self.recent.len() == RECENT_SPANS {
                self.recent.clear();
            }
            self.recent.insert(change.span.range().start, change.span.range().end);
        }
        self.changed.push(change);
    }
}

impl Images {
    fn add(&mut self, span: Span, bytes: &[u8]) -> Result<()> {
        let no_room =
            |_| Error::new(ErrorKind::TooLarge, "not enough memory for the transaction: split it");
        self.bytes.try_reserve(bytes.len()).map_err(no_room)?;
        self.spans.push(span);
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn iter(&self) -> impl Iterator<Item = (Span, &[u8])> {
        let mut rest = &self.bytes[..];
        self.spans
            .iter()
            .map(move |span| (*span, rest.split_off(..span.length()).unwrap_or_default()))
    }

    fn clear(&mut self) {
        self.spans.clear();
        self.bytes.clear();
        self.bytes.shrink_to(1 << 20);
    }
}

/// Whether the bytes must come back on an abort.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Old {
    Needed,
    Free,
}

impl Worker {
    #[inline]
    pub fn begin(&mut self, space: &Shared) -> Result<()> {
        if self.changes.depth == 0 {
            space.enter(&self.activity)?;
            let connections = space.gate.connections.load(Relaxed);
            if space.is_in_place
                && self.lane.as_ref().is_none_or(|it| it.connections != connections)
            {
                self.lane =
                    Some(lock(&space.keeper).lane().inspect_err(|_| self.activity.leave())?);
            }
        }
        self.changes.depth = self
            .changes
            .depth
            .checked_add(1)
            .ok_or_else(|| misuse("transactions nest too deep"))?;
        Ok(())
    }

    #[inline]
    fn check_running(&self) -> Result<()> {
        match &self.changes.failure {
            Some(failure) => Err(failure.clone()),
            None if self.changes.depth == 0 => {
                Err(misuse("this thread is in no transaction on a pool: begin one"))
            }
            None => Ok(()),
        }
    }

    /// Runs a step whose failure dooms the transaction: the program may go on as if it had worked.
    #[inline]
    pub fn step<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_running()?;
        step(self).inspect_err(|error| self.changes.failure = Some(error.clone()))
    }

    /// Where a span is in the store. `None` for volatile memory and for a draft.
    #[inline]
    fn change_of(&mut self, space: &Shared, span: Span) -> Result<Option<Change>> {
        let range = span.range();
        let Some((piece, pool)) = self.locate(space, range.start) else { return Ok(None) };
        let offset = range.start - piece.place.address;
        if offset < HEAP_START || range.end - piece.place.address > piece.place.bytes {
            return Err(outside(span));
        }
        pool.check_writable()?;
        space.make_ready(piece, pool)?;
        let (change, is_debugged) =
            (Change { span, piece: piece.place.piece, offset }, pool.is_debugged());
        let change = Some(change).filter(|_| !pool.is_draft());
        self.changes.is_debugged |= is_debugged;
        Ok(change)
    }

    /// The same for a span that the program gave, which must keep to one allocation.
    #[inline]
    pub fn given_change(&mut self, space: &Shared, span: Span) -> Result<Option<Change>> {
        let change = self.change_of(space, span)?;
        if change.is_some() || self.locate(space, span.range().start).is_some() {
            self.check_bounds(space, span)?;
        }
        Ok(change)
    }

    #[inline]
    pub fn declare(&mut self, space: &Shared, span: Span) -> Result<()> {
        self.step(|worker| {
            let change = worker.given_change(space, span)?;
            if worker.changes.is_debugged && change.is_some() && span.length() != 0 {
                space.check_declaration(worker, span)?;
            }
            worker.note(space, span, change, Old::Needed)
        })
    }

    #[inline]
    fn note(&mut self, space: &Shared, span: Span, change: Option<Change>, old: Old) -> Result<()> {
        let changes = &mut self.changes;
        let Some(change) = change.filter(|_| span.length() != 0) else {
            let is_needed = old == Old::Needed && changes.depth != 0;
            return if is_needed { changes.remembered.add(span, span.bytes()) } else { Ok(()) };
        };
        if changes.is_repeat(span) {
            return Ok(());
        }
        if space.gate.is_pinned.load(Relaxed) {
            save_for_snapshots(&mut lock(&space.keeper), change)?;
        }
        match &mut self.lane {
            _ if old == Old::Free => {}
            Some(lane) => {
                lane.save(change.piece, change.offset, span.bytes())?;
                changes.logged.push(span);
            }
            None => changes.remembered.add(span, span.bytes())?,
        }
        changes.add(change);
        Ok(())
    }

    /// Writes `bytes` to the span when the transaction commits.
    pub fn promise(&mut self, space: &Shared, span: Span, bytes: &[u8]) -> Result<()> {
        self.step(|worker| {
            worker.given_change(space, span)?;
            worker.changes.promised.add(span, bytes)
        })
    }

    /// Gives the address of `count` zeroed values. A draft needs no transaction.
    #[inline]
    pub fn allocate(&mut self, space: &Shared, pool: &State, of: &Type, count: u64) -> Result<u64> {
        pool.check_writable()?;
        let slot_bytes = slot_bytes(of.root(), count)?;
        let is_bare = pool.is_draft() && self.changes.depth == 0;
        if !is_bare {
            self.check_running()?;
        }
        let (run, slot) = self.take_slot(space, pool, of, slot_bytes)?;
        let (mark, room) = (run.mark(slot), run.slot(slot));
        if !is_bare {
            self.changes.allocated.push((run, slot));
            self.step(|worker| {
                let changes = (worker.change_of(space, mark)?, worker.change_of(space, room)?);
                worker.note(space, mark, changes.0, Old::Needed)?;
                if worker.changes.is_debugged && changes.1.is_some() {
                    space.check_declaration(worker, room)?;
                }
                worker.note(space, room, changes.1, Old::Free)
            })?;
        }
        mark.fill(1);
        room.fill(0);
        Ok(room.range().start)
    }

    pub fn free(&mut self, space: &Shared, address: u64) -> Result<()> {
        let stale = || {
            let message = format!(
                "no allocation starts at {address:#x}: it was freed, or is part of a larger one"
            );
            Error::new(ErrorKind::Stale, message)
        };
        let (piece, pool) = self.locate(space, address).ok_or_else(stale)?.clone();
        pool.check_writable()?;
        let is_bare = pool.is_draft() && self.changes.depth == 0;
        if !is_bare {
            self.check_running()?;
        }
        let run = space.run_around(&pool, &piece, address)?.ok_or_else(stale)?;
        let slot =
            run.slot_at(address).filter(|slot| run.mark(*slot).bytes() != [0]).ok_or_else(stale)?;
        if run.stored.count == 1
            && lock(&pool.heap)
                .root
                .as_ref()
                .is_some_and(|root| (root.piece, root.offset) == (run.piece, run.stored.slots()))
        {
            return Err(misuse("a pool's root cannot be freed"));
        }
        let mark = run.mark(slot);
        if is_bare {
            mark.fill(0);
            space.put_back(&run, slot);
            return Ok(());
        }
        self.step(|worker| {
            let change = worker.change_of(space, mark)?;
            worker.note(space, mark, change, Old::Needed)
        })?;
        mark.fill(0);
        self.changes.freed.push((run, slot));
        Ok(())
    }

    /// Ends the innermost transaction, whatever the outcome.
    #[inline]
    pub fn commit(&mut self, space: &Shared) -> Result<()> {
        if self.changes.depth > 1 {
            self.changes.depth -= 1;
            return self.check_running();
        }
        let committed = self.check_running().and_then(|()| self.make_durable(space));
        if committed.is_err() {
            self.abort_all(space);
            return committed;
        }
        self.changes.allocated.clear();
        self.finish(space);
        Ok(())
    }

    #[inline]
    fn make_durable(&mut self, space: &Shared) -> Result<()> {
        // From here on promises are ordinary changes.
        if !self.changes.promised.spans.is_empty() {
            for (span, bytes) in mem::take(&mut self.changes.promised).iter() {
                self.declare(space, span)?;
                span.write(bytes);
            }
        }
        if self.changes.is_debugged || space.is_debugged.load(Relaxed) {
            space.check_writes(self)?;
            space.check_pointers(self)?;
        }
        let changed = &self.changes.changed;
        match &mut self.lane {
            _ if changed.is_empty() => {}
            Some(lane) => {
                lane.end(changed.iter().map(|change| change.span.bytes())); // The commit point.
                lane.confirm().inspect_err(|_| self.changes.logged.clear())?;
            }
            None => space.commit_on_disk(changed.clone())?,
        }
        Ok(())
    }

    /// Undoes the whole transaction. Those around the innermost then fail until they have ended.
    pub fn abort(&mut self, space: &Shared) {
        let depth = self.changes.depth;
        if depth > 1 {
            self.changes.depth -= 1;
            self.changes.failure.get_or_insert_with(|| misuse("a nested transaction was aborted"));
        } else {
            self.abort_all(space);
        }
    }

    pub fn abort_all(&mut self, space: &Shared) {
        let changes = &mut self.changes;
        if changes.depth == 0 {
            return;
        }
        if let Some(lane) = self.lane.as_mut().filter(|_| !changes.logged.is_empty()) {
            iter::zip(changes.logged.iter().rev(), lane.saved())
                .for_each(|(span, old)| span.write(old.bytes));
            lane.end(changes.logged.iter().map(Span::bytes));
        }
        changes
            .remembered
            .iter()
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .for_each(|(span, old)| span.write(old));
        changes.promised.clear();
        changes.freed.clear();
        self.finish(space);
    }

    /// Makes available the slots that are left in `allocated` and `freed`.
    #[inline]
    fn finish(&mut self, space: &Shared) {
        if mem::take(&mut self.changes.is_debugged) {
            space.forget_declarations(self);
        }
        let changes = &mut self.changes;
        for (run, slot) in changes.allocated.drain(..).chain(changes.freed.drain(..)) {
            space.put_back(&run, slot);
        }
        (changes.depth, changes.failure) = (0, None);
        changes.changed.clear();
        if !changes.recent.is_empty() {
            changes.recent.clear();
            changes.recent.shrink_to(4 * SEARCHED_CHANGES);
        }
        changes.logged.clear();
        changes.remembered.clear();
        self.activity.leave();
        if space.has_closed_regions.load(Relaxed) {
            space.unmap_closed(&mut lock(&space.keeper));
        }
    }
}

#[cold]
fn save_for_snapshots(keeper: &mut Keeper, change: Change) -> Result<()> {
    keeper.change(|tx| {
        session_mut(tx)
            .edit(change.piece)?
            .save_for_snapshots(change.offset, change.span.length() as u64)
    })
}
