//! `mmap` and its kin.

use super::Thread;
use super::gate::Argument::{Number, Output};
use super::memory::{Loan, Memory, Region, Shape, is_programs};
use crate::errno::*;
use crate::wire::{self, ABSENT, CHUNK_BYTES, Op, Piece};
use alloc::{sync::Arc, vec, vec::Vec};
use core::ops::Range;
use linux_raw_sys::general::*;
use perdure_runtime::kernel::abi::{Id, PAGE_BYTES, view};
use perdure_runtime::kernel::call;

const ALL_RIGHTS: u32 = PROT_READ | PROT_WRITE | PROT_EXEC;

fn whole_pages(length: u64) -> Result<u64> {
    if length > view::END { Err(ENOMEM) } else { Ok(length.next_multiple_of(PAGE_BYTES)) }
}

fn pages(address: u64, length: u64) -> Result<Range<u64>> {
    let end = address.checked_add(whole_pages(length)?).ok_or(ENOMEM)?;
    if address.is_multiple_of(PAGE_BYTES) { Ok(address..end) } else { Err(EINVAL) }
}

/// Zeros are left as holes.
fn store(object: Id, offset: u64, bytes: &[u8]) -> Result<()> {
    if bytes.iter().all(|byte| *byte == 0) {
        Ok(())
    } else {
        call::write(object, offset, bytes).map_err(of_refusal)
    }
}

impl Memory {
    /// The range, if all of it is mapped.
    fn mapped(&self, address: u64, length: u64) -> Result<Range<u64>> {
        let range = pages(address, length)?;
        self.allows(range.start, range.end - range.start, 0).then_some(range).ok_or(ENOMEM)
    }

    fn reshape(&mut self, range: Range<u64>, change: impl Fn(&mut Shape)) -> Result<u64> {
        self.expect(0)?;
        for mut region in self.take(range.clone()) {
            change(&mut region.shape);
            self.add(region);
        }
        self.publish(range);
        Ok(0)
    }
}

impl Thread {
    pub(super) fn set_break(&self, wanted: u64) -> u64 {
        let mut memory = self.process.memory.lock();
        let old = memory.heap.end.next_multiple_of(PAGE_BYTES);
        match whole_pages(wanted) {
            Ok(new) if wanted >= memory.heap.start && new <= old => memory.replace(new..old, None),
            Ok(new) if new > old && memory.is_free(old..new) && memory.expect(1).is_ok() => {
                let shape = Shape::private(PROT_READ | PROT_WRITE);
                memory.replace(old..new, [Region { range: old..new, shape, loan: None }])
            }
            _ => return memory.heap.end,
        }
        memory.heap.end = wanted;
        wanted
    }

    pub(super) fn map(
        &self,
        [hint, length, protection, flags, descriptor, offset]: [u64; 6],
    ) -> Result<u64> {
        let (length, protection, flags) = (whole_pages(length)?, protection as u32, flags as u32);
        if length == 0
            || flags & 3 == 0
            || protection & !ALL_RIGHTS != 0
            || !offset.is_multiple_of(PAGE_BYTES)
        {
            return Err(EINVAL);
        } else if flags & (MAP_HUGETLB | MAP_GROWSDOWN | MAP_32BIT) != 0 {
            return Err(ENOMEM);
        }
        let (is_shared, is_file) = (flags & MAP_SHARED != 0, flags & MAP_ANONYMOUS == 0);
        let descriptor = if is_file { u64::from(descriptor as u32) } else { ABSENT };
        let is_written = protection & PROT_WRITE != 0;
        let lend = || {
            let numbers =
                [descriptor, offset, length, is_shared.into(), is_written.into()].map(Number);
            let (number, pieces) =
                self.fetch(Op::Lend, &[&numbers[..], &[Output(CHUNK_BYTES)]].concat())?;
            Ok((
                Arc::new(Loan { gate: self.process.gate, number }),
                Vec::from_iter(wire::items::<Piece>(&pieces)),
            ))
        };
        let (loan, pieces) =
            (is_shared || is_file).then(lend).transpose().map_err(|it: Errno| it)?.unzip();

        let mut memory = self.process.memory.lock();
        let wanted = pages(hint, length);
        let start = match wanted.clone().map(|it| (is_programs(&it), memory.is_free(it))) {
            Ok((_, true)) => hint,
            Ok((true, _)) if flags & MAP_FIXED_NOREPLACE != 0 => return Err(EEXIST),
            Ok((true, _)) if flags & MAP_FIXED != 0 => hint,
            _ if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 => return wanted.and(Err(ENOMEM)),
            _ => memory.find_room(length)?,
        };
        let whole =
            Region { range: start..start + length, shape: Shape::private(protection), loan };
        let pieces = pieces.unwrap_or_default();
        memory.expect(pieces.len() + 1)?;
        if !memory.has_entries_for(length) {
            return Err(ENOMEM);
        }
        let shared = |piece: &Piece| {
            let (at, may_write) = (start + piece.start, piece.may_write as u8);
            let can_grow = (is_file && piece.length > length).into();
            let (object, shift) = (piece.object, piece.offset.wrapping_sub(at));
            let shape = Shape { object, shift, is_shared: 1, may_write, can_grow, ..whole.shape };
            Region { range: at..(at + piece.length).min(whole.range.end), shape, ..whole.clone() }
        };
        let regions =
            if is_shared { pieces.iter().map(shared).collect() } else { vec![whole.clone()] };
        memory.replace(whole.range.clone(), regions);
        let object = memory.object;
        drop(memory);
        if is_file && !is_shared {
            self.copy_file(descriptor, offset, object, whole.range)
                .inspect_err(|_| _ = self.unmap(start, length))?;
        }
        Ok(start)
    }

