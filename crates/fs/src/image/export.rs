//! The tails that a copy of a volume has: no logs, and zeros wherever nothing is kept.

use super::{Image, Part};
use crate::BLOCK_BYTES;
use crate::layout::*;
use crate::raw::{Area, set_bits};
use alloc::vec;
use perdure_engine::Result;

const BLOCKS_AT_ONCE: u64 = 64;

impl Image {
    /// The blocks up to the last that is taken.
    fn kept_blocks(&self) -> Result<u64> {
        for group in (0..self.blocks.div_ceil(GROUP.into()) as u32).rev() {
            if let Some(last) = set_bits(self.load_line(block_bitmap(group))?).last() {
                return Ok(self.blocks.min(u64::from(group * GROUP + last) + 1));
            }
        }
        Ok(0)
    }

    /// How much [`export`](Self::export) gives.
    pub fn tail_bytes(&self, part: Part) -> Result<u64> {
        match part {
            Part::Lines => Ok(self.superblock.lines_end(self.line_groups().into()) - TAIL_START),
            Part::Blocks => Ok(self.kept_blocks()? * BLOCK_BYTES),
        }
    }

    pub fn export(&self, part: Part, out: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        match part {
            Part::Lines => self.export_lines(out),
            Part::Blocks => self.export_blocks(out),
        }
    }

    fn export_lines(&self, out: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut start = vec![0; (self.superblock.lines_end(0) - TAIL_START) as usize];
        start[..32].copy_from_slice(&self.superblock.encode());
        out(&start)?;
        for group in 0..self.line_groups() {
            let mut lines = self.read_group(group)?;
            let taken = lines[0];
            for (at, line) in lines.iter_mut().enumerate() {
                let is_bitmap = at == 0 || at % 64 == 1;
                let kept = taken[at / 64] | Area::Lines.fixed(group, at / 64) & !BOOKKEEPING;
                if !is_bitmap && kept >> (at % 64) & 1 == 0 {
                    *line = [0; 8];
                }
            }
            out(bytemuck::cast_slice(&lines))?;
        }
        Ok(())
    }

    fn export_blocks(&self, out: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (end, mut buffer) =
            (self.kept_blocks()?, vec![0; (BLOCKS_AT_ONCE * BLOCK_BYTES) as usize]);
        let unwritten = self.survey()?;
        for first in (0..end).step_by(BLOCKS_AT_ONCE as usize) {
            let chunk = &mut buffer[..((end - first).min(BLOCKS_AT_ONCE) * BLOCK_BYTES) as usize];
            let bitmap = self.load_line(block_bitmap(first as u32 / GROUP))?;
            let kept = bitmap[first as usize / 64 % 8] & !unwritten[first as usize / 64];
            if kept != 0 {
                self.read(Part::Blocks, block_offset(first as u32), chunk)?;
            }
            for (bit, block) in chunk.chunks_exact_mut(BLOCK_BYTES as usize).enumerate() {
                if kept >> bit & 1 == 0 {
                    block.fill(0);
                }
            }
            out(chunk)?;
        }
        Ok(())
    }
}
