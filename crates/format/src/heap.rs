//! The heap: a row of extents, some of which are slabs of small slots of one type.

use crate::checksum::mix;

pub const EXTENT_HEADER_BYTES: u64 = 16;
/// Extents start and end at multiples of this.
pub const EXTENT_ALIGN: u64 = 16;
pub const MIN_EXTENT_BYTES: u64 = 32;
/// A free extent's neighbours in its bin, and a slab's among the slabs that have room.
pub const NEXT: u64 = 16;
pub const PREVIOUS: u64 = 24;

/// The size of a slab, which also starts at a multiple of it.
pub const SLAB_BYTES: u64 = 4096;
pub const SLAB_SLOT_BYTES: u64 = 32;
/// One bit per slot, set if it is taken. Bits past the last slot are set.
pub const SLAB_BITMAP: u64 = 64;
pub const SLAB_BITMAP_WORDS: u64 = 8;
pub const SLAB_SLOTS: u64 = 128;
/// Slots are multiples of 8 bytes, up to this.
pub const MAX_SLOT_BYTES: u64 = 256;
/// Below this offset there are no slabs, and small values are extents: a slab for each type and
/// size would make the smallest object ten times as large.
pub const SLABS_FROM: u64 = 8192;

/// A run's slot size, and in the next word its number of slots.
pub const RUN_SLOT_BYTES: u64 = 16;
/// One byte per slot: 1 if it is taken, and 0 if not.
pub const RUN_MARKS: u64 = 32;
/// The slots start at the first multiple of this after the marks.
pub const RUN_ALIGN: u64 = 64;

/// An entry of the type table: its schema's offset and length, and the offset of its slab lists.
pub const TYPE_ENTRY_BYTES: u64 = 24;
pub const TYPE_SCHEMA: u64 = 0;
pub const TYPE_SCHEMA_BYTES: u64 = 8;
pub const TYPE_SLAB_LISTS: u64 = 16;
/// One list head for each slot size.
pub const SLAB_LISTS_BYTES: u64 = MAX_SLOT_BYTES;

const LOW_40: u64 = (1 << 40) - 1;

/// A place in an object's type table, counted from 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct TypeIndex(pub u16);

impl TypeIndex {
    /// The type of the object's own tables.
    pub const INTERNAL: Self = Self(0);
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ExtentKind {
    Free = 1,
    Value = 2,
    Slab = 3,
    Run = 4,
}

/// An extent's header. Sizes include it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Extent {
    pub offset: u64,
    pub bytes: u64,
    /// The size of the extent before, or 0 for the first.
    pub previous_bytes: u64,
    pub kind: ExtentKind,
    pub type_index: TypeIndex,
}

/// Ties a header to its place and object, so that stored data does not pass for one.
#[inline]
fn tag(offset: u64, seed: u64) -> u64 {
    mix(offset ^ seed) & !LOW_40
}

impl Extent {
    #[inline]
    pub fn end(&self) -> u64 {
        self.offset + self.bytes
    }

    #[inline]
    pub fn encode(&self, seed: u64) -> [u64; 2] {
        [
            self.bytes | (self.kind as u64) << 40 | u64::from(self.type_index.0) << 48,
            self.previous_bytes | tag(self.offset, seed),
        ]
    }

    #[inline]
    pub fn decode(offset: u64, words: [u64; 2], seed: u64) -> Option<Self> {
        let kind = match (words[0] >> 40) as u8 {
            1 => ExtentKind::Free,
            2 => ExtentKind::Value,
            3 => ExtentKind::Slab,
            4 => ExtentKind::Run,
            _ => return None,
        };
        let (bytes, previous_bytes) = (words[0] & LOW_40, words[1] & LOW_40);
        let sound = words[1] & !LOW_40 == tag(offset, seed)
            && bytes >= MIN_EXTENT_BYTES
            && (bytes | previous_bytes | offset).is_multiple_of(EXTENT_ALIGN)
            && previous_bytes <= offset;
        let type_index = TypeIndex((words[0] >> 48) as u16);
        sound.then_some(Self { offset, bytes, previous_bytes, kind, type_index })
    }
}

/// The bin of a free extent: four for each power of two below 128 KiB, and one above.
pub fn bin_of(bytes: u64) -> u64 {
    let power = u64::from(bytes.max(MIN_EXTENT_BYTES).ilog2());
    if power < 17 { (power - 5) * 4 + (bytes >> (power - 2) & 3) } else { (power + 31).min(63) }
}

#[inline]
pub fn slots_per_slab(slot_bytes: u64) -> u64 {
    u64::from((SLAB_BYTES - SLAB_SLOTS) as u32 / slot_bytes as u32)
}

/// Word `index` of the bitmap of a slab whose `slots` slots are all free.
#[inline]
pub fn empty_bitmap_word(slots: u64, index: u64) -> u64 {
    u64::MAX.checked_shl(slots.saturating_sub(index * 64) as u32).unwrap_or(0)
}
