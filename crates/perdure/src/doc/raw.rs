//! For the bindings: documents word by word. None of it is stable.

#![allow(missing_docs)]

pub use super::buffer::{Data, create as create_buffer};
pub use super::container::{Body, Container};
pub use super::json::write_slot;
pub use super::key::Key;
pub use super::print::{write_bytes, write_float, write_string};
pub use super::shapes::Shapes;
pub use super::slot::Slot;
pub use super::storage::{Spare, Writer};

use super::{Builder, Value, path, slot::node_at, storage::Part};
use crate::names::{self, Name};
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result, WriteTx};
use alloc::format;
use perdure_engine::{LateName, Scope};
use perdure_format::document::{Word, root, table};

/// A list or map, as a view names it between transactions.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Anchor {
    pub offset: u64,
    pub generation: u32,
}

impl Anchor {
    #[inline]
    pub fn of(container: &Container) -> Self {
        Self { offset: container.offset, generation: container.node.generation }
    }

    #[inline]
    pub fn container(self, scope: Scope<'_>) -> Result<Container> {
        match node_at(scope, self.offset, self.generation.into()) {
            Some(node) if !node.is_condemned => Container::read(scope, self.offset),
            _ => Err(stale(scope.id())),
        }
    }
}

#[cold]
fn stale(id: ObjectId) -> Error {
    let message =
        format!("this value of {id:?} is gone: it was removed, or its transaction aborted");
    Error::new(ErrorKind::Stale, message)
}

impl Container {
    /// Differs once a key has been added to a map or removed from it.
    pub fn keys_version(&self, scope: Scope<'_>) -> Result<(u64, u64)> {
        Ok(match self.body {
            Body::Table(map) => (map.at, scope.word(map.at + table::CHANGES)?),
            Body::Record { shape } => (shape, 0),
            _ => (0, 0),
        })
    }
}

impl<'t> Slot<'t> {
    #[inline]
    pub fn value(self) -> Result<Value<'t>> {
        Value::of(self)
    }

    /// The value that a JSON Pointer leads to from here, through links.
    pub fn at_pointer(self, pointer: &str) -> Result<Self> {
        self.descend(path::steps(pointer)?)
    }
}

impl Writer<'_> {
    /// Gives the word of a new value, for the caller to store.
    pub fn build(self, build: impl FnOnce(&mut Builder<'_>) -> Result<()>) -> Result<(Self, Word)> {
        let mut builder = Builder::new(self);
        build(&mut builder)?;
        builder.finish()
    }

    pub fn set_value(&mut self, word: Word) -> Result<()> {
        self.replace(self.root + root::VALUE, word)
    }

    pub fn new_late_link(&mut self, name: &str, pointer: &str) -> Result<Word> {
        let late = names::check_late(LateName { resolver: "", name })?;
        Name::parse(name).and(path::steps(pointer))?;
        let raw = self.editor.late_pointer_to(late)?;
        self.new_link(raw, 0, pointer)
    }
}

pub fn is_document(scope: Scope<'_>) -> Result<bool> {
    Ok(scope.root_if(Part::Root.spec())?.is_some())
}

pub fn check_bindable(tx: &ReadTx, name: &str) -> Result<()> {
    tx.check_bindable(name, true)
}

/// A word of `holder` that leads to a list or map of any document, and keeps it alive.
pub fn word_for(
    tx: &mut WriteTx,
    holder: ObjectId,
    object: ObjectId,
    to: Anchor,
    writable: bool,
) -> Result<Word> {
    let scope = tx.session.scope(object)?;
    let container = to.container(scope)?;
    if holder == object && writable {
        return Writer::open(tx.session.edit(holder)?)?
            .retain(&container)
            .map(|()| container.word());
    }
    // A whole document needs no pin: it lives as long as its object.
    let is_whole = Slot::root(scope)?.word == container.word();
    if !is_whole {
        let mut writer = Writer::open(tx.session.edit(object)?)?;
        writer.editor.set_sweep_token(0).and_then(|()| writer.pin(&container))?;
    }
    let (offset, generation) = if is_whole { (0, 0) } else { (to.offset, to.generation) };
    let mut writer = Writer::open(tx.session.edit(holder)?)?;
    let pointer = writer.editor.pointer_to(object, offset, writable)?;
    writer.new_link(pointer, generation, "")
}
