//! Deciding what a client may have, and writing down what it was given.

use crate::Daemon;
use crate::state::{Client, State};
use perdure::security::{Rights, loans};
use perdure::{Error, ErrorKind, ObjectId, Result};
use perdure_engine::platform::Open;
use perdure_engine::served::ledger;
use perdure_format::files;
use perdure_format::ledger::{Fact, Principal};

const LOANS: usize = 0;
const LEDGER: usize = 1;
/// A file of records is written anew once it has this many more than twice what it needs.
const SPARE_RECORDS: usize = 10_000;

impl Daemon {
    pub(crate) fn rights_as(&self, state: &State, who: Principal, id: ObjectId) -> Result<Rights> {
        // Whoever could write it would choose what the owner's programs fetch.
        if id == self.engine.root().of_origins() {
            return Ok(Rights::None);
        }
        state.tree.rights(&self.engine, &state.policy, who, id)
    }

    pub(crate) fn rights(&self, state: &State, client: &Client, id: ObjectId) -> Result<Rights> {
        if client.is_unbound() {
            Ok(Rights::ReadWrite)
        } else {
            self.rights_as(state, client.principal, id)
        }
    }

    pub(crate) fn may_create(&self, state: &State, client: &Client) -> bool {
        client.is_unbound() || state.policy.may_create(client.principal, self.engine.root())
    }

    pub(crate) fn has_file(&self, id: ObjectId) -> bool {
        !self
            .platform()
            .open(&files::object(id), Open::Read)
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }

    /// Gives all the rights that the client has. An object that is gone is no secret.
    pub(crate) fn require(
        &self,
        state: &State,
        client: &Client,
        id: ObjectId,
        to_write: bool,
    ) -> Result<Rights> {
        let (rights, top) = (self.rights(state, client, id)?, self.engine.root());
        let verb = if to_write { "write" } else { "read" };
        let what = match id {
            _ if rights >= Rights::needed(to_write) => return Ok(rights),
            _ if id == top.of_contexts() => {
                return self.require_owner(client, "manage contexts").map(|()| rights);
            }
            _ if id == top.of_origins() => {
                return self.require_owner(client, "push").map(|()| rights);
            }
            _ if id == top && rights == Rights::None => {
                "the top directory, having no right on any name, and so not the one it wants".into()
            }
            _ if id == top => "the top directory".into(),
            _ if self.has_file(id) => format!("object {id:?}"),
            _ => {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("no object {id:?}: it was deleted"),
                ));
            }
        };
        let message = format!(
            "permission denied: {client} may not {verb} {what}; the store's owner can `ctx grant` it"
        );
        Err(self.refuse(client, ErrorKind::PermissionDenied, message))
    }

    pub(crate) fn require_owner(&self, client: &Client, to_do: &str) -> Result<()> {
        if client.is_unbound() {
            return Ok(());
        }
        let message = format!(
            "permission denied: only the store's owner may {to_do}, with no context, and this is {client}"
        );
        Err(self.refuse(client, ErrorKind::PermissionDenied, message))
    }

    /// Call before a client gets a descriptor of an object, or a seat at it.
    pub(crate) fn lend(
        &self,
        state: &mut State,
        client: &Client,
        id: ObjectId,
        is_writable: bool,
    ) -> Result<Rights> {
        let rights = self.require(state, client, id, is_writable)?;
        if client.is_unbound() {
            return Ok(rights);
        }
        if is_writable && !state.tree.is_guarded(id) {
            let belonging = state.tree.belonging(&self.engine, id)?;
            let facts = state.tree.facts_to_guard(id, belonging, None);
            self.enter_in_ledger(state, facts)?;
            state.tree.guard(id, belonging, None);
        }
        self.record_loans(state, client, &[id], is_writable).map(|()| rights)
    }

    /// A loan needs no sync, since no descriptor outlasts the machine's power.
    pub(crate) fn record_loans(
        &self,
        state: &mut State,
        client: &Client,
        ids: &[ObjectId],
        is_writable: bool,
    ) -> Result<()> {
        let to = client.principal;
        let new = Vec::from_iter(
            ids.iter().filter(|id| state.loans.get(&(**id, to)) < Some(&is_writable)),
        );
        if new.is_empty() {
            return Ok(());
        }
        let facts = new.iter().map(|&&object| Fact::Lent { object, to, is_writable });
        ledger::append(&*self.platform().open(files::LOANS, Open::Write)?, facts)?;
        state.recorded[LOANS] += new.len();
        state.loans.extend(new.into_iter().map(|id| ((*id, to), is_writable)));
        Ok(())
    }

    pub(crate) fn enter_in_ledger(&self, state: &mut State, facts: Vec<Fact>) -> Result<()> {
        if facts.is_empty() {
            return Ok(());
        }
        let file = self.platform().open(files::LEDGER, Open::Create)?;
        if file.length()? == 0 {
            self.platform().sync_directory("")?;
        }
        state.recorded[LEDGER] += facts.len();
        ledger::append(&*file, facts).and_then(|()| file.sync())
    }

    pub(crate) fn is_untidy(&self, state: &State) -> bool {
        state.recorded[LOANS] > 2 * state.loans.len() + SPARE_RECORDS
            || state.recorded[LEDGER] > 4 * state.tree.guarded().len() + SPARE_RECORDS
    }

    /// Writes the loans and the ledger anew, less the objects that are gone. Call while no object is
    /// being replaced.
    pub(crate) fn compact(&self, state: &mut State) -> Result<()> {
        state.loans.retain(|(id, _), _| self.has_file(*id));
        loans::write(self.platform(), &state.loans)?;
        state.recorded[LOANS] = state.loans.len();
        // The names of a commit that is under way are in the ledger alone.
        if state.commits_under_way != 0 || self.engine.file_bytes(files::LEDGER)? == 0 {
            return Ok(());
        }
        let is_kept =
            |id| self.has_file(id) || self.platform().open(&files::deleted(id), Open::Read).is_ok();
        Vec::from_iter(state.tree.guarded().filter(|id| !is_kept(*id)))
            .into_iter()
            .for_each(|id| state.tree.forget(id));
        state.recorded[LEDGER] = 0;
        ledger::rewrite(self.platform(), files::LEDGER, state.tree.facts())
    }
}
