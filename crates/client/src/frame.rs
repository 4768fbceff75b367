//! Messages on a stream socket: two lengths of 32 bits, the message, and a trailer of plain bytes.

use perdure_linux::Unforked;
use perdure_linux::sockets::{self, Until};
use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::BorrowedFd;

const HEAD_BYTES: usize = 8;
const FIRST_READ_BYTES: usize = 1024;

/// Returns once the socket may be ready, or fails.
pub type Wait<'a> = &'a mut dyn FnMut(Until) -> io::Result<()>;

pub fn send(
    socket: &Unforked,
    [message, trailer]: [&[u8]; 2],
    mut descriptors: &[BorrowedFd<'_>],
    wait: Wait<'_>,
) -> io::Result<()> {
    let head = (message.len() as u64 | (trailer.len() as u64) << 32).to_le_bytes();
    let mut parts = [&head[..], message, trailer].map(IoSlice::new);
    let (mut parts, mut left) = (&mut parts[..], HEAD_BYTES + message.len() + trailer.len());
    while left != 0 {
        match sockets::send(socket, parts, descriptors) {
            Ok(count) => {
                IoSlice::advance_slices(&mut parts, count);
                (left, descriptors) = (left - count, &[]);
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => wait(Until::Writable)?,
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// A frame as far as it has come.
#[derive(Default)]
pub struct Frame {
    bytes: Vec<u8>,
    pub descriptors: Vec<Unforked>,
}

impl Frame {
    /// Reads until the lengths are known. Only a client takes descriptors.
    pub fn begin(socket: &Unforked, takes_descriptors: bool, wait: Wait<'_>) -> io::Result<Self> {
        let mut frame = Self::default();
        while frame.bytes.len() < HEAD_BYTES {
            frame.read(socket, FIRST_READ_BYTES, takes_descriptors, wait)?;
        }
        Ok(frame)
    }

    fn lengths(&self) -> (usize, usize) {
        let head = perdure_format::word_at(&self.bytes, 0).unwrap_or(0);
        (head as u32 as usize, (head >> 32) as usize)
    }

    /// What the sender says that it has.
    pub fn length(&self) -> usize {
        self.lengths().0 + self.lengths().1
    }

    /// Memory follows what has come, not what was announced.
    pub fn finish(&mut self, socket: &Unforked, wait: Wait<'_>) -> io::Result<()> {
        let end = HEAD_BYTES + self.length();
        while self.bytes.len() < end {
            self.read(socket, (end - self.bytes.len()).min(256 << 10), false, wait)?;
        }
        // Nobody speaks twice in a row.
        if self.bytes.len() == end { Ok(()) } else { Err(ErrorKind::InvalidData.into()) }
    }

    /// The message and the trailer of a finished frame.
    pub fn parts(&self) -> (&[u8], &[u8]) {
        self.bytes[HEAD_BYTES..].split_at(self.lengths().0)
    }

    fn read(
        &mut self,
        socket: &Unforked,
        most_bytes: usize,
        takes_descriptors: bool,
        wait: Wait<'_>,
    ) -> io::Result<()> {
        let known = self.bytes.len();
        self.bytes.try_reserve(most_bytes)?;
        self.bytes.resize(known + most_bytes, 0);
        let count = loop {
            let received = match takes_descriptors {
                true => sockets::receive_with_descriptors(socket, &mut self.bytes[known..]),
                false => sockets::receive(socket, &mut self.bytes[known..]).map(|it| (it, vec![])),
            };
            match received {
                Ok((0, _)) => return Err(ErrorKind::UnexpectedEof.into()),
                Ok((count, descriptors)) => {
                    self.descriptors.extend(descriptors);
                    break count;
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => wait(Until::Readable)?,
                Err(error) => return Err(error),
            }
        };
        self.bytes.truncate(known + count);
        Ok(())
    }
}
