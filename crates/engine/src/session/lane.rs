//! Lanes: further undo logs of one slot, so that threads can change the objects of one
//! [lease](super::lease) side by side. They must keep off each other's bytes.
//!
//! Whoever repairs the slot rolls back its lanes, so they must be empty when it unlocks.

use super::Session;
use crate::log::undo::UndoLog;
use crate::platform::Medium;
use crate::{Result, Store};
use alloc::{sync::Arc, vec::Vec};
use perdure_format::{ObjectId, files, log::Patch};

pub struct Lane {
    store: Arc<Store>,
    log: UndoLog,
}

impl Session {
    /// For memory and pmem. Lanes are numbered from 0 with no gap, and one user has each.
    pub fn lane(&self, number: usize) -> Result<Lane> {
        let path = self.as_member(|member, _| Ok(files::lane(member.slot(), number)))?;
        Ok(Lane { store: self.store.clone(), log: UndoLog::open(&*self.store.platform, &path)? })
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
}
