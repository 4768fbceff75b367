//! A table that SQL made.

mod rules;
mod statistics;

pub use rules::not_unique;

use super::{AnyScan, Change, Source, Table};
use crate::Outcome;
use crate::declare::{Checker, affinity_of, collation_name};
use crate::ffi::{Answer, Request};
use crate::lexer::quoted;
use crate::link::Link;
use crate::query::*;
use crate::versions::Stamp;
use perdure::ReadTx;
use perdure::dynamic::session;
use perdure::table::raw::{Affinity, Column, Definition, Opened, Place, Span, Vitals};
use std::cell::{Cell, RefCell};
use std::ops::Bound::Included;
use std::rc::Rc;

pub struct Stored {
    source: Source,
    definition: RefCell<Rc<Definition>>,
    layout: RefCell<Rc<Layout>>,
    found: Cell<Found>,
    /// The row that is likely to be changed next, and the version that its place is for.
    expected: Cell<(Place, u64)>,
    lookups: Lookups,
    checker: RefCell<Option<Checker>>,
    /// Room for a record and for a key.
    room: RefCell<[Vec<u8>; 2]>,
}

/// The table as it was in an epoch, and at a version.
#[derive(Clone, Copy)]
struct Found {
    table: Opened,
    vitals: Vitals,
    epoch: u64,
    version: u64,
}

pub struct Walk {
    table: Opened,
    index: Option<usize>,
    is_reverse: bool,
    spans: Vec<Span>,
}

pub fn open(source: Source, tx: &ReadTx) -> Outcome<Rc<dyn Table>> {
    let scope = session(tx).scope(source.object(tx)?)?;
    let table = Opened::of(scope)?.ok_or_else(|| source.outdated())?;
    let (definition, vitals) = (table.definition(scope)?, table.vitals(scope)?);
    Ok(Rc::new(Stored {
        source,
        layout: RefCell::new(Rc::new(statistics::layout(scope, table, &definition, 0)?)),
        definition: RefCell::new(Rc::new(definition)),
        found: Cell::new(Found { table, vitals, epoch: 0, version: 0 }),
        expected: Cell::default(),
        lookups: Lookups::default(),
        checker: RefCell::default(),
        room: RefCell::default(),
    }))
}

impl Stored {
    /// Looks the name up once in each epoch. It may be another table's now, with the same columns.
    fn find_again(&self, tx: &ReadTx) -> Outcome<Found> {
        let (old, epoch) = (self.found.get(), self.link().versions.epoch());
        let object = if old.epoch == epoch { old.table.object } else { self.source.object(tx)? };
        let scope = session(tx).scope(object).map_err(|error| self.source.or_outdated(error))?;
        let table = Opened::of(scope)?.ok_or_else(|| self.source.outdated())?;
        let vitals = table.vitals(scope)?;
        let is_redefined = (table, vitals.version) != (old.table, old.vitals.version);
        if is_redefined {
            let (new, mut known) = (table.definition(scope)?, self.definition.borrow_mut());
            if (&new.columns, new.alias) != (&known.columns, known.alias) {
                return Err(self.source.outdated());
            }
            (*known, *self.checker.borrow_mut()) = (Rc::new(new), None);
        }
        let mut layout = self.layout.borrow_mut();
        if is_redefined || vitals.rows.abs_diff(layout.rows) > vitals.rows.min(layout.rows).max(16)
        {
            let definition = self.definition.borrow();
            *layout = Rc::new(statistics::layout(scope, table, &definition, layout.serial + 1)?);
        }
        let found =
            Found { table, vitals, epoch, version: self.link().versions.of(Stamp::of(object)) };
        self.found.set(found);
        Ok(found)
    }

    #[inline]
    fn current(&self, tx: &ReadTx) -> Outcome<Found> {
        let found = self.found.get();
        let is_current = found.version == self.link().versions.of(Stamp::of(found.table.object));
        if is_current { Ok(found) } else { self.find_again(tx) }
    }
}

impl Rows for Stored {
    type Walk = Walk;

    #[inline(always)]
    fn link(&self) -> &Link {
        &self.source.link
    }

    fn label(&self) -> &str {
        &self.source.label
    }

    fn layout(&self) -> Rc<Layout> {
        self.layout.borrow().clone()
    }

    fn enter(&self, tx: &ReadTx) -> Outcome<Entered> {
        let Found { table, vitals, .. } = self.current(tx)?;
        let identity = [table.object.bits() as u64, vitals.version, 0];
        Ok(Entered { stamp: Stamp::of(table.object), identity })
    }

    fn can_seek_in_doubt(&self, column: u32, _: bool) -> bool {
        !self.found.get().vitals.may_have_numerals(column as usize)
    }

