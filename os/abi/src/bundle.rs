//! What the launcher sends along with the kernel: programs, and what to run.
//!
//! After a magic number, each item is its kind, its length in four bytes, and its bytes.

use crate::numbered;
use alloc::vec::Vec;

/// Changes when a launcher and a kernel no longer fit.
const MAGIC: &[u8] = b"PERDUREB1";

numbered! {
    Item {
        /// The first program's ELF file.
        System = 1,
        /// Nanoseconds since 1970, in decimal.
        Time = 2,
        /// One word of the command.
        Argument = 3,
        /// The name of the next program.
        Name = 4,
        Program = 5,
        /// A `Terminals`.
        Terminal = 6,
        /// The volume that Linux programs see.
        Root = 7,
        /// `NAME=VALUE`, for Linux programs.
        Variable = 8,
        /// It is there if the calls that are not served are to be named.
        Trace = 9,
        /// It is there if Linux programs are not to have the store.
        NoStore = 10,
    }
}

pub fn add(bundle: &mut Vec<u8>, item: Item, bytes: &[u8]) {
    if bundle.is_empty() {
        bundle.extend(MAGIC);
    }
    bundle.push(item as u8);
    bundle.extend((bytes.len() as u32).to_le_bytes());
    bundle.extend(bytes);
}

/// All the items of one kind.
pub fn find(bundle: &[u8], wanted: Item) -> impl Iterator<Item = &[u8]> {
    let mut rest = bundle.strip_prefix(MAGIC).unwrap_or_default();
    let next = move || {
        let ([item, length @ ..], after) = rest.split_first_chunk::<5>()?;
        let bytes;
        (bytes, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some((*item, bytes))
    };
    core::iter::from_fn(next).filter(move |it| it.0 == wanted as u8).map(|it| it.1)
}
