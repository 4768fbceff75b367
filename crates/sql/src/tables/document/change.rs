//! Inserting, updating and deleting the items of a list or map.

use super::columns::{Kind, Role, is_odd_numeral, is_set};
use super::values::{New, OwnedKey, show};
use super::{Document, Found};
use crate::ffi::{Argument, OnConflict};
use crate::query::Rows;
use crate::tables::{Change, key_taken, null_refused};
use crate::versions::Stamp;
use crate::{Cell, Failure, Outcome};
use perdure::doc::Builder;
use perdure::doc::raw::{Container, Key, Writer};
use perdure::dynamic::{session_mut, whole};
use perdure::{ObjectId, Result, WriteTx};
use perdure_engine::Scope;
use perdure_format::document::{Class, Word};

/// Items that are to leave a list. A `DELETE` names them all by where they were when it began, and
/// taking them out together moves the others once.
pub struct Removals {
    pub list: (ObjectId, u64),
    positions: Vec<u64>,
}

fn writer(tx: &mut WriteTx, object: ObjectId, offset: u64) -> Result<(Writer<'_>, Container)> {
    let writer = Writer::open(session_mut(tx).edit(object)?)?;
    Container::read(writer.scope(), offset).map(|container| (writer, container))
}

impl Removals {
    pub fn apply(mut self, tx: &mut WriteTx) -> Result<()> {
        let (mut writer, list) = writer(tx, self.list.0, self.list.1)?;
        self.positions.retain(|position| *position < list.length());
        self.positions.sort_unstable();
        self.positions.dedup();
        let Some(&first) = self.positions.first() else { return Ok(()) };
        let kept = (first..list.length()).filter(|it| self.positions.binary_search(it).is_err());
        writer.arrange(
            &list,
            first,
            &Vec::from_iter(kept.chain(self.positions.iter().copied())),
        )?;
        let count = self.positions.len() as u64;
        writer.splice(&list, list.length() - count, count, &[])
    }
}

/// A value to set: under a key of the record at an offset, or in place of a whole item.
enum Edit<'a> {
    Field { record: (ObjectId, u64), name: &'a str, value: New<'a> },
    Item(New<'a>),
}

impl Document {
    pub(super) fn apply(&self, change: Change<'_>) -> Outcome<i64> {
        let (link, known) = (self.link(), self.found.get());
        if let (Cell::Int(rowid), None, true) =
            (change.old_key.cell(), &change.new, known.container.node.is_list())
        {
            let (list, position) = ((known.object, known.container.offset), rowid as u64);
            let add = |it: &mut Removals| {
                (it.list == list).then(|| it.positions.push(position)).is_some()
            };
            if !link.also_remove(add) {
                link.write(|tx| self.changeable(tx).map(drop))?;
                link.versions.note_change(Stamp::DOCUMENTS);
                link.remove_later(Removals { list, positions: vec![position] });
            }
            return Ok(0);
        }
        link.write(|tx| {
            let found = self.changeable(tx)?;
            link.versions.note_change(Stamp::DOCUMENTS);
            let old = match change.old_key.cell() {
                Cell::Null if change.new.is_some() && !self.sets_only_some(&change) => None,
                key => match self.position_of(&found, found.scope(tx)?, key)? {
                    // An earlier row of the statement has taken its place.
                    None => return Ok(0),
                    position => position,
                },
            };
            match (old, change.new) {
                (_, Some((key, columns))) => {
                    self.put(tx, &found, old, (key, columns), change.on_conflict)
                }
                (old, None) => Ok(whole(tx, |tx| remove(tx, &found, old)).map(|()| 0)?),
            }
        })
    }

    fn sets_only_some(&self, change: &Change<'_>) -> bool {
        change.new.as_ref().is_some_and(|(_, columns)| columns.iter().any(Argument::is_unchanged))
    }

