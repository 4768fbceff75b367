//! Snapshots of bytes that change outside transactions. Their writers do their own saving, and see
//! to it that one saves a chunk at a time, before any changes it.

use super::side::{is_saved, read_image, save_chunk};
use super::{CHUNK_BYTES, sweep};
use crate::error::if_found;
use crate::lock::token;
use crate::platform::Open;
use crate::{Error, ErrorKind, Result, Session, Store};
use alloc::vec::Vec;
use core::sync::atomic::{Ordering::Acquire, fence};
use perdure_format::{ObjectId, files};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct RawPin {
    pub slot: usize,
    pub id: u64,
}

impl Session {
    /// `None` unless this is a snapshot of a store that no daemon serves.
    pub fn raw_pin(&self) -> Option<RawPin> {
        let slot = self.slot().ok()?;
        self.pin.map(|pin| RawPin { slot, id: pin.id })
    }
}

impl Store {
    /// Whether this process has the store's files, to change as it likes.
    pub fn is_direct(&self) -> bool {
        self.control.is_some()
    }

    pub fn raw_pins(&self) -> Vec<RawPin> {
        let pins = self.control.iter().flat_map(|control| control.pins());
        pins.map(|(slot, id)| RawPin { slot, id }).collect()
    }

    pub fn is_held(&self, pin: RawPin) -> bool {
        let control = self.control.as_ref().filter(|control| pin.slot < control.slot_count());
        control.is_some_and(|control| control.holds_pin(pin.slot, pin.id))
    }

    pub fn expire(&self, pin: RawPin) {
        if let Some(control) = &self.control {
            if self.is_held(pin) {
                control.expire_pin(pin.slot, pin.id);
            }
            let _ = sweep(&*self.platform, control);
        }
    }

    /// Saves those of an object's 4 KiB chunks that the pin does not have yet. After an error the
    /// caller must [`expire`](Self::expire) it.
    pub fn save_chunks(
        &self,
        pin: RawPin,
        id: ObjectId,
        chunks: &[u64],
        read: impl Fn(u64, &mut [u8]),
    ) -> Result<()> {
        let ended = || Error::new(ErrorKind::Expired, "a snapshot has ended");
        let control = self.control.as_ref().filter(|_| self.is_held(pin)).ok_or_else(ended)?;
        if !self.platform.is_taken(token::slot(pin.slot))? {
            return Err(ended());
        }
        let side = self.platform.open(&files::side(pin.id, id), Open::Create)?;
        let mut image = alloc::vec![0; CHUNK_BYTES as usize];
        let charge = || control.charge_pin(pin.slot, 1).then_some(()).ok_or_else(ended);
        for &chunk in chunks {
            if !is_saved(&*side, chunk)? {
                read(chunk, &mut image);
                save_chunk(&*side, chunk, &image, charge)?;
            }
        }
        // It may have ended, and swept, while its file was being made.
        self.is_held(pin).then_some(()).ok_or_else(ended)
    }

    /// Takes whole chunks that have just been read from the live object back to what the pin saw.
    pub fn roll_back(&self, pin: RawPin, id: ObjectId, first: u64, out: &mut [u8]) -> Result<()> {
        fence(Acquire);
        if let Some(side) = if_found(self.platform.open(&files::side(pin.id, id), Open::Read))? {
            for (chunk, out) in (first..).zip(out.chunks_exact_mut(CHUNK_BYTES as usize)) {
                if is_saved(&*side, chunk)? {
                    read_image(&*side, chunk, out)?;
                }
            }
        }
        let message = "the snapshot has expired: what changed since passed its limit, or could not \
                       be saved. Take a new one, or raise that limit";
        self.is_held(pin).then_some(()).ok_or_else(|| Error::new(ErrorKind::Expired, message))
    }
}
