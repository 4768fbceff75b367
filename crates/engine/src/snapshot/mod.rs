//! Snapshots: a reader pins the store's state, and blocks no writer.
//!
//! A pin is a word in its reader's slot. While it lasts, a writer copies each 4 KiB chunk to the
//! pin's side file for that object before the chunk first changes ([`saving`]). The reader copies
//! chunks from the object's file, and then takes from the side file those that are there by now
//! ([`reading`]). A pin therefore never costs more than the objects were large when it was taken,
//! and nothing of it needs to survive a crash.
//!
//! A transaction is in the snapshot unless it has seen the pin by the time it commits. It looks
//! while it holds all its locks, so whatever depends on one that is left out is left out too.

mod raw;
mod reading;
mod saving;
mod side;

pub use raw::RawPin;
pub(crate) use saving::Pins;

use crate::Result;
use crate::error::if_found;
use crate::lock::Control;
use crate::platform::{Open, Platform};
use alloc::{format, vec::Vec};
use perdure_format::files::{self, DELETED};
use perdure_format::{ObjectId, header};

pub(crate) const CHUNK_BYTES: u64 = 4096;

/// A snapshot that some live session holds.
#[derive(Clone, Debug)]
pub struct PinStatus {
    pub process_id: u64,
    pub used_bytes: u64,
    pub limit_bytes: u64,
    pub has_expired: bool,
}

/// A pin, as its own session knows it.
#[derive(Clone, Copy)]
pub(crate) struct Pin {
    pub id: u64,
    /// A writer that has seen this epoch has seen the pin.
    pub epoch: u64,
}

pub(crate) fn sweep(platform: &dyn Platform, control: &Control) -> Result<()> {
    sweep_snapshots(platform, || control.pins().into_iter().map(|(_, pin)| pin).collect())
}

/// Removes the files that none of the live `pins` needs.
pub fn sweep_snapshots(platform: &dyn Platform, pins: impl FnOnce() -> Vec<u64>) -> Result<()> {
    // The pins are read second, so that a file that is listed has its pin counted.
    let names = if_found(platform.list(files::SNAPSHOTS))?.unwrap_or_default();
    let pins = pins();
    for name in &names {
        let Some((object, owner)) = name.split_once('-') else { continue };
        let mut is_needed = false;
        for &pin in &pins {
            is_needed |= match ObjectId::from_hex(object) {
                Some(object) if owner == DELETED => {
                    if_found(platform.open(&files::side(pin, object), Open::Read))?.is_some()
                }
                _ => u64::from_str_radix(owner, 16) == Ok(pin),
            };
        }
        if !is_needed {
            // An idle process that has it open or mapped would keep its blocks. Of a deleted
            // object, one reads the header before it lets go.
            let path = format!("{}/{name}", files::SNAPSHOTS);
            let kept_bytes = if owner == DELETED { CHUNK_BYTES } else { 0 };
            if let Some(file) = if_found(platform.open(&path, Open::Write))? {
                let mut frozen = [0; 8];
                file.read_at(header::FROZEN, &mut frozen)?;
                if owner != DELETED || frozen == [0; 8] {
                    file.truncate(kept_bytes)?;
                }
            }
            if_found(platform.remove(&path))?;
        }
    }
    Ok(())
}
