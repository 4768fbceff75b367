//! A type that a schema describes: recording it in an object, and freeing its values.

use super::{Item, catalog};
use crate::typed::describe::{read_tag, spec};
use crate::{Error, ErrorKind, PBytes, Persistent, Result};
use alloc::{format, string::String, sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicU16, Ordering::Relaxed};
use perdure_engine::{Editor, Scope};
use perdure_format::heap::TypeIndex;
use perdure_format::schema::{Field, Schema, Shape, TypeRef};
use spin::Once;

/// A type, with all that it holds or points to. Clones are cheap.
#[derive(Clone)]
pub struct Type(Arc<Described>);

struct Described {
    schema: Schema,
    parts: Vec<Known>,
}

#[derive(Default)]
struct Known {
    encoded: Once<Vec<u8>>,
    owns: Once<bool>,
    /// Where it was in the table of the last object that was asked: a guess for the next.
    last_index: AtomicU16,
}

/// One of the types in a [`Type`]'s schema.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    whole: &'a Described,
    at: TypeRef,
}

/// An allocation that waits to be freed: its type, offset, length and capacity.
type Pending<'a> = Vec<(Part<'a>, u64, u64, u64)>;

impl Type {
    /// The schema must be sound, as a decoded one is.
    pub fn new(schema: Schema) -> Self {
        let parts = schema.types.iter().map(|_| Known::default()).collect();
        Self(Arc::new(Described { schema, parts }))
    }

    pub fn of<T: Persistent>() -> Self {
        Self::new((spec::<T>().schema)())
    }

    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// The type itself.
    #[inline]
    pub fn root(&self) -> Part<'_> {
        self.part(0)
    }

    #[inline]
    pub fn part(&self, at: TypeRef) -> Part<'_> {
        Part { whole: &self.0, at }
    }
}

