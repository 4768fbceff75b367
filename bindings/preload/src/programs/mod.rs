//! Starting programs, and loading libraries.

mod environment;
pub mod exec;
mod image;
mod launch;
mod libraries;
mod spawn;

pub use environment::own_path;
pub use exec::run_first;
pub use launch::UNSERVABLE;
