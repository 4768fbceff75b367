//! Deciding what a client may have.

use crate::Daemon;
use crate::state::{Client, State};
use perdure::security::Rights;
use perdure::{Error, ErrorKind, ObjectId, Result};
use perdure_engine::platform::Open;
use perdure_format::{files, ledger::Principal};

impl Daemon {
    pub(crate) fn rights_as(&self, state: &State, who: Principal, id: ObjectId) -> Result<Rights> {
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
}
