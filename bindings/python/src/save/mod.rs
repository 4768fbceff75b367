//! Python objects as stored values.
//!
//! A container is allocated before its items, which a frame on a stack then fills in. So depth needs
//! no recursion, and an item can refer to the container that it is in.

mod containers;
mod unusual;

use crate::buffer::references;
use crate::document::writer;
use crate::failure::{Failure, Outcome, raise};
use crate::hooks;
use crate::key::GivenKey;
use crate::waiting::SIGNAL_INTERVAL;
use hashbrown::HashMap;
use perdure::doc::raw::{Container, Shapes, Writer};
use perdure::{ObjectId, WriteTx};
use perdure_format::atom::Tag;
use perdure_format::document::{Class, Form, Kind, Word, sequence};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyInt, PyIterator, PyString};

type Object<'py> = Bound<'py, PyAny>;

enum Items<'py> {
    /// The values of a node that are not simple, the next last: each one's offset and key or index.
    Deferred(Vec<(u64, Step<'py>, Object<'py>)>),
    List {
        row: u64,
        items: Bound<'py, PyIterator>,
        count: u64,
    },
    /// With no `values`, `keys` gives pairs.
    Table {
        table: u64,
        keys: Bound<'py, PyIterator>,
        values: Option<Bound<'py, PyIterator>>,
    },
}

#[derive(Clone)]
enum Step<'py> {
    Index(u64),
    Key(Object<'py>),
}

struct Frame<'py> {
    items: Items<'py>,
    class: Class,
    /// The item that is being stored.
    step: Option<Step<'py>>,
    /// How many immutable containers this is the innermost of.
    nesting: usize,
    /// Its items come from an iterator of any length, and share nothing with each other.
    is_stream: bool,
}

#[derive(Clone, Copy)]
enum Known {
    Container(Word),
    Array(ObjectId),
}

pub struct Saver<'a, 'py> {
    py: Python<'py>,
    tx: &'a mut WriteTx,
    document: ObjectId,
    /// The store whose views are linked to. Any others are copied.
    identity: Option<u64>,
    /// What may be met again, by address. Each is kept alive, so that no other gets its address.
    known: HashMap<usize, (Known, Object<'py>)>,
    frames: Vec<Frame<'py>>,
    shapes: Shapes,
    words: Vec<Word>,
    keys: Vec<u8>,
    count: usize,
}

/// The word for `None`, a bool, or a number, string or bytes of no subclass and no oddity.
#[inline]
fn simple(writer: &mut Writer<'_>, value: &Object<'_>) -> perdure::Result<Option<Word>> {
    if let Ok(text) = value.cast_exact::<PyString>() {
        text.to_str().ok().map(|text| writer.text(text.as_bytes())).transpose()
    } else if let Ok(number) = value.cast_exact::<PyInt>() {
        number.extract().ok().map(|number| writer.int(number)).transpose()
    } else if let Ok(number) = value.cast_exact::<PyFloat>() {
        writer.float(number.value()).map(Some)
    } else if let Ok(truth) = value.cast_exact::<PyBool>() {
        Ok(Some(Word::bool(truth.is_true())))
    } else if let Ok(bytes) = value.cast_exact::<PyBytes>() {
        writer.joined(Kind::Atom, &[&[Tag::Bytes as u8], bytes.as_bytes()]).map(Some)
    } else {
        Ok(value.is_none().then_some(Word::NULL))
    }
}

fn pair<'py>(item: &Object<'py>) -> PyResult<(Object<'py>, Object<'py>)> {
    let unpaired = || PyValueError::new_err("each item must be a pair of a key and a value");
    let parts = item.try_iter().map_err(|_| unpaired())?.take(3).collect::<PyResult<Vec<_>>>()?;
    <[_; 2]>::try_from(parts).map(Into::into).map_err(|_| unpaired())
}

impl<'a, 'py> Saver<'a, 'py> {
    pub fn new(
        py: Python<'py>,
        tx: &'a mut WriteTx,
        document: ObjectId,
        identity: Option<u64>,
    ) -> Self {
        let (known, frames, shapes, words, keys) = Default::default();
        Self { py, tx, document, identity, known, frames, shapes, words, keys, count: 0 }
    }

