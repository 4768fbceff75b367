//! A list or map of a document as a table. Each item is a row, whose rowid is its position.

mod change;
mod columns;
mod values;

pub use change::Removals;

use super::{AnyScan, Change, Source, Table};
use crate::catalog::Case;
use crate::ffi::Request;
use crate::link::Link;
use crate::query::*;
use crate::versions::Stamp;
use crate::{Cell, Failure, Outcome};
use columns::{Columns, Role};
use perdure::doc::raw::{self, Container, Slot};
use perdure::dynamic::session;
use perdure::table::raw::{Affinity, Collation, Place};
use perdure::{ErrorKind, ObjectId, ReadTx};
use perdure_engine::Scope;
use perdure_format::document::Word;
use std::ops::Range;
use std::{cell, rc::Rc};

struct Document {
    source: Source,
    pointer: String,
    columns: Columns,
    layout: Rc<Layout>,
    found: cell::Cell<Found>,
    lookups: Lookups,
}

/// The list or map as it was at a version.
#[derive(Clone, Copy)]
struct Found {
    object: ObjectId,
    container: Container,
    is_read_only: bool,
    identity: [u64; 3],
    version: u64,
}

/// The next is last.
pub enum Walk {
    Positions { ranges: Vec<Range<u64>>, is_reverse: bool },
    Keys(Vec<values::OwnedKey>),
}

pub fn open(source: Source, tx: &ReadTx, pointer: &str, case: Case) -> Outcome<Rc<dyn Table>> {
    let root = Slot::root(session(tx).scope(source.object(tx)?)?)?;
    let pointer = spelling(root, pointer, case)?;
    let slot = root.at_pointer(&pointer).map_err(|error| match error.kind() {
        ErrorKind::NotFound => Failure::new(format!("no such table: {} ({error})", source.label)),
        _ => error.into(),
    })?;
    let scalar = || Failure::new(format!("{} is no list or map, so it has no rows", source.label));
    let found = Found::at(&source.link, slot)?.ok_or_else(scalar)?;
    let columns = Columns::of(slot.scope, &found.container)?;
    let mut keys = match found.container.node.is_list() {
        true => vec![Key::unique("rowid", KeyKind::Rows, Some(BY_ROWID))],
        false => vec![Key::unique("position", KeyKind::Rows, None)],
    };
    keys.extend(
        columns.has_plain_keys.then(|| Key::unique("key", KeyKind::Hash, Some(ascending(0)))),
    );
    let layout = Rc::new(Layout {
        columns: vec![(Affinity::Blob, Collation::Binary); columns.all.len()],
        alias: None,
        keys,
        rows: found.container.length(),
        can_sort: true,
        serial: 0,
    });
    let (found, lookups) = (cell::Cell::new(Found { version: 0, ..found }), Lookups::default());
    Ok(Rc::new(Document { source, pointer, columns, layout, found, lookups }))
}

/// A JSON Pointer with its steps as the document spells them.
fn spelling(root: Slot<'_>, pointer: &str, case: Case) -> Outcome<String> {
    let mut spelt = String::new();
    for step in pointer.split('/').skip(1) {
        let map = root.at_pointer(&spelt).and_then(Slot::value).ok().and_then(|it| it.as_map());
        let keys = map.into_iter().flat_map(|map| map.keys().flatten());
        let found = case.pick(step, keys.map(|key| key.replace('~', "~0").replace('/', "~1")))?;
        spelt = format!("{spelt}/{}", found.as_deref().unwrap_or(step));
    }
    Ok(spelt)
}

impl Found {
    fn at(link: &Link, slot: Slot<'_>) -> Outcome<Option<Self>> {
        let Some(container) = slot.container()? else { return Ok(None) };
        let (object, is_read_only) = (slot.scope.id(), slot.scope.is_read_only());
        // Positions shift when a map gains a key, and when a list loses an item.
        let shifts = match container.node.is_list() {
            true => link.versions.removals((object, container.offset)),
            false => container.keys_version(slot.scope)?.1,
        };
        let identity = [object.bits() as u64, container.offset, shifts];
        Ok(Some(Self {
            object,
            container,
            is_read_only,
            identity,
            version: link.versions.of(Stamp::DOCUMENTS),
        }))
    }

    fn scope<'t>(&self, tx: &'t ReadTx) -> perdure::Result<Scope<'t>> {
        Ok(session(tx).scope(self.object)?.restricted(self.is_read_only))
    }

    fn has_row(&self, scope: Scope<'_>, position: u64) -> perdure::Result<bool> {
        let key = |position| self.container.key(scope, position);
        Ok(position < self.container.positions()
            && key(position)?.is_none_or(|key| key.word != Word::REMOVED))
    }
}

impl Document {
    fn current(&self, tx: &ReadTx) -> Outcome<Found> {
        let old = self.found.get();
        if old.version != self.link().versions.of(Stamp::DOCUMENTS) {
            let root = session(tx).scope(self.source.object(tx)?).and_then(Slot::root);
            let slot = root.and_then(|root| root.at_pointer(&self.pointer));
            let slot = slot.map_err(|error| self.source.or_outdated(error))?;
            let is_alike =
                |new: &Found| new.container.node.is_list() == old.container.node.is_list();
            let new = Found::at(self.link(), slot)?.filter(is_alike);
            let new = new.ok_or_else(|| self.source.outdated())?;
            // What has taken the place of the whole may have other columns.
            if new.identity[..2] != old.identity[..2]
                && Columns::of(slot.scope, &new.container)? != self.columns
            {
                return Err(self.source.outdated());
            }
            self.found.set(new);
        }
        Ok(self.found.get())
    }

