//! What a table was declared as: in its object, and as a copy that outlasts a transaction.

use super::cell::{Collation, SqlPart};
use crate::{Handle, PBTreeMap, PBytes, PString, PVec, Persistent, Ptr, Ref, Result, WriteTx};
use alloc::{string::String, vec::Vec};

/// What a column makes of the values that it is given, or compared with.
#[derive(Persistent, Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Affinity {
    Blob,
    Text,
    Numeric,
    Real,
}

/// What becomes of a row that breaks a constraint, unless its statement says otherwise.
#[derive(Persistent, Clone, Copy, PartialEq, Eq, Debug)]
#[repr(u8)]
pub enum Resolution {
    Abort,
    Ignore,
    Replace,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Column {
    pub name: String,
    pub declared_type: String,
    pub affinity: Affinity,
    pub collation: Collation,
    pub not_null: Option<Resolution>,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Index {
    /// Empty for that of a constraint.
    pub name: String,
    pub parts: Vec<SqlPart>,
    pub unique: Option<Resolution>,
    pub is_primary: bool,
}

#[derive(Clone, PartialEq, Debug)]
pub struct Definition {
    /// The name that it was made under, which its checks may mention.
    pub name: String,
    /// What followed that name in `CREATE TABLE`.
    pub body: String,
    pub columns: Vec<Column>,
    /// In the order in which their uniqueness is checked.
    pub indexes: Vec<Index>,
    /// The `INTEGER PRIMARY KEY`, which is the rowid.
    pub alias: Option<usize>,
    pub on_same_rowid: Resolution,
    pub is_autoincrement: bool,
    /// Whether it has a `CHECK`, or is `STRICT`.
    pub has_checks: bool,
}

#[derive(Persistent)]
#[repr(C)]
pub(super) struct SqlTable {
    pub rows: PBTreeMap<i64, Ptr<u8>>,
    pub indexes: PVec<SqlIndex>,
    pub columns: PVec<SqlColumn>,
    /// Random, and changed whenever an index comes or goes.
    pub version: u64,
    /// A bit for each column that has ever held text that looks like a number.
    pub numerals: u64,
    /// The highest that an insertion has given an `AUTOINCREMENT` table.
    pub highest_rowid: i64,
    name: PString,
    body: PString,
    /// The alias's column, counted from 1, or 0.
    pub alias: u32,
    on_same_rowid: Resolution,
    is_autoincrement: bool,
    has_checks: bool,
}

#[derive(Persistent)]
#[repr(C)]
pub(super) struct SqlColumn {
    pub name: PString,
    declared_type: PString,
    affinity: Affinity,
    collation: Collation,
    is_not_null: bool,
    on_null: Resolution,
}

#[derive(Persistent)]
#[repr(C)]
pub(super) struct SqlIndex {
    pub entries: PBTreeMap<PBytes, SqlEntry>,
    pub parts: PVec<SqlPart>,
    name: PString,
    is_unique: bool,
    on_conflict: Resolution,
    pub is_primary: bool,
}

/// With the rowid here, a walk over an index touches only the rows that are read.
#[derive(Persistent)]
#[repr(C)]
pub(super) struct SqlEntry {
    row: Ptr<u8>,
    rowid: i64,
}

impl Index {
    /// Puts an empty index in a table's list.
    pub(super) fn store(
        &self,
        tx: &mut WriteTx,
        table: Handle<SqlTable>,
        place: usize,
    ) -> Result<Handle<SqlIndex>> {
        let empty = SqlIndex {
            entries: PBTreeMap::new(),
            parts: PVec::new(),
            name: PString::new(),
            is_unique: self.unique.is_some(),
            on_conflict: self.unique.unwrap_or(Resolution::Abort),
            is_primary: self.is_primary,
        };
        let stored = table.at(|it| &it.indexes).insert(tx, place, empty)?;
        stored.at(|it| &it.name).set(tx, &self.name)?;
        stored.at(|it| &it.parts).extend_from_slice(tx, &self.parts).map(|()| stored)
    }
}

impl Definition {
    pub(super) fn store(&self, tx: &mut WriteTx, name: &str) -> Result<Handle<SqlTable>> {
        let empty = SqlTable {
            rows: PBTreeMap::new(),
            indexes: PVec::new(),
            columns: PVec::new(),
            version: tx.session.random(),
            numerals: 0,
            highest_rowid: 0,
            name: PString::new(),
            body: PString::new(),
            alias: self.alias.map_or(0, |column| column as u32 + 1),
            on_same_rowid: self.on_same_rowid,
            is_autoincrement: self.is_autoincrement,
            has_checks: self.has_checks,
        };
        let table = tx.create(name, empty)?;
        table.at(|it| &it.name).set(tx, &self.name)?;
        table.at(|it| &it.body).set(tx, &self.body)?;
        for column in &self.columns {
            let nameless = SqlColumn {
                name: PString::new(),
                declared_type: PString::new(),
                affinity: column.affinity,
                collation: column.collation,
                is_not_null: column.not_null.is_some(),
                on_null: column.not_null.unwrap_or(Resolution::Abort),
            };
            let stored = table.at(|it| &it.columns).push(tx, nameless)?;
            stored.at(|it| &it.name).set(tx, &column.name)?;
            stored.at(|it| &it.declared_type).set(tx, &column.declared_type)?;
        }
        for (place, index) in self.indexes.iter().enumerate() {
            index.store(tx, table, place)?;
        }
        Ok(table)
    }

    pub(super) fn load(table: Ref<'_, SqlTable>) -> Result<Self> {
        let text = |stored: Ref<'_, PString>| stored.as_str().map(String::from);
        let (mut columns, mut indexes) = (Vec::new(), Vec::new());
        for column in table.at(|it| &it.columns).iter()? {
            columns.push(Column {
                name: text(column.at(|it| &it.name))?,
                declared_type: text(column.at(|it| &it.declared_type))?,
                affinity: column.affinity,
                collation: column.collation,
                not_null: column.is_not_null.then_some(column.on_null),
            });
        }
        for index in table.at(|it| &it.indexes).iter()? {
            indexes.push(Index {
                name: text(index.at(|it| &it.name))?,
                parts: index.at(|it| &it.parts).as_slice()?.into(),
                unique: index.is_unique.then_some(index.on_conflict),
                is_primary: index.is_primary,
            });
        }
        let alias = (table.alias as usize).checked_sub(1);
        let parts = indexes.iter().flat_map(|index| &index.parts).map(|part| part.column as usize);
        if parts.chain(alias).chain([0]).any(|column| column >= columns.len()) {
            return Err(table.scope.damaged("a table's key is on a column that it lacks"));
        }
        Ok(Self {
            name: text(table.at(|it| &it.name))?,
            body: text(table.at(|it| &it.body))?,
            columns,
            indexes,
            alias,
            on_same_rowid: table.on_same_rowid,
            is_autoincrement: table.is_autoincrement,
            has_checks: table.has_checks,
        })
    }
}
