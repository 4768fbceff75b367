//! What calls take and give.

use crate::layout::LINE_BYTES;
use alloc::vec::Vec;

pub const BLOCK_BYTES: u64 = 4096;
pub const MAX_NAME_BYTES: usize = 255;
pub const MAX_PATH_BYTES: usize = 4095;
pub const MAX_ATTRIBUTE_BYTES: usize = 4096;
pub const MAX_FILE_BYTES: u64 = i64::MAX as u64;

/// A file of any kind, and its inode number. Once the file is gone, calls give `NOENT`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Node(pub u64);

/// An open file description, good in every process. Once it is closed, calls give `BADF`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Handle(pub u64);

/// The bits of a mode, as in `sys/stat.h`.
pub mod mode {
    pub const KIND: u32 = 0o170_000;
    pub const FIFO: u32 = 0o010_000;
    pub const CHARACTER: u32 = 0o020_000;
    pub const DIRECTORY: u32 = 0o040_000;
    pub const BLOCK: u32 = 0o060_000;
    pub const REGULAR: u32 = 0o100_000;
    pub const SYMLINK: u32 = 0o120_000;
    pub const SOCKET: u32 = 0o140_000;
    pub const SET_UID: u32 = 0o4000;
    pub const SET_GID: u32 = 0o2000;
    pub const STICKY: u32 = 0o1000;
}

/// Flags of `open`, as Linux has them on x86-64. Any others are kept, and mean nothing here.
/// Some differ on other architectures.
pub mod open {
    pub const READ_ONLY: u32 = 0;
    pub const WRITE_ONLY: u32 = 1;
    pub const READ_WRITE: u32 = 2;
    pub const ACCESS: u32 = 3;
    pub const CREATE: u32 = 0o100;
    pub const EXCLUSIVE: u32 = 0o200;
    pub const TRUNCATE: u32 = 0o1000;
    pub const APPEND: u32 = 0o2000;
    /// `O_DSYNC`, which is also part of `O_SYNC`.
    pub const SYNC: u32 = 0o10_000;
    pub const DIRECTORY: u32 = 0o200_000;
    pub const PATH: u32 = 0o10_000_000;
    /// `O_TMPFILE`, less its `O_DIRECTORY`.
    pub const UNNAMED: u32 = 0o20_000_000;
}

#[derive(Clone, Copy, Debug)]
pub struct Caller<'a> {
    pub uid: u32,
    pub gid: u32,
    pub groups: &'a [u32],
    /// Whether modes and owners are to be enforced here. Linux does that itself for a mount.
    pub is_checked: bool,
    /// Whether `/` and `/..` are the volume's root. If not, they give `OUTSIDE`.
    pub is_confined: bool,
}

/// A path, and the directory that it starts from.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub start: Node,
    /// If empty, the place is `start`, whatever kind of file that is.
    pub path: &'a [u8],
    /// Whether a symbolic link at the end is followed, by calls that can.
    pub follows: bool,
}

impl From<Node> for Place<'_> {
    fn from(start: Node) -> Self {
        Self { start, path: &[], follows: false }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Status {
    pub node: Node,
    pub mode: u32,
    pub links: u32,
    pub uid: u32,
    pub gid: u32,
    pub size_bytes: u64,
    pub stored_bytes: u64,
    pub device: u64,
    pub accessed_ns: i64,
    pub modified_ns: i64,
    pub changed_ns: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Time {
    Now,
    /// Since 1970.
    Nanoseconds(i64),
}

/// What `chmod`, `chown` and `utimensat` change.
#[derive(Clone, Copy, Default, Debug)]
pub struct Changes {
    pub mode: Option<u32>,
    /// The user and the group. Even with neither, it clears set-ID bits as `chown` does.
    pub owner: Option<(Option<u32>, Option<u32>)>,
    pub accessed: Option<Time>,
    pub modified: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Rename {
    Replace,
    NoReplace,
    Exchange,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum SetAttribute {
    Either,
    Create,
    Replace,
}

#[derive(Clone, Copy, Debug)]
pub struct Opened {
    pub handle: Handle,
    pub status: Status,
    pub flags: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Seek {
    Start,
    Current,
    End,
    Data,
    Hole,
}

/// What `fallocate` does.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Allocate {
    Extend,
    KeepSize,
    PunchHole,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub name: &'a [u8],
    pub node: Node,
    /// The [`mode::KIND`] bits.
    pub kind: u32,
    /// Where the listing goes on after this entry. It is positive as an `i64`.
    pub cookie: u64,
}

/// Whole blocks of a file that lie together in the file [`data_path`](crate::Volume::data_path).
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Run {
    pub file_offset: u64,
    pub data_offset: u64,
    pub length_bytes: u64,
}

#[derive(Debug)]
pub struct Mapped {
    /// Keeps the blocks in place, and the file's own, until it is closed.
    pub handle: Handle,
    /// In order. What they leave out is a hole.
    pub runs: Vec<Run>,
    pub size_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LockKind {
    Shared,
    Exclusive,
    Unlock,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum LockOwner {
    /// `flock`: the handle's, on the whole file, and apart from the other two.
    WholeFile,
    /// `F_OFD_SETLK`: the handle's.
    Handle,
    /// `F_SETLK`: any number that tells owners in this process apart. It ends with the process.
    Process(u64),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Lock {
    pub kind: LockKind,
    pub first: u64,
    /// Inclusive.
    pub last: u64,
    /// Only for reports.
    pub process_id: u32,
}

/// What a volume has taken from the file system beneath it, and how much of that is unused.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Usage {
    pub blocks: u64,
    pub free_blocks: u64,
    /// Of 64 bytes each.
    pub lines: u64,
    pub free_lines: u64,
}

impl Usage {
    /// About how many files fit, in all and from now on, if the volume can grow by `room_bytes`.
    pub fn files(self, room_bytes: u64) -> (u64, u64) {
        const LINES_PER_FILE: u64 = 3;
        let files = |lines| (lines + room_bytes / LINE_BYTES as u64) / LINES_PER_FILE;
        (files(self.lines), files(self.free_lines))
    }
}
