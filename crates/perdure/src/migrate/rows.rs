//! Where each allocation of an old object goes. There may be more of them than memory holds, so
//! the table lies in a scratch object, which is deleted before the commit.

use crate::{ObjectId, ReadTx, Result, WriteTx};
use alloc::vec::Vec;
use perdure_derive::Stored;
use perdure_engine::{Layout, Scope};
use perdure_format::header::{HEAP_START, TOP};
use perdure_format::heap::*;

const ROW_BYTES: u64 = size_of::<Row>() as u64;

#[derive(Stored, Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Row {
    pub old: u64,
    pub old_bytes: u64,
    /// The offset of the box, vector or string that owns it, or 0.
    pub owner: u64,
    /// 0 unless it is carried over.
    pub new: u64,
    /// The values from `first` up to `length` are in use.
    pub first: u64,
    pub length: u64,
    /// The next row in the [`Stack`] that it is in.
    pub below: u64,
    pub conversion: u32,
    pub old_type: u16,
}

/// One object's rows, in the order of their old offsets.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    scratch: ObjectId,
    offset: u64,
    pub count: u64,
}

/// The top row's index plus one, or 0 if there is none.
#[derive(Clone, Copy, Default)]
pub(super) struct Stack(u64);

impl Rows {
    pub fn list(tx: &mut WriteTx, old: ObjectId, scratch: ObjectId) -> Result<Self> {
        let mut count = 0;
        for_each_allocation(tx, old, |_, _| {
            count += 1;
            Ok(())
        })?;
        let layout = Layout { of: TypeIndex::INTERNAL, bytes: count * ROW_BYTES, align: 8 };
        let mut rows =
            Self { scratch, offset: tx.session.edit(scratch)?.allocate(layout)?, count: 0 };
        for_each_allocation(tx, old, |tx, row| {
            rows.count += 1;
            rows.set(tx, rows.count - 1, row)
        })?;
        Ok(rows)
    }

    pub fn get(self, tx: &ReadTx, index: u64) -> Result<Row> {
        tx.session.scope(self.scratch)?.get(self.offset + index * ROW_BYTES).copied()
    }

    pub fn set(self, tx: &mut WriteTx, index: u64, row: Row) -> Result<()> {
        tx.session.edit(self.scratch)?.init(self.offset + index * ROW_BYTES, &row)
    }

    /// The allocation that an old offset lies in, and its index.
    pub fn around(self, tx: &ReadTx, offset: u64) -> Result<Option<(u64, Row)>> {
        let rows = tx.session.scope(self.scratch)?.slice::<Row>(self.offset, self.count)?;
        let index = rows.partition_point(|row| row.old + row.old_bytes <= offset);
        Ok(rows.get(index).filter(|row| row.old <= offset).map(|row| (index as u64, *row)))
    }

    pub fn push(self, tx: &mut WriteTx, stack: &mut Stack, index: u64, row: Row) -> Result<()> {
        let below = core::mem::replace(&mut stack.0, index + 1);
        self.set(tx, index, Row { below, ..row })
    }

    pub fn pop(self, tx: &ReadTx, stack: &mut Stack) -> Result<Option<(u64, Row)>> {
        let Some(index) = stack.0.checked_sub(1) else { return Ok(None) };
        let row = self.get(tx, index)?;
        stack.0 = row.below;
        Ok(Some((index, row)))
    }
}

/// Unlike a survey, this holds only one extent in memory.
fn for_each_allocation(
    tx: &mut WriteTx,
    id: ObjectId,
    mut visit: impl FnMut(&mut WriteTx, Row) -> Result<()>,
) -> Result<()> {
    let (mut offset, mut rows) = (HEAP_START, Vec::new());
    while offset < tx.session.scope(id)?.header(TOP) {
        offset = read_extent(tx.session.scope(id)?, offset, &mut rows)?;
        rows.drain(..).try_for_each(|row| visit(tx, row))?;
    }
    Ok(())
}

/// Lists an extent's typed allocations, and says where it ends.
fn read_extent(scope: Scope<'_>, offset: u64, rows: &mut Vec<Row>) -> Result<u64> {
    let broken = || scope.damaged(format_args!("its heap is broken at offset {offset}"));
    let extent = Extent::decode(offset, *scope.get(offset)?, scope.seed()).ok_or_else(broken)?;
    scope.bytes(offset, extent.bytes)?;
    let old_type = extent.type_index.0;
    let row =
        |within, old_bytes| Row { old: offset + within, old_bytes, old_type, ..Row::default() };
    match extent.kind {
        _ if extent.type_index == TypeIndex::INTERNAL => {}
        ExtentKind::Free => {}
        ExtentKind::Run => {
            let id = scope.id();
            let why =
                alloc::format!("object {id:?} is part of a pool: copy its values into a new one");
            return Err(super::refusal(why));
        }
        ExtentKind::Value => {
            rows.push(row(EXTENT_HEADER_BYTES, extent.bytes - EXTENT_HEADER_BYTES))
        }
        ExtentKind::Slab => {
            let bytes = scope.word(offset + SLAB_SLOT_BYTES)?;
            if !(8..=MAX_SLOT_BYTES).contains(&bytes) || extent.bytes < SLAB_BYTES {
                return Err(broken());
            }
            for slot in 0..slots_per_slab(bytes) {
                if scope.word(offset + SLAB_BITMAP + slot / 64 * 8)? >> (slot % 64) & 1 != 0 {
                    rows.push(row(SLAB_SLOTS + slot * bytes, bytes));
                }
            }
        }
    }
    Ok(extent.end())
}
