//! An object's table of types, and its root.

use crate::{Editor, Error, ErrorKind, Layout, Result, Scope};
use alloc::{format, sync::Arc};
use core::any::TypeId;
use perdure_format::header::{ROOT, ROOT_TYPE, TYPE_COUNT, TYPES};
use perdure_format::heap::{TYPE_ENTRY_BYTES, TYPE_SCHEMA, TYPE_SCHEMA_BYTES, TypeIndex};
use perdure_format::schema::Schema;

/// A type as a program knows it. The schema is only made when the key is new to a session.
#[derive(Clone, Copy)]
pub struct TypeSpec {
    pub key: TypeId,
    pub schema: fn() -> Schema,
}

/// The table grows in powers of two, so its capacity need not be stored.
fn table_layout(count: usize) -> Layout {
    Layout::internal(count.next_power_of_two().max(4) as u64 * TYPE_ENTRY_BYTES)
}

impl<'t> Scope<'t> {
    #[inline]
    pub fn type_count(self) -> Result<usize> {
        let count = u16::try_from(self.header(TYPE_COUNT));
        count.map(usize::from).map_err(|_| self.damaged("its type table is too long"))
    }

    #[inline]
    pub(crate) fn type_entry(self, of: TypeIndex) -> Result<u64> {
        let number = u64::from(of.0);
        if number == 0 || number > self.header(TYPE_COUNT) || self.header(TYPES) > self.size() {
            return Err(self.damaged(format_args!("it has no type number {}", of.0)));
        }
        Ok(self.header(TYPES) + (number - 1) * TYPE_ENTRY_BYTES)
    }

    /// A recorded type, as it is encoded.
    pub fn schema_bytes(self, of: TypeIndex) -> Result<&'t [u8]> {
        let entry = self.type_entry(of)?;
        self.bytes(self.word(entry + TYPE_SCHEMA)?, self.word(entry + TYPE_SCHEMA_BYTES)?)
    }

    pub fn schema(self, of: TypeIndex) -> Result<Schema> {
        Schema::decode(self.schema_bytes(of)?)
            .ok_or_else(|| self.damaged(format_args!("its type number {} makes no sense", of.0)))
    }

    fn encoded(self, spec: TypeSpec) -> Arc<[u8]> {
        if let Some(known) = self.session.schemas.borrow().get(&spec.key) {
            return known.clone();
        }
        let encoded: Arc<[u8]> = (spec.schema)().encode().into();
        self.session.schemas.borrow_mut().insert(spec.key, encoded.clone());
        encoded
    }

    /// The type's place in this object's table, if it has one.
    #[inline]
    pub fn find_type(self, spec: TypeSpec) -> Result<Option<TypeIndex>> {
        let known = self.object.types.borrow().iter().find(|known| known.0 == spec.key).copied();
        known.map_or_else(|| self.search_types(spec), |known| Ok(Some(known.1)))
    }

    #[cold]
    fn search_types(self, spec: TypeSpec) -> Result<Option<TypeIndex>> {
        let wanted = self.encoded(spec);
        for of in (1..=self.type_count()?).map(|index| TypeIndex(index as u16)) {
            if self.schema_bytes(of)? == &*wanted {
                self.object.types.borrow_mut().push((spec.key, of));
                return Ok(Some(of));
            }
        }
        Ok(None)
    }

    /// The offset and type of the root value, if there is one.
    #[inline]
    pub fn root(self) -> Option<(u64, TypeIndex)> {
        let root = self.header(ROOT);
        (root != 0).then(|| (root, TypeIndex(self.header(ROOT_TYPE) as u16)))
    }

    /// The offset of the root value, if it is of this type.
    #[inline]
    pub fn root_if(self, spec: TypeSpec) -> Result<Option<u64>> {
        let Some((root, of)) = self.root() else { return Ok(None) };
        Ok((self.find_type(spec)? == Some(of)).then_some(root))
    }

    /// The offset of the root value, which must be of this type.
    #[inline]
    pub fn root_of(self, spec: TypeSpec) -> Result<u64> {
        self.root_if(spec)?.ok_or_else(|| self.mismatch(spec))
    }

    #[cold]
    fn mismatch(self, spec: TypeSpec) -> Error {
        let difference = match self.root().map(|(_, of)| self.schema(of)) {
            Some(Ok(stored)) => {
                let difference = stored.difference(&(spec.schema)());
                format!("{difference}; if the type has changed, declare how with `Store::migrate`")
            }
            Some(Err(damage)) => return damage,
            None => "it has no root".into(),
        };
        let message = format!("object {:?} is of another type: {difference}", self.id());
        Error::new(ErrorKind::TypeMismatch, message)
    }
}

impl Editor<'_> {
    /// The type's place in this object's table, to which it is added if need be.
    #[inline]
    pub fn record_type(&mut self, spec: TypeSpec) -> Result<TypeIndex> {
        self.scope().find_type(spec)?.map_or_else(|| self.add_type(spec), Ok)
    }

    #[cold]
    fn add_type(&mut self, spec: TypeSpec) -> Result<TypeIndex> {
        let index = self.add_schema(&self.scope().encoded(spec))?;
        self.scope().object.types.borrow_mut().push((spec.key, index));
        Ok(index)
    }

    /// Adds an encoded type that the table does not have yet.
    pub fn add_schema(&mut self, encoded: &[u8]) -> Result<TypeIndex> {
        let count = self.scope().type_count()?;
        let (Ok(index), Some(_)) = (u16::try_from(count + 1), Schema::decode(encoded)) else {
            let message = "an object holds 65,535 types at most, each nested 64 deep at most";
            return Err(Error::new(ErrorKind::TooLarge, message));
        };
        let mut table = self.scope().header(TYPES);
        if count == 0 || table_layout(count).bytes < table_layout(count + 1).bytes {
            let old = core::mem::replace(&mut table, self.allocate(table_layout(count + 1))?);
            self.copy_to_new(old, table, count as u64 * TYPE_ENTRY_BYTES)?;
            self.set_any(TYPES, table)?;
            if count != 0 {
                self.free(old, table_layout(count))?;
            }
        }
        let length = encoded.len() as u64;
        let schema = self.allocate(Layout::internal(length))?;
        self.fill(schema, length)?.copy_from_slice(encoded);
        self.set(table.saturating_add(count as u64 * TYPE_ENTRY_BYTES), &[schema, length, 0])?;
        self.set_any(TYPE_COUNT, index.into())?;
        Ok(TypeIndex(index))
    }

    pub fn set_root(&mut self, offset: u64, of: TypeIndex) -> Result<()> {
        self.set_any(ROOT, offset)?;
        self.set_any(ROOT_TYPE, of.0.into())
    }
}
