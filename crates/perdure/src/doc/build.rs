//! Building a value from a stream of events, straight into its object.

use super::shapes::{KeyList, Shapes};
use super::storage::Writer;
use super::table::{Entry, Key};
use super::value::parse_decimal;
use crate::{Error, ErrorKind, Result};
use alloc::{format, vec::Vec};
use perdure_format::atom::Tag;
use perdure_format::document::{Class, Form, Kind, Node, Word, sequence::FLAT_WORDS, shape};

/// What all open containers together may keep in memory before they go to the object.
const BUFFERED_WORDS: usize = 1 << 16;
const BUFFERED_KEY_BYTES: usize = 1 << 20;

/// Writes one value of any size and depth into a document, piece by piece.
///
/// Give it a scalar; or `begin_list`, values and `end`; or `begin_map`, a `key` before each value,
/// and `end`. If a key comes twice, its last value counts. Memory use does not grow with the size
/// of the value.
pub struct Builder<'t> {
    writer: Writer<'t>,
    open: Vec<Open>,
    /// The values of open containers that are still small enough to become one node.
    values: Vec<Word>,
    /// The keys of those that are maps, as a [`KeyList`].
    keys: Vec<u8>,
    shapes: Shapes,
    finished: Option<Word>,
}

/// A container that has begun, and where its buffered values and keys start.
struct Open {
    state: State,
    first_value: usize,
    first_key: usize,
}

enum State {
    List {
        sequence: Option<u64>,
    },
    Record {
        has_key: bool,
    },
    /// `awaited` is where the next value goes.
    Table {
        table: u64,
        awaited: Option<u64>,
    },
}

#[cold]
fn out_of_turn(what: &str) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("cannot build the value: {what}"))
}

impl<'t> Builder<'t> {
    pub(super) fn new(writer: Writer<'t>) -> Self {
        let (open, values, keys, shapes) = Default::default();
        Self { writer, open, values, keys, shapes, finished: None }
    }

    /// The value's word, for the caller to store.
    pub(super) fn finish(self) -> Result<(Writer<'t>, Word)> {
        match self.finished {
            Some(word) if self.open.is_empty() => Ok((self.writer, word)),
            _ => Err(out_of_turn("it is missing, or a list or map has no `end`")),
        }
    }

    /// Writes null.
    #[inline]
    pub fn null(&mut self) -> Result<()> {
        self.add(|_| Ok(Word::NULL))
    }

    /// Writes `true` or `false`.
    #[inline]
    pub fn bool(&mut self, value: bool) -> Result<()> {
        self.add(|_| Ok(Word::bool(value)))
    }

    /// Writes an integer.
    #[inline]
    pub fn int(&mut self, value: i64) -> Result<()> {
        self.add(|writer| writer.int(value))
    }

    /// Writes an integer of any size, given in decimal with no `+` and no leading zeros.
    pub fn big_int(&mut self, decimal: &str) -> Result<()> {
        match parse_decimal(decimal) {
            Some(Some(value)) => self.int(value),
            Some(None) => self.add(|writer| writer.blob(Kind::BigInt, decimal.as_bytes())),
            None => Err(out_of_turn("an integer is an optional `-` and digits, with no leading 0")),
        }
    }

    /// Writes a float.
    #[inline]
    pub fn float(&mut self, value: f64) -> Result<()> {
        self.add(|writer| writer.float(value))
    }

    /// Writes a string.
    #[inline]
    pub fn string(&mut self, value: &str) -> Result<()> {
        self.add(|writer| writer.text(value.as_bytes()))
    }

    /// Writes a string of bytes, which JSON lacks.
    pub fn bytes(&mut self, value: &[u8]) -> Result<()> {
        self.add(|writer| writer.joined(Kind::Atom, &[&[Tag::Bytes as u8], value]))
    }

    /// Starts a list.
    #[inline]
    pub fn begin_list(&mut self) -> Result<()> {
        self.begin(State::List { sequence: None })
    }

    /// Starts a map.
    #[inline]
    pub fn begin_map(&mut self) -> Result<()> {
        self.begin(State::Record { has_key: false })
    }

    /// Gives the key of the next value in a map.
    #[inline]
    pub fn key(&mut self, key: &str) -> Result<()> {
        if let Some(Open { state: State::Record { has_key: has_key @ false }, first_value, .. }) =
            self.open.last_mut()
            && self.values.len() - *first_value < Node::MAX_ROOM
            && key.len() <= shape::MAX_KEY_BYTES
            && self.keys.len() < BUFFERED_KEY_BYTES
        {
            *has_key = true;
            self.keys.push(key.len() as u8);
            self.keys.extend_from_slice(key.as_bytes());
            return Ok(());
        }
        self.table_key(key).map(drop)
    }

    /// Like [`key`](Self::key), and if the map has the key already, says how many keys precede it.
    pub fn unique_key(&mut self, key: &str) -> Result<Option<u64>> {
        self.table_key(key).map(|entry| (!entry.is_new).then_some(entry.number))
    }

