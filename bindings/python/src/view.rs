//! What the views of maps, sets and lists have in common.

use crate::document::{self, Document};
use crate::failure::{Outcome, gone, raise};
use crate::list::List;
use crate::map::{Map, Set};
use crate::save::Saver;
use crate::source::Source;
use crate::{load, names, route};
use perdure::doc::raw::{self, Anchor, Container, Slot, Writer};
use perdure::dynamic::session;
use perdure::{ErrorKind, ObjectId, ReadTx, WriteTx};
use perdure_engine::Scope;
use perdure_format::document::{Class, Kind, Word};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::sync::Arc;

const MAP: u8 = 0;
const LIST: u8 = 1;
const SET: u8 = 2;

/// A list, map or set where it lies in a store.
#[pyclass(frozen, subclass, module = "perdure")]
pub struct View {
    pub document: Arc<Document>,
    anchor: Anchor,
    kind: u8,
    /// It was reached through a link that may only be read.
    is_read_only: bool,
}

#[inline]
pub fn kind_of(container: &Container) -> u8 {
    match container.node.class {
        _ if container.node.is_list() => LIST,
        Class::Set => SET,
        _ => MAP,
    }
}

#[inline]
pub fn make(
    py: Python<'_>,
    kind: u8,
    document: Arc<Document>,
    anchor: Anchor,
    is_read_only: bool,
) -> PyResult<Bound<'_, PyAny>> {
    document.watch(anchor);
    let view = PyClassInitializer::from(View { document, anchor, kind, is_read_only });
    Ok(match kind {
        LIST => Bound::new(py, view.add_subclass(List))?.into_any(),
        SET => Bound::new(py, view.add_subclass(Set))?.into_any(),
        _ => Bound::new(py, view.add_subclass(Map))?.into_any(),
    })
}

impl Drop for View {
    #[inline]
    fn drop(&mut self) {
        self.document.unwatch(self.anchor);
    }
}

/// A view's container while it is being changed.
pub struct Change<'a, 'py> {
    py: Python<'py>,
    view: &'a View,
    tx: &'a mut WriteTx,
    pub container: Container,
}

impl<'py> Change<'_, 'py> {
    /// The words for these values, for the caller to put in.
    pub fn save<'v>(
        &mut self,
        values: impl IntoIterator<Item = &'v Bound<'py, PyAny>>,
    ) -> Outcome<Vec<Word>>
    where
        'py: 'v,
    {
        let Document { source, id, .. } = &*self.view.document;
        let mut saver = Saver::new(self.py, self.tx, *id, Some(source.identity));
        let words = values.into_iter().map(|value| saver.save(value)).collect::<Outcome<_>>()?;
        // Its count of references has changed if it is among them.
        self.container = Container::read(session(self.tx).scope(*id)?, self.container.offset)?;
        Ok(words)
    }

    pub fn writer(&mut self) -> perdure::Result<Writer<'_>> {
        document::writer(self.tx, self.view.document.id)
    }

    /// The value at a position that the container has.
    pub fn load(&self, position: u64) -> Outcome<Bound<'py, PyAny>> {
        load::value(self.py, &self.view.document, self.container.value(self.scope()?, position)?)
    }

    pub fn scope(&self) -> perdure::Result<Scope<'_>> {
        session(self.tx).scope(self.view.document.id)
    }
}

