//! Handing out files, and removing them.

use crate::Daemon;
use crate::connection::{Outcome, answer, reply};
use crate::drafts::draft_path;
use crate::state::Client;
use perdure::security::loans;
use perdure::{Error, ErrorKind, Medium, ObjectId, Result};
use perdure_client::wire::File;
use perdure_engine::platform::Open;
use perdure_format::{files, ledger::Principal};
use perdure_linux::failed;
use rustix::fs::OFlags;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

const MOST_LANES: usize = 1024;

impl Daemon {
    /// Its holder could open it anew through `/proc`, for writing too, if its mode let them.
    pub(crate) fn open_private(&self, path: &str, flags: OFlags) -> Result<fs::File> {
        let file = self.linux.open_at(path, flags | OFlags::NOFOLLOW)?;
        let closed = file.metadata().and_then(|status| {
            if status.uid() != self.user {
                fchown(&file, Some(self.user), None)?;
            }
            match status.mode() & 0o077 {
                0 => Ok(()),
                _ => file.set_permissions(fs::Permissions::from_mode(status.mode() & 0o700)),
            }
        });
        closed.map(|()| file).map_err(|error| failed("keep others out of", path.as_ref(), error))
    }

    pub(crate) fn open_edition(&self, path: &str, is_writable: bool) -> Result<(u64, fs::File)> {
        let file =
            self.open_private(path, if is_writable { OFlags::RDWR } else { OFlags::RDONLY })?;
        let status = file.metadata().map_err(|error| failed("examine", path.as_ref(), error))?;
        Ok((status.ino(), file))
    }

    pub(crate) fn hand_out(&self, path: &str, is_writable: bool) -> Outcome {
        let (edition, file) = self.open_edition(path, is_writable)?;
        reply(edition, [file])
    }

    fn require_whole_store(&self, client: &Client, path: &str) -> Result<()> {
        self.require_owner(client, "work on the whole store")?;
        let is_within = path.split('/').all(|step| !step.is_empty() && step != "..");
        is_within
            .then_some(())
            .ok_or_else(|| Error::new(ErrorKind::InvalidInput, "that is no file of the store"))
    }

    pub(crate) fn list(&self, client: &Client, directory: &str) -> Outcome {
        self.require_whole_store(client, directory)?;
        answer(self.platform().list(directory)?)
    }

    pub(crate) fn read(&self, client: &Client, path: &str) -> Outcome {
        self.require_whole_store(client, path)?;
        reply((), [self.linux.open_at(path, OFlags::RDONLY)?])
    }

    pub(crate) fn open(&self, serial: u64, file: File, is_writable: bool) -> Outcome {
        let state = &mut *self.state();
        let session = state.session(serial)?;
        let client = session.client.clone();
        match file {
            File::Object(id) => {
                let id = ObjectId::from_bits(id);
                if session.seats.get(&id).is_some_and(|seat| seat.is_evicted) {
                    self.require(state, &client, id, is_writable)?;
                    let message =
                        format!("this transaction lost its lock on object {id:?}: run it again");
                    return Err(Error::new(ErrorKind::Expired, message).into());
                }
                self.lend(state, &client, id, is_writable)?;
                self.hand_out(&files::object(id), is_writable)
            }
            File::Draft { token, id } => {
                let id = ObjectId::from_bits(id);
                let (path, top) = (draft_path(&client, token, id), self.engine.root());
                // These two have fixed IDs, so their drafts are not drawn.
                if client.is_unbound() && [top.of_contexts(), top.of_origins()].contains(&id) {
                    self.platform().open(&path, Open::Create)?;
                }
                self.hand_out(&path, true)
            }
            File::Side { pin, id } => {
                self.open_side(state, serial, pin, ObjectId::from_bits(id), is_writable)
            }
        }
    }

    pub(crate) fn open_log(&self, serial: u64, lane: usize) -> Outcome {
        let mut state = self.state();
        let session = state.session(serial)?;
        let may_log = self.engine.medium() != Medium::Disk
            && (session.has_drawn || session.seats.values().any(|it| it.is_writer));
        if !may_log || lane >= MOST_LANES {
            let message =
                format!("only a writer in memory has undo logs, and at most {MOST_LANES}");
            return Err(self.refuse(&session.client, ErrorKind::PermissionDenied, message).into());
        }
        // They are found by counting from 0.
        (0..=lane).try_for_each(|lane| {
            self.platform().open(&files::client_log(serial, lane), Open::Create).map(drop)
        })?;
        self.platform().sync_directory(files::CLIENTS)?;
        reply((), [self.open_private(&files::client_log(serial, lane), OFlags::RDWR)?])
    }

    pub(crate) fn remove(&self, serial: u64, file: File) -> Outcome {
        let state = &mut *self.state();
        let client = state.session(serial)?.client.clone();
        let id = match file {
            File::Object(id) => ObjectId::from_bits(id),
            File::Draft { token, id } => {
                let path = draft_path(&client, token, ObjectId::from_bits(id));
                return answer(self.platform().remove(&path)?);
            }
            File::Side { .. } => {
                let message = "a side file goes with its snapshot";
                return Err(Error::new(ErrorKind::InvalidInput, message).into());
            }
        };
        self.require(state, &client, id, true)?;
        if id == self.engine.root() || state.replacing.contains(&id) {
            // Its copy would bring the file back. `gc` takes it later.
            return Err(
                Error::new(ErrorKind::InvalidInput, "that object cannot be removed now").into()
            );
        }
        loans::close_gate(self.platform(), id)?;
        if state.sessions.values().any(|it| it.pin.as_ref().is_some_and(|pin| pin.needs(id))) {
            return answer(self.platform().rename(&files::object(id), &files::deleted(id))?);
        }
        self.platform().remove(&files::object(id))?;
        state.tree.forget(id);
        let lent = state.loans.range((id, Principal { user: 0, context: 0 })..);
        Vec::from_iter(lent.map(|it| *it.0).take_while(|key| key.0 == id))
            .iter()
            .for_each(|key| _ = state.loans.remove(key));
        if self.is_untidy(state) {
            state.needs_sweep = true;
            self.chores.notify_one();
        }
        answer(())
    }
}
