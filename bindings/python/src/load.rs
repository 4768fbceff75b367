//! Stored values as Python objects: with views of the lists and maps, or copied whole.

use crate::buffer::Buffer;
use crate::document::Document;
use crate::failure::{Outcome, raise};
use crate::source::Shared;
use crate::waiting::SIGNAL_INTERVAL;
use crate::{hooks, view};
use hashbrown::HashMap;
use perdure::ObjectId;
use perdure::doc::Value;
use perdure::doc::raw::{Anchor, Body, Container, Slot};
use perdure_engine::Scope;
use perdure_format::atom::{Atom, Tag};
use perdure_format::document::{Class, Kind, Meaning, Word};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFrozenSet, PyList, PySet, PyString, PyTuple};
use std::{rc::Rc, sync::Arc};

/// Tuples and their like are made from their items, so those are read by recursion.
pub const MAX_IMMUTABLE_NESTING: usize = 256;

type Object<'py> = Bound<'py, PyAny>;

/// The object for a word that is no container or link. `None` for one that is.
#[inline]
fn scalar<'py>(py: Python<'py>, slot: Slot<'_>) -> Outcome<Option<Object<'py>>> {
    Ok(Some(match slot.word.meaning() {
        Meaning::Null => py.None().into_bound(py),
        Meaning::Bool(value) => value.into_bound_py_any(py)?,
        Meaning::Int(value) => value.into_bound_py_any(py)?,
        Meaning::Float(value) => value.into_bound_py_any(py)?,
        Meaning::ShortText(_) | Meaning::Text(_) => PyString::new(py, slot.text()?).into_any(),
        Meaning::List(_) | Meaning::Map(_) | Meaning::Link(_) => return Ok(None),
        _ => rare_scalar(py, slot)?,
    }))
}

#[inline(never)]
fn rare_scalar<'py>(py: Python<'py>, slot: Slot<'_>) -> Outcome<Object<'py>> {
    let array =
        |description: &str, buffer: Buffer| hooks::make_array(py)?.call1((description, buffer));
    Ok(match slot.word.meaning() {
        Meaning::BoxedFloat(offset) => {
            f64::from_bits(slot.scope.word(offset)?).into_bound_py_any(py)?
        }
        Meaning::BigInt(_) => match slot.value()? {
            Value::Int(number) => number.into_bound_py_any(py)?,
            Value::BigInt(digits) => match digits.parse::<i128>() {
                Ok(number) => number.into_bound_py_any(py)?,
                Err(_) => hooks::int_from_digits(py)?.call1((digits,))?,
            },
            _ => return Err(slot.damaged().into()),
        },
        Meaning::Buffer(_) => {
            let data = slot.buffer()?;
            array(
                data.description.text,
                Buffer::mapped(data.scope.map_frozen(data.offset, data.length)?),
            )?
        }
        _ => match Atom::decode(slot.atom()?).ok_or_else(|| slot.damaged())? {
            Atom::Bytes(Tag::Bytes, bytes) => PyBytes::new(py, bytes).into_any(),
            Atom::Array(description, bytes) => array(description.text, Buffer::copied(bytes))?,
            _ if !Atom::is_sound(slot.atom()?) => return Err(slot.damaged().into()),
            _ => hooks::decode_atom(py)?.call1((PyBytes::new(py, slot.atom()?),))?,
        },
    })
}

#[inline]
pub fn key<'py>(py: Python<'py>, slot: Slot<'_>) -> Outcome<Object<'py>> {
    Ok(scalar(py, slot)?.ok_or_else(|| slot.damaged())?)
}

/// A value as a lookup gives it. `near` is a document of the source, most likely the value's.
#[inline]
pub fn value<'py>(py: Python<'py>, near: &Arc<Document>, slot: Slot<'_>) -> Outcome<Object<'py>> {
    if let Some(scalar) = scalar(py, slot)? {
        return Ok(scalar);
    }
    let slot = slot.followed()?;
    match slot.container()? {
        Some(container) if has_view(&container) => {
            make_view(py, &near.source, Some(near), slot.scope, &container)
        }
        _ => Loader::new(py, Some(&near.source)).run(slot),
    }
}

/// A copy of a value and of all that it reaches, made of plain objects.
pub fn plain<'py>(py: Python<'py>, slot: Slot<'_>) -> Outcome<Object<'py>> {
    Loader::new(py, None).run(slot)
}

#[inline]
fn has_view(container: &Container) -> bool {
    matches!(container.node.class, Class::Plain | Class::Set)
}

#[inline]
fn make_view<'py>(
    py: Python<'py>,
    source: &Arc<Shared>,
    near: Option<&Arc<Document>>,
    scope: Scope<'_>,
    container: &Container,
) -> Outcome<Object<'py>> {
    let document = near
        .filter(|near| near.id == scope.id())
        .cloned()
        .unwrap_or_else(|| Document::of(source, scope.id()));
    document.keep(scope.session())?;
    Ok(view::make(
        py,
        view::kind_of(container),
        document,
        Anchor::of(container),
        scope.is_read_only(),
    )?)
}

struct Loader<'a, 'py, 't> {
    py: Python<'py>,
    /// What views are to be of, unless everything is copied.
    source: Option<&'a Arc<Shared>>,
    /// The containers that may be met again.
    known: HashMap<(ObjectId, u64), Object<'py>>,
    /// Mutable objects are made empty, and filled in turn. So cycles and depth need no stack.
    unfilled: Vec<(Scope<'t>, Container, Object<'py>)>,
    shapes: HashMap<(ObjectId, u64), Rc<[Object<'py>]>>,
    /// What may still be read. In a sound document nothing is read more than twice: once before
    /// the first link is met, and once after.
    allowances: HashMap<ObjectId, u64>,
    count: usize,
    has_met_links: bool,
}

