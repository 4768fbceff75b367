//! Reading the tables that SQL makes, with no SQL. Rows are read in place.
//!
//! ```no_run
//! use perdure::{doc::Value, table::Table};
//!
//! let store = perdure::Store::open("data.store")?;
//! store.read(|tx| {
//!     let cities = Table::open(tx, "/cities")?;
//!     let oslo = cities.find(tx, &[Value::Str("Oslo")])?.unwrap();
//!     println!("{:?}", oslo.get("population")?);
//!     for row in cities.rows(tx)? {
//!         println!("{:?}", row?.get("name")?);
//!     }
//!     Ok(())
//! })?;
//! # Ok::<(), perdure::Error>(())
//! ```

// What these have as `pub` is reached only through `raw`.
#[allow(missing_docs)]
mod cell;
#[allow(missing_docs)]
mod change;
#[allow(missing_docs)]
mod definition;
pub(crate) mod json;
#[doc(hidden)]
pub mod raw;
#[allow(missing_docs)]
mod record;
#[allow(missing_docs)]
mod sort;
pub(crate) mod verify;

use crate::doc::Value;
use crate::{Error, ErrorKind, ObjectId, Ptr, ReadTx, Ref, Result};
use alloc::{format, vec::Vec};
use core::{fmt, ops::RangeBounds};
use definition::SqlTable;
use perdure_engine::Scope;
use raw::{Cell, Opened, Place, Record};

/// Names a table. Like a [`Handle`](crate::Handle), it can be kept across transactions and threads.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Table(Opened);

/// A row of a table. It borrows its transaction.
#[derive(Clone, Copy)]
pub struct Row<'t> {
    table: Ref<'t, SqlTable>,
    record: Record<'t>,
}

impl Table {
    /// The table that bears `name`. The one that SQL calls `cities` is `/cities`.
    pub fn open(tx: &ReadTx, name: &str) -> Result<Self> {
        let mismatch = || Error::new(ErrorKind::TypeMismatch, format!("{name} is not a table"));
        Opened::of(tx.session.scope(tx.lookup_or_suggest(name)?)?)?.map(Self).ok_or_else(mismatch)
    }

    /// The object that holds its rows and indexes.
    pub fn object(self) -> ObjectId {
        self.0.object
    }