    fn walk(&self, layout: &Layout, path: &Path, tests: &[Test]) -> Walk {
        let (index, key) = (path.key.checked_sub(1), |rowid: &i64| rowid.to_le_bytes().to_vec());
        let span = |rowids: std::ops::RangeInclusive<i64>| match rowids.start() == rowids.end() {
            true => Span::One(key(rowids.start())),
            false if rowids == (i64::MIN..=i64::MAX) => Span::ALL,
            false => Span::Between(Included(key(rowids.start())), Included(key(rowids.end()))),
        };
        let spans = match index {
            None => rowid_ranges(path, tests).into_iter().map(span).collect(),
            Some(_) => index_spans(&layout.keys[path.key], path, tests),
        };
        Walk { table: self.found.get().table, index, is_reverse: path.is_reverse, spans }
    }

    fn take(
        &self,
        tx: &ReadTx,
        walk: &mut Walk,
        most: usize,
        out: &mut Vec<Place>,
    ) -> Outcome<bool> {
        let (scope, way) = (walk.table.scope(tx)?, (walk.index, walk.is_reverse));
        while let Some(span) = walk.spans.last_mut().filter(|_| out.len() < most) {
            if !walk.table.take(scope, way, span, most, out)? {
                walk.spans.pop();
            }
        }
        Ok(!walk.spans.is_empty())
    }

    fn relocate(&self, tx: &ReadTx, walk: &Walk, place: Place) -> Outcome<Option<Place>> {
        Ok(walk.table.row(walk.table.scope(tx)?, place.rowid)?)
    }

    #[inline(always)]
    fn cell<'a>(
        &self,
        tx: &'a ReadTx,
        walk: &'a Walk,
        (place, column): (Place, u32),
        _: &'a mut String,
    ) -> Outcome<Shown<'a>> {
        Ok(walk.table.record(walk.table.scope(tx)?, place.at)?.cell(column as usize)?.into())
    }

    #[inline(always)]
    fn answer(
        &self,
        tx: &ReadTx,
        walk: &Walk,
        ((place, column), next): ((Place, u32), Option<&Place>),
        _: &mut String,
        answer: Answer,
    ) -> Outcome {
        let scope = walk.table.scope(tx)?;
        let record = walk.table.record(scope, place.at)?;
        if let Some(range) = record.terminated(column as usize) {
            if let Some(next) = next {
                scope.prefetch_value(next.at.wrapping_add(range.start as u64), range.len() as u64);
            }
            if record.bytes().get(range).is_some_and(|text| answer.set_terminated(text)) {
                return Ok(());
            }
        }
        answer.set(record.cell(column as usize)?);
        Ok(())
    }

    fn numbers(
        &self,
        tx: &ReadTx,
        walk: &Walk,
        (rows, column): (&[Place], usize),
        out: &mut Vec<crate::Cell<'static>>,
    ) {
        let (table, Ok(scope)) = (walk.table, walk.table.scope(tx)) else { return };
        out.reserve(rows.len());
        out.extend(
            rows.iter().map_while(|it| table.record(scope, it.at).ok()?.cell(column).ok()?.owned()),
        );
    }

    fn base(&self, tx: &ReadTx, walk: &Walk) -> *const u8 {
        walk.table.scope(tx).map_or(std::ptr::null(), |scope| scope.base())
    }

    #[inline]
    fn prefetch(&self, tx: &ReadTx, walk: &Walk, rows: &[Place], is_whole: bool) {
        let Ok(scope) = walk.table.scope(tx) else { return };
        for place in rows {
            match is_whole.then(|| walk.table.record(scope, place.at)) {
                Some(Ok(record)) => scope.prefetch_all(place.at, record.bytes().len() as u64),
                _ => scope.prefetch(place.at.wrapping_add(16)),
            }
        }
    }

    fn expect_change(&self, place: Place, version: u64) {
        self.expected.set((place, version));
    }

    fn lookups(&self) -> Option<&Lookups> {
        Some(&self.lookups)
    }
}

fn declare(column: &Column) -> String {
    // To a virtual table, the word `hidden` in a type means something.
    let is_safe = affinity_of(&column.declared_type) == column.affinity
        && !column.declared_type.to_ascii_lowercase().contains("hidden");
    let declared = match column.affinity {
        _ if is_safe && !column.declared_type.is_empty() => &quoted(&column.declared_type),
        Affinity::Blob => "",
        Affinity::Text => "TEXT",
        Affinity::Numeric => "NUMERIC",
        Affinity::Real => "REAL",
    };
    format!("{} {declared} COLLATE {}", quoted(&column.name), collation_name(column.collation))
}

impl Table for Stored {
    /// With no constraints, from which the planner would draw conclusions of its own.
    fn declaration(&self) -> String {
        let columns = Vec::from_iter(self.definition.borrow().columns.iter().map(declare));
        format!("CREATE TABLE x({})", columns.join(", "))
    }

    fn plan(&self, request: &mut Request) -> Plan {
        Plan::new(self, request)
    }

    fn scan(self: Rc<Self>) -> AnyScan {
        AnyScan::Stored(RowScan::new(self))
    }

    fn lock(&self) -> Outcome {
        self.source.lock()
    }

    fn change(&self, change: Change<'_>) -> Outcome<i64> {
        change.check_insertion(self)?;
        self.link().write(|tx| self.apply(tx, change))
    }
}