impl<'a, 'py, 't> Loader<'a, 'py, 't> {
    fn new(py: Python<'py>, source: Option<&'a Arc<Shared>>) -> Self {
        let (known, unfilled, shapes, allowances) = Default::default();
        Self { py, source, known, unfilled, shapes, allowances, count: 0, has_met_links: false }
    }

    fn run(mut self, slot: Slot<'t>) -> Outcome<Object<'py>> {
        let whole = self.load(slot, 0, true)?;
        while let Some((scope, container, object)) = self.unfilled.pop() {
            self.fill(scope, &container, &object)?;
        }
        Ok(whole)
    }

    fn load(&mut self, slot: Slot<'t>, nesting: usize, is_first: bool) -> Outcome<Object<'py>> {
        self.count += 1;
        if self.count.is_multiple_of(SIGNAL_INTERVAL) {
            self.py.check_signals()?;
        }
        if let Some(scalar) = scalar(self.py, slot)? {
            return Ok(scalar);
        }
        let (py, target) = (self.py, slot.followed()?);
        self.has_met_links |= slot.word.is(Kind::Link);
        let (scope, Some(container)) = (target.scope, target.container()?) else {
            return key(py, target);
        };
        if let Some(source) = self.source.filter(|_| has_view(&container)) {
            return make_view(py, source, None, scope, &container);
        }
        let place = (scope.id(), container.offset);
        if let Some(known) = self.known.get(&place) {
            return Ok(known.clone());
        }
        let allowance = self.allowances.entry(scope.id()).or_insert(scope.size() / 2);
        let left = allowance.checked_sub(1 + container.positions());
        *allowance = left.ok_or_else(|| scope.damaged("its lists and maps run in a circle"))?;
        let object = self.make(scope, &container, nesting)?;
        // A late link and a link to a whole document reach their value with no pin.
        let may_recur = is_first || container.node.references != 1 || self.has_met_links;
        if may_recur || Slot::root(scope)?.word == container.word() {
            self.known.insert(place, object.clone());
        }
        Ok(object)
    }

    fn make(
        &mut self,
        scope: Scope<'t>,
        container: &Container,
        nesting: usize,
    ) -> Outcome<Object<'py>> {
        let py = self.py;
        if nesting > 2 * MAX_IMMUTABLE_NESTING {
            return Err(raise("TooLarge", "tuples hold one another too deeply to be read").into());
        }
        let empty = match container.node.class {
            Class::Plain if container.node.is_list() => PyList::empty(py).into_any(),
            Class::Plain => PyDict::new(py).into_any(),
            Class::Tuple => {
                let item = |at| self.load(container.value(scope, at)?, nesting + 1, false);
                let items = (0..container.length()).map(item).collect::<Outcome<Vec<_>>>()?;
                return Ok(PyTuple::new(py, items)?.into_any());
            }
            Class::Set => return Ok(PySet::new(py, members(py, scope, container)?)?.into_any()),
            Class::FrozenSet => {
                return Ok(PyFrozenSet::new(py, members(py, scope, container)?)?.into_any());
            }
            Class::Instance => {
                let name =
                    (container.length() != 0).then(|| container.value(scope, 0)).transpose()?;
                let name = key(py, name.ok_or_else(|| scope.damaged("an instance has no class"))?)?;
                match hooks::begin_instance(py)?.call1((name,))? {
                    immutable if immutable.is_none() => {
                        let fields = PyDict::new(py);
                        self.fill_dict(scope, container, &fields, nesting + 1)?;
                        return Ok(hooks::finish_instance(py)?.call1((immutable, fields))?);
                    }
                    empty => empty,
                }
            }
        };
        self.unfilled.push((scope, *container, empty.clone()));
        Ok(empty)
    }

    fn fill(
        &mut self,
        scope: Scope<'t>,
        container: &Container,
        object: &Object<'py>,
    ) -> Outcome<()> {
        if container.node.class == Class::Instance {
            let fields = PyDict::new(self.py);
            self.fill_dict(scope, container, &fields, 0)?;
            hooks::finish_instance(self.py)?.call1((object, fields))?;
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            for at in 0..container.length() {
                list.append(self.load(container.value(scope, at)?, 0, false)?)?;
            }
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            self.fill_dict(scope, container, dict, 0)?;
        }
        Ok(())
    }

    fn fill_dict(
        &mut self,
        scope: Scope<'t>,
        map: &Container,
        dict: &Bound<'py, PyDict>,
        nesting: usize,
    ) -> Outcome<()> {
        let shared = match map.body {
            Body::Record { shape } => Some(match self.shapes.get(&(scope.id(), shape)) {
                Some(keys) => keys.clone(),
                None => self
                    .shapes
                    .entry((scope.id(), shape))
                    .or_insert(members(self.py, scope, map)?.into())
                    .clone(),
            }),
            _ => None,
        };
        for at in 0..map.positions() {
            let name =
                match (shared.as_ref().and_then(|keys| keys.get(at as usize)), map.key(scope, at)?)
                {
                    (Some(name), _) => name.clone(),
                    (None, Some(name)) if name.word != Word::REMOVED => key(self.py, name)?,
                    _ => continue,
                };
            dict.set_item(name, self.load(map.value(scope, at)?, nesting, false)?)?;
        }
        Ok(())
    }
}

/// A map's keys.
fn members<'py>(py: Python<'py>, scope: Scope<'_>, map: &Container) -> Outcome<Vec<Object<'py>>> {
    let mut members = Vec::new();
    for at in 0..map.positions() {
        if let Some(member) = map.key(scope, at)?.filter(|it| it.word != Word::REMOVED) {
            members.push(key(py, member)?);
        }
    }
    Ok(members)
}
