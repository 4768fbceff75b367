//! The bytes of files, on their way into the blocks and out.

use super::tx::{Source, Tx};
use crate::{BLOCK_BYTES, Result, Volume};
use perdure_engine::Medium;

static ZEROS: [u8; BLOCK_BYTES as usize] = [0; BLOCK_BYTES as usize];

/// File data, which is stored under the batch's locks, before its lines and with no log.
#[derive(Clone, Copy)]
pub(crate) enum Data<'d> {
    Bytes(&'d [u8]),
    Zeros(usize),
    /// Part of a block, from this offset.
    Copy(u64, usize),
}

impl Data<'_> {
    pub fn length(self) -> usize {
        match self {
            Self::Bytes(bytes) => bytes.len(),
            Self::Zeros(length) | Self::Copy(_, length) => length,
        }
    }
}

impl<'v> Tx<'v> {
    /// The operation must also [`update`](Self::update) the inode that owns these bytes.
    #[inline]
    pub fn store_data(&mut self, offset: u64, data: Data<'v>) {
        if data.length() != 0 {
            self.data.push((offset, data));
        }
    }

    #[inline]
    pub fn read_data(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        match self.source {
            Source::Live(volume) => {
                volume.check_data(offset, out.len())?;
                volume.blocks.read(offset as usize, out);
                Ok(())
            }
            Source::Still(image) => Ok(image.read_blocks(offset, out)?),
        }
    }
}

impl Volume {
    #[inline]
    pub(super) fn store_data(&self, offset: usize, data: Data<'_>) {
        let store = |at: usize, bytes: &[u8]| match self.medium {
            Medium::Pmem => self.blocks.write_through(self.platform(), at, bytes),
            _ => self.blocks.write(at, bytes),
        };
        match data {
            Data::Bytes(bytes) => store(offset, bytes),
            Data::Zeros(length) => store(offset, &ZEROS[..length]),
            Data::Copy(from, length) => {
                let mut part = [0; 512];
                for done in (0..length).step_by(part.len()) {
                    let part = &mut part[..(length - done).min(512)];
                    self.blocks.read(from as usize + done, part);
                    store(offset + done, part);
                }
            }
        }
    }
}
