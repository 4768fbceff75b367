//! The commits that the daemon makes for its clients: all of them on disk, where the store has one
//! redo log, and in place those that change names or contexts, since rights follow from both.

use crate::connection::{Outcome, answer};
use crate::life::die;
use crate::state::{Client, State};
use crate::{Daemon, lock};
use perdure::dynamic::Transaction;
use perdure::security::{Rights, policy::Policy};
use perdure::{Error, ErrorKind, Medium, ObjectId, Result};
use perdure_client::wire::Refusal;
use perdure_engine::platform::Open;
use perdure_engine::served::{board::Field, takeover};
use perdure_format::ledger::{Fact, Naming};
use perdure_format::{MAX_OBJECT_BYTES, files, log};
use std::collections::HashSet;

/// A name that is given, or with `false` taken away.
type Change = (Naming, bool);

fn malformed() -> Refusal {
    Error::new(ErrorKind::InvalidInput, "the daemon cannot read this commit").into()
}

fn decode_names(records: &[u8]) -> Option<Vec<Change>> {
    let changes = records.as_chunks().0.iter().map(|record| match Fact::decode(record)? {
        Fact::Named(naming) => Some((naming, true)),
        Fact::Unnamed(naming) => Some((naming, false)),
        _ => None,
    });
    changes.collect()
}

impl Daemon {
    pub(crate) fn commit(
        &self,
        serial: u64,
        number: u64,
        names: &[u8],
        policy: Option<Vec<u8>>,
        record: &[u8],
    ) -> Outcome {
        let mut changes = decode_names(names).ok_or_else(malformed)?;
        let policy =
            policy.map(|bytes| Policy::decode(&bytes).ok_or_else(malformed)).transpose()?;
        let (mut record, objects) = rebuild(record, serial, number)?;
        let busy = self.state().session(serial)?.busy.clone();
        let _busy = lock(&busy);

        let mut state = self.state();
        let client = self.check_commit(&mut state, serial, &objects, &mut changes)?;
        if policy.is_some() {
            self.require_owner(&client, "manage contexts")?;
        }
        let is_vouched = |(it, is_new): &&Change| *is_new && state.tree.is_guarded(it.directory);
        let vouched = Vec::from_iter(changes.iter().filter(is_vouched).map(|it| it.0));
        self.enter_in_ledger(&mut state, vouched.iter().copied().map(Fact::Named).collect())?;
        state.commits_under_way += 1;
        drop(state);

        let committed = match self.engine.medium() {
            Medium::Disk => self.commit_on_disk(serial, number, &mut record),
            _ => self.commit_in_place(serial, number),
        };
        let state = &mut *self.state();
        state.commits_under_way -= 1;
        committed?;
        let vouched = HashSet::from_iter(vouched.iter().map(|it| it.directory));
        // A right that was revoked meanwhile must not come back by a name that it allowed.
        let is_void = |(it, is_new): &Change| {
            *is_new
                && !self.rights(state, &client, it.object).is_ok_and(|it| it == Rights::ReadWrite)
        };
        let voided =
            Vec::from_iter(changes.iter().filter(|it| is_void(it)).map(|it| (it.0, false)));
        changes.extend(voided);
        self.follow_names(state, &changes, &vouched);
        if let Some(policy) = policy {
            (state.policy, state.needs_review) = (policy, true);
        }
        if state.needs_review {
            self.chores.notify_one();
        }
        answer(())
    }

