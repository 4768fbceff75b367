//! Undo and redo logs, which share one layout: a salt, then checksummed records of patches.
//!
//! A record counts only if its checksum, seeded with the salt, is right and all before it count.
//! Changing the salt therefore empties a log in one store.

use crate::{ObjectId, checksum, id_at, word_at};
use alloc::vec::Vec;

pub const FIRST_RECORD: usize = 64;
/// A checksum of the rest of the record, then the record's whole length.
pub const RECORD_HEADER_BYTES: usize = 16;
/// An object ID, an offset and a length. The bytes follow, padded with zeros to a multiple of 8.
pub const PATCH_HEADER_BYTES: usize = 32;

/// Bytes that belong at an offset of an object.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Patch<'a> {
    pub id: ObjectId,
    pub offset: u64,
    pub bytes: &'a [u8],
}

impl Patch<'_> {
    #[inline]
    pub fn encoded_bytes(&self) -> usize {
        PATCH_HEADER_BYTES + self.bytes.len().next_multiple_of(8)
    }

    /// Fills `out`, which is [`encoded_bytes`](Self::encoded_bytes) long.
    #[inline]
    pub fn encode(&self, out: &mut [u8]) {
        if let Some(last_word) = out.last_chunk_mut::<8>() {
            *last_word = [0; 8];
        }
        out[..16].copy_from_slice(&self.id.to_bytes());
        out[16..24].copy_from_slice(&self.offset.to_le_bytes());
        out[24..32].copy_from_slice(&(self.bytes.len() as u64).to_le_bytes());
        out[PATCH_HEADER_BYTES..][..self.bytes.len()].copy_from_slice(self.bytes);
    }

    pub fn append_to(&self, record: &mut Vec<u8>) {
        let start = record.len();
        record.resize(start + self.encoded_bytes(), 0);
        self.encode(&mut record[start..]);
    }
}

/// Fills in the header of a record whose patches are in place.
#[inline]
pub fn seal(record: &mut [u8], salt: u64) {
    let length = record.len() as u64;
    record[8..16].copy_from_slice(&length.to_le_bytes());
    let sum = checksum::of(&record[8..], salt);
    record[..8].copy_from_slice(&sum.to_le_bytes());
}

/// The records of `log` that count, in order.
pub fn records(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    salted_records(log.get(FIRST_RECORD..).unwrap_or_default(), word_at(log, 0).unwrap_or(0))
}

/// The records at the start of `bytes` that count under `salt`.
pub fn salted_records(bytes: &[u8], salt: u64) -> impl Iterator<Item = &[u8]> {
    split(bytes)
        .take_while(move |record| word_at(record, 0) == Some(checksum::of(&record[8..], salt)))
}

/// Records that lie one after another, unchecked.
pub fn split(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    core::iter::from_fn(move || {
        let length = usize::try_from(word_at(rest, 8)?).ok()?;
        rest.split_off(..length).filter(|_| length >= RECORD_HEADER_BYTES)
    })
}

/// The patches of one record, in order.
pub fn patches(record: &[u8]) -> impl Iterator<Item = Patch<'_>> {
    let mut rest = record.get(RECORD_HEADER_BYTES..).unwrap_or_default();
    core::iter::from_fn(move || {
        let (id, offset) = (id_at(rest, 0)?, word_at(rest, 16)?);
        let length = usize::try_from(word_at(rest, 24)?).ok()?;
        let bytes = rest.get(PATCH_HEADER_BYTES..)?.get(..length)?;
        offset.checked_add(length as u64)?;
        let patch = Patch { id, offset, bytes };
        rest = rest.get(patch.encoded_bytes()..)?;
        Some(patch)
    })
}
