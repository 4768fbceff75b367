//! Adding to and taking from lists and maps. A node never moves: when its values outgrow it, or
//! its keys stop being its shape's, they move to a sequence or a table.

use super::container::{Body, Container};
use super::storage::{Part, Writer};
use super::table::{Key, Table};
use crate::Result;
use alloc::vec::Vec;
use perdure_format::RawPointer;
use perdure_format::document::{Class, Form, Kind, Node, Word, sequence};

impl Writer<'_> {
    /// A container that one word is about to refer to.
    #[inline]
    pub fn new_container(
        &mut self,
        class: Class,
        form: Form,
        body: u64,
        values: &[Word],
    ) -> Result<Word> {
        // Random, not counted: an abort would hand the same count out again.
        let (generation, room) = (self.scope().session().random() as u32, values.len() as u8);
        let node = Node { generation, references: 1, form, class, is_condemned: false, room };
        let offset = self.store_words(Part::Node, &[node.encode(), body], values)?;
        Ok(Word::new(if node.is_list() { Kind::List } else { Kind::Map }, 0, offset))
    }

    pub fn new_sequence(&mut self) -> Result<u64> {
        self.store_words(Part::Words, &[0; 3], &[])
    }

    pub fn new_link(&mut self, pointer: RawPointer, generation: u32, path: &str) -> Result<Word> {
        let path = self.text(path.as_bytes())?;
        let link = self.store_words(Part::Words, &[pointer.0, generation.into()], &[path])?;
        Ok(Word::new(Kind::Link, 0, link))
    }

    fn set_form(&mut self, container: &Container, form: Form, body: u64) -> Result<()> {
        self.editor.set(container.offset, &[Node { form, ..container.node }.encode(), body])
    }

    /// The values at these positions, which the container has.
    pub fn values(
        &self,
        container: &Container,
        positions: core::ops::Range<u64>,
    ) -> Result<Vec<Word>> {
        positions.map(|at| Ok(container.value(self.scope(), at)?.word)).collect()
    }

    /// Puts `words` in the place of `count` items from `start` on, which the list has.
    pub fn splice(
        &mut self,
        list: &Container,
        start: u64,
        count: u64,
        words: &[Word],
    ) -> Result<()> {
        let (old, added) = (self.values(list, start..start + count)?, words.len() as u64);
        let (length, later) = (list.length() - count + added, list.length() - start - count);
        match list.body {
            Body::LongList(row) if length == 0 => self.empty(row.at)?,
            Body::LongList(row) if later == 0 && count == 0 => drop(self.extend(row.at, words)?),
            Body::LongList(mut row) => {
                if added > count {
                    row = self.extend_with_zeros(row.at, added - count)?;
                }
                self.slide(row, start + count, start + added, later)?;
                for (index, word) in (start..).zip(words) {
                    self.editor.set(row.word_offset(self.scope(), index)?, &word.0)?;
                }
                self.editor.set(row.at + sequence::LENGTH, &length)?;
            }
            _ if length <= list.node.room.into() => {
                let at = |index: u64| list.offset + Node::VALUES + 8 * index;
                self.editor.shift(at(start + count), at(start + added), 8 * later)?;
                (start..)
                    .zip(words)
                    .try_for_each(|(index, word)| self.editor.set(at(index), &word.0))?;
                self.editor.set(list.offset + Node::BODY, &length)?;
            }
            _ => {
                let (mut values, row) =
                    (self.values(list, 0..list.length())?, self.new_sequence()?);
                values.splice(start as usize..(start + count) as usize, words.iter().copied());
                self.extend(row, &values)?;
                self.set_form(list, Form::LongList, row)?;
            }
        }
        old.into_iter().try_for_each(|word| self.release(word))
    }

    /// Puts the items at the positions in `order`, which are those from `start` on, in that order.
    pub fn arrange(&mut self, list: &Container, start: u64, order: &[u64]) -> Result<()> {
        let old = self.values(list, start..start + order.len() as u64)?;
        for (to, from) in (start..).zip(order).filter(|(to, from)| to != *from) {
            self.editor.set(list.value(self.scope(), to)?.at, &old[(from - start) as usize].0)?;
        }
        Ok(())
    }

    /// Removes all of a map's keys.
    pub fn clear(&mut self, map: &Container) -> Result<()> {
        if map.length() == 0 {
            return Ok(());
        }
        let table = self.table_of(map)?;
        let table = Table::read(self.scope(), table)?;
        let words = (0..table.entries.length).map(|at| table.entries.word(self.scope(), at));
        let words = words.collect::<Result<Vec<_>>>()?;
        self.empty_table(table.at)?;
        words.into_iter().try_for_each(|word| self.release(word))
    }

    /// Sets a key's value, and releases any that it had.
    pub fn insert(
        &mut self,
        map: &Container,
        key: Key<'_>,
        spelling: Option<&[u8]>,
        word: Word,
    ) -> Result<()> {
        if let Body::Record { .. } = map.body
            && let Some(position) = map.find(self.scope(), key)?
        {
            return self.replace(map.value(self.scope(), position)?.at, word);
        }
        let table = self.table_of(map)?;
        let entry = self.spelt_entry(table, key, spelling)?;
        self.replace(entry.value, word)
    }

    /// Removes the value at a position that the container has.
    pub fn remove(&mut self, container: &Container, position: u64) -> Result<()> {
        if container.node.is_list() {
            return self.splice(container, position, 1, &[]);
        }
        let table = self.table_of(container)?;
        let [key, value] = self.take_entry(Table::read(self.scope(), table)?, position)?;
        self.release_scalar(key)?;
        self.release(value)
    }

    /// The offset of a map's table, which it is given if it has none. Positions stay as they were.
    fn table_of(&mut self, map: &Container) -> Result<u64> {
        if let Body::Table(table) = map.body {
            return Ok(table.at);
        }
        let table = self.new_table()?;
        for (position, value) in (0..).zip(self.values(map, 0..map.positions())?) {
            let Some(key) = map.key(self.scope(), position)? else { continue };
            let key = key.text()?.as_bytes().to_vec();
            let entry = self.entry(table, Key::text(&key))?;
            if !entry.is_new {
                return Err(self.scope().damaged("a record has a key twice"));
            }
            self.editor.set(entry.value, &value.0)?;
        }
        if let Body::Record { shape } = map.body {
            self.release_shape(shape)?;
        }
        self.set_form(map, Form::Table, table).map(|()| table)
    }
}