    fn copy_file(&self, descriptor: u64, offset: u64, object: Id, range: Range<u64>) -> Result<()> {
        for at in range.clone().step_by(CHUNK_BYTES) {
            let room = Output(CHUNK_BYTES.min((range.end - at) as usize));
            let bytes = self
                .fetch(Op::Read, &[Number(descriptor), room, Number(offset + at - range.start)])?
                .1;
            store(object, at, &bytes)?;
            if bytes.len() < CHUNK_BYTES {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn unmap(&self, address: u64, length: u64) -> Result<u64> {
        let range = pages(address, length).ok().filter(|it| !it.is_empty()).ok_or(EINVAL)?;
        let mut memory = self.process.memory.lock();
        let clipped = |it: &Region| it.range.start.max(range.start)..it.range.end.min(range.end);
        let splits = |it: &Region| it.range.start < range.start && range.end < it.range.end;
        if memory.overlapping(range.clone()).any(splits) {
            memory.expect(0)?;
        }
        let parts = Vec::from_iter(memory.overlapping(range.clone()).map(clipped));
        parts.into_iter().for_each(|part| memory.replace(part, None));
        Ok(0)
    }

    pub(super) fn protect(&self, address: u64, length: u64, protection: u32) -> Result<u64> {
        let mut memory = self.process.memory.lock();
        let range = memory.mapped(address, length)?;
        if protection & !ALL_RIGHTS != 0 {
            Err(EINVAL)
        } else if range.is_empty() {
            Ok(0)
        } else if protection & PROT_WRITE != 0
            && memory.overlapping(range.clone()).any(|it| it.shape.may_write == 0)
        {
            Err(EACCES)
        } else if !memory.has_entries_for(length) {
            Err(ENOMEM)
        } else {
            memory.reshape(range, |shape| shape.protection = protection)
        }
    }

    pub(super) fn remap(
        &self,
        address: u64,
        length: u64,
        new_length: u64,
        flags: u32,
    ) -> Result<u64> {
        let (old, new_length) =
            (pages(address, length)?, pages(address, new_length)?.end - address);
        if flags & !MREMAP_MAYMOVE != 0 || old.is_empty() || new_length == 0 {
            return Err(EINVAL);
        } else if address + new_length < old.end {
            return self
                .unmap(address + new_length, old.end - address - new_length)
                .map(|_| address);
        }
        let mut memory = self.process.memory.lock();
        let is_whole = |it: &&Region| it.range.start <= address && old.end <= it.range.end;
        let region =
            memory.overlapping(old.clone()).next().filter(is_whole).cloned().ok_or(EFAULT)?;
        let (added, mut shape) = (old.end..address + new_length, region.shape);
        if added.is_empty() {
            return Ok(address);
        } else if shape.can_grow == 0
            || shape.is_shared == 0 && region.loan.is_some()
            || !memory.has_entries_for(new_length)
        {
            return Err(ENOMEM);
        }
        memory.expect(1)?;
        if memory.is_free(added.clone()) {
            memory.replace(added.clone(), [Region { range: added, ..region }]);
            return Ok(address);
        } else if flags == 0 {
            return Err(ENOMEM);
        }
        let (start, object) = (memory.find_room(new_length)?, memory.object);
        if shape.is_shared == 1 {
            shape.shift = shape.shift.wrapping_add(address).wrapping_sub(start);
        } else {
            let mut bytes = vec![0; CHUNK_BYTES];
            let moved = old.clone().step_by(CHUNK_BYTES).try_for_each(|at| {
                let bytes = &mut bytes[..CHUNK_BYTES.min((old.end - at) as usize)];
                call::read(object, at, bytes).map_err(of_refusal)?;
                store(object, at - address + start, bytes)
            });
            moved.inspect_err(|_| _ = call::discard(object, start, new_length))?;
        }
        memory.replace(
            start..start + new_length,
            [Region { range: start..start + new_length, shape, ..region }],
        );
        memory.replace(old, None);
        Ok(start)
    }

    pub(super) fn advise(&self, address: u64, length: u64, advice: u32) -> Result<u64> {
        let mut memory = self.process.memory.lock();
        let range = memory.mapped(address, length)?;
        let private = || memory.overlapping(range.clone()).filter(|it| it.shape.is_shared == 0);
        match advice {
            _ if range.is_empty() => Ok(0),
            MADV_NORMAL | MADV_RANDOM | MADV_SEQUENTIAL | MADV_WILLNEED | MADV_FREE
            | MADV_DONTDUMP | MADV_DODUMP => Ok(0),
            // A private copy of a file would have to be read again.
            MADV_DONTNEED if private().all(|it| it.loan.is_none()) => private()
                .map(|it| it.range.start.max(range.start)..it.range.end.min(range.end))
                .try_for_each(|part| {
                    call::discard(memory.object, part.start, part.end - part.start)
                })
                .map_or_else(|refusal| Err(of_refusal(refusal)), |()| Ok(0)),
            MADV_DONTFORK | MADV_DOFORK => {
                memory.reshape(range, |it| it.is_forked = (advice == MADV_DOFORK).into())
            }
            _ => Err(EINVAL),
        }
    }

    pub(super) fn sync_mapping(&self, address: u64, length: u64) -> Result<u64> {
        let memory = self.process.memory.lock();
        let shared = memory
            .overlapping(memory.mapped(address, length)?)
            .filter(|it| it.shape.is_shared == 1);
        let mut loans = Vec::from_iter(shared.filter_map(|it| Some(it.loan.as_ref()?.number)));
        loans.dedup();
        loans.into_iter().try_fold(0, |_, loan| self.ask(Op::SyncLoan, &[Number(loan)]))
    }
}
