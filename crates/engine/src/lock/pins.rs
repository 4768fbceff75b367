//! Snapshots' pins in the control file.

use super::Control;
use crate::snapshot::{CHUNK_BYTES, PinStatus};
use alloc::vec::Vec;
use core::sync::atomic::Ordering::SeqCst;

/// The IDs of pins are odd.
const EXPIRED: u64 = 2;
/// A pin's budget is its limit in the upper half, and what it has used in the lower, in chunks.
const MOST_CHUNKS: u64 = u32::MAX as u64 / 2;

impl Control {
    /// Gives the epoch at which writers see it.
    pub fn take_pin(&self, slot: usize, id: u64, limit_chunks: u64) -> u64 {
        self.slot(slot).pin_budget().store(limit_chunks.min(MOST_CHUNKS) << 32, SeqCst);
        self.slot(slot).pin().store(id, SeqCst);
        self.pin_epoch().fetch_add(1, SeqCst) + 1
    }

    pub fn release_pin(&self, slot: usize) {
        self.slot(slot).pin().store(0, SeqCst);
        self.pin_epoch().fetch_add(1, SeqCst);
    }

    pub fn expire_pin(&self, slot: usize, id: u64) {
        if self.slot(slot).pin().compare_exchange(id, EXPIRED, SeqCst, SeqCst).is_ok() {
            self.pin_epoch().fetch_add(1, SeqCst);
        }
    }

    pub fn holds_pin(&self, slot: usize, id: u64) -> bool {
        self.slot(slot).pin().load(SeqCst) == id
    }

    /// Expired or not.
    pub fn has_pin(&self, slot: usize) -> bool {
        !self.holds_pin(slot, 0)
    }

    /// The slot and ID of each pin that has not expired.
    pub fn pins(&self) -> Vec<(usize, u64)> {
        let all = (0..self.slot_count()).map(|slot| (slot, self.slot(slot).pin().load(SeqCst)));
        all.filter(|(_, id)| id & 1 == 1).collect()
    }

    /// Says whether the pin had that many chunks left.
    pub fn charge_pin(&self, slot: usize, chunks: u64) -> bool {
        let charged = |budget: u64| {
            (u64::from(budget as u32) + chunks <= budget >> 32).then(|| budget + chunks)
        };
        self.slot(slot).pin_budget().fetch_update(SeqCst, SeqCst, charged).is_ok()
    }

    pub fn set_seen_epoch(&self, slot: usize, epoch: u64) {
        self.slot(slot).seen_epoch().store(epoch, SeqCst);
    }

    pub fn pin_status(&self, slot: usize) -> Option<PinStatus> {
        let slot = self.slot(slot);
        let (id, budget) = (slot.pin().load(SeqCst), slot.pin_budget().load(SeqCst));
        (id != 0).then(|| PinStatus {
            process_id: slot.process_id().load(SeqCst),
            used_bytes: if id == EXPIRED { 0 } else { u64::from(budget as u32) * CHUNK_BYTES },
            limit_bytes: (budget >> 32) * CHUNK_BYTES,
            has_expired: id == EXPIRED,
        })
    }
}
