//! Errors, as SQLite reports them.

use crate::catalog::SCHEMA;
use libsqlite3_sys as c;
use perdure::{Error, ErrorKind};
use std::fmt;

pub type Outcome<T = ()> = Result<T, Failure>;

/// One of SQLite's extended result codes, and a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure(Box<(i32, String)>);

/// A table is no longer what a statement was compiled for. Such a statement has changed nothing.
pub(crate) const OUTDATED: i32 = c::SQLITE_ERROR_RETRY;
/// The transaction gave way to another, and is to be run again from its start.
pub(crate) const GAVE_WAY: i32 = c::SQLITE_BUSY_SNAPSHOT;

impl Failure {
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self::with_code(c::SQLITE_ERROR, message)
    }

    #[cold]
    pub fn with_code(code: i32, message: impl fmt::Display) -> Self {
        Self(Box::new((code, message.to_string())))
    }

    #[cold]
    pub(crate) fn outdated(table: &str) -> Self {
        let message = format!("{table} has been changed or removed: run the statement again");
        Self::with_code(OUTDATED, message)
    }

    /// For what SQLite's own tables can do, and these cannot.
    #[cold]
    pub(crate) fn unsupported(what: impl fmt::Display, instead: &str) -> Self {
        Self::new(format!("{what} is not supported on Perdure's tables: {instead}"))
    }

    /// Names the table, where the store knows only an object's ID.
    #[cold]
    pub(crate) fn about(self, table: &str) -> Self {
        match self.code() {
            c::SQLITE_PERM | c::SQLITE_BUSY | c::SQLITE_CORRUPT_VTAB if table != SCHEMA => {
                Self::with_code(self.code(), format!("{table}: {self}"))
            }
            _ => self,
        }
    }

    pub fn code(&self) -> i32 {
        self.0.0
    }

    pub fn message(&self) -> &str {
        &self.0.1
    }
}

impl From<Error> for Failure {
    #[cold]
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Conflict => GAVE_WAY,
            ErrorKind::Timeout => c::SQLITE_BUSY,
            ErrorKind::PermissionDenied => c::SQLITE_PERM,
            ErrorKind::NoSpace => c::SQLITE_FULL,
            ErrorKind::Damaged => c::SQLITE_CORRUPT_VTAB,
            ErrorKind::TooLarge => c::SQLITE_TOOBIG,
            ErrorKind::Io => c::SQLITE_IOERR,
            _ => c::SQLITE_ERROR,
        };
        Self::with_code(code, error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.message())
    }
}

impl std::error::Error for Failure {}
