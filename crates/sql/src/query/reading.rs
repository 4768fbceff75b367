//! Testing rows, and making the keys that they are sorted by.

use super::{ROWID, Rows, Shown, Test};
use crate::{Cell, Outcome};
use perdure::ReadTx;
use perdure::table::raw::{Part, Place};

/// A table and a walk over it, in a transaction.
pub struct Reading<'a, R: Rows> {
    pub table: &'a R,
    pub tx: &'a ReadTx,
    pub walk: &'a R::Walk,
}

impl<'a, R: Rows> Reading<'a, R> {
    #[inline(always)]
    pub fn cell<'j>(
        &'j self,
        place: Place,
        column: u32,
        json: &'j mut String,
    ) -> Outcome<Shown<'j>> {
        match column {
            ROWID => Ok(Cell::Int(place.rowid).into()),
            _ => self.table.cell(self.tx, self.walk, (place, column), json),
        }
    }

    /// Keeps the rows that pass every test.
    pub fn sift<'t>(
        &self,
        tests: impl IntoIterator<Item = &'t Test>,
        rows: &mut Vec<Place>,
        json: &mut String,
    ) -> Outcome {
        for test in tests {
            let mut kept = 0;
            for at in 0..rows.len() {
                let passes = test.passes(self.cell(rows[at], test.column, json)?.cell);
                rows[kept] = rows[at];
                kept += usize::from(passes);
            }
            rows.truncate(kept);
        }
        Ok(())
    }

    #[inline]
    pub fn key(
        &self,
        order: &[Part],
        place: Place,
        key: &mut Vec<u8>,
        json: &mut String,
    ) -> Outcome {
        for part in order {
            self.cell(place, part.column, json)?.cell.encode(*part, key);
        }
        Ok(())
    }
}
