//! The key-value store.

use crate::border::{Buffer, Context, Id, Out, Slice, Text, array, given, offer};
use crate::error::Status;
use crate::maps::seeking;
use crate::tx::{Tx, act, visit_all};
use perdure::kv::{IndexScan, Kv, PutOptions};
use perdure::{Error, ErrorKind, ObjectId, Result};
use std::{ffi::c_int, ops::Bound};

type Visit = extern "C" fn(Slice, Slice, Context) -> Status;

fn open(tx: &mut Tx, id: Id) -> Result<Kv> {
    let id = ObjectId::from(id);
    match tx.last_kv {
        Some(kv) if kv.object() == id => Ok(kv),
        _ => Kv::open(tx.reader(), &format!("id:{id}")).inspect(|kv| tx.last_kv = Some(*kv)),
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
        tx.has_unlisted_addresses = true;
        let found = open(tx, kv)?.get(tx.reader(), key.get(size, "key")?)?;
        found.map(|found| offer(value, found.into())).ok_or_else(absent)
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
        let key = tx.apart(key.get(key_size, "key")?);
        let value = tx.apart(value.get(value_size, "value")?);
        open(tx, kv)?.put(tx.writer()?, &key, &value).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_put_with(
    tx: Option<&mut Tx>,
    kv: Id,
    key: Slice,
    value: Slice,
    partition: Text,
    indexes: *const Text,
    keys: *const Slice,
    count: usize,
) -> Status {
    act(tx, |tx| {
        // SAFETY: the header asks for `count` of each.
        let (indexes, keys) =
            unsafe { (array(indexes, count, "indexes")?, array(keys, count, "keys")?) };
        let keys = keys
            .iter()
            .map(|it| (!it.is_null()).then(|| it.get("keys").map(<[u8]>::to_vec)).transpose());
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
        let (key, value) = (tx.apart(key.get("key")?), tx.apart(value.get("value")?));
        open(tx, kv)?.put_with(tx.writer()?, &key, &value, &options).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_kv_delete(tx: Option<&mut Tx>, kv: Id, key: Buffer, size: usize) -> Status {
    act(tx, |tx| {
        let key = tx.apart(key.get(size, "key")?);
        open(tx, kv)?.delete(tx.writer()?, &key)?.then_some(()).ok_or_else(absent)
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
        tx.has_unlisted_addresses = true;
        let (kv, key) = (open(tx, kv)?, given(key, "key")?);
        let found = match seeking(how, key)? {
            (from, false) => kv.scan(tx.reader(), (from, Bound::Unbounded))?.next(),
            (to, true) => kv.scan(tx.reader(), (Bound::Unbounded, to))?.next_back(),
        };
        let entry = found.ok_or_else(absent)??;
        *key = entry.key().into();
        if let Some(value) = value {
            value.write(entry.value()?.into());
        }
        Ok(())
    })
}

fn visit_indexed(
    mut scan: IndexScan<'_>,
    mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    scan.try_for_each(|entry| entry.and_then(|entry| visit(entry.key(), entry.value()?)))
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
            let mut visit =
                |key: &[u8], value: &[u8]| go_on(visit(key.into(), value.into(), context));
            let from =
                from.map_or(Ok(Bound::Unbounded), |it| it.get("from").map(Bound::Included))?;
            let to = to.map_or(Ok(Bound::Unbounded), |it| it.get("to").map(Bound::Excluded))?;
            if !index.is_null() {
                return visit_indexed(
                    kv.index(tx, index.get("index")?)?.scan(tx, (from, to))?,
                    visit,
                );
            }
            kv.scan(tx, (from, to))?
                .try_for_each(|it| it.and_then(|it| visit(it.key(), it.value()?)))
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
            visit_indexed(scan, |key, value| go_on(visit(key.into(), value.into(), context)))
        },
    )
}
