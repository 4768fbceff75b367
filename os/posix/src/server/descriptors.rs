//! A process's descriptors, and the calls on those alone.

use super::Request;
use super::open::{Kind, Open};
use crate::errno::*;
use crate::wire::{self, ABSENT};
use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use core::{ops::RangeInclusive, sync::atomic::Ordering::SeqCst};
use linux_raw_sys::general::*;
use perdure_runtime::kernel::stream::CAPACITY;

const CLOSE_RANGE_CLOEXEC: u32 = 4;
const CHANGEABLE: u32 = O_APPEND | O_NONBLOCK | O_NOATIME;

#[derive(Clone)]
pub struct Descriptor {
    pub open: Arc<Open>,
    pub closes_on_exec: bool,
}

#[derive(Clone)]
pub struct Files {
    pub table: BTreeMap<u32, Descriptor>,
    limit: u32,
}

impl Files {
    pub fn new() -> Self {
        Self { table: BTreeMap::new(), limit: 1024 }
    }

    pub fn get(&self, number: u32) -> Result<&Descriptor> {
        self.table.get(&number).ok_or(EBADF)
    }

    pub fn lowest_free(&self, from: u32) -> Result<u32> {
        (from..self.limit).find(|number| !self.table.contains_key(number)).ok_or(EMFILE)
    }

    pub fn add(&mut self, open: Arc<Open>, from: u32, flags: u32) -> Result<u64> {
        let number = self.lowest_free(from)?;
        self.table.insert(number, Descriptor { open, closes_on_exec: flags & O_CLOEXEC != 0 });
        Ok(number.into())
    }

    /// Gives the old one.
    pub fn set_limit(&mut self, limit: u64) -> u64 {
        let new = if limit == ABSENT { self.limit } else { limit.min(65_536) as u32 };
        core::mem::replace(&mut self.limit, new).into()
    }
}

impl Request<'_> {
    /// Their numbers go into an output.
    pub(super) fn add_pair(
        &mut self,
        output: usize,
        [first, second]: [Arc<Open>; 2],
        flags: u32,
    ) -> Result<u64> {
        let files = &self.state.processes[&self.pid].files;
        let one = files.lowest_free(0)?;
        self.give(output, &[one, files.lowest_free(one + 1)?])?;
        self.me().files.add(first, 0, flags).and(self.me().files.add(second, 0, flags)).map(|_| 0)
    }

    pub(super) fn close(&mut self, number: u32) -> Result<u64> {
        let pid = self.pid;
        self.me().close(pid, number).then_some(0).ok_or(EBADF)
    }

    pub(super) fn close_range(&mut self, range: RangeInclusive<u32>, flags: u32) -> Result<u64> {
        if range.is_empty() || flags & !CLOSE_RANGE_CLOEXEC != 0 {
            return Err(EINVAL);
        }
        for number in Vec::from_iter(self.me().files.table.range(range).map(|it| *it.0)) {
            match flags {
                0 => self.close(number),
                _ => self.control(number.into(), F_SETFD.into(), FD_CLOEXEC.into()),
            }?;
        }
        Ok(0)
    }

    pub(super) fn duplicate(
        &mut self,
        old: u64,
        from: u32,
        is_exact: bool,
        flags: u32,
    ) -> Result<u64> {
        let open = self.file(old)?;
        if flags & !O_CLOEXEC != 0 {
            return Err(EINVAL);
        } else if from >= self.me().files.limit {
            return Err(if is_exact { EBADF } else { EINVAL });
        } else if is_exact && from == old as u32 {
            return Ok(from.into());
        } else if is_exact {
            let _ = self.close(from);
        }
        self.me().files.add(open, from, flags)
    }

    /// `fcntl`. With no command, it waits for the other end of a named pipe.
    pub(super) fn control(&mut self, number: u64, command: u64, value: u64) -> Result<u64> {
        let (open, value, seat) = (self.file(number)?, value as u32, self.me().seat);
        let descriptor = self.me().files.table.get_mut(&(number as u32)).ok_or(EBADF)?;
        match (command as u32, &open.kind) {
            (_, Kind::Pipe(ends, _)) if command == ABSENT => ends.await_other(seat),
            _ if command == ABSENT => Ok(0),
            (F_DUPFD, _) => self.duplicate(number, value, false, 0),
            (F_DUPFD_CLOEXEC, _) => self.duplicate(number, value, false, O_CLOEXEC),
            (F_GETFD, _) => Ok(descriptor.closes_on_exec.into()),
            (F_SETFD, _) => Ok((0, descriptor.closes_on_exec = value & FD_CLOEXEC != 0).0),
            (F_GETFL, _) => Ok(open.flags.load(SeqCst).into()),
            (F_SETFL, _) if value & (FASYNC | O_DIRECT) != 0 => Err(EINVAL),
            (F_SETFL, kind) => {
                let flags = open.flags.load(SeqCst) & !CHANGEABLE | value & CHANGEABLE;
                if let Kind::File(handle, ..) = kind {
                    self.server.volume.set_flags(*handle, flags)?;
                }
                open.flags.store(flags, SeqCst);
                Ok(0)
            }
            (F_GETPIPE_SZ, Kind::Pipe(..)) => Ok(CAPACITY as u64),
            (
                command @ (F_GETLK | F_SETLK | F_SETLKW | F_OFD_GETLK | F_OFD_SETLK | F_OFD_SETLKW),
                _,
            ) => self.lock_range(&open, command),
            _ => Err(EINVAL),
        }
    }

    pub(super) fn poll(&mut self) -> Result<u64> {
        let seat = self.me().seat;
        let answer = |[number, events]: [u32; 2]| {
            let wanted = events & 0xffff;
            let asked = wanted | (u32::from(wanted & POLLRDNORM != 0) * POLLIN);
            let found = match self.file(number.into()) {
                _ if (number as i32) < 0 => 0,
                Ok(open) => open.events(asked, seat),
                Err(_) => POLLNVAL,
            };
            let found = found
                | (u32::from(found & POLLIN != 0) * POLLRDNORM)
                | (u32::from(found & POLLOUT != 0) * POLLWRNORM);
            [number, wanted | (found & (wanted | POLLERR | POLLHUP | POLLNVAL)) << 16]
        };
        let answers = Vec::from_iter(wire::items(self.inputs[0]).map(answer));
        self.give_bytes(1, bytemuck::cast_slice(&answers))
    }
}
