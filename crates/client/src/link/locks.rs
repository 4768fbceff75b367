//! Taking and releasing locks, by the protocol of [`crate::slot`].

use super::State;
use super::wait::{Blocker, Wait};
use crate::line::Failure;
use crate::slot::{READ, SEEN_EPOCH, WAITING, WRITE};
use crate::wire::Request;
use perdure_engine::served::board::{IDLE, READING, WRITING};
use perdure_engine::{Error, ErrorKind, Result};
use perdure_format::ObjectId;

/// An idle session with more seats than this starts afresh, so that the daemon can forget them.
const KEPT_SEATS: usize = 1 << 16;

impl State {
    #[inline]
    pub fn lock(&mut self, id: ObjectId, is_exclusive: bool) -> Result<bool> {
        let (wanted, barring) = if is_exclusive { (WRITE, u8::MAX) } else { (READ, WRITE) };
        self.is_active = true;
        if let Some(it) = &mut self.attachment
            && let Some(at) = it.find(id)
        {
            let held = it.seats[at as usize].held;
            if held >= wanted && !it.is_evicted {
                return Ok(std::mem::take(&mut it.seats[at as usize].is_replaced));
            } else if !(it.is_evicted || self.has_hung_up || self.contest.has_lessons()) {
                it.show(at, held | wanted, self.is_writing);
                let seat = &it.seats[at as usize];
                // The news comes last, since a writer may evict this session and go meanwhile.
                if seat.fresh_at == Some(it.missed)
                    && (seat.is_writer || !is_exclusive)
                    && seat.peers.iter().all(|peer| peer.flag() & barring == 0)
                    && !it.has_news()
                {
                    let seat = &mut it.seats[at as usize];
                    seat.held = held | wanted;
                    self.held.extend((held == 0).then_some(at));
                    self.is_writing |= is_exclusive;
                    return Ok(std::mem::take(&mut seat.is_replaced));
                }
                it.set_flag(at, held);
            }
        }
        self.lock_slowly(id, wanted)
    }

