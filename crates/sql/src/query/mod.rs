//! Finding rows: planning, testing, sorting and joining, for every kind of table.
//!
//! A plan says only what is asked for. Any path through the table can serve it, since each row is
//! tested and the rows are sorted if need be, so it outlives the index that it was made with.

mod lookup;
mod path;
mod plan;
mod reading;
mod scan;
mod spans;
mod test;

pub use lookup::Lookups;
pub use path::Path;
pub use plan::Plan;
pub use scan::RowScan;
pub use spans::{index_spans, rowid_ranges};
pub use test::{Operator, Test};

use crate::ffi::Answer;
use crate::link::Link;
use crate::versions::Stamp;
use crate::{Cell, Outcome};
use perdure::ReadTx;
use perdure::table::raw::{Affinity, Collation, Part, Place};
use std::rc::Rc;

/// The rowid, as a column.
pub const ROWID: u32 = u32::MAX;
pub const BY_ROWID: Part = ascending(ROWID);

pub const fn ascending(column: u32) -> Part {
    Part { column, collation: Collation::Binary, is_descending: false }
}

/// What the planner knows of a table. A new one takes its place when it is out of date.
pub struct Layout {
    pub columns: Vec<(Affinity, Collation)>,
    pub alias: Option<usize>,
    /// The first reaches every row.
    pub keys: Vec<Key>,
    pub rows: u64,
    /// Whether its rows have places that last, to be sorted.
    pub can_sort: bool,
    pub serial: u64,
}

pub struct Key {
    pub name: String,
    pub parts: Vec<Part>,
    pub is_unique: bool,
    pub kind: KeyKind,
    /// For the first part, the first two and so on: about how many rows share one value.
    pub rows_per_value: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyKind {
    /// The order that the rows lie in.
    Rows,
    /// In order, and then by rowid.
    Index,
    Hash,
}

impl Key {
    pub fn unique(name: &str, kind: KeyKind, part: Option<Part>) -> Self {
        let (parts, is_unique) = (Vec::from_iter(part), part.is_some());
        Self { name: name.into(), parts, is_unique, kind, rows_per_value: vec![1.0] }
    }
}

impl Layout {
    /// A column as plans name it.
    pub fn column(&self, column: Option<usize>) -> u32 {
        column.filter(|_| column != self.alias).map_or(ROWID, |column| column as u32)
    }

    fn nature(&self, column: u32) -> (Affinity, Collation) {
        *self.columns.get(column as usize).unwrap_or(&(Affinity::Numeric, Collation::Binary))
    }
}

/// A table as the running transaction finds it.
#[derive(Clone, Copy)]
pub struct Entered {
    pub stamp: Stamp,
    /// A walk cannot go on once this differs.
    pub identity: [u64; 3],
}

pub struct Shown<'a> {
    pub cell: Cell<'a>,
    pub is_json: bool,
}

impl<'a> From<Cell<'a>> for Shown<'a> {
    #[inline(always)]
    fn from(cell: Cell<'a>) -> Self {
        Self { cell, is_json: false }
    }
}

/// A table whose rows a [`RowScan`] finds.
pub trait Rows: 'static {
    /// How far along a path a scan has come.
    type Walk;

    fn link(&self) -> &Link;
    fn label(&self) -> &str;
    fn layout(&self) -> Rc<Layout>;

    /// Finds the table again if it may have changed. This comes before all that follows.
    fn enter(&self, tx: &ReadTx) -> Outcome<Entered>;

    /// Whether a key finds the rows of a test that has [doubts](Test::has_doubts).
    fn can_seek_in_doubt(&self, column: u32, is_plain: bool) -> bool;

    fn walk(&self, layout: &Layout, path: &Path, tests: &[Test]) -> Self::Walk;

    /// Adds up to about `most` rows to `out`, and says whether there may be more.
    fn take(
        &self,
        tx: &ReadTx,
        walk: &mut Self::Walk,
        most: usize,
        out: &mut Vec<Place>,
    ) -> Outcome<bool>;

    /// Where a row is after a change, if it is still there.
    fn relocate(&self, tx: &ReadTx, walk: &Self::Walk, place: Place) -> Outcome<Option<Place>>;

    /// `json` is room for a cell that is not stored as it is shown.
    fn cell<'a>(
        &self,
        tx: &'a ReadTx,
        walk: &'a Self::Walk,
        at: (Place, u32),
        json: &'a mut String,
    ) -> Outcome<Shown<'a>>;

    /// Gives SQLite a cell. `next` is the row that it will want the same cell of next, if known.
    #[inline(always)]
    fn answer(
        &self,
        tx: &ReadTx,
        walk: &Self::Walk,
        (at, _next): ((Place, u32), Option<&Place>),
        json: &mut String,
        answer: Answer,
    ) -> Outcome {
        let shown = self.cell(tx, walk, at, json)?;
        answer.set(shown.cell);
        if shown.is_json {
            answer.mark_as_json();
        }
        Ok(())
    }

    /// Adds a column's cell of each row to `out`, up to the first that is text or a blob.
    fn numbers(
        &self,
        _tx: &ReadTx,
        _walk: &Self::Walk,
        _of: (&[Place], usize),
        _out: &mut Vec<Cell<'static>>,
    ) {
    }

    /// The address that the offsets of rows count from just now, as a hint. Null if they have none.
    fn base(&self, _tx: &ReadTx, _walk: &Self::Walk) -> *const u8 {
        std::ptr::null()
    }

    /// Asks for the start of each row, or with `is_whole` for all of it.
    fn prefetch(&self, _tx: &ReadTx, _walk: &Self::Walk, _rows: &[Place], _is_whole: bool) {}

    /// SQLite has asked for this row's rowid, and so may be about to change it.
    fn expect_change(&self, _place: Place, _version: u64) {}

    fn lookups(&self) -> Option<&Lookups>;
}
