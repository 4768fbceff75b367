//! Finding writes that no transaction declared, by comparing each run with a copy of it.
//!
//! This reads bytes that other threads are changing, and takes no notice of those.

use crate::pool::State;
use crate::run::Run;
use crate::space::Shared;
use crate::strays::Strays;
use crate::worker::Worker;
use crate::{Span, lock, misuse};
use perdure::{Error, Result, native::field_at};
use perdure_format::schema::Schema;
use std::{ops::Range, sync::Arc, sync::atomic::Ordering::Relaxed};

/// What running transactions have declared, and whose each is.
pub(crate) type Declared = Vec<(usize, Arc<Run>, Span)>;

fn owner(worker: &Worker) -> usize {
    Arc::as_ptr(&worker.activity).addr()
}

/// Where a span lies among a run's slots.
fn within(run: &Run, span: Span) -> Range<usize> {
    let start = (span.range().start - run.start()) as usize;
    start..start + span.length()
}

/// Puts back the bytes of `span` that changed unannounced, and gives the address of the first.
fn restore(run: &Run, span: Span, declared: &Declared) -> Option<u64> {
    let (shadow, mut first) = (lock(&run.shadow), None);
    let old = shadow.get(within(run, span)).filter(|old| *old != span.bytes())?;
    for (at, old) in old.iter().enumerate() {
        let byte = span.part(at..at + 1);
        let is_declared = || declared.iter().any(|it| it.2.range().contains(&byte.range().start));
        if byte.bytes() != [*old] && !is_declared() {
            byte.write(&[*old]);
            first.get_or_insert(byte.range().start);
        }
    }
    first
}

#[cold]
fn undeclared(pool: &State, run: &Run, address: u64) -> Error {
    let encoded = lock(&pool.heap).classes[run.class].encoded.clone();
    let what = Schema::decode(&encoded).map_or_else(String::new, |schema| {
        let (slots, start) = (run.all_slots(), run.start());
        format!(" in {}", field_at(&schema, slots.bytes(), address - start))
    });
    misuse(format!("a write at {address:#x},{what}, was not declared first: it has been undone"))
}

impl Shared {
    /// Copies every run of a pool, whose pieces are all ready.
    pub fn start_debugging(&self, pool: &State) -> Result<()> {
        let heap = &mut *lock(&pool.heap);
        let pieces = self.pieces(pool);
        for piece in &pieces {
            self.search(pool, heap, piece)?;
            for run in piece.all_runs() {
                let mut shadow = lock(&run.shadow);
                if shadow.is_empty() {
                    *shadow = run.all_slots().bytes().into();
                }
            }
        }
        self.is_debugged.store(true, Relaxed);
        Ok(())
    }

    /// Notes a declaration, and fails if the bytes have changed already.
    pub fn check_declaration(&self, worker: &mut Worker, span: Span) -> Result<()> {
        let (pool, run) = self.allocation_of(worker, span)?;
        let mut declared = lock(&self.debug);
        let written = restore(&run, span, &declared);
        declared.push((owner(worker), run.clone(), span));
        drop(declared);
        written.map_or(Ok(()), |address| Err(undeclared(&pool, &run, address)))
    }

    /// Takes bytes that were flushed as they are.
    pub fn accept(&self, worker: &mut Worker, span: Span) -> Result<()> {
        let (pool, run) = self.allocation_of(worker, span)?;
        Strays::new(self, &pool).refuse(&run, span)?;
        copy_to_shadow(&run, span);
        Ok(())
    }

    pub fn check_writes(&self, worker: &mut Worker) -> Result<()> {
        worker.locate(self, 0);
        let mut first = None;
        for (piece, pool) in worker.table.iter().filter(|(_, pool)| pool.is_debugged()) {
            let declared = lock(&self.debug);
            // Holding the list keeps a run from being given back, and its room used again.
            if piece.runs.get().is_some() {
                piece.change_runs(|runs| {
                    for run in runs.values() {
                        if let Some(address) = restore(run, run.all_slots(), &declared) {
                            first.get_or_insert_with(|| (pool, run.clone(), address));
                        }
                    }
                });
            }
        }
        first.map_or(Ok(()), |(pool, run, address)| Err(undeclared(pool, &run, address)))
    }

    /// Refuses a pointer out of its pool in what the transaction has declared.
    pub fn check_pointers(&self, worker: &mut Worker) -> Result<()> {
        let mut own = lock(&self.debug).clone();
        own.retain(|it| it.0 == owner(worker));
        let pools = worker.table.iter().map(|(_, pool)| (pool.id, &**pool));
        for (id, pool) in std::collections::BTreeMap::from_iter(pools) {
            let mut strays = Strays::new(self, pool);
            let mut spans = own.iter().filter(|it| it.1.pool == id);
            spans.try_for_each(|(_, run, span)| strays.refuse(run, *span))?;
        }
        Ok(())
    }

    /// Call once the transaction's bytes are final.
    pub fn forget_declarations(&self, worker: &Worker) {
        lock(&self.debug).retain(|(whose, run, span)| {
            if *whose == owner(worker) {
                copy_to_shadow(run, *span);
            }
            *whose != owner(worker)
        });
    }
}

fn copy_to_shadow(run: &Run, span: Span) {
    if let Some(old) = lock(&run.shadow).get_mut(within(run, span)) {
        old.copy_from_slice(span.bytes());
    }
}
