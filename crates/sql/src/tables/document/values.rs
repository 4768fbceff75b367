//! A document's values as SQL's, and back.

use super::columns::Kind;
use crate::ffi::Argument;
use crate::query::Shown;
use crate::{Cell, Failure, Outcome};
use perdure::doc::raw::{self, Key, Slot};
use perdure::doc::{Builder, JsonStyle, Value};
use perdure_format::atom::Atom;
use perdure_format::document::Word;
use perdure_import::{Document, explain, parse_json};

pub fn show<'a>(slot: Slot<'a>, json: &'a mut String) -> Outcome<Shown<'a>> {
    let slot = slot.followed()?;
    let cell = match slot.value()? {
        Value::Null => Some(Cell::Null),
        Value::Bool(value) => Some(Cell::Int(value.into())),
        Value::Int(value) => Some(Cell::Int(value)),
        Value::BigInt(digits) => digits.parse().ok().map(Cell::Float),
        Value::Float(value) if value.is_nan() => Some(Cell::Null),
        Value::Float(value) => Some(Cell::Float(value)),
        Value::Str(text) => Some(Cell::Text(text.as_bytes())),
        Value::Bytes(bytes) => Some(Cell::Bytes(bytes)),
        // Dates, times and decimals are stored as the text that SQLite's functions take.
        Value::Special(_) => match slot.atom().ok().and_then(Atom::decode) {
            Some(Atom::Text(_, text)) => Some(Cell::Text(text.as_bytes())),
            _ => None,
        },
        _ => None,
    };
    if let Some(cell) = cell {
        return Ok(cell.into());
    }
    json.clear();
    raw::write_slot(slot, (slot.scope.id(), ""), &JsonStyle::new(), json)?;
    Ok(Shown { cell: Cell::Text(json.as_bytes()), is_json: true })
}

/// A value that is fit to be stored.
#[derive(Clone, Copy)]
pub enum New<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    Bytes(&'a [u8]),
    Json(&'a str),
}

impl<'a> New<'a> {
    /// `kind` is what belongs there.
    pub fn of(argument: &'a Argument, kind: Kind) -> Outcome<Self> {
        Ok(match argument.cell() {
            Cell::Null => Self::Null,
            Cell::Int(value @ 0..=1) if kind == Kind::Bool => Self::Bool(value == 1),
            Cell::Int(value) => Self::Int(value),
            Cell::Float(value) => Self::Float(value),
            Cell::Bytes(bytes) => Self::Bytes(bytes),
            Cell::Text(text) => {
                let text = utf8(text)?;
                let is_nested = kind == Kind::Nested && text.trim_start().starts_with(['[', '{']);
                let is_meant = argument.is_json() || is_nested;
                let is_json = is_meant && parse_json(text, &mut Document(None)).is_ok();
                if is_json { Self::Json(text) } else { Self::Text(text) }
            }
        })
    }

    pub fn build(self, builder: &mut Builder<'_>) -> perdure::Result<()> {
        match self {
            Self::Null => builder.null(),
            Self::Bool(value) => builder.bool(value),
            Self::Int(value) => builder.int(value),
            Self::Float(value) => builder.float(value),
            Self::Text(text) => builder.string(text),
            Self::Bytes(bytes) => builder.bytes(bytes),
            Self::Json(json) => {
                parse_json(json, &mut Document(Some(builder))).map_err(|it| explain(it, "JSON"))
            }
        }
    }
}

fn utf8(text: &[u8]) -> Outcome<&str> {
    str::from_utf8(text).map_err(|_| Failure::new("a document's text is UTF-8: CAST this AS BLOB"))
}

/// A key that a map can look up.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum OwnedKey {
    Word(u64),
    Text(Vec<u8>),
}

impl OwnedKey {
    pub fn of(cell: Cell<'_>) -> Option<Self> {
        match cell {
            Cell::Int(number) => Word::int(number).map(|word| Self::Word(word.0)),
            Cell::Float(number) if number == number.trunc() => Self::of(Cell::Int(number as i64)),
            Cell::Text(text) => Some(Self::Text(utf8(text).ok()?.into())),
            _ => None,
        }
    }

    /// The keys that SQLite may hold equal to a value.
    pub fn all_like(cell: Cell<'_>) -> impl Iterator<Item = Self> {
        let digits = match cell {
            Cell::Int(number) => Some(number.to_string()),
            Cell::Float(number) => Some((number as i64).to_string()),
            _ => None,
        };
        Self::of(cell).into_iter().chain(digits.map(|digits| Self::Text(digits.into())))
    }

    pub fn borrowed(&self) -> Key<'_> {
        match self {
            Self::Word(word) => Key::Inline(Word(*word)),
            Self::Text(text) => Key::text(text),
        }
    }
}
