//! The protocol, for any number of partitions, each with a log of its own.
//!
//! An update *takes effect* when its log's `committed` position passes it, which the first thread to
//! apply it anywhere sees to beforehand. A read brings its replica up to that position.
//!
//! - **Flat combining.** A thread posts its update in its slot. Whichever of a replica's threads gets
//!   the combiner's flag appends all that are posted, at once.
//! - **Anybody can apply.** An outcome goes to its slot from whoever applies the update to the slot's
//!   replica. So an appender that finds the log full brings the last replica forward itself.
//! - **Across partitions**, an update is a marker in every log, added under one lock so that all logs
//!   have such updates in one order. A replica applies it with every partition at its marker.

use crate::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::*};
use crate::lock::{Lock, Writing};
use crate::log::{Cursor, Log};
use crate::{Config, Sequential};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use crossbeam_utils::CachePadded;
use spin::mutex::SpinMutex;

/// After this many tries, a scan keeps updates out of the logs.
const PATIENT_SCANS: u32 = 2;

const IDLE: u8 = 0;
const POSTED: u8 = 1;
const DONE: u8 = 2;

pub(crate) type Across<S> =
    fn(&mut [&mut S], &<S as Sequential>::Update) -> <S as Sequential>::Outcome;

/// A thread's place at a replica.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Seat {
    pub replica: usize,
    pub thread: usize,
}

enum Entry<S: Sequential> {
    Update(S::Update, Seat),
    /// Its number among markers. That of the first log has the update.
    Marker(u64, Option<(Across<S>, S::Update, Seat)>),
}

struct Slot<S: Sequential> {
    state: AtomicU8,
    update: SpinMutex<Option<S::Update>>,
    outcome: SpinMutex<Option<S::Outcome>>,
}

struct Contents<S: Sequential> {
    structure: S,
    cursor: Cursor<Entry<S>>,
}

/// One replica of one partition.
struct Replica<S: Sequential> {
    copy: Lock<Contents<S>>,
    is_combining: CachePadded<AtomicBool>,
    slots: Box<[CachePadded<Slot<S>>]>,
}

struct Part<S: Sequential> {
    log: Arc<Log<Entry<S>>>,
    committed: CachePadded<AtomicU64>,
    replicas: Box<[Replica<S>]>,
}

pub(crate) struct Protocol<S: Sequential> {
    parts: Box<[Part<S>]>,
    config: Config,
    is_seated: Box<[CachePadded<AtomicBool>]>,
    /// Held to add markers, or to close the logs.
    is_spanning: AtomicBool,
    /// How many markers are in all the logs.
    whole_markers: AtomicU64,
    is_closed: AtomicBool,
    is_poisoned: AtomicBool,
}

/// Gives a flag this value when it is dropped.
struct Setting<'a>(&'a AtomicBool, bool);

impl Drop for Setting<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.store(self.1, Release);
    }
}

#[inline]
fn try_raise(flag: &AtomicBool) -> Option<Setting<'_>> {
    (!flag.load(Relaxed) && !flag.swap(true, Acquire)).then(|| Setting(flag, false))
}

impl<S: Sequential> Protocol<S> {
    pub fn new(config: Config, partitions: usize, mut make: impl FnMut(usize, usize) -> S) -> Self {
        let Config { replicas, threads, .. } = config;
        let slot = |_| {
            Slot { state: AtomicU8::new(IDLE), update: None.into(), outcome: None.into() }.into()
        };
        let part = |partition| {
            let (log, cursors) = Log::new(config.log_entries.max(threads), replicas);
            let replica = |(replica, cursor)| Replica {
                copy: Lock::new(Contents { structure: make(replica, partition), cursor }, threads),
                is_combining: AtomicBool::new(false).into(),
                slots: (0..threads).map(slot).collect(),
            };
            let replicas = cursors.enumerate().map(replica).collect();
            Part { log, committed: AtomicU64::new(0).into(), replicas }
        };
        Self {
            parts: (0..partitions).map(part).collect(),
            config,
            is_seated: (0..replicas * threads).map(|_| AtomicBool::new(false).into()).collect(),
            is_spanning: AtomicBool::new(false),
            whole_markers: AtomicU64::new(0),
            is_closed: AtomicBool::new(false),
            is_poisoned: AtomicBool::new(false),
        }
    }

    pub fn partitions(&self) -> usize {
        self.parts.len()
    }

    pub fn join(&self, replica: usize) -> Option<Seat> {
        (0..self.config.threads).find_map(|thread| self.join_at(replica, thread))
    }

