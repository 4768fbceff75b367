//! A store as a mapping of names.

use crate::document::{Document, writer};
use crate::failure::{Outcome, raise};
use crate::save::Saver;
use crate::source::Shared;
use crate::view::View;
use crate::{kv::Kv, load, table::Table, transaction, typed, waiting};
use perdure::doc::raw::{self, Slot, Writer};
use perdure::dynamic::{session, session_mut};
use perdure::{ErrorKind, Lifetime, ObjectId, ReadTx, WriteTx, native};
use perdure_engine::Mode;
use perdure_format::document::Word;
use pyo3::prelude::*;
use std::sync::Arc;

/// The object that bears a name, unless that is a directory.
pub fn find(tx: &ReadTx, name: &str) -> perdure::Result<Option<ObjectId>> {
    match tx.lookup(name) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => Ok(Some(found?).filter(|_| tx.is_directory(name) != Ok(true))),
    }
}

/// The names of all objects under a directory, in order. With `skips_denied`, a directory in it
/// that may not be read is left out. The walk ends once it has found `most`, whichever those are.
pub fn list(
    tx: &ReadTx,
    directory: &str,
    skips_denied: bool,
    most: usize,
) -> perdure::Result<Vec<String>> {
    let (mut names, mut pending, mut seen) =
        (Vec::new(), tx.list(directory)?, hashbrown::HashSet::new());
    while let Some(entry) = pending.pop().filter(|_| names.len() < most) {
        if !entry.is_directory {
            names.push(entry.name);
        } else if seen.insert(entry.object) {
            match tx.list(&entry.name) {
                Err(error) if skips_denied && error.kind() == ErrorKind::PermissionDenied => {}
                entries => pending.extend(entries?),
            }
        }
    }
    names.sort_unstable();
    Ok(names)
}

pub fn get<'py>(
    py: Python<'py>,
    source: &Arc<Shared>,
    name: &str,
) -> Outcome<Option<Bound<'py, PyAny>>> {
    // A transaction that writes must lock the object before it reads it, so must first know it.
    let writes = transaction::running(py, source.identity)?
        .and_then(|it| it.own)
        .is_some_and(|it| it.mode == Mode::Write);
    let object =
        if writes { source.read(py, None, |reading| Ok(find(reading.tx, name)?))? } else { None };
    source.read(py, object, |reading| {
        let Some(id) = find(reading.tx, name)? else { return Ok(None) };
        let (scope, document) = (session(reading.tx).scope(id)?, Document::of(source, id));
        if raw::is_document(scope)? {
            return load::value(py, &document, Slot::root(scope)?).map(Some);
        }
        if native::Head::of(scope)?.is_some() {
            let message =
                format!("{name} is a pool of native pointers: open it from C, or inspect it");
            return Err(raise("TypeMismatch", &message).into());
        }
        document.keep(scope.session())?;
        if let Ok(table) = perdure::table::Table::open(reading.tx, name) {
            return Ok(Some(Bound::new(py, Table { document, table })?.into_any()));
        }
        match perdure::kv::Kv::open(reading.tx, name) {
            Ok(kv) => Ok(Some(Bound::new(py, Kv { document, kv })?.into_any())),
            Err(error) if error.kind() == ErrorKind::TypeMismatch => {
                typed::root(py, document, reading).map(Some)
            }
            Err(error) => Err(error.into()),
        }
    })
}

/// Says whether there was such a name, or a directory with no objects under it.
pub fn remove(tx: &mut WriteTx, name: &str) -> perdure::Result<bool> {
    let is_removable = find(tx, name)?.is_some()
        || tx.is_directory(name) == Ok(true) && list(tx, name, false, 1)?.is_empty();
    is_removable.then(|| tx.remove_all(name)).transpose().map(|done| done.is_some())
}

fn new_document(
    tx: &mut WriteTx,
    value: impl FnOnce(&mut WriteTx, ObjectId) -> Outcome<Word>,
) -> Outcome<ObjectId> {
    let id = tx.create_object(Lifetime::Persistent)?;
    Writer::create(session_mut(tx).edit(id)?)?;
    let word = value(tx, id)?;
    Ok(writer(tx, id)?.set_value(word).map(|()| id)?)
}

pub fn put(source: &Shared, name: &str, value: &Bound<'_, PyAny>) -> Outcome<()> {
    let py = value.py();
    let view = value.cast::<View>().ok().map(Bound::get);
    // `store[name] += more` assigns the view back, which must not leave the other views behind.
    if let Some(view) = view
        && source.read(py, None, |it| Ok(view.is_named(it.tx, source.identity, name)?))?
    {
        return Ok(());
    }
    let copy = view.map(|view| view.plain(py)).transpose()?;
    // No directory is locked while the value is stored.
    source.read(py, None, |reading| Ok(raw::check_bindable(reading.tx, name)?))?;
    source.write(py, |tx| {
        let save = |tx: &mut WriteTx, id| {
            Saver::new(py, tx, id, Some(source.identity)).save(copy.as_ref().unwrap_or(value))
        };
        let id = new_document(tx, save)?;
        Ok(tx.rebind(name, id)?)
    })
}

/// Stores what an iterator gives, with no lock held until it has ended.
pub fn load(source: &Shared, name: &str, items: &Bound<'_, PyAny>, is_map: bool) -> Outcome<()> {
    let (py, items) = (items.py(), items.try_iter()?);
    waiting::enter(py);
    transaction::refuse_inside(source.identity, "load from an iterator")?;
    source.read(py, None, |reading| Ok(raw::check_bindable(reading.tx, name)?))?;
    let mut transaction = source.begin(Mode::Write, false)?;
    let id = new_document(transaction.writer(), |tx, id| {
        Saver::new(py, tx, id, None).save_stream(items, is_map)
    })?;
    let drafts = transaction.session().drafts();
    loop {
        let bound = transaction.writer().rebind(name, id).map_err(Into::into);
        match bound.and_then(|()| source.commit(py, &mut transaction, false)) {
            Err(_) if transaction.session().has_lost_conflict() => {
                transaction.session().restart(drafts.iter().copied())
            }
            outcome => return outcome,
        }
    }
}
