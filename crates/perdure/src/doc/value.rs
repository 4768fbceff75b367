//! Values as users read them.

use super::container::Container;
use super::slot::Slot;
use super::table::Key;
use super::{path, print};
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result};
use alloc::string::String;
use core::fmt;
use perdure_engine::Scope;
use perdure_format::atom::{Atom, Tag};
use perdure_format::document::{Meaning, Word};

/// A value of a document, read in place. It borrows its transaction.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Value<'t> {
    /// JSON's `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// An integer that fits 64 bits with a sign.
    Int(i64),
    /// Any other integer, in decimal.
    BigInt(&'t str),
    /// A float, bit for bit as it was stored.
    Float(f64),
    /// A string.
    Str(&'t str),
    /// A string of bytes.
    Bytes(&'t [u8]),
    /// A date, a decimal, an array or another of Python's scalars that JSON lacks.
    Special(Special<'t>),
    /// A list, or a tuple of Python's.
    List(List<'t>),
    /// A map. A set of Python's is one whose values are null, and an instance one whose first key
    /// is `$class`.
    Map(Map<'t>),
}

/// A scalar that only Python writes.
#[derive(Clone, Copy)]
pub struct Special<'t>(pub(crate) Slot<'t>);

impl Special<'_> {
    /// The value as [`write_json`](ReadTx::write_json) prints it.
    pub fn to_json(self) -> Result<String> {
        let mut json = String::new();
        print::write_special(&mut json, self.0).map(|()| json)
    }
}

impl fmt::Debug for Special<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.to_json().as_deref().unwrap_or("damaged"))
    }
}

/// A list in a document.
#[derive(Clone, Copy)]
pub struct List<'t>(pub(crate) Scope<'t>, pub(crate) Container);

/// A map in a document.
#[derive(Clone, Copy)]
pub struct Map<'t>(pub(crate) Scope<'t>, pub(crate) Container);

impl ReadTx {
    /// The whole value of the document that bears `name`. Nothing is loaded.
    pub fn document(&self, name: &str) -> Result<Value<'_>> {
        Value::of(self.document_root(name)?)
    }

    pub(crate) fn document_root(&self, name: &str) -> Result<Slot<'_>> {
        let id = self.lookup_or_suggest(name)?;
        self.session.scope(id).and_then(Slot::root).map_err(|error| error.context(name))
    }
}

fn is_decimal(text: &str) -> bool {
    let digits = text.strip_prefix('-').unwrap_or(text);
    !digits.is_empty()
        && !digits.starts_with('0')
        && digits.bytes().all(|digit| digit.is_ascii_digit())
}

/// Whether `text` is an integer in its one spelling, and if so its value, if that fits.
pub(super) fn parse_decimal(text: &str) -> Option<Option<i64>> {
    (text == "0" || is_decimal(text)).then(|| text.parse().ok())
}

impl<'t> Value<'t> {
    #[inline]
    pub(crate) fn of(slot: Slot<'t>) -> Result<Self> {
        let slot = slot.followed()?;
        Ok(match slot.word.meaning() {
            Meaning::Null => Self::Null,
            Meaning::Bool(value) => Self::Bool(value),
            Meaning::Int(value) => Self::Int(value),
            Meaning::Float(value) => Self::Float(value),
            Meaning::BoxedFloat(offset) => Self::Float(f64::from_bits(slot.scope.word(offset)?)),
            Meaning::ShortText(_) | Meaning::Text(_) => Self::Str(slot.text()?),
            Meaning::BigInt(_) => {
                let digits = slot.text()?;
                parse_decimal(digits)
                    .ok_or_else(|| slot.damaged())?
                    .map_or(Self::BigInt(digits), Self::Int)
            }
            Meaning::List(offset) | Meaning::Map(offset) => {
                match Container::read(slot.scope, offset)? {
                    list if list.node.is_list() => Self::List(List(slot.scope, list)),
                    map => Self::Map(Map(slot.scope, map)),
                }
            }
            Meaning::Atom(_) | Meaning::Alias(_) => match Atom::decode(slot.atom()?) {
                Some(Atom::Null) => Self::Null,
                Some(Atom::Bool(value)) => Self::Bool(value),
                Some(Atom::Float(value)) => Self::Float(value),
                Some(Atom::Text(Tag::Int, digits)) => {
                    let fitting = parse_decimal(digits).ok_or_else(|| slot.damaged())?;
                    fitting.map_or(Self::BigInt(digits), Self::Int)
                }
                Some(Atom::Bytes(Tag::Bytes, bytes)) => Self::Bytes(bytes),
                Some(_) => Self::Special(Special(slot)),
                None => return Err(slot.damaged()),
            },
            Meaning::Buffer(_) => Self::Special(Special(slot)),
            Meaning::Link(_) | Meaning::Removed | Meaning::Invalid => return Err(slot.damaged()),
        })
    }

