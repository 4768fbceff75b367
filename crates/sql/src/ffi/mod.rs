//! The border with SQLite, and all of this crate's `unsafe`.
//!
//! SQLite lets one thread at a time into a connection, and so into all that hangs on one here.

mod api;
mod connection;
mod cursor;
mod entry;
mod module;
mod planning;
mod statement;
mod values;

pub use connection::{Connection, Database, OnConflict};
pub use entry::sqlite3_extension_init;
pub use module::{install, offer, withdraw};
pub use planning::{Constraint, Request};
pub use statement::{Parked, Statement};
pub use values::{Answer, Argument};

use crate::{Failure, Outcome};
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

fn c_string(text: &str) -> Outcome<CString> {
    CString::new(text).map_err(|_| Failure::new("SQL and its names cannot hold a NUL character"))
}

/// # Safety
///
/// `text` is null, or a C string.
unsafe fn owned_text(text: *const c_char) -> String {
    // SAFETY: the caller vouches for it.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().into()
}

/// No panic crosses the border.
#[inline(always)]
fn guarded<T>(body: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let internal = || Failure::with_code(libsqlite3_sys::SQLITE_IOERR, "a bug in Perdure struck");
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(internal()))
}

/// Puts a failure's message where SQLite will take and free it, and gives its code.
///
/// # Safety
///
/// `place` can be written, and holds null or what SQLite allocated.
#[cold]
unsafe fn report(failure: &Failure, place: *mut *mut c_char) -> i32 {
    // SAFETY: the caller vouches for `place`.
    unsafe { api::call!(free(place.replace(api::copy_text(failure.message())).cast())) };
    failure.code()
}
