//! What a migration's closure sees of the value that it replaces.

use super::{catalog::is_laid_out_like, declare::schema_of};
use super::{fields::Record, rebuild::Rebuild, refusal, walk::Run};
use crate::{Error, ErrorKind, Handle, ObjectId, Persistent, ReadTx, Result};
use alloc::{collections::BTreeMap, format};
use core::{any::TypeId, cell::RefCell, fmt};
use perdure_format::schema::{Field, TypeRef};

/// Whether each Rust type is laid out like each recorded one, as far as closures have asked.
pub(super) type Likenesses = RefCell<BTreeMap<(TypeId, TypeRef), bool>>;

/// A stored value in its old layout, as the closure of [`fill`](crate::Migration::fill) gets it.
///
/// It is read through types that declare that layout. Their fields must have the stored names,
/// while the types themselves may be called anything.
pub struct OldValue<'m> {
    pub(super) rebuild: &'m Rebuild,
    pub(super) object: ObjectId,
    pub(super) part: Run,
    pub(super) record: &'m Record,
}

impl OldValue<'_> {
    /// The place of a field of the struct, or of the variant that the enum has.
    pub fn field<T: Persistent>(&self, name: &str) -> Result<Handle<T>> {
        let field = self.stored_field(name)?;
        if !self.is::<T>(field.of) {
            let (owner, stored) = (self.name(), self.rebuild.plan.catalog.name_of(field.of));
            let asked = core::any::type_name::<T>();
            return Err(refusal(format!(
                "field `{name}` of `{owner}` is stored as `{stored}`, not `{asked}`"
            )));
        }
        Ok(Handle::new(self.object, self.part.from + field.offset, false))
    }

    /// The place of the whole value.
    pub fn whole<T: Persistent>(&self) -> Result<Handle<T>> {
        if !self.is::<T>(self.of()) {
            let (stored, asked) = (self.name(), core::any::type_name::<T>());
            return Err(refusal(format!("the stored `{stored}` is not laid out like `{asked}`")));
        }
        Ok(Handle::new(self.object, self.part.from, false))
    }

    /// Where any old value is after the migration, which is where a new pointer must lead.
    pub fn moved<T: Persistent, U: Persistent>(
        &self,
        tx: &ReadTx,
        old: Handle<T>,
    ) -> Result<Handle<U>> {
        let (bytes, is_target) = (size_of::<T>() as u64, |of| self.is::<T>(of));
        let (object, offset, of) = self.locate(tx, old.object, old.offset, bytes, &is_target)?;
        if !of.map_or(TypeId::of::<T>() == TypeId::of::<U>(), |of| self.is::<U>(of)) {
            let asked = core::any::type_name::<U>();
            return Err(refusal(format!("the value at {old:?} does not become a `{asked}`")));
        }
        Ok(Handle::new(object, offset, old.read_only))
    }

    pub(super) fn stored_field(&self, name: &str) -> Result<&Field> {
        let found = self.record.old_fields.iter().find(|field| field.name == name);
        found.ok_or_else(|| refusal(format!("the stored `{}` has no field `{name}`", self.name())))
    }

    /// An old value's new object and offset, and its new type if it has moved.
    pub(super) fn locate(
        &self,
        tx: &ReadTx,
        object: ObjectId,
        offset: u64,
        bytes: u64,
        is_target: &dyn Fn(TypeRef) -> bool,
    ) -> Result<(ObjectId, u64, Option<TypeRef>)> {
        let Some(moved) = self.rebuild.moves.get(&object) else {
            return Ok((object, offset, None));
        };
        let found = self.rebuild.locate(tx, moved, offset, bytes, is_target)?;
        let stale = || Error::new(ErrorKind::Stale, format!("no value is at {object:?}@{offset}"));
        found.map(|found| (moved.new, found.offset, found.of)).ok_or_else(stale)
    }

    pub(super) fn of(&self) -> TypeRef {
        self.rebuild.plan.conversions[self.part.conversion].old
    }

    fn name(&self) -> alloc::string::String {
        self.rebuild.plan.catalog.name_of(self.of())
    }

    fn is<T: Persistent>(&self, of: TypeRef) -> bool {
        let Rebuild { plan, likenesses, .. } = self.rebuild;
        let compare = || is_laid_out_like(&plan.catalog, of, &schema_of::<T>());
        *likenesses.borrow_mut().entry((TypeId::of::<T>(), of)).or_insert_with(compare)
    }
}

impl fmt::Debug for OldValue<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "OldValue({} at {:?}@{})", self.name(), self.object, self.part.from)
    }
}