    #[inline]
    pub fn join_at(&self, replica: usize, thread: usize) -> Option<Seat> {
        let Config { replicas, threads, .. } = self.config;
        let exists = replica < replicas && thread < threads;
        (exists && !self.is_seated[replica * threads + thread].swap(true, Acquire))
            .then_some(Seat { replica, thread })
    }

    pub fn logged(&self) -> u64 {
        self.parts.iter().map(|part| part.log.tail()).sum()
    }

    pub fn leave(&self, seat: Seat) {
        self.is_seated[seat.replica * self.config.threads + seat.thread].store(false, Release);
    }

    #[inline]
    fn check_poison(&self) {
        assert!(!self.is_poisoned.load(Acquire), "an update of this replicated structure panicked");
    }

    fn wait(&self) {
        self.check_poison();
        (self.config.wait)();
    }

    fn wait_for<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> T {
        loop {
            match attempt() {
                Some(found) => return found,
                None => self.wait(),
            }
        }
    }

    #[inline]
    pub fn read<T>(&self, seat: Seat, partition: usize, read: impl FnOnce(&S) -> T) -> T {
        let part = &self.parts[partition];
        self.advance(part, seat.replica, part.committed.load(SeqCst));
        let copy = part.replicas[seat.replica].copy.read(seat.thread, || self.wait());
        self.check_poison();
        read(&copy.structure)
    }

    /// With every partition locked, and none behind, they show one moment.
    pub fn scan<T>(&self, seat: Seat, read: impl FnOnce(&[&S]) -> T) -> T {
        let (mut tries, mut closing) = (0, None);
        loop {
            self.parts
                .iter()
                .for_each(|it| self.advance(it, seat.replica, it.committed.load(SeqCst)));
            let locks = self.parts.iter().map(|part| &part.replicas[seat.replica].copy);
            let copies: Vec<_> = locks.map(|it| it.read(seat.thread, || self.wait())).collect();
            let mut all = self.parts.iter().zip(&copies);
            if all.all(|(part, copy)| part.committed.load(SeqCst) == copy.cursor.position()) {
                self.check_poison();
                drop(closing);
                return read(&copies.iter().map(|copy| &copy.structure).collect::<Vec<_>>());
            }
            drop(copies);
            tries += 1;
            if tries == PATIENT_SCANS {
                let spanning = self.wait_for(|| try_raise(&self.is_spanning));
                closing = Some((try_raise(&self.is_closed), spanning));
            }
        }
    }

    #[inline]
    pub fn update(&self, seat: Seat, partition: usize, update: S::Update) -> S::Outcome {
        let part = &self.parts[partition];
        let replica = &part.replicas[seat.replica];
        let slot = &replica.slots[seat.thread];
        self.check_poison();
        *slot.update.lock() = Some(update);
        slot.state.store(POSTED, Release);
        self.wait_for(|| {
            if slot.state.load(Acquire) == POSTED
                && let Some(_combining) = try_raise(&replica.is_combining)
            {
                self.combine(part, seat.replica);
            }
            Self::collect(slot)
        })
    }

    #[inline]
    fn collect(slot: &Slot<S>) -> Option<S::Outcome> {
        (slot.state.load(Acquire) == DONE).then(|| {
            slot.state.store(IDLE, Relaxed);
            slot.outcome.lock().take()
        })?
    }

    #[inline]
    fn combine(&self, part: &Part<S>, replica: usize) {
        // Only a combiner takes what is posted, so at least as many are found the second time.
        let slots = part.replicas[replica].slots.iter().enumerate();
        let mut posted = slots.filter(|(_, slot)| slot.state.load(Acquire) == POSTED);
        let count = posted.clone().count();
        self.wait_for(|| (!self.is_closed.load(Acquire)).then_some(()));
        let end = self.append(part, count, || {
            let (thread, slot) = posted.next().expect("what was counted is still posted");
            slot.state.store(IDLE, Relaxed);
            let update = slot.update.lock().take().expect("a posted slot has its update");
            Entry::Update(update, Seat { replica, thread })
        });
        self.advance(part, replica, end);
    }

    #[inline]
    fn append(&self, part: &Part<S>, count: usize, mut next: impl FnMut() -> Entry<S>) -> u64 {
        loop {
            match part.log.append(count, &mut next) {
                Ok(end) => return end,
                Err(last) => self.advance(part, last, part.log.tail()),
            }
        }
    }

