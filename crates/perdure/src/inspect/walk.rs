//! One pass over every allocation of an object, which verifies it and notes where it points.
//!
//! The pass follows no pointer, so depth and cycles cost nothing. What a value owns is read once,
//! because a second [claim](Walk::claim) on it is damage.

use crate::Result;
use crate::collections::common::Allowance;
use alloc::{collections::BTreeMap, vec, vec::Vec};
use perdure_engine::{Allocation, Foreign, Layout, Scope, Survey};
use perdure_format::RawPointer;
use perdure_format::fot::{BUCKET_BYTES, ENTRY_BYTES};
use perdure_format::header::{FOT, FOT_CAPACITY, ROOT_TYPE, TYPES};
use perdure_format::heap::*;
use perdure_format::schema::{Field, Schema, Shape};

/// The pointers that go through one entry of the foreign object table.
#[derive(Clone, Copy, Default)]
pub(crate) struct Use {
    pub pointers: u64,
    /// Where the furthest of their targets ends.
    pub end: u64,
}

pub(crate) struct Walk<'s, 't> {
    pub scope: Scope<'t>,
    pub heap: &'s Heap<'t>,
    /// One bit for each word of the object, set where an allocation with an owner starts.
    claimed: Vec<u64>,
    pub allowance: Allowance,
    pub found: Found,
    /// Where native pointers may lead, if they are to be verified.
    pub layout: Option<crate::native::Layout>,
}

/// What an object says about others.
#[derive(Default)]
pub(crate) struct Found {
    pub uses: BTreeMap<u64, Use>,
    /// The table index and offset of each document link by ID into another object.
    pub links: Vec<(u64, u64)>,
    /// If asked for: the offset of each typed pointer, box, vector and string, and where it leads.
    pub references: Option<Vec<(u64, RawPointer)>>,
}

/// An object's allocations, and their types.
pub(crate) struct Heap<'t> {
    pub scope: Scope<'t>,
    pub survey: Survey<'t>,
    pub foreigners: Vec<(Foreign<'t>, bool)>,
    pub schemas: Vec<Schema>,
}

impl<'t> Heap<'t> {
    pub fn read(scope: Scope<'t>) -> Result<Self> {
        let (survey, foreigners) = (scope.survey()?, scope.foreigners()?);
        let mut heap = Self { scope, survey, foreigners, schemas: Vec::new() };
        let mut room_bytes = scope.size();
        for index in 0..scope.type_count()? as u64 {
            let entry = scope.header(TYPES).saturating_add(index * TYPE_ENTRY_BYTES);
            let bytes = scope.word(entry.saturating_add(TYPE_SCHEMA_BYTES))?;
            room_bytes =
                room_bytes.checked_sub(bytes).ok_or_else(|| scope.damaged("its types overlap"))?;
            heap.schemas.push(for_walking(scope.schema(TypeIndex(index as u16 + 1))?));
        }
        Ok(heap)
    }

    /// `None` for the object's own tables.
    pub fn schema(&self, of: TypeIndex) -> Option<&Schema> {
        self.schemas.get(usize::from(of.0).checked_sub(1)?)
    }

    pub fn allocation_at(&self, offset: u64) -> Result<Allocation> {
        let found = self.survey.allocation_around(offset).filter(|found| found.offset == offset);
        found.ok_or_else(|| {
            self.scope.damaged(format_args!("offset {offset} is in use, but not allocated"))
        })
    }
}

/// Leaves a value no more parts than bytes, and puts variants in the order of their tags.
fn for_walking(mut schema: Schema) -> Schema {
    let is_sized: Vec<bool> = schema.types.iter().map(|of| of.bytes != 0).collect();
    let prune = |fields: &mut Vec<Field>| fields.retain(|field| is_sized[field.of as usize]);
    // A map's node keeps its few fields, by which it is known.
    let is_node = |name: &str, fields: &[Field]| name.ends_with("MapNode") && fields.len() <= 5;
    for of in &mut schema.types {
        match &mut of.shape {
            Shape::Struct { name, fields } if !is_node(name, fields) => prune(fields),
            Shape::Enum { variants, .. } => {
                variants.sort_by_key(|variant| variant.tag);
                variants.iter_mut().for_each(|variant| prune(&mut variant.fields));
            }
            _ => {}
        }
    }
    schema
}

