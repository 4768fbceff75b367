//! Sessions, and telling each who else has its objects.

use crate::connection::{Outcome, Reply, answer, reply};
use crate::state::{Client, Seat, Session, State};
use crate::{Daemon, lock};
use perdure::security::{Rights, policy::OWNER};
use perdure::{Error, ErrorKind, Medium, ObjectId, Result};
use perdure_client::slot::{READ, SLOT_BYTES};
use perdure_client::wire::{self, Attached, Holders, Notice, Peer, Refusal, Seated};
use perdure_engine::Watched;
use perdure_engine::platform::Open;
use perdure_engine::served::board::{self, Field, LINE_COUNT, LINES, STATE_BYTES};
use perdure_engine::served::{ledger, takeover};
use perdure_format::files;
use perdure_format::ledger::Fact;
use perdure_linux::{failed, plain_file, sealed_memory, sockets};
use rustix::fs::OFlags;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::{fs, io, time::Duration};

/// How long an evicted reader stays out.
pub(crate) const BARRED: Duration = Duration::from_secs(1);
/// Lines that only the owner gets, so that it can always come and revoke.
const OWNERS_LINES: usize = 64;

fn peer_of(serial: u64, session: &Session, id: ObjectId) -> Option<Peer> {
    let Seat { index, is_writer, .. } = *session.seats.get(&id)?;
    Some(Peer { serial, seat: index, is_writer, process_id: session.client.process_id })
}

impl Daemon {
    pub(crate) fn attach(&self, client: &Client) -> Result<(u64, Reply), Refusal> {
        let failure = |error: io::Error| failed("make a session at", &self.config.socket, error);
        let memory = sealed_memory("perdure-slot", SLOT_BYTES)?;
        let slot_file =
            fs::File::open(format!("/proc/self/fd/{}", memory.as_raw_fd())).map_err(failure)?;
        let slot = Watched::map(
            &*plain_file(slot_file.try_clone().map_err(failure)?.into(), "a slot"),
            SLOT_BYTES,
        )?;
        let [notices, theirs] = sockets::pair().map_err(failure)?;
        sockets::keep_queue_short(&notices)
            .and_then(|()| sockets::stop_receiving(&notices))
            .map_err(failure)?;
        let (theirs, random) =
            (theirs.into_owned().map_err(failure)?, self.platform().random()? as u64);

        let state = &mut *self.state();
        let room = if client.principal.user == OWNER { LINES } else { LINES - OWNERS_LINES };
        if state.is_stopping {
            return Err(Refusal::Ended);
        } else if state.sessions.len() >= room {
            let message = format!("the daemon has {room} sessions already: close some");
            return Err(self.refuse(client, ErrorKind::TooLarge, message).into());
        }
        let line = state.free_lines.last().copied().unwrap_or(board::line_count(&self.board.0));
        let serial = (random | 1 << 63) / LINES as u64 * LINES as u64 + line as u64;
        let files = self
            .make_files(serial)
            .inspect_err(|_| drop(takeover::settle(self.platform(), &self.board, serial)));
        let [board, own_state, to_lock] = files?.map(OwnedFd::from);
        if state.free_lines.pop().is_none() {
            self.board.0.store(LINE_COUNT, line as u64 + 1);
        }
        for field in [
            Field::Standing,
            Field::News,
            Field::Missed,
            Field::Evictions,
            Field::Verdict,
            Field::Pin,
            Field::Hurry,
        ] {
            self.board.set(serial, field, 0);
        }
        self.board.set(serial, Field::Serial, serial);
        let (seats, is_forced, has_drawn, pin, busy) = Default::default();
        let session = Session {
            client: client.clone(),
            slot,
            slot_file,
            notices,
            seats,
            is_forced,
            has_drawn,
            pin,
            busy,
        };
        state.sessions.insert(serial, session);
        Ok((serial, reply(Attached { serial }, [board, memory, own_state, theirs, to_lock])?))
    }

