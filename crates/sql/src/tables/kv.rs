//! A key-value store as a table. Every key is text, UTF-8 or not, so that SQL's order is the store's.

use super::{AnyScan, Change, Source, Table, key_taken, null_refused};
use crate::ffi::{Argument, OnConflict, Request};
use crate::link::Link;
use crate::query::*;
use crate::versions::Stamp;
use crate::{Cell, Outcome};
use perdure::table::raw::{Affinity, Collation, Place};
use perdure::{ReadTx, kv::Kv};
use std::cell::Cell as Slot;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::rc::Rc;

struct KvTable {
    source: Source,
    layout: Rc<Layout>,
    /// With the epoch that it was found in.
    kv: Slot<(Kv, u64)>,
}

pub struct Walk {
    /// The next is last.
    ranges: Vec<[Bound<Vec<u8>>; 2]>,
    is_reverse: bool,
    /// Those of the latest batch, whose rowids are their places here.
    keys: Vec<Vec<u8>>,
}

pub fn open(source: Source, tx: &ReadTx) -> Outcome<Rc<dyn Table>> {
    let kv = Kv::open(tx, &source.name)?;
    let layout = Rc::new(Layout {
        columns: vec![(Affinity::Text, Collation::Binary), (Affinity::Blob, Collation::Binary)],
        alias: None,
        keys: vec![Key::unique("key", KeyKind::Rows, Some(ascending(0)))],
        rows: kv.len(tx)? as u64,
        can_sort: false,
        serial: 0,
    });
    Ok(Rc::new(KvTable { source, layout, kv: Slot::new((kv, 0)) }))
}

impl Rows for KvTable {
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
        if self.kv.get().1 != self.link().versions.epoch() {
            let kv = Kv::open(tx, &self.source.name).map_err(|it| self.source.or_outdated(it))?;
            self.kv.set((kv, self.link().versions.epoch()));
        }
        let object = self.kv.get().0.object();
        Ok(Entered { stamp: Stamp::of(object), identity: [object.bits() as u64, 0, 0] })
    }

    fn can_seek_in_doubt(&self, _: u32, _: bool) -> bool {
        false
    }

    fn walk(&self, _: &Layout, path: &Path, tests: &[Test]) -> Walk {
        let text = |cell| if let Cell::Text(text) = cell { Some(text.to_vec()) } else { None };
        let bound = |term: Option<usize>| {
            term.and_then(|term| text(tests[term].values().next()?)).map_or(Unbounded, Included)
        };
        let mut ranges = match path.equal[..] {
            [term] => {
                let keys = tests[term].values().filter_map(text);
                keys.map(|key| [Included(key.clone()), Included(key)]).collect()
            }
            _ => vec![[bound(path.lower), bound(path.upper)]],
        };
        if !path.is_reverse {
            ranges.reverse();
        }
        Walk { ranges, is_reverse: path.is_reverse, keys: Vec::new() }
    }

    fn take(
        &self,
        tx: &ReadTx,
        walk: &mut Walk,
        most: usize,
        out: &mut Vec<Place>,
    ) -> Outcome<bool> {
        let Some(mut range) = walk.ranges.pop() else { return Ok(false) };
        let [start, end] = range.each_ref().map(|bound| bound.as_ref().map(Vec::as_slice));
        let mut entries = self.kv.get().0.scan(tx, (start, end))?;
        let next = || if walk.is_reverse { entries.next_back() } else { entries.next() };
        let keys = std::iter::from_fn(next).take(most).map(|entry| Ok(entry?.key().to_vec()));
        walk.keys = keys.collect::<Outcome<_>>()?;
        out.extend((0..walk.keys.len() as i64).map(|rowid| Place { rowid, at: 0 }));
        if let Some(last) = walk.keys.get(most - 1) {
            let bound = &mut range[usize::from(walk.is_reverse)];
            if matches!(bound, Excluded(earlier) if earlier == last || (*earlier > *last) != walk.is_reverse)
            {
                let message = format!("the keys of {} are out of order", self.source.name);
                return Err(perdure::Error::new(perdure::ErrorKind::Damaged, message).into());
            }
            *bound = Excluded(last.clone());
            walk.ranges.push(range);
        }
        Ok(!walk.ranges.is_empty())
    }

    fn relocate(&self, tx: &ReadTx, walk: &Walk, place: Place) -> Outcome<Option<Place>> {
        Ok(self.kv.get().0.contains_key(tx, &walk.keys[place.rowid as usize])?.then_some(place))
    }

    fn cell<'a>(
        &self,
        tx: &'a ReadTx,
        walk: &'a Walk,
        (place, column): (Place, u32),
        _: &'a mut String,
    ) -> Outcome<Shown<'a>> {
        let key = &walk.keys[place.rowid as usize];
        if column == 0 {
            return Ok(Cell::Text(key).into());
        }
        Ok(Shown::from(match self.kv.get().0.get(tx, key)? {
            Some(value) if str::from_utf8(value).is_ok() => Cell::Text(value),
            value => value.map_or(Cell::Null, Cell::Bytes),
        }))
    }

    fn lookups(&self) -> Option<&Lookups> {
        None
    }
}

/// `None` for null, and for a column that is not set.
fn bytes(argument: &mut Argument) -> Option<&[u8]> {
    if let Cell::Text(bytes) | Cell::Bytes(bytes) = argument.textual() { Some(bytes) } else { None }
}

impl Table for KvTable {
    fn declaration(&self) -> String {
        "CREATE TABLE x(key TEXT PRIMARY KEY, value) WITHOUT ROWID".into()
    }

    fn plan(&self, request: &mut Request) -> Plan {
        Plan::new(self, request)
    }

    fn scan(self: Rc<Self>) -> AnyScan {
        AnyScan::Other(Box::new(RowScan::new(self)))
    }

    fn lock(&self) -> Outcome {
        self.source.lock()
    }

    fn change(&self, change: Change<'_>) -> Outcome<i64> {
        change.check_insertion(self)?;
        let (old, name) = (bytes(change.old_key), self.label());
        self.link().write(|tx| {
            self.link().versions.note_change(self.enter(tx)?.stamp);
            let kv = self.kv.get().0;
            let Some((_, [key, value])) = change.new else {
                return Ok(old.map_or(Ok(false), |old| kv.delete(tx, old)).map(|_| 0)?);
            };
            let key = if key.is_unchanged() { old } else { bytes(key) };
            let (key, kept) =
                (key.ok_or_else(|| null_refused(name, "key"))?, old.map(|old| kv.get(tx, old)));
            let value = match kept.transpose()? {
                // An earlier row of the statement has taken its place.
                Some(None) => return Ok(0),
                Some(Some(kept)) if value.is_unchanged() => kept.to_vec(),
                _ => bytes(value).ok_or_else(|| null_refused(name, "value"))?.to_vec(),
            };
            let is_new = old != Some(key);
            if is_new && change.on_conflict != OnConflict::Replace && kv.contains_key(tx, key)? {
                return Err(key_taken(name, "key"));
            }
            perdure::dynamic::whole(tx, |tx| {
                kv.put(tx, key, &value)?;
                old.filter(|_| is_new).map_or(Ok(false), |old| kv.delete(tx, old))
            })?;
            Ok(0)
        })
    }
}
