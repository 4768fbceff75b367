//! Waiting for a peer: fairly, never in a circle, and never for ever on one that only reads.

use super::attachment::{Attachment, Peer};
use crate::remote::Shared;
use crate::slot::{TICKET, WAITS_FOR, WRITE};
use perdure_engine::served::board::Field;
use perdure_engine::{Error, ErrorKind, Platform, Result};
use perdure_format::ObjectId;
use perdure_linux::Linux;
use std::time::{Duration, Instant};

const SPIN: Duration = Duration::from_micros(20);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// Handing a lock to a sleeper idles it, so only those who have waited this long are owed it.
const HEIR_AFTER: Duration = Duration::from_micros(300);
/// An heir that leaves a free lock alone for this long is stopped or lying, and for a while no heir
/// is believed.
const HEIR_PATIENCE: Duration = Duration::from_millis(3);
const HEIR_DOUBT: Duration = Duration::from_millis(100);
/// A chain of waits that leads out of sight is taken for a circle after this long.
const UNSEEN_PATIENCE: Duration = Duration::from_millis(100);
const LONGEST_CHAIN: usize = 64;
/// What giving way to a reader counts as at least, since a reader can feign a deadlock at no cost.
const LEAST_GRUDGE: Duration = Duration::from_millis(20);
const MOST_LESSONS: usize = 16;

pub(super) enum Blocker {
    Writer(Peer),
    Reader(Peer),
    Heir,
    /// The object is getting a new file, or the daemon is taking over.
    Daemon,
}

/// What a transaction carries from one attempt to the next. Some of it outlasts a transaction that
/// lost, since in C and Python the next attempt is a new one.
#[derive(Default)]
pub(super) struct Contest {
    pub is_writer: bool,
    /// Taken at the first wait. The lower it is, the older the transaction.
    ticket: u64,
    losses: u32,
    /// The time spent in and after waits that ended in a loss. It counts towards the time-out.
    lost: Duration,
    limit: Option<Duration>,
    has_lost: bool,
    /// How long readers have held it up since a transaction last got through.
    grudge: Duration,
    /// The objects that it lost over, the latest first. Locking those first follows the order of
    /// the readers that it met, which cannot give way.
    lessons: Vec<ObjectId>,
    is_learning: bool,
    doubts_heirs_since: Option<Instant>,
}

impl Contest {
    #[inline]
    pub fn begin(&mut self, is_writer: bool) {
        (self.is_writer, self.ticket, self.losses) = (is_writer, 0, 0);
        (self.lost, self.limit) = (Duration::ZERO, None);
        self.is_learning = is_writer && !self.lessons.is_empty();
    }

    pub fn limit(&mut self, patience_ns: u64, gives_way: bool) {
        (self.lost, self.limit) = (Duration::ZERO, Some(Duration::from_nanos(patience_ns)));
        self.ticket = if gives_way { u64::MAX } else { 0 };
    }

    #[inline]
    pub fn has_lessons(&self) -> bool {
        self.is_learning
    }

    pub fn take_lessons(&mut self) -> Vec<ObjectId> {
        if std::mem::take(&mut self.is_learning) { self.lessons.clone() } else { Vec::new() }
    }

    #[inline]
    pub fn end(&mut self) {
        if self.is_writer && !std::mem::take(&mut self.has_lost) {
            self.grudge = Duration::ZERO;
            self.lessons.clear();
        }
    }

    pub fn back_off(&mut self, linux: &Linux) {
        self.losses += 1;
        let pause = SPIN * (self.losses - 1).min(50);
        self.lost += pause;
        self.is_learning = !self.lessons.is_empty();
        linux.pause(pause.as_nanos() as u64);
    }

    /// The error of a transaction that cannot go on. Only a writer is run again unasked.
    pub fn loss(&self, message: impl Into<String>) -> Error {
        Error::new(if self.is_writer { ErrorKind::Conflict } else { ErrorKind::Expired }, message)
    }

    /// The collector's: it loses every deadlock, and takes nothing from anyone.
    fn is_polite(&self) -> bool {
        self.ticket == u64::MAX
    }
}

pub(super) struct Wait {
    id: ObjectId,
    wanted: u8,
    start: Option<Instant>,
    waited: Duration,
    for_readers: Duration,
    for_heirs: Duration,
}

impl Wait {
    pub fn new(id: ObjectId, wanted: u8) -> Self {
        let zero = Duration::ZERO;
        Self { id, wanted, start: None, waited: zero, for_readers: zero, for_heirs: zero }
    }

    pub fn is_long(&self) -> bool {
        self.waited > HEIR_AFTER
    }

    pub fn is_overdue(&self, shared: &Shared, contest: &Contest) -> bool {
        let patience = Duration::from_nanos(shared.welcome.patience_ns);
        !contest.is_polite() && self.for_readers + contest.grudge > patience
    }

