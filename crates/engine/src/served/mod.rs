//! A store that a daemon serves to clients that trust neither each other nor its files' contents.
//!
//! A client's session does through a [`Link`] all that others do through the control file and the
//! store's directory. What a daemon leaves in that directory is understood here too, since whoever
//! opens the store next must [take over](takeover) from it.

pub mod board;
pub mod ledger;
pub mod replace;
pub mod takeover;

use crate::platform::{File, Open, Tokens};
use crate::{Error, Holder, PinStatus, Result, Watched};
use alloc::{boxed::Box, string::String, sync::Arc, vec::Vec};
use perdure_format::{ObjectId, files, ledger::Fact};

/// An undo log that a daemon will replay has at most this many bytes.
pub(crate) const MOST_LOG_BYTES: usize = 1 << 30;

/// A file that a session works on.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Entry {
    Object(ObjectId),
    Draft {
        token: u64,
        id: ObjectId,
    },
    /// What a snapshot needs of an object.
    Side {
        pin: u64,
        id: ObjectId,
    },
}

impl Entry {
    pub fn path(self) -> String {
        match self {
            Self::Object(id) => files::object(id),
            Self::Draft { token, id } => files::draft(token, id),
            Self::Side { pin, id } => files::side(pin, id),
        }
    }
}

/// What a platform has where a daemon serves its store.
pub trait Daemon {
    fn root(&self) -> ObjectId;
    /// Laid out as [`board`] says.
    fn epochs(&self) -> Result<Watched>;
    fn link(&self) -> Result<Box<dyn Link>>;
    /// Whether another user's [claim](crate::Claims) stands in the way. Tokens show one's own.
    fn is_contested(&self, id: ObjectId, contest: Contest) -> Result<bool>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contest {
    Reading,
    Writing,
    Deleting,
}

/// What a daemon must know of a commit, to decide who may reach what.
#[derive(Default)]
pub struct Notes {
    pub names: Vec<Fact>,
    /// All of the store's contexts, if any changed.
    pub policy: Option<Vec<u8>>,
}

impl Notes {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.policy.is_none()
    }
}

pub enum Commit<'a> {
    /// The salt of the session's undo log, which the daemon changes.
    InPlace { salt: u64 },
    /// A redo record, not yet sealed.
    OnDisk { record: &'a [u8] },
}

pub enum Uncommitted {
    Refused(Error),
    InDoubt(Error),
}

/// One session's way to the daemon. It connects again by itself when it can.
pub trait Link: Send {
    fn begin(&self, is_writer: bool);
    /// Says whether the object may have another file than when this last locked it.
    fn lock(&self, id: ObjectId, is_exclusive: bool) -> Result<bool>;
    /// For an object that is locked.
    fn may_write(&self, id: ObjectId) -> bool;
    fn limit_waits(&self, patience_ns: u64, gives_way: bool);
    fn is_waited_for(&self) -> bool;
    fn release_all(&self);
    /// Prepares another attempt after a conflict, with no lock held.
    fn back_off(&self);
    /// Goes up with each new connection, which has undo logs of its own.
    fn connections(&self) -> u64;
    /// The board and serial of this connection, for threads that commit by themselves.
    fn line(&self) -> Option<(Arc<Watched>, u64)>;
    /// Keeps its locks, and leaves the transaction for the daemon to roll back.
    fn hang_up(&self);
    /// Whether it has, or was made to. The session must then undo nothing by itself.
    fn has_hung_up(&self) -> bool;

    fn tokens(&self) -> Result<&dyn Tokens>;
    /// A side file that its snapshot has no right to is not found.
    fn open(&self, entry: Entry, how: Open) -> Result<Box<dyn File>>;
    /// Lane 0 is the session's own.
    fn open_log(&self, lane: usize) -> Result<Box<dyn File>>;
    /// Makes an empty draft. The daemon picks its ID, so that no old pointer can be made to reach it.
    fn draw(&self, token: u64, is_volatile: bool, is_tied: bool) -> Result<ObjectId>;
    /// Locks synced drafts, and gives them their final names, durably.
    fn place(&self, token: u64, drafts: &[ObjectId]) -> Result<()>;
    fn remove(&self, entry: Entry) -> Result<()>;
    fn commit(&self, commit: Commit<'_>, notes: &Notes) -> Result<(), Uncommitted>;
    /// Call right after committing in place with no word to the daemon, with the log's old salt.
    fn confirm(&self, salt: u64) -> Result<(), Uncommitted>;
    fn empty_redo_log(&self) -> Result<()>;
    /// Removes what dead processes left. Only the store's owner may.
    fn sweep(&self) -> Result<()>;
    /// Returns once nobody has a descriptor that is stronger than its rights.
    fn review(&self) -> Result<()>;
    fn holders(&self) -> Result<(Vec<Holder>, Vec<PinStatus>)>;

    /// Gives the pin's ID, which is also the epoch at which writers see it.
    fn take_pin(&self, limit_chunks: u64) -> Result<u64>;
    fn release_pin(&self) -> Result<()>;
    fn has_own_pin(&self, pin: u64) -> bool;
    /// An object's file for this session's snapshot, even if it has been deleted since.
    fn open_past(&self, id: ObjectId) -> Result<Box<dyn File>>;
    /// Waits until the object has no writer that is unaware of the pins up to `epoch`.
    fn outwait(&self, id: ObjectId, epoch: u64) -> Result<()>;
    /// The line and ID of each pin up to `epoch` that has not expired.
    fn pins(&self, epoch: u64) -> Vec<(usize, u64)>;
    fn holds_pin(&self, line: usize, pin: u64) -> bool;
    /// Says whether the pin had that many chunks left.
    fn charge_pin(&self, pin: u64, chunks: u64) -> Result<bool>;
    fn expire_pin(&self, pin: u64) -> Result<()>;
    fn set_seen_epoch(&self, epoch: u64);
}
