//! Atomicity on disk, where the system may write a shared page out at any moment. A transaction
//! works on private pages, and commits in these steps:
//!
//! 1. [`RedoLog::prepare`] and [`RedoLog::append`], under the log's lock: the new bytes go into the
//!    log as one record. From here on the commit survives the death of its process.
//! 2. [`RedoLog::sync`], under the sync lock: every record so far becomes durable. This is the
//!    commit point, and commits that wait for it together share it.
//! 3. The same records are written to the objects' files, which are not synced.
//!
//! A durable commit holds its objects' locks throughout. A deferred one lets go after step 1 and
//! leaves the rest to whoever comes next. Until then others replay its record into private pages.
//!
//! [`checkpoint`] writes all that the log holds to the objects, syncs them and empties the log. It
//! is also recovery. Once an object is born it changes through the log alone, so a replayed record
//! never overwrites anything newer.
//!
//! A *position* counts the bytes appended since the store's first member joined.

use super::{Patches, change_salt, read};
use crate::error::if_found;
use crate::lock::Control;
use crate::platform::{File, Open, Platform};
use crate::{Error, ErrorKind, Result, Store};
use alloc::{boxed::Box, vec, vec::Vec};
use core::{ops::Range, sync::atomic::Ordering::SeqCst};
use perdure_format::log::{self, FIRST_RECORD, RECORD_HEADER_BYTES};
use perdure_format::{files, word_at};

/// Deferred commits fill a log too fast to checkpoint it each time, so it grows this many times.
const GROWTH_FOR_DEFERRED: u64 = 64;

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

    /// Says whether a record fits without a checkpoint.
    pub fn fits(&self, store: &Store, control: &Control, bytes: u64, may_grow: bool) -> bool {
        let state = control.redo();
        let capacity = state.capacity.load(SeqCst);
        let end = state.offset_of(state.tail.load(SeqCst)).saturating_add(bytes);
        if capacity == 0 || end <= capacity {
            return true;
        }
        let doubled = 2 * capacity;
        let grows = may_grow
            && end <= doubled
            && doubled <= GROWTH_FOR_DEFERRED * store.settings.redo_bytes
            && self.0.reserve(doubled).is_ok();
        if grows {
            state.capacity.store(doubled, SeqCst);
        }
        grows
    }

    /// Gives a log that has been emptied its salt, and room for a record of any size.
    pub fn prepare(&self, store: &Store, control: &Control, record_bytes: u64) -> Result<()> {
        let (platform, state) = (&*store.platform, control.redo());
        if state.capacity.load(SeqCst) != 0 {
            return Ok(());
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
        state.base.store(state.tail.load(SeqCst), SeqCst);
        state.capacity.store(capacity, SeqCst);
        Ok(())
    }

    /// Gives the record's positions. After a failure it may be whole, and [`adopt`] settles that.
    pub fn append(&self, control: &Control, record: &mut [u8]) -> Result<Range<u64>> {
        let state = control.redo();
        let start = state.tail.load(SeqCst);
        log::seal(record, state.salt.load(SeqCst));
        self.0.write_at(state.offset_of(start), record)?;
        state.tail.store(start + record.len() as u64, SeqCst);
        Ok(start..start + record.len() as u64)
    }

    /// The records at these positions. `None` if they are no longer in the log.
    pub fn read(&self, control: &Control, positions: Range<u64>) -> Result<Option<Vec<u8>>> {
        let state = control.redo();
        let (salt, offset) = (state.salt.load(SeqCst), state.offset_of(positions.start));
        let mut bytes = vec![0; (positions.end - positions.start) as usize];
        if offset < state.capacity.load(SeqCst) {
            self.0.read_at(offset, &mut bytes)?;
        }
        let whole_bytes: usize = log::salted_records(&bytes, salt).map(<[u8]>::len).sum();
        Ok((whole_bytes == bytes.len()).then_some(bytes))
    }

    /// Makes `records`, which start at `start`, durable with all before them.
    pub fn sync(&self, control: &Control, start: u64, records: &[u8]) -> Result<()> {
        let state = control.redo();
        // A failed sync marks pages clean, so after one they are written again. Its owner may have
        // died before it could say so, hence the flag goes up first.
        if state.doubt.swap(1, SeqCst) != 0 {
            let earlier = state.base.load(SeqCst)..start;
            let earlier = self.read(control, earlier)?.ok_or_else(lost_records)?;
            self.0.write_at(FIRST_RECORD as u64, &[&earlier, records].concat())?;
        }
        self.0.sync()?; // The commit point.
        state.doubt.store(0, SeqCst);
        Ok(())
    }
}

#[cold]
pub(crate) fn lost_records() -> Error {
    let message = "the store's log has lost records that were not yet synced: close the store in \
                   every process, and it opens at the last commit before them";
    Error::new(ErrorKind::Damaged, message)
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

/// Takes over from a member that died with the log's lock. Recovery would count a record that it
/// had written whole, so that must count now.
pub(crate) fn adopt(platform: &dyn Platform, control: &Control) -> Result<()> {
    let state = control.redo();
    let (tail, capacity) = (state.tail.load(SeqCst), state.capacity.load(SeqCst));
    let Some(room) = capacity.checked_sub(state.offset_of(tail)) else { return Ok(()) };
    let (log, mut header) = (RedoLog::open(platform)?, [0; RECORD_HEADER_BYTES]);
    log.0.read_at(state.offset_of(tail), &mut header)?;
    if let Some(length) = word_at(&header, 8).filter(|length| *length <= room)
        && log.read(control, tail..tail + length)?.is_some()
    {
        state.tail.store(tail + length, SeqCst);
    }
    Ok(())
}

/// Call with both of the log's locks held, or as the only member.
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
    // This needs no sync. Replaying is harmless until the next record, and `prepare` comes first.
    file.map_or(Ok(()), |file| change_salt(&*file, &bytes))
}