    fn stored(self, tx: &ReadTx) -> Result<Ref<'_, SqlTable>> {
        self.0.stored(self.0.scope(tx)?)
    }

    fn at(self, scope: Scope<'_>, at: u64) -> Result<Row<'_>> {
        Ok(Row { table: self.0.stored(scope)?, record: self.0.record(scope, at)? })
    }

    fn found(self, scope: Scope<'_>, place: Option<Place>) -> Result<Option<Row<'_>>> {
        place.map(|place| self.at(scope, place.at)).transpose()
    }

    /// The names of its columns, in order.
    pub fn columns(self, tx: &ReadTx) -> Result<Vec<&str>> {
        let columns = self.stored(tx)?.at(|it| &it.columns).iter()?;
        columns.map(|column| column.at(|it| &it.name).as_str()).collect()
    }

    /// The number of rows.
    pub fn len(self, tx: &ReadTx) -> Result<usize> {
        Ok(self.stored(tx)?.rows.len())
    }

    /// Whether it has no rows.
    pub fn is_empty(self, tx: &ReadTx) -> Result<bool> {
        Ok(self.len(tx)? == 0)
    }

    /// Every row, by rowid.
    pub fn rows(self, tx: &ReadTx) -> Result<impl DoubleEndedIterator<Item = Result<Row<'_>>>> {
        self.range(tx, ..)
    }

    /// The rows whose rowids are in a range.
    pub fn range<R: RangeBounds<i64>>(
        self,
        tx: &ReadTx,
        rowids: R,
    ) -> Result<impl DoubleEndedIterator<Item = Result<Row<'_>>> + use<'_, R>> {
        let rows = self.stored(tx)?.at(|it| &it.rows).range(rowids);
        Ok(rows.map(move |entry| self.pointed_to(entry?.1)))
    }

    fn pointed_to(self, pointer: Ref<'_, Ptr<u8>>) -> Result<Row<'_>> {
        self.at(pointer.scope, pointer.scope.word(pointer.place())?)
    }

    /// The row that this many come before. It takes time in proportion to the nearer end's distance.
    #[doc(hidden)]
    pub fn nth(self, tx: &ReadTx, position: usize) -> Result<Option<Row<'_>>> {
        let rows = self.stored(tx)?.at(|it| &it.rows);
        let found = match rows.len().checked_sub(position.saturating_add(1)) {
            None => None,
            Some(later) if later < position => rows.values().nth_back(later),
            Some(_) => rows.values().nth(position),
        };
        found.map(|pointer| self.pointed_to(pointer?)).transpose()
    }

    /// The row with this primary key, or in a table that has none with this rowid. No value is
    /// converted: the text `"1"` does not find the number 1.
    pub fn find<'t>(self, tx: &'t ReadTx, key: &[Value<'_>]) -> Result<Option<Row<'t>>> {
        let table = self.stored(tx)?;
        let mut indexes = table.at(|it| &it.indexes).iter()?.enumerate();
        let primary = indexes.find(|(_, index)| index.is_primary);
        let parts = primary.map(|(_, index)| index.at(|it| &it.parts).as_slice()).transpose()?;
        let wanted = parts.map_or(1, <[_]>::len);
        if key.len() != wanted {
            let message =
                format!("the table's key has {wanted} values, and this has {}", key.len());
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let (Some((number, _)), Some(parts)) = (primary, parts) else {
            let Cell::Int(rowid) = cell_of(key[0])? else { return Ok(None) };
            return self.found(table.scope, self.0.row(table.scope, rowid)?);
        };
        let mut bytes = Vec::new();
        for (value, part) in key.iter().zip(parts) {
            cell_of(*value)?.encode(*part, &mut bytes);
        }
        self.found(table.scope, self.0.find(table.scope, Some(number), &bytes)?)
    }
}

fn cell_of(value: Value<'_>) -> Result<Cell<'_>> {
    Ok(match value {
        Value::Null => Cell::Null,
        Value::Bool(value) => Cell::Int(value.into()),
        Value::Int(value) => Cell::Int(value),
        Value::Float(value) => Cell::Float(value),
        Value::Str(text) => Cell::Text(text.as_bytes()),
        Value::Bytes(bytes) => Cell::Bytes(bytes),
        _ => {
            let message = "a table's key is made of numbers, strings and bytes";
            return Err(Error::new(ErrorKind::TypeMismatch, message));
        }
    })
}

fn value_of(cell: Cell<'_>) -> Value<'_> {
    match cell {
        Cell::Null => Value::Null,
        Cell::Int(value) => Value::Int(value),
        Cell::Float(value) => Value::Float(value),
        Cell::Text(text) => core::str::from_utf8(text).map_or(Value::Bytes(text), Value::Str),
        Cell::Bytes(bytes) => Value::Bytes(bytes),
    }
}

impl<'t> Row<'t> {
    /// Its rowid.
    pub fn rowid(self) -> i64 {
        self.record.rowid()
    }

    /// The value in a column, whose name's case does not matter. It is null, an integer, a float, a
    /// string or bytes, and text that is not UTF-8 is given as bytes.
    pub fn get(self, column: &str) -> Result<Value<'t>> {
        for (number, stored) in self.table.at(|it| &it.columns).iter()?.enumerate() {
            if stored.at(|it| &it.name).as_bytes()?.eq_ignore_ascii_case(column.as_bytes()) {
                return self.record.cell(number).map(value_of);
            }
        }
        Err(Error::new(ErrorKind::NotFound, format!("the table has no column {column:?}")))
    }

    /// The values, in the order of the [columns](Table::columns).
    pub fn values(self) -> impl ExactSizeIterator<Item = Result<Value<'t>>> {
        (0..self.table.columns.len()).map(move |number| self.record.cell(number).map(value_of))
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Row({})", self.rowid())
    }
}
