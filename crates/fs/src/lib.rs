//! Internal to Perdure: a POSIX file system that each process runs for itself, in shared memory.
//!
//! | Layer | What it does |
//! |---|---|
//! | `layout`, `records` | The format: metadata in 64-byte lines, file data in 4 KiB blocks |
//! | `raw` | Atomic batches of lines, under locks that survive their holder, on each medium |
//! | `tree` | Directories, block maps and paths, as sequential code in a transaction |
//! | `calls` | What programs ask for |
//! | `image` | A volume at one moment, to check, copy or read |

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod calls;
mod errno;
mod image;
mod layout;
mod raw;
mod records;
mod tree;
mod types;
mod volume;

pub use errno::{Errno, Result};
pub use image::{Image, Part};
pub use layout::{DEFAULT_LANES, TAIL_START};
pub use types::*;
pub use volume::{Parts, Volume, format};
