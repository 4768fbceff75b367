//! Asking the server.

use super::Thread;
use crate::errno::*;
use crate::wire::{self, ABSENT, CHUNK_BYTES, Op, Reader};
use alloc::{vec, vec::Vec};
use linux_raw_sys::general::PROT_WRITE;
use perdure_runtime::kernel::abi::{Call, Id, PAGE_BYTES};
use perdure_runtime::kernel::{call, clock, gate};

const MAX_PATH_BYTES: usize = 4096;
const POLL_NS: u64 = 2_000_000;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Number(u64),
    /// Bytes of ours for the server, and room of ours for its answer.
    Input(&'a [u8]),
    Output(usize),
    /// The rest are addresses of the program's, with their lengths. A null one is [`ABSENT`].
    Path(u64),
    In(u64, usize),
    Out(u64, usize),
    Both(u64, usize),
}

/// Gives the result, and the byte strings of the reply.
pub fn ask(
    gate: Id,
    op: Op,
    numbers: [u64; 6],
    inputs: [&[u8]; 6],
    room_bytes: usize,
) -> Result<(u64, Vec<u8>)> {
    let mut message = Vec::with_capacity(80 + inputs.iter().map(|it| it.len()).sum::<usize>());
    wire::put(&mut message, &(op as u64));
    wire::put(&mut message, &numbers);
    inputs.iter().for_each(|input| wire::put_list(&mut message, input));
    let reply = gate::enter(gate, &message, 32 + room_bytes).map_err(of_refusal)?;
    match Reader(&reply).take::<i64>() {
        errno @ -4095..0 => Err(Errno(-errno as i32)),
        value => Ok((value as u64, reply)),
    }
}

impl Thread {
    /// It must end within so many bytes.
    pub(super) fn text(&self, address: u64, most_bytes: usize, too_long: Errno) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < most_bytes {
            let (at, mut piece) = (address.wrapping_add(text.len() as u64), [0; 128]);
            let piece = &mut piece[..128.min((PAGE_BYTES - at % PAGE_BYTES) as usize)];
            self.process.read(at, piece)?;
            let end = piece.iter().position(|byte| *byte == 0);
            text.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() && text.len() < most_bytes {
                return Ok(text);
            }
        }
        Err(too_long)
    }

    pub(super) fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.process.read(address, &mut bytes).map(|()| bytes)
    }

    /// Also gives what the server put in an [`Argument::Output`].
    pub(super) fn fetch(&self, op: Op, arguments: &[Argument<'_>]) -> Result<(u64, Vec<u8>)> {
        use Argument::*;
        let (mut numbers, mut copies, mut room_bytes) = ([0; 6], [const { Vec::new() }; 6], 0);
        for ((argument, number), copy) in arguments.iter().zip(&mut numbers).zip(&mut copies) {
            *number = match *argument {
                Number(number) => number,
                Path(0) | In(0, _) | Out(0, _) | Both(0, _) => ABSENT,
                In(_, length) | Both(_, length) if length > CHUNK_BYTES => return Err(EINVAL),
                Input(bytes) => bytes.len() as u64,
                Path(at) => {
                    *copy = self.text(at, MAX_PATH_BYTES, ENAMETOOLONG)?;
                    copy.len() as u64
                }
                Output(length) | In(_, length) | Out(_, length) | Both(_, length) => {
                    length.min(CHUNK_BYTES) as u64
                }
            };
            if let In(at @ 1.., length) | Both(at @ 1.., length) = *argument {
                *copy = self.bytes(at, length)?;
            }
            // What the server gives cannot be given back, so there must be a place for it.
            if let Out(at @ 1.., _) | Both(at @ 1.., _) = *argument {
                self.process.check(at, *number as usize, PROT_WRITE)?;
            }
            room_bytes += if matches!(argument, Output(_) | Out(1.., _) | Both(1.., _)) {
                *number as usize
            } else {
                0
            };
        }
        let input = |at: usize| {
            if let Some(Input(bytes)) = arguments.get(at) { bytes } else { &copies[at][..] }
        };
        let (value, reply) =
            ask(self.process.gate, op, numbers, core::array::from_fn(input), room_bytes)?;
        let (mut reply, mut fetched) = (Reader(&reply[8..]), Vec::new());
        for argument in arguments {
            match (*argument, reply.list()) {
                (Output(_), bytes) => fetched = bytes.into(),
                (Out(at @ 1.., _) | Both(at @ 1.., _), bytes) => self.process.write(at, bytes)?,
                _ => {}
            }
        }
        Ok((value, fetched))
    }

    pub(super) fn ask(&self, op: Op, arguments: &[Argument<'_>]) -> Result<u64> {
        self.fetch(op, arguments).map(|(value, _)| value)
    }

    /// [`ask`](Self::ask), again and again while the server says to wait.
    pub(super) fn insist(&mut self, op: Op, arguments: &[Argument<'_>]) -> Result<u64> {
        self.until(Call::NEVER, |thread| thread.ask(op, arguments))
    }

    /// Tries until the answer is not to wait, a signal comes, or the time is up.
    pub(super) fn until<T>(
        &mut self,
        deadline_ns: u64,
        mut attempt: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            let watch = self.process.seat.watch();
            let next_ns = match attempt(self) {
                Err(NOT_YET) => deadline_ns,
                Err(LATER) => deadline_ns.min(clock::now_ns() + POLL_NS),
                answer => return answer,
            };
            if self.next_signal().is_some() {
                return Err(RESTART);
            } else if clock::now_ns() >= deadline_ns {
                return Err(ETIMEDOUT);
            }
            let _ = call::wait(&[watch], next_ns);
        }
    }
}
