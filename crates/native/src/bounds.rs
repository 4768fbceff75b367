//! Keeping a range within one allocation, with nothing touched that other threads write.

use crate::pool::State;
use crate::run::Run;
use crate::space::Shared;
use crate::worker::Worker;
use crate::{Span, misuse};
use perdure::{Error, Result};
use std::{collections::BTreeMap, ops::Range, sync::Arc};

#[derive(Clone, Copy, Default)]
struct Slots {
    start: u64,
    end: u64,
    slot_bytes: u64,
}

/// The runs that a thread has met since the table last changed, or a run was given back.
#[derive(Default)]
pub(crate) struct Bounds {
    last: Slots,
    by_start: BTreeMap<u64, Slots>,
}

impl Slots {
    #[inline]
    fn hold(self, Range { start, end }: Range<u64>) -> bool {
        (self.start..self.end).contains(&start)
            && end - start <= self.slot_bytes - (start - self.start) % self.slot_bytes
    }
}

#[cold]
pub(crate) fn outside(span: Span) -> Error {
    let (length, start) = (span.length(), span.range().start);
    misuse(format!("the {length} bytes at {start:#x} are not all in one allocation"))
}

impl Shared {
    /// The pool and run of the one allocation that holds all of a span.
    pub fn allocation_of(&self, worker: &mut Worker, span: Span) -> Result<(Arc<State>, Arc<Run>)> {
        let Range { start, end } = span.range();
        let outside = || outside(span);
        let (piece, pool) = worker.locate(self, start).ok_or_else(outside)?.clone();
        let run = self.run_around(&pool, &piece, start)?.ok_or_else(outside)?;
        let slot = (start - run.start()) / run.stored.slot_bytes;
        if end <= run.slot(slot).range().end { Ok((pool, run)) } else { Err(outside()) }
    }
}

impl Worker {
    /// For a span that starts in a piece. Past its allocation there may not even be a file.
    #[inline]
    pub fn check_bounds(&mut self, space: &Shared, span: Span) -> Result<()> {
        let (bounds, range) = (&mut self.bounds, span.range());
        if range.is_empty() || bounds.last.hold(range.clone()) {
            return Ok(());
        }
        bounds.last = match bounds.by_start.range(..=range.start).next_back() {
            Some((_, slots)) if range.start < slots.end => *slots,
            _ => return self.learn_bounds(space, span),
        };
        if bounds.last.hold(range) { Ok(()) } else { Err(outside(span)) }
    }

    #[cold]
    fn learn_bounds(&mut self, space: &Shared, span: Span) -> Result<()> {
        let (_, run) = space.allocation_of(self, span)?;
        let Range { start, end } = run.all_slots().range();
        self.bounds.last = Slots { start, end, slot_bytes: run.stored.slot_bytes };
        self.bounds.by_start.insert(start, self.bounds.last);
        Ok(())
    }
}
