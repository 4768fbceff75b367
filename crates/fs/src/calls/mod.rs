//! What programs ask for. Where several errors apply, the one that Linux gives comes first.

mod attributes;
mod contents;
mod directories;
mod handles;
mod locks;
mod mapping;
mod rename;
mod size;
mod status;

pub(crate) use directories::list;
