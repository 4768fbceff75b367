//! New objects: drawing their IDs, and placing their drafts in the store.

use crate::Daemon;
use crate::connection::{Outcome, answer, reply};
use crate::state::{Client, State};
use perdure::security::tree;
use perdure::{ErrorKind, ObjectId, Result};
use perdure_client::wire::Refusal;
use perdure_engine::platform::Open;
use perdure_engine::served::board::{Field, OPEN};
use perdure_format::{files, header};
use rustix::fs::OFlags;
use std::collections::HashSet;

/// Nobody else can name it, and it is rubbish once nobody holds the token, like any other.
pub(crate) fn draft_path(client: &Client, token: u64, id: ObjectId) -> String {
    format!("{}-{}-{:x}", files::draft(token, id), client.principal.user, client.principal.context)
}

impl Daemon {
    fn creator(&self, state: &mut State, serial: u64) -> Result<Client, Refusal> {
        let client = state.session(serial)?.client.clone();
        if !self.may_create(state, &client) {
            let message = format!(
                "permission denied: {client} may write nothing, and so may make no object; the store's owner can `ctx grant` it a directory"
            );
            return Err(self.refuse(&client, ErrorKind::PermissionDenied, message).into());
        }
        state.session(serial)?.has_drawn = true;
        Ok(client)
    }

    pub(crate) fn draw(
        &self,
        serial: u64,
        token: u64,
        is_volatile: bool,
        is_tied: bool,
    ) -> Outcome {
        let mut state = self.state();
        let client = self.creator(&mut state, serial)?;
        state.objects_made = state.objects_made.wrapping_add(1);
        let id = self.engine.nth_id(state.objects_made, is_volatile, is_tied)?;
        drop(state);
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL;
        reply(id.bits(), [self.open_private(&draft_path(&client, token, id), flags)?])
    }

    pub(crate) fn place(&self, serial: u64, token: u64, drafts: &[(u128, u32)]) -> Outcome {
        let seats =
            Vec::from_iter(drafts.iter().map(|(id, seat)| (ObjectId::from_bits(*id), *seat)));
        let ids = Vec::from_iter(seats.iter().map(|seat| seat.0));
        let mut state = self.state();
        let client = self.creator(&mut state, serial)?;
        if self.board.get(serial, Field::Standing) != OPEN {
            return Err(Refusal::Ended);
        }
        self.adopt(&mut state, &client, token, &ids)?;
        self.seat(&mut state, serial, &seats, true)?;
        ids.iter().try_for_each(|id| {
            self.platform().rename(&draft_path(&client, token, *id), &files::object(*id))
        })?;
        drop(state);
        answer(self.platform().sync_directory(files::OBJECTS)?)
    }

    /// Writes down whose the drafts are. Only a writer of an object may tie another to it.
    fn adopt(
        &self,
        state: &mut State,
        client: &Client,
        token: u64,
        ids: &[ObjectId],
    ) -> Result<()> {
        let (batch, mut belongings) = (HashSet::<_>::from_iter(ids), Vec::new());
        for &id in ids {
            let mut start = [0; header::HEAP_START as usize];
            self.platform()
                .open(&draft_path(client, token, id), Open::Read)?
                .read_at(0, &mut start)?;
            let belonging = tree::tie_in(&start).and_then(tree::belonging_of);
            if let Some(belonging) = belonging.filter(|it| !batch.contains(&it.owner)) {
                self.require(state, client, belonging.owner, true)?;
            }
            belongings.push((id, belonging));
        }
        if client.is_unbound() {
            return Ok(());
        }
        let maker = Some(state.policy.maker(client.principal));
        let facts = belongings
            .iter()
            .flat_map(|(id, belonging)| state.tree.facts_to_guard(*id, *belonging, maker))
            .collect();
        self.enter_in_ledger(state, facts)?;
        belongings.into_iter().for_each(|(id, belonging)| state.tree.guard(id, belonging, maker));
        self.record_loans(state, client, ids, true)
    }
}
