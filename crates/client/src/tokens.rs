//! A client's tokens. They lie in a file for each user, so that none can keep another from taking
//! one, and they outlast the daemon.

use crate::remote::Shared;
use crate::wire::Request;
use perdure_engine::platform::Tokens;
use perdure_engine::{Result, token};
use perdure_linux::FileTokens;
use std::sync::Arc;

pub(crate) struct UserTokens {
    own: FileTokens,
    user: u32,
    shared: Arc<Shared>,
}

impl UserTokens {
    pub fn new(shared: &Arc<Shared>) -> Result<Self> {
        let (user, mut descriptors) = shared.ask(&Request::Tokens)?;
        let own = FileTokens::new(descriptors.next()?, shared.address.socket.clone());
        Ok(Self { own, user, shared: shared.clone() })
    }
}

impl Tokens for UserTokens {
    fn try_take(&self, token: u64, exclusive: bool) -> Result<bool> {
        self.own.try_take(token, exclusive)
    }

    fn release(&self, token: u64) -> Result<()> {
        self.own.release(token)
    }

    fn user(&self) -> Option<u32> {
        Some(self.user)
    }

    /// Another user's claim counts only with its rights, so the engine asks for that by itself.
    fn is_taken(&self, token: u64) -> Result<bool> {
        Ok(self.own.is_taken(token)?
            || !token::is_claim(token) && self.shared.ask(&Request::IsTaken { token })?.0)
    }
}