    #[inline]
    fn writer(&mut self) -> perdure::Result<Writer<'_>> {
        writer(self.tx, self.document)
    }

    /// The word for a value, which is counted as referred to. Values saved in turn stay shared.
    #[inline]
    pub fn save(&mut self, value: &Object<'py>) -> Outcome<Word> {
        match simple(&mut self.writer()?, value)? {
            Some(word) => Ok(word),
            None => self
                .make(value, true)
                .and_then(|word| self.finish().map(|()| word))
                .map_err(|it| self.locate(it)),
        }
    }

    /// The word for a list of the items that an iterator gives, or a map of its pairs.
    pub fn save_stream(&mut self, items: Bound<'py, PyIterator>, is_map: bool) -> Outcome<Word> {
        let mut writer = self.writer()?;
        let (form, body) = if is_map {
            (Form::Table, writer.new_table()?)
        } else {
            (Form::LongList, writer.new_sequence()?)
        };
        let word = writer.new_container(Class::Plain, form, body, &[])?;
        let items = if is_map {
            Items::Table { table: body, keys: items, values: None }
        } else {
            Items::List { row: body, items, count: 0 }
        };
        self.frames.push(Frame {
            items,
            class: Class::Plain,
            step: None,
            nesting: 0,
            is_stream: true,
        });
        self.finish().map(|()| word).map_err(|failure| self.locate(failure))
    }

    /// Adds the way to the value at fault to an error about it.
    #[cold]
    fn locate(&self, failure: Failure) -> Failure {
        let Failure::Python(error) = failure else { return failure };
        let steps = self.frames.iter().filter_map(|frame| {
            let step = match frame.step.clone()? {
                Step::Index(index) => index.into_pyobject(self.py).ok()?.into_any(),
                Step::Key(key) => key,
            };
            Some((frame.class as u8, step))
        });
        let located = hooks::with_path(self.py)
            .and_then(|it| it.call1((error.into_value(self.py), Vec::from_iter(steps))));
        located.map_or_else(|error| error, PyErr::from_value).into()
    }

    fn finish(&mut self) -> Outcome<()> {
        while let Some(frame) = self.frames.last_mut() {
            self.count += 1;
            if self.count.is_multiple_of(SIGNAL_INTERVAL) {
                self.py.check_signals()?;
            }
            let is_stream = frame.is_stream;
            if is_stream {
                self.known.clear();
            }
            frame.step = None;
            let has_more = match &mut frame.items {
                Items::Deferred(rest) => match rest.pop() {
                    Some((at, step, value)) => {
                        frame.step = Some(step);
                        let word = self.make(&value, false)?;
                        self.writer()?.editor.set(at, &word.0).map(|()| true)?
                    }
                    None => false,
                },
                Items::List { .. } => self.add_items(is_stream)?,
                Items::Table { .. } => self.add_entry(is_stream)?,
            };
            if !has_more {
                self.frames.pop();
            }
        }
        Ok(())
    }

    /// Appends simple items, up to a chunk of them or the first that is not. Says if there were any.
    fn add_items(&mut self, is_stream: bool) -> Outcome<bool> {
        let Some(Frame { items: Items::List { row, items, count }, step, .. }) =
            self.frames.last_mut()
        else {
            return Ok(false);
        };
        let (row, mut writer, mut other) = (*row, writer(self.tx, self.document)?, None);
        self.words.clear();
        while other.is_none() && self.words.len() < sequence::CHUNK_WORDS as usize {
            let Some(item) = items.next().transpose()? else { break };
            match simple(&mut writer, &item)? {
                Some(word) => self.words.push(word),
                None => (*step, other) = (Some(Step::Index(*count)), Some(item)),
            }
            *count += 1;
        }
        writer.extend(row, &self.words)?;
        let Some(item) = other else {
            return Ok(self.words.len() == sequence::CHUNK_WORDS as usize);
        };
        let word = self.make(&item, is_stream)?;
        Ok(self.writer()?.extend(row, &[word]).map(|_| true)?)
    }

    fn add_entry(&mut self, is_stream: bool) -> Outcome<bool> {
        let Some(Frame { items: Items::Table { table, keys, values }, step, .. }) =
            self.frames.last_mut()
        else {
            return Ok(false);
        };
        let (table, Some(next)) = (*table, keys.next().transpose()?) else { return Ok(false) };
        let (key, value) = match values {
            Some(values) => (
                next,
                values.next().unwrap_or_else(|| Err(raise("Misuse", "the dictionary changed")))?,
            ),
            None => pair(&next)?,
        };
        let given = GivenKey::for_storing(&key)?;
        *step = Some(Step::Key(key.clone()));
        let mut writer = writer(self.tx, self.document)?;
        let entry = writer.spelt_entry(table, given.key(), given.spelling())?;
        if !entry.is_new && !is_stream {
            return Err(
                PyValueError::new_err(format!("two keys would both be stored as {key:?}")).into()
            );
        } else if !entry.is_new {
            self.shapes.forget();
            writer.replace(entry.value, Word::NULL)?;
        }
        let word = match simple(&mut writer, &value)? {
            Some(word) => return Ok(writer.editor.set(entry.value, &word.0).map(|()| true)?),
            None => self.make(&value, is_stream)?,
        };
        Ok(self.writer()?.editor.set(entry.value, &word.0).map(|()| true)?)
    }

    /// The word for a value that is not simple. A container's items are left to its frame.
    fn make(&mut self, value: &Object<'py>, is_outermost: bool) -> Outcome<Word> {
        // One reference is its container's, and one is ours.
        let may_recur = is_outermost || references(value) > 2;
        let address = value.as_ptr().addr();
        let known = if may_recur { self.known.get(&address).map(|known| known.0) } else { None };
        if let Some(Known::Container(word)) = known {
            let mut writer = self.writer()?;
            writer.retain(&Container::read(writer.scope(), word.0 >> 24)?)?;
            return Ok(word);
        }
        let (word, known) = match self.container(value)? {
            Some(word) => (word, Some(Known::Container(word))),
            None => self.unusual(value, known)?,
        };
        if let Some(known) = known.filter(|_| may_recur) {
            self.known.insert(address, (known, value.clone()));
        }
        Ok(word)
    }
}