    pub fn yields_to(&self, contest: &mut Contest, heir: &Peer) -> bool {
        if self.for_heirs > HEIR_PATIENCE {
            contest.doubts_heirs_since = Some(Instant::now());
        }
        contest.doubts_heirs_since.is_none_or(|since| since.elapsed() > HEIR_DOUBT)
            && (!self.is_long() || heir.slot.load(TICKET) < contest.ticket)
    }

    /// Pauses once, or says why not to wait any longer.
    pub fn step(
        &mut self,
        shared: &Shared,
        me: &Attachment,
        contest: &mut Contest,
        holds_any: bool,
        blocker: &Blocker,
    ) -> Result<()> {
        let address = &shared.address;
        if contest.ticket == 0 {
            contest.ticket = address.linux.now_ns().max(1);
        }
        let peer = match blocker {
            Blocker::Writer(peer) | Blocker::Reader(peer) => Some(peer),
            Blocker::Heir | Blocker::Daemon => None,
        };
        me.slot.store(TICKET, if contest.is_writer { contest.ticket } else { 0 });
        me.slot.store(WAITS_FOR, peer.map_or(0, |peer| peer.who.serial));
        let (start, before) = (*self.start.get_or_insert_with(Instant::now), self.waited);
        let timeout = contest.limit.unwrap_or(Duration::MAX).min(address.timeout);
        let timeout = if peer.is_some() { timeout } else { address.patience() };
        let failure = if self.waited.saturating_add(contest.lost) > timeout && self.waited > SPIN {
            Some(self.timed_out(timeout, blocker))
        } else if contest.is_writer
            && holds_any
            && (me.field(Field::Hurry) != 0
                || peer.is_some_and(|it| self.is_circle(me, contest, it)))
        {
            let message = format!("gave way to another transaction over object {:?}", self.id);
            Some(Error::new(ErrorKind::Conflict, message))
        } else {
            None
        };
        if let Some(failure) = failure {
            self.learn(contest, blocker);
            return Err(failure);
        }
        match blocker {
            Blocker::Daemon => address.pause((self.waited / 8).clamp(SPIN, 10 * LONGEST_SLEEP))?,
            // Two writers that met have both stepped back, and must not return in step.
            _ if self.waited < SPIN => {
                (0..=start.elapsed().subsec_nanos() % 4).for_each(|_| address.linux.pause(0))
            }
            _ => address.pause((self.waited / 8).clamp(SPIN, LONGEST_SLEEP))?,
        }
        self.waited = start.elapsed();
        match blocker {
            Blocker::Reader(_) => self.for_readers += self.waited - before,
            Blocker::Heir => self.for_heirs += self.waited - before,
            _ => {}
        }
        Ok(())
    }

    fn learn(&self, contest: &mut Contest, blocker: &Blocker) {
        contest.lost += self.waited;
        if contest.is_polite() {
            return;
        }
        contest.has_lost = true;
        if let Blocker::Reader(_) = blocker {
            contest.grudge += self.for_readers.max(LEAST_GRUDGE);
        }
        if self.wanted == WRITE {
            contest.lessons.retain(|id| *id != self.id);
            contest.lessons.insert(0, self.id);
            contest.lessons.truncate(MOST_LESSONS);
        }
    }

    /// Follows who waits for whom, through readers and older writers only. Every circle has a
    /// youngest writer, so that one finds its way back to itself.
    fn is_circle(&self, me: &Attachment, contest: &Contest, blocker: &Peer) -> bool {
        let (mut serial, mut slot) = (blocker.who.serial, &blocker.slot);
        for _ in 0..LONGEST_CHAIN {
            let next = slot.load(WAITS_FOR);
            if next == 0
                || me.is_gone(serial)
                || (slot.load(TICKET), serial) > (contest.ticket, me.serial)
            {
                return false;
            } else if next == me.serial {
                return true;
            }
            let Some(known) = me.slots.get(&next) else { break };
            (serial, slot) = (next, known);
        }
        self.waited > UNSEEN_PATIENCE
    }

    fn timed_out(&self, timeout: Duration, blocker: &Blocker) -> Error {
        let holder = match blocker {
            Blocker::Writer(peer) => format!("process {} is writing", peer.who.process_id),
            Blocker::Reader(peer) => format!("process {} is reading", peer.who.process_id),
            Blocker::Heir | Blocker::Daemon => "the daemon is busy with".into(),
        };
        let advice = "let it finish, end it, or raise the time-out";
        let message =
            format!("waited {timeout:?} for object {:?}, which {holder}: {advice}", self.id);
        Error::new(ErrorKind::Timeout, message)
    }

    pub fn end(&self, me: &Attachment) {
        if self.start.is_some() {
            me.slot.store(WAITS_FOR, 0);
        }
    }
}