    fn changeable(&self, tx: &mut WriteTx) -> Outcome<Found> {
        let found = self.current(tx)?;
        let why = match found.container.node.class {
            _ if found.is_read_only => "a link that only reads leads to it",
            _ if is_set(&found.container) => "it is a set",
            Class::Tuple => "it is a tuple",
            _ => return Ok(session_mut(tx).edit(found.object).map(|_| found)?),
        };
        Err(Failure::new(format!("SQL cannot change {}: {why}", self.label())))
    }

    fn position_of(&self, found: &Found, scope: Scope<'_>, key: Cell<'_>) -> Outcome<Option<u64>> {
        let container = &found.container;
        if let (true, Cell::Int(rowid)) = (container.node.is_list(), key) {
            return Ok(found.has_row(scope, rowid as u64)?.then_some(rowid as u64));
        }
        let plain = OwnedKey::of(key).map(|key| container.find(scope, key.borrowed()));
        let (plain, mut json) = (plain.transpose()?.flatten(), String::new());
        for position in (0..container.positions())
            .take_while(|_| plain.is_none() && !self.columns.has_plain_keys)
        {
            if let Some(other) =
                container.key(scope, position)?.filter(|it| it.word != Word::REMOVED)
                && show(other, &mut json)?.cell == key
            {
                return Ok(Some(position));
            }
        }
        Ok(plain)
    }

    /// Inserts an item, or updates the one at `old`.
    fn put(
        &self,
        tx: &mut WriteTx,
        found: &Found,
        old: Option<u64>,
        (rowid, columns): (&Argument, &[Argument]),
        on_conflict: OnConflict,
    ) -> Outcome<i64> {
        let (scope, mut key) = (found.scope(tx)?, None);
        if found.container.node.is_list() {
            if rowid.cell() != old.map_or(Cell::Null, |old| Cell::Int(old as i64)) {
                let name = self.label();
                return Err(Failure::new(format!(
                    "a rowid of {name} is a position, and cannot be set"
                )));
            }
        } else if !columns[0].is_unchanged() {
            key = self.new_key(found, scope, (old, columns[0].cell()), on_conflict)?;
        }
        let Some(position) = old else {
            let item = self.new_item(columns)?;
            whole(tx, |tx| {
                let (writer, container) = writer(tx, found.object, found.container.offset)?;
                let (mut writer, word) = writer.build(item)?;
                match &key {
                    Some(key) => writer.insert(&container, key.borrowed(), None, word),
                    None => writer.splice(&container, container.length(), 0, &[word]),
                }
            })?;
            return Ok(found.container.length() as i64);
        };
        let edits = self.edits(found, scope, position, columns)?;
        whole(tx, |tx| {
            edits.into_iter().try_for_each(|edit| edit.apply(tx, found, position))?;
            key.map_or(Ok(()), |key| rekey(tx, found, position, key.borrowed()))
        })?;
        Ok(0)
    }

