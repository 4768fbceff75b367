//! Finding room in a new object for each allocation of the old one that is carried over.

use super::plan::{Plan, Step, Stored};
use super::rows::{Row, Rows, Stack};
use super::walk::{Owned, Run};
use crate::{Error, ObjectId, Result, WriteTx};
use alloc::collections::{BTreeMap, btree_map::Entry};
use alloc::vec::Vec;
use perdure_engine::Layout;
use perdure_format::{heap::TypeIndex, schema::TypeRef};

/// An old object and its successor.
pub(super) struct Move {
    pub old: ObjectId,
    pub new: ObjectId,
    pub rows: Rows,
    /// The old object's type table.
    pub types: Vec<Stored>,
    /// The rows that are carried over, each above its owner.
    pub placed: Stack,
}

impl Row {
    pub fn run(self, plan: &Plan) -> Run {
        let conversion = self.conversion as usize;
        let (old_bytes, new_bytes) = plan.bytes(conversion);
        let (from, to) = (self.old + self.first * old_bytes, self.new + self.first * new_bytes);
        Run { conversion, from, to, count: self.length - self.first }
    }
}

impl Move {
    fn broken(&self, offset: u64) -> Error {
        let what = format_args!("the allocation at offset {offset} is not what its owner says");
        Error::damaged(self.old, what)
    }

    fn type_of(&self, row: Row) -> Result<Stored> {
        self.types.get(usize::from(row.old_type) - 1).copied().ok_or_else(|| self.broken(row.old))
    }

    /// The row of an allocation, which must have the type and size that its owner gives it.
    fn row_of(&self, tx: &WriteTx, plan: &Plan, owned: &Owned) -> Result<(u64, Row)> {
        let broken = || self.broken(owned.offset);
        let (index, row) = self.rows.around(tx, owned.offset)?.ok_or_else(broken)?;
        let of = |conversion: usize| plan.conversions[conversion].old;
        let is_sound = row.old == owned.offset
            && of(self.type_of(row)?.as_it_is) == of(owned.conversion)
            && owned.capacity <= row.old_bytes / plan.bytes(owned.conversion).0;
        is_sound.then_some((index, row)).ok_or_else(broken)
    }

    /// Notes each allocation's owner. What has none is the root, or was made for pointers.
    pub fn find_owners(&self, tx: &mut WriteTx, plan: &Plan) -> Result<()> {
        for index in 0..self.rows.count {
            let row = self.rows.get(tx, index)?;
            let conversion = self.type_of(row)?.as_it_is;
            if matches!(plan.conversions[conversion].step, Step::Copy) {
                continue;
            }
            let bytes = plan.bytes(conversion).0;
            for from in (0..row.old_bytes / bytes).map(|item| row.old + item * bytes) {
                // Spare room is zero, which need not be a valid value.
                if tx.session.scope(self.old)?.bytes(from, bytes)?.iter().all(|byte| *byte == 0) {
                    continue;
                }
                let item = Run { conversion, from, to: 0, count: 1 };
                plan.walk(tx, self.old, item, &mut |tx, part, _| {
                    let Some(owned) = plan.owned(tx.session.scope(self.old)?, part)? else {
                        return Ok(());
                    };
                    match self.row_of(tx, plan, &owned)? {
                        (index, row) if row.owner == 0 => {
                            self.rows.set(tx, index, Row { owner: part.from, ..row })
                        }
                        _ => Err(self.broken(owned.offset)),
                    }
                })?;
            }
        }
        Ok(())
    }

    /// Goes from the allocations that have no owner to all that their carried fields own, since
    /// only an owner knows whether what it owns is dropped or widened.
    pub fn place(&mut self, tx: &mut WriteTx, plan: &Plan) -> Result<()> {
        let (mut types, mut pending) = (BTreeMap::new(), Stack::default());
        let mut root = tx.session.scope(self.old)?.root();
        for index in 0..self.rows.count {
            let row = self.rows.get(tx, index)?;
            if row.owner != 0 {
                continue;
            }
            let conversion = self.type_of(row)?.renewed;
            let value = Owned { conversion, offset: row.old, first: 0, length: 1, capacity: 1 };
            let (new, of) = self.allocate(tx, plan, &value, &mut types, &mut pending)?;
            if root.take_if(|root| *root == (row.old, TypeIndex(row.old_type))).is_some() {
                tx.session.edit(self.new)?.set_root(new, of)?;
            }
            while let Some((index, row)) = self.rows.pop(tx, &mut pending)? {
                self.rows.push(tx, &mut self.placed, index, row)?;
                plan.walk(tx, self.old, row.run(plan), &mut |tx, part, _| {
                    let owned = plan.owned(tx.session.scope(self.old)?, part)?;
                    let Some(owned) = owned else { return Ok(()) };
                    let (new, _) = self.allocate(tx, plan, &owned, &mut types, &mut pending)?;
                    tx.session.edit(self.new)?.init(part.to, &new)
                })?;
            }
        }
        root.map_or(Ok(()), |(offset, _)| Err(self.broken(offset)))
    }

    fn allocate(
        &self,
        tx: &mut WriteTx,
        plan: &Plan,
        owned: &Owned,
        types: &mut BTreeMap<TypeRef, TypeIndex>,
        pending: &mut Stack,
    ) -> Result<(u64, TypeIndex)> {
        let (index, row) = self.row_of(tx, plan, owned)?;
        if row.new != 0 {
            return Err(self.broken(row.old));
        }
        let (mut editor, new) =
            (tx.session.edit(self.new)?, plan.conversions[owned.conversion].new);
        let of = match types.entry(new) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => *place.insert(editor.add_schema(&plan.schema(new).encode())?),
        };
        let item = plan.catalog.get(new);
        if item.align > perdure_engine::MAX_ALIGN as u64 {
            return Err(self.broken(row.old));
        }
        let bytes = owned.capacity.saturating_mul(item.bytes);
        let new = editor.allocate_zeroed(Layout { of, bytes, align: item.align })?;
        let Owned { first, length, .. } = *owned;
        let row = Row { new, first, length, conversion: owned.conversion as u32, ..row };
        self.rows.push(tx, pending, index, row).map(|()| (new, of))
    }
}
