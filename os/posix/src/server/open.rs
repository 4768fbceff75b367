//! An open file description, of any kind.

use super::pipes::Ends;
use super::sockets::Socket;
use super::store::StoreFile;
use super::{ROOT, Server};
use crate::board::Seat;
use crate::errno::*;
use alloc::{string::String, sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use linux_raw_sys::general::*;
use linux_raw_sys::net::{MSG_DONTWAIT, MSG_NOSIGNAL, MSG_WAITALL};
use perdure_fs::{Allocate, Handle, Node, Seek};
use perdure_runtime::kernel::cpu;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Device {
    Null,
    Zero,
    Full,
    Random,
    /// One of the console's three streams.
    Console(usize),
    Terminal,
}

pub enum Kind {
    /// Anything in the volume, and the kind in its mode.
    File(Handle, Node, u32),
    /// With its node, if it has a name.
    Pipe(Ends, Option<Node>),
    Socket(Socket),
    Device(Device),
    Text(Vec<u8>),
    /// One that is in no volume, by its path.
    Directory(String),
    Store(StoreFile),
}

pub struct Open {
    pub server: &'static Server,
    pub kind: Kind,
    pub flags: AtomicU32,
    /// Of all but the volume's regular files, which keep their own.
    pub cursor: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub offset: Option<u64>,
    pub flags: u32,
    /// How many bytes the whole call moves.
    pub total: u64,
    pub seat: Seat,
}

impl Drop for Open {
    fn drop(&mut self) {
        if let Kind::File(handle, ..) = self.kind {
            let _ = self.server.volume.close(handle);
        }
    }
}

impl Open {
    pub fn new(server: &'static Server, kind: Kind, flags: u32) -> Arc<Self> {
        let flags = (flags & !(O_CLOEXEC | O_CREAT | O_EXCL | O_TRUNC | O_NOCTTY)).into();
        Arc::new(Self { server, kind, flags, cursor: 0.into() })
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags.load(SeqCst) & flag != 0
    }

    pub fn may(&self, writes: bool) -> bool {
        let access = self.flags.load(SeqCst) & (O_ACCMODE | O_PATH);
        access == O_RDWR || access == if writes { O_WRONLY } else { O_RDONLY }
    }

    /// What to say when it would have to wait.
    pub fn or_again<T>(&self, flags: u32, outcome: Result<T>) -> Result<T> {
        let is_hasty = self.has(O_NONBLOCK) || flags & MSG_DONTWAIT != 0;
        outcome.map_err(|errno| if errno == NOT_YET && is_hasty { EAGAIN } else { errno })
    }

    fn check(&self, writes: bool, how: Transfer) -> Result<()> {
        let is_stream = matches!(
            self.kind,
            Kind::Pipe(..) | Kind::Socket(_) | Kind::Device(Device::Console(_) | Device::Terminal)
        );
        match how.offset {
            _ if !self.may(writes) => Err(EBADF),
            _ if how.flags & !(MSG_DONTWAIT | MSG_NOSIGNAL | MSG_WAITALL) != 0 => Err(EOPNOTSUPP),
            Some(_) if is_stream => Err(ESPIPE),
            Some(offset) if offset > i64::MAX as u64 => Err(EINVAL),
            _ => Ok(()),
        }
    }

    fn at_cursor(&self, how: Transfer, act: impl FnOnce(u64) -> Result<usize>) -> Result<usize> {
        let count = act(how.offset.unwrap_or(self.cursor.load(SeqCst)))?;
        self.cursor.fetch_add(if how.offset.is_none() { count as u64 } else { 0 }, SeqCst);
        Ok(count)
    }

    pub fn read(&self, out: &mut [u8], how: Transfer) -> Result<usize> {
        self.check(false, how)?;
        let read = match &self.kind {
            Kind::File(handle, ..) => self.server.volume.read(*handle, how.offset, out),
            Kind::Directory(_) => Err(EISDIR),
            _ if out.is_empty() => Ok(0),
            Kind::Pipe(ends, _) => ends.read(out, how.seat),
            Kind::Socket(socket) => socket.with_ends(|ends| ends.read(out, how.seat)),
            Kind::Device(Device::Null) => Ok(0),
            Kind::Device(Device::Zero | Device::Full) => Ok(out.len()),
            Kind::Device(Device::Random) => {
                out.chunks_mut(8)
                    .for_each(|it| it.copy_from_slice(&cpu::random().to_ne_bytes()[..it.len()]));
                Ok(out.len())
            }
            Kind::Device(_) => self.server.terminal.read(out, how.seat),
            Kind::Text(text) => self.at_cursor(how, |at| {
                let rest = text.get(at as usize..).unwrap_or_default();
                Ok(out.iter_mut().zip(rest).map(|(to, from)| *to = *from).count())
            }),
            Kind::Store(file) => self.at_cursor(how, |at| file.read(at, out)),
        };
        self.or_again(how.flags, read)
    }

    pub fn write(&self, bytes: &[u8], how: Transfer) -> Result<usize> {
        self.check(true, how)?;
        let written = match &self.kind {
            Kind::File(handle, ..) => self.server.volume.write(ROOT, *handle, how.offset, bytes),
            Kind::Socket(socket) => socket.with_ends(|ends| ends.write(bytes, how)),
            _ if bytes.is_empty() => Ok(0),
            Kind::Pipe(ends, _) => ends.write(bytes, how),
            Kind::Device(Device::Full) => Err(ENOSPC),
            Kind::Device(Device::Console(number)) => {
                self.server.terminal.write(*number != 1, bytes, how.seat)
            }
            Kind::Device(Device::Terminal) => {
                self.server.terminal.write(!self.server.terminal.is_typed[1], bytes, how.seat)
            }
            Kind::Device(_) => Ok(bytes.len()),
            Kind::Store(file) => self.at_cursor(how, |at| file.write(at, bytes)),
            Kind::Text(_) | Kind::Directory(_) => Err(EBADF),
        };
        self.or_again(how.flags, written)
    }

    /// Which of `poll`'s events it has. The seat is rung when that may have changed.
    pub fn events(&self, wanted: u32, seat: Seat) -> u32 {
        match &self.kind {
            _ if self.has(O_PATH) => POLLNVAL,
            Kind::Pipe(ends, _) => ends.events(seat),
            Kind::Socket(socket) => socket.events(seat),
            Kind::Device(Device::Console(_) | Device::Terminal) => self
                .server
                .terminal
                .events(if self.may(false) { wanted } else { wanted & !POLLIN }, seat),
            _ => POLLIN | POLLOUT,
        }
    }

    pub fn seek(&self, offset: i64, whence: u32) -> Result<u64> {
        let end = match &self.kind {
            Kind::File(handle, _, S_IFREG) => {
                let ways = [Seek::Start, Seek::Current, Seek::End, Seek::Data, Seek::Hole];
                return self.server.volume.seek(
                    *handle,
                    *ways.get(whence as usize).ok_or(EINVAL)?,
                    offset,
                );
            }
            Kind::Pipe(..)
            | Kind::Socket(_)
            | Kind::Device(Device::Console(_) | Device::Terminal) => return Err(ESPIPE),
            Kind::Device(_) => return Ok(0),
            Kind::Store(file) => file.describe()?.length,
            Kind::Text(text) => text.len() as u64,
            Kind::File(..) | Kind::Directory(_) => 0,
        };
        let base = *[0, self.cursor.load(SeqCst), end].get(whence as usize).ok_or(EINVAL)?;
        let target =
            base.checked_add_signed(offset).filter(|it| *it <= i64::MAX as u64).ok_or(EINVAL)?;
        self.cursor.store(target, SeqCst);
        Ok(target)
    }

    pub fn sync(&self) -> Result<u64> {
        match self.kind {
            Kind::File(handle, ..) => self.server.volume.sync_file(handle).map(|()| 0),
            Kind::Store(_) | Kind::Directory(_) => Ok(0),
            _ => Err(EINVAL),
        }
    }

    pub fn allocate(&self, mode: u32, offset: u64, length: u64) -> Result<u64> {
        let how = match mode {
            0 => Allocate::Extend,
            FALLOC_FL_KEEP_SIZE => Allocate::KeepSize,
            _ if mode == FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE => Allocate::PunchHole,
            _ => return Err(EOPNOTSUPP),
        };
        match &self.kind {
            _ if !self.may(true) => Err(EBADF),
            Kind::File(handle, ..) => {
                self.server.volume.allocate(ROOT, *handle, how, offset, length)
            }
            Kind::Store(file) if mode == 0 => {
                file.fill(offset..offset.checked_add(length).ok_or(EFBIG)?)
            }
            Kind::Store(_) => Err(EOPNOTSUPP),
            _ => Err(ESPIPE),
        }
        .map(|()| 0)
    }
}
