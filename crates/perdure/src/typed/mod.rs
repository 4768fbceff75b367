//! Values of Rust types in objects.

mod boxed;
pub(crate) mod bytes;
pub(crate) mod describe;
mod handle;
pub(crate) mod item;
pub(crate) mod key;
pub(crate) mod owned;
mod persistent;
mod pointer;
mod reference;
mod string;
mod values;

pub use boxed::PBox;
pub use bytes::PBytes;
pub use handle::{Field, Handle};
pub use key::Key;
pub use persistent::Persistent;
pub use pointer::Ptr;
pub(crate) use pointer::resolve;
pub use reference::Ref;
pub use string::PString;
pub(crate) use values::replace;
