//! Changing documents by name and JSON Pointer.

use super::Builder;
use super::container::Container;
use super::path::{self, Steps};
use super::slot::Slot;
use super::storage::Writer;
use super::table::Key;
use crate::names::{self, Name};
use crate::{Error, ErrorKind, Handle, Lifetime, ObjectId, ReadTx, Result, Store, WriteTx};
use alloc::{borrow::Cow, format};
use perdure_engine::{LateName, Scope};
use perdure_format::document::{Class, Word};
use serde::Serialize;

/// Where a value goes. The last step is not followed, so a link there is itself the value.
struct Place<'p> {
    object: Handle<()>,
    /// The container's offset, and the step into it. `None` for a document's whole value.
    parent: Option<(u64, Cow<'p, str>)>,
}

fn object_of(scope: Scope<'_>) -> Handle<()> {
    Handle::new(scope.id(), 0, scope.is_read_only())
}

impl ReadTx {
    /// Finds a place that holds a value, or with `may_add` one where a value can be added.
    fn place<'p>(&self, name: &str, steps: Steps<'p>, may_add: bool) -> Result<Place<'p>> {
        let root = self.document_root(name)?;
        let Some((to_parent, mut last)) = steps.suggesting().split_last() else {
            return Ok(Place { object: object_of(root.scope), parent: None });
        };
        let in_document = |error: Error| error.context(name);
        let (parent, step) =
            (root.descend(to_parent).map_err(in_document)?, last.next().unwrap_or_default());
        match parent.container()? {
            Some(container)
                if matches!(container.node.class, Class::Set | Class::FrozenSet) && may_add =>
            {
                Err(Error::new(
                    ErrorKind::TypeMismatch,
                    format!("{name}: a set has no values to change"),
                ))
            }
            Some(container)
                if may_add && (!container.node.is_list() || step == "-")
                    || container.position_of(parent.scope, &step)?.is_some() =>
            {
                Ok(Place {
                    object: object_of(parent.scope),
                    parent: Some((container.offset, step)),
                })
            }
            _ => Err(in_document(last.missing(parent, &step))),
        }
    }
}

impl Writer<'_> {
    fn store(&mut self, place: &Place<'_>, word: Word) -> Result<()> {
        let Some((offset, step)) = &place.parent else {
            return self.set_value(word);
        };
        let container = Container::read(self.scope(), *offset)?;
        match container.position_of(self.scope(), step)? {
            Some(position) => self.replace(container.value(self.scope(), position)?.at, word),
            None if container.node.is_list() => {
                self.splice(&container, container.length(), 0, &[word])
            }
            None => self.insert(&container, Key::text(step.as_bytes()), None, word),
        }
    }
}

impl WriteTx {
    /// Sets a value in the document `name` to anything that serde can serialize.
    ///
    /// Links before the pointer's last step are followed. That step may be a new key, or `-` to
    /// append to a list. With an empty pointer this makes a new document and gives it the name,
    /// as [`rebind`](Self::rebind) does.
    pub fn put<T: Serialize + ?Sized>(
        &mut self,
        name: &str,
        pointer: &str,
        value: &T,
    ) -> Result<()> {
        self.put_with(name, pointer, |builder| builder.value(value))
    }

