//! Clearing up after a daemon's clients: one that died, or all that a daemon left behind.
//!
//! Each session has a list of the objects that it was let at, which only the daemon wrote. Nothing
//! else of it is trusted, and its logs are replayed only into those that it could write.
//!
//! Whoever takes over tells every session to lock nothing more, and lets transactions finish. The
//! objects of one that is overdue get [new files](super::replace).

use super::board::{
    self, Board, CLOSING, FORCED, Field, IDLE, PIN_EPOCH, READING, RIGHTS_EPOCH, SETTLED,
};
use super::{MOST_LOG_BYTES, ledger, replace};
use crate::Result;
use crate::error::if_found;
use crate::log::{self, Patches};
use crate::platform::{Open, Platform};
use alloc::{collections::BTreeSet, vec::Vec};
use core::sync::atomic::{Ordering::Acquire, fence};
use perdure_format::log::{Patch, patches, records};
use perdure_format::{ObjectId, files, ledger::Fact, word_at};

/// A session's undo logs, less all that it had no right to.
pub(super) struct Logs {
    pub patches: Patches,
    /// One for each log, the session's own first.
    pub salts: Vec<Option<u64>>,
    /// Whether none was emptied while it was being read.
    pub is_whole: bool,
}

impl Logs {
    pub fn read(platform: &dyn Platform, serial: u64) -> Result<Self> {
        let mut logs = Self { patches: Patches::default(), salts: Vec::new(), is_whole: true };
        let open = |lane| if_found(platform.open(&files::client_log(serial, lane), Open::Read));
        let writable = objects_of(platform, serial, true)?;
        while let Some(file) = open(logs.salts.len())? {
            let bytes =
                log::read_within(&*file, MOST_LOG_BYTES.min(file.stored_bytes()? as usize))?;
            logs.is_whole &= !log::was_emptied(&*file, &bytes)?;
            logs.salts.push(word_at(&bytes, 0));
            let all = records(&bytes).flat_map(patches);
            logs.patches.add_earliest(all.filter(|patch| writable.contains(&patch.id)));
        }
        Ok(logs)
    }

    pub fn own_salt(&self) -> Option<u64> {
        self.salts.first().copied().flatten()
    }
}

fn objects_of(platform: &dyn Platform, serial: u64, to_write: bool) -> Result<BTreeSet<ObjectId>> {
    let seats = ledger::read(platform, &files::client_seats(serial))?.into_iter();
    let wanted = seats.filter_map(|fact| match fact {
        Fact::Lent { object, is_writable, .. } if is_writable || !to_write => Some(object),
        _ => None,
    });
    Ok(wanted.collect())
}

/// The last goes first, so that those that are left are still numbered with no gap.
pub(super) fn remove_logs(platform: &dyn Platform, serial: u64) -> Result<()> {
    let mut count = 0;
    while if_found(platform.open(&files::client_log(serial, count), Open::Read))?.is_some() {
        count += 1;
    }
    (0..count).rev().try_for_each(|lane| platform.remove(&files::client_log(serial, lane)))?;
    // A log that came back after a power loss would undo later commits.
    if count == 0 { Ok(()) } else { platform.sync_directory(files::CLIENTS) }
}

/// Rolls back a session that changes nothing any more, and removes its files.
pub fn settle(platform: &dyn Platform, board: &Board, serial: u64) -> Result<()> {
    board.demote(serial, FORCED);
    let logs = Logs::read(platform, serial)?;
    logs.patches.apply(platform)?;
    if board.get(serial, Field::Serial) == serial {
        logs.own_salt().inspect(|salt| board.set(serial, Field::Verdict, *salt));
    }
    remove_logs(platform, serial)?;
    board.demote(serial, SETTLED);
    if_found(platform.remove(&files::client_state(serial)))?;
    if_found(platform.remove(&files::client_seats(serial))).map(drop)
}

/// A patch of nothing, by which a session's commit can be found in the redo log.
pub fn receipt(serial: u64, number: u64) -> Patch<'static> {
    Patch { id: ObjectId::with_class(serial.into(), true, true), offset: number, bytes: &[] }
}

/// The sessions that a daemon left, which have been told to close.
pub struct Takeover {
    board: Board,
    serials: Vec<u64>,
}

