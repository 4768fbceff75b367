//! Records of a 16-byte key and a 100-byte value, and the engines that hold them.
//!
//! Records are numbered. Keys are spread evenly over all 128 bits, as random IDs are. Those of a
//! load ascend with their numbers, and later ones fall anywhere between them. `peers/records.h`
//! makes the same bytes in C.

mod entrants;
#[cfg(feature = "redb")]
mod redb;
pub mod remote;
mod script;
pub(crate) mod stored;
mod stored_kv;

use anyhow::Result;

pub use entrants::{Entrant, Setting};
pub use script::{Mix, Script};

use crate::harness::Round;

pub type Key = [u8; 16];
pub type Value = [u8; 100];

/// The records of a load, which are those numbered below `count`.
#[derive(Clone, Copy)]
pub struct Records {
    pub count: u32,
    key_spacing: u64,
}

impl Records {
    pub fn new(count: u32) -> Self {
        Self { count, key_spacing: u64::MAX / u64::from(count) }
    }

    #[inline]
    pub fn key(self, number: u32) -> Key {
        let low = mix(number.into());
        let mut high = mix(low);
        if number < self.count {
            high = u64::from(number) * self.key_spacing + scale(high, self.key_spacing);
        }
        (u128::from(high) << 64 | u128::from(low)).to_be_bytes()
    }

    /// In the order of their keys.
    pub fn entries(self) -> impl Iterator<Item = (Key, Value)> {
        (0..self.count).map(move |number| (self.key(number), value(number, 0)))
    }
}

/// It starts with the record's number and ends with its version.
#[inline]
pub fn value(number: u32, version: u64) -> Value {
    let mut value = [version as u8; 100];
    value[..8].copy_from_slice(&u64::from(number).to_le_bytes());
    value[92..].copy_from_slice(&version.to_le_bytes());
    value
}

#[inline]
pub fn number_of(value: &[u8]) -> u64 {
    first_word(value)
}

#[inline]
pub fn version_of(value: &[u8]) -> u64 {
    first_word(&value[92..])
}

/// What reading a value adds to a result. It needs both ends of the value.
#[inline]
pub fn digest(value: &[u8]) -> u64 {
    number_of(value) + version_of(value)
}

/// What a scan adds to its result for each record.
#[inline]
pub fn entry_digest(key: &[u8], value: &[u8]) -> u64 {
    (first_word(key) >> 32) + digest(value)
}

#[inline]
fn first_word(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(*bytes.first_chunk().expect("keys and values hold whole words"))
}

/// SplitMix64: it scatters, and no two numbers give the same.
#[inline]
pub(crate) fn mix(number: u64) -> u64 {
    let number = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let number = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ number >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ number >> 31
}

/// Brings a scattered word below `limit`.
#[inline]
fn scale(word: u64, limit: u64) -> u64 {
    ((u128::from(word) * u128::from(limit)) >> 64) as u64
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Gives the value's [`digest`].
    Get,
    /// Stores the step's version of the record, which may be new. Gives zero.
    Put,
    /// Gives the value's digest, and stores its next version.
    Modify,
    /// Gives the sum of the digests of `length` loaded records, from this one on.
    Range,
}

/// One operation on the record `number`.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub action: Action,
    pub number: u32,
    pub length: u32,
    pub version: u32,
}

#[derive(Clone, Copy)]
pub enum Request<'a> {
    /// Makes the files, and stores all the records in the order of their keys, durably.
    Load,
    /// Sums the [`entry_digest`] of every record.
    Scan,
    /// Gets the steps' records, all in one transaction.
    Together(&'a [Step]),
    /// Takes each step in a transaction of its own.
    Apart(&'a [Step]),
}

/// Something that holds records. It times each request itself, and the first is a load.
pub trait Engine {
    fn run(&mut self, request: Request) -> Result<Round>;

    /// Runs a request, and then adds to its result, untimed, what it left in the records it wrote.
    fn run_checked(&mut self, request: Request) -> Result<Round> {
        let mut round = self.run(request)?;
        if let Request::Apart(steps) = request {
            round.result += self.run(Request::Together(&written(steps)))?.result;
        }
        Ok(round)
    }
}

/// Steps that get each record which `steps` write.
pub fn written(steps: &[Step]) -> Vec<Step> {
    let writes = steps.iter().filter(|step| matches!(step.action, Action::Put | Action::Modify));
    writes.map(|&step| Step { action: Action::Get, ..step }).collect()
}