impl<'s, 't> Walk<'s, 't> {
    pub fn new(heap: &'s Heap<'t>) -> Self {
        let (scope, bytes) = (heap.scope, heap.scope.size() as usize);
        let (claimed, found) = (vec![0; bytes.div_ceil(512)], Found::default());
        Self { scope, heap, claimed, allowance: Allowance::of(scope), found, layout: None }
    }

    pub fn run(&mut self) -> Result<()> {
        self.scope.verify_foreigners()?;
        self.own_tables()?;
        if let Some((root, of)) = self.scope.root() {
            let is_whole = self.scope.header(ROOT_TYPE) == u64::from(of.0);
            let schema = self.heap.schema(of).filter(|_| is_whole);
            let schema = schema.ok_or_else(|| self.scope.damaged("its root has no type"))?;
            self.claim(root, of, schema.get(0).bytes)?;
        }
        self.typed_values()?;
        self.document()
    }

    fn own_tables(&mut self) -> Result<()> {
        let (scope, internal) = (self.scope, TypeIndex::INTERNAL);
        if let capacity @ 1.. = scope.header(FOT_CAPACITY) {
            self.claim(scope.header(FOT), internal, capacity * (ENTRY_BYTES + BUCKET_BYTES))?;
        }
        let (table, count) = (scope.header(TYPES), self.heap.schemas.len() as u64);
        if count != 0 {
            self.claim(table, internal, count.next_power_of_two().max(4) * TYPE_ENTRY_BYTES)?;
        }
        for entry in (0..count).map(|index| table + index * TYPE_ENTRY_BYTES) {
            let bytes = scope.word(entry + TYPE_SCHEMA_BYTES)?;
            self.claim(scope.word(entry + TYPE_SCHEMA)?, internal, bytes)?;
            if let lists @ 1.. = scope.word(entry + TYPE_SLAB_LISTS)? {
                self.claim(lists, internal, SLAB_LISTS_BYTES)?;
            }
        }
        Ok(())
    }

    /// Notes that something owns the allocation at `offset`, which must have this type and size.
    pub fn claim(&mut self, offset: u64, of: TypeIndex, bytes: u64) -> Result<()> {
        let found = self.heap.allocation_at(offset)?;
        let why = if found.of != of
            || bytes > found.bytes
            || self.scope.check_allocated(offset, Layout { of, bytes, align: 8 }).is_err()
        {
            "is not of the type or size that its owner says"
        } else if self.is_claimed(offset) {
            "has two owners"
        } else {
            self.claimed[offset as usize / 512] |= 1 << (offset / 8 % 64);
            return Ok(());
        };
        Err(self.scope.damaged(format_args!("the allocation at offset {offset} {why}")))
    }

    pub fn is_claimed(&self, offset: u64) -> bool {
        self.claimed[offset as usize / 512] >> (offset / 8 % 64) & 1 != 0
    }

    /// Notes a pointer to `bytes` bytes, and says what it goes through, unless it stays within the
    /// object. Where it leads in another object is for the caller to verify.
    pub fn pointer(&mut self, pointer: RawPointer, bytes: u64) -> Result<Option<Foreign<'t>>> {
        let (index, offset) = (pointer.index(), pointer.offset());
        // The size of a root is no concern of a pointer that finds it by its type.
        let bytes = if offset == 0 { 0 } else { bytes };
        let entry = index.checked_sub(1).map(|at| self.heap.foreigners.get(at as usize));
        let foreign = match entry {
            None => None,
            Some(Some((Foreign::Dependent(_) | Foreign::Free, _)) | None) => {
                let what = format_args!("a pointer uses table entry {index}, which is no target");
                return Err(self.scope.damaged(what));
            }
            Some(Some(&(foreign, _))) => {
                let used = self.found.uses.entry(index).or_default();
                *used = Use { pointers: used.pointers + 1, end: used.end.max(offset + bytes) };
                Some(foreign).filter(|foreign| *foreign != Foreign::Id(self.scope.id()))
            }
        };
        let fits = |around: Allocation| {
            around.of != TypeIndex::INTERNAL && offset + bytes <= around.offset + around.bytes
        };
        let is_to_root = index != 0 && offset == 0;
        if foreign.is_none()
            && !is_to_root
            && !self.heap.survey.allocation_around(offset).is_some_and(fits)
        {
            let what = format_args!("a pointer leads to offset {offset}, where no value is");
            return Err(self.scope.damaged(what));
        }
        Ok(foreign)
    }
}
