//! Lanes: further undo logs of one slot, so that threads can change the objects of one
//! [lease](super::lease) side by side. They must keep off each other's bytes.
//!
//! Whoever repairs the slot rolls back its lanes, so they must be empty when it unlocks.

use super::Session;
use crate::log::undo::UndoLog;
use crate::platform::Medium;
use crate::served::MOST_LOG_BYTES;
use crate::served::board::{self, FORCED, Field};
use crate::{Error, ErrorKind, Result, Store, Watched};
use alloc::{sync::Arc, vec::Vec};
use core::sync::atomic::{Ordering::SeqCst, fence};
use perdure_format::{ObjectId, files, log::Patch};

pub struct Lane {
    store: Arc<Store>,
    log: UndoLog,
    /// It is of use only while [`Session::connections`] gives this.
    pub connections: u64,
    line: Option<(Arc<Watched>, u64)>,
}

impl Session {
    /// For memory and pmem. Lanes are numbered from 0 with no gap, and one user has each.
    pub fn lane(&self, number: usize) -> Result<Lane> {
        let platform = &*self.store.platform;
        let log = match &self.link {
            Some(link) => UndoLog::start(platform, link.open_log(number + 1)?, MOST_LOG_BYTES)?,
            None => UndoLog::open(platform, &files::lane(self.slot()?, number))?,
        };
        let (connections, line) = (self.connections(), self.link.as_ref().and_then(|it| it.line()));
        Ok(Lane { store: self.store.clone(), log, connections, line })
    }
}

impl Lane {
    /// Call before changing the bytes `old`, which lie at `offset`.
    #[inline]
    pub fn save(&mut self, id: ObjectId, offset: u64, old: &[u8]) -> Result<()> {
        self.log.save(&self.store, &[Patch { id, offset, bytes: old }])
    }

    /// What has been saved, in the order in which to put it back.
    pub fn saved(&mut self) -> Vec<Patch<'_>> {
        let mut patches: Vec<_> = self.log.patches().collect();
        patches.reverse();
        patches
    }

    /// Makes `changed` last: the new bytes to commit, and the old ones to abort.
    #[inline]
    pub fn end<'a>(&mut self, changed: impl IntoIterator<Item = &'a [u8]>) {
        if self.store.medium == Medium::Pmem {
            changed.into_iter().for_each(|bytes| self.store.platform.flush(bytes));
        }
        self.log.empty(&self.store);
    }

    /// Call after a commit: an error if a daemon has taken the objects away meanwhile.
    #[inline]
    pub fn confirm(&self) -> Result<()> {
        let Some((board, serial)) = &self.line else { return Ok(()) };
        fence(SeqCst);
        let field = |field| board.load(board::offset(board::line_of(*serial), field));
        if field(Field::Standing) < FORCED && field(Field::Serial) == *serial {
            return Ok(());
        }
        let message = "the commit may or may not take effect: the daemon took the pool from this \
                       process. Close it, and open it again";
        Err(Error::new(ErrorKind::Stale, message))
    }
}
