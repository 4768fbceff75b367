//! The header at the start of every object: a checksummed identity that never changes, then words
//! that transactions change like any others.

use crate::files::{Refusal, check_seal, seal};
use crate::{ObjectId, checksum, id_at, word_at};
use core::ops::Range;

const MAGIC: [u8; 8] = *b"PERDUREO";
pub const IDENTITY_BYTES: usize = 72;

/// The seed of the tags in the heap and of the hash of the foreign object table.
pub const SEED: u64 = 32;
/// [`UNBORN`], [`LIVE`] or [`DELETED`].
pub const STATE: u64 = 72;
/// [`SUM_KEPT`] or [`SUM_DROPPED`].
pub const SUM_STATE: u64 = 80;
/// The [content sum](checksum::content_sum) of the reserved bytes.
pub const SUM: u64 = 88;
/// The object's size. Its file is durably at least this long.
pub const RESERVED: u64 = 96;
/// Where the heap's last extent ends.
pub const TOP: u64 = 104;
/// The size of the heap's last extent.
pub const LAST_EXTENT: u64 = 112;
/// The offset of the root value, or 0.
pub const ROOT: u64 = 120;
pub const ROOT_TYPE: u64 = 128;
pub const FOT: u64 = 136;
pub const FOT_COUNT: u64 = 144;
pub const FOT_CAPACITY: u64 = 152;
pub const TYPES: u64 = 160;
pub const TYPE_COUNT: u64 = 168;
// The word at 176 is kept for a layout epoch, and is 0.
/// Not 0 if the object never changes, and may be read through a mapping that outlasts it.
pub const FROZEN: u64 = 184;
/// In that word: nothing past the object's size needs to be kept.
pub const FROZEN_WITHOUT_TAIL: u64 = 1;
/// In that word: a part of a volume lies past the object's size.
pub const FROZEN_WITH_TAIL: u64 = 2;
/// The token of a `gc` that is freeing values of a document, until a change through a view clears it.
pub const SWEEP: u64 = 192;
/// 1 if the object is tied to another, and rights on that one do not reach it.
pub const APART: u64 = 200;
/// The index of the first free entry of the foreign object table, or 0.
pub const FOT_FREE: u64 = 240;
/// One bit for each bin that is not empty.
pub const BIN_MAP: u64 = 248;
/// 64 lists of free extents.
pub const BINS: u64 = 256;
/// The size of the header, and the offset of the first extent.
pub const HEAP_START: u64 = 768;
/// The size of a new object. Sizes are multiples of it.
pub const SIZE_STEP: u64 = 4096;

/// Words that the content sum leaves out. The states are spelt so that damage to them shows.
pub const UNSUMMED: Range<u64> = STATE..RESERVED;
/// The transaction that made the object has not committed.
pub const UNBORN: u64 = u64::from_le_bytes(*b"unborn..");
pub const LIVE: u64 = u64::from_le_bytes(*b"live....");
pub const DELETED: u64 = u64::from_le_bytes(*b"deleted.");
pub const SUM_KEPT: u64 = u64::from_le_bytes(*b"summed..");
/// The object was changed in place, where keeping the sum would slow every commit.
pub const SUM_DROPPED: u64 = u64::from_le_bytes(*b"no sum..");

/// What, besides being deleted, ends an object.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Tie {
    None,
    /// The end of this boot of the machine.
    Boot(u128),
    /// The release of this token, which a process holds while it lives.
    Process(u64),
    /// The end of this object.
    Object(ObjectId),
}

/// The part of the header that never changes.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Identity {
    pub id: ObjectId,
    pub seed: u64,
    pub tie: Tie,
}

impl Identity {
    /// The header of an empty object of [`SIZE_STEP`] bytes.
    pub fn empty_header(&self, state: u64) -> [u8; HEAP_START as usize] {
        let (kind, target) = match self.tie {
            Tie::None => (0, 0),
            Tie::Boot(boot) => (1, boot),
            Tie::Process(token) => (2, u128::from(token)),
            Tie::Object(id) => (3, id.bits()),
        };
        let mut bytes = [0; HEAP_START as usize];
        let put = |bytes: &mut [u8], at: u64, word: u64| {
            bytes[at as usize..][..8].copy_from_slice(&word.to_le_bytes());
        };
        bytes[16..32].copy_from_slice(&self.id.to_bytes());
        put(&mut bytes, SEED, self.seed);
        put(&mut bytes, 40, kind);
        bytes[48..64].copy_from_slice(&target.to_le_bytes());
        seal(&mut bytes[..IDENTITY_BYTES], MAGIC);
        put(&mut bytes, STATE, state);
        put(&mut bytes, SUM_STATE, SUM_KEPT);
        put(&mut bytes, RESERVED, SIZE_STEP);
        put(&mut bytes, TOP, HEAP_START);
        let sum = checksum::content_sum(0, &bytes);
        put(&mut bytes, SUM, sum);
        bytes
    }

    pub fn decode(object: &[u8]) -> Result<Self, Refusal> {
        let bytes = object.get(..IDENTITY_BYTES).ok_or(Refusal::Magic)?;
        check_seal(bytes, MAGIC)?;
        Self::fields(bytes).ok_or(Refusal::Checksum)
    }

    fn fields(bytes: &[u8]) -> Option<Self> {
        let target = id_at(bytes, 48)?;
        let tie = match word_at(bytes, 40)? {
            0 => Tie::None,
            1 => Tie::Boot(target.bits()),
            2 => Tie::Process(target.bits() as u64),
            3 => Tie::Object(target),
            _ => return None,
        };
        Some(Self { id: id_at(bytes, 16)?, seed: word_at(bytes, SEED as usize)?, tie })
    }
}
