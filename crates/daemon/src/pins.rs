//! Snapshots. Writers save for them as they do with no daemon, into side files that only the
//! object's writers and the snapshot's own reader get.

use crate::Daemon;
use crate::connection::{Outcome, answer};
use crate::state::State;
use perdure::security::{Rights, policy::OWNER};
use perdure::{Error, ErrorKind, ObjectId};
use perdure_client::wire::{CHUNK_BYTES, Refusal};
use perdure_engine::platform::Open;
use perdure_engine::served::board::{Field, OPEN, PIN_EPOCH};
use perdure_format::files;
use std::collections::HashMap;

/// A writer is allowed up to this many chunks at a time, to spare it a request for each.
const CREDIT_CHUNKS: u64 = 64;

pub(crate) struct Pin {
    id: u64,
    used_chunks: u64,
    limit_chunks: u64,
    has_expired: bool,
    /// For each object that was asked about: whether it has a side file. If not, its reader had no
    /// right to it when it changed.
    objects: HashMap<ObjectId, bool>,
}

impl Pin {
    pub fn needs(&self, id: ObjectId) -> bool {
        self.objects.get(&id) == Some(&true)
    }

    pub fn status(&self, process_id: u32) -> (u32, u64, u64, bool) {
        (process_id, self.used_chunks, self.limit_chunks, self.has_expired)
    }
}

fn expired() -> Refusal {
    let message = "the snapshot has expired: it passed its limit, rights changed, or the daemon restarted. Take a new one";
    Error::new(ErrorKind::Expired, message).into()
}

fn find(state: &mut State, pin: u64) -> Option<(u64, &mut Pin)> {
    let mut all =
        state.sessions.iter_mut().filter_map(|(serial, it)| Some((*serial, it.pin.as_mut()?)));
    all.find(|(_, it)| it.id == pin && !it.has_expired)
}

impl Daemon {
    pub(crate) fn take_pin(&self, serial: u64, limit_chunks: u64) -> Outcome {
        let state = &mut *self.state();
        let (client, limits) = (state.session(serial)?.client.clone(), self.config.limits);
        if self.board.get(serial, Field::Standing) != OPEN {
            return Err(Refusal::Ended);
        }
        self.release_pin(state, serial);
        let held = state
            .sessions
            .values()
            .filter(|it| it.pin.is_some() && it.client.user == client.user)
            .count();
        let is_owner = client.principal.user == OWNER;
        if held >= limits.snapshots && !is_owner {
            let message = format!("user {} has {held} snapshots already: drop some", client.user);
            return Err(self.refuse(&client, ErrorKind::TooLarge, message).into());
        }
        let most_chunks = if is_owner { u64::MAX } else { limits.snapshot_bytes } / CHUNK_BYTES;
        let (id, objects) = (self.epochs.load(PIN_EPOCH) + 1, HashMap::new());
        let pin = Pin {
            id,
            used_chunks: 0,
            limit_chunks: limit_chunks.min(most_chunks),
            has_expired: false,
            objects,
        };
        state.session(serial)?.pin = Some(pin);
        // Writers count a pin only from its own epoch on, so all who see it agree on when it came.
        self.board.set(serial, Field::Pin, id);
        answer(self.epochs.add(PIN_EPOCH, 1))
    }

    pub(crate) fn release_pin(&self, state: &mut State, serial: u64) {
        self.expire_pin(state, serial);
        state.sessions.get_mut(&serial).map(|session| session.pin.take());
    }

    pub(crate) fn expire_pin(&self, state: &mut State, serial: u64) {
        let pin = state.sessions.get_mut(&serial).and_then(|it| it.pin.as_mut());
        let Some(pin) = pin.filter(|it| !it.has_expired) else { return };
        (pin.has_expired, pin.used_chunks) = (true, 0);
        self.board.set(serial, Field::Pin, 0);
        self.epochs.add(PIN_EPOCH, 1);
        if std::mem::take(&mut pin.objects).is_empty() {
            return;
        }
        let pins =
            state.sessions.values().filter_map(|it| it.pin.as_ref().filter(|it| !it.has_expired));
        if let Err(error) =
            perdure_engine::sweep_snapshots(self.platform(), || pins.map(|it| it.id).collect())
        {
            self.log.note(error);
        }
    }

