//! Compiled statements.

use super::api::call;
use super::values::slice;
use super::{Database, c_string, owned_text};
use crate::{Failure, Outcome, lexer};
use libsqlite3_sys as c;
use perdure::table::raw::Cell;
use std::ffi::CStr;
use std::ptr::{null, null_mut};

/// Its connection does not close while it lives.
pub struct Statement(*mut c::sqlite3_stmt);

/// A statement of ours that is left in another program's connection. Some finalize all that they find.
pub struct Parked(*mut c::sqlite3_stmt);

impl Parked {
    /// `None` unless the connection still has it. No other statement has the text `sql`.
    pub fn take_back(self, database: &Database, sql: &str) -> Option<Statement> {
        database.statements().find(|statement| *statement == self.0)?;
        // SAFETY: the connection has just listed it, and it keeps its text.
        let text = unsafe {
            Some(call!(sql(self.0))).filter(|it| !it.is_null()).map(|it| CStr::from_ptr(it))
        }?;
        (text.to_bytes() == sql.as_bytes()).then(|| Statement(self.0))
    }
}

impl Statement {
    pub(crate) fn park(self) -> Parked {
        Parked(std::mem::ManuallyDrop::new(self).0)
    }

    pub(super) fn new(database: &Database, sql: &str) -> Outcome<Self> {
        let (text, mut handle, mut tail) = (c_string(sql)?, null_mut(), null());
        // SAFETY: the connection is open, and the text ends in a zero.
        let code =
            unsafe { call!(prepare_v2(database.0, text.as_ptr(), -1, &mut handle, &mut tail)) };
        database.check(code)?;
        let (statement, used) = (Self(handle), tail.addr() - text.as_ptr().addr());
        if handle.is_null() || lexer::tokens(sql.get(used..).unwrap_or_default()).next().is_some() {
            return Err(Failure::new("exactly one statement of SQL is wanted here"));
        }
        Ok(statement)
    }

    #[cold]
    fn failure(&self) -> Failure {
        // SAFETY: the statement is alive, and so is its connection.
        Database(unsafe { call!(db_handle(self.0)) }).failure()
    }

    pub fn parameters(&self) -> usize {
        // SAFETY: the statement is alive.
        unsafe { call!(bind_parameter_count(self.0)) as usize }
    }

    /// Parameters count from 0.
    #[inline]
    pub fn bind(&mut self, parameter: usize, cell: Cell<'_>) -> Outcome {
        let (number, copy) = (parameter.min(1 << 30) as i32 + 1, c::SQLITE_TRANSIENT());
        // SAFETY: the statement is alive, and copies the bytes.
        let code = unsafe {
            match cell {
                Cell::Null => call!(bind_null(self.0, number)),
                Cell::Int(value) => call!(bind_int64(self.0, number, value)),
                Cell::Float(value) => call!(bind_double(self.0, number, value)),
                Cell::Text(it) => {
                    let (length, utf8) = (it.len() as u64, c::SQLITE_UTF8 as u8);
                    call!(bind_text64(self.0, number, it.as_ptr().cast(), length, copy, utf8))
                }
                Cell::Bytes(it) => {
                    call!(bind_blob64(self.0, number, it.as_ptr().cast(), it.len() as u64, copy))
                }
            }
        };
        if code == c::SQLITE_OK { Ok(()) } else { Err(self.failure()) }
    }

    /// Says whether there is a row. Otherwise, and after a failure, it is ready to run again.
    #[inline]
    pub fn step(&mut self) -> Outcome<bool> {
        // SAFETY: the statement is alive.
        let outcome = match unsafe { call!(step(self.0)) } {
            c::SQLITE_ROW => return Ok(true),
            c::SQLITE_DONE => Ok(false),
            _ => Err(self.failure()),
        };
        self.reset();
        outcome
    }

    /// Stops where it is, and is ready to run again.
    #[inline]
    fn reset(&mut self) {
        // SAFETY: the statement is alive.
        unsafe { call!(reset(self.0)) };
    }

    /// Runs it to its end.
    #[inline]
    pub fn run(&mut self) -> Outcome {
        while self.step()? {}
        Ok(())
    }

    #[inline]
    pub fn columns(&self) -> usize {
        // SAFETY: the statement is alive.
        unsafe { call!(column_count(self.0)) as usize }
    }

    pub(crate) fn column_names(&self) -> Vec<String> {
        // SAFETY: the statement is alive.
        let name = |column| unsafe { owned_text(call!(column_name(self.0, column as i32))) };
        (0..self.columns()).map(name).collect()
    }

    /// A cell of the current row, or null if there is no such one.
    #[inline]
    pub fn cell(&self, column: usize) -> Cell<'_> {
        let column = column.min(1 << 30) as i32;
        // SAFETY: the bytes last until the statement is next borrowed mutably, since each value is
        // only ever asked for in one way.
        unsafe {
            let length = || call!(column_bytes(self.0, column));
            match call!(column_type(self.0, column)) {
                c::SQLITE_INTEGER => Cell::Int(call!(column_int64(self.0, column))),
                c::SQLITE_FLOAT => Cell::Float(call!(column_double(self.0, column))),
                c::SQLITE_TEXT => Cell::Text(slice(call!(column_text(self.0, column)), length())),
                c::SQLITE_BLOB => {
                    Cell::Bytes(slice(call!(column_blob(self.0, column)).cast(), length()))
                }
                _ => Cell::Null,
            }
        }
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        // SAFETY: it is finalized only here, and may be null.
        unsafe { call!(finalize(self.0)) };
    }
}