    /// `None` if the item keeps the key that it has.
    fn new_key(
        &self,
        found: &Found,
        scope: Scope<'_>,
        (old, key): (Option<u64>, Cell<'_>),
        on_conflict: OnConflict,
    ) -> Outcome<Option<OwnedKey>> {
        let (name, column) = (self.label(), &self.columns.all[0].name);
        if matches!(key, Cell::Text(text) if str::from_utf8(text).is_ok_and(is_odd_numeral)) {
            self.columns.has_odd_numerals.set(true);
        }
        match self.position_of(found, scope, key)? {
            Some(rival) if Some(rival) == old => Ok(None),
            Some(_) if on_conflict != OnConflict::Replace => Err(key_taken(name, column)),
            _ if key == Cell::Null => Err(null_refused(name, column)),
            _ => OwnedKey::of(key).map(Some).ok_or_else(|| {
                Failure::new(format!("a new key of {name} is text, or an integer of up to 62 bits"))
            }),
        }
    }

    fn new_item<'a>(
        &'a self,
        arguments: &'a [Argument],
    ) -> Outcome<impl FnOnce(&mut Builder<'_>) -> Result<()>> {
        let (mut fields, mut item) = (Vec::new(), None);
        for (column, argument) in self.columns.all.iter().zip(arguments) {
            match (&column.role, New::of(argument, column.kind)?) {
                (Role::Key, _) => {}
                (_, New::Null) if column.is_optional => {}
                (Role::Field(name), value) => fields.push((name, value)),
                (Role::Item, value) => item = Some(value),
            }
        }
        if item.is_some() && fields.iter().any(|(_, value)| !matches!(value, New::Null)) {
            return Err(self.neither());
        }
        let item = item.or((!self.columns.has_fields).then_some(New::Null));
        Ok(move |builder: &mut Builder<'_>| match item {
            Some(item) => item.build(builder),
            None => {
                builder.begin_map()?;
                fields.iter().try_for_each(|(name, it)| {
                    builder.key(name).and_then(|()| it.build(builder))
                })?;
                builder.end()
            }
        })
    }

    fn neither(&self) -> Failure {
        let name = self.label();
        Failure::new(format!(
            "a row of {name} is a record with columns or one other value, not both"
        ))
    }

    /// A value that is shown the same is left alone, and so keeps whatever type it has.
    fn edits<'a>(
        &'a self,
        found: &Found,
        scope: Scope<'_>,
        position: u64,
        arguments: &'a [Argument],
    ) -> Outcome<Vec<Edit<'a>>> {
        let (item, mut json) = (found.container.value(scope, position)?.followed()?, String::new());
        let (record, mut edits) = (self.columns.record(item)?, Vec::new());
        for (number, (column, argument)) in self.columns.all.iter().zip(arguments).enumerate() {
            if column.role == Role::Key || argument.is_unchanged() {
                continue;
            }
            let old = self.slot(scope, position, number)?;
            let shown = old.and_then(|old| show(old, &mut json).ok()).map(|shown| shown.cell);
            if shown.or(old.is_none().then_some(Cell::Null)) == Some(argument.cell()) {
                continue;
            }
            let kind = old.map(|old| Kind::of(old.word)).filter(|kind| *kind != Kind::Unknown);
            let value = New::of(argument, kind.unwrap_or(column.kind))?;
            edits.push(match (&column.role, record) {
                (Role::Field(_), Some(_)) if item.scope.is_read_only() => {
                    return Err(Failure::new("SQL cannot change a record that a link only reads"));
                }
                (Role::Field(name), Some(record)) => {
                    Edit::Field { record: (item.scope.id(), record.offset), name, value }
                }
                (Role::Item, None) => Edit::Item(value),
                _ => return Err(self.neither()),
            });
        }
        Ok(edits)
    }
}

impl Edit<'_> {
    fn apply(self, tx: &mut WriteTx, found: &Found, position: u64) -> Result<()> {
        let ((object, offset), value) = match self {
            Self::Field { record, value, .. } => (record, value),
            Self::Item(value) => ((found.object, found.container.offset), value),
        };
        let (writer, container) = writer(tx, object, offset)?;
        let (mut writer, word) = writer.build(|builder| value.build(builder))?;
        match self {
            Self::Field { name, .. } => {
                writer.insert(&container, Key::text(name.as_bytes()), None, word)
            }
            Self::Item(_) => writer.replace(container.value(writer.scope(), position)?.at, word),
        }
    }
}

fn remove(tx: &mut WriteTx, found: &Found, position: Option<u64>) -> Result<()> {
    let (mut writer, map) = writer(tx, found.object, found.container.offset)?;
    position.map_or(Ok(()), |position| writer.remove(&map, position))
}

/// Moves an item, as it is, to another key.
fn rekey(tx: &mut WriteTx, found: &Found, position: u64, key: Key<'_>) -> Result<()> {
    let (mut writer, map) = writer(tx, found.object, found.container.offset)?;
    let slot = map.value(writer.scope(), position)?;
    let (at, word) = (slot.at, slot.word);
    writer.editor.set(at, &Word::NULL.0)?;
    writer.remove(&map, position)?;
    writer.insert(&Container::read(writer.scope(), map.offset)?, key, None, word)
}
