//! Writing down what clients were given: the loans, and the ledger of what they could forge.

use crate::Daemon;
use crate::state::{Client, State};
use perdure::security::{Rights, loans};
use perdure::{ObjectId, Result};
use perdure_engine::platform::Open;
use perdure_engine::served::ledger;
use perdure_format::{files, ledger::Fact};

/// A file of records is written anew once it has this many more than twice what it needs.
const SPARE_RECORDS: usize = 10_000;

impl Daemon {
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
        state.loan_records += new.len();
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
        state.ledger_records += facts.len();
        ledger::append(&*file, facts).and_then(|()| file.sync())
    }

    pub(crate) fn is_untidy(&self, state: &State) -> bool {
        state.loan_records > 2 * state.loans.len() + SPARE_RECORDS
            || state.ledger_records > 4 * state.tree.guarded().len() + SPARE_RECORDS
    }

    /// Writes the loans and the ledger anew, less the objects that are gone. Call while no object is
    /// being replaced.
    pub(crate) fn compact(&self, state: &mut State) -> Result<()> {
        state.loans.retain(|(id, _), _| self.has_file(*id));
        loans::write(self.platform(), &state.loans)?;
        state.loan_records = state.loans.len();
        // The names of a commit that is under way are in the ledger alone.
        if state.commits_under_way != 0 || self.engine.file_bytes(files::LEDGER)? == 0 {
            return Ok(());
        }
        let is_kept =
            |id| self.has_file(id) || self.platform().open(&files::deleted(id), Open::Read).is_ok();
        Vec::from_iter(state.tree.guarded().filter(|id| !is_kept(*id)))
            .into_iter()
            .for_each(|id| state.tree.forget(id));
        state.ledger_records = 0;
        ledger::rewrite(self.platform(), files::LEDGER, state.tree.facts())
    }
}
