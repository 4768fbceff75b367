//! The one error type.

use alloc::{boxed::Box, format, string::String};
use core::fmt;
use perdure_format::{ObjectId, VERSION, files::Refusal};

/// The result of anything that touches a store.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// What went wrong, for programs to act on.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No such store, name, key or object. The object may have been deleted.
    NotFound,
    /// The name is taken.
    AlreadyExists,
    /// A handle or link leads to a value that has been freed.
    Stale,
    /// The value is not of the type asked for.
    TypeMismatch,
    /// An argument makes no sense.
    InvalidInput,
    /// A stated limit was passed.
    TooLarge,
    /// The store, or the pointer that led here, does not allow this.
    PermissionDenied,
    /// This transaction must give way to another. Pass the error on, and it is run again.
    Conflict,
    /// Another transaction held an object for too long.
    Timeout,
    /// A snapshot passed its limit of space.
    Expired,
    /// The file system is full.
    NoSpace,
    /// Stored bytes are not what Perdure wrote.
    Damaged,
    /// The format is newer than this program, or the system lacks something.
    Unsupported,
    /// The operating system reported some other failure.
    Io,
    /// Made by [`Error::other`].
    Other,
    /// The other end of a gate or a stream is not there, or has gone.
    Disconnected,
}

/// A failure, with a message that names its cause.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    /// An error of any kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    /// An error of your own, to abort a transaction with.
    #[cold]
    pub fn other(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Other, format!("{message}"))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    #[doc(hidden)]
    #[cold]
    pub fn damaged(id: ObjectId, what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Damaged, format!("object {id:?} is damaged: {what}"))
    }

    #[doc(hidden)]
    #[cold]
    pub fn context(self, what: impl fmt::Display) -> Self {
        Self::new(self.kind(), format!("{what}: {self}"))
    }

    #[cold]
    pub(crate) fn gone(id: ObjectId) -> Self {
        let why = if id.is_mortal() { "its lifetime ended" } else { "its file is missing" };
        Self::new(ErrorKind::NotFound, format!("no object {id:?}: it was deleted, or {why}"))
    }

    #[cold]
    pub(crate) fn refused(what: impl fmt::Display, refusal: Refusal) -> Self {
        let (kind, why) = match refusal {
            Refusal::Magic => (ErrorKind::Damaged, "is damaged: its header is missing".into()),
            Refusal::Checksum => {
                (ErrorKind::Damaged, "is damaged: its header fails its checksum".into())
            }
            Refusal::Version(version) => (
                ErrorKind::Unsupported,
                format!("has format {version}, and this program reads {VERSION}: upgrade Perdure"),
            ),
            Refusal::Features(flags) => (
                ErrorKind::Unsupported,
                format!("uses features ({flags:#x}) that this program lacks: upgrade Perdure"),
            ),
        };
        Self::new(kind, format!("{what} {why}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.1)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:?}: {self}", self.kind())
    }
}

impl core::error::Error for Error {}

/// Turns "not found" into `None`.
pub fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
