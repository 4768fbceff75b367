//! The calls that SQLite makes on a cursor.

use super::module::on;
use super::{Answer, Argument};
use crate::Failure;
use crate::tables::{AnyScan, Scan, on_scan};
use libsqlite3_sys as c;
use std::ffi::{c_char, c_int};

#[repr(C)]
struct RawCursor {
    base: c::sqlite3_vtab_cursor,
    has_row: bool,
    scan: AnyScan,
}

/// Runs a call on a cursor, and gives its result code.
///
/// # Safety
///
/// `cursor` is open, and SQLite is making a call on it. It makes no other until that returns.
#[inline(always)]
unsafe fn with(
    cursor: *mut c::sqlite3_vtab_cursor,
    body: impl FnOnce(&mut RawCursor, &super::module::Connected) -> crate::Outcome,
) -> c_int {
    // SAFETY: every cursor of our tables is a `RawCursor`, and its table outlasts it.
    unsafe { on((*cursor).pVtab, |connected| body(&mut *cursor.cast(), connected)) }
}

pub(super) unsafe extern "C" fn open(
    table: *mut c::sqlite3_vtab,
    cursor: *mut *mut c::sqlite3_vtab_cursor,
) -> c_int {
    // SAFETY: SQLite is making this call on one of our tables, with a place for the result.
    unsafe {
        on(table, |it| {
            let (base, scan) = (Default::default(), it.table.clone().scan());
            *cursor = Box::into_raw(Box::new(RawCursor { base, has_row: false, scan })).cast();
            it.link.open_cursor();
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn close(cursor: *mut c::sqlite3_vtab_cursor) -> c_int {
    // SAFETY: SQLite gives back, once, what `open` gave it, while its table is connected.
    unsafe {
        let cursor = Box::from_raw(cursor.cast::<RawCursor>());
        on(cursor.base.pVtab, |it| {
            it.link.close_cursor();
            drop(cursor);
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn filter(
    cursor: *mut c::sqlite3_vtab_cursor,
    plan: c_int,
    _description: *const c_char,
    count: c_int,
    values: *mut *mut c::sqlite3_value,
) -> c_int {
    // SAFETY: SQLite is making this call, with `count` values.
    unsafe {
        with(cursor, |cursor, it| {
            let plan = it.plans.borrow().get(plan as usize).cloned();
            let plan = plan.ok_or_else(|| Failure::new("SQLite has asked for an unknown plan"))?;
            cursor.has_row = false;
            on_scan!(cursor.scan, start(&plan, Argument::all(values, count)))?;
            on_scan!(cursor.scan, advance()).map(|has_row| cursor.has_row = has_row)
        })
    }
}

pub(super) unsafe extern "C" fn next(cursor: *mut c::sqlite3_vtab_cursor) -> c_int {
    // SAFETY: SQLite is making this call.
    unsafe {
        with(cursor, |it, _| on_scan!(it.scan, advance()).map(|has_row| it.has_row = has_row))
    }
}

pub(super) unsafe extern "C" fn has_ended(cursor: *mut c::sqlite3_vtab_cursor) -> c_int {
    // SAFETY: every cursor of our tables is a `RawCursor`.
    c_int::from(!unsafe { (*cursor.cast::<RawCursor>()).has_row })
}

pub(super) unsafe extern "C" fn column(
    cursor: *mut c::sqlite3_vtab_cursor,
    context: *mut c::sqlite3_context,
    column: c_int,
) -> c_int {
    // SAFETY: SQLite is making this call.
    unsafe { with(cursor, |it, _| on_scan!(it.scan, answer(column as usize, Answer(context)))) }
}

pub(super) unsafe extern "C" fn rowid(cursor: *mut c::sqlite3_vtab_cursor, out: *mut i64) -> c_int {
    // SAFETY: SQLite is making this call, with a place for the result.
    unsafe {
        *out = on_scan!((*cursor.cast::<RawCursor>()).scan, rowid());
    }
    c::SQLITE_OK
}
