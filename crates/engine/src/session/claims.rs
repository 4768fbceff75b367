//! Claims: tokens that keep the objects of an open pool from other writers, and from deletion.

use super::Session;
use crate::lock::token;
use crate::platform::Tokens;
use crate::served::Contest;
use crate::{Error, ErrorKind, Result, Store};
use alloc::{boxed::Box, format, sync::Arc};
use perdure_format::{ObjectId, header::Tie};

/// Says that a process has mapped objects by itself, which may then not be deleted.
pub struct Claims(Box<dyn Tokens>, Arc<Store>);

impl Claims {
    /// Says whether no other holder's claim stood in the way.
    pub fn try_take(&self, id: ObjectId, is_exclusive: bool) -> Result<bool> {
        if !self.0.try_take(token::claim(id), is_exclusive)? {
            return Ok(false);
        }
        let contest = if is_exclusive { Contest::Writing } else { Contest::Reading };
        match self.1.is_contested(id, contest) {
            Ok(false) => Ok(true),
            contested => self.release(id).and(contested).map(|_| false),
        }
    }

    pub fn release(&self, id: ObjectId) -> Result<()> {
        self.0.release(token::claim(id))
    }
}

impl Store {
    pub fn claims(self: &Arc<Self>) -> Result<Claims> {
        let tokens = self.platform.tokens(self.control.is_some() || self.is_served())?;
        Ok(Claims(tokens, self.clone()))
    }

    fn is_contested(&self, id: ObjectId, contest: Contest) -> Result<bool> {
        self.platform.daemon().map_or(Ok(false), |daemon| daemon.is_contested(id, contest))
    }
}

impl Session {
    pub(super) fn refuse_if_claimed(&self, id: ObjectId) -> Result<()> {
        let owner = if let Tie::Object(owner) = self.scope(id)?.tie() { Some(owner) } else { None };
        let is_claimed = |id| {
            let is_ours = self.with_tokens(|tokens| tokens.is_taken(token::claim(id)))?;
            Ok::<_, Error>(is_ours || self.store.is_contested(id, Contest::Deleting)?)
        };
        if !is_claimed(id)? && !owner.map_or(Ok(false), is_claimed)? {
            return Ok(());
        }
        let message =
            format!("object {id:?} is part of a pool that a process has open: close it first");
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }
}
