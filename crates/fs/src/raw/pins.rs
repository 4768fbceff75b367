//! The writers' part in snapshots.
//!
//! The first to notice a new pin closes the gate and lists it in the shared state. The snapshot
//! shows the volume as it was then, since no commit that began after the pin comes before that.

use super::state::{MAX_PINS, PIN_COUNT, PIN_EPOCH, PINS, SAVING, VOLATILE};
use super::{Tx, line::load};
use crate::{BLOCK_BYTES, Part, Result, Volume};
use alloc::{collections::BTreeSet, vec::Vec};
use core::sync::atomic::Ordering::*;
use perdure_engine::RawPin;

/// The chunks that this process knows every pin of an epoch to have.
#[derive(Default)]
pub(crate) struct Saved {
    epoch: u64,
    chunks: [BTreeSet<u64>; 2],
}

impl Volume {
    #[cold]
    pub(crate) fn learn_of_pins(&self) -> Result<()> {
        let _gate = self.close_gate()?;
        let (epoch, mut pins) = (self.store.pin_epoch(), self.store.raw_pins());
        if self.state.word(PIN_EPOCH).load(SeqCst) == epoch {
            return Ok(());
        }
        pins.drain(pins.len().min(MAX_PINS)..).for_each(|pin| self.store.expire(pin));
        for (at, pin) in (PINS..).step_by(16).zip(&pins) {
            self.state.word(at).store(pin.slot as u64, SeqCst);
            self.state.word(at + 8).store(pin.id, SeqCst);
        }
        self.state.word(PIN_COUNT).store(pins.len() as u64, SeqCst);
        self.state.word(PIN_EPOCH).store(epoch, SeqCst);
        Ok(())
    }

    /// Whole 4 KiB chunks of a part as it is now.
    pub(crate) fn read_chunks(&self, part: Part, first: u64, out: &mut [u8]) {
        let start = (first * BLOCK_BYTES) as usize;
        match part {
            Part::Blocks => self.blocks.read(start, out),
            Part::Lines => {
                (start..).step_by(64).zip(out.chunks_exact_mut(64)).for_each(|(at, out)| {
                    out.copy_from_slice(bytemuck::bytes_of(&load(self.lines.words(at))));
                })
            }
        }
    }

    /// Saves what a batch is about to change. A pin that cannot be served expires.
    #[cold]
    pub(super) fn save_for_pins(&self, tx: &Tx<'_>) {
        let stored = tx.writes.iter().filter(|it| it.is_changed && it.number & VOLATILE == 0);
        let lines = stored.map(|it| self.superblock.line_offset(it.number) as u64 / BLOCK_BYTES);
        let blocks = tx.data.iter().flat_map(|(offset, data)| {
            offset / BLOCK_BYTES..(offset + data.length() as u64).div_ceil(BLOCK_BYTES)
        });
        let mut chunks: [Vec<u64>; 2] = [lines.collect(), blocks.collect()];
        // No waiting: after a fork, the thread that holds the lock may be gone.
        let mut known = self.saved.try_lock();
        if let Some(known) = &mut known {
            let epoch = self.state.word(PIN_EPOCH).load(SeqCst);
            if known.epoch != epoch {
                **known = Saved { epoch, ..Saved::default() };
            }
            for (chunks, known) in chunks.iter_mut().zip(&mut known.chunks) {
                chunks.retain(|chunk| known.insert(*chunk));
            }
        }
        if chunks.iter().all(Vec::is_empty) {
            return;
        }
        // Two batches may change different lines of one chunk.
        let saving = self.hold(SAVING);
        let count = (self.state.word(PIN_COUNT).load(SeqCst) as usize).min(MAX_PINS);
        for at in (PINS..).step_by(16).take(count) {
            let [slot, id] = [at, at + 8].map(|at| self.state.word(at).load(SeqCst));
            let pin = RawPin { slot: slot as usize, id };
            let save = |(part, chunks): (Part, &Vec<u64>)| {
                let read = |chunk, out: &mut [u8]| self.read_chunks(part, chunk, out);
                chunks.is_empty()
                    || self.store.save_chunks(pin, self.parts.id(part), chunks, read).is_ok()
            };
            let is_served = saving.is_ok() && Part::ALL.into_iter().zip(&chunks).all(save);
            if !is_served {
                self.store.expire(pin);
            }
        }
    }
}
