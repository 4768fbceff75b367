//! What only our kernel offers: objects, views, contexts, gates and cores.

#[allow(unsafe_code)]
pub mod call;
pub mod clock;
#[doc(hidden)]
pub mod console;
#[allow(unsafe_code)]
pub mod cpu;
#[allow(unsafe_code)]
pub mod gate;
#[allow(unsafe_code)]
mod lock;
pub(crate) mod portable;
pub mod process;
mod program;
#[allow(unsafe_code)]
pub mod start;
#[doc(hidden)]
pub mod store;
pub mod stream;
#[allow(unsafe_code)]
pub mod thread;
#[allow(unsafe_code)]
pub mod view;

#[doc(hidden)]
pub use lock::{Mutex, MutexGuard};
pub use perdure_abi as abi;

use perdure::{Error, ErrorKind};
use perdure_abi::Refusal;

/// What a system call gives.
pub type Result<T, E = Refusal> = core::result::Result<T, E>;

/// The library's error for a refusal.
pub fn as_error(refusal: Refusal) -> Error {
    let kind = match refusal {
        Refusal::NotFound => ErrorKind::NotFound,
        Refusal::Exists => ErrorKind::AlreadyExists,
        Refusal::Denied => ErrorKind::PermissionDenied,
        Refusal::NoSpace | Refusal::NoMemory => ErrorKind::NoSpace,
        Refusal::TooLarge => ErrorKind::TooLarge,
        Refusal::Ended => ErrorKind::Disconnected,
        _ => ErrorKind::Io,
    };
    Error::new(kind, alloc::format!("{refusal}"))
}
