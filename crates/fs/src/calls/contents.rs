//! Reading, writing and seeking.

use crate::layout::block_offset;
use crate::raw::{Data, Tx};
use crate::records::{File, TRIM, UNWRITTEN};
use crate::tree::blocks::{Finder, is_written, pieces};
use crate::tree::users::Description;
use crate::{BLOCK_BYTES, Caller, Errno, Handle, MAX_FILE_BYTES, Result, Seek, Volume, mode, open};

/// Longer reads and writes take several transactions.
const STEP_BYTES: usize = 4 << 20;
const BLOCK: usize = BLOCK_BYTES as usize;

impl<'v> Tx<'v> {
    pub fn read_file(&mut self, file: &File, offset: u64, out: &mut [u8]) -> Result<usize> {
        match file.kind() {
            mode::REGULAR => {}
            mode::DIRECTORY => return Err(Errno::ISDIR),
            _ => return Err(Errno::INVAL),
        }
        let left = file.size.min(MAX_FILE_BYTES).saturating_sub(offset);
        let count = left.min(out.len().min(STEP_BYTES) as u64);
        // The bytes of `out` that are yet to be copied, and where they start.
        let (mut finder, mut run, mut source) = (Finder::default(), 0..0, 0);
        for (index, within) in pieces(offset..offset + count) {
            let entry = finder.entry(self, file, index)?;
            let start = block_offset(entry) + within.start as u64;
            if !is_written(entry) || start != source + run.len() as u64 {
                if !run.is_empty() {
                    self.read_data(source, &mut out[run.clone()])?;
                }
                (run.start, source) = (run.end, start);
            }
            run.end += within.len();
            if !is_written(entry) {
                out[run.clone()].fill(0);
                run.start = run.end;
            }
        }
        if !run.is_empty() {
            self.read_data(source, &mut out[run])?;
        }
        Ok(count as usize)
    }

    /// Blocks past the end must be gone, or be a mapping's zeros, before the end moves or is written past.
    #[inline]
    pub fn check_trimmed(&mut self, file: &File) -> Result<()> {
        if file.has(TRIM) && !self.users_of(file.line)?.is_some_and(|it| it.1.is_mapped_and_clear())
        {
            return Err(self.need_tidying(file.node()));
        }
        Ok(())
    }

    pub fn is_mapped(&mut self, file: &File) -> Result<bool> {
        Ok(self.users_of(file.line)?.is_some_and(|(_, users)| users.mappings != 0))
    }

    /// Zeroes the last block from the end of the file up to `until`. A write that was never
    /// committed, or a mapping, may have left anything there.
    pub fn clear_last_block(&mut self, file: &File, until: u64) -> Result<()> {
        if let Some((index, within)) = pieces(file.size..until).next().filter(|it| it.1.start != 0)
        {
            let entry = self.entry(file, index)?;
            if is_written(entry) {
                self.store_data(
                    block_offset(entry) + within.start as u64,
                    Data::Zeros(within.len()),
                );
            }
        }
        Ok(())
    }

    /// Gives the block that is to hold data at `index`, and whether it holds anything at all yet.
    #[inline]
    pub fn block_to_write(
        &mut self,
        file: &mut File,
        index: u64,
        entry: u32,
    ) -> Result<(u32, bool)> {
        match entry {
            0 => Ok((self.add_block(file, index, 0)?, true)),
            _ if is_written(entry) => Ok((entry, false)),
            _ => {
                self.set_entry(file, index, entry & !UNWRITTEN).map(|()| (entry & !UNWRITTEN, true))
            }
        }
    }

    /// Writes as much as there is room for in the batch.
    fn write_file(&mut self, file: &mut File, offset: u64, bytes: &'v [u8]) -> Result<usize> {
        self.check_trimmed(file)?;
        self.clear_last_block(file, offset)?;
        let (mut finder, mut run, mut target) = (Finder::default(), 0..0, 0);
        for (index, within) in pieces(offset..offset + bytes.len() as u64) {
            let entry = finder.entry(self, file, index)?;
            let (block, is_new) = self.block_to_write(file, index, entry)?;
            let start = block_offset(block);
            if is_new {
                self.store_data(start, Data::Zeros(within.start));
                self.store_data(start + within.end as u64, Data::Zeros(BLOCK - within.end));
            }
            if start + within.start as u64 != target + run.len() as u64 {
                self.store_data(target, Data::Bytes(&bytes[run.clone()]));
                (run.start, target) = (run.end, start + within.start as u64);
            }
            run.end += within.len();
            if !self.has_room() {
                break;
            }
        }
        self.store_data(target, Data::Bytes(&bytes[run.clone()]));
        file.size = file.size.max(offset + run.end as u64);
        Ok(run.end)
    }

    #[inline]
    fn move_cursor(&mut self, handle: Handle, mut open: Description, to: u64) -> Result<()> {
        if core::mem::replace(&mut open.cursor, to) == to {
            return Ok(());
        }
        self.put(handle.line(), open)
    }
}