impl View {
    #[inline]
    fn find<'t>(&self, tx: &'t ReadTx) -> perdure::Result<(Scope<'t>, Container)> {
        let scope =
            session(tx).scope(self.document.id).map_err(gone)?.restricted(self.is_read_only);
        self.document.keep(scope.session())?;
        match self.anchor.container(scope)? {
            container if kind_of(&container) == self.kind => Ok((scope, container)),
            _ => Err(scope.damaged("a list or map has changed its kind")),
        }
    }

    #[inline]
    pub fn read<T>(
        &self,
        py: Python<'_>,
        body: impl Fn(Scope<'_>, &Container) -> Outcome<T>,
    ) -> Outcome<T> {
        self.document.source.read(py, Some(self.document.id), |reading| {
            let (scope, container) = self.find(reading.tx)?;
            body(scope, &container)
        })
    }

    pub fn change<'py, T>(
        &self,
        py: Python<'py>,
        body: impl Fn(&mut Change<'_, 'py>) -> Outcome<T>,
    ) -> Outcome<T> {
        let Document { source, id, .. } = &*self.document;
        if self.is_read_only {
            return Err(raise(
                "PermissionDenied",
                "this value was reached through a read-only link",
            )
            .into());
        }
        source.write(py, |tx| {
            session(tx).try_lock(*id).map_err(|error| match error.kind() {
                ErrorKind::PermissionDenied => error,
                _ => session(tx).doom(error),
            })?;
            self.find(tx)?;
            document::tidy(tx, source.identity, *id)?;
            let container = self.find(tx)?.1;
            body(&mut Change { py, view: self, tx, container })
        })
    }

    /// Whether it shows the present state of the store with this identity.
    pub fn is_live_in(&self, identity: Option<u64>) -> bool {
        let source = &self.document.source;
        source.snapshot.is_none() && identity == Some(source.identity)
    }

    /// A word for the document `holder` that leads to this value.
    pub fn word_for(&self, tx: &mut WriteTx, holder: ObjectId) -> Outcome<Word> {
        self.document.source.check_open()?;
        self.find(tx)?;
        match raw::word_for(tx, holder, self.document.id, self.anchor, !self.is_read_only) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                self.link_by_path(tx, holder)
            }
            word => Ok(word?),
        }
    }

    /// For a value that this process may not write, and so cannot pin: the link leads to whatever is
    /// at its place in the document when it is followed.
    #[cold]
    fn link_by_path(&self, tx: &mut WriteTx, holder: ObjectId) -> Outcome<Word> {
        let (scope, container) = self.find(tx)?;
        let path = route::to(scope, &container)?.ok_or_else(|| {
            let message = "a link into a document that may only be read goes by string keys, integer \
                           keys and indexes, and none lead to this value: assign perdure.to_python of it";
            raise("PermissionDenied", message)
        })?;
        let mut writer = document::writer(tx, holder)?;
        let pointer = writer.editor.pointer_to(self.document.id, 0, !self.is_read_only)?;
        Ok(writer.new_link(pointer, 0, &path)?)
    }

    /// Whether it is the whole value of the document that bears a name.
    pub fn is_named(&self, tx: &ReadTx, identity: u64, name: &str) -> perdure::Result<bool> {
        if !self.is_live_in(Some(identity)) || names::find(tx, name)? != Some(self.document.id) {
            return Ok(false);
        }
        let (scope, container) = self.find(tx)?;
        Ok(Slot::root(scope)?.word == container.word())
    }

    /// Whether one of its links leads to `value` already. `d[key] += more` assigns the view back,
    /// which must leave a late link as it is.
    pub fn is_assigned_back(&self, slot: Slot<'_>, value: &Bound<'_, PyAny>) -> bool {
        let view = value.cast::<Self>().ok().map(Bound::get).filter(|_| slot.word.is(Kind::Link));
        view.filter(|it| it.is_live_in(Some(self.document.source.identity))).is_some_and(|view| {
            let Ok(target) = slot.followed() else { return false };
            let anchor = target.container().ok().flatten().map(|it| Anchor::of(&it));
            (target.scope.id(), anchor) == (view.document.id, Some(view.anchor))
        })
    }
}

#[pymethods]
impl View {
    fn __len__(&self, py: Python<'_>) -> Outcome<usize> {
        self.read(py, |_, container| Ok(container.length() as usize))
    }

    #[pyo3(name = "_plain")]
    pub fn plain<'py>(&self, py: Python<'py>) -> Outcome<Bound<'py, PyAny>> {
        self.read(py, |scope, container| {
            load::plain(py, Slot { scope, at: 0, word: container.word() })
        })
    }

    /// Whether it has been taken out of its document, so that a reference to it would not last.
    fn _is_removed(&self, py: Python<'_>) -> Outcome<bool> {
        if !self.document.is_kept(self.anchor) {
            return Ok(false);
        }
        let is_removed = self.read(py, |_, container| Ok(container.node.references == 0))?;
        if !is_removed {
            self.document.disown(self.anchor);
        }
        Ok(is_removed)
    }

    fn _update(&self, entries: &Bound<'_, PyDict>) -> Outcome<()> {
        match self.kind {
            LIST => Err(raise("TypeMismatch", "a list has no keys").into()),
            _ => self.put_all(entries),
        }
    }

    #[getter]
    fn _source(&self) -> Source {
        Source(self.document.source.clone())
    }

    /// What `Source.view` takes.
    #[getter]
    fn _reference(&self) -> (u8, String, u64, u32, bool) {
        let Anchor { offset, generation } = self.anchor;
        (self.kind, self.document.id.to_string(), offset, generation, self.is_read_only)
    }
}
