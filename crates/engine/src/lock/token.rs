//! The numbers of the tokens, and ways of taking them.

use super::Stripe;
use crate::platform::{Platform, Tokens};
use crate::{Error, ErrorKind, Result};
use alloc::boxed::Box;
use perdure_format::ObjectId;

/// Exclusive, while a session joins or leaves.
pub const OPENING: u64 = 0;
/// Shared by all members. While nobody has it, the control file means nothing.
pub const MEMBERS: u64 = 2;
/// Shared by all guests.
pub const GUESTS: u64 = 4;
/// Shared by the guests that hold one lock and wait for another.
pub const WAITING_GUESTS: u64 = 6;

/// Exclusive for a daemon. While it is held, no other process is a member or a guest.
pub const DAEMON: u64 = 8;
/// Exclusive, while a member adds to the ledger.
pub const LEDGER: u64 = 10;
/// Shared by all who use a volume, and need not be members.
pub const VOLUMES: u64 = 12;

/// Exclusive, while garbage is collected.
pub const COLLECTOR: u64 = 1 << 59;

/// Shared by all who hold an object.
pub fn hold(id: ObjectId) -> u64 {
    1 << 60 | (id.bits() as u64 ^ (id.bits() >> 64) as u64) >> 4
}

/// Exclusive for a process that has a pool open for writing, and shared by those that read it.
pub fn claim(id: ObjectId) -> u64 {
    1 << 58 | hold(id) & ((1 << 58) - 1)
}

pub fn is_claim(token: u64) -> bool {
    token >> 58 == 1
}

pub fn slot(slot: usize) -> u64 {
    (1 << 16) + slot as u64
}

/// A guest's read lock.
pub(crate) fn stripe(stripe: Stripe) -> u64 {
    (2 << 16) + u64::from(stripe.0)
}

/// Takes a token that nobody has had before.
pub fn take_unique(platform: &dyn Platform, tokens: &dyn Tokens) -> Result<u64> {
    let token = 1 << 61 | platform.random()? as u64 >> 3;
    let token = tokens.user().map_or(token, |user| of_user(token, user));
    let taken = tokens.try_take(token, true)?;
    taken.then_some(token).ok_or_else(locked_out)
}

/// For a token that none of Perdure's processes can have.
#[cold]
pub(crate) fn locked_out() -> Error {
    Error::new(ErrorKind::Io, "another program has locked the store's control file")
}

/// A new holder that has `token` exclusively. `None` if another keeps it for too long.
pub(crate) fn take_within(
    platform: &dyn Platform,
    token: u64,
    timeout_ns: u64,
    pause_ns: u64,
) -> Result<Option<Box<dyn Tokens>>> {
    let (tokens, start_ns) = (platform.tokens(true)?, platform.now_ns());
    while !tokens.try_take(token, true)? {
        if platform.now_ns() - start_ns > timeout_ns {
            return Ok(None);
        }
        platform.pause(pause_ns);
    }
    Ok(Some(tokens))
}

/// Marks a unique token as one user's, so that no other can make it seem to be held.
pub fn of_user(token: u64, user: u32) -> u64 {
    token >> 20 << 20 | u64::from(user ^ user >> 20) & ((1 << 20) - 1)
}

pub fn is_unique(token: u64) -> bool {
    token >> 61 == 1
}
