//! For the SQL extension: finding rows by their keys' bytes. None of it is stable.

#![allow(missing_docs)]

pub use super::cell::{Cell, Collation, SqlPart as Part, ordered_bits};
pub use super::definition::{Affinity, Column, Definition, Index, Resolution};
pub use super::record::Record;
pub use super::sort::Sorter;

use super::definition::{SqlIndex, SqlTable};
use super::record::broken;
use crate::collections::btree::{Reader, Stretch};
use crate::typed::{describe::spec, key::KeyForm};
use crate::{ObjectId, ReadTx, Ref, Result, WriteTx};
use alloc::vec::Vec;
use core::ops::Bound;
use perdure_engine::Scope;

/// A row, and where its record is until the table next changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Debug)]
pub struct Place {
    pub rowid: i64,
    pub at: u64,
}

/// Keys to visit. A rowid's key is its bytes, little-endian.
#[derive(Debug)]
pub enum Span {
    One(Vec<u8>),
    Between(Bound<Vec<u8>>, Bound<Vec<u8>>),
}

impl Span {
    pub const ALL: Self = Self::Between(Bound::Unbounded, Bound::Unbounded);

    /// All keys that start with `prefix`.
    pub fn starting_with(prefix: Vec<u8>) -> Self {
        let end = Self::after(&prefix).map_or(Bound::Unbounded, Bound::Excluded);
        Self::Between(Bound::Included(prefix), end)
    }

    /// The least key above all that start with `prefix`.
    pub fn after(prefix: &[u8]) -> Option<Vec<u8>> {
        let last = prefix.iter().rposition(|byte| *byte != u8::MAX)?;
        Some([&prefix[..last], &[prefix[last] + 1]].concat())
    }
}

/// A table whose root has been found.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Opened {
    pub object: ObjectId,
    pub(super) root: u64,
    pub(super) columns: usize,
}

/// What changes about a table.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub struct Vitals {
    pub version: u64,
    pub rows: u64,
    numerals: u64,
    pub highest_rowid: i64,
}

impl Vitals {
    /// False only if no cell of the column has a [numeral](Cell::numeral).
    pub fn may_have_numerals(self, column: usize) -> bool {
        self.numerals & numeral_bit(column) != 0
    }
}

pub(super) fn numeral_bit(column: usize) -> u64 {
    1 << column.min(63)
}

const ROWS: Reader = Reader { form: KeyForm::Signed(8), value_bytes: 8 };
const ENTRIES: Reader = Reader { form: KeyForm::Bytes, value_bytes: 16 };

impl Opened {
    /// `None` if the object is no table.
    #[inline]
    pub fn of(scope: Scope<'_>) -> Result<Option<Self>> {
        let Some(root) = scope.root_if(spec::<SqlTable>())? else { return Ok(None) };
        let columns = Ref::<SqlTable>::new(scope, root)?.columns.len();
        if columns > i16::MAX as usize {
            return Err(scope.damaged("a table has too many columns"));
        }
        Ok(Some(Self { object: scope.id(), root, columns }))
    }

    pub fn create(tx: &mut WriteTx, name: &str, definition: &Definition) -> Result<()> {
        tx.whole(|tx| definition.store(tx, name).map(drop))
    }

