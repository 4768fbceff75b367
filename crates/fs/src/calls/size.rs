//! Truncation and `fallocate`.
//!
//! While a file is mapped, its blocks stay its own: what is cut or punched out is zeroed instead.

use crate::layout::block_offset;
use crate::raw::{Area, Data, Tx};
use crate::records::{File, TRIM, UNWRITTEN};
use crate::tree::blocks::{Finder, is_written, pieces};
use crate::tree::{rights::WRITE, users::Users};
use crate::{Allocate, BLOCK_BYTES, Caller, Errno, Handle, MAX_FILE_BYTES, Place, Result};
use crate::{Status, Volume, mode, open};
use core::ops::Range;

const ZEROED_AT_ONCE: u32 = 1024;

impl Tx<'_> {
    pub fn resize(&mut self, caller: &Caller<'_>, file: &mut File, size: u64) -> Result<()> {
        if size > MAX_FILE_BYTES {
            return Err(Errno::FBIG);
        }
        if size > file.size {
            self.check_trimmed(file)?;
            self.clear_last_block(file, size)?;
        } else {
            if let Some((line, users)) = self.users_of(file.line)?.filter(|it| it.1.mappings != 0) {
                let end = if users.is_mapped_and_clear() { 0 } else { users.uncleared[1] };
                self.put(line, Users { uncleared: [size, file.size.max(end)], ..users })?;
            } else if size < file.size {
                self.replace_last_block(file, size)?;
            }
            file.set(TRIM, true);
        }
        file.size = size;
        file.modified_ns = self.now_ns()?;
        file.changed_ns = file.modified_ns;
        caller.note_writing(file);
        self.settle(file)
    }

    /// Zeroing its end in place could outlast a crash that undoes the truncation.
    fn replace_last_block(&mut self, file: &mut File, size: u64) -> Result<()> {
        let (index, kept) = (size / BLOCK_BYTES, size % BLOCK_BYTES);
        let old = self.entry(file, index)?;
        if kept == 0 || !is_written(old) || self.is_full(Area::Blocks) {
            return Ok(());
        }
        let new = self.allocate(Area::Blocks)?;
        self.volume()?.check_data(block_offset(old), BLOCK_BYTES as usize)?;
        self.store_data(block_offset(new), Data::Copy(block_offset(old), kept as usize));
        self.store_data(block_offset(new) + kept, Data::Zeros((BLOCK_BYTES - kept) as usize));
        self.set_entry(file, index, new)?;
        self.free(Area::Blocks, old)
    }

    /// Zeroes what is written of the first of these bytes. Gives where to go on.
    pub fn zero(&mut self, file: &File, bytes: Range<u64>) -> Result<u64> {
        let (blocks, mut count) = (bytes.start / BLOCK_BYTES..bytes.end.div_ceil(BLOCK_BYTES), 0);
        let stop = self.visit_blocks(file, blocks, &mut |tx, index, entry| {
            let within = pieces(bytes.start.max(index * BLOCK_BYTES)..bytes.end).next();
            if let Some((_, within)) = within.filter(|_| is_written(entry)) {
                tx.store_data(block_offset(entry) + within.start as u64, Data::Zeros(within.len()));
            }
            count += 1;
            Ok(count < ZEROED_AT_ONCE)
        })?;
        Ok(stop.saturating_mul(BLOCK_BYTES))
    }

    /// Gives where to go on.
    fn punch(&mut self, file: &mut File, bytes: Range<u64>) -> Result<u64> {
        let whole = bytes.start.div_ceil(BLOCK_BYTES)..bytes.end / BLOCK_BYTES;
        if whole.is_empty() || self.is_mapped(file)? {
            return self.zero(file, bytes);
        }
        if !self.free_blocks(file, whole.clone())? {
            return Ok(bytes.start);
        }
        self.zero(file, bytes.start..whole.start * BLOCK_BYTES)?;
        self.zero(file, whole.end * BLOCK_BYTES..bytes.end).map(|_| bytes.end)
    }

    /// Gives where to go on.
    fn reserve(&mut self, file: &mut File, bytes: Range<u64>) -> Result<u64> {
        let mut finder = Finder::default();
        for (index, _) in pieces(bytes.clone()) {
            if !self.has_room() {
                return Ok(index * BLOCK_BYTES);
            }
            if finder.entry(self, file, index)? == 0 {
                self.add_block(file, index, UNWRITTEN)?;
            }
        }
        Ok(bytes.end)
    }
}

impl Volume {
    pub fn truncate(&self, caller: &Caller<'_>, place: Place<'_>, size: u64) -> Result<Status> {
        self.resize(caller, size, |tx| {
            let file = tx.look_up(caller, place)?;
            match file.kind() {
                mode::REGULAR => caller.may(&file, WRITE).map(|()| file),
                mode::DIRECTORY => Err(Errno::ISDIR),
                _ => Err(Errno::INVAL),
            }
        })
    }

    /// `ftruncate`.
    pub fn set_size(&self, caller: &Caller<'_>, handle: Handle, size: u64) -> Result<Status> {
        self.resize(caller, size, |tx| {
            let open = tx.description(handle)?;
            match tx.file_at(open.inode)? {
                _ if open.flags & open::PATH != 0 => Err(Errno::BADF),
                file if open.writes() && file.kind() == mode::REGULAR => Ok(file),
                _ => Err(Errno::INVAL),
            }
        })
    }

    fn resize(
        &self,
        caller: &Caller<'_>,
        size: u64,
        find: impl Fn(&mut Tx<'_>) -> Result<File>,
    ) -> Result<Status> {
        self.run(|tx| {
            let mut file = find(tx)?;
            tx.resize(caller, &mut file, size).map(|()| file.status())
        })
    }

    /// A large range takes several batches. The size changes in the last.
    pub fn allocate(
        &self,
        caller: &Caller<'_>,
        handle: Handle,
        how: Allocate,
        offset: u64,
        length: u64,
    ) -> Result<()> {
        if length == 0 || offset.max(length) > MAX_FILE_BYTES {
            return Err(Errno::INVAL);
        }
        let find = |tx: &mut Tx<'_>| {
            let open = tx.description(handle)?;
            match tx.file_at(open.inode)? {
                _ if !open.writes() => Err(Errno::BADF),
                file if file.kind() != mode::REGULAR => Err(Errno::NODEV),
                _ if offset + length > MAX_FILE_BYTES => Err(Errno::FBIG),
                file => tx.check_trimmed(&file).map(|()| file),
            }
        };
        if how != Allocate::PunchHole {
            let owned = self.run(find)?.blocks;
            self.expect_blocks((length / BLOCK_BYTES).saturating_sub(owned.into()))?;
        }
        let mut rest = offset..offset + length;
        while !rest.is_empty() {
            rest.start = self.run(|tx| {
                let mut file = find(tx)?;
                let next = match how {
                    Allocate::PunchHole => tx.punch(&mut file, rest.clone())?,
                    _ => tx.reserve(&mut file, rest.clone())?,
                };
                if how == Allocate::Extend && next >= rest.end && rest.end > file.size {
                    tx.clear_last_block(&file, rest.end)?;
                    file.size = rest.end;
                }
                file.touch(tx.now_ns()?);
                caller.note_writing(&mut file);
                tx.save(&file).map(|()| next)
            })?;
        }
        Ok(())
    }
}
