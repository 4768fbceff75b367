//! Waiting on words in objects.
//!
//! Each wait has a ticket, which the thread keeps in its `sleep` word. Whoever swaps that for a
//! reason has woken it, and puts it in a queue. A waiter enters its words' lists before it reads
//! them, so a wake that follows a change cannot be missed.

use super::running::{Next, Running};
use super::scheduler;
use super::thread::Thread;
use crate::Result;
use crate::arch::{self, MAX_CPUS};
use crate::{memory::Charge, sync::Lock};
use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering::*};
use perdure_abi::{Call, Refusal, Watch};

pub const AWAKE: u64 = 0;
const TIMED_OUT: u64 = 1;
const ROUSED: u64 = 2;
const FIRST_TICKET: u64 = 3;
const WATCH_BYTES: u64 = 80;
/// A thread has paid for a wait on so many words, so that it can sleep while it is refused memory.
pub(super) const PREPAID_BYTES: u64 = 8 * WATCH_BYTES;
const SHARDS: usize = 64;

#[repr(align(128))]
struct Sleepers<Key>(Lock<BTreeMap<Key, Arc<Thread>>>);

/// Object, offset and ticket.
type WordKey = (u64, u64, u64);

static WORDS: [Sleepers<WordKey>; SHARDS] =
    [const { Sleepers(Lock::new(BTreeMap::new())) }; SHARDS];
/// By deadline and ticket.
static TIMERS: [Sleepers<(u64, u64)>; MAX_CPUS] =
    [const { Sleepers(Lock::new(BTreeMap::new())) }; MAX_CPUS];
static NEXT_TICKET: AtomicU64 = AtomicU64::new(FIRST_TICKET);

/// The lists that a thread is in.
pub struct Waiting {
    ticket: u64,
    words: Vec<(u64, u64)>,
    timer: Option<(usize, u64)>,
    _charge: Option<Charge>,
}

fn shard(object: u64) -> &'static Lock<BTreeMap<WordKey, Arc<Thread>>> {
    &WORDS[object as usize % SHARDS].0
}

impl Thread {
    fn end_wait(self: &Arc<Self>, ticket: u64, reason: u64) -> bool {
        let is_ours = self.sleep.compare_exchange(ticket, reason, SeqCst, SeqCst).is_ok();
        if is_ours {
            scheduler::make_ready(self.clone());
        }
        is_ours
    }

    pub(super) fn end_any_wait(self: &Arc<Self>) {
        if let ticket @ FIRST_TICKET.. = self.sleep.load(SeqCst) {
            self.end_wait(ticket, ROUSED);
        }
    }
}

/// Wakes up to `most` of those who wait at these offsets of an object, and says how many.
pub fn wake(object: u64, offsets: Range<u64>, most: u64) -> u64 {
    let mut count = 0;
    while count < most {
        let mut sleepers = shard(object).lock();
        let first = sleepers.range((object, offsets.start, 0)..(object, offsets.end, 0)).next();
        let Some((key, thread)) = first.map(|it| *it.0).and_then(|key| sleepers.remove_entry(&key))
        else {
            break;
        };
        drop(sleepers);
        count += u64::from(thread.end_wait(key.2, AWAKE));
    }
    count
}

/// Wakes those on this processor whose time is up, and gives the next one's deadline.
pub fn expire() -> u64 {
    loop {
        let mut timers = TIMERS[arch::cpu()].0.lock();
        let Some(first) = timers.first_entry() else { return u64::MAX };
        if first.key().0 > arch::now_ns() {
            return first.key().0;
        }
        let ((_, ticket), thread) = first.remove_entry();
        drop(timers);
        thread.end_wait(ticket, TIMED_OUT);
    }
}

impl Running<'_> {
    pub fn wait(&mut self, watches: &[Watch], deadline_ns: u64) -> Result<Next> {
        let bytes = WATCH_BYTES * watches.len() as u64;
        let _charge =
            (bytes > PREPAID_BYTES).then(|| self.account().charge_heap(bytes)).transpose()?;
        let locate = |it: &Watch| self.space().word(it.address, self.account());
        let words = watches.iter().map(|it| Ok(locate(it)?.0)).collect::<Result<Vec<_>>>()?;
        let ticket = NEXT_TICKET.fetch_add(1, Relaxed);
        self.thread.sleep.store(ticket, SeqCst);
        for &(object, offset) in &words {
            shard(object).lock().insert((object, offset, ticket), self.thread.clone());
        }
        let timer = (deadline_ns != Call::NEVER).then(|| {
            TIMERS[arch::cpu()].0.lock().insert((deadline_ns, ticket), self.thread.clone());
            (arch::cpu(), deadline_ns)
        });
        let is_same = |(it, word): (&Watch, &(u64, u64))| locate(it) == Ok((*word, it.seen as u32));
        let reason = match watches.iter().zip(&words).all(is_same) {
            false => Some(AWAKE),
            true => self.is_wanted_elsewhere().then_some(ROUSED),
        };
        self.activity.waiting = Some(Waiting { ticket, words, timer, _charge });
        if reason.is_some_and(|it| {
            self.thread.sleep.compare_exchange(ticket, it, SeqCst, SeqCst).is_ok()
        }) {
            self.finish_wait();
            return Ok(Next::Continue);
        }
        Ok(Next::Sleep)
    }

    fn is_wanted_elsewhere(&self) -> bool {
        let callers = self.activity.callers.iter().map(|caller| &caller.domain);
        callers.chain([&self.activity.domain]).any(|domain| domain.process.is_ending())
            || self.thread.is_interrupted.load(SeqCst)
            || self.thread.is_stopped.load(SeqCst)
    }

    pub(super) fn finish_wait(&mut self) {
        let Some(Waiting { ticket, words, timer, .. }) = self.activity.waiting.take() else {
            return;
        };
        for (object, offset) in words {
            shard(object).lock().remove(&(object, offset, ticket));
        }
        timer.inspect(|(cpu, deadline_ns)| {
            _ = TIMERS[*cpu].0.lock().remove(&(*deadline_ns, ticket))
        });
        let reason = self.thread.sleep.load(SeqCst);
        // Where no upcall can follow, the failed wait is all that the thread hears of an interrupt.
        let domain = &self.activity.domain;
        if reason == ROUSED
            && (domain.is_in_handler
                || domain.handler.entry == 0
                || !self.activity.callers.is_empty())
        {
            self.thread.is_interrupted.store(false, SeqCst);
        }
        self.answer(match reason {
            TIMED_OUT => Err(Refusal::TimedOut),
            ROUSED => Err(Refusal::Interrupted),
            _ => Ok(0),
        });
    }
}
