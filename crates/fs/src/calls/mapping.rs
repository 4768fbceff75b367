//! Lending a file's blocks to a mapping, and syncing one file.

use crate::layout::block_offset;
use crate::raw::{Data, Tx};
use crate::records::{File, TRIM};
use crate::tree::blocks::{Finder, is_written};
use crate::{BLOCK_BYTES, Errno, Handle, MAX_FILE_BYTES, Mapped, Result, Run, Volume, mode, open};
use alloc::vec::Vec;
use core::ops::Range;
use perdure_engine::Medium;

/// How far a file can grow and still be seen through a shared mapping that was made before.
const OVERHANG_BYTES: u64 = 64 << 20;
const FILLED_AT_ONCE: usize = 1024;

fn add_to(runs: &mut Vec<Run>, new: Run) {
    match runs.last_mut() {
        Some(last)
            if last.file_offset + last.length_bytes == new.file_offset
                && last.data_offset + last.length_bytes == new.data_offset =>
        {
            last.length_bytes += new.length_bytes;
        }
        _ => runs.push(new),
    }
}

impl Tx<'_> {
    fn add_block_to(&self, runs: &mut Vec<Run>, index: u64, block: u32) -> Result<()> {
        let (file_offset, data_offset) = (index * BLOCK_BYTES, block_offset(block));
        self.volume()?.check_data(data_offset, BLOCK_BYTES as usize)?;
        add_to(runs, Run { file_offset, data_offset, length_bytes: BLOCK_BYTES });
        Ok(())
    }

    /// The first written blocks in a range, and where to go on.
    fn written_runs(&mut self, file: &File, blocks: Range<u64>) -> Result<(Vec<Run>, u64)> {
        let mut runs = Vec::new();
        let next = self.visit_blocks(file, blocks, &mut |tx, index, entry| {
            if is_written(entry) {
                tx.add_block_to(&mut runs, index, entry)?;
            }
            Ok(true)
        })?;
        Ok((runs, next))
    }

    /// The same, once the holes have blocks of zeros.
    fn filled_runs(&mut self, file: &mut File, blocks: Range<u64>) -> Result<(Vec<Run>, u64)> {
        let (mut runs, mut finder, mut next) = (Vec::new(), Finder::default(), blocks.start);
        let mut filled = 0;
        while next < blocks.end && filled < FILLED_AT_ONCE && self.has_room() {
            let entry = finder.entry(self, file, next)?;
            let (block, is_new) = self.block_to_write(file, next, entry)?;
            if is_new {
                self.store_data(block_offset(block), Data::Zeros(BLOCK_BYTES as usize));
                filled += 1;
            }
            self.add_block_to(&mut runs, next, block)?;
            next += 1;
        }
        if filled != 0 {
            if next > file.size.div_ceil(BLOCK_BYTES) {
                file.set(TRIM, true);
            }
            self.settle(file)?;
        }
        Ok((runs, next))
    }

    /// Whether the last block holds anything past the end of the file.
    fn has_stale_end(&mut self, file: &File) -> Result<bool> {
        let (entry, used) = (self.entry(file, file.size / BLOCK_BYTES)?, file.size % BLOCK_BYTES);
        let rest = &mut [0; BLOCK_BYTES as usize][used as usize..];
        if used != 0 && is_written(entry) {
            self.read_data(block_offset(entry) + used, rest)?;
        }
        Ok(rest.iter().fold(0, |all, byte| all | byte) != 0)
    }
}

impl Volume {
    /// Says where a range of a file lies, and keeps it there until the new handle is closed.
    ///
    /// For a shared mapping holes get blocks, also some way past the end of the file.
    pub fn map(&self, handle: Handle, offset: u64, length: u64, is_shared: bool) -> Result<Mapped> {
        if length == 0 || !offset.is_multiple_of(BLOCK_BYTES) {
            return Err(Errno::INVAL);
        }
        let end = offset.checked_add(length).filter(|end| *end <= MAX_FILE_BYTES);
        let end = end.ok_or(Errno::OVERFLOW)?;
        let (handle, file) = self.run(|tx| {
            let open = tx.description(handle)?;
            let file = match tx.file_at(open.inode)? {
                _ if open.flags & open::PATH != 0 => Err(Errno::BADF),
                _ if !open.reads() => Err(Errno::ACCES),
                file if file.kind() != mode::REGULAR => Err(Errno::NODEV),
                file => tx.check_trimmed(&file).map(|()| file),
            }?;
            if tx.has_stale_end(&file)? {
                tx.clear_last_block(&file, u64::MAX - BLOCK_BYTES)?;
                tx.save(&file)?;
            }
            Ok((tx.new_handle(&file, open.flags, true)?, file))
        })?;
        let reach = file.size.saturating_add(if is_shared { OVERHANG_BYTES } else { 0 });
        let blocks = offset / BLOCK_BYTES..end.min(reach).div_ceil(BLOCK_BYTES);
        let lacking = blocks.end.saturating_sub(blocks.start).saturating_sub(file.blocks.into());
        let runs = self
            .expect_blocks(if is_shared { lacking } else { 0 })
            .and_then(|()| self.runs(handle, blocks, is_shared))
            .inspect_err(|_| _ = self.close(handle))?;
        Ok(Mapped { handle, runs, size_bytes: file.size })
    }

    fn runs(&self, handle: Handle, mut blocks: Range<u64>, fills: bool) -> Result<Vec<Run>> {
        let mut all = Vec::new();
        while !blocks.is_empty() {
            let runs;
            (runs, blocks.start) = self.run(|tx| {
                let mut file = tx.description(handle).and_then(|open| tx.file_at(open.inode))?;
                match fills {
                    true => tx.filled_runs(&mut file, blocks.clone()),
                    false => tx.written_runs(&file, blocks.clone()),
                }
            })?;
            runs.into_iter().for_each(|run| add_to(&mut all, run));
        }
        Ok(all)
    }

    /// `fsync` and `msync`. On disk it syncs the whole volume.
    pub fn sync_file(&self, handle: Handle) -> Result<()> {
        let may_be_cached = self.run(|tx| {
            let open = tx.description(handle)?;
            if open.flags & open::PATH != 0 {
                return Err(Errno::BADF);
            }
            Ok(self.medium == Medium::Pmem
                && tx.file_at(open.inode).and_then(|it| tx.is_mapped(&it))?)
        })?;
        if may_be_cached {
            self.flush_file(handle)?;
        }
        self.sync()
    }

    /// On pmem, only stores through a mapping can be left in the caches.
    pub(super) fn flush_file(&self, handle: Handle) -> Result<()> {
        for run in self.runs(handle, 0..u64::MAX / BLOCK_BYTES, false)? {
            self.blocks.flush(self.platform(), run.data_offset as usize, run.length_bytes as usize);
        }
        self.platform().fence();
        Ok(())
    }
}