    /// A name gives others rights on an object, so only one who may write it can give it one.
    fn check_commit(
        &self,
        state: &mut State,
        serial: u64,
        objects: &HashSet<ObjectId>,
        changes: &mut Vec<Change>,
    ) -> Result<Client, Refusal> {
        let session = state.session(serial)?;
        let client = session.client.clone();
        let is_seated = |id| session.may_write(id);
        if let Some(id) = objects.iter().find(|id| !is_seated(**id)) {
            let message =
                format!("permission denied: {client} has not locked object {id:?} for writing");
            return Err(self.refuse(&client, ErrorKind::PermissionDenied, message).into());
        }
        // A directory that the transaction made and deleted again has no seat.
        changes.retain(|it| is_seated(it.0.directory));
        // A name that was forged gains nothing by being moved, even by the owner.
        let (mut given, mut forged, mut gone) = (HashSet::new(), HashSet::new(), HashSet::new());
        for &(naming, is_new) in changes.iter() {
            if is_new {
                given.insert((naming.directory, naming.object));
            } else if !state.tree.has(naming)
                && !given.contains(&(naming.directory, naming.object))
                && state.tree.is_guarded(naming.directory)
            {
                forged.insert(naming.object);
            }
        }
        for (naming, _) in changes.iter().filter(|it| it.1) {
            match self.require(state, &client, naming.object, true) {
                // Snapshots may have its file, and what it once named may be there still.
                Err(error) if error.kind() == ErrorKind::NotFound => _ = gone.insert(naming.object),
                allowed => drop(allowed.map_err(|error| error.context("cannot name it"))?),
            }
        }
        changes.retain(|(it, is_new)| {
            !(forged.contains(&it.object) || *is_new && gone.contains(&it.object))
        });
        Ok(client)
    }

    fn commit_in_place(&self, serial: u64, salt: u64) -> Result<()> {
        let log = self.platform().open(&files::client_log(serial, 0), Open::Write)?;
        log.write_at(0, &salt.wrapping_add(1).to_le_bytes())?; // The commit point.
        log.sync().or_else(|error| die(error))
    }

    fn commit_on_disk(&self, serial: u64, number: u64, record: &mut [u8]) -> Result<()> {
        let mut writer = Transaction::new(&self.store)?;
        let appending = lock(&self.appending);
        let positions = writer.session().log_record(record).inspect_err(|error| {
            if writer.session().is_in_doubt() {
                die(error);
            }
        })?;
        self.board.set(serial, Field::Verdict, number);
        drop(appending);
        // Its client must not let go of objects that lack a record which the log has.
        writer.session().apply_record(positions, record).or_else(|error| die(error))
    }

    pub(crate) fn checkpoint(&self) -> Result<()> {
        let _appending = lock(&self.appending);
        if self.engine.medium() == Medium::Disk {
            Transaction::new(&self.store)?.session().checkpoint()
        } else {
            Ok(())
        }
    }

    /// `vouched` has the directories whose new names are in the ledger already.
    fn follow_names(&self, state: &mut State, changes: &[Change], vouched: &HashSet<ObjectId>) {
        let mut facts = Vec::new();
        for &(naming, is_new) in changes {
            let is_guarded = state.tree.is_guarded(naming.directory);
            if is_new {
                // It may have come under a mask, or have left a directory that it was granted by.
                state.needs_review |= state.tree.has_had_a_name(naming.object);
                state.tree.name(naming);
                facts.extend(
                    (is_guarded && !vouched.contains(&naming.directory))
                        .then_some(Fact::Named(naming)),
                );
            } else {
                state.tree.unname(naming);
                state.needs_review |= state.tree.is_named(naming.object);
                facts.extend(is_guarded.then_some(Fact::Unnamed(naming)));
            }
        }
        if let Err(error) = self.enter_in_ledger(state, facts) {
            self.log.note(error);
        }
    }
}

/// The record as the daemon reads it, with a receipt, and the objects that it changes.
fn rebuild(sent: &[u8], serial: u64, number: u64) -> Result<(Vec<u8>, HashSet<ObjectId>), Refusal> {
    let (mut record, mut objects) = (vec![0; log::RECORD_HEADER_BYTES], HashSet::new());
    for patch in log::patches(sent) {
        if patch.offset + patch.bytes.len() as u64 > MAX_OBJECT_BYTES {
            return Err(malformed());
        }
        objects.insert(patch.id);
        patch.append_to(&mut record);
    }
    takeover::receipt(serial, number % MAX_OBJECT_BYTES).append_to(&mut record);
    Ok((record, objects))
}