    pub(crate) fn container(self) -> Option<(Scope<'t>, Container)> {
        match self {
            Self::List(List(scope, container)) | Self::Map(Map(scope, container)) => {
                Some((scope, container))
            }
            _ => None,
        }
    }

    /// The value that a JSON Pointer leads to from this one. A missing one is
    /// [`NotFound`](crate::ErrorKind::NotFound).
    pub fn at(self, pointer: &str) -> Result<Self> {
        let steps = path::steps(pointer)?;
        match self.container() {
            Some((scope, container)) => {
                Self::of(Slot { scope, at: 0, word: container.word() }.descend(steps)?)
            }
            None if pointer.is_empty() => Ok(self),
            None => {
                let message =
                    alloc::format!("the value is not a list or map, so it has no {pointer}");
                Err(Error::new(ErrorKind::NotFound, message))
            }
        }
    }

    /// The string, if it is one.
    pub fn as_str(self) -> Option<&'t str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    /// The integer, if it is one that fits.
    pub fn as_i64(self) -> Option<i64> {
        if let Self::Int(value) = self { Some(value) } else { None }
    }

    /// The list, if it is one.
    pub fn as_list(self) -> Option<List<'t>> {
        if let Self::List(list) = self { Some(list) } else { None }
    }

    /// The map, if it is one.
    pub fn as_map(self) -> Option<Map<'t>> {
        if let Self::Map(map) = self { Some(map) } else { None }
    }
}

impl<'t> List<'t> {
    /// The number of items.
    pub fn len(&self) -> usize {
        self.1.length() as usize
    }

    /// Whether it has no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The object that it is in, which past a link is not the one it was reached from.
    pub fn object(&self) -> ObjectId {
        self.0.id()
    }

    /// The item at `index`, if there is one.
    #[inline]
    pub fn get(&self, index: usize) -> Result<Option<Value<'t>>> {
        (index < self.len()).then(|| Value::of(self.1.value(self.0, index as u64)?)).transpose()
    }

    /// The items in order.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Result<Value<'t>>> + ExactSizeIterator {
        (0..self.len()).map(move |index| Value::of(self.1.value(self.0, index as u64)?))
    }
}

impl<'t> Map<'t> {
    /// The number of keys.
    pub fn len(&self) -> usize {
        self.1.length() as usize
    }

    /// Whether it has no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The object that it is in, which past a link is not the one it was reached from.
    pub fn object(&self) -> ObjectId {
        self.0.id()
    }

    /// The value of a key, if it is there.
    #[inline]
    pub fn get(&self, key: &str) -> Result<Option<Value<'t>>> {
        let position = self.1.find(self.0, Key::text(key.as_bytes()))?;
        position.map(|position| Value::of(self.1.value(self.0, position)?)).transpose()
    }

    /// The keys, in the order they were inserted. No link is followed. One that is no string, as
    /// Python may store, gives [`TypeMismatch`](ErrorKind::TypeMismatch).
    pub fn keys(self) -> impl DoubleEndedIterator<Item = Result<&'t str>> {
        self.positions().map(|found| as_key(found?.0))
    }

    /// The [keys](Self::keys) and values.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Result<(&'t str, Value<'t>)>> {
        self.entries().map(|entry| entry.and_then(|(key, value)| Ok((as_key(key)?, value))))
    }

    /// The keys, of whatever type, and values, in the order they were inserted.
    pub fn entries(self) -> impl DoubleEndedIterator<Item = Result<(Value<'t>, Value<'t>)>> {
        self.positions().map(move |found| {
            let (key, position) = found?;
            Ok((key, Value::of(self.1.value(self.0, position)?)?))
        })
    }

    fn positions(self) -> impl DoubleEndedIterator<Item = Result<(Value<'t>, u64)>> {
        (0..self.1.positions()).filter_map(move |position| match self.1.key(self.0, position) {
            Ok(Some(key)) if key.word != Word::REMOVED => {
                Some(Value::of(key).map(|key| (key, position)))
            }
            Ok(_) => None,
            Err(damage) => Some(Err(damage)),
        })
    }
}

fn as_key(key: Value<'_>) -> Result<&str> {
    let message = "the map has a key that is no string: read its `entries`";
    key.as_str().ok_or_else(|| Error::new(ErrorKind::TypeMismatch, message))
}

impl fmt::Debug for List<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} items", self.len())
    }
}

impl fmt::Debug for Map<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} keys", self.len())
    }
}