    /// [`put`](Self::put), for a value that is written piece by piece.
    pub fn put_with(
        &mut self,
        name: &str,
        pointer: &str,
        build: impl FnOnce(&mut Builder<'_>) -> Result<()>,
    ) -> Result<()> {
        self.set_place(name, pointer, |writer| writer.build(build))
    }

    /// Removes a value from its list or map. Of a link, only the link goes.
    pub fn unset(&mut self, name: &str, pointer: &str) -> Result<()> {
        let place = self.place(name, path::steps(pointer)?, false)?;
        let Some((offset, step)) = &place.parent else {
            let message = format!("the whole of {name} cannot be unset: remove its name instead");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        };
        self.whole(|tx| {
            let mut writer = Writer::open(place.object.edit(tx)?)?;
            let container = Container::read(writer.scope(), *offset)?;
            let position = container.position_of(writer.scope(), step)?;
            position.map_or(Ok(()), |position| writer.remove(&container, position))
        })
    }

    /// Sets a value, as [`put`](Self::put) does, to a link to a value of any document.
    ///
    /// A link to a list or map keeps it alive, and follows it whatever becomes of its key or of the
    /// document's name. A link to a scalar is to its key or index in the container that holds it.
    pub fn link(
        &mut self,
        name: &str,
        pointer: &str,
        target: &str,
        target_pointer: &str,
    ) -> Result<()> {
        let steps = path::steps(target_pointer)?.suggesting();
        let root = match self.document_root(target) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return self.link_by_path(name, pointer, self.lookup(target)?, target_pointer);
            }
            root => root?,
        };
        let descend = |steps| root.descend(steps).map_err(|error| error.context(target));
        let value = descend(steps.clone())?;
        let (start, path): (Slot<'_>, _) = match steps.split_last() {
            Some((to_parent, last)) if value.container()?.is_none() => {
                (descend(to_parent)?, last.rest())
            }
            Some(_) => (value, ""),
            None => (root, ""),
        };
        let (to, container) = (object_of(start.scope), start.container()?);
        // A whole document needs no pin: it lives as long as its object.
        let is_whole = target_pointer.is_empty();
        let holder = self.holder(name, pointer)?;
        let is_shared = holder == Some(to.object) && path.is_empty() && container.is_some();
        let anchor = container.filter(|_| !is_shared && !is_whole);
        if anchor.is_some()
            && self
                .session
                .edit(to.object)
                .is_err_and(|it| it.kind() == ErrorKind::PermissionDenied)
        {
            return self.link_by_path(name, pointer, self.lookup(target)?, target_pointer);
        }
        self.whole(|tx| {
            if let Some(anchor) = anchor {
                Writer::open(tx.session.edit(to.object)?)?.pin(&anchor)?;
            }
            tx.set_place(name, pointer, |mut writer| {
                let word = match container {
                    Some(shared) if is_shared => writer.retain(&shared).map(|()| shared.word())?,
                    _ => {
                        let (offset, generation) =
                            anchor.map_or((0, 0), |it| (it.offset, it.node.generation));
                        let raw = writer.editor.pointer_to(to.object, offset, !to.read_only)?;
                        writer.new_link(raw, generation, path)?
                    }
                };
                Ok((writer, word))
            })
        })
    }

    /// For a target that the linker may not write, and so cannot pin: the link leads to whatever is
    /// at that place of the document when it is followed.
    fn link_by_path(
        &mut self,
        name: &str,
        pointer: &str,
        target: ObjectId,
        path: &str,
    ) -> Result<()> {
        self.set_place(name, pointer, |mut writer| {
            let raw = writer.editor.pointer_to(target, 0, true)?;
            writer.new_link(raw, 0, path).map(|word| (writer, word))
        })
    }

    /// Sets a value, as [`put`](Self::put) does, to a link that looks `target` and
    /// `target_pointer` up each time it is followed. Neither need exist yet.
    pub fn link_late(
        &mut self,
        name: &str,
        pointer: &str,
        target: &str,
        target_pointer: &str,
    ) -> Result<()> {
        let late = names::check_late(LateName { resolver: "", name: target })?;
        Name::parse(target).and(path::steps(target_pointer))?;
        self.set_place(name, pointer, |mut writer| {
            let raw = writer.editor.late_pointer_to(late)?;
            writer.new_link(raw, 0, target_pointer).map(|word| (writer, word))
        })
    }

    /// The object that a value set at this place will lie in, unless that is a new one.
    fn holder(&self, name: &str, pointer: &str) -> Result<Option<ObjectId>> {
        if is_new_document(name, pointer)? {
            return self.check_bindable(name, true).map(|()| None);
        }
        Ok(Some(self.place(name, path::steps(pointer)?, true)?.object.object))
    }

    fn set_place(
        &mut self,
        name: &str,
        pointer: &str,
        make: impl FnOnce(Writer<'_>) -> Result<(Writer<'_>, Word)>,
    ) -> Result<()> {
        if is_new_document(name, pointer)? {
            self.check_bindable(name, true)?;
            return self.whole(|tx| tx.new_document(make).and_then(|id| tx.rebind(name, id)));
        }
        let place = self.place(name, path::steps(pointer)?, true)?;
        self.whole(|tx| {
            let (mut writer, word) = make(Writer::open(place.object.edit(tx)?)?)?;
            writer.store(&place, word)
        })
    }

    fn new_document<E: From<Error>>(
        &mut self,
        make: impl FnOnce(Writer<'_>) -> Result<(Writer<'_>, Word), E>,
    ) -> Result<ObjectId, E> {
        let id = self.create_object(Lifetime::Persistent)?;
        let (mut writer, word) = make(Writer::create(self.session.edit(id)?)?)?;
        writer.set_value(word)?;
        Ok(id)
    }
}

/// An ID cannot be given to another object, so there the whole value is replaced in place.
fn is_new_document(name: &str, pointer: &str) -> Result<bool> {
    Ok(pointer.is_empty() && matches!(Name::parse(name)?, Name::Path(_)))
}

impl Store {
    /// Makes a document of any size and gives it a name, all or nothing. With `replace`, the name
    /// may be another object's.
    ///
    /// Unlike the closure of a transaction, `build` runs only once, so it can read from a stream.
    /// No lock is held while it runs.
    pub fn load<E: From<Error>>(
        &self,
        name: &str,
        replace: bool,
        build: impl FnOnce(&mut Builder<'_>) -> Result<(), E>,
    ) -> Result<ObjectId, E> {
        self.read(|tx| tx.check_bindable(name, replace))?;
        let fill = |tx: &mut WriteTx| {
            tx.new_document(|writer| {
                let mut builder = Builder::new(writer);
                build(&mut builder)?;
                Ok(builder.finish()?)
            })
        };
        self.fill_and_publish(fill, |tx, &id| tx.bind_object(name, id, replace))
    }
}
