//! The vector.

use crate::border::Address;
use crate::error::Status;
use crate::tx::{Place, Tx, act, ask, fetch};
use crate::types::{self, Described};
use crate::values::bytes_of;
use perdure::Result;
use perdure::dynamic::{Item, Part, vector::Vector};
use perdure_engine::Editor;
use std::{ffi::c_void, ptr::null_mut};

const VECTOR_BYTES: u64 = 24;

fn change<T>(
    tx: &mut Tx,
    vec: Address,
    item: Described,
    change: impl FnOnce(&mut Vector<Part<'_>>, &mut Editor<'_>) -> Result<T>,
) -> Result<(Place, T)> {
    let (item, place) = (types::for_object(item)?, tx.place(vec, VECTOR_BYTES, 8, "vec")?);
    tx.change(place, |editor| {
        Ok((place, change(&mut Vector::read(editor.scope(), place.offset, item)?, editor)?))
    })
}

/// One item, or with `None` all of them.
fn items(tx: &mut Tx, vec: Address, item: Described, index: Option<usize>) -> Result<*mut c_void> {
    let (item, mut addresses) = (types::for_object(item)?, tx.addresses());
    let (scope, at) = addresses.find(vec, VECTOR_BYTES, 8, "vec")?;
    let vector = Vector::read(scope, at, item)?;
    let (first, count) = index.map_or((0, vector.length()), |index| (index as u64, 1));
    if count == 0 {
        return Ok(null_mut());
    }
    addresses.give(scope, vector.get(first)?, count * item.bytes(), item.align())
}

#[unsafe(no_mangle)]
extern "C" fn perdure_vec_items(tx: Option<&mut Tx>, vec: Address, item: Described) -> *mut c_void {
    ask(tx, null_mut(), |tx| items(tx, vec, item, None))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_vec_at(
    tx: Option<&mut Tx>,
    vec: Address,
    item: Described,
    index: usize,
) -> Address {
    fetch(tx, |tx| items(tx, vec, item, Some(index)))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_vec_push(
    tx: Option<&mut Tx>,
    vec: Address,
    item: Described,
    count: usize,
) -> *mut c_void {
    fetch(tx, |tx| {
        let bytes = bytes_of(types::for_object(item)?, count)?;
        let (place, first) = change(tx, vec, item, |vector, editor| {
            let first = vector.push(editor, count as u64)?;
            editor.write(first, bytes).map(|_| first)
        })?;
        tx.beside(place, first, bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_vec_insert(
    tx: Option<&mut Tx>,
    vec: Address,
    item: Described,
    index: usize,
) -> *mut c_void {
    fetch(tx, |tx| {
        let (place, new) = change(tx, vec, item, |it, editor| it.insert(editor, index as u64))?;
        tx.beside(place, new, types::for_object(item)?.bytes())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_vec_remove(
    tx: Option<&mut Tx>,
    vec: Address,
    item: Described,
    index: usize,
) -> Status {
    act(tx, |tx| change(tx, vec, item, |it, editor| it.remove(editor, index as u64)).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_vec_truncate(
    tx: Option<&mut Tx>,
    vec: Address,
    item: Described,
    size: usize,
) -> Status {
    act(tx, |tx| change(tx, vec, item, |it, editor| it.truncate(editor, size as u64)).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_vec_reserve(
    tx: Option<&mut Tx>,
    vec: Address,
    item: Described,
    extra: usize,
) -> Status {
    act(tx, |tx| change(tx, vec, item, |it, editor| it.reserve(editor, extra as u64)).map(drop))
}
