//! Locks on objects, which survive the death of their holder.
//!
//! An object's lock is one of [`STRIPES`] words in the control file. A writer puts its slot's
//! number there. A reader sets a bit in its own slot, so readers share no cache line. Each then
//! looks at what the other would have written, and one of them always sees the other.
//!
//! A slot's owner holds a token that the system releases when it dies. Whoever can take that token
//! repairs what the slot left half done, and only then clears its locks.

mod control;
mod guest;
mod member;
mod membership;
mod pins;
mod wait;

pub(crate) use control::Control;
pub(crate) use guest::Guest;
pub(crate) use member::Member;
pub use membership::Holder;
pub(crate) use membership::Opening;

use perdure_format::ObjectId;

const STRIPES: usize = 1 << 15;

/// A lock: one for each value of an ID's low bits, and two for the redo log.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub(crate) struct Stripe(u16);

impl Stripe {
    /// To append to the redo log.
    pub const LOG: Self = Self(STRIPES as u16);
    /// To sync and apply it. A checkpoint takes `LOG` and then this.
    pub const SYNC: Self = Self(STRIPES as u16 + 1);

    #[inline]
    pub fn of(id: ObjectId) -> Self {
        Self(id.bits() as u16 % STRIPES as u16)
    }

    /// Gives an ID the low bits that the `count`th object of a store gets. No two of 32,768
    /// objects made in a row share a lock, and no two neighbours a cache line.
    pub fn spread(random: u128, count: u64) -> u128 {
        let mask = STRIPES as u128 - 1;
        random & !mask | u128::from(count.wrapping_mul(20_251)) & mask
    }
}

/// The numbers of the tokens.
pub mod token {
    use super::Stripe;
    use crate::platform::{Platform, Tokens};
    use crate::{Error, ErrorKind, Result};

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
    pub fn hold(id: super::ObjectId) -> u64 {
        1 << 60 | (id.bits() as u64 ^ (id.bits() >> 64) as u64) >> 4
    }

    /// Exclusive for a process that has a pool open for writing, and shared by those that read it.
    pub fn claim(id: super::ObjectId) -> u64 {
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
        taken.then_some(token).ok_or_else(|| {
            Error::new(ErrorKind::Io, "another program has locked the store's control file")
        })
    }

    /// Marks a unique token as one user's, so that no other can make it seem to be held.
    pub fn of_user(token: u64, user: u32) -> u64 {
        token >> 20 << 20 | u64::from(user ^ user >> 20) & ((1 << 20) - 1)
    }

    pub fn is_unique(token: u64) -> bool {
        token >> 61 == 1
    }
}
