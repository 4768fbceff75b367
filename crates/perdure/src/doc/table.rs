//! Tables: maps as entries in insertion order, with a hash index once they are not tiny.

use super::sequence::Sequence;
use super::storage::{Part, Writer, read_blob};
use crate::{Error, ErrorKind, Result};
use perdure_engine::Scope;
use perdure_format::checksum::key_hash;
use perdure_format::document::table::{BYTES, ENTRIES, INDEX, LENGTH, SCANNED_ENTRIES};
use perdure_format::document::{Meaning, Word, sequence};

const MAX_ENTRIES: u64 = 1 << 31;
const HASH_BITS: u64 = !0 << 32;

/// A key to look for.
#[derive(Clone, Copy)]
pub(crate) enum Key<'a> {
    /// One that its word holds whole.
    Inline(Word),
    Long(&'a [u8]),
}

impl<'a> Key<'a> {
    #[inline]
    pub fn text(text: &'a [u8]) -> Self {
        Word::short_text(text).map_or(Self::Long(text), Self::Inline)
    }

    pub fn stored(scope: Scope<'a>, word: Word) -> Result<Self> {
        match word.meaning() {
            Meaning::Text(blob) => Ok(Self::Long(read_blob(scope, blob)?.0)),
            _ => Ok(Self::Inline(word)),
        }
    }

    #[inline]
    pub fn is(self, scope: Scope<'_>, stored: Word) -> Result<bool> {
        match self {
            Self::Inline(word) => Ok(word == stored),
            Self::Long(text) => match stored.meaning() {
                Meaning::Text(blob) => Ok(read_blob(scope, blob)?.0 == text),
                _ => Ok(false),
            },
        }
    }

    /// Its hash, in the upper half of a word.
    #[inline]
    fn hash(self, scope: Scope<'_>) -> u64 {
        HASH_BITS
            & match self {
                Self::Inline(word) => key_hash(&word.0.to_le_bytes(), scope.seed()),
                Self::Long(text) => key_hash(text, scope.seed()),
            }
    }
}

/// A table's header as it was read.
#[derive(Clone, Copy)]
pub(crate) struct Table {
    pub at: u64,
    pub entries: Sequence,
    pub index: Sequence,
    pub length: u64,
}

/// How a search ended.
enum Search {
    /// At the entry with this number.
    Found(u64),
    /// With an index, at this empty slot, which would get this hash.
    Absent(Option<(u64, u64)>),
}

impl Table {
    #[inline]
    pub fn read(scope: Scope<'_>, at: u64) -> Result<Self> {
        let entries = Sequence::read(scope, at.saturating_add(ENTRIES))?;
        let (index, length) = (Sequence::read(scope, at + INDEX)?, scope.word(at + LENGTH)?);
        if length > entries.length / 2 || index.length & index.length.wrapping_sub(1) != 0 {
            return Err(scope.damaged(format_args!("the map at offset {at} is broken")));
        }
        Ok(Self { at, entries, index, length })
    }

    /// The number of entries, removed ones too.
    #[inline]
    pub fn used(self) -> u64 {
        self.entries.length / 2
    }

    /// The offset of an entry's key. Its value follows.
    #[inline]
    pub fn entry(self, scope: Scope<'_>, number: u64) -> Result<u64> {
        self.entries.word_offset(scope, 2 * number)
    }

    /// The number of the key's entry.
    #[inline]
    pub fn find(self, scope: Scope<'_>, key: Key<'_>) -> Result<Option<u64>> {
        Ok(match self.search(scope, key)? {
            Search::Found(number) => Some(number),
            Search::Absent(_) => None,
        })
    }

    #[inline]
    fn search(self, scope: Scope<'_>, key: Key<'_>) -> Result<Search> {
        let is_at = |number| key.is(scope, self.entries.word(scope, 2 * number)?);
        if self.index.length == 0 {
            for number in 0..self.used() {
                if is_at(number)? {
                    return Ok(Search::Found(number));
                }
            }
            return Ok(Search::Absent(None));
        }
        let hash = key.hash(scope);
        self.probe(scope, hash, |number| Ok(number < self.used() && is_at(number)?))
    }

