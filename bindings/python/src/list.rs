//! Views of lists.

use crate::failure::Outcome;
use crate::iterator::{Iterator, Part};
use crate::load;
use crate::view::View;
use perdure::doc::raw::Container;
use pyo3::exceptions::{PyIndexError, PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList, PySlice, slice::PySliceIndices};

type Object<'py> = Bound<'py, PyAny>;

/// A stored list: a `MutableSequence`.
#[pyclass(frozen, extends = View, sequence, generic, module = "perdure")]
pub struct List;

/// An index too large for any list stays so.
#[inline]
fn index_of(index: &Object<'_>) -> PyResult<i64> {
    index.extract().or_else(|error: PyErr| {
        if error.is_instance_of::<PyOverflowError>(index.py()) {
            return Ok(i64::MAX);
        }
        let name = index.get_type().name()?;
        Err(PyTypeError::new_err(format!("list indices must be integers or slices, not {name}")))
    })
}

#[inline]
fn position(list: &Container, index: i64, what: &str) -> PyResult<u64> {
    let position = if index < 0 { list.length().wrapping_add_signed(index) } else { index as u64 };
    (position < list.length())
        .then_some(position)
        .ok_or_else(|| PyIndexError::new_err(format!("{what} out of range")))
}

/// The slice with plain bounds, since an `__index__` method must not run while the list is locked.
fn plain_slice<'py>(slice: &Bound<'py, PySlice>) -> PyResult<Bound<'py, PySlice>> {
    let bound = |name| match slice.getattr(name)? {
        bound if bound.is_none() || bound.is_instance_of::<PyInt>() => Ok(bound),
        bound => slice.py().import("operator")?.call_method1("index", (bound,)),
    };
    Ok(slice.get_type().call1((bound("start")?, bound("stop")?, bound("step")?))?.cast_into()?)
}

fn positions(slice: &PySliceIndices) -> impl DoubleEndedIterator<Item = u64> + use<> {
    let PySliceIndices { start, step, slicelength, .. } = *slice;
    (0..slicelength as isize).map(move |number| (start + number * step) as u64)
}

fn put_slice<'py>(view: &View, slice: &Bound<'py, PySlice>, values: &[Object<'py>]) -> Outcome<()> {
    let slice = plain_slice(slice)?;
    view.change(slice.py(), |change| {
        let slice = slice.indices(change.container.length() as isize)?;
        if slice.step != 1 && slice.slicelength != values.len() {
            let (given, room) = (values.len(), slice.slicelength);
            let message = format!(
                "attempt to assign sequence of size {given} to extended slice of size {room}"
            );
            return Err(PyValueError::new_err(message).into());
        }
        let (words, list) = (change.save(values)?, change.container);
        let mut writer = change.writer()?;
        if slice.step == 1 {
            return Ok(writer.splice(
                &list,
                slice.start as u64,
                slice.slicelength as u64,
                &words,
            )?);
        }
        for (at, word) in positions(&slice).zip(words) {
            writer.replace(list.value(writer.scope(), at)?.at, word)?;
        }
        Ok(())
    })
}

fn remove_slice(view: &View, slice: &Bound<'_, PySlice>) -> Outcome<()> {
    let slice = plain_slice(slice)?;
    view.change(slice.py(), |change| {
        let list = change.container;
        let mut doomed = Vec::from_iter(positions(&slice.indices(list.length() as isize)?));
        doomed.sort_unstable();
        let (Some(&first), Some(&last)) = (doomed.first(), doomed.last()) else { return Ok(()) };
        // Those that stay go first, and then the rest go in one piece.
        let kept = (first..last).filter(|at| doomed.binary_search(at).is_err());
        let order = Vec::from_iter(kept.chain(doomed.iter().copied()));
        let (mut writer, count) = (change.writer()?, doomed.len() as u64);
        writer.arrange(&list, first, &order)?;
        Ok(writer.splice(&list, last + 1 - count, count, &[])?)
    })
}