impl<'a> Part<'a> {
    #[inline]
    pub fn schema(self) -> &'a Schema {
        &self.whole.schema
    }

    /// Its place in the schema.
    #[inline]
    pub fn at(self) -> TypeRef {
        self.at
    }

    /// Another type of the same schema.
    #[inline]
    pub fn beside(self, at: TypeRef) -> Self {
        Self { at, ..self }
    }

    #[inline]
    pub fn shape(self) -> &'a Shape {
        &self.schema().get(self.at).shape
    }

    pub fn name(self) -> String {
        self.schema().name_of(self.at)
    }

    /// What a pointer, box, vector or array is of, or a collection's layout.
    #[inline]
    pub fn inner(self) -> Option<Self> {
        match *self.shape() {
            Shape::Pointer(inner)
            | Shape::Address(inner)
            | Shape::Box(inner)
            | Shape::Vec(inner)
            | Shape::Collection(inner)
            | Shape::Array(inner) => Some(self.beside(inner)),
            _ => None,
        }
    }

    /// The offset and type of a struct's field.
    pub fn field(self, name: &str) -> Option<(u64, Self)> {
        let Shape::Struct { fields, .. } = self.shape() else { return None };
        let field = fields.iter().find(|field| field.name == name)?;
        Some((field.offset, self.beside(field.of)))
    }

    fn known(self) -> &'a Known {
        &self.whole.parts[self.at as usize]
    }

    /// The schema that an object records for it.
    pub fn encoded(self) -> &'a [u8] {
        self.known().encoded.call_once(|| catalog::extract(self.schema(), self.at).encode())
    }

    /// Its place in the object's table, if it has one.
    pub fn find(self, scope: Scope<'_>) -> Result<Option<TypeIndex>> {
        let (count, guess) = (scope.type_count()? as u16, self.known().last_index.load(Relaxed));
        for index in [guess].into_iter().filter(|it| (1..=count).contains(it)).chain(1..=count) {
            if scope.schema_bytes(TypeIndex(index))? == self.encoded() {
                if index != guess {
                    self.known().last_index.store(index, Relaxed);
                }
                return Ok(Some(TypeIndex(index)));
            }
        }
        Ok(None)
    }

    /// The offset of the object's root, which must be of this type.
    pub fn root_in(self, scope: Scope<'_>) -> Result<u64> {
        let difference = match scope.root() {
            Some((root, of)) if scope.schema_bytes(of)? == self.encoded() => return Ok(root),
            Some((_, of)) => {
                scope.schema(of)?.difference(&catalog::extract(self.schema(), self.at))
            }
            None => "it has no root".into(),
        };
        let message = format!("object {:?} is of another type: {difference}", scope.id());
        Err(Error::new(ErrorKind::TypeMismatch, message))
    }

    /// Whether a value can own allocations. Recurses only by value, to a depth that schemas bound.
    pub fn owns(self) -> bool {
        let any = |fields: &[Field]| fields.iter().any(|field| self.beside(field.of).owns());
        *self.known().owns.call_once(|| match self.shape() {
            Shape::String | Shape::Bytes | Shape::Box(_) | Shape::Vec(_) => true,
            Shape::Collection(inner) | Shape::Array(inner) => self.beside(*inner).owns(),
            Shape::Struct { fields, .. } => any(fields),
            Shape::Enum { variants, .. } => variants.iter().any(|variant| any(&variant.fields)),
            _ => false,
        })
    }

    /// Frees an allocation of `count` values, and all that they own.
    pub fn free(self, editor: &mut Editor<'_>, offset: u64, count: u64) -> Result<()> {
        free_all(editor, Vec::from([(self, offset, count, count)]))
    }

    /// Frees what the value at `at` owns, and leaves zeros there.
    pub(super) fn clear(self, editor: &mut Editor<'_>, at: u64) -> Result<()> {
        self.free_contents(editor, at, 1)?;
        editor.write(at, self.bytes()).map(|bytes| bytes.fill(0))
    }

    /// Lists what the `count` values at `offset` own directly.
    fn list(self, scope: Scope<'_>, offset: u64, count: u64, out: &mut Pending<'a>) -> Result<()> {
        if self.owns() {
            scope.bytes(offset, count.saturating_mul(self.bytes()))?;
            (0..count).try_for_each(|at| self.list_one(scope, offset + at * self.bytes(), out))?;
        }
        Ok(())
    }

    fn list_one(self, scope: Scope<'_>, at: u64, out: &mut Pending<'a>) -> Result<()> {
        let (owned, fields) = match *self.shape() {
            Shape::String | Shape::Bytes => {
                let room = scope.get::<PBytes>(at)?.allocated();
                (room.map(|(offset, length)| (byte(), offset, length, length)), &[][..])
            }
            Shape::Box(item) => (Some((self.beside(item), scope.word(at)?, 1, 1)), &[][..]),
            Shape::Vec(item) => {
                let [items, length, capacity] = *scope.get(at)?;
                (Some((self.beside(item), items, length, capacity)), &[][..])
            }
            Shape::Collection(item) | Shape::Array(item) => {
                let item = self.beside(item);
                return item.list(scope, at, self.bytes() / item.bytes(), out);
            }
            Shape::Struct { ref fields, .. } => (None, &fields[..]),
            Shape::Enum { tag_bytes, ref variants, .. } => {
                let tag = read_tag(scope.bytes(at, tag_bytes.into())?);
                let variant = variants.iter().find(|variant| variant.tag == tag);
                (None, variant.map_or(&[][..], |variant| &variant.fields))
            }
            _ => (None, &[][..]),
        };
        out.extend(owned.filter(|(_, offset, _, capacity)| *offset != 0 && *capacity != 0));
        fields.iter().try_for_each(|it| self.beside(it.of).list(scope, at + it.offset, 1, out))
    }
}

fn byte() -> Part<'static> {
    static BYTE: Once<Type> = Once::new();
    BYTE.call_once(Type::of::<u8>).root()
}

/// An owner is freed before what it owns, so in a damaged object a cycle ends at the second visit.
fn free_all(editor: &mut Editor<'_>, mut pending: Pending<'_>) -> Result<()> {
    while let Some((item, offset, length, capacity)) = pending.pop() {
        let layout = item.layout(editor, capacity)?;
        editor.scope().check_allocated(offset, layout)?;
        item.list(editor.scope(), offset, length.min(capacity), &mut pending)?;
        editor.free(offset, layout)?;
    }
    Ok(())
}

impl Item for Part<'_> {
    #[inline]
    fn bytes(self) -> u64 {
        self.schema().get(self.at).bytes
    }

    #[inline]
    fn align(self) -> u64 {
        self.schema().get(self.at).align
    }

    fn record(self, editor: &mut Editor<'_>) -> Result<TypeIndex> {
        self.find(editor.scope())?.map_or_else(|| editor.add_schema(self.encoded()), Ok)
    }

    fn free_contents(self, editor: &mut Editor<'_>, offset: u64, count: u64) -> Result<()> {
        let mut pending = Vec::new();
        self.list(editor.scope(), offset, count, &mut pending)?;
        free_all(editor, pending)
    }
}
