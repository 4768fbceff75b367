//! A store on the kernel. What is a file of its directory on Linux is an object of the context
//! [`Id::STORE`], with that file's path as its label and an ID that follows from the path.

use crate::Id;
use perdure_format::{ObjectId, files};

/// An object has one ID from draft to deletion, so renaming it only changes its label.
pub fn id_of(path: &str) -> Id {
    let object = match path.split_once('/') {
        Some((files::OBJECTS | files::VOLATILE, name)) => Some(name),
        Some((files::DRAFTS, name)) => name.split_once('-').map(|(_, id)| id),
        Some((files::SNAPSHOTS, name)) => name.strip_suffix("-deleted"),
        _ => None,
    };
    match object.and_then(ObjectId::from_hex) {
        Some(id) => Id::from_bits(id.bits()),
        None => Id::of_name(path.strip_suffix(".new").unwrap_or(path)),
    }
}

/// Whether it means anything after a reboot.
pub fn is_persistent(path: &str) -> bool {
    match path.split_once('/') {
        Some((files::DRAFTS, _)) => id_of(path).high >> 63 == 0,
        Some((files::SNAPSHOTS | files::VOLATILE, _)) => false,
        _ => path != files::CONTROL,
    }
}
