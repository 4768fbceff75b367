//! What `check` asks of a table beyond its types: whole rows, and indexes that agree with them.

use super::raw::{Opened, Place};
use crate::Result;
use crate::typed::describe::spec;
use alloc::vec::Vec;
use perdure_engine::{Layout, Scope};

/// Passes any object that is no table.
pub(crate) fn verify(scope: Scope<'_>) -> Result<()> {
    let Some(table) = Opened::of(scope)? else { return Ok(()) };
    let (definition, vitals) = (table.definition(scope)?, table.vitals(scope)?);
    for number in 0..definition.indexes.len() {
        if table.index(scope, number)?.entries.len() as u64 != vitals.rows {
            return Err(scope.damaged("an index has more or fewer keys than its table has rows"));
        }
    }
    let (byte_type, mut key) = (scope.find_type(spec::<u8>())?, Vec::new());
    for entry in table.stored(scope)?.at(|it| &it.rows) {
        let (&rowid, pointer) = entry?;
        let at = scope.word(pointer.place())?;
        let record = table.record(scope, at)?;
        let bytes = record.bytes().len().next_multiple_of(8) as u64;
        let is_allocated = |of| scope.check_allocated(at, Layout { of, bytes, align: 1 }).is_ok();
        let is_sound = |column| {
            let cell = record.cell(column);
            cell.is_ok_and(|it| it.numeral().is_none() || vitals.may_have_numerals(column))
        };
        if !byte_type.is_some_and(is_allocated)
            || record.rowid() != rowid
            || !(0..table.columns).all(is_sound)
        {
            return Err(scope.damaged(format_args!("its row {rowid} makes no sense")));
        }
        for (number, index) in definition.indexes.iter().enumerate() {
            record.key(index, &mut key)?;
            if table.find(scope, Some(number), &key)? != Some(Place { rowid, at }) {
                return Err(scope.damaged(format_args!("an index lacks its row {rowid}")));
            }
        }
    }
    Ok(())
}
