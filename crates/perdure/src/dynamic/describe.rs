//! Describing types step by step, to the same schema bytes that the derive gives.

use super::{Type, catalog};
use crate::typed::describe::spec;
use crate::{Error, ErrorKind, Persistent, Result};
use alloc::{collections::BTreeMap, vec::Vec};
use perdure_engine::MAX_ALIGN;
use perdure_format::schema::{self, Schema, Shape, TypeRef};

/// Stands for the `N`th argument of [`Describer::generic`].
#[derive(Persistent)]
#[repr(C)]
pub struct Parameter<const N: usize>([[u8; N]; 1], u8);

/// Types in the making, which may refer to each other in any order.
#[derive(Clone)]
pub struct Describer(Schema);

impl Default for Describer {
    fn default() -> Self {
        Self(Schema { types: Vec::new() })
    }
}

impl Describer {
    /// The types that `of` refers to must be here. A struct that refers to itself is added with
    /// its size and no fields, and gets them through [`shape`](Self::shape).
    pub fn add(&mut self, of: schema::Type) -> TypeRef {
        self.0.types.push(of);
        self.0.types.len() as TypeRef - 1
    }

    pub fn get(&self, at: TypeRef) -> &schema::Type {
        self.0.get(at)
    }

    pub fn shape(&mut self, at: TypeRef) -> &mut Shape {
        &mut self.0.types[at as usize].shape
    }

    pub fn import(&mut self, of: &Type) -> TypeRef {
        catalog::append(&mut self.0, of.schema())
    }

    /// The Rust type `T`, with `arguments` in the place of its [`Parameter`]s.
    pub fn generic<T: Persistent>(&mut self, arguments: &[TypeRef]) -> TypeRef {
        let first = catalog::append(&mut self.0, &(spec::<T>().schema)());
        let argument = |at: TypeRef| {
            let of = self.0.get(at);
            let is_parameter = catalog::type_name(of) == Some("Parameter");
            Some((at, *arguments.get(of.bytes as usize - 1).filter(|_| is_parameter)?))
        };
        let added = (first..self.0.types.len() as TypeRef).filter(|at| self.0.get(*at).bytes != 0);
        let replaced: BTreeMap<_, _> = added.filter_map(argument).collect();
        catalog::renew(&mut self.0, &replaced)[first as usize]
    }

    /// [`generic`](Self::generic), of types that are finished.
    pub fn instance<T: Persistent>(arguments: &[&Type]) -> Result<Type> {
        let mut describer = Self::default();
        let arguments: Vec<_> = arguments.iter().map(|of| describer.import(of)).collect();
        let instance = describer.generic::<T>(&arguments);
        describer.finish(instance)
    }

    pub fn finish(&self, at: TypeRef) -> Result<Type> {
        let mut schema = catalog::extract(&self.0, at);
        let is_aligned =
            |of: &schema::Type| of.align <= MAX_ALIGN as u64 && of.bytes.is_multiple_of(of.align);
        if !schema.is_sound() || schema.get(0).bytes == 0 || !schema.types.iter().all(is_aligned) {
            let message = "a type needs a size, an alignment of at most 64 that divides it, fields \
                           that lie inside it in order and apart, and at most 64 levels of nesting";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        catalog::unify(&mut schema);
        Ok(Type::new(catalog::extract(&schema, 0)))
    }
}
