//! Views of maps and sets.

use crate::failure::Outcome;
use crate::iterator::{Iterator, Part};
use crate::key::GivenKey;
use crate::view::View;
use crate::{hooks, load};
use perdure::doc::raw::Container;
use perdure_format::document::Word;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

type Object<'py> = Bound<'py, PyAny>;

/// A stored dictionary: a `MutableMapping` that keeps its keys in the order they were added.
#[pyclass(frozen, extends = View, mapping, generic, module = "perdure")]
pub struct Map;

/// A stored set: a `MutableSet`.
#[pyclass(frozen, extends = View, generic, module = "perdure")]
pub struct Set;

/// A plain `KeyError`. For a string, `perdure._hints` lets it suggest a key of the view.
#[cold]
fn missing<'py>(view: &Object<'py>, key: &Object<'py>) -> PyErr {
    if !key.is_instance_of::<PyString>() {
        return PyKeyError::new_err((key.clone().unbind(),));
    }
    let made = hooks::missing_key(key.py()).and_then(|make| make.call1((key, view)));
    // Unlike `from_value`, this links it to any exception that is being handled.
    made.map_or_else(|error| error, |made| PyKeyError::new_err(made.unbind()))
}

impl View {
    #[inline]
    fn look_up<'py>(&self, key: &Object<'py>) -> Outcome<Option<Object<'py>>> {
        let (py, given) = (key.py(), GivenKey::of(key, false)?);
        self.read(py, |scope, map| {
            let position = given.as_ref().map_or(Ok(None), |given| given.find(scope, map))?;
            position.map(|at| load::value(py, &self.document, map.value(scope, at)?)).transpose()
        })
    }

    fn has(&self, key: &Object<'_>) -> Outcome<bool> {
        let given = GivenKey::of(key, false)?;
        self.read(key.py(), |scope, map| {
            Ok(given.as_ref().map_or(Ok(None), |it| it.find(scope, map))?.is_some())
        })
    }

    fn put<'py>(&self, key: &Object<'py>, value: &Object<'py>) -> Outcome<()> {
        let given = GivenKey::for_storing(key)?;
        self.change(key.py(), |change| {
            if value.is_instance_of::<View>()
                && let Some(at) = given.find(change.scope()?, &change.container)?
                && self.is_assigned_back(change.container.value(change.scope()?, at)?, value)
            {
                return Ok(());
            }
            let (word, map) = (change.save([value])?[0], change.container);
            let key = given.key_in(change.scope()?, &map)?;
            Ok(change.writer()?.insert(&map, key, given.spelling(), word)?)
        })
    }

    /// Assigns several values, which stay shared with each other.
    pub fn put_all(&self, entries: &Bound<'_, PyDict>) -> Outcome<()> {
        let (keys, values): (Vec<_>, Vec<_>) = entries.iter().unzip();
        let keys = keys.iter().map(GivenKey::for_storing).collect::<PyResult<Vec<_>>>()?;
        self.change(entries.py(), |change| {
            for (key, word) in keys.iter().zip(change.save(&values)?) {
                let map = Container::read(change.scope()?, change.container.offset)?;
                let known_as = key.key_in(change.scope()?, &map)?;
                change.writer()?.insert(&map, known_as, key.spelling(), word)?;
            }
            Ok(())
        })
    }

    /// Removes a key, and gives its value if that is wanted and `None` if not.
    fn take<'py>(&self, key: &Object<'py>, is_wanted: bool) -> Outcome<Option<Object<'py>>> {
        let (py, given) = (key.py(), GivenKey::of(key, false)?);
        self.change(py, |change| {
            let map = change.container;
            let found = given.as_ref().map_or(Ok(None), |it| it.find(change.scope()?, &map))?;
            let Some(at) = found else { return Ok(None) };
            let value = if is_wanted { change.load(at)? } else { py.None().into_bound(py) };
            Ok(change.writer()?.remove(&map, at).map(|()| Some(value))?)
        })
    }

    /// Removes the last key, and gives it with its value.
    fn take_last<'py>(&self, py: Python<'py>) -> Outcome<Option<(Object<'py>, Object<'py>)>> {
        self.change(py, |change| {
            let map = change.container;
            for at in (0..map.positions()).rev() {
                if let Some(key) =
                    map.key(change.scope()?, at)?.filter(|key| key.word != Word::REMOVED)
                {
                    let pair = (load::key(py, key)?, change.load(at)?);
                    return Ok(change.writer()?.remove(&map, at).map(|()| Some(pair))?);
                }
            }
            Ok(None)
        })
    }

    fn empty(&self, py: Python<'_>) -> Outcome<()> {
        self.change(py, |change| {
            let map = change.container;
            Ok(change.writer()?.clear(&map)?)
        })
    }
}

