//! Reading the values of Rust and C by their recorded types.
//!
//! They have no generation to tell a value from its successor in the same bytes. So a place keeps
//! its way from the root, and goes it again in each transaction.

use crate::document::Document;
use crate::failure::{Outcome, raise};
use crate::source::Reading;
use perdure::dynamic::{self, Collection, Item, KeyForm, Part, Type, session};
use perdure::{Error, ErrorKind, ObjectId, PBytes};
use perdure_engine::Scope;
use perdure_format::RawPointer;
use perdure_format::schema::{Field, Shape, TypeRef};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use std::sync::Arc;

/// A longer way is not kept, so such a place lasts only for its transaction.
const MAX_STEPS: usize = 1000;

type Object<'py> = Bound<'py, PyAny>;

enum Step {
    Field(String),
    Index(u64),
    Key(Vec<u8>),
}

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

#[derive(Clone, Copy)]
struct Value<'a, 't> {
    scope: Scope<'t>,
    at: u64,
    of: Part<'a>,
}

fn unsigned(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |sum, byte| sum << 8 | u128::from(*byte))
}

/// The object for the bytes of a number, a char or a string.
fn decode<'py>(
    py: Python<'py>,
    scope: Scope<'_>,
    shape: &Shape,
    bytes: &[u8],
) -> Outcome<Object<'py>> {
    let (broken, spare) =
        (|| scope.damaged("a string or char is not Unicode"), 128 - 8 * bytes.len().clamp(1, 16));
    Ok(match shape {
        Shape::Unit => Ok(py.None().into_bound(py)),
        Shape::Bool => (bytes != [0]).into_bound_py_any(py),
        Shape::Char => {
            char::from_u32(unsigned(bytes) as u32).ok_or_else(broken)?.into_bound_py_any(py)
        }
        Shape::Unsigned | Shape::Address(_) => unsigned(bytes).into_bound_py_any(py),
        Shape::Signed => ((unsigned(bytes) << spare) as i128 >> spare).into_bound_py_any(py),
        Shape::Float if bytes.len() == 4 => {
            f32::from_bits(unsigned(bytes) as u32).into_bound_py_any(py)
        }
        Shape::Float => f64::from_bits(unsigned(bytes) as u64).into_bound_py_any(py),
        Shape::String => str::from_utf8(bytes).map_err(|_| broken())?.into_bound_py_any(py),
        _ => Ok(PyBytes::new(py, bytes).into_any()),
    }?)
}

impl<'a, 't> Value<'a, 't> {
    fn beside(self, at: u64, of: TypeRef) -> Self {
        Self { at, of: self.of.beside(of), ..self }
    }

    /// What boxes and pointers lead to. `None` if one is empty.
    fn followed(mut self) -> perdure::Result<Option<Self>> {
        for _ in 0..MAX_STEPS {
            let (&Shape::Box(to) | &Shape::Pointer(to)) = self.of.shape() else {
                return self.scope.bytes(self.at, self.of.bytes()).map(|_| Some(self));
            };
            let (word, of) = (self.scope.word(self.at)?, self.of.beside(to));
            self = match dynamic::resolve(self.scope, RawPointer(word))? {
                _ if word == 0 => return Ok(None),
                (scope, 0) => Self { scope, at: of.root_in(scope)?, of },
                (scope, at) => Self { scope, at, of },
            };
        }
        Err(self.scope.damaged("its pointers run in a circle"))
    }

    /// The first item, number and type of a vector's or an array's items.
    fn items(self) -> perdure::Result<Option<(u64, u64, Part<'a>)>> {
        let (first, count, item) = match (self.of.shape(), self.of.inner()) {
            (Shape::Vec(_), Some(item)) => {
                (self.scope.word(self.at)?, self.scope.word(self.at + 8)?, item)
            }
            (Shape::Array(_), Some(item)) => (self.at, self.of.bytes() / item.bytes(), item),
            _ => return Ok(None),
        };
        let fits = first.saturating_add(count.saturating_mul(item.bytes())) <= self.scope.size();
        if fits {
            Ok(Some((first, count, item)))
        } else {
            Err(self.scope.damaged("a vector is too long"))
        }
    }

    /// A struct's name and fields, or those of the variant that an enum has.
    fn fields(self) -> perdure::Result<Option<(&'a str, &'a [Field])>> {
        Ok(match self.of.shape() {
            Shape::Struct { name, fields } => Some((name, fields)),
            Shape::Enum { tag_bytes, variants, .. } => {
                let tag = unsigned(self.scope.bytes(self.at, (*tag_bytes).into())?) as u64;
                let variant = variants.iter().find(|variant| variant.tag == tag);
                let variant =
                    variant.ok_or_else(|| self.scope.damaged("an enum has no variant"))?;
                Some((&variant.name, &variant.fields))
            }
            _ => None,
        })
    }

    fn collection(self) -> Option<Collection> {
        Collection::of(self.of.schema(), self.of.at())
    }

    /// `None` if there is no such part. A set's member is the set itself.
    fn part(self, step: &Step) -> perdure::Result<Option<Self>> {
        let in_collection = |key: &[u8]| {
            let Some(collection) = self.collection() else { return Ok(None) };
            let found = collection.get(self.scope, self.at, key)?;
            Ok(found.map(|at| collection.value.map_or(self, |of| self.beside(at, of))))
        };
        match (step, self.items()?) {
            (Step::Field(name), _) => {
                let field = self
                    .fields()?
                    .and_then(|(_, fields)| fields.iter().find(|it| it.name == *name));
                Ok(field.map(|field| self.beside(self.at + field.offset, field.of)))
            }
            (&Step::Index(index), Some((first, count, item))) => {
                Ok((index < count).then(|| self.beside(first + index * item.bytes(), item.at())))
            }
            (Step::Index(index), None) => in_collection(&index.to_le_bytes()),
            (Step::Key(key), _) => in_collection(key),
        }
    }

    /// The object for a value that has no parts worth a place. Vectors of bytes are such.
    fn scalar<'py>(self, py: Python<'py>) -> Outcome<Option<Object<'py>>> {
        let bytes = match (self.of.shape(), self.items()?) {
            (Shape::Struct { .. } | Shape::Enum { .. } | Shape::Collection(_), _) => {
                return Ok(None);
            }
            (_, Some((first, count, item)))
                if *item.shape() == Shape::Unsigned && item.bytes() == 1 =>
            {
                self.scope.bytes(first, count)?
            }
            (_, Some(_)) => return Ok(None),
            (Shape::String | Shape::Bytes, _) => {
                self.scope.get::<PBytes>(self.at).and(KeyForm::Bytes.read(self.scope, self.at))?
            }
            _ => self.scope.bytes(self.at, self.of.bytes())?,
        };
        decode(py, self.scope, self.of.shape(), bytes).map(Some)
    }

    fn place(self) -> (ObjectId, u64, TypeRef) {
        (self.scope.id(), self.at, self.of.at())
    }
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
        self.root.source.read(py, None, |reading| body(reading, self.find(reading)?))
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
