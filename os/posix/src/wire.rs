//! What goes through the server's gate.
//!
//! A request is an [`Op`], six numbers and six byte strings. Where an argument is a buffer, its number
//! is its length. A reply is a result, and six byte strings for those buffers.

use alloc::vec::Vec;
use bytemuck::{Pod, Zeroable};
use perdure_runtime::kernel::abi::Id;

/// The most data that one request carries.
pub const CHUNK_BYTES: usize = 64 << 10;
/// The number of a buffer whose pointer is null, and the offset that means a file's cursor.
pub const ABSENT: u64 = u64::MAX;

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident)*) => {
        /// Unless it says otherwise, each has the arguments of the like call of Linux's, in its `at` form.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub enum Op { $($(#[$doc])* $name),* }

        impl Op {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

operations! {
    /// `descriptor, buffer, offset, MSG_ flags, the whole call's bytes`
    Read
    /// `descriptor, buffer, offset, MSG_ flags, the whole call's bytes`
    Write
    Open Close CloseRange Seek Control
    /// `descriptor, lowest, is exact, flags`
    Duplicate
    Flock Sync
    /// `descriptor, path, length`. With no path, it is `ftruncate`.
    Truncate
    Allocate List Status Statistics Access ReadLink Make Symlink Link Unlink Rename
    ChangeMode ChangeOwner ChangeTimes ChangeDirectory Directory Umask
    /// `descriptor, path, name, value, flags, AT_ flags`, with no name to list.
    GetAttribute
    /// The same, with no value to remove.
    SetAttribute
    Pipe Ioctl Poll
    Socket SocketPair Bind Listen Accept Connect Shutdown
    /// `descriptor, buffer, is peer`
    SocketName
    /// `descriptor, name`
    SocketOption
    /// `P_ kind, ID, options, [pid, status]`
    Wait
    Kill Parent Group SetGroup Session NewSession
    /// `after, interval, [left, interval]`, in nanoseconds. `ABSENT` only looks.
    Alarm
    /// `new`, or `ABSENT`. Gives the limit on descriptors that there was.
    FileLimit
    SystemInformation
    /// `offset, buffer, thread`: a piece of the [`Welcome`].
    Hello
    /// `bytes, is first`: a piece of what the next `Fork` or `Exec` hands on.
    Bequeath
    /// `memory or none, loans`. With none, the child shares the caller's.
    Fork
    /// `child`: whether one that shares the caller's memory is done with it.
    AwaitRelease
    /// `descriptor, path, AT_ flags`. Afterwards the caller must end.
    Exec
    /// `descriptor or ABSENT, offset, length, is shared, is written, [Piece]`: the loan's number.
    Lend
    /// `loan`
    Return
    /// `loan`
    SyncLoan
    /// `thread`: its ID as Linux has it. With no thread, the caller's second argument has ended.
    Thread
    /// `signal`
    Stop
    /// `text`: what is not served.
    Trace
}

/// A part of a mapping, and where it lies.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Piece {
    pub start: u64,
    pub length: u64,
    pub object: Id,
    pub offset: u64,
    pub may_write: u64,
}

/// What a new process is told. Its [`Image`], the image's segments, the arguments that an interpreter
/// adds, its file's name and its inheritance follow, as lists. After a fork the first four are empty.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Welcome {
    pub pid: u64,
    pub board: Id,
    pub seat: u64,
    /// After a fork.
    pub memory: Id,
    pub traces: u64,
}

/// A program, loaded into an object whose offsets are its addresses.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Image {
    pub object: Id,
    pub entry: u64,
    pub headers: u64,
    pub header_count: u64,
}

/// What outlasts `execve`. The arguments and the environment follow, as lists.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Kept {
    pub ignored: u64,
    pub mask: u64,
}

pub fn put<T: Pod>(out: &mut Vec<u8>, value: &T) {
    out.extend_from_slice(bytemuck::bytes_of(value));
}

pub fn put_list<T: Pod>(out: &mut Vec<u8>, items: &[T]) {
    put(out, &(size_of_val(items) as u32));
    out.extend_from_slice(bytemuck::cast_slice(items));
}

/// The items that lie in these bytes, whatever their alignment.
pub fn items<T: Pod>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

/// Past its end it gives zeros and empty lists.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take<T: Pod>(&mut self) -> T {
        self.0.split_off(..size_of::<T>()).map_or(T::zeroed(), bytemuck::pod_read_unaligned)
    }

    pub fn list(&mut self) -> &'a [u8] {
        let length = self.take::<u32>() as usize;
        self.0.split_off(..length).unwrap_or_default()
    }
}
