//! The two files through which a daemon tells its clients things without waking them. Clients get
//! both for reading only.
//!
//! The *board* has a line for each connected session, and is new with each daemon. The *epochs* are
//! kept from one daemon to the next.

use crate::error::if_found;
use crate::platform::{Open, Platform};
use crate::{Published, Result, Watched};
use alloc::format;
use core::sync::atomic::{Ordering::SeqCst, fence};
use perdure_format::files;

pub const EPOCHS_BYTES: usize = 4096;
/// Goes up whenever a snapshot's pin comes or goes.
pub const PIN_EPOCH: usize = 0;
/// Goes up whenever rights may have narrowed, and before and after an object gets a new file.
pub const RIGHTS_EPOCH: usize = 64;

pub const LINES: usize = 8192;
const LINE_BYTES: usize = 64;
pub const BOARD_BYTES: usize = (LINES + 1) * LINE_BYTES;
/// How many lines have been used.
pub const LINE_COUNT: usize = LINES * LINE_BYTES;

/// A word of a line.
#[derive(Clone, Copy)]
pub enum Field {
    /// The session that has the line, or 0 once it is gone and its work is undone.
    Serial,
    Standing,
    /// Goes up after any other word has changed, or a notice has been sent.
    News,
    /// Goes up when all that the session knows of who else has its objects is out of date.
    Missed,
    /// Goes up when it loses a read lock.
    Evictions,
    /// On disk, the number of its last commit that is in the log. In place, once it is settled, the
    /// salt that its undo log was found with.
    Verdict,
    /// The ID of its snapshot's pin, or 0.
    Pin,
    /// Not 0 while the daemon waits for its write locks, so that it must wait for nothing itself.
    Hurry,
}

pub const OPEN: u64 = 0;
/// It may finish its transaction, but lock nothing more.
pub const CLOSING: u64 = 1;
/// What it has not committed yet may never count.
pub const FORCED: u64 = 2;
/// The verdict is final.
pub const SETTLED: u64 = 3;

/// A session's own word on what it holds, in a file that only it and the daemon have.
pub const IDLE: u64 = 0;
pub const READING: u64 = 1;
pub const WRITING: u64 = 2;
pub const STATE_BYTES: usize = 4096;

/// A serial is random but for its low bits, which are its line.
#[inline]
pub fn line_of(serial: u64) -> usize {
    serial as usize % LINES
}

#[inline]
pub fn offset(line: usize, field: Field) -> usize {
    line * LINE_BYTES + 8 * field as usize
}

pub fn line_count(board: &Watched) -> usize {
    (board.load(LINE_COUNT) as usize).min(LINES)
}

pub struct Board(pub Published);

impl Board {
    /// The sessions of an earlier daemon keep the one that they have.
    pub fn create(platform: &dyn Platform) -> Result<Self> {
        let new = format!("{}.new", files::BOARD);
        let file = platform.open(&new, Open::Create)?;
        file.truncate(0)?;
        file.reserve(BOARD_BYTES as u64)?;
        platform.rename(&new, files::BOARD)?;
        platform.sync_directory(files::CLIENTS)?;
        Published::map(&*file, BOARD_BYTES).map(Self)
    }

    /// The one that a daemon left. After a power loss it holds anything, and nobody reads it.
    pub fn left(platform: &dyn Platform) -> Result<Option<Self>> {
        let Some(file) = if_found(platform.open(files::BOARD, Open::Write))? else {
            return Ok(None);
        };
        file.reserve(BOARD_BYTES as u64)?;
        Published::map(&*file, BOARD_BYTES).map(|memory| Some(Self(memory)))
    }

    pub fn get(&self, serial: u64, field: Field) -> u64 {
        self.0.load(offset(line_of(serial), field))
    }

    pub fn set(&self, serial: u64, field: Field, value: u64) {
        self.0.store(offset(line_of(serial), field), value);
    }

    /// A session sets its flags and then looks for news. After this, either it sees the news or
    /// the caller sees its flags.
    pub fn announce(&self, serial: u64) {
        self.0.add(offset(line_of(serial), Field::News), 1);
        fence(SeqCst);
    }

    pub fn raise(&self, serial: u64, field: Field) {
        self.0.add(offset(line_of(serial), field), 1);
        self.announce(serial);
    }

    /// A standing only ever rises.
    pub fn demote(&self, serial: u64, standing: u64) {
        if self.get(serial, Field::Serial) == serial && self.get(serial, Field::Standing) < standing
        {
            self.set(serial, Field::Standing, standing);
            self.announce(serial);
        }
    }
}

pub fn open_epochs(platform: &dyn Platform) -> Result<Published> {
    let file = platform.open(files::EPOCHS, Open::Create)?;
    file.reserve(EPOCHS_BYTES as u64)?;
    Published::map(&*file, EPOCHS_BYTES)
}