    pub fn update_across(&self, seat: Seat, update: S::Update, apply: Across<S>) -> S::Outcome {
        let (first, mut end) = (&self.parts[0], 0);
        let spanning = self.wait_for(|| try_raise(&self.is_spanning));
        let (number, mut work) =
            (self.whole_markers.load(Acquire) + 1, Some((apply, update, seat)));
        for part in &self.parts {
            let after = self.append(part, 1, || Entry::Marker(number, work.take()));
            end = if end == 0 { after } else { end };
        }
        self.whole_markers.store(number, Release);
        drop(spanning);
        self.advance(first, seat.replica, end);
        self.wait_for(|| Self::collect(&first.replicas[seat.replica].slots[seat.thread]))
    }

    /// Has a replica apply all that the logs hold.
    pub fn catch_up(&self, replica: usize) {
        self.parts.iter().for_each(|part| self.advance(part, replica, part.log.tail()));
    }

    #[inline]
    fn advance(&self, part: &Part<S>, replica: usize, end: u64) {
        while part.log.position(replica) < end {
            let Some(mut copy) = part.replicas[replica].copy.try_write(|| self.wait()) else {
                self.wait();
                continue;
            };
            if let Some(marker) = self.apply_updates(part, replica, &mut copy, end) {
                // Whoever is still adding it to the other logs may need this lock to make room.
                drop(copy);
                self.wait_for(|| (self.whole_markers.load(Acquire) >= marker).then_some(()));
                self.apply_marker(replica, marker);
            }
        }
    }

    /// Stops at `end`, or at a marker, whose number it gives.
    #[inline]
    fn apply_updates(
        &self,
        part: &Part<S>,
        replica: usize,
        copy: &mut Contents<S>,
        end: u64,
    ) -> Option<u64> {
        let Contents { structure, cursor } = copy;
        while cursor.position() < end {
            if let Entry::Marker(number, _) = self.wait_for(|| cursor.peek(0)) {
                return Some(*number);
            }
            let is_update = |ahead: &u64| matches!(cursor.peek(*ahead), Some(Entry::Update(..)));
            let count = (0..end - cursor.position()).take_while(is_update).count() as u64;
            Self::commit(part, cursor.position() + count);
            for _ in 0..count {
                if let Some(Entry::Update(update, seat)) = cursor.peek(0) {
                    self.deliver(part, replica, *seat, || structure.apply(update));
                }
                cursor.pass(core::mem::needs_drop::<S::Update>());
            }
        }
        None
    }

    /// The commit point.
    #[inline]
    fn commit(part: &Part<S>, end: u64) {
        if part.committed.load(SeqCst) < end {
            part.committed.fetch_max(end, SeqCst);
        }
    }

    #[inline]
    fn deliver(
        &self,
        part: &Part<S>,
        replica: usize,
        to: Seat,
        apply: impl FnOnce() -> S::Outcome,
    ) {
        self.check_poison();
        let poison = Setting(&self.is_poisoned, true);
        let outcome = apply();
        core::mem::forget(poison);
        if to.replica == replica {
            let slot = &part.replicas[replica].slots[to.thread];
            *slot.outcome.lock() = Some(outcome);
            slot.state.store(DONE, Release);
        }
    }

    /// For a marker that is in every log, and that this replica had come to in one of them.
    #[cold]
    fn apply_marker(&self, replica: usize, marker: u64) {
        let locks = self.parts.iter().map(|part| &part.replicas[replica].copy);
        let mut copies: Vec<_> =
            locks.map(|it| self.wait_for(|| it.try_write(|| self.wait()))).collect();
        let is_at = |copy: &Writing<'_, Contents<S>>| {
            let next = copy.cursor.peek(0);
            matches!(next, Some(Entry::Marker(number, _)) if *number == marker)
        };
        // If no partition is there any more, another thread has applied it.
        if !copies.iter().any(is_at) {
            return;
        }
        for (part, copy) in self.parts.iter().zip(&mut copies) {
            self.apply_updates(part, replica, copy, u64::MAX);
        }
        let all = self.parts.iter().zip(&copies);
        all.for_each(|(part, copy)| Self::commit(part, copy.cursor.position() + 1));
        let (mut structures, cursors): (Vec<_>, Vec<_>) = copies
            .iter_mut()
            .map(|copy| &mut **copy)
            .map(|it| (&mut it.structure, &mut it.cursor))
            .unzip();
        if let Some(Entry::Marker(_, Some((apply, update, seat)))) = cursors[0].peek(0) {
            self.deliver(&self.parts[0], replica, *seat, || apply(&mut structures, update));
        }
        cursors.into_iter().for_each(|cursor| cursor.pass(true));
    }
}
