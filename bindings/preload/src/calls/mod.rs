//! glibc's file functions, by subject.

mod attributes;
mod changes;
mod control;
mod copies;
mod directories;
pub mod locks;
mod mappings;
mod names;
pub mod open;
mod printing;
mod refused;
pub mod regions;
mod sockets;
pub mod status;
pub mod streams;
mod syscall;
mod temporary;
pub mod transfer;
mod walks;
