//! A side file, which holds the chunks of one object that one pin needs. It is sparse: one chunk of
//! flags, a byte for each of the chunks that follow, and again.
//!
//! A writer saves the image, sets the flag, and then changes the chunk. A reader goes the other way.
//! A system call need not keep either order, so each has a fence between one step and the next.

use super::CHUNK_BYTES;
use crate::Result;
use crate::platform::File;
use core::sync::atomic::{Ordering::Acquire, Ordering::Release, fence};

pub(super) const GROUP_CHUNKS: u64 = CHUNK_BYTES;

pub(super) fn flag_offset(chunk: u64) -> u64 {
    chunk / GROUP_CHUNKS * (GROUP_CHUNKS + 1) * CHUNK_BYTES + chunk % GROUP_CHUNKS
}

pub(super) fn image_offset(chunk: u64) -> u64 {
    (chunk + chunk / GROUP_CHUNKS + 1) * CHUNK_BYTES
}

pub(super) fn is_saved(side: &dyn File, chunk: u64) -> Result<bool> {
    let mut flag = [0];
    side.read_at(flag_offset(chunk), &mut flag).map(|_| flag != [0])
}

/// Saves a chunk that has no flag yet. `charge` counts it against its pin.
pub(super) fn save_chunk(
    side: &dyn File,
    chunk: u64,
    image: &[u8],
    charge: impl FnOnce() -> Result<()>,
) -> Result<()> {
    // Zeros, such as an object grows by, are a hole and cost nothing.
    if image.iter().fold(0, |all, byte| all | byte) != 0 {
        charge()?;
        side.write_at(image_offset(chunk), image)?;
        fence(Release);
    }
    side.write_at(flag_offset(chunk), &[1])?;
    fence(Release);
    Ok(())
}

/// Reads the image of a chunk whose flag has been seen.
pub(super) fn read_image(side: &dyn File, chunk: u64, out: &mut [u8]) -> Result<()> {
    fence(Acquire);
    read_or_zeros(side, image_offset(chunk), out)
}

/// Fills `out`, with zeros past the file's end.
pub(super) fn read_or_zeros(file: &dyn File, offset: u64, out: &mut [u8]) -> Result<()> {
    file.read_at(offset, out).map(|count| out[count..].fill(0))
}
