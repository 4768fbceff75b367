//! SQL's values, their order, and keys whose bytes have that order.

use crate::Persistent;
use alloc::vec::Vec;
use core::cmp::Ordering;

/// Text is as SQLite gave it, and need not be UTF-8. A float is never NaN.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Cell<'t> {
    Null,
    Int(i64),
    Float(f64),
    Text(&'t [u8]),
    Bytes(&'t [u8]),
}

#[derive(Persistent, Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Collation {
    Binary,
    NoCase,
    RTrim,
}

/// One column of an index, or of an order.
#[derive(Persistent, Clone, Copy, PartialEq, Eq, Debug)]
#[repr(C)]
pub struct SqlPart {
    pub column: u32,
    pub collation: Collation,
    pub is_descending: bool,
}

/// The greatest float that is at most `number`, and how far below it that lies.
#[inline]
fn split(number: i64) -> (f64, u16) {
    let nearest = number as f64;
    if number.unsigned_abs() <= 1 << 53 {
        return (nearest, 0);
    }
    let floor = if nearest as i128 > number.into() { nearest.next_down() } else { nearest };
    (floor, (i128::from(number) - floor as i128) as u16)
}

/// A number whose order is that of the floats, with the two zeros as one.
#[inline]
pub fn ordered_bits(number: f64) -> u64 {
    let bits = (number + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

impl Collation {
    /// The bytes that are compared. SQLite's `NOCASE` sees only the length of what follows a zero.
    fn folded(self, text: &[u8]) -> impl Iterator<Item = u8> {
        let spaces = text.iter().rev().take_while(|it| self == Self::RTrim && **it == b' ').count();
        let mut has_ended = false;
        text[..text.len() - spaces].iter().map(move |&byte| {
            has_ended |= byte == 0;
            match self {
                Self::NoCase if has_ended => 0,
                Self::NoCase => byte.to_ascii_lowercase(),
                _ => byte,
            }
        })
    }
}

impl Cell<'_> {
    /// Itself, unless it borrows bytes.
    #[inline(always)]
    pub fn owned(self) -> Option<Cell<'static>> {
        match self {
            Self::Null => Some(Cell::Null),
            Self::Int(number) => Some(Cell::Int(number)),
            Self::Float(number) => Some(Cell::Float(number)),
            Self::Text(_) | Self::Bytes(_) => None,
        }
    }

    /// The kind's place in SQL's order, and a number's among numbers.
    #[inline]
    fn rank(self) -> (u8, u64, u16) {
        match self {
            Self::Null => (1, 0, 0),
            Self::Int(number) => (2, ordered_bits(split(number).0), split(number).1),
            Self::Float(number) => (2, ordered_bits(number), 0),
            Self::Text(_) => (3, 0, 0),
            Self::Bytes(_) => (4, 0, 0),
        }
    }

    /// The order of `ORDER BY`, in which null is equal to null.
    #[inline]
    pub fn compare(self, other: Cell<'_>, collation: Collation) -> Ordering {
        match (self, other) {
            (Self::Int(one), Cell::Int(other)) => one.cmp(&other),
            (Self::Text(one), Cell::Text(other)) if collation != Collation::Binary => {
                collation.folded(one).cmp(collation.folded(other))
            }
            (Self::Text(one), Cell::Text(other)) | (Self::Bytes(one), Cell::Bytes(other)) => {
                one.cmp(other)
            }
            _ => self.rank().cmp(&other.rank()),
        }
    }

    /// Adds the cell to a key. No cell's bytes are a prefix of another's.
    #[inline]
    pub fn encode(self, part: SqlPart, key: &mut Vec<u8>) {
        let (start, (kind, bits, rest)) = (key.len(), self.rank());
        key.push(kind);
        match self {
            Self::Null => {}
            Self::Int(_) | Self::Float(_) => {
                key.extend_from_slice(&bits.to_be_bytes());
                key.extend_from_slice(&rest.to_be_bytes());
            }
            Self::Text(text) => encode_string(text, part.collation, key),
            Self::Bytes(bytes) => encode_string(bytes, Collation::Binary, key),
        }
        if part.is_descending {
            key[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    /// The number that SQLite would take this text for, beside a number, to within rounding.
    #[inline]
    pub fn numeral(self) -> Option<f64> {
        let Self::Text(text @ [..=b'9', ..]) = self else { return None };
        let is_space = |letter| matches!(letter, ' ' | '\t'..='\r');
        // Versions of SQLite differ on whether a zero ends the text.
        let text = text.split(|byte| *byte == 0).next()?;
        let text = core::str::from_utf8(text).ok()?.trim_matches(is_space);
        text.parse().ok().filter(|_| !text.contains(['n', 'N']))
    }
}

#[inline]
fn encode_string(string: &[u8], collation: Collation, key: &mut Vec<u8>) {
    if collation == Collation::Binary && !string.contains(&0) {
        key.extend_from_slice(string);
    } else {
        for byte in collation.folded(string) {
            key.push(byte);
            key.extend((byte == 0).then_some(u8::MAX));
        }
    }
    key.extend_from_slice(&[0, 0]);
}
