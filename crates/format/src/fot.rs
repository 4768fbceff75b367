//! The foreign object table: `capacity` entries, then `capacity` 32-bit heads of hash chains.

use crate::checksum::mix;
use crate::{ObjectId, id_at, word_at};

pub const ENTRY_BYTES: u64 = 32;
pub const BUCKET_BYTES: u64 = 4;
/// Where an entry keeps the 32-bit index of the next in its chain.
pub const ENTRY_NEXT: u64 = 16;

const READ: u8 = 1;
const WRITE: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Target {
    Id(ObjectId),
    /// A name, bound when followed. At `text` lie the resolver's name and then the name itself.
    Late {
        text: u64,
        resolver_bytes: u32,
        name_bytes: u32,
    },
    /// An object whose life is tied to this one's. No pointer uses such an entry.
    Dependent(ObjectId),
    /// Nothing. The entry is in no hash chain, and `next` is the next free one.
    Free,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Entry {
    pub target: Target,
    /// Whether pointers through this entry ask for the right to write.
    pub writable: bool,
    /// Kept for the target's layout epoch, and 0 in this version.
    pub epoch: u32,
    pub next: u32,
}

impl Entry {
    pub fn encode(&self) -> [u8; ENTRY_BYTES as usize] {
        let (kind, target) = match self.target {
            Target::Id(id) => (1, id.bits()),
            Target::Late { text, resolver_bytes, name_bytes } => {
                (2, text as u128 | (resolver_bytes as u128) << 64 | (name_bytes as u128) << 96)
            }
            Target::Dependent(id) => (3, id.bits()),
            Target::Free => (4, 0),
        };
        let mut bytes = [0; ENTRY_BYTES as usize];
        bytes[..16].copy_from_slice(&target.to_le_bytes());
        bytes[16..20].copy_from_slice(&self.next.to_le_bytes());
        bytes[20..24].copy_from_slice(&self.epoch.to_le_bytes());
        bytes[24] = kind;
        bytes[25] = if self.writable { READ | WRITE } else { READ };
        bytes
    }

    #[inline]
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let (id, links, flags) = (id_at(bytes, 0)?, word_at(bytes, 16)?, word_at(bytes, 24)?);
        let bits = id.bits();
        let target = match flags as u8 {
            1 => Target::Id(id),
            2 => Target::Late {
                text: bits as u64,
                resolver_bytes: (bits >> 64) as u32,
                name_bytes: (bits >> 96) as u32,
            },
            3 => Target::Dependent(id),
            4 => Target::Free,
            _ => return None,
        };
        let writable = (flags >> 8) as u8 & WRITE != 0;
        Some(Self { target, writable, epoch: (links >> 32) as u32, next: links as u32 })
    }
}

/// The hash that chains an entry with an ID. A late entry has the key hash of its name.
#[inline]
pub fn id_hash(id: ObjectId, seed: u64) -> u64 {
    mix(mix(id.bits() as u64 ^ seed) ^ (id.bits() >> 64) as u64)
}