    #[inline(always)]
    pub fn scope(self, tx: &ReadTx) -> Result<Scope<'_>> {
        tx.session.scope(self.object)
    }

    #[inline]
    pub(super) fn stored(self, scope: Scope<'_>) -> Result<Ref<'_, SqlTable>> {
        Ref::new(scope, self.root)
    }

    #[inline]
    pub(super) fn index(self, scope: Scope<'_>, index: usize) -> Result<Ref<'_, SqlIndex>> {
        self.stored(scope)?.at(|it| &it.indexes).get(index)?.ok_or_else(broken)
    }

    pub fn definition(self, scope: Scope<'_>) -> Result<Definition> {
        Definition::load(self.stored(scope)?)
    }

    #[inline]
    pub fn vitals(self, scope: Scope<'_>) -> Result<Vitals> {
        let table = self.stored(scope)?;
        let SqlTable { version, numerals, highest_rowid, .. } = *table;
        Ok(Vitals { version, rows: table.rows.len() as u64, numerals, highest_rowid })
    }

    #[inline(always)]
    pub fn record(self, scope: Scope<'_>, at: u64) -> Result<Record<'_>> {
        Record::read(scope, at, self.columns)
    }

    /// An index's tree, or with `None` that of the rows.
    #[inline]
    fn tree(self, scope: Scope<'_>, index: Option<usize>) -> Result<(Reader, u64)> {
        Ok(match index {
            None => (ROWS, self.stored(scope)?.at(|it| &it.rows).place()),
            Some(index) => (ENTRIES, self.index(scope, index)?.at(|it| &it.entries).place()),
        })
    }

    #[inline]
    pub fn find(self, scope: Scope<'_>, index: Option<usize>, key: &[u8]) -> Result<Option<Place>> {
        let (tree, root) = self.tree(scope, index)?;
        let Some(value) = tree.get(scope, root, key)? else { return Ok(None) };
        let at = scope.word(value)?;
        scope.prefetch_value(at, u64::MAX);
        let rowid = if index.is_some() { scope.bytes(value + 8, 8)? } else { key };
        Ok(rowid.first_chunk().map(|rowid| Place { rowid: i64::from_le_bytes(*rowid), at }))
    }

    #[inline]
    pub fn row(self, scope: Scope<'_>, rowid: i64) -> Result<Option<Place>> {
        self.find(scope, None, &rowid.to_le_bytes())
    }

    pub fn last_rowid(self, scope: Scope<'_>) -> Result<Option<i64>> {
        let last = self.stored(scope)?.at(|it| &it.rows).last_key_value()?;
        Ok(last.map(|(rowid, _)| *rowid))
    }

    /// The other row that has a record's key in a unique index. `key` is room to work in.
    pub fn rival(
        self,
        scope: Scope<'_>,
        (number, index): (usize, &Index),
        record: Record<'_>,
        key: &mut Vec<u8>,
    ) -> Result<Option<Place>> {
        if record.key(index, key)? { self.find(scope, Some(number), key) } else { Ok(None) }
    }

    /// Adds up to `most` rows from one end of a span to `out`, and takes them off the span. Says
    /// whether it may have more.
    pub fn take(
        self,
        scope: Scope<'_>,
        (index, is_reverse): (Option<usize>, bool),
        span: &mut Span,
        most: usize,
        out: &mut Vec<Place>,
    ) -> Result<bool> {
        let (start, end) = match span {
            Span::One(key) => {
                out.extend(self.find(scope, index, key)?);
                return Ok(false);
            }
            Span::Between(start, end) => (start, end),
        };
        let ((tree, root), first) = (self.tree(scope, index)?, out.len());
        let [low, high] = [&*start, &*end].map(|bound| bound.as_ref().map(Vec::as_slice));
        let (mut entries, mut last) = (tree.range(scope, root, low, high), &[][..]);
        while let Some(left @ 1..) = most.checked_sub(out.len() - first) {
            let one = |(key, values)| Stretch { count: 1, keys: key, last_key: key, values };
            let run = match is_reverse {
                true => entries.next_back().transpose()?.map(one),
                false => entries.next_run(left)?,
            };
            let Some(Stretch { count, keys, last_key, values }) = run else { break };
            if index.is_some() {
                let values = scope.slice::<[u64; 2]>(values, count as u64)?.iter();
                out.extend(values.map(|&[at, rowid]| Place { rowid: rowid as i64, at }));
            } else {
                let pairs = keys.as_chunks().0.iter().zip(scope.slice(values, count as u64)?);
                out.extend(pairs.map(|(key, &at)| Place { rowid: i64::from_le_bytes(*key), at }));
            }
            last = last_key;
        }
        if out.len() - first < most {
            return Ok(false);
        }
        let bound = if is_reverse { end } else { start };
        if let Bound::Excluded(earlier) = bound {
            let (low, high) = if is_reverse { (last, &earlier[..]) } else { (&earlier[..], last) };
            if tree.form.compare(low, high).is_ge() {
                return Err(scope.damaged("the keys of a table are out of order"));
            }
        }
        *bound = Bound::Excluded(last.into());
        Ok(true)
    }
}
