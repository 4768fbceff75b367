//! Reading a list or map, in whichever form it has.

use super::sequence::Sequence;
use super::slot::Slot;
use super::table::{Key, Table};
use super::value::parse_decimal;
use crate::Result;
use perdure_engine::Scope;
use perdure_format::document::{Form, Kind, Node, Word, shape};

#[derive(Clone, Copy)]
pub enum Body {
    ShortList {
        length: u64,
    },
    LongList(Sequence),
    /// Its shape has one key for each value that the node has room for.
    Record {
        shape: u64,
    },
    Table(Table),
    EmptyMap,
}

#[derive(Clone, Copy)]
pub struct Container {
    pub offset: u64,
    pub node: Node,
    pub body: Body,
}

impl Container {
    #[inline]
    pub fn read(scope: Scope<'_>, offset: u64) -> Result<Self> {
        let broken = || scope.damaged(format_args!("offset {offset} holds no list or map"));
        let [header, body] = *scope.get(offset)?;
        let node = Node::decode(header).ok_or_else(broken)?;
        let room = u64::from(node.room);
        let body = match node.form {
            Form::ShortList if body <= room => Body::ShortList { length: body },
            Form::LongList => Body::LongList(Sequence::read(scope, body)?),
            Form::Record if scope.word(body.saturating_add(shape::COUNT))? == room => {
                Body::Record { shape: body }
            }
            Form::Table if body == 0 => Body::EmptyMap,
            Form::Table => Body::Table(Table::read(scope, body)?),
            Form::ShortList | Form::Record => return Err(broken()),
        };
        Ok(Self { offset, node, body })
    }

    /// The word that refers to it from within its object.
    pub fn word(&self) -> Word {
        Word::new(if self.node.is_list() { Kind::List } else { Kind::Map }, 0, self.offset)
    }

    #[inline]
    pub fn length(&self) -> u64 {
        match self.body {
            Body::Table(table) => table.length,
            _ => self.positions(),
        }
    }

    /// The number of values, removed ones too.
    #[inline]
    pub fn positions(&self) -> u64 {
        match self.body {
            Body::ShortList { length } => length,
            Body::LongList(sequence) => sequence.length,
            Body::Record { .. } => self.node.room.into(),
            Body::Table(table) => table.used(),
            Body::EmptyMap => 0,
        }
    }

    /// The value at a position that it has.
    #[inline]
    pub fn value<'t>(&self, scope: Scope<'t>, position: u64) -> Result<Slot<'t>> {
        let at = match self.body {
            Body::LongList(sequence) => sequence.word_offset(scope, position)?,
            Body::Table(table) => table.entry(scope, position)? + 8,
            _ => self.offset + Node::VALUES + 8 * position,
        };
        Slot::read(scope, at)
    }

    /// A map's key at a position that it has. It may be [`Word::REMOVED`].
    #[inline]
    pub fn key<'t>(&self, scope: Scope<'t>, position: u64) -> Result<Option<Slot<'t>>> {
        match self.body {
            Body::Record { shape } => {
                Slot::read(scope, shape + shape::KEYS + 8 * position).map(Some)
            }
            Body::Table(table) => Slot::read(scope, table.entry(scope, position)?).map(Some),
            _ => Ok(None),
        }
    }

    /// The position of a key.
    #[inline]
    pub fn find(&self, scope: Scope<'_>, key: Key<'_>) -> Result<Option<u64>> {
        match self.body {
            Body::Record { shape } => {
                let keys = scope.slice::<u64>(shape + shape::KEYS, self.node.room.into())?;
                for (position, stored) in (0..).zip(keys) {
                    if key.is(scope, Word(*stored))? {
                        return Ok(Some(position));
                    }
                }
                Ok(None)
            }
            Body::Table(table) => table.find(scope, key),
            _ => Ok(None),
        }
    }

    /// The position that one step of a JSON Pointer, already unescaped, leads to.
    pub fn position_of(&self, scope: Scope<'_>, step: &str) -> Result<Option<u64>> {
        if !self.node.is_list() {
            // A key that is an integer prints as its digits.
            let number = || parse_decimal(step)?.and_then(Word::int);
            return match self.find(scope, Key::text(step.as_bytes()))? {
                None => number().map_or(Ok(None), |number| self.find(scope, Key::Inline(number))),
                found => Ok(found),
            };
        }
        let is_index = step.bytes().all(|digit| digit.is_ascii_digit())
            && (step == "0" || !step.starts_with('0'));
        Ok(step.parse().ok().filter(|index| is_index && *index < self.length()))
    }
}
