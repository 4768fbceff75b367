//! Being loaded into a connection, and the function that picks its store.

use super::api::{self, call};
use super::{Answer, Argument, Connection, Database, guarded, module};
use crate::link::Link;
use crate::{Location, Outcome, catalog, settings};
use libsqlite3_sys as c;
use std::ffi::{c_char, c_int};
use std::{mem::ManuallyDrop, rc::Rc};

/// The extension's entry point.
///
/// # Safety
///
/// Only SQLite may call it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sqlite3_extension_init(
    database: *mut c::sqlite3,
    error: *mut *mut c_char,
    table: *const c::sqlite3_api_routines,
) -> c_int {
    if table.is_null() {
        return c::SQLITE_ERROR;
    }
    // SAFETY: SQLite gives its table, an open connection, and a place for a message.
    unsafe {
        match guarded(|| api::adopt(table).and_then(|()| catalog::load(Database(database)))) {
            // Threads that sync, and handlers for forks, outlast a connection.
            Ok(()) => c::SQLITE_OK_LOAD_PERMANENTLY,
            Err(failure) => {
                *error = api::copy_text_by(table, failure.message());
                c::SQLITE_ERROR
            }
        }
    }
}

impl Connection {
    /// The link must not be used once this has been dropped.
    pub(crate) fn link(&self, location: Location) -> Outcome<Rc<Link>> {
        Link::install(Database(self.0), location)
    }
}

pub(super) fn add_function(link: &Rc<Link>) -> Outcome {
    // A view or a trigger in a database from elsewhere must not open stores.
    let flags = c::SQLITE_UTF8 | c::SQLITE_DIRECTONLY;
    let (name, share) = (c"perdure_open".as_ptr(), Rc::into_raw(link.clone()).cast_mut().cast());
    // SAFETY: the connection is open, and drops the share even if it fails.
    link.database.check(unsafe {
        call!(create_function_v2(
            link.database.0,
            name,
            -1,
            flags,
            share,
            Some(open),
            None,
            None,
            Some(module::drop_link)
        ))
    })
}

unsafe extern "C" fn open(
    context: *mut c::sqlite3_context,
    count: c_int,
    values: *mut *mut c::sqlite3_value,
) {
    // SAFETY: SQLite gives `count` values, and holds the function's share of its link meanwhile.
    unsafe {
        let link = ManuallyDrop::new(Rc::from_raw(call!(user_data(context)).cast::<Link>()));
        match guarded(|| settings::open(&link, Argument::all(values, count))) {
            Ok(names) => Answer(context).set(crate::Cell::Int(names as i64)),
            Err(failure) => {
                let message = failure.message();
                let length = message.len().min(1 << 20) as c_int;
                call!(result_error(context, message.as_ptr().cast(), length));
                call!(result_error_code(context, failure.code()));
            }
        }
    }
}
