//! Reading the values of Rust and C by their recorded types.
//!
//! They have no generation to tell a value from its successor in the same bytes. So a place keeps
//! its way from the root, and goes it again in each transaction.

mod value;

use crate::document::Document;
use crate::failure::{Outcome, gone, raise};
use crate::source::Reading;
use perdure::dynamic::{Collection, Item, Part, Type, session};
use perdure::{Error, ErrorKind, ObjectId};
use perdure_format::schema::{Shape, TypeRef};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use std::sync::Arc;
use value::{Step, Value, decode};

/// A longer way is not kept, so such a place lasts only for its transaction.
const MAX_STEPS: usize = 1000;

type Object<'py> = Bound<'py, PyAny>;

struct Way {
    from: Option<Arc<Way>>,
    step: Step,
}

/// A struct, an enum, an array or a collection.
#[pyclass(frozen, module = "perdure._native")]
pub struct Place {
    root: Arc<Document>,
    types: Type,
    way: Option<Arc<Way>>,
    steps: usize,
    /// Where it was found, and in which transaction.
    found: (ObjectId, u64, TypeRef),
    serial: Option<u64>,
}

fn root_of<'a, 't>(
    reading: Reading<'t>,
    id: ObjectId,
    types: &'a Type,
) -> perdure::Result<Value<'a, 't>> {
    let scope = session(reading.tx).scope(id)?;
    Ok(Value { scope, at: types.root().root_in(scope)?, of: types.root() })
}

pub fn root<'py>(
    py: Python<'py>,
    root: Arc<Document>,
    reading: Reading<'_>,
) -> Outcome<Object<'py>> {
    let scope = session(reading.tx).scope(root.id)?;
    let Some((_, of)) = scope.root() else { return Ok(py.None().into_bound(py)) };
    let types = Type::new(scope.schema(of)?);
    let value = root_of(reading, root.id, &types)?;
    Place { root, types: types.clone(), way: None, steps: 0, found: value.place(), serial: None }
        .wrap(py, reading, value, None)
}

impl Place {
    /// The object for the value that `step` leads to from here.
    fn wrap<'py>(
        &self,
        py: Python<'py>,
        reading: Reading<'_>,
        value: Value<'_, '_>,
        step: Option<Step>,
    ) -> Outcome<Object<'py>> {
        let Some(value) = value.followed()? else { return Ok(py.None().into_bound(py)) };
        if let Some(scalar) = value.scalar(py)? {
            return Ok(scalar);
        }
        let steps = self.steps + usize::from(step.is_some());
        let way = step
            .filter(|_| steps <= MAX_STEPS)
            .map(|step| Arc::new(Way { from: self.way.clone(), step }));
        let (root, types) = (self.root.clone(), self.types.clone());
        Ok(Bound::new(
            py,
            Self { root, types, way, steps, found: value.place(), serial: reading.serial },
        )?
        .into_any())
    }

    fn find<'t>(&self, reading: Reading<'t>) -> perdure::Result<Value<'_, 't>> {
        let (id, at, of) = self.found;
        if reading.serial.is_some() && reading.serial == self.serial {
            return Ok(Value {
                scope: session(reading.tx).scope(id)?,
                at,
                of: self.types.part(of),
            });
        } else if self.steps > MAX_STEPS {
            let message = format!(
                "a value over {MAX_STEPS} steps from its root can only be reached within one transaction or snapshot"
            );
            return Err(Error::new(ErrorKind::Stale, message));
        }
        self.root.keep(session(reading.tx))?;
        let way =
            Vec::from_iter(std::iter::successors(self.way.as_deref(), |way| way.from.as_deref()));
        let mut value = root_of(reading, self.root.id, &self.types)?.followed()?;
        for Way { step, .. } in way.into_iter().rev() {
            value = value
                .map(|it| it.part(step))
                .transpose()?
                .flatten()
                .map(Value::followed)
                .transpose()?
                .flatten();
        }
        let stale = || {
            Error::new(ErrorKind::Stale, "this value has been moved or removed: look it up again")
        };
        value.filter(|value| value.place() == self.found).ok_or_else(stale)
    }

    fn read<T>(
        &self,
        py: Python<'_>,
        body: impl Fn(Reading<'_>, Value<'_, '_>) -> Outcome<T>,
    ) -> Outcome<T> {
        self.root.source.read(py, None, |reading| body(reading, self.find(reading).map_err(gone)?))
    }

    fn this(&self) -> Part<'_> {
        self.types.part(self.found.2)
    }

    fn collection(&self) -> Option<Collection> {
        Collection::of(self.types.schema(), self.found.2)
    }

    /// `None` for a key that it cannot have.
    fn step_for(&self, key: &Object<'_>) -> Option<Step> {
        let Some((collection, of)) = self.collection().and_then(|it| Some((it, it.key?))) else {
            return key.cast::<PyString>().map_or_else(
                |_| key.extract().ok().map(Step::Index),
                |it| it.extract().ok().map(Step::Field),
            );
        };
        let of = self.types.part(of);
        let size = of.bytes().min(16) as usize;
        let bytes = match of.shape() {
            Shape::String => key.extract::<String>().ok()?.into(),
            Shape::Char => u32::from(key.extract::<char>().ok()?).to_le_bytes().into(),
            Shape::Unsigned => key
                .extract::<u128>()
                .ok()
                .filter(|it| it << (128 - 8 * size) >> (128 - 8 * size) == *it)?
                .to_le_bytes()[..size]
                .into(),
            Shape::Signed => key
                .extract::<i128>()
                .ok()
                .filter(|it| it << (128 - 8 * size) >> (128 - 8 * size) == *it)?
                .to_le_bytes()[..size]
                .into(),
            _ => key.cast::<PyBytes>().ok()?.as_bytes().to_vec(),
        };
        collection.form().check(&bytes).ok().map(|()| Step::Key(bytes))
    }
}

