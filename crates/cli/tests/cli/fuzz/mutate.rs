//! Changes an object where its structure is, to values that nearly fit.

use fastrand::Rng;
use perdure_format::document::{Kind, Word};
use perdure_format::heap::*;
use perdure_format::{RawPointer, header, word_at};

/// Where things lie in a sound object.
pub struct Anatomy {
    /// Header words, extent headers, slab headers and bitmaps, and words in use: picked evenly.
    regions: [Vec<u64>; 4],
    /// Where extents and allocations start.
    starts: Vec<u64>,
    schemas: Vec<(u64, u64)>,
}

fn word(bytes: &[u8], at: u64) -> u64 {
    word_at(bytes, at as usize).unwrap()
}

pub fn put(bytes: &mut [u8], at: u64, word: u64) {
    bytes[at as usize..][..8].copy_from_slice(&word.to_le_bytes());
}

fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

impl Anatomy {
    pub fn of(bytes: &[u8]) -> Self {
        let in_header = (header::RESERVED..header::HEAP_START).step_by(8);
        let in_header = in_header.filter(|at| *at <= header::BINS || word(bytes, *at) != 0);
        let mut regions = [in_header.collect(), vec![], vec![], vec![]];
        let (mut at, mut starts) = (header::HEAP_START, vec![header::HEAP_START]);
        while at < word(bytes, header::TOP) {
            let words = [word(bytes, at), word(bytes, at + 8)];
            let extent = Extent::decode(at, words, word(bytes, header::SEED)).unwrap();
            regions[1].extend([at, at + 8]);
            starts.extend([at, at + EXTENT_HEADER_BYTES]);
            if extent.kind == ExtentKind::Slab {
                regions[2].extend([NEXT, PREVIOUS, SLAB_SLOT_BYTES].map(|field| at + field));
                regions[2].extend((at + SLAB_BITMAP..at + SLAB_SLOTS).step_by(8));
                let slot_bytes = word(bytes, at + SLAB_SLOT_BYTES) as usize;
                starts.extend((at + SLAB_SLOTS..extent.end()).step_by(slot_bytes).take(16));
            } else if extent.kind == ExtentKind::Free {
                regions[2].extend([at + NEXT, at + PREVIOUS]);
            }
            // Long runs of one word are all alike, but a zero after a value may be a null field.
            let is_telling = |at: &u64| word(bytes, *at) != word(bytes, at - 8);
            regions[3]
                .extend((at + EXTENT_HEADER_BYTES..extent.end()).step_by(8).filter(is_telling));
            at = extent.end();
        }
        let entries = (0..word(bytes, header::TYPE_COUNT))
            .map(|index| word(bytes, header::TYPES) + index * TYPE_ENTRY_BYTES);
        let schemas =
            entries.map(|at| (word(bytes, at + TYPE_SCHEMA), word(bytes, at + TYPE_SCHEMA_BYTES)));
        Self { regions, starts, schemas: schemas.collect() }
    }

    fn place(&self, random: &mut Rng, region: usize) -> u64 {
        let places = &self.regions[region];
        pick(random, if places.is_empty() { &self.regions[0] } else { places })
    }

    /// A word to mutate, and its new value.
    pub fn mutation(&self, bytes: &[u8], random: &mut Rng) -> (u64, u64) {
        let region = random.usize(..8).min(3);
        let (at, donor) = (self.place(random, region), self.place(random, region));
        let (old, start, size) = (word(bytes, at), pick(random, &self.starts), bytes.len() as u64);
        let kinds = [Kind::BoxedFloat, Kind::Text, Kind::BigInt, Kind::List, Kind::Map, Kind::Link];
        let new = match random.u8(..12) {
            0 => pick(
                random,
                &[0, 1, 2, 8, 255, 256, 4080, 4081, 0xffff, size, size - 8, size / 8, at],
            ),
            1 => (1u64 << random.u32(..64)).wrapping_sub(random.u64(..2)),
            2 => u64::MAX - random.u64(..40),
            3 => old ^ 1 << random.u32(..64),
            4 => old.wrapping_add_signed(
                pick(random, &[-16, -8, -1, 1, 8, 16])
                    << pick(random, &[0, 0, 8, 24, 32, 40, 48, 56]),
            ),
            5 | 6 => start,
            7 => word(bytes, donor),
            8 => old & 0xff_ffff | start << 24,
            9 => Word::new(pick(random, &kinds), pick(random, &[0, 9, 0xffff]), start).0,
            10 => RawPointer::new(random.u64(..5), pick(random, &[0, start, old, size])).0,
            _ => random.u64(..),
        };
        (at, new)
    }

    pub fn mutate(&self, bytes: &mut [u8], random: &mut Rng) {
        if random.u8(..10) == 0 && !self.schemas.is_empty() {
            let (start, length) = pick(random, &self.schemas);
            let byte = &mut bytes[(start + random.u64(..length)) as usize];
            *byte = if random.bool() { random.u8(..16) } else { *byte ^ 1 << random.u32(..8) };
        } else {
            let (at, new) = self.mutation(bytes, random);
            put(bytes, at, new);
        }
    }
}
