//! Beginning a list or map, in the form that suits its size and keys.

use super::{Frame, Items, Object, Saver, Step, simple};
use crate::document::writer;
use crate::failure::{Outcome, raise};
use crate::load::MAX_IMMUTABLE_NESTING;
use perdure_format::document::{Class, Form, Node, Word, shape};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

impl<'py> Saver<'_, 'py> {
    #[inline]
    pub(super) fn container(&mut self, value: &Object<'py>) -> Outcome<Option<Word>> {
        if let Ok(dict) = value.cast_exact::<PyDict>() {
            self.map(dict, Class::Plain, false).map(Some)
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            self.list(value, list.iter(), Class::Plain).map(Some)
        } else if let Ok(tuple) = value.cast_exact::<PyTuple>() {
            self.list(value, tuple.iter(), Class::Tuple).map(Some)
        } else {
            Ok(None)
        }
    }

    fn push(&mut self, items: Items<'py>, class: Class, is_immutable: bool) -> Outcome<()> {
        let nesting =
            if is_immutable { self.frames.last().map_or(0, |it| it.nesting) + 1 } else { 0 };
        if nesting > MAX_IMMUTABLE_NESTING {
            let message = format!(
                "tuples may hold one another at most {MAX_IMMUTABLE_NESTING} deep: use lists"
            );
            return Err(raise("TooLarge", &message).into());
        }
        if !matches!(&items, Items::Deferred(rest) if rest.is_empty()) {
            self.frames.push(Frame { items, class, step: None, nesting, is_stream: false });
        }
        Ok(())
    }

    /// Makes a node with the simple ones of these values, and nulls for the others.
    #[inline]
    fn node(
        &mut self,
        (class, form, body): (Class, Form, Option<u64>),
        values: impl Iterator<Item = (Step<'py>, Object<'py>)>,
        is_immutable: bool,
    ) -> Outcome<Word> {
        let (mut writer, mut rest) = (writer(self.tx, self.document)?, Vec::new());
        self.words.clear();
        for (step, value) in values {
            let word = simple(&mut writer, &value)?;
            rest.extend(
                word.is_none().then(|| (Node::VALUES + 8 * self.words.len() as u64, step, value)),
            );
            self.words.push(word.unwrap_or(Word::NULL));
        }
        let word = writer.new_container(
            class,
            form,
            body.unwrap_or(self.words.len() as u64),
            &self.words,
        )?;
        rest.iter_mut().for_each(|(at, ..)| *at += word.0 >> 24);
        rest.reverse();
        self.push(Items::Deferred(rest), class, is_immutable).map(|()| word)
    }

    fn list(
        &mut self,
        list: &Object<'py>,
        items: impl ExactSizeIterator<Item = Object<'py>>,
        class: Class,
    ) -> Outcome<Word> {
        let (length, is_immutable) = (items.len(), class == Class::Tuple);
        if length <= Node::MAX_ROOM {
            let items = (0..length as u64).map(Step::Index).zip(items);
            return self.node((class, Form::ShortList, None), items, is_immutable);
        }
        let mut writer = self.writer()?;
        let row = writer.new_sequence()?;
        writer.make_room(row, length as u64)?;
        let word = writer.new_container(class, Form::LongList, row, &[])?;
        self.push(Items::List { row, items: list.try_iter()?, count: 0 }, class, is_immutable)
            .map(|()| word)
    }

    pub(super) fn map(
        &mut self,
        dict: &Bound<'py, PyDict>,
        class: Class,
        is_immutable: bool,
    ) -> Outcome<Word> {
        if let Some(shape) = self.shape(dict, class)? {
            let values = dict.iter().map(|(key, value)| (Step::Key(key), value));
            return self.node((class, Form::Record, Some(shape)), values, is_immutable);
        }
        let mut writer = self.writer()?;
        if dict.is_empty() {
            return Ok(writer.new_container(class, Form::Table, 0, &[])?);
        }
        let table = writer.new_table_for(dict.len() as u64)?;
        let word = writer.new_container(class, Form::Table, table, &[])?;
        let (keys, values) =
            (dict.try_iter()?, dict.call_method0(pyo3::intern!(self.py, "values"))?.try_iter()?);
        self.push(Items::Table { table, keys, values: Some(values) }, class, is_immutable)
            .map(|()| word)
    }

    /// The shape of a dictionary that can be a record.
    #[inline]
    fn shape(&mut self, dict: &Bound<'py, PyDict>, class: Class) -> Outcome<Option<u64>> {
        if !(1..=Node::MAX_ROOM).contains(&dict.len())
            || matches!(class, Class::Set | Class::FrozenSet)
        {
            return Ok(None);
        }
        self.keys.clear();
        for (key, _) in dict.iter() {
            let text = key.cast_exact::<PyString>().ok().and_then(|text| text.to_str().ok());
            let Some(text) = text.filter(|text| text.len() <= shape::MAX_KEY_BYTES) else {
                return Ok(None);
            };
            self.keys.push(text.len() as u8);
            self.keys.extend_from_slice(text.as_bytes());
        }
        Ok(self.shapes.retain(&mut writer(self.tx, self.document)?, &self.keys)?)
    }
}