impl Volume {
    /// With no offset it reads at the handle's cursor, and moves it.
    pub fn read(&self, handle: Handle, offset: Option<u64>, out: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        loop {
            let step = self.run(|tx| {
                let open = tx.description(handle)?;
                if !open.reads() {
                    return Err(Errno::BADF);
                }
                let start = offset.map_or(open.cursor, |start| start.saturating_add(done as u64));
                let file = tx.file_at(open.inode)?;
                let count = tx.read_file(&file, start, &mut out[done..])?;
                if offset.is_none() {
                    tx.move_cursor(handle, open, start + count as u64)?;
                }
                Ok(count)
            });
            match step {
                Ok(STEP_BYTES) => done += STEP_BYTES,
                Err(errno) if done == 0 => return Err(errno),
                last => return Ok(done + last.unwrap_or(0)),
            }
        }
    }

    /// With no offset it writes at the handle's cursor, and moves it. It writes less than all only
    /// if it meets an error after some.
    pub fn write(
        &self,
        caller: &Caller<'_>,
        handle: Handle,
        offset: Option<u64>,
        bytes: &[u8],
    ) -> Result<usize> {
        let (mut done, mut step_bytes) = (0, STEP_BYTES);
        let flags = loop {
            let rest = &bytes[done..bytes.len().min(done + step_bytes)];
            let offset = offset.map(|start| start.saturating_add(done as u64));
            match self.run(|tx| write_step(tx, caller, handle, offset, rest)) {
                Ok((count, flags)) if done + count == bytes.len() => {
                    done += count;
                    break flags;
                }
                Ok((count, _)) => done += count,
                Err(Errno::NOSPC) if rest.len() > BLOCK => step_bytes = rest.len().div_ceil(2),
                Err(errno) if done == 0 => return Err(errno),
                Err(_) => break self.opened(handle)?.flags,
            }
        };
        if flags & open::SYNC != 0 {
            self.sync()?;
        }
        Ok(done)
    }

    pub fn seek(&self, handle: Handle, whence: Seek, offset: i64) -> Result<u64> {
        let mut from = offset;
        loop {
            let (to, is_found) = self.run(|tx| {
                let open = tx.description(handle)?;
                if open.flags & open::PATH != 0 {
                    return Err(Errno::BADF);
                }
                let file = tx.file_at(open.inode)?;
                let plus = |base: u64| (base as i64).checked_add(offset).filter(|to| *to >= 0);
                let (to, is_found) = match whence {
                    Seek::Start => (plus(0).ok_or(Errno::INVAL)? as u64, true),
                    Seek::Current => (plus(open.cursor).ok_or(Errno::INVAL)? as u64, true),
                    _ if file.kind() != mode::REGULAR => return Err(Errno::INVAL),
                    Seek::End => (plus(file.size).ok_or(Errno::INVAL)? as u64, true),
                    _ if from == offset && from as u64 >= file.size => return Err(Errno::NXIO),
                    Seek::Data => next_data(tx, &file, from as u64)?,
                    Seek::Hole => next_hole(tx, &file, from as u64)?,
                };
                if is_found {
                    tx.move_cursor(handle, open, to)?;
                }
                Ok((to, is_found))
            })?;
            if is_found {
                return Ok(to);
            }
            from = to as i64;
        }
    }
}

#[inline]
fn write_step<'v>(
    tx: &mut Tx<'v>,
    caller: &Caller<'_>,
    handle: Handle,
    offset: Option<u64>,
    bytes: &'v [u8],
) -> Result<(usize, u32)> {
    let open = tx.description(handle)?;
    let mut file = tx.file_at(open.inode)?;
    if !open.writes() || file.kind() != mode::REGULAR {
        return Err(Errno::BADF);
    }
    if bytes.is_empty() {
        return Ok((0, 0));
    }
    let start =
        if open.flags & open::APPEND != 0 { file.size } else { offset.unwrap_or(open.cursor) };
    let room = MAX_FILE_BYTES.checked_sub(start).filter(|room| *room != 0).ok_or(Errno::FBIG)?;
    let count = tx.write_file(&mut file, start, &bytes[..room.min(bytes.len() as u64) as usize])?;
    file.touch(tx.now_ns()?);
    caller.note_writing(&mut file);
    tx.save(&file)?;
    if offset.is_none() {
        tx.move_cursor(handle, open, start + count as u64)?;
    }
    Ok((count, open.flags))
}

/// Gives an offset, and whether the search ends there or is to go on from there.
fn next_data(tx: &mut Tx<'_>, file: &File, from: u64) -> Result<(u64, bool)> {
    let (end, mut found) = (file.size.div_ceil(BLOCK_BYTES), None);
    let stop = tx.visit_blocks(file, from / BLOCK_BYTES..end, &mut |_, index, entry| {
        found = is_written(entry).then_some(index);
        Ok(found.is_none())
    })?;
    match found {
        Some(index) => Ok((from.max(index * BLOCK_BYTES), true)),
        None if stop < end => Ok((stop * BLOCK_BYTES, false)),
        None => Err(Errno::NXIO),
    }
}

fn next_hole(tx: &mut Tx<'_>, file: &File, from: u64) -> Result<(u64, bool)> {
    let (mut finder, mut at) = (Finder::default(), from);
    while at < file.size && is_written(finder.entry(tx, file, at / BLOCK_BYTES)?) {
        at = (at / BLOCK_BYTES + 1).saturating_mul(BLOCK_BYTES);
        if !tx.has_room() {
            return Ok((at, false));
        }
    }
    Ok((at.min(file.size), true))
}