    /// Says whether the pin has a side file for the object, and makes one if its reader may read it.
    fn prepare_side(&self, state: &mut State, pin: u64, id: ObjectId) -> Result<bool, Refusal> {
        let (serial, found) = find(state, pin).ok_or_else(expired)?;
        if let Some(has_side) = found.objects.get(&id) {
            return Ok(*has_side);
        }
        let has_side = self.rights(state, &state.sessions[&serial].client, id)? != Rights::None;
        if has_side {
            self.platform().open(&files::side(pin, id), Open::Create)?;
        }
        find(state, pin).ok_or_else(expired)?.1.objects.insert(id, has_side);
        Ok(has_side)
    }

    pub(crate) fn open_side(
        &self,
        state: &mut State,
        serial: u64,
        pin: u64,
        id: ObjectId,
        is_writable: bool,
    ) -> Outcome {
        let session = state.session(serial)?;
        let (client, is_own) =
            (session.client.clone(), session.pin.as_ref().is_some_and(|it| it.id == pin));
        let may_save = session.may_write(id);
        if !if is_writable { may_save } else { is_own } {
            let message = "a side file is for the snapshot's reader, and the object's writers";
            return Err(self.refuse(&client, ErrorKind::PermissionDenied, message.into()).into());
        } else if !is_writable {
            // It has been opened as the past, which checked the right to it.
            find(state, pin).filter(|(_, it)| it.needs(id)).ok_or_else(expired)?;
            self.require(state, &client, id, false)?;
            return self.hand_out(&files::side(pin, id), false);
        }
        if find(state, pin).is_none() || !self.prepare_side(state, pin, id)? {
            return Err(Error::new(ErrorKind::NotFound, "that snapshot needs nothing of it").into());
        }
        self.hand_out(&files::side(pin, id), true)
    }

    pub(crate) fn open_past(&self, serial: u64, id: ObjectId) -> Outcome {
        let state = &mut *self.state();
        let session = state.session(serial)?;
        let (client, pin) = (session.client.clone(), session.pin.as_ref().ok_or_else(expired)?.id);
        self.lend(state, &client, id, false)?;
        if !self.prepare_side(state, pin, id)? {
            return Err(expired());
        }
        let path = if self.has_file(id) { files::object(id) } else { files::deleted(id) };
        self.hand_out(&path, false)
    }

    /// Only one who writes something that the snapshot holds may use it up.
    fn served_by<'s>(
        &self,
        state: &'s mut State,
        serial: u64,
        pin: u64,
    ) -> Option<(u64, &'s mut Pin)> {
        let writes = Vec::from_iter(state.sessions.get(&serial)?.written());
        let (holder, found) = find(state, pin)?;
        let has_side = writes.iter().any(|id| found.needs(*id));
        let reader = &state.sessions[&holder].client;
        let is_read =
            |id: &ObjectId| self.rights(state, reader, *id).is_ok_and(|it| it != Rights::None);
        let is_concerned = has_side || writes.iter().any(is_read);
        find(state, pin).filter(|_| is_concerned)
    }

    pub(crate) fn charge(&self, serial: u64, pin: u64, chunks: u64) -> Outcome {
        let state = &mut *self.state();
        state.session(serial)?;
        let Some((_, pin)) = self.served_by(state, serial, pin) else { return answer(0u64) };
        let left = pin.limit_chunks - pin.used_chunks;
        let allowed =
            if chunks > left { 0 } else { chunks.max(CREDIT_CHUNKS.min(left / CREDIT_CHUNKS)) };
        pin.used_chunks += allowed;
        answer(allowed)
    }

    pub(crate) fn expire(&self, serial: u64, pin: u64) -> Outcome {
        let state = &mut *self.state();
        state.session(serial)?;
        if let Some((holder, _)) = self.served_by(state, serial, pin) {
            self.expire_pin(state, holder);
        } else if find(state, pin).is_some() {
            return Err(Error::new(ErrorKind::Io, "cannot serve a snapshot: try again").into());
        }
        answer(())
    }
}
