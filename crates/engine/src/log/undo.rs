//! Atomicity in memory and on pmem: a transaction changes objects in place, and first saves what
//! it overwrites in its slot's undo log.
//!
//! 1. [`UndoLog::save`]: the old bytes are logged, durably, before they are changed.
//! 2. The session flushes the new bytes.
//! 3. [`UndoLog::empty`]: the salt changes, so no record counts any more. This is the commit.
//!
//! Until step 3, [`recover`] puts the old bytes back. On pmem each step ends with a fence. In
//! memory a process that dies loses no store, so only their order matters.

use super::{Patches, change_salt, read};
use crate::error::if_found;
use crate::memory::Exclusive;
use crate::platform::{File, Medium, Open, Platform};
use crate::{Error, ErrorKind, Result, Store};
use alloc::{boxed::Box, format, vec::Vec};
use core::sync::atomic::{Ordering, compiler_fence, fence};
use perdure_format::files;
use perdure_format::log::{self, FIRST_RECORD, Patch, RECORD_HEADER_BYTES};

pub(super) const RESTING_BYTES: usize = 16 << 10;
/// A log that grew past this gives the space back when its transaction ends.
const KEPT_BYTES: usize = 4 << 20;
const LINE_BYTES: usize = 64;

pub(crate) struct UndoLog {
    file: Box<dyn File>,
    memory: Exclusive,
    /// On pmem a record is made here, and then written past the cache.
    staged: Vec<u8>,
    salt: u64,
    end: usize,
    most_bytes: usize,
}

impl UndoLog {
    /// Opens a log of a slot that has been recovered.
    pub fn open(platform: &dyn Platform, path: &str) -> Result<Self> {
        let log = Self::start(platform, platform.open(path, Open::Create)?, usize::MAX)?;
        platform.sync_directory(files::UNDO).map(|()| log)
    }

    /// The same, for a file whose name is durable.
    pub fn start(platform: &dyn Platform, file: Box<dyn File>, most_bytes: usize) -> Result<Self> {
        file.truncate(file.length()?.min(RESTING_BYTES as u64))?;
        file.reserve(RESTING_BYTES as u64)?;
        // With a new salt, no part of a record that a crash tore can be completed by a later one.
        let salt = platform.random()? as u64;
        file.write_at(0, &salt.to_le_bytes())?;
        file.sync()?;
        let memory = Exclusive::map(&*file, RESTING_BYTES)?;
        Ok(Self { file, memory, staged: Vec::new(), salt, end: FIRST_RECORD, most_bytes })
    }

    #[inline]
    pub fn salt(&self) -> u64 {
        self.salt
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.end == FIRST_RECORD
    }

    /// Logs the patches that would undo a change, as one record.
    #[inline]
    pub fn save(&mut self, store: &Store, patches: &[Patch<'_>]) -> Result<()> {
        let patch_bytes: usize = patches.iter().map(Patch::encoded_bytes).sum();
        let end = self.end + RECORD_HEADER_BYTES + patch_bytes;
        if end > self.memory.bytes().len() {
            self.grow(end)?;
        }
        let (salt, record_bytes) = (self.salt, end - self.end);
        let encode = |record: &mut [u8]| {
            let mut at = RECORD_HEADER_BYTES;
            for patch in patches {
                patch.encode(&mut record[at..][..patch.encoded_bytes()]);
                at += patch.encoded_bytes();
            }
            log::seal(record, salt);
        };
        if store.medium == Medium::Pmem {
            // To the end of the line, since a whole one is written sooner than a part.
            let room = &mut self.memory.bytes()[self.end..end.next_multiple_of(LINE_BYTES)];
            self.staged.resize(room.len(), 0);
            self.staged[record_bytes..].fill(0);
            encode(&mut self.staged[..record_bytes]);
            store.platform.write_through(room.as_chunks_mut().0, self.staged.as_chunks().0);
            store.platform.fence();
        } else {
            encode(&mut self.memory.bytes()[self.end..end]);
            // A daemon may copy the objects while this runs, and must find every change logged.
            fence(Ordering::Release);
        }
        compiler_fence(Ordering::SeqCst);
        self.end = end;
        Ok(())
    }

    #[cold]
    fn grow(&mut self, end: usize) -> Result<()> {
        if end > self.most_bytes {
            let message = format!(
                "a transaction through a daemon may log {} bytes of existing objects: split it, or \
                 bulk-load the data into a new object, which has no limit",
                self.most_bytes
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let length = (end + end / 2).next_multiple_of(RESTING_BYTES).min(self.most_bytes);
        self.file.reserve(length as u64)?;
        self.file.sync()?;
        self.memory.resize(length)
    }

    /// What has been saved, oldest first.
    pub fn patches(&mut self) -> impl Iterator<Item = Patch<'_>> {
        log::records(&self.memory.bytes()[..self.end]).flat_map(log::patches)
    }

    /// Call with the objects' bytes flushed: the new ones to commit, the old ones to abort.
    #[inline]
    pub fn empty(&mut self, store: &Store) {
        self.salt = self.salt.wrapping_add(1);
        if store.medium == Medium::Pmem {
            let mut line = [[0; 8]; LINE_BYTES / 8];
            line[0] = self.salt.to_le_bytes();
            let first_line = self.memory.bytes()[..LINE_BYTES].as_chunks_mut().0;
            store.platform.fence();
            store.platform.write_through(first_line, &line); // The commit point.
            store.platform.fence();
        } else {
            self.memory.publish_first_word(self.salt); // The commit point.
        }
        self.end = FIRST_RECORD;
        if self.memory.bytes().len() > KEPT_BYTES && self.memory.resize(RESTING_BYTES).is_ok() {
            self.staged = Vec::new();
            // A log that stays long is only untidy.
            let _ = self.file.truncate(RESTING_BYTES as u64);
        }
    }
}

/// Rolls back the transactions that a slot's owner left unfinished, if there are any.
pub(crate) fn recover(platform: &dyn Platform, slot: usize) -> Result<()> {
    recover_log(platform, &files::undo(slot))?;
    let mut lane = 0;
    while recover_log(platform, &files::lane(slot, lane))? {
        lane += 1;
    }
    Ok(())
}

/// Says whether there is such a log.
pub(crate) fn recover_log(platform: &dyn Platform, path: &str) -> Result<bool> {
    let Some(file) = if_found(platform.open(path, Open::Write))? else { return Ok(false) };
    let bytes = read(&*file)?;
    let mut patches = Patches::default();
    patches.add_undo(&bytes);
    patches.apply(platform)?;
    // Even a log that looks empty gets a durable salt: its owner may have died between committing
    // and flushing, and a later power loss must not bring its records back.
    if file.length()? >= 8 {
        change_salt(&*file, &bytes)?;
        file.sync()?;
    }
    Ok(true)
}
