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
pub mod token;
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
