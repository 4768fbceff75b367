//! A typed value within one transaction, and the steps from it to its parts.

use super::{MAX_STEPS, Object};
use crate::failure::Outcome;
use perdure::dynamic::{self, Collection, Item, KeyForm, Part};
use perdure::{ObjectId, PBytes};
use perdure_engine::Scope;
use perdure_format::RawPointer;
use perdure_format::schema::{Field, Shape, TypeRef};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

pub enum Step {
    Field(String),
    Index(u64),
    Key(Vec<u8>),
}

#[derive(Clone, Copy)]
pub struct Value<'a, 't> {
    pub scope: Scope<'t>,
    pub at: u64,
    pub of: Part<'a>,
}

fn unsigned(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |sum, byte| sum << 8 | u128::from(*byte))
}

/// The object for the bytes of a number, a char or a string.
pub fn decode<'py>(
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
    pub fn followed(mut self) -> perdure::Result<Option<Self>> {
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
    pub fn items(self) -> perdure::Result<Option<(u64, u64, Part<'a>)>> {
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
    pub fn fields(self) -> perdure::Result<Option<(&'a str, &'a [Field])>> {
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

    pub fn collection(self) -> Option<Collection> {
        Collection::of(self.of.schema(), self.of.at())
    }

    /// `None` if there is no such part. A set's member is the set itself.
    pub fn part(self, step: &Step) -> perdure::Result<Option<Self>> {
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
    pub fn scalar<'py>(self, py: Python<'py>) -> Outcome<Option<Object<'py>>> {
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

    pub fn place(self) -> (ObjectId, u64, TypeRef) {
        (self.scope.id(), self.at, self.of.at())
    }
}
