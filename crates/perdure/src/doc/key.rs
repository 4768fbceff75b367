//! The keys of maps.

use super::storage::{Writer, read_alias, read_blob};
use super::table::HASH_BITS;
use crate::{Error, ErrorKind, Result};
use perdure_engine::Scope;
use perdure_format::atom::{Alias, Identity};
use perdure_format::checksum::key_hash;
use perdure_format::document::{Kind, Meaning, Word};

/// A key to look for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Key<'a> {
    /// One that its word holds whole.
    Inline(Word),
    Long(&'a [u8]),
    Atom(&'a [u8]),
}

impl<'a> Key<'a> {
    #[inline]
    pub fn text(text: &'a [u8]) -> Self {
        Word::short_text(text).map_or(Self::Long(text), Self::Inline)
    }

    pub fn stored(scope: Scope<'a>, word: Word) -> Result<Self> {
        Ok(match word.meaning() {
            Meaning::Text(blob) => Self::Long(read_blob(scope, blob)?.0),
            Meaning::Alias(blob) => match read_alias(scope, blob)?.identity {
                Identity::Word(word) => Self::Inline(Word(word)),
                Identity::Text(text) => Self::Long(text),
                Identity::Atom(atom) => Self::Atom(atom),
            },
            _ => Self::Inline(word),
        })
    }

    #[inline]
    pub fn is(self, scope: Scope<'_>, stored: Word) -> Result<bool> {
        match (self, stored.meaning()) {
            (_, Meaning::Alias(_)) => Ok(Key::stored(scope, stored)? == self),
            (Self::Inline(word), _) => Ok(word == stored),
            (Self::Long(text), Meaning::Text(blob)) => {
                let may_be = blob.bytes.is_none_or(|bytes| bytes == text.len() as u64);
                Ok(may_be && read_blob(scope, blob)?.0 == text)
            }
            _ => Ok(false),
        }
    }

    /// Its hash, in the upper half of a word.
    #[inline]
    pub(super) fn hash(self, scope: Scope<'_>) -> u64 {
        HASH_BITS
            & match self {
                Self::Inline(word) => key_hash(&word.0.to_le_bytes(), scope.seed()),
                Self::Long(bytes) | Self::Atom(bytes) => key_hash(bytes, scope.seed()),
            }
    }
}

impl Writer<'_> {
    #[inline]
    pub(super) fn key(&mut self, key: Key<'_>, spelling: Option<&[u8]>) -> Result<Word> {
        let (identity, spelling) = match (key, spelling) {
            (Key::Inline(word), None) => return Ok(word),
            (Key::Long(text), None) => return self.text(text),
            (Key::Inline(word), Some(spelling)) => (Identity::Word(word.0), spelling),
            (Key::Long(text), Some(spelling)) => (Identity::Text(text), spelling),
            (Key::Atom(atom), _) => (Identity::Atom(atom), spelling.unwrap_or(atom)),
        };
        let too_large = || Error::new(ErrorKind::TooLarge, "such a key holds less than 4 GiB");
        self.blob(Kind::Alias, &Alias { identity, spelling }.encode().ok_or_else(too_large)?)
    }
}
