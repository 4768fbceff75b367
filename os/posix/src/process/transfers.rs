//! Reading and writing: between a call's buffers and the server, a chunk at a time.

use super::Thread;
use super::gate::Argument::{self, *};
use crate::errno::*;
use crate::wire::{self, CHUNK_BYTES, Op};
use alloc::vec::Vec;
use linux_raw_sys::general::{PROT_WRITE, SIGPIPE};
use linux_raw_sys::net::{MSG_DONTWAIT, MSG_NOSIGNAL, MSG_WAITALL};
use perdure_runtime::kernel::abi::Call as Kernel;

const MAX_VECTORS: u64 = 1024;

/// The addresses and lengths of a call's buffers.
pub type Vectors = Vec<[u64; 2]>;

/// The parts of the buffers that hold these of their bytes.
fn parts(
    vectors: &[[u64; 2]],
    mut skipped: u64,
    mut wanted: usize,
) -> impl Iterator<Item = (u64, usize)> {
    vectors.iter().filter_map(move |&[address, length]| {
        let (offset, count) =
            (skipped.min(length), length.saturating_sub(skipped).min(wanted as u64));
        (skipped, wanted) = (skipped - offset, wanted - count as usize);
        (count != 0).then_some((address.wrapping_add(offset), count as usize))
    })
}

impl Thread {
    pub(super) fn vectors(&self, address: u64, count: u64) -> Result<Vectors> {
        let bytes = self.bytes(
            address,
            Some(count).filter(|it| *it <= MAX_VECTORS).ok_or(EINVAL)? as usize * 16,
        )?;
        Ok(wire::items(&bytes).collect())
    }

    /// Reads or writes, in as many requests as it takes.
    pub(super) fn transfer(
        &mut self,
        op: Op,
        descriptor: u64,
        vectors: &[[u64; 2]],
        offset: u64,
        flags: u32,
    ) -> Result<u64> {
        let total = vectors
            .iter()
            .try_fold(0i64, |sum, it| sum.checked_add_unsigned(it[1]))
            .ok_or(EINVAL)? as u64;
        let mut done = 0;
        loop {
            let wanted = (total - done).min(CHUNK_BYTES as u64) as usize;
            let is_optional = op == Op::Read && done != 0 && flags & MSG_WAITALL == 0;
            let flags = flags | if is_optional { MSG_DONTWAIT } else { 0 };
            let rest = [offset.saturating_add(done), flags.into(), total].map(Number);
            let parts = Vec::from_iter(parts(vectors, done, wanted));
            let moved = self
                .until(Kernel::NEVER, |thread| thread.transfer_once(op, descriptor, &parts, rest));
            if moved == Err(EPIPE) && flags & MSG_NOSIGNAL == 0 {
                self.raise(SIGPIPE);
            }
            match moved {
                Err(errno) if done == 0 => return Err(errno),
                Ok(count @ 1..)
                    if op == Op::Write || count == wanted as u64 || flags & MSG_WAITALL != 0 =>
                {
                    done += count
                }
                last => return Ok(done + last.unwrap_or(0)),
            }
            if done >= total {
                return Ok(done);
            }
        }
    }

    fn transfer_once(
        &self,
        op: Op,
        descriptor: u64,
        parts: &[(u64, usize)],
        [offset, flags, total]: [Argument<'_>; 3],
    ) -> Result<u64> {
        let length = parts.iter().map(|it| it.1).sum();
        let request = |buffer| self.fetch(op, &[Number(descriptor), buffer, offset, flags, total]);
        match (op, parts) {
            (Op::Write, &[(address @ 1.., _)]) => request(In(address, length)).map(|it| it.0),
            (Op::Read, &[(address @ 1.., _)]) => request(Out(address, length)).map(|it| it.0),
            (Op::Write, _) => {
                let pieces = parts.iter().map(|(address, length)| self.bytes(*address, *length));
                let bytes = pieces.collect::<Result<Vec<_>>>()?.concat();
                self.ask(op, &[Number(descriptor), Input(&bytes), offset, flags, total])
            }
            _ => {
                parts.iter().try_for_each(|(address, length)| {
                    self.process.check(*address, *length, PROT_WRITE)
                })?;
                let (count, bytes) = request(Output(length))?;
                let mut rest = &bytes[..];
                for (address, length) in parts {
                    self.process.write(
                        *address,
                        rest.split_off(..rest.len().min(*length)).unwrap_or_default(),
                    )?;
                }
                Ok(count)
            }
        }
    }
}
