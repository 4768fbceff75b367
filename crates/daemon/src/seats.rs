//! Seating sessions at objects, and telling each who else has them.

use crate::Daemon;
use crate::connection::{Outcome, answer, reply};
use crate::state::{Seat, Session, State};
use perdure::security::{Rights, policy::OWNER};
use perdure::{Error, ErrorKind, Medium, ObjectId, Result};
use perdure_client::wire::{self, Notice, Peer, Refusal, Seated};
use perdure_engine::platform::Open;
use perdure_engine::served::board::{self, Field};
use perdure_engine::served::ledger;
use perdure_format::{files, ledger::Fact};
use perdure_linux::{failed, sockets};
use std::{io, os::fd::AsFd, time::Duration};

/// How long an evicted reader stays out.
pub(crate) const BARRED: Duration = Duration::from_secs(1);

fn peer_of(serial: u64, session: &Session, id: ObjectId) -> Option<Peer> {
    let Seat { index, is_writer, .. } = *session.seats.get(&id)?;
    Some(Peer { serial, seat: index, is_writer, process_id: session.client.process_id })
}

impl Daemon {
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
}
