//! Connections: those that are ours, and those that have loaded us.

use super::api::{self, call};
use super::{Statement, c_string, owned_text};
use crate::{Failure, Outcome};
use libsqlite3_sys as c;
use perdure::table::raw::Cell;
use std::ops::Deref;
use std::ptr::{null, null_mut};

/// An open connection. One lives only in a [`Connection`], or in what SQLite drops as it closes.
pub struct Database(pub(super) *mut c::sqlite3);

/// A connection that closes once it and its statements have been dropped.
pub struct Connection(Database);

/// What a statement says is to become of a row that breaks a constraint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnConflict {
    /// Also if it says nothing.
    Abort,
    Replace,
    Ignore,
    /// `FAIL` or `ROLLBACK`, which SQLite sees to.
    Other,
}

impl Connection {
    /// Opens a database of SQLite's own, with no extension. `:memory:` makes a private one.
    pub fn open(path: &str) -> Outcome<Self> {
        api::find()?;
        // A connection never leaves its thread.
        let flags = c::SQLITE_OPEN_READWRITE | c::SQLITE_OPEN_CREATE | c::SQLITE_OPEN_NOMUTEX;
        let (path, mut handle) = (c_string(path)?, null_mut());
        // SAFETY: the table has been found. Even a failure gives a handle to close, or null.
        let code = unsafe { call!(open_v2(path.as_ptr(), &mut handle, flags, null())) };
        let connection = Self(Database(handle));
        connection.check(code).map(|()| connection)
    }
}

impl Deref for Connection {
    type Target = Database;

    fn deref(&self) -> &Database {
        &self.0
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // SAFETY: this way of closing waits for the statements that are left.
        unsafe { call!(close_v2(self.0.0)) };
    }
}

impl Database {
    #[inline]
    pub(super) fn check(&self, code: i32) -> Outcome {
        if code == c::SQLITE_OK { Ok(()) } else { Err(self.failure()) }
    }

    #[cold]
    pub(super) fn failure(&self) -> Failure {
        // SAFETY: the connection is open, or null, which both take for a lack of memory.
        unsafe {
            Failure::with_code(call!(extended_errcode(self.0)), owned_text(call!(errmsg(self.0))))
        }
    }

    /// Compiles `sql`, which is one statement.
    pub fn prepare(&self, sql: &str) -> Outcome<Statement> {
        Statement::new(self, sql)
    }

    /// Runs one statement, and gives the text of each of its cells, with null as the empty one.
    pub fn query(&self, sql: &str, parameters: &[&str]) -> Outcome<Vec<Vec<String>>> {
        let (mut statement, mut rows) = (self.prepare(sql)?, Vec::new());
        for (number, text) in parameters.iter().enumerate() {
            statement.bind(number, Cell::Text(text.as_bytes()))?;
        }
        while statement.step()? {
            let text = |column| match statement.cell(column) {
                Cell::Null => String::new(),
                Cell::Int(number) => number.to_string(),
                Cell::Float(number) => number.to_string(),
                Cell::Text(text) | Cell::Bytes(text) => String::from_utf8_lossy(text).into(),
            };
            rows.push((0..statement.columns()).map(text).collect());
        }
        Ok(rows)
    }

    pub fn execute(&self, sql: &str) -> Outcome {
        self.prepare(sql)?.run()
    }

    /// Whether `BEGIN` or `SAVEPOINT` has opened a transaction.
    #[inline]
    pub fn is_in_transaction(&self) -> bool {
        // SAFETY: the connection is open.
        unsafe { call!(get_autocommit(self.0)) == 0 }
    }

    /// How many rows the latest `INSERT`, `UPDATE` or `DELETE` changed.
    pub fn changes(&self) -> i64 {
        // SAFETY: the connection is open.
        unsafe { call!(changes64(self.0)) }
    }

    pub(crate) fn last_rowid(&self) -> i64 {
        // SAFETY: the connection is open.
        unsafe { call!(last_insert_rowid(self.0)) }
    }

    /// Only for the change that a virtual table is being asked to make.
    pub(super) fn on_conflict(&self) -> OnConflict {
        // SAFETY: the connection is open, and in `xUpdate`.
        match unsafe { call!(vtab_on_conflict(self.0)) } {
            c::SQLITE_ABORT => OnConflict::Abort,
            c::SQLITE_REPLACE => OnConflict::Replace,
            c::SQLITE_IGNORE => OnConflict::Ignore,
            _ => OnConflict::Other,
        }
    }

    /// None may be finalized while this is in use.
    pub(super) fn statements(&self) -> impl Iterator<Item = *mut c::sqlite3_stmt> {
        // SAFETY: the connection is open, and `after` is null or one of its statements.
        let next =
            |after| Some(unsafe { call!(next_stmt(self.0, after)) }).filter(|it| !it.is_null());
        let mut last = null_mut();
        std::iter::from_fn(move || next(last).inspect(|statement| last = *statement))
    }

    /// The statement that is writing just now, or null.
    fn writer(&self) -> *mut c::sqlite3_stmt {
        // SAFETY: it is one of the connection's.
        let writes =
            |it: &*mut _| unsafe { call!(stmt_busy(*it)) != 0 && call!(stmt_readonly(*it)) == 0 };
        self.statements().find(writes).unwrap_or(null_mut())
    }

    /// `COMMIT` itself does not count.
    pub(crate) fn is_writing(&self) -> bool {
        !self.writer().is_null()
    }

    pub(crate) fn writer_returns_rows(&self) -> bool {
        // SAFETY: it takes null too.
        unsafe { call!(column_count(self.writer())) != 0 }
    }

    /// Up to `most_bytes` of it.
    pub(crate) fn writers_text(&self, most_bytes: usize) -> String {
        // SAFETY: it takes null too, and gives null or a C string.
        unsafe {
            let text = call!(sql(self.writer()));
            let length = if text.is_null() { 0 } else { libc::strnlen(text, most_bytes) };
            String::from_utf8_lossy(super::values::slice(text.cast(), length as i32)).into()
        }
    }

    /// Has every statement compiled again before it next runs. Changing any flag does that.
    pub(crate) fn expire_statements(&self) {
        let (flag, mut was) = (c::SQLITE_DBCONFIG_TRIGGER_EQP, 0i32);
        // SAFETY: this flag takes a setting, and a place for the result or null.
        unsafe {
            call!(db_config(self.0, flag, -1i32, &raw mut was));
            call!(db_config(self.0, flag, 1 - was, null_mut::<i32>()));
            call!(db_config(self.0, flag, was, null_mut::<i32>()));
        }
    }

    /// The name of a column's collation, and whether it is `AUTOINCREMENT`.
    pub(crate) fn describe(&self, table: &str, column: &str) -> Outcome<(String, bool)> {
        let (table, column) = (c_string(table)?, c_string(column)?);
        let (mut collation, mut is_autoincrement) = (null(), 0);
        // SAFETY: the results that are not wanted may be null.
        unsafe {
            self.check(call!(table_column_metadata(
                self.0,
                null(),
                table.as_ptr(),
                column.as_ptr(),
                null_mut(),
                &mut collation,
                null_mut(),
                null_mut(),
                &mut is_autoincrement
            )))?;
            Ok((owned_text(collation), is_autoincrement != 0))
        }
    }
}
