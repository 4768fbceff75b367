//! Sessions, from their start until their work is undone.

use crate::connection::{Outcome, Reply, answer, reply};
use crate::state::{Client, Session, State};
use crate::{Daemon, lock};
use perdure::security::policy::OWNER;
use perdure::{ErrorKind, ObjectId, Result};
use perdure_client::slot::{READ, SLOT_BYTES};
use perdure_client::wire::{Attached, Holders, Refusal};
use perdure_engine::Watched;
use perdure_engine::platform::Open;
use perdure_engine::served::board::{self, Field, LINE_COUNT, LINES, STATE_BYTES};
use perdure_engine::served::takeover;
use perdure_format::files;
use perdure_linux::{failed, plain_file, sealed_memory, sockets};
use rustix::fs::OFlags;
use std::os::fd::{AsRawFd, OwnedFd};
use std::{collections::HashMap, fs, io, sync::Arc, time::Duration};

/// Lines that only the owner gets, so that it can always come and revoke.
const OWNERS_LINES: usize = 64;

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
        let session = Session {
            client: client.clone(),
            slot,
            slot_file,
            notices,
            seats: HashMap::new(),
            is_forced: false,
            has_drawn: false,
            pin: None,
            busy: Arc::default(),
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
