//! Security contexts: which users a daemon lets at which objects.
//!
//! ```
//! use perdure::security::Rights;
//! # let directory = tempfile::tempdir().unwrap();
//! let store = perdure::Store::open(directory.path())?;
//! store.write(|tx| tx.put("/public/motd", "", "hello"))?;
//!
//! let contexts = store.contexts();
//! contexts.create("readers")?;
//! contexts.allow("readers", 1001)?;
//! contexts.grant("readers", "/public", Rights::Read)?;
//! assert_eq!(contexts.show("readers")?.users, [1001]);
//! # Ok::<(), perdure::Error>(())
//! ```
//!
//! Contexts bind those who come through the socket of `perdure serve`. Whoever can open the store's
//! directory is held by its file permissions alone.

mod contexts;
#[doc(hidden)]
pub mod loans;
#[doc(hidden)]
pub mod policy;
mod stored;
#[doc(hidden)]
pub mod tree;

pub use contexts::{ContextReport, Contexts, Grant};

use core::fmt;

/// What may be done with an object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default)]
#[non_exhaustive]
pub enum Rights {
    /// Nothing.
    #[default]
    None,
    /// Reading it. Of a gate, calling it.
    Read,
    /// Reading, changing and deleting it. Of a gate, serving it.
    ReadWrite,
}

impl Rights {
    #[doc(hidden)]
    pub fn from_number(number: u8) -> Self {
        match number {
            1 => Self::Read,
            2 => Self::ReadWrite,
            _ => Self::None,
        }
    }

    #[doc(hidden)]
    pub fn needed(to_write: bool) -> Self {
        if to_write { Self::ReadWrite } else { Self::Read }
    }
}

/// `none`, `r` or `rw`.
impl fmt::Display for Rights {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(["none", "r", "rw"][*self as usize])
    }
}

impl core::str::FromStr for Rights {
    type Err = crate::Error;

    fn from_str(word: &str) -> crate::Result<Self> {
        let number = ["none", "r", "rw"].iter().position(|it| *it == word).ok_or_else(|| {
            let message = alloc::format!("rights are `r`, `rw` or `none`, not {word:?}");
            crate::Error::new(crate::ErrorKind::InvalidInput, message)
        });
        number.map(|number| Self::from_number(number as u8))
    }
}
