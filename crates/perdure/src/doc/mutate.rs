//! Adding to and taking from lists and maps. A node never moves: when its values outgrow it, or
//! its keys stop being its shape's, they move to a sequence or a table.

use super::container::{Body, Container};
use super::storage::{Part, Writer};
use super::table::Key;
use crate::Result;
use alloc::vec::Vec;
use perdure_format::document::{Form, Kind, Node, Word};

impl Writer<'_> {
    /// A container that one word is about to refer to.
    #[inline]
    pub fn new_container(&mut self, form: Form, body: u64, values: &[Word]) -> Result<Word> {
        // Random, not counted: an abort would hand the same count out again.
        let generation = self.scope().session().random() as u32;
        let node = Node { generation, references: 1, form, room: values.len() as u8 };
        let offset = self.store_words(Part::Node, &[node.encode(), body], values)?;
        Ok(Word::new(if node.is_list() { Kind::List } else { Kind::Map }, 0, offset))
    }

    pub fn new_sequence(&mut self) -> Result<u64> {
        self.store_words(Part::Words, &[0; 3], &[])
    }

    fn set_form(&mut self, container: &Container, form: Form, body: u64) -> Result<()> {
        self.editor.set(container.offset, &[Node { form, ..container.node }.encode(), body])
    }

    fn values(&self, container: &Container) -> Result<Vec<Word>> {
        (0..container.positions()).map(|at| Ok(container.value(self.scope(), at)?.word)).collect()
    }

    pub fn push(&mut self, list: &Container, word: Word) -> Result<()> {
        match list.body {
            Body::LongList(sequence) => self.extend(sequence.at, &[word]).map(drop),
            _ if list.length() < list.node.room.into() => {
                self.editor.set(list.offset + Node::VALUES + 8 * list.length(), &word.0)?;
                self.editor.set(list.offset + Node::BODY, &(list.length() + 1))
            }
            _ => {
                let (mut values, sequence) = (self.values(list)?, self.new_sequence()?);
                values.push(word);
                self.extend(sequence, &values)?;
                self.set_form(list, Form::LongList, sequence)
            }
        }
    }

    /// Adds a key that the map lacks.
    pub fn insert(&mut self, map: &Container, key: &str, word: Word) -> Result<()> {
        let table = self.table_of(map)?;
        let entry = self.entry(table, Key::text(key.as_bytes()))?;
        self.replace(entry.value, word)
    }

    /// Removes the value at a position that the container has. In a map, that is `key`'s.
    pub fn remove(&mut self, container: &Container, position: u64, key: &str) -> Result<()> {
        let slot = container.value(self.scope(), position)?;
        let (at, word) = (slot.at, slot.word);
        match container.body {
            Body::ShortList { length } => {
                self.editor.shift(at + 8, at, 8 * (length - position - 1))?;
                self.editor.set(container.offset + Node::BODY, &(length - 1))?;
            }
            Body::LongList(sequence) if sequence.length == 1 => self.empty(sequence.at)?,
            Body::LongList(sequence) => self.cut(sequence, position)?,
            _ => {
                let table = self.table_of(container)?;
                if let Some([key, _]) = self.take_entry(table, Key::text(key.as_bytes()))? {
                    self.release_scalar(key)?;
                }
            }
        }
        self.release(word)
    }

    /// The offset of a map's table, which it is given if it has none.
    fn table_of(&mut self, map: &Container) -> Result<u64> {
        if let Body::Table(table) = map.body {
            return Ok(table.at);
        }
        let table = self.new_table()?;
        for (position, value) in (0..).zip(self.values(map)?) {
            let Some(key) = map.key(self.scope(), position)? else { continue };
            let key = key.text()?.as_bytes().to_vec();
            let entry = self.entry(table, Key::text(&key))?;
            self.editor.set(entry.value, &value.0)?;
        }
        if let Body::Record { shape } = map.body {
            self.release_shape(shape)?;
        }
        self.set_form(map, Form::Table, table).map(|()| table)
    }
}