impl Takeover {
    /// `None` if no daemon left any. Call before the redo log is emptied.
    pub fn begin(platform: &dyn Platform) -> Result<Option<Self>> {
        let Some(board) = Board::left(platform)? else { return Ok(None) };
        let names = platform.list(files::CLIENTS)?;
        let serials = Vec::from_iter(names.iter().filter_map(|name| files::client_serial(name)));
        for &serial in &serials {
            board.set(serial, Field::Pin, 0);
            board.demote(serial, CLOSING);
        }
        let epochs = board::open_epochs(platform)?;
        [PIN_EPOCH, RIGHTS_EPOCH].into_iter().for_each(|at| _ = epochs.add(at, 1));
        if let Some(redo) = if_found(platform.open(files::REDO, Open::Read))? {
            for patch in records(&log::read(&*redo)?).flat_map(patches) {
                let serial = patch.id.bits() as u64;
                if patch == receipt(serial, patch.offset)
                    && board.get(serial, Field::Serial) == serial
                {
                    board.set(serial, Field::Verdict, patch.offset);
                }
            }
        }
        replace::finish(platform, &board)?;
        Ok(Some(Self { board, serials }))
    }

    /// Settles those that hold no lock, and gives the ones that hold more than `tolerated`.
    fn settle_finished(&mut self, platform: &dyn Platform, tolerated: u64) -> Result<Vec<u64>> {
        let (mut left, mut busy) = (Vec::new(), Vec::new());
        for &serial in &self.serials {
            let (path, mut state) = (files::client_state(serial), [0; 8]);
            if if_found(platform.is_locked(&path))? == Some(true) {
                platform.open(&path, Open::Read)?.read_at(0, &mut state)?;
                // An idle session's log must not be read as it was before.
                fence(Acquire);
            }
            match u64::from_le_bytes(state) {
                IDLE => settle(platform, &self.board, serial)?,
                state => {
                    left.push(serial);
                    busy.extend((state > tolerated).then_some(serial));
                }
            }
        }
        self.serials = left;
        Ok(busy)
    }

    fn outwait(
        &mut self,
        platform: &dyn Platform,
        tolerated: u64,
        patience_ns: u64,
    ) -> Result<Vec<u64>> {
        let start_ns = platform.now_ns();
        loop {
            let (busy, waited_ns) =
                (self.settle_finished(platform, tolerated)?, platform.now_ns() - start_ns);
            if busy.is_empty() || waited_ns > patience_ns {
                return Ok(busy);
            }
            platform.pause((waited_ns / 8).clamp(100_000, 10_000_000));
        }
    }

    /// After this the objects hold what was committed. Call once the redo log is emptied.
    pub fn end_writers(&mut self, platform: &dyn Platform, patience_ns: u64) -> Result<()> {
        let overdue = self.outwait(platform, READING, patience_ns)?;
        let mut objects = BTreeSet::new();
        for &serial in &overdue {
            objects.extend(objects_of(platform, serial, true)?);
        }
        if !overdue.is_empty() {
            replace::force(platform, &self.board, &overdue, &objects)?;
        }
        // One that says that it only reads must not get to write a log for later.
        self.serials.iter().try_for_each(|serial| remove_logs(platform, *serial))
    }

    /// The objects that overdue readers may have. Nobody may write until each has a new file.
    pub fn end_readers(
        &mut self,
        platform: &dyn Platform,
        patience_ns: u64,
    ) -> Result<BTreeSet<ObjectId>> {
        let mut objects = BTreeSet::new();
        for serial in self.outwait(platform, IDLE, patience_ns)? {
            objects.extend(objects_of(platform, serial, false)?);
        }
        Ok(objects)
    }

    /// Call once those have.
    pub fn finish(self, platform: &dyn Platform) -> Result<()> {
        self.serials.iter().try_for_each(|serial| settle(platform, &self.board, *serial))
    }

    /// Settles the sessions that finish in time, and says whether that was all of them.
    pub fn try_finish(mut self, platform: &dyn Platform, patience_ns: u64) -> Result<bool> {
        Ok(self.outwait(platform, IDLE, patience_ns)?.is_empty())
    }
}
