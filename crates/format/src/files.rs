//! The files of a store directory, and the one that says what it is.

use crate::{ObjectId, VERSION, checksum, id_at, word_at};
use alloc::{format, string::String};

/// Makes a directory a store. Written last, and never changed.
pub const META: &str = "meta";
/// Locks and other state that means nothing once no process has the store open.
pub const CONTROL: &str = "control";
pub const REDO: &str = "redo";
pub const OBJECTS: &str = "objects";
pub const VOLATILE: &str = "volatile";
pub const DRAFTS: &str = "drafts";
pub const UNDO: &str = "undo";
/// What open snapshots need. Like `CONTROL`, it means nothing once no process has the store open.
pub const SNAPSHOTS: &str = "snapshots";
pub const DIRECTORIES: [&str; 5] = [OBJECTS, VOLATILE, DRAFTS, UNDO, SNAPSHOTS];

/// Where services listen, each on a socket that is named after its gate.
pub const GATES: &str = "gates";
/// Where a running daemon listens for those who open the store by its directory.
pub const SOCKET: &str = "socket";
/// What is true of the objects that a daemon's clients could write.
pub const LEDGER: &str = "ledger";
/// An empty file, in a store that has pulled lazily.
pub const LAZY: &str = "lazy";
/// What a daemon keeps for its clients.
pub const CLIENTS: &str = "clients";
/// It is there from a daemon's start until all of its sessions have been settled.
pub const BOARD: &str = "clients/board";
pub const EPOCHS: &str = "clients/epochs";
/// The descriptors that clients may still have.
pub const LOANS: &str = "clients/loans";
pub const FORCED: &str = "clients/forced";

pub fn client_seats(serial: u64) -> String {
    format!("{CLIENTS}/{serial:016x}.seats")
}

pub fn client_serial(file_name: &str) -> Option<u64> {
    u64::from_str_radix(file_name.strip_suffix(".seats")?, 16).ok()
}

pub fn client_state(serial: u64) -> String {
    format!("{CLIENTS}/{serial:016x}.state")
}

pub fn client_log(serial: u64, lane: usize) -> String {
    format!("{CLIENTS}/{serial:016x}.undo-{lane}")
}

pub fn side(pin: u64, id: ObjectId) -> String {
    format!("{SNAPSHOTS}/{id}-{pin:016x}")
}

/// Ends the name under which a deleted object's file waits for the pins that were taken before.
pub const DELETED: &str = "deleted";

pub fn deleted(id: ObjectId) -> String {
    format!("{SNAPSHOTS}/{id}-{DELETED}")
}

pub fn object(id: ObjectId) -> String {
    format!("{}/{id}", if id.is_volatile() { VOLATILE } else { OBJECTS })
}

/// An object that is being filled. It is rubbish once nobody holds the token `owner`.
pub fn draft(owner: u64, id: ObjectId) -> String {
    format!("{DRAFTS}/{owner:016x}-{id}")
}

/// What the users of an object share until the machine restarts.
pub fn companion(id: ObjectId) -> String {
    format!("{VOLATILE}/{id}.shared")
}

pub fn companion_owner(file_name: &str) -> Option<ObjectId> {
    file_name.strip_suffix(".shared").and_then(ObjectId::from_hex)
}

pub fn draft_owner(file_name: &str) -> Option<u64> {
    u64::from_str_radix(file_name.split_once('-')?.0, 16).ok()
}

pub fn undo(slot: usize) -> String {
    format!("{UNDO}/{slot}")
}

/// A further undo log of a slot.
pub fn lane(slot: usize, number: usize) -> String {
    format!("{UNDO}/{slot}-{number}")
}

const META_MAGIC: [u8; 8] = *b"PERDURES";
pub const META_BYTES: usize = 40;

/// Why a header cannot be used.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Refusal {
    Magic,
    Checksum,
    Version(u32),
    Features(u32),
}

/// Writes the frame that the store's and every object's header share: a magic number, the version,
/// no feature flags, and in the last eight bytes a checksum.
pub(crate) fn seal(bytes: &mut [u8], magic: [u8; 8]) {
    bytes[..8].copy_from_slice(&magic);
    bytes[8..16].copy_from_slice(&u64::from(VERSION).to_le_bytes());
    let (body, sum) = bytes.split_at_mut(bytes.len() - 8);
    sum.copy_from_slice(&checksum::of(body, 0).to_le_bytes());
}

pub(crate) fn check_seal(bytes: &[u8], magic: [u8; 8]) -> Result<(), Refusal> {
    let (body, sum) = bytes.split_last_chunk::<8>().ok_or(Refusal::Magic)?;
    if !body.starts_with(&magic) {
        return Err(Refusal::Magic);
    }
    let word = word_at(body, 8).ok_or(Refusal::Magic)?;
    let (version, features) = (word as u32, (word >> 32) as u32);
    // The version comes first: a later one may checksum other bytes.
    if version != VERSION {
        Err(Refusal::Version(version))
    } else if checksum::of(body, 0) != u64::from_le_bytes(*sum) {
        Err(Refusal::Checksum)
    } else if features != 0 {
        Err(Refusal::Features(features))
    } else {
        Ok(())
    }
}

/// The contents of [`META`] for a store whose root directory is the object `root`.
pub fn encode_meta(root: ObjectId) -> [u8; META_BYTES] {
    let mut bytes = [0; META_BYTES];
    bytes[16..32].copy_from_slice(&root.to_bytes());
    seal(&mut bytes, META_MAGIC);
    bytes
}

pub fn decode_meta(bytes: &[u8; META_BYTES]) -> Result<ObjectId, Refusal> {
    check_seal(bytes, META_MAGIC)?;
    id_at(bytes, 16).ok_or(Refusal::Magic)
}
