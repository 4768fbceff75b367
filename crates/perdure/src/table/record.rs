//! A row's bytes: its rowid, where each cell ends, and the cells. Any cell is one step away.

use super::cell::Cell;
use super::definition::Index;
use crate::{Error, ErrorKind, Result};
use alloc::vec::Vec;
use core::ops::Range;
use perdure_engine::Scope;

const END_BITS: u32 = 29;
const END: u32 = (1 << END_BITS) - 1;
const ROWID_BYTES: usize = 8;

/// One that was read from an object may be damaged, so each cell is checked as it is taken.
#[derive(Clone, Copy)]
pub struct Record<'t>(&'t [u8]);

/// Where the word that says where column `column` starts lies.
#[inline(always)]
fn bound_at(column: usize) -> usize {
    ROWID_BYTES + 4 * column
}

#[cold]
pub(super) fn broken() -> Error {
    Error::new(ErrorKind::Damaged, "a row of a table is damaged")
}

impl<'t> Record<'t> {
    #[inline(always)]
    pub(super) fn read(scope: Scope<'t>, at: u64, columns: usize) -> Result<Self> {
        let end = scope.get::<u32>(at.saturating_add(bound_at(columns) as u64))? & END;
        scope.bytes(at, u64::from(end).max(bound_at(columns + 1) as u64)).map(Self)
    }

    /// Lays a row out in `room`.
    pub fn build(rowid: i64, cells: &[Cell<'_>], room: &'t mut Vec<u8>) -> Result<Self> {
        let start = bound_at(cells.len() + 1);
        room.clear();
        room.extend_from_slice(&rowid.to_le_bytes());
        room.extend_from_slice(&(start as u32).to_le_bytes());
        room.resize(start, 0);
        for (column, cell) in cells.iter().enumerate() {
            let number;
            let (kind, bytes) = match *cell {
                Cell::Null => (0, &[][..]),
                Cell::Int(value) => {
                    number = value.to_le_bytes();
                    (1, &number[..(72 - (value ^ value >> 63).leading_zeros() as usize) / 8])
                }
                Cell::Float(value) => {
                    number = value.to_le_bytes();
                    (2, &number[..])
                }
                Cell::Text(text) if text.contains(&0) => (5, text),
                Cell::Text(text) => (3, text),
                Cell::Bytes(bytes) => (4, bytes),
            };
            if room.len() + bytes.len() >= END as usize {
                return Err(Error::new(ErrorKind::TooLarge, "a row holds less than 512 MiB"));
            }
            room.extend_from_slice(bytes);
            room.extend((kind == 3).then_some(0));
            let bound = kind << END_BITS | room.len() as u32;
            room[bound_at(column + 1)..][..4].copy_from_slice(&bound.to_le_bytes());
        }
        Ok(Self(room))
    }

    #[inline(always)]
    pub fn bytes(self) -> &'t [u8] {
        self.0
    }

    #[inline(always)]
    pub fn rowid(self) -> i64 {
        self.0.first_chunk().map_or(0, |bytes| i64::from_le_bytes(*bytes))
    }

    /// A cell's kind, and where its bytes are.
    #[inline(always)]
    fn bounds(self, column: usize) -> Option<(u32, Range<usize>)> {
        let bounds = u64::from_le_bytes(*self.0.get(bound_at(column)..)?.first_chunk()?);
        let (start, end) = (bounds as u32, (bounds >> 32) as u32);
        Some((end >> END_BITS, (start & END) as usize..(end & END) as usize))
    }

    /// The cell of a column that the table has.
    #[inline(always)]
    pub fn cell(self, column: usize) -> Result<Cell<'t>> {
        let Some((kind, range)) = self.bounds(column) else { return Err(broken()) };
        // The eight bytes that end where a number does are always the record's own.
        let last_word = self.0.get(..range.end).and_then(<[u8]>::last_chunk);
        let (Some(bytes), Some(last_word)) = (self.0.get(range), last_word) else {
            return Err(broken());
        };
        Ok(match (kind, bytes) {
            (0, []) => Cell::Null,
            (1, _) if (1..=8).contains(&bytes.len()) => {
                Cell::Int(i64::from_le_bytes(*last_word) >> (64 - 8 * bytes.len()))
            }
            (2, _) if bytes.len() == 8 => Cell::Float(f64::from_le_bytes(*last_word)),
            (3, [text @ .., 0]) | (5, text) => Cell::Text(text),
            (4, _) => Cell::Bytes(bytes),
            _ => return Err(broken()),
        })
    }

    /// Where a cell is, if it is text with a zero after it and none in it. SQLite takes such text
    /// twice as fast as any other.
    #[inline(always)]
    pub fn terminated(self, column: usize) -> Option<Range<usize>> {
        self.bounds(column).filter(|(kind, _)| *kind == 3).map(|(_, range)| range)
    }

    /// Makes the row's key in an index, and says whether no other row may have the same one.
    #[inline]
    pub(super) fn key(self, index: &Index, key: &mut Vec<u8>) -> Result<bool> {
        let mut is_unique = index.unique.is_some();
        key.clear();
        for &part in &index.parts {
            let cell = self.cell(part.column as usize)?;
            is_unique &= cell != Cell::Null;
            cell.encode(part, key);
        }
        if !is_unique {
            key.extend_from_slice(&(self.rowid() ^ i64::MIN).to_be_bytes());
        }
        Ok(is_unique)
    }
}
