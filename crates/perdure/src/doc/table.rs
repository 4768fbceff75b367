//! Tables: maps as entries in insertion order, with a hash index once they are not tiny.

pub use super::key::Key;
use super::sequence::Sequence;
use super::storage::{Part, Writer};
use crate::{Error, ErrorKind, Result};
use perdure_engine::Scope;
use perdure_format::document::table::{BYTES, CHANGES, ENTRIES, INDEX, LENGTH, SCANNED_ENTRIES};
use perdure_format::document::{Meaning, Word, sequence};
use perdure_format::heap::SLAB_BYTES;

const MAX_ENTRIES: u64 = 1 << 31;
pub(super) const HASH_BITS: u64 = !0 << 32;

/// A table's header as it was read.
#[derive(Clone, Copy)]
pub struct Table {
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
        self.probe(scope, hash, |number| {
            if number >= self.used() {
                return Ok(false);
            }
            let [stored, value] = *scope.get::<[u64; 2]>(self.entry(scope, number)?)?;
            // The key's text, the value and its slab's header lie apart: let them come together.
            if value & 3 == 0 {
                scope.prefetch_value(value >> 24, 64);
                scope.prefetch_value(value >> 24 & !(SLAB_BYTES - 1), 72);
            }
            key.is(scope, Word(stored))
        })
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
pub struct Entry {
    pub number: u64,
    /// The offset of its value, which in a new entry is null.
    pub value: u64,
    pub is_new: bool,
}

impl Writer<'_> {
    pub fn new_table(&mut self) -> Result<u64> {
        self.store_words(Part::Words, &[0; BYTES as usize / 8], &[])
    }

    /// A table that takes `count` keys before it is rebuilt.
    pub fn new_table_for(&mut self, count: u64) -> Result<u64> {
        let at = self.new_table()?;
        self.make_room(at + ENTRIES, 2 * count.min(MAX_ENTRIES))?;
        if count > SCANNED_ENTRIES {
            self.extend_with_zeros(
                at + INDEX,
                (count.min(MAX_ENTRIES) * 3 / 2).next_power_of_two(),
            )?;
        }
        Ok(at)
    }

    #[inline]
    pub fn entry(&mut self, at: u64, key: Key<'_>) -> Result<Entry> {
        self.spelt_entry(at, key, None)
    }

    /// `spelling` is the atom that a new key is to be read as, where that is not the key itself.
    pub fn spelt_entry(&mut self, at: u64, key: Key<'_>, spelling: Option<&[u8]>) -> Result<Entry> {
        let mut table = Table::read(self.scope(), at)?;
        let mut search = table.search(self.scope(), key)?;
        if matches!(search, Search::Absent(_)) && table.is_full() {
            table = self.rebuild(table)?;
            search = table.search(self.scope(), key)?;
        }
        let number = match search {
            Search::Found(number) => number,
            Search::Absent(slot) => {
                let word = self.key(key, spelling)?;
                let number = table.used();
                table.entries = self.extend(at + ENTRIES, &[word, Word::NULL])?;
                self.set_length(at, table.length + 1)?;
                if let Some((slot, hash)) = slot {
                    self.editor.set(slot, &(hash | (number + 1)))?;
                }
                number
            }
        };
        let is_new = matches!(search, Search::Absent(_));
        Ok(Entry { number, value: table.entry(self.scope(), number)? + 8, is_new })
    }

    #[inline]
    fn set_length(&mut self, at: u64, length: u64) -> Result<()> {
        self.editor.set(at + LENGTH, &[length, self.editor.word(at + CHANGES)?.wrapping_add(1)])
    }

    /// Takes an entry out, and gives its key and value for the caller to release. This allocates
    /// nothing, so it works on a full disk: a gap closes at a later insertion.
    pub(crate) fn take_entry(&mut self, table: Table, number: u64) -> Result<[Word; 2]> {
        let (scope, entry) = (self.scope(), table.entry(self.scope(), number)?);
        let taken = scope.get::<[u64; 2]>(entry)?.map(Word);
        let hash = Word::int((Key::stored(scope, taken[0])?.hash(scope) >> 32) as i64);
        self.editor.set(entry, &[Word::REMOVED.0, hash.unwrap_or(Word::NULL).0])?;
        if table.length <= 1 {
            return self.empty_table(table.at).map(|()| taken);
        }
        self.set_length(table.at, table.length - 1)?;
        if number + 1 == table.used() {
            self.drop_last_gaps(table)?;
        }
        Ok(taken)
    }

    /// Frees a table's room. Its keys and values are the caller's to release.
    pub(super) fn empty_table(&mut self, at: u64) -> Result<()> {
        self.empty(at + ENTRIES)?;
        self.empty(at + INDEX)?;
        self.set_length(at, 0)
    }

    /// Keeps the last entry a live one, so that taking one from the end needs no search. A removed
    /// entry has its key's hash for a value.
    fn drop_last_gaps(&mut self, table: Table) -> Result<()> {
        let mut used = table.used();
        while let Some(last) = used.checked_sub(1)
            && let [key, value] =
                self.scope().get::<[u64; 2]>(table.entry(self.scope(), last)?)?.map(Word)
            && let (Word::REMOVED, Meaning::Int(hash)) = (key, value.meaning())
        {
            self.unindex(table.index, (hash as u64) << 32 | used)?;
            used = last;
        }
        self.editor.set(table.at + ENTRIES + sequence::LENGTH, &(2 * used))
    }

    /// Empties the slot that holds `word`, and moves up those whose search would pass it.
    fn unindex(&mut self, index: Sequence, word: u64) -> Result<()> {
        let (mask, mut hole) = (index.length.wrapping_sub(1), None);
        for at in (0..index.length).map(|step| ((word >> 32) + step) & mask) {
            let found = index.word(self.scope(), at)?.0;
            let distance_from = |start: u64| at.wrapping_sub(start) & mask;
            match hole {
                _ if found == 0 => break,
                None => hole = (found == word).then_some(at),
                Some(to) if distance_from(found >> 32) >= distance_from(to) => {
                    self.editor.set(index.word_offset(self.scope(), to)?, &found)?;
                    hole = Some(at);
                }
                Some(_) => {}
            }
        }
        hole.map_or(Ok(()), |hole| self.editor.set(index.word_offset(self.scope(), hole)?, &0u64))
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
