//! `poll` and `select`.

use super::Thread;
use super::gate::Argument::*;
use super::time::{after, left, nanoseconds};
use crate::errno::*;
use crate::wire::{self, CHUNK_BYTES, Op};
use alloc::{vec, vec::Vec};
use linux_raw_sys::general::{POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLPRI};
use perdure_runtime::kernel::abi::Call as Kernel;
use syscalls::Sysno as Call;

/// What each of `select`'s sets asks for, and what counts as an answer.
const SETS: [(u32, u32); 3] =
    [(POLLIN, POLLIN | POLLHUP | POLLERR), (POLLOUT, POLLOUT | POLLERR), (POLLPRI, POLLPRI)];

impl Thread {
    pub(super) fn call_to_poll(&mut self, call: Call, [a, b, c, d, e, f]: [u64; 6]) -> Result<u64> {
        let (time, unit_ns, mask) = match call {
            Call::ppoll => (c, 1, d),
            Call::select => (e, 1000, 0),
            Call::pselect6 => (e, 1, self.get_any::<u64>(f)?.unwrap_or(0)),
            _ => (0, 1, 0),
        };
        let deadline_ns = match self.get_any(time)? {
            Some(time) => after(nanoseconds(time, unit_ns)?),
            None if call == Call::poll && c as i32 >= 0 => after(u64::from(c as u32) * 1_000_000),
            None => Kernel::NEVER,
        };
        self.get_any(mask)?.inspect(|mask| self.wait_with_mask(*mask));
        let count = match call {
            Call::poll | Call::ppoll if b as u32 as usize > CHUNK_BYTES / 8 => Err(EINVAL),
            Call::poll | Call::ppoll => {
                let wanted = self.bytes(a, b as u32 as usize * 8)?;
                let answers = self.poll(&wanted, deadline_ns, |_, found| found != 0)?;
                self.process.write(a, bytemuck::cast_slice(&answers))?;
                Ok(answers.iter().filter(|it| it[1] >> 16 != 0).count() as u64)
            }
            _ => self.select(a as i32, [b, c, d], deadline_ns),
        };
        // Linux ignores a failure here too.
        let _ = self.put_any(time, &left(deadline_ns, unit_ns));
        count
    }

    /// Each answer is a descriptor, and its events with those that were found above them.
    fn poll(
        &mut self,
        wanted: &[u8],
        deadline_ns: u64,
        counts: impl Fn(u32, u32) -> bool,
    ) -> Result<Vec<[u32; 2]>> {
        let mut answers = Vec::new();
        let waited = self.until(deadline_ns, |thread| {
            answers =
                wire::items(&thread.fetch(Op::Poll, &[Input(wanted), Output(wanted.len())])?.1)
                    .collect();
            answers
                .iter()
                .any(|[_, it]: &[u32; 2]| counts(it & 0xffff, it >> 16))
                .then_some(())
                .ok_or(NOT_YET)
        });
        match waited {
            Ok(()) | Err(ETIMEDOUT) => Ok(answers),
            Err(RESTART) => Err(EINTR),
            Err(errno) => Err(errno),
        }
    }

    fn select(&mut self, count: i32, addresses: [u64; 3], deadline_ns: u64) -> Result<u64> {
        let count = usize::try_from(count).map_err(|_| EINVAL)?.min(CHUNK_BYTES / 8);
        let set = |at| {
            if at == 0 {
                Ok(vec![0; count.div_ceil(8)])
            } else {
                self.bytes(at, count.div_ceil(64) * 8)
            }
        };
        let mut sets = addresses.into_iter().map(set).collect::<Result<Vec<_>>>()?;
        let events = |at: usize| {
            sets.iter()
                .zip(SETS)
                .map(|(set, it)| u32::from(set[at / 8] >> (at % 8) & 1) * it.0)
                .sum()
        };
        let wanted =
            Vec::from_iter((0..count).map(|at| [at as u32, events(at)]).filter(|it| it[1] != 0));
        let is_ready = |(asked, answer): (u32, u32), events: u32, found: u32| {
            events & asked != 0 && found & answer != 0
        };
        let counts = |events, found| {
            found & POLLNVAL != 0 || SETS.iter().any(|set| is_ready(*set, events, found))
        };
        let answers = self.poll(bytemuck::cast_slice(&wanted), deadline_ns, counts)?;
        if answers.iter().any(|it| it[1] >> 16 & POLLNVAL != 0) {
            return Err(EBADF);
        }
        let mut ready = 0;
        for ((set, kind), address) in
            sets.iter_mut().zip(SETS).zip(addresses).filter(|it| it.1 != 0)
        {
            set.fill(0);
            for [at, _] in answers.iter().filter(|[_, it]| is_ready(kind, it & 0xffff, it >> 16)) {
                set[*at as usize / 8] |= 1 << (at % 8);
                ready += 1;
            }
            self.process.write(address, set)?;
        }
        Ok(ready)
    }
}
