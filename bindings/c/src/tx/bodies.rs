//! The bodies of the functions that take a transaction, and what a failure in each does to it.

use super::Tx;
use crate::border::given;
use crate::error::{OK, Status, catch, from_callback, guard, guard_or};
use perdure::{ErrorKind, ReadTx, Result};
use std::{ffi::c_void, ptr::NonNull};

/// After a panic, or any failure if `is_sticky`, the transaction cannot commit.
#[inline]
fn run<T>(
    tx: Option<&mut Tx>,
    is_sticky: bool,
    body: impl FnOnce(&mut Tx) -> Result<T>,
) -> Result<T> {
    let tx = given(tx, "tx")?;
    catch(|| body(tx)).inspect_err(|error| {
        if is_sticky || error.kind() == ErrorKind::Other {
            tx.spoiled.get_or_insert_with(|| error.clone());
        }
    })
}

/// The body of a function on a transaction that returns a status.
#[inline]
pub fn act(tx: Option<&mut Tx>, body: impl FnOnce(&mut Tx) -> Result<()>) -> Status {
    guard(|| run(tx, false, body))
}

/// The body of one that returns an address, or null if it fails.
#[inline]
pub fn fetch(
    tx: Option<&mut Tx>,
    body: impl FnOnce(&mut Tx) -> Result<*mut c_void>,
) -> *mut c_void {
    guard_or(std::ptr::null_mut(), || run(tx, false, body))
}

/// The body of one whose result for a failure, `nothing`, is also an ordinary answer.
#[inline]
pub fn ask<T>(tx: Option<&mut Tx>, nothing: T, body: impl FnOnce(&mut Tx) -> Result<T>) -> T {
    guard_or(nothing, || run(tx, true, body))
}

/// The body of one that calls a visitor, which may use the transaction to read. `walk` gives each
/// status of the visitor to its last argument, and the first that is not 0 is returned.
pub fn visit_all<T>(
    tx: *mut Tx,
    prepare: impl FnOnce(&mut Tx) -> Result<T>,
    walk: impl FnOnce(&ReadTx, T, &mut dyn FnMut(Status) -> Result<()>) -> Result<()>,
) -> Status {
    let mut given_status = OK;
    let status = guard(|| {
        // SAFETY: it is null or live, and none of these borrows is used after the visitor has run.
        let borrow = || given(unsafe { tx.as_mut() }, "tx");
        let (prepared, tx) = (prepare(borrow()?)?, borrow()?);
        let was_visiting = std::mem::replace(&mut tx.is_visiting, true);
        // SAFETY: the session lies outside `Tx`, and a visitor can neither change nor end it.
        let reader = unsafe { NonNull::from(tx.reader()).as_ref() };
        let walked = catch(|| {
            walk(reader, prepared, &mut |status| {
                given_status = status;
                from_callback(status)
            })
        });
        borrow()?.is_visiting = was_visiting;
        walked
    });
    if given_status == OK { status } else { given_status }
}
