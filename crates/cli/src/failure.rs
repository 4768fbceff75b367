//! Why a command stopped.

use perdure::{Error, ErrorKind};
use std::fmt::Display;

pub type Outcome<T = ()> = Result<T, Failure>;

pub enum Failure {
    Message(String),
    /// Whoever read the output has all they want.
    ClosedPipe,
    /// That of another program, which has said why itself.
    Status(u8),
}

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self::Message(message.to_string())
    }

    /// For commands that have `--replace`.
    pub fn offering_replace(error: Error) -> Self {
        match error.kind() {
            ErrorKind::AlreadyExists => Self::new(format!("{error}: pass --replace to replace it")),
            _ => error.into(),
        }
    }
}

impl From<perdure_sql::Failure> for Failure {
    fn from(failure: perdure_sql::Failure) -> Self {
        Self::new(failure)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Timeout => Self::new(format!(
                "{error} (`perdure status` shows who holds locks, and --timeout waits longer)"
            )),
            ErrorKind::Damaged => {
                Self::new(format!("{error} (`perdure check` lists all that is damaged)"))
            }
            _ => Self::new(error),
        }
    }
}