    fn make_files(&self, serial: u64) -> Result<[fs::File; 3]> {
        let state = files::client_state(serial);
        self.platform().open(&files::client_seats(serial), Open::Create)?;
        self.platform().open(&state, Open::Create)?.reserve(STATE_BYTES as u64)?;
        let open = |path, flags| self.open_private(path, flags);
        Ok([
            open(files::BOARD, OFlags::RDONLY)?,
            open(&state, OFlags::RDWR)?,
            open(&state, OFlags::RDONLY)?,
        ])
    }

    /// Its flags count until its work is undone, so nobody sees that half done.
    pub(crate) fn leave(&self, serial: u64) {
        let Some(busy) = self.state().sessions.get(&serial).map(|it| it.busy.clone()) else {
            return;
        };
        loop {
            let (running, turn) = (self.running.read(), lock(&busy));
            let Err(error) = takeover::settle(self.platform(), &self.board, serial) else {
                return self.forget_session(&mut self.state(), serial);
            };
            drop((running, turn));
            self.log
                .note(format_args!("cannot undo what a client left, and will try again: {error}"));
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    fn forget_session(&self, state: &mut State, serial: u64) {
        self.release_pin(state, serial);
        let Some(session) = state.sessions.remove(&serial) else { return };
        session.seats.keys().for_each(|id| state.unseat(*id, |it| it == serial));
        state.usage.entry(session.client.user).or_default().seats -= session.seats.len();
        self.board.set(serial, Field::Serial, 0);
        state.free_lines.push(board::line_of(serial));
        if session.has_drawn || self.is_untidy(state) {
            state.needs_sweep = true;
            self.chores.notify_one();
        }
    }

    pub(crate) fn join(&self, serial: u64, id: ObjectId, index: u32, is_writer: bool) -> Outcome {
        let state = &mut *self.state();
        let client = state.session(serial)?.client.clone();
        if self.board.get(serial, Field::Standing) != board::OPEN {
            return Err(Refusal::Ended);
        }
        self.require(state, &client, id, is_writer)?;
        // Its peers would have to be told again, as often as it liked.
        if state.session(serial)?.seats.get(&id).is_some_and(|seat| seat.index != index) {
            return Err(
                Error::new(ErrorKind::InvalidInput, "a session has one seat at an object").into()
            );
        }
        let is_barred =
            state.evicted_at.get(&(id, client.principal)).is_some_and(|at| at.elapsed() < BARRED);
        if state.replacing.contains(&id) || if is_writer { state.is_taking_over } else { is_barred }
        {
            return answer(None::<Seated>);
        }
        let rights = self.lend(state, &client, id, is_writer)?;
        self.seat(state, serial, &[(id, index)], is_writer)?;
        self.seated(state, serial, id, is_writer, rights)
    }

    /// The peers are told before the session is, so its flags count by the time it relies on them.
    pub(crate) fn seat(
        &self,
        state: &mut State,
        serial: u64,
        seats: &[(ObjectId, u32)],
        is_writer: bool,
    ) -> Result<(), Refusal> {
        let session = state.session(serial)?;
        let client = session.client.clone();
        let strength = |id| session.seats.get(id).map(|seat| seat.is_writer);
        let new = Vec::from_iter(seats.iter().filter(|(id, _)| strength(id) < Some(is_writer)));
        let added = new.iter().filter(|(id, _)| strength(id).is_none()).count();
        let most = self.config.limits.objects;
        if state.usage.entry(client.user).or_default().seats + added > most
            && client.principal.user != OWNER
        {
            let message = format!(
                "user {} has {most} objects open already: close some sessions",
                client.user
            );
            return Err(self.refuse(&client, ErrorKind::TooLarge, message).into());
        }
        if !new.is_empty() {
            let file = self.platform().open(&files::client_seats(serial), Open::Write)?;
            let lent = |&&(object, _): &&_| Fact::Lent {
                object,
                to: client.principal,
                is_writable: is_writer,
            };
            ledger::append(&*file, new.iter().map(lent))?;
            if is_writer && self.engine.medium() == Medium::Pmem {
                file.sync()?;
            }
        }
        for &(id, index) in seats {
            let session = state.session(serial)?;
            let is_writer = is_writer || session.seats.get(&id).is_some_and(|old| old.is_writer);
            let old = session.seats.insert(id, Seat { index, is_writer, is_evicted: false });
            state.usage.entry(client.user).or_default().seats += usize::from(old.is_none());
            let members = state.seated.entry(id).or_default();
            let is_member = members.contains(&serial);
            members.extend((!is_member).then_some(serial));
            if !is_member || old.is_none_or(|old| old.is_writer != is_writer) {
                self.introduce(state, serial, id);
            }
        }
        Ok(())
    }

    fn introduce(&self, state: &State, serial: u64, id: ObjectId) {
        let newcomer = &state.sessions[&serial];
        let Some(peer) = peer_of(serial, newcomer, id) else { return };
        for (other, session) in state.members(id).filter(|(other, _)| *other != serial) {
            let Some(seat) = session.seats.get(&id).filter(|it| it.is_writer || peer.is_writer)
            else {
                continue;
            };
            let notice = wire::encode(&Notice { seat: seat.index, peer });
            match sockets::send(
                &session.notices,
                &[io::IoSlice::new(&notice)],
                &[newcomer.slot_file.as_fd()],
            ) {
                Ok(_) => self.board.announce(other),
                Err(_) => self.board.raise(other, Field::Missed),
            }
        }
    }

    pub(crate) fn seated(
        &self,
        state: &State,
        serial: u64,
        id: ObjectId,
        is_writer: bool,
        rights: Rights,
    ) -> Outcome {
        let others = state.members(id).filter(|(other, _)| *other != serial);
        let peers = others.filter_map(|(other, session)| peer_of(other, session, id));
        let peers = peers.filter(|peer| is_writer || peer.is_writer).collect();
        let (edition, file) = match self.open_edition(&files::object(id), is_writer) {
            Err(error) if error.kind() == ErrorKind::NotFound => (0, None),
            opened => opened.map(|(edition, file)| (edition, Some(file)))?,
        };
        reply(Some(Seated { edition, may_write: rights == Rights::ReadWrite, peers }), file)
    }

    /// Only a peer gets it, since a slot shows when its session locks what.
    pub(crate) fn slot(&self, serial: u64, of: u64) -> Outcome {
        let state = self.state();
        let both = state.sessions.get(&serial).zip(state.sessions.get(&of));
        let peer = both.filter(|(own, other)| {
            let (fewer, more) =
                if own.seats.len() < other.seats.len() { (own, other) } else { (other, own) };
            fewer.seats.keys().any(|id| more.seats.contains_key(id))
        });
        let file = peer.map(|(_, other)| other.slot_file.try_clone()).transpose();
        let file = file.map_err(|error| failed("share a slot at", &self.config.socket, error))?;
        reply(file.is_some(), file)
    }

    pub(crate) fn holders(&self, client: &Client, serial: u64) -> Outcome {
        self.require_owner(client, "see who holds locks")?;
        let (state, mut holders) = (self.state(), Holders { locks: vec![], pins: vec![] });
        for (_, session) in state.sessions.iter().filter(|(other, _)| **other != serial) {
            let held = session
                .seats
                .keys()
                .filter(|id| session.is_writing(**id) || session.flag(**id) & READ != 0);
            let (writes, reads): (Vec<_>, Vec<_>) = held
                .map(|id| id.bits())
                .partition(|id| session.is_writing(ObjectId::from_bits(*id)));
            let process_id = session.client.process_id;
            holders
                .locks
                .extend((reads.len() + writes.len() != 0).then_some((process_id, reads, writes)));
            holders.pins.extend(session.pin.as_ref().map(|pin| pin.status(process_id)));
        }
        answer(holders)
    }
}