#[pymethods]
impl Place {
    /// `struct`, `enum`, `sequence`, `map` or `set`.
    #[getter]
    fn kind(&self) -> PyResult<&'static str> {
        Ok(match (self.this().shape(), self.collection().map(|it| (it.key, it.value))) {
            (Shape::Struct { .. }, _) => "struct",
            (Shape::Enum { .. }, _) => "enum",
            (Shape::Collection(_), None) => {
                return Err(raise(
                    "Unsupported",
                    "this kind of collection is unknown: upgrade Perdure",
                ));
            }
            (_, Some((Some(_), Some(_)))) => "map",
            (_, Some((Some(_), None))) => "set",
            _ => "sequence",
        })
    }

    /// The ID of the object that its way starts in.
    #[getter]
    fn root(&self) -> String {
        self.root.id.to_string()
    }

    #[getter]
    fn type_name(&self) -> String {
        self.this().name()
    }

    /// The same for two places of one value.
    #[getter]
    fn identity(&self) -> (u64, u128, u64, String) {
        (self.root.source.identity, self.found.0.bits(), self.found.1, self.type_name())
    }

    /// The name of a struct or of an enum's variant, and those of its fields.
    fn fields(&self, py: Python<'_>) -> Outcome<(String, Vec<String>)> {
        self.read(py, |_, value| {
            let (name, fields) = value.fields()?.unwrap_or_default();
            Ok((name.into(), fields.iter().map(|field| field.name.clone()).collect()))
        })
    }

    fn length(&self, py: Python<'_>) -> Outcome<u64> {
        self.read(py, |_, value| match value.collection() {
            Some(collection) => Ok(collection.len(value.scope, value.at)?.min(value.scope.size())),
            None => Ok(value.items()?.map_or(0, |items| items.1)),
        })
    }

    fn keys<'py>(&self, py: Python<'py>) -> Outcome<Vec<Object<'py>>> {
        self.read(py, |_, value| {
            let Some((collection, of)) = value.collection().and_then(|it| Some((it, it.key?)))
            else {
                return Ok(Vec::new());
            };
            let entries = collection.entries(value.scope, value.at)?;
            entries
                .map(|entry| decode(py, value.scope, value.of.beside(of).shape(), entry?.key))
                .collect()
        })
    }

    /// The field, item or value for `key`, or else `default`.
    fn get<'py>(&self, key: &Object<'py>, default: Object<'py>) -> Outcome<Object<'py>> {
        self.read(key.py(), |reading, value| {
            let Some(step) = self.step_for(key) else { return Ok(default.clone()) };
            value.part(&step)?.map_or_else(
                || Ok(default.clone()),
                |part| self.wrap(key.py(), reading, part, Some(step)),
            )
        })
    }
}
