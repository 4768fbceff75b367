//! Failures, by Linux's numbers on every system.

use core::fmt;
use perdure_engine::{Error, ErrorKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Errno(pub i32);

pub type Result<T> = core::result::Result<T, Errno>;

macro_rules! numbers {
    ($($name:ident = $number:literal $text:literal,)*) => {
        impl Errno {
            $(pub const $name: Self = Self($number);)*

            fn text(self) -> &'static str {
                match self.0 {
                    $($number => $text,)*
                    _ => "unknown error",
                }
            }
        }
    };
}

numbers! {
    PERM = 1 "the operation is not permitted",
    NOENT = 2 "there is no such file or directory",
    IO = 5 "the volume is damaged or its medium failed: run `perdure check`",
    NXIO = 6 "there is no such device or address",
    TOO_BIG = 7 "the value is too long",
    BADF = 9 "the file is not open for that",
    AGAIN = 11 "another has locked the file",
    ACCES = 13 "its mode denies that",
    BUSY = 16 "it is in use",
    EXIST = 17 "it exists already",
    NODEV = 19 "it is not a regular file",
    NOTDIR = 20 "it is not a directory",
    ISDIR = 21 "it is a directory",
    INVAL = 22 "an argument is invalid",
    NFILE = 23 "too many files are open",
    FBIG = 27 "the file would be too large",
    NOSPC = 28 "no space is left",
    ROFS = 30 "the volume is read-only",
    MLINK = 31 "it has too many links",
    RANGE = 34 "the name is empty or too long",
    NAMETOOLONG = 36 "the name is too long",
    NOLCK = 37 "the file has too many locks",
    NOTEMPTY = 39 "the directory is not empty",
    LOOP = 40 "there are too many symbolic links on the way",
    NODATA = 61 "there is no such attribute",
    OVERFLOW = 75 "the offset is too large",
    OPNOTSUPP = 95 "the operation is not supported",
    TIMEDOUT = 110 "a process that has stopped holds the volume up: continue it or end it",
    STALE = 116 "the snapshot has expired: take a new one",
}

impl Errno {
    /// The path leads out of the volume: see [`Volume::way_out`](crate::Volume::way_out).
    pub const OUTSIDE: Self = Self(-1);
    /// The transaction has noted what must be done before it is run again.
    pub(crate) const NOT_YET: Self = Self(-2);
}

impl fmt::Display for Errno {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.text())
    }
}

impl fmt::Debug for Errno {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "error {}: {self}", self.0)
    }
}

// Users see `Error`, but never an `Errno`.
#[doc(hidden)]
impl From<Error> for Errno {
    #[cold]
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::NoSpace | ErrorKind::TooLarge => Self::NOSPC,
            ErrorKind::Timeout => Self::TIMEDOUT,
            ErrorKind::Expired => Self::STALE,
            _ => Self::IO,
        }
    }
}

#[doc(hidden)]
impl From<Errno> for Error {
    #[cold]
    fn from(errno: Errno) -> Self {
        let kind = match errno {
            Errno::NOENT | Errno::NODATA => ErrorKind::NotFound,
            Errno::EXIST => ErrorKind::AlreadyExists,
            Errno::PERM | Errno::ACCES | Errno::ROFS => ErrorKind::PermissionDenied,
            Errno::NOSPC | Errno::NFILE => ErrorKind::NoSpace,
            Errno::FBIG | Errno::TOO_BIG | Errno::MLINK => ErrorKind::TooLarge,
            Errno::TIMEDOUT => ErrorKind::Timeout,
            Errno::STALE => ErrorKind::Expired,
            Errno::OPNOTSUPP => ErrorKind::Unsupported,
            Errno::IO => ErrorKind::Io,
            _ => ErrorKind::InvalidInput,
        };
        Error::new(kind, errno.text())
    }
}
