//! Gates. The daemon makes their sockets, and tells a service who its caller is. Calls then pass it by.

use crate::Daemon;
use crate::connection::{Outcome, answer, reply};
use crate::state::Client;
use perdure::{Error, ErrorKind, ObjectId};
use perdure_client::gate;
use perdure_client::wire::Caller;
use perdure_engine::served::board::RIGHTS_EPOCH;
use perdure_format::ledger::{Principal, context_key};
use perdure_linux::Unforked;

fn hand_over(socket: Unforked) -> Outcome {
    reply((), [socket.into_owned().map_err(|error| Error::new(ErrorKind::Io, error.to_string()))?])
}

impl Daemon {
    pub(crate) fn listen(&self, client: &Client, id: ObjectId) -> Outcome {
        let mut state = self.state();
        self.lend(&mut state, client, id, true)?;
        hand_over(gate::listen(&self.linux, id)?)
    }

    pub(crate) fn call(&self, client: &Client, id: ObjectId) -> Outcome {
        let state = self.state();
        self.require(&state, client, id, false)?;
        let Client { user, process_id, context, .. } = client.clone();
        let caller =
            Caller { user, process_id, context, epoch: Some(self.epochs.load(RIGHTS_EPOCH)) };
        drop(state);
        hand_over(gate::call(&self.linux, id, &caller)?)
    }

    pub(crate) fn rights_of(
        &self,
        client: &Client,
        gate: ObjectId,
        (user, context): (u32, Option<String>),
        id: ObjectId,
    ) -> Outcome {
        let state = self.state();
        self.require(&state, client, gate, true)?;
        let principal = Principal {
            user: self.principal_user(user),
            context: context.as_deref().map_or(0, context_key),
        };
        let caller = Client { user, process_id: 0, principal, context };
        answer(self.rights(&state, &caller, id)? as u8)
    }
}
