//! Values on their way from SQLite, and to it.

use super::api::call;
use crate::{Failure, Outcome};
use libsqlite3_sys as c;
use perdure::table::raw::Cell;
use std::ptr::null_mut;

/// What SQLite's JSON functions mark their results with.
const JSON_SUBTYPE: u32 = b'J' as u32;

/// A value that SQLite lends for one call. Converting one changes it, so that borrows it mutably.
#[repr(transparent)]
pub struct Argument(*mut c::sqlite3_value);

/// Where the value of a column or of a function goes.
pub struct Answer(pub(super) *mut c::sqlite3_context);

/// # Safety
///
/// `start` is null, or has `length` bytes that stay for `'a`.
#[inline]
pub(super) unsafe fn slice<'a>(start: *const u8, length: i32) -> &'a [u8] {
    if start.is_null() {
        &[]
    } else {
        // SAFETY: the caller vouches for it.
        unsafe { std::slice::from_raw_parts(start, length as usize) }
    }
}

impl Argument {
    /// # Safety
    ///
    /// SQLite has lent `count` different values for `'a`.
    #[inline]
    pub(super) unsafe fn all<'a>(values: *mut *mut c::sqlite3_value, count: i32) -> &'a mut [Self] {
        match count {
            // SAFETY: the caller vouches for it, and `Argument` is such a pointer.
            1.. => unsafe { std::slice::from_raw_parts_mut(values.cast(), count as usize) },
            _ => &mut [],
        }
    }

    #[inline]
    pub fn cell(&self) -> Cell<'_> {
        // SAFETY: the value is alive. Asking again in the same way does not move its bytes.
        unsafe {
            match call!(value_type(self.0)) {
                c::SQLITE_INTEGER => Cell::Int(call!(value_int64(self.0))),
                c::SQLITE_FLOAT => Cell::Float(call!(value_double(self.0))),
                c::SQLITE_TEXT => Cell::Text(self.text()),
                c::SQLITE_BLOB => {
                    Cell::Bytes(slice(call!(value_blob(self.0)).cast(), call!(value_bytes(self.0))))
                }
                _ => Cell::Null,
            }
        }
    }

    /// # Safety
    ///
    /// It is text, or nothing else borrows its bytes.
    #[inline]
    unsafe fn text(&self) -> &[u8] {
        // SAFETY: the value is alive.
        unsafe { slice(call!(value_text(self.0)), call!(value_bytes(self.0))) }
    }

    /// With text that is a number as that number.
    #[inline]
    pub fn numeric(&mut self) -> Cell<'_> {
        // SAFETY: the value is alive, and nothing borrows its bytes.
        unsafe { call!(value_numeric_type(self.0)) };
        self.cell()
    }

    /// With a number as its text.
    #[inline]
    pub fn textual(&mut self) -> Cell<'_> {
        match self.cell() {
            // SAFETY: it is borrowed mutably.
            Cell::Int(_) | Cell::Float(_) => Cell::Text(unsafe { self.text() }),
            cell => cell,
        }
    }

    /// Whether it stands for a column that an `UPDATE` does not set.
    #[inline]
    pub fn is_unchanged(&self) -> bool {
        // SAFETY: the value is alive.
        unsafe { call!(value_nochange(self.0)) != 0 }
    }

    /// Whether it is a parameter's, and so has no affinity.
    #[inline]
    pub fn is_bound(&self) -> bool {
        // SAFETY: the value is alive.
        unsafe { call!(value_frombind(self.0)) != 0 }
    }

    /// Whether it comes straight from a JSON function.
    pub fn is_json(&self) -> bool {
        // SAFETY: the value is alive.
        unsafe { call!(value_subtype(self.0)) == JSON_SUBTYPE }
    }

    /// Visits the members of the right side of an `IN` that a plan has asked for whole.
    pub fn each_member(&mut self, mut visit: impl FnMut(&mut Self)) -> Outcome {
        let mut member = null_mut();
        // SAFETY: it checks that this is such a list. Each member lasts until the next is asked for.
        let mut code = unsafe { call!(vtab_in_first(self.0, &mut member)) };
        while code == c::SQLITE_OK {
            visit(&mut Self(member));
            // SAFETY: as above.
            code = unsafe { call!(vtab_in_next(self.0, &mut member)) };
        }
        let unreadable = || Failure::with_code(code, "cannot read the list of an IN");
        (code == c::SQLITE_DONE).then_some(()).ok_or_else(unreadable)
    }
}

impl Answer {
    /// SQLite may keep a value for longer than a row stays where it is, so it takes a copy.
    #[inline(always)]
    pub fn set(&self, cell: Cell<'_>) {
        let copy = c::SQLITE_TRANSIENT();
        // SAFETY: the context is that of the call in hand, and the bytes are copied.
        unsafe {
            match cell {
                Cell::Null => call!(result_null(self.0)),
                Cell::Int(value) => call!(result_int64(self.0, value)),
                Cell::Float(value) => call!(result_double(self.0, value)),
                Cell::Text(it) => {
                    let (length, utf8) = (it.len() as u64, c::SQLITE_UTF8 as u8);
                    call!(result_text64(self.0, it.as_ptr().cast(), length, copy, utf8))
                }
                Cell::Bytes(it) => {
                    call!(result_blob64(self.0, it.as_ptr().cast(), it.len() as u64, copy))
                }
            }
        }
    }

    /// Sets text that is followed by a zero, which spares SQLite making room for one. Says whether
    /// it was.
    #[inline(always)]
    pub fn set_terminated(&self, text: &[u8]) -> bool {
        let [.., 0] = text else { return false };
        // SAFETY: as in `set`, and SQLite reads no further than the zero.
        unsafe { call!(result_text(self.0, text.as_ptr().cast(), -1, c::SQLITE_TRANSIENT())) };
        true
    }

    /// Has the JSON functions take the text that was set for JSON, and not for a string.
    pub fn mark_as_json(&self) {
        // SAFETY: the context is that of the call in hand.
        unsafe { call!(result_subtype(self.0, JSON_SUBTYPE)) }
    }

    /// Whether an `UPDATE` is asking for a column that it does not set, which needs no answer.
    #[inline]
    pub fn is_unwanted(&self) -> bool {
        // SAFETY: the context is that of the call in hand.
        unsafe { call!(vtab_nochange(self.0)) != 0 }
    }
}