#[pymethods]
impl Map {
    fn __getitem__<'py>(this: &Bound<'py, Self>, key: &Object<'py>) -> PyResult<Object<'py>> {
        this.as_super().get().look_up(key)?.ok_or_else(|| missing(this.as_any(), key))
    }

    /// The value of a key, or `default` if it has none.
    #[pyo3(signature = (key, default = None))]
    fn get<'py>(
        this: &Bound<'py, Self>,
        key: &Object<'py>,
        default: Option<Object<'py>>,
    ) -> Outcome<Option<Object<'py>>> {
        Ok(this.as_super().get().look_up(key)?.or(default))
    }

    fn __contains__(this: &Bound<'_, Self>, key: &Object<'_>) -> Outcome<bool> {
        this.as_super().get().has(key)
    }

    fn __setitem__<'py>(
        this: &Bound<'py, Self>,
        key: &Object<'py>,
        value: &Object<'py>,
    ) -> Outcome<()> {
        this.as_super().get().put(key, value)
    }

    fn __delitem__<'py>(this: &Bound<'py, Self>, key: &Object<'py>) -> PyResult<()> {
        this.as_super().get().take(key, false)?.map(drop).ok_or_else(|| missing(this.as_any(), key))
    }

    fn _pop<'py>(
        this: &Bound<'py, Self>,
        key: &Object<'py>,
        default: Object<'py>,
    ) -> Outcome<Object<'py>> {
        Ok(this.as_super().get().take(key, true)?.unwrap_or(default))
    }

    /// Removes the key that was added last, and gives it with its value.
    fn popitem<'py>(this: &Bound<'py, Self>) -> PyResult<(Object<'py>, Object<'py>)> {
        let last = this.as_super().get().take_last(this.py())?;
        last.ok_or_else(|| PyKeyError::new_err("popitem(): dictionary is empty"))
    }

    /// Removes every key.
    fn clear(this: &Bound<'_, Self>) -> Outcome<()> {
        this.as_super().get().empty(this.py())
    }

    fn __iter__(this: &Bound<'_, Self>) -> Outcome<Iterator> {
        Iterator::new(this.as_super(), Part::Keys, false)
    }

    fn _iterate(
        this: &Bound<'_, Self>,
        keys: bool,
        values: bool,
        backwards: bool,
    ) -> Outcome<Iterator> {
        let part = if keys && values {
            Part::Pairs
        } else if keys {
            Part::Keys
        } else {
            Part::Values
        };
        Iterator::new(this.as_super(), part, backwards)
    }
}

#[pymethods]
impl Set {
    fn __contains__(this: &Bound<'_, Self>, member: &Object<'_>) -> Outcome<bool> {
        this.as_super().get().has(member)
    }

    /// Adds a member, unless it has an equal one.
    fn add<'py>(this: &Bound<'py, Self>, member: &Object<'py>) -> Outcome<()> {
        this.as_super().get().put(member, this.py().None().bind(this.py()))
    }

    /// Removes a member, if it is one.
    fn discard(this: &Bound<'_, Self>, member: &Object<'_>) -> Outcome<()> {
        this.as_super().get().take(member, false).map(drop)
    }

    /// Removes a member, and raises `KeyError` if it is none.
    fn remove<'py>(this: &Bound<'py, Self>, member: &Object<'py>) -> PyResult<()> {
        this.as_super()
            .get()
            .take(member, false)?
            .map(drop)
            .ok_or_else(|| missing(this.as_any(), member))
    }

    /// Removes the member that was added last, and gives it.
    fn pop<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        let last = this.as_super().get().take_last(this.py())?;
        last.map(|pair| pair.0).ok_or_else(|| PyKeyError::new_err("pop from an empty set"))
    }

    /// Removes every member.
    fn clear(this: &Bound<'_, Self>) -> Outcome<()> {
        this.as_super().get().empty(this.py())
    }

    fn __iter__(this: &Bound<'_, Self>) -> Outcome<Iterator> {
        Iterator::new(this.as_super(), Part::Keys, false)
    }
}