    #[inline]
    fn probe(
        self,
        scope: Scope<'_>,
        hash: u64,
        is_at: impl Fn(u64) -> Result<bool>,
    ) -> Result<Search> {
        for step in 0..self.index.length {
            let slot =
                self.index.word_offset(scope, ((hash >> 32) + step) & (self.index.length - 1))?;
            let word = scope.word(slot)?;
            let number = (word & !HASH_BITS).wrapping_sub(1);
            if word == 0 {
                return Ok(Search::Absent(Some((slot, hash))));
            } else if word & HASH_BITS == hash && is_at(number)? {
                return Ok(Search::Found(number));
            }
        }
        Err(scope.damaged(format_args!("the index of the map at offset {} is full", self.at)))
    }

    fn is_full(self) -> bool {
        self.used() >= SCANNED_ENTRIES.max(self.index.length / 4 * 3)
    }
}

/// An entry that was found or made.
pub(crate) struct Entry {
    pub number: u64,
    /// The offset of its value, which in a new entry is null.
    pub value: u64,
    pub is_new: bool,
}

impl Writer<'_> {
    pub fn new_table(&mut self) -> Result<u64> {
        self.store_words(Part::Words, &[0; BYTES as usize / 8], &[])
    }

    pub fn entry(&mut self, at: u64, key: Key<'_>) -> Result<Entry> {
        let mut table = Table::read(self.scope(), at)?;
        let mut search = table.search(self.scope(), key)?;
        if matches!(search, Search::Absent(_)) && table.is_full() {
            table = self.rebuild(table)?;
            search = table.search(self.scope(), key)?;
        }
        let number = match search {
            Search::Found(number) => number,
            Search::Absent(slot) => {
                let word = match key {
                    Key::Inline(word) => word,
                    Key::Long(text) => self.text(text)?,
                };
                let number = table.used();
                table.entries = self.extend(at + ENTRIES, &[word, Word::NULL])?;
                self.editor.set(at + LENGTH, &(table.length + 1))?;
                if let Some((slot, hash)) = slot {
                    self.editor.set(slot, &(hash | (number + 1)))?;
                }
                number
            }
        };
        let is_new = matches!(search, Search::Absent(_));
        Ok(Entry { number, value: table.entry(self.scope(), number)? + 8, is_new })
    }

    /// Takes an entry out, and gives its key and value for the caller to release. This allocates
    /// nothing, so it works on a full disk: the gap closes at a later insertion.
    pub fn take_entry(&mut self, at: u64, key: Key<'_>) -> Result<Option<[Word; 2]>> {
        let table = Table::read(self.scope(), at)?;
        let Some(number) = table.find(self.scope(), key)? else { return Ok(None) };
        let entry = table.entry(self.scope(), number)?;
        let taken = self.scope().get::<[u64; 2]>(entry)?.map(Word);
        self.editor.set(entry, &[Word::REMOVED.0, 0])?;
        self.editor.set(at + LENGTH, &table.length.saturating_sub(1))?;
        if table.length <= 1 {
            self.empty(at + ENTRIES)?;
            self.empty(at + INDEX)?;
        }
        Ok(Some(taken))
    }

    /// Closes the gaps of removed entries, and makes an index with room for half as many again.
    #[cold]
    fn rebuild(&mut self, table: Table) -> Result<Table> {
        if table.length >= MAX_ENTRIES {
            return Err(Error::new(ErrorKind::TooLarge, "a map holds 2,147,483,648 keys at most"));
        }
        let mut kept = 0;
        for number in 0..table.used() {
            let entry = *self.scope().get::<[u64; 2]>(table.entry(self.scope(), number)?)?;
            if Word(entry[0]) != Word::REMOVED {
                if kept != number {
                    self.editor.set(table.entry(self.scope(), kept)?, &entry)?;
                }
                kept += 1;
            }
        }
        self.editor.set(table.at + ENTRIES + sequence::LENGTH, &(2 * kept))?;
        self.empty(table.at + INDEX)?;
        if kept >= SCANNED_ENTRIES {
            self.extend_with_zeros(table.at + INDEX, (2 * kept).next_power_of_two())?;
        }
        let table = Table::read(self.scope(), table.at)?;
        for number in (0..kept).take_while(|_| table.index.length != 0) {
            let scope = self.scope();
            let hash = Key::stored(scope, table.entries.word(scope, 2 * number)?)?.hash(scope);
            if let Search::Absent(Some((slot, _))) = table.probe(scope, hash, |_| Ok(false))? {
                self.editor.init(slot, &(hash | (number + 1)))?;
            }
        }
        Ok(table)
    }
}
