//! An index that lasts for one statement. SQLite makes such for its own tables but not for virtual
//! ones, whose joins would otherwise take the product of their sizes.

use super::Test;
use crate::{Cell, Outcome};
use perdure::table::raw::{Collation, Part, Place, ordered_bits};
use std::cell::RefCell;
use std::hash::{BuildHasher, RandomState};

/// Building one costs about this many scans.
const SCANS_BEFORE: u32 = 3;
/// A number and its text, which has 15 digits, lie within this many floats of each other.
const ROUNDING: u64 = 64;

/// Gives each row's cell to a function.
pub type Filler<'a> = &'a mut dyn FnMut(&mut dyn FnMut(Cell<'_>, Place)) -> Outcome;

/// A table's identity, and its version.
type Version = ([u64; 3], u64);

/// Kept while the table has a cursor.
#[derive(Default)]
pub struct Lookups {
    cursors: std::cell::Cell<usize>,
    all: RefCell<Vec<Lookup>>,
    hasher: RandomState,
}

struct Lookup {
    by: (u32, Collation),
    version: Version,
    scans: u32,
    rows: Vec<(u64, Place)>,
}

impl Lookups {
    pub fn open(&self) {
        self.cursors.set(self.cursors.get() + 1);
    }

    pub fn close(&self) {
        if self.cursors.replace(self.cursors.get() - 1) == 1 {
            self.all.borrow_mut().clear();
        }
    }

    /// Cells that any affinity could make equal get keys that are close.
    fn key(&self, cell: Cell<'_>, collation: Collation, room: &mut Vec<u8>) -> u64 {
        match (cell, cell.numeral()) {
            (Cell::Int(number), _) => ordered_bits(number as f64),
            (Cell::Float(number), _) | (_, Some(number)) => ordered_bits(number),
            _ => {
                room.clear();
                cell.encode(Part { column: 0, collation, is_descending: false }, room);
                self.hasher.hash_one(room)
            }
        }
    }

    /// At least the rows that pass an equality, by rowid. `None` while a scan is the cheaper way.
    pub fn find(
        &self,
        test: &Test,
        version: Version,
        fill: Filler<'_>,
    ) -> Outcome<Option<Vec<Place>>> {
        let (mut all, by, mut room) =
            (self.all.borrow_mut(), (test.column, test.collation), Vec::new());
        all.retain(|lookup| lookup.version == version);
        let at = all.iter().position(|lookup| lookup.by == by).unwrap_or_else(|| {
            all.push(Lookup { by, version, scans: 0, rows: Vec::new() });
            all.len() - 1
        });
        let Lookup { scans, rows, .. } = &mut all[at];
        if *scans == SCANS_BEFORE {
            rows.clear();
            fill(&mut |cell, place| rows.push((self.key(cell, by.1, &mut room), place)))?;
            rows.sort_unstable();
        }
        *scans = scans.saturating_add(1);
        if *scans <= SCANS_BEFORE {
            return Ok(None);
        }
        let mut found = Vec::new();
        for key in test.values().map(|value| self.key(value, by.1, &mut room)) {
            let later = &rows[rows.partition_point(|row| row.0 < key.saturating_sub(ROUNDING))..];
            let close = later.iter().take_while(|row| row.0 <= key.saturating_add(ROUNDING));
            found.extend(close.map(|row| row.1));
        }
        found.sort_unstable();
        found.dedup();
        Ok(Some(found))
    }
}
