//! What the engine asks of the system beneath it. Paths are relative to the store's directory.
//!
//! None of this is on the path of a pointer whose target is mapped. Syncs, flushes and fences track
//! their callers, so that the simulator can leave out any one of them.

#[cfg(feature = "interleave")]
pub use crate::memory::BEFORE_SHARED_ACCESS;

use crate::Result;
use crate::ranges::in_chunks;
use crate::served::Daemon;
use alloc::{boxed::Box, string::String, vec::Vec};
use core::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use core::{any::Any, fmt, ops::Range, ptr::NonNull};

/// What a store lies on, which decides what a commit survives.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Medium {
    /// tmpfs. A commit survives the death of any process, but not a restart.
    Memory,
    /// Persistent memory, mapped directly. A commit survives power loss.
    Pmem,
    /// Anything else. A commit survives power loss.
    Disk,
}

impl fmt::Display for Medium {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Memory => "memory",
            Self::Pmem => "pmem",
            Self::Disk => "disk",
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Open {
    Read,
    Write,
    /// For writing, and empty if it was absent.
    Create,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Sharing {
    ReadOnly,
    /// Stores reach the file.
    Shared,
    /// Stores stay in the mapping. Pages that it has not stored to follow the file.
    Private,
}

/// Tells the process that made it from that process's forked children.
#[derive(Clone, Copy)]
pub struct ForkMark {
    forks: &'static AtomicU64,
    seen: u64,
}

impl ForkMark {
    pub fn new(platform: &dyn Platform) -> Self {
        let forks = platform.forks();
        Self { forks, seen: forks.load(Relaxed) }
    }

    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.forks.load(Relaxed) != self.seen
    }
}

pub trait Platform: Send + Sync + Any {
    /// How messages name the store.
    fn location(&self) -> String;
    /// Asked once the control file exists.
    fn medium(&self) -> Result<Medium>;

    /// Makes a directory if it is absent. `""` is the store's own, made durably with its parents.
    fn make_directory(&self, path: &str) -> Result<()>;
    fn list(&self, directory: &str) -> Result<Vec<String>>;
    fn open(&self, path: &str, how: Open) -> Result<Box<dyn File>>;
    fn rename(&self, from: &str, to: &str) -> Result<()>;
    fn remove(&self, path: &str) -> Result<()>;
    /// Makes the directory's entries durable.
    #[track_caller]
    fn sync_directory(&self, path: &str) -> Result<()>;
    /// Like [`File::sync`] on every file, for when there are many.
    #[track_caller]
    fn sync_all_files(&self) -> Result<()>;

    /// Zeroed memory, which takes no room until it is stored to.
    fn anonymous(&self, length: usize) -> Result<Box<dyn Mapping>>;

    /// Starts writing back the cache lines under `bytes`, which lie in a shared mapping.
    #[track_caller]
    fn flush(&self, bytes: &[u8]);
    /// Copies words into a shared mapping, each in one store, and flushes them.
    #[track_caller]
    fn write_through(&self, to: &mut [[u8; 8]], from: &[[u8; 8]]);
    /// [`flush`](Self::flush) of bytes that others may be changing.
    #[track_caller]
    fn flush_shared(&self, bytes: &[AtomicU8]);
    /// [`write_through`](Self::write_through) to words that others may be reading.
    #[track_caller]
    fn store_through(&self, to: &[AtomicU64], from: &[[u8; 8]]);
    /// Waits until the lines that this thread flushed are durable.
    #[track_caller]
    fn fence(&self);

    /// A new holder of tokens. Only one that is `writable` can take them exclusively.
    fn tokens(&self, writable: bool) -> Result<Box<dyn Tokens>>;

    /// Whether anybody has a token.
    fn is_taken(&self, token: u64) -> Result<bool> {
        self.tokens(false)?.is_taken(token)
    }
    /// Keeps a holder's tokens until the result is dropped, in a way that no stray `close` ends.
    fn keep_tokens(&self, tokens: Box<dyn Tokens>) -> Result<Box<dyn Send>> {
        Ok(Box::new(tokens))
    }

