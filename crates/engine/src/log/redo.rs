//! Atomicity on disk, where the system may write a shared page out at any moment. A transaction
//! works on private pages, and under the log's lock:
//!
//! 1. [`RedoLog::make_room`]: a full log is checkpointed, and an empty one gets a new salt.
//! 2. [`RedoLog::append`]: the new bytes go into the log as one record, and it is synced. This is
//!    the commit.
//! 3. The session writes the same bytes to the objects' files, and does not sync them.
//!
//! [`checkpoint`] writes all that the log holds to the objects, syncs them and empties the log. It
//! is also recovery. Once an object is born it changes through the log alone, so a replayed record
//! never overwrites anything newer.

use super::{Patches, change_salt, read};
use crate::error::if_found;
use crate::lock::Control;
use crate::platform::{File, Open, Platform};
use crate::{Result, Store};
use alloc::{boxed::Box, vec};
use core::{ops::Range, sync::atomic::Ordering::SeqCst};
use perdure_format::files;
use perdure_format::log::{self, FIRST_RECORD};

/// Whether the log can hold a record that is visible but not durable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Doubt {
    None,
    MayBeUnsynced,
}

pub(crate) struct RedoLog(Box<dyn File>);

impl RedoLog {
    pub fn open(platform: &dyn Platform) -> Result<Self> {
        platform.open(files::REDO, Open::Create).map(Self)
    }

    /// A failure leaves the log as it was, or empty with its records applied.
    pub fn make_room(&self, store: &Store, control: &Control, record_bytes: u64) -> Result<()> {
        let (platform, state) = (&*store.platform, control.redo());
        let capacity = state.capacity.load(SeqCst);
        if capacity != 0 {
            if state.tail.load(SeqCst).saturating_add(record_bytes) <= capacity {
                return Ok(());
            }
            checkpoint(platform, control, Doubt::None)?;
        }
        let (usual, length) = (store.settings.redo_bytes, self.0.length()?);
        let capacity = usual.max(FIRST_RECORD as u64 + record_bytes);
        // The salt is durable before any record that it covers is written: otherwise a crash
        // could leave the start of the old log counting, or bring back a record that was torn.
        let salt = platform.random()? as u64;
        self.0.write_at(0, &salt.to_le_bytes())?;
        self.0.sync()?;
        if length < usual {
            // The store came from another medium, or lost its log.
            platform.sync_directory("")?;
            prewrite(&*self.0, length.max(FIRST_RECORD as u64)..usual)?;
        } else if length > capacity {
            self.0.truncate(capacity)?;
        }
        self.0.reserve(capacity)?;
        state.salt.store(salt, SeqCst);
        state.tail.store(FIRST_RECORD as u64, SeqCst);
        state.capacity.store(capacity, SeqCst);
        Ok(())
    }

    /// After a failure the record may or may not count, and only recovery can settle which.
    pub fn append(&self, control: &Control, record: &mut [u8], durably: bool) -> Result<()> {
        let state = control.redo();
        log::seal(record, state.salt.load(SeqCst));
        self.0.write_at(state.tail.load(SeqCst), record)?;
        if durably {
            self.0.sync()?; // The commit point.
        }
        state.tail.fetch_add(record.len() as u64, SeqCst);
        Ok(())
    }
}

/// Writes zeros rather than reserving blocks: the first sync into a reserved block must also
/// commit the file system's journal.
pub(super) fn prewrite(file: &dyn File, range: Range<u64>) -> Result<()> {
    // Page by page: one large write makes large cache pages, which each sync would write whole.
    let zeros = vec![0; 4096];
    range
        .clone()
        .step_by(zeros.len())
        .try_for_each(|at| file.write_at(at, &zeros[..zeros.len().min((range.end - at) as usize)]))
}

/// Call with the log's lock held, or as the only member.
pub(crate) fn checkpoint(platform: &dyn Platform, control: &Control, doubt: Doubt) -> Result<()> {
    let file = if_found(platform.open(files::REDO, Open::Write))?;
    let bytes = file.as_deref().map(read).transpose()?.unwrap_or_default();
    let mut patches = Patches::default();
    patches.add_redo(&bytes);
    let file = file.filter(|_| !patches.is_empty());
    if let Some(file) = &file {
        if doubt == Doubt::MayBeUnsynced {
            // No object may get ahead of the durable log. A failed sync marks pages clean, so
            // they are written again first.
            file.write_at(0, &bytes)?;
            file.sync()?;
        }
        patches.apply(platform)?;
    }
    control.redo().capacity.store(0, SeqCst);
    // This needs no sync. Replaying is harmless until the next record, and `make_room` comes first.
    file.map_or(Ok(()), |file| change_salt(&*file, &bytes))
}
