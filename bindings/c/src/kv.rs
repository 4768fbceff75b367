//! The key-value store.

use crate::border::{Buffer, Context, Id, Items, Out, Slice, Text, given, offer};
use crate::error::{OK, Status, gone_as_stale, report};
use crate::maps::seeking;
use crate::tx::{Tx, act, visit_all};
use perdure::kv::{IndexScan, Kv, PutOptions};
use perdure::{Error, ErrorKind, ObjectId, Result};
use std::{ffi::c_int, ops::Bound};

/// `perdure_kv_entry`.
#[repr(C)]
struct Entry {
    key: Slice,
    value: Slice,
    index_key: Slice,
    status: Status,
}

type Visit = extern "C" fn(&Entry, Context) -> Status;

fn open(tx: &mut Tx, id: Id) -> Result<Kv> {
    let id = ObjectId::from(id);
    tx.refuse_if_direct()?;
    match tx.last_kv {
        Some(kv) if kv.object() == id => Ok(kv),
        _ => {
            let kv = Kv::open(tx.reader(), &format!("id:{id}")).map_err(gone_as_stale)?;
            Ok(*tx.last_kv.insert(kv))
        }
    }
}

fn absent() -> Error {
    Error::new(ErrorKind::NotFound, "the key-value store has no such key")
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_open(
    tx: Option<&mut Tx>,
    name: Text,
    create: bool,
    kv: Out<'_, Id>,
) -> Status {
    act(tx, |tx| {
        let (name, out) = (name.get("name")?, given(kv, "kv")?);
        tx.refuse_if_direct()?;
        let kv = if create {
            Kv::open_or_create(tx.writer()?, name)
        } else {
            Kv::open(tx.reader(), name)
        };
        out.write(tx.last_kv.insert(kv?).object().into());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_size(tx: Option<&mut Tx>, kv: Id, size: Out<'_, usize>) -> Status {
    act(tx, |tx| open(tx, kv)?.len(tx.reader()).map(|count| offer(size, count)))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_get(
    tx: Option<&mut Tx>,
    kv: Id,
    key: Buffer,
    size: usize,
    value: Out<'_, Slice>,
) -> Status {
    act(tx, |tx| {
        let found = open(tx, kv)?.get(tx.reader(), key.get(size, "key")?);
        found.map_err(gone_as_stale)?.map(|found| offer(value, found.into())).ok_or_else(absent)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_put(
    tx: Option<&mut Tx>,
    kv: Id,
    key: Buffer,
    key_size: usize,
    value: Buffer,
    value_size: usize,
) -> Status {
    act(tx, |tx| {
        let key = tx.apart(key.get(key_size, "key")?)?;
        let value = tx.apart(value.get(value_size, "value")?)?;
        open(tx, kv)?.put(tx.writer()?, &key, &value).map(drop).map_err(gone_as_stale)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_put_with(
    tx: Option<&mut Tx>,
    kv: Id,
    key: Slice,
    value: Slice,
    partition: Text,
    indexes: Items<Text>,
    keys: Items<Slice>,
    count: usize,
) -> Status {
    act(tx, |tx| {
        let (indexes, keys) = (indexes.get(count, "indexes")?, keys.get(count, "keys")?);
        let keys =
            keys.iter().map(|it| (!it.is_null()).then(|| tx.apart(it.get("keys")?)).transpose());
        let (keys, mut options) = (keys.collect::<Result<Vec<_>>>()?, PutOptions::new());
        if !partition.is_null() {
            options = options.partition(partition.get("partition")?);
        }
        for (index, key) in indexes.iter().zip(&keys) {
            options = match key {
                Some(key) => options.indexed(index.get("indexes")?, key),
                None => options.unindexed(index.get("indexes")?),
            };
        }
        let (key, value) = (tx.apart(key.get("key")?)?, tx.apart(value.get("value")?)?);
        open(tx, kv)?
            .put_with(tx.writer()?, &key, &value, &options)
            .map(drop)
            .map_err(gone_as_stale)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_delete(tx: Option<&mut Tx>, kv: Id, key: Buffer, size: usize) -> Status {
    act(tx, |tx| {
        let key = tx.apart(key.get(size, "key")?)?;
        open(tx, kv)?
            .delete(tx.writer()?, &key)
            .map_err(gone_as_stale)?
            .then_some(())
            .ok_or_else(absent)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_seek(
    tx: Option<&mut Tx>,
    kv: Id,
    how: c_int,
    key: Option<&mut Slice>,
    value: Out<'_, Slice>,
) -> Status {
    act(tx, |tx| {
        let (kv, key) = (open(tx, kv)?, given(key, "key")?);
        let found = match seeking(how, key)? {
            (from, false) => kv.scan(tx.reader(), (from, Bound::Unbounded))?.next(),
            (to, true) => kv.scan(tx.reader(), (Bound::Unbounded, to))?.next_back(),
        };
        let entry = found.ok_or_else(absent)??;
        *key = entry.key().into();
        if let Some(value) = value {
            value.write(entry.value().map_err(gone_as_stale)?.into());
        }
        Ok(())
    })
}

/// A walk, which goes on past values that cannot be read, and fails at its end if there were any.
struct Visitor<'a> {
    visit: Visit,
    context: Context,
    go_on: &'a mut dyn FnMut(Status) -> Result<()>,
    outcome: Result<()>,
}

impl Visitor<'_> {
    fn entry(&mut self, key: &[u8], index_key: Slice, value: Result<&[u8]>) -> Result<()> {
        use ErrorKind::{Conflict, Expired, Timeout};
        let (value, status) = match value.map_err(gone_as_stale) {
            Ok(value) => (value.into(), OK),
            Err(error) if matches!(error.kind(), Conflict | Timeout | Expired) => {
                return Err(error);
            }
            Err(error) => {
                let status = report(&error);
                self.outcome = Err(error);
                (Slice::NONE, status)
            }
        };
        let entry = Entry { key: key.into(), value, index_key, status };
        (self.go_on)((self.visit)(&entry, self.context))
    }

    fn by_index(mut self, scan: IndexScan<'_>) -> Result<()> {
        for entry in scan {
            entry.and_then(|it| self.entry(it.key(), it.secondary_key().into(), it.value()))?;
        }
        self.outcome
    }
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_scan(
    tx: *mut Tx,
    kv: Id,
    index: Text,
    from: Option<&Slice>,
    to: Option<&Slice>,
    visit: Option<Visit>,
    context: Context,
) -> Status {
    visit_all(
        tx,
        |tx| open(tx, kv),
        |tx, kv, go_on| {
            let visit = given(visit, "visit")?;
            let mut visitor = Visitor { visit, context, go_on, outcome: Ok(()) };
            let from =
                from.map_or(Ok(Bound::Unbounded), |it| it.get("from").map(Bound::Included))?;
            let to = to.map_or(Ok(Bound::Unbounded), |it| it.get("to").map(Bound::Excluded))?;
            if !index.is_null() {
                return visitor.by_index(kv.index(tx, index.get("index")?)?.scan(tx, (from, to))?);
            }
            for entry in kv.scan(tx, (from, to))? {
                entry.and_then(|it| visitor.entry(it.key(), Slice::NONE, it.value()))?;
            }
            visitor.outcome
        },
    )
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_find(
    tx: *mut Tx,
    kv: Id,
    index: Text,
    key: Buffer,
    size: usize,
    visit: Option<Visit>,
    context: Context,
) -> Status {
    visit_all(
        tx,
        |tx| open(tx, kv),
        |tx, kv, go_on| {
            let visit = given(visit, "visit")?;
            let scan = kv.index(tx, index.get("index")?)?.get(tx, key.get(size, "key")?)?;
            Visitor { visit, context, go_on, outcome: Ok(()) }.by_index(scan)
        },
    )
}