    /// Ends the innermost list or map.
    #[inline]
    pub fn end(&mut self) -> Result<()> {
        let Some(&Open { ref state, first_value, first_key }) = self.open.last() else {
            return Err(out_of_turn("`end` has no list or map to end"));
        };
        let count = self.values.len() - first_value;
        let (form, body) = match *state {
            State::List { sequence: None } if count <= Node::MAX_ROOM => {
                (Form::ShortList, count as u64)
            }
            State::List { .. } => (Form::LongList, self.flush_list()?),
            State::Record { has_key: false } if count == 0 => (Form::Table, 0),
            State::Record { has_key: false } => {
                match self.shapes.retain(&mut self.writer, &self.keys[first_key..])? {
                    Some(shape) => (Form::Record, shape),
                    None => (Form::Table, self.make_table()?),
                }
            }
            State::Table { table, awaited: None } => (Form::Table, table),
            _ => return Err(out_of_turn("a key has no value")),
        };
        let word =
            self.writer.new_container(Class::Plain, form, body, &self.values[first_value..])?;
        self.open.pop();
        self.values.truncate(first_value);
        self.keys.truncate(first_key);
        self.place(word)
    }

    #[inline]
    fn check_turn(&self) -> Result<()> {
        match self.open.last().map(|open| &open.state) {
            Some(State::Record { has_key: false } | State::Table { awaited: None, .. }) => {
                Err(out_of_turn("a value in a map needs a `key` first"))
            }
            None if self.finished.is_some() => Err(out_of_turn("it is complete already")),
            _ => Ok(()),
        }
    }

    #[inline]
    fn begin(&mut self, state: State) -> Result<()> {
        self.check_turn()?;
        self.open.push(Open { state, first_value: self.values.len(), first_key: self.keys.len() });
        Ok(())
    }

    #[inline]
    fn add(&mut self, make: impl FnOnce(&mut Writer<'t>) -> Result<Word>) -> Result<()> {
        self.check_turn()?;
        let word = make(&mut self.writer)?;
        self.place(word)
    }

    #[inline]
    fn place(&mut self, word: Word) -> Result<()> {
        let Some(Open { state, first_value, .. }) = self.open.last_mut() else {
            self.finished = Some(word);
            return Ok(());
        };
        match state {
            State::Record { has_key } => {
                *has_key = false;
                self.values.push(word);
                Ok(())
            }
            State::Table { awaited, .. } => {
                let at = awaited.take().ok_or_else(|| out_of_turn("a value has no key"))?;
                self.set_value(at, word)
            }
            State::List { .. } => {
                self.values.push(word);
                let count = self.values.len() - *first_value;
                let is_due = count >= FLAT_WORDS as usize
                    || count > Node::MAX_ROOM && self.values.len() > BUFFERED_WORDS;
                if is_due { self.flush_list().map(drop) } else { Ok(()) }
            }
        }
    }

    fn set_value(&mut self, at: u64, word: Word) -> Result<()> {
        if self.writer.editor.word(at)? != 0 {
            // Releasing the earlier value may free a shape.
            self.shapes.forget();
        }
        self.writer.replace(at, word)
    }

    /// Moves the innermost list's buffered values to its sequence, and gives that.
    fn flush_list(&mut self) -> Result<u64> {
        let Some(Open { state: State::List { sequence }, first_value, .. }) = self.open.last_mut()
        else {
            return Err(out_of_turn("no list is open"));
        };
        let at = match *sequence {
            Some(at) => at,
            None => *sequence.insert(self.writer.new_sequence()?),
        };
        self.writer.extend(at, &self.values[*first_value..])?;
        self.values.truncate(*first_value);
        Ok(at)
    }

    /// Gives the innermost map a table if it has none, and says where that is.
    fn make_table(&mut self) -> Result<u64> {
        let (first_value, first_key) = match self.open.last() {
            Some(Open { state: State::Table { table, awaited: None }, .. }) => return Ok(*table),
            Some(Open { state: State::Record { has_key: false }, first_value, first_key }) => {
                (*first_value, *first_key)
            }
            _ => return Err(out_of_turn("a key belongs in a map, once before each value")),
        };
        let table = self.writer.new_table()?;
        let (keys, values) = (self.keys.split_off(first_key), self.values.split_off(first_value));
        for (key, word) in KeyList(&keys).zip(values) {
            let entry = self.writer.entry(table, Key::text(key))?;
            self.set_value(entry.value, word)?;
        }
        Ok(table)
    }

    fn table_key(&mut self, key: &str) -> Result<Entry> {
        let table = self.make_table()?;
        let entry = self.writer.entry(table, Key::text(key.as_bytes()))?;
        if let Some(open) = self.open.last_mut() {
            open.state = State::Table { table, awaited: Some(entry.value) };
        }
        Ok(entry)
    }
}