    /// Whether any process has a lock on the start of this file.
    fn is_locked(&self, _path: &str) -> Result<bool> {
        Ok(false)
    }
    /// The daemon that serves the store, if it is not this process's to open.
    fn daemon(&self) -> Option<&dyn Daemon> {
        None
    }

    fn now_ns(&self) -> u64;
    /// Since 1970.
    fn wall_clock_ns(&self) -> i64 {
        self.now_ns() as i64
    }
    /// A cheap `now_ns` that changes every few milliseconds, for all processes at the same moment.
    fn tick(&self) -> u64;
    /// Lets others run. Zero asks for the shortest wait there is, without sleeping.
    fn pause(&self, duration_ns: u64);
    /// Whether the calling thread should give up waiting, because of a signal, say.
    fn is_interrupted(&self) -> bool {
        false
    }
    fn random(&self) -> Result<u128>;
    /// Differs each time the machine starts.
    fn boot_id(&self) -> Result<u128>;
    /// Differs, as far as the system can tell, each time the store's file system is mounted.
    fn mount_id(&self) -> Result<u128> {
        Ok(0)
    }
    /// For messages only.
    fn process_id(&self) -> u64;
    /// Changes in the child of a fork, which holds none of its parent's tokens.
    fn forks(&self) -> &'static AtomicU64;
}

pub trait File: Send + Any {
    fn length(&self) -> Result<u64>;
    /// Its length, less its holes.
    fn stored_bytes(&self) -> Result<u64> {
        self.length()
    }
    /// Makes the file at least this long, with zeros, and gives all of it blocks. A failure leaves
    /// its length as it was.
    fn reserve(&self, length: u64) -> Result<()>;
    /// [`reserve`](Self::reserve), for a file that will be filled through a mapping. Nobody
    /// else may change its length meanwhile.
    fn reserve_to_fill(&self, length: u64) -> Result<()> {
        self.reserve(length)
    }
    fn truncate(&self, length: u64) -> Result<()>;
    /// Fills `out`, as far as the file goes, and says how many bytes that was.
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<usize>;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()>;
    /// Fills an empty file with the first `length` bytes of another, sharing blocks if it can.
    fn copy_from(&self, source: &dyn File, length: u64) -> Result<()> {
        copy_by_reading(source, self, length)
    }
    /// [`copy_from`](Self::copy_from) in a time and space that the source's holes add nothing to.
    fn copy_with_holes(&self, source: &dyn File, length: u64) -> Result<()> {
        self.copy_from(source, length)
    }
    /// Makes the file's length durable, and what was written to it. On pmem that need not cover
    /// stores through a mapping. After a failure, bytes must be written again to become durable.
    #[track_caller]
    fn sync(&self) -> Result<()>;
    /// Maps the file from its start. The mapping may reach past its end, and outlive `self`.
    fn map(&self, length: usize, sharing: Sharing) -> Result<Box<dyn Mapping>>;
}

/// # Safety
///
/// `base` is aligned to 4096 and, as far as the file reaches, valid for `length` bytes of reads,
/// and of writes unless the mapping is read-only, until `resize` succeeds or the mapping is dropped.
pub unsafe trait Mapping: Send {
    fn base(&self) -> NonNull<u8>;
    fn length(&self) -> usize;
    /// Keeps the contents, private ones too. The mapping may move.
    fn resize(&mut self, length: usize) -> Result<()>;
    /// Forgets the private stores to every page that `range` touches.
    fn discard(&mut self, range: Range<usize>) -> Result<()>;
}

/// Numbered locks that the system releases when their holder is dropped or its process dies.
pub trait Tokens: Send + Any {
    fn try_take(&self, token: u64, exclusive: bool) -> Result<bool>;
    fn release(&self, token: u64) -> Result<()>;
    /// Whether any other holder, in this process or another, has it.
    fn is_taken(&self, token: u64) -> Result<bool>;
    /// The user whose holders these are, where users' tokens lie apart.
    fn user(&self) -> Option<u32> {
        None
    }
}

/// [`File::copy_from`] for any two files.
pub fn copy_by_reading(from: &dyn File, to: &(impl File + ?Sized), length: u64) -> Result<()> {
    in_chunks(length, |at, chunk| {
        let count = from.read_at(at, chunk)?;
        to.write_at(at, &chunk[..count])
    })
}