    /// The value in a column, unless the row lacks it.
    fn slot<'t>(
        &self,
        scope: Scope<'t>,
        position: u64,
        column: usize,
    ) -> Outcome<Option<Slot<'t>>> {
        let container = self.found.get().container;
        if self.columns.all[column].role == Role::Key {
            return Ok(container.key(scope, position)?);
        }
        let item = container.value(scope, position)?.followed()?;
        let record = self.columns.record(item)?;
        Ok(match (&self.columns.all[column].role, record) {
            (Role::Field(name), Some(record)) => {
                let found = record.find(item.scope, raw::Key::text(name.as_bytes()))?;
                found.map(|position| record.value(item.scope, position)).transpose()?
            }
            (Role::Item, None) => Some(item),
            _ => None,
        })
    }
}

impl Rows for Document {
    type Walk = Walk;

    fn link(&self) -> &Link {
        &self.source.link
    }

    fn label(&self) -> &str {
        &self.source.label
    }

    fn layout(&self) -> Rc<Layout> {
        self.layout.clone()
    }

    fn enter(&self, tx: &ReadTx) -> Outcome<Entered> {
        Ok(Entered { stamp: Stamp::DOCUMENTS, identity: self.current(tx)?.identity })
    }

    fn can_seek_in_doubt(&self, _: u32, is_plain: bool) -> bool {
        is_plain && !self.columns.has_odd_numerals.get()
    }

    fn walk(&self, _: &Layout, path: &Path, tests: &[Test]) -> Walk {
        if let (1, [term]) = (path.key, &path.equal[..]) {
            let mut keys =
                Vec::from_iter(tests[*term].values().flat_map(values::OwnedKey::all_like));
            keys.sort_unstable_by(|one, other| other.cmp(one));
            keys.dedup();
            return Walk::Keys(keys);
        }
        let positions = |rowids: std::ops::RangeInclusive<i64>| {
            (*rowids.start()).max(0) as u64..u64::try_from(*rowids.end()).map_or(0, |end| end + 1)
        };
        let ranges = rowid_ranges(path, tests).into_iter().map(positions).collect();
        Walk::Positions { ranges, is_reverse: path.is_reverse }
    }

    fn take(
        &self,
        tx: &ReadTx,
        walk: &mut Walk,
        most: usize,
        out: &mut Vec<Place>,
    ) -> Outcome<bool> {
        let found = self.found.get();
        let (scope, place) = (found.scope(tx)?, |position| Place { rowid: position as i64, at: 0 });
        let (ranges, is_reverse) = match walk {
            Walk::Keys(keys) => {
                let position = keys.pop().map(|key| found.container.find(scope, key.borrowed()));
                out.extend(position.transpose()?.flatten().map(place));
                return Ok(!keys.is_empty());
            }
            Walk::Positions { ranges, is_reverse } => (ranges, *is_reverse),
        };
        while let Some(range) = ranges.last_mut().filter(|_| out.len() < most) {
            range.end = range.end.min(found.container.positions());
            match if is_reverse { range.next_back() } else { range.next() } {
                Some(at) => out.extend(found.has_row(scope, at)?.then(|| place(at))),
                None => drop(ranges.pop()),
            }
        }
        Ok(!ranges.is_empty())
    }

    fn relocate(&self, tx: &ReadTx, _: &Walk, place: Place) -> Outcome<Option<Place>> {
        let found = self.found.get();
        Ok(found.has_row(found.scope(tx)?, place.rowid as u64)?.then_some(place))
    }

    fn cell<'a>(
        &self,
        tx: &'a ReadTx,
        _: &'a Walk,
        (place, column): (Place, u32),
        json: &'a mut String,
    ) -> Outcome<Shown<'a>> {
        let slot = self.slot(self.found.get().scope(tx)?, place.rowid as u64, column as usize)?;
        slot.map_or(Ok(Cell::Null.into()), |slot| values::show(slot, json))
    }

    fn lookups(&self) -> Option<&Lookups> {
        Some(&self.lookups)
    }
}

impl Table for Document {
    fn declaration(&self) -> String {
        self.columns.declaration()
    }

    fn plan(&self, request: &mut Request) -> Plan {
        Plan::new(self, request)
    }

    fn scan(self: Rc<Self>) -> AnyScan {
        AnyScan::Other(Box::new(RowScan::new(self)))
    }

    fn lock(&self) -> Outcome {
        // Where links lead to another object, this one may be one that is only to be read.
        let is_direct =
            self.link().write(|tx| Ok(self.source.object(tx)? == self.found.get().object))?;
        if is_direct { self.source.lock() } else { Ok(()) }
    }

    fn change(&self, change: Change<'_>) -> Outcome<i64> {
        change.check_insertion(self)?;
        self.apply(change)
    }
}
