//! What a client and a daemon say to each other. Each request has one answer: an `Answer` of the
//! type and with the descriptors that its comment gives, or of nothing.
//!
//! Releases that differ must be able to say so. Every version therefore keeps the frame, the start of
//! [`Request::Hello`] up to its version, and [`Refusal::Error`] with its kinds.

use perdure_engine::served::{Contest, Entry};
use perdure_engine::{Error, ErrorKind, Medium};
use perdure_format::ObjectId;
use serde::{Deserialize, Serialize};

/// Covers these messages, the slots and the board.
pub const VERSION: u32 = 1;
/// The most that a request may have, with its trailer.
pub const MOST_BYTES: usize = 2 << 30;
/// What a snapshot's space is counted in.
pub const CHUNK_BYTES: u64 = 4096;

pub type Id = u128;

#[derive(Serialize, Deserialize, Debug)]
pub enum Request {
    /// [`Welcome`], and the epochs. It comes first, in every version.
    Hello {
        version: u32,
        context: Option<String>,
    },
    /// Names. For the store's owner.
    List {
        directory: String,
    },
    /// A file. For the store's owner.
    Read {
        path: String,
    },
    /// Whose tokens the client's count as, and the file that they lie in.
    Tokens,
    /// Whether another user has it.
    IsTaken {
        token: u64,
    },
    /// Whether another user's claim is in the way.
    Contest {
        id: Id,
        is_exclusive: bool,
        is_opening: bool,
    },
    /// A gate's listening socket.
    Listen {
        gate: Id,
    },
    /// A socket to a gate's service, which has been sent a [`Caller`].
    Call {
        gate: Id,
    },
    /// What a caller of this gate may do with an object: 0, 1 or 2.
    RightsOf {
        gate: Id,
        user: u32,
        context: Option<String>,
        id: Id,
    },
    /// [`Attached`], and the board, the slot, the state file, the socket of notices, and the state
    /// file again, to lock. The requests below need it.
    Attach,

    /// [`Seated`], and the object if it has a file. `None` means that it must be tried again.
    Join {
        id: Id,
        seat: u32,
        is_writer: bool,
    },
    /// Whether that session is still there, and if so its slot.
    Slot {
        serial: u64,
    },
    /// Takes an object from all who read it. Answered like `Join`.
    Evict {
        id: Id,
    },
    /// The file's edition, and the file.
    Open {
        file: File,
        is_writable: bool,
    },
    /// The same.
    OpenPast {
        id: Id,
    },
    /// A file.
    OpenLog {
        lane: u32,
    },
    /// An ID, and its draft.
    Draw {
        token: u64,
        is_volatile: bool,
        is_tied: bool,
    },
    /// Each draft comes with its seat.
    Place {
        token: u64,
        drafts: Vec<(Id, u32)>,
    },
    Remove {
        file: File,
    },
    /// On disk `number` counts the session's commits, and the trailer is the record. In place it is
    /// the salt. `names` are records of the ledger.
    Commit {
        number: u64,
        names: Vec<u8>,
        policy: Option<Vec<u8>>,
    },
    EmptyRedoLog,
    Sweep,
    Review,
    /// [`Holders`]. For the store's owner.
    Holders,
    /// The pin.
    TakePin {
        limit_chunks: u64,
    },
    ReleasePin,
    /// How many chunks the pin allows: at least that many, or 0.
    Charge {
        pin: u64,
        chunks: u64,
    },
    Expire {
        pin: u64,
    },
}

pub type Answer<T> = Result<T, Refusal>;

#[derive(Serialize, Deserialize, Debug)]
pub enum Refusal {
    Error {
        kind: u8,
        message: String,
    },
    /// The session is over, and nothing was done.
    Ended,
}

/// A kind goes as its place here, so new ones come last.
const KINDS: [ErrorKind; 16] = {
    use ErrorKind::*;
    [
        Io,
        NotFound,
        AlreadyExists,
        Stale,
        InvalidInput,
        TooLarge,
        PermissionDenied,
        Conflict,
        Timeout,
        Expired,
        NoSpace,
        Damaged,
        Unsupported,
        TypeMismatch,
        Other,
        Disconnected,
    ]
};

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Error { kind: number_of(error.kind()), message: error.to_string() }
    }
}

pub fn number_of(kind: ErrorKind) -> u8 {
    KINDS.iter().position(|it| *it == kind).unwrap_or(0) as u8
}

pub fn error_of(kind: u8, message: String) -> Error {
    Error::new(KINDS.get(usize::from(kind)).copied().unwrap_or(ErrorKind::Io), message)
}

/// A medium goes as its place here.
pub const MEDIA: [Medium; 3] = [Medium::Memory, Medium::Pmem, Medium::Disk];

#[derive(Serialize, Deserialize, Clone)]
pub struct Welcome {
    pub root: Id,
    /// What the store lies on, and what that stands in for.
    pub media: [u8; 2],
    /// The context that the client is in, whether it asked for it or not.
    pub context: Option<String>,
    pub patience_ns: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Attached {
    pub serial: u64,
}

#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Object(Id),
    Draft { token: u64, id: Id },
    Side { pin: u64, id: Id },
}

impl From<Entry> for File {
    fn from(entry: Entry) -> Self {
        match entry {
            Entry::Object(id) => Self::Object(id.bits()),
            Entry::Draft { token, id } => Self::Draft { token, id: id.bits() },
            Entry::Side { pin, id } => Self::Side { pin, id: id.bits() },
        }
    }
}

impl Request {
    pub fn contest(id: ObjectId, contest: Contest) -> Self {
        let (is_exclusive, is_opening) =
            (contest != Contest::Reading, contest != Contest::Deleting);
        Self::Contest { id: id.bits(), is_exclusive, is_opening }
    }
}

#[derive(Serialize, Deserialize, Clone, Copy)]
pub struct Peer {
    pub serial: u64,
    pub seat: u32,
    pub is_writer: bool,
    pub process_id: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Seated {
    /// Tells the object's file from any other that it has had and that is still in use.
    pub edition: u64,
    pub may_write: bool,
    /// For a reader, only the writers.
    pub peers: Vec<Peer>,
}

/// A new peer at one of a session's seats. It comes unasked, with that peer's slot.
#[derive(Serialize, Deserialize)]
pub struct Notice {
    pub seat: u32,
    pub peer: Peer,
}

#[derive(Serialize, Deserialize)]
pub struct Holders {
    /// A process, what it reads, and what it writes.
    pub locks: Vec<(u32, Vec<Id>, Vec<Id>)>,
    /// A process, the chunks that it has used, its limit, and whether it has expired.
    pub pins: Vec<(u32, u64, u64, bool)>,
}

/// The first message on a gate's connection, from whoever can vouch for it.
#[derive(Serialize, Deserialize, Clone, Default)]
pub struct Caller {
    pub user: u32,
    pub process_id: u32,
    pub context: Option<String>,
    /// The epoch of rights at which a daemon let it in.
    pub epoch: Option<u64>,
}

/// The version in a [`Request::Hello`] of any release, whatever follows it.
pub fn version_in(message: &[u8]) -> Option<u32> {
    let ((variant, version), _) = postcard::take_from_bytes::<(u32, u32)>(message).ok()?;
    (variant == 0).then_some(version)
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(message).expect("every sequence here has a known length")
}

pub fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::take_from_bytes(bytes).ok().filter(|(_, rest)| rest.is_empty()).map(|(it, _)| it)
}