#[pymethods]
impl List {
    fn __getitem__<'py>(this: &Bound<'py, Self>, index: &Object<'py>) -> Outcome<Object<'py>> {
        let (py, view) = (this.py(), this.as_super().get());
        if let Ok(slice) = index.cast_exact::<PySlice>() {
            let slice = plain_slice(slice)?;
            return view.read(py, |scope, list| {
                let item = |at| load::value(py, &view.document, list.value(scope, at)?);
                let items = positions(&slice.indices(list.length() as isize)?).map(item);
                Ok(PyList::new(py, items.collect::<Outcome<Vec<_>>>()?)?.into_any())
            });
        }
        let index = index_of(index)?;
        view.read(py, |scope, list| {
            load::value(
                py,
                &view.document,
                list.value(scope, position(list, index, "list index")?)?,
            )
        })
    }

    fn __setitem__<'py>(
        this: &Bound<'py, Self>,
        index: &Object<'py>,
        value: &Object<'py>,
    ) -> Outcome<()> {
        let view = this.as_super().get();
        if let Ok(slice) = index.cast_exact::<PySlice>() {
            return put_slice(view, slice, &value.try_iter()?.collect::<PyResult<Vec<_>>>()?);
        }
        let index = index_of(index)?;
        view.change(this.py(), |change| {
            let at = position(&change.container, index, "list assignment index")?;
            let old = change.container.value(change.scope()?, at)?;
            if view.is_assigned_back(old, value) {
                return Ok(());
            }
            let (place, word) = (old.at, change.save([value])?[0]);
            Ok(change.writer()?.replace(place, word)?)
        })
    }

    fn __delitem__(this: &Bound<'_, Self>, index: &Object<'_>) -> Outcome<()> {
        let view = this.as_super().get();
        if let Ok(slice) = index.cast_exact::<PySlice>() {
            return remove_slice(view, slice);
        }
        let index = index_of(index)?;
        view.change(this.py(), |change| {
            let list = change.container;
            Ok(change.writer()?.remove(&list, position(&list, index, "list assignment index")?)?)
        })
    }

    /// Puts an item before the one at `index`.
    fn insert<'py>(this: &Bound<'py, Self>, index: i64, item: &Object<'py>) -> Outcome<()> {
        this.as_super().get().change(this.py(), |change| {
            let (words, list) = (change.save([item])?, change.container);
            let at = if index < 0 {
                list.length().saturating_add_signed(index)
            } else {
                list.length().min(index as u64)
            };
            Ok(change.writer()?.splice(&list, at, 0, &words)?)
        })
    }

    /// Adds an item at the end.
    fn append<'py>(this: &Bound<'py, Self>, item: &Object<'py>) -> Outcome<()> {
        Self::insert(this, i64::MAX, item)
    }

    /// Removes the item at `index`, and gives it.
    #[pyo3(signature = (index = -1))]
    fn pop<'py>(this: &Bound<'py, Self>, index: i64) -> Outcome<Object<'py>> {
        this.as_super().get().change(this.py(), |change| {
            let list = change.container;
            if list.length() == 0 {
                return Err(PyIndexError::new_err("pop from empty list").into());
            }
            let at = position(&list, index, "pop index")?;
            let item = change.load(at)?;
            Ok(change.writer()?.remove(&list, at).map(|()| item)?)
        })
    }

    /// Puts the items in this order, which names each once.
    fn _arrange(this: &Bound<'_, Self>, order: Vec<u64>) -> Outcome<()> {
        let mut sorted = order.clone();
        sorted.sort_unstable();
        this.as_super().get().change(this.py(), |change| {
            let list = change.container;
            if !sorted.iter().copied().eq(0..list.length()) {
                return Err(PyValueError::new_err("list modified during sort").into());
            }
            Ok(change.writer()?.arrange(&list, 0, &order)?)
        })
    }

    fn __iter__(this: &Bound<'_, Self>) -> Outcome<Iterator> {
        Iterator::new(this.as_super(), Part::Values, false)
    }

    fn __reversed__(this: &Bound<'_, Self>) -> Outcome<Iterator> {
        Iterator::new(this.as_super(), Part::Values, true)
    }
}
