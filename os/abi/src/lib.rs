//! What Perdure's kernel, its programs and `perdure boot` agree on. `docs/kernel.md` explains it.
//!
//! A persistent thread outlasts upgrades, so the structures that calls take keep their layouts for
//! good, and more comes by new calls. The enums gain values.

#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

extern crate alloc;

#[doc(hidden)]
pub mod bundle;
mod call;
#[doc(hidden)]
pub mod console;
mod machine;
mod object;
#[doc(hidden)]
pub mod program;
#[doc(hidden)]
pub mod store;
mod thread;
pub mod view;

pub use call::{Call, MAX_TRANSFER_BYTES, Refusal};
pub use machine::{Counts, Identity};
pub use object::{Description, Id, Kind, Label, MAX_OBJECT_BYTES, Rights, Traits};
#[doc(hidden)]
pub use thread::INITIAL_FPU;
pub use thread::{Control, Entrance, Handler, Reason, Registers, Start, Upcall, Watch};

/// Objects are mapped, and take space, in pages of this size.
pub const PAGE_BYTES: u64 = 4096;

/// Declares an enum whose values are numbered, and `from_number`.
macro_rules! numbered {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $value:ident = $number:expr,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        #[repr(u64)]
        pub enum $name { $($(#[$doc])* $value = $number,)* }

        impl $name {
            /// All that this version has.
            pub const ALL: &[Self] = &[$(Self::$value),*];

            /// `None` for a number that this version lacks.
            pub fn from_number(number: u64) -> Option<Self> {
                Self::ALL.iter().copied().find(|it| *it as u64 == number)
            }
        }
    };
}
pub(crate) use numbered;