    #[cold]
    fn lock_slowly(&mut self, id: ObjectId, wanted: u8) -> Result<bool> {
        for earlier in self.contest.take_lessons() {
            match self.acquire(earlier, WRITE) {
                Err(error) if matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Timeout) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        let at = self.acquire(id, wanted)?;
        Ok(std::mem::take(&mut self.attached()?.seats[at as usize].is_replaced))
    }

    /// A failure leaves no lock half taken.
    fn acquire(&mut self, id: ObjectId, wanted: u8) -> Result<u32> {
        if self.has_hung_up {
            return Err(self.interrupted());
        }
        let mut wait = Wait::new(id, wanted);
        let outcome = self.persist(|state| state.poll(id, wanted, &mut wait));
        if let Some(it) = &mut self.attachment {
            wait.end(it);
            it.find(id).inspect(|&at| it.set_flag(at, it.seats[at as usize].held));
            it.set_state(if self.is_writing { WRITING } else { READING });
        }
        outcome
    }

    fn poll(&mut self, id: ObjectId, wanted: u8, wait: &mut Wait) -> Result<u32, Failure> {
        let (at, shared) = (self.attached()?.seat_for(id)?, self.shared.clone());
        loop {
            let Some(it) = &mut self.attachment else { return Err(Failure::Ended) };
            let held = it.seats[at as usize].held;
            if it.is_evicted && !self.held.is_empty() {
                return Err(self.eviction().into());
            } else if held >= wanted {
                return Ok(at);
            }
            it.show(at, held | wanted, self.is_writing);
            let is_known = it.refresh(&shared, at, wanted == WRITE);
            it.is_evicted &= !self.held.is_empty();
            let blocker = match is_known {
                _ if it.is_evicted => Err(self.eviction().into()),
                Ok(true) => self.blocker(at, wanted, wait),
                other => other.map(|_| Some(Blocker::Daemon)),
            };
            let Some(it) = &mut self.attachment else { return Err(Failure::Ended) };
            it.notice_evictions();
            if matches!(blocker, Ok(None)) && !it.is_evicted {
                it.seats[at as usize].held = held | wanted;
                self.held.extend((held == 0).then_some(at));
                self.is_writing |= wanted == WRITE;
                return Ok(at);
            }
            it.set_flag(at, held | if wait.is_long() { WAITING } else { 0 });
            if let Some(blocker) = blocker? {
                wait.step(&shared, it, &mut self.contest, !self.held.is_empty(), &blocker)?;
            }
        }
    }

    /// Call with the flag set. For a writer that meets no other, this waits out the readers.
    fn blocker(
        &mut self,
        at: u32,
        wanted: u8,
        wait: &mut Wait,
    ) -> Result<Option<Blocker>, Failure> {
        let Some(it) = &mut self.attachment else { return Err(Failure::Ended) };
        if let Some(writer) = it.peer_with(at, WRITE).next() {
            return Ok(Some(Blocker::Writer(writer.clone())));
        } else if wanted == READ {
            return Ok(None);
        }
        // An heir would have to wait for a reader in any case, so one that reads goes first.
        if it.seats[at as usize].held == 0
            && it.peer_with(at, WAITING).any(|heir| wait.yields_to(&mut self.contest, heir))
        {
            return Ok(Some(Blocker::Heir));
        }
        // Each is waited for once. An honest one that comes back sees the flag, and a newcomer too.
        for reader in Vec::from_iter(it.peer_with(at, READ).cloned()) {
            while reader.flag() & READ != 0 && !it.is_gone(reader.who.serial) {
                if wait.is_overdue(&self.shared, &self.contest) {
                    let evict = Request::Evict { id: it.seats[at as usize].id.bits() };
                    return Ok((!it.fetch(&self.shared, at, &evict)?).then_some(Blocker::Daemon));
                }
                if it.has_news() {
                    it.read_news()?;
                    // The daemon may be waiting for this flag to go.
                    if it.is_evicted || it.seats[at as usize].fresh_at != Some(it.missed) {
                        return Ok(Some(Blocker::Reader(reader)));
                    }
                }
                wait.step(
                    &self.shared,
                    it,
                    &mut self.contest,
                    true,
                    &Blocker::Reader(reader.clone()),
                )?;
            }
        }
        Ok(None)
    }

    fn eviction(&self) -> Error {
        let patience = std::time::Duration::from_nanos(self.shared.welcome.patience_ns);
        let message = format!(
            "this transaction kept a writer waiting for {patience:?}, and lost its lock: run it \
             again, and use a snapshot for a long read"
        );
        self.contest.loss(message)
    }

    pub fn outwait(&mut self, id: ObjectId, epoch: u64) -> Result<()> {
        let (mut wait, shared) = (Wait::new(id, 0), self.shared.clone());
        let outcome = self.persist(|state| {
            let at = state.attached()?.seat_for(id)?;
            let Some(it) = &mut state.attachment else { return Err(Failure::Ended) };
            loop {
                let is_known = it.refresh(&shared, at, false)?;
                let unaware = it.peer_with(at, WRITE).find(|it| it.slot.load(SEEN_EPOCH) < epoch);
                let blocker = match unaware.cloned() {
                    _ if !is_known => Blocker::Daemon,
                    Some(writer) => Blocker::Writer(writer),
                    None => return Ok(()),
                };
                it.set_flag(at, WAITING);
                wait.step(&shared, it, &mut state.contest, false, &blocker)?;
            }
        });
        if let Some(it) = &mut self.attachment {
            wait.end(it);
            it.find(id).inspect(|&at| it.set_flag(at, 0));
            it.arrived = None;
        }
        outcome
    }

    #[inline]
    pub fn release_all(&mut self) {
        if !std::mem::take(&mut self.is_active) {
            return;
        }
        self.is_writing = false;
        if std::mem::take(&mut self.has_hung_up) {
            self.parked = None;
        }
        self.contest.end();
        self.files.end_transaction();
        if let Some(it) = &mut self.attachment {
            it.release(&mut self.held);
            if it.arrived.is_some() || it.line.is_broken || it.seats.len() > KEPT_SEATS {
                self.tidy();
            }
        }
    }

    #[cold]
    fn tidy(&mut self) {
        if let Some(it) = &mut self.attachment {
            it.arrived = None;
        }
        self.attachment.take_if(|it| it.line.is_broken || it.seats.len() > KEPT_SEATS);
    }

    /// The old slot keeps its flags, so nobody sees the objects until the daemon has rolled them back.
    pub fn hang_up(&mut self) {
        match self.attachment.take() {
            Some(it) if it.has_lanes && self.parked.is_none() => self.parked = Some(it),
            other => other.iter().for_each(|it| it.set_state(IDLE)),
        }
        self.held.clear();
        self.files.end_transaction();
        (self.is_writing, self.has_hung_up, self.is_active) = (false, true, true);
    }
}
