//! Clocks, sleep and the alarm.

use super::Thread;
use super::gate::Argument::*;
use crate::errno::*;
use crate::wire::{ABSENT, Op, Reader};
use linux_raw_sys::general::*;
use perdure_runtime::kernel::clock;
use syscalls::Sysno as Call;

const SECOND_NS: u64 = 1_000_000_000;

/// Of a `timespec`, or with a unit of 1,000 a `timeval`.
pub fn nanoseconds([seconds, rest]: [i64; 2], unit_ns: u64) -> Result<u64> {
    if seconds < 0 || rest as u64 >= SECOND_NS / unit_ns {
        return Err(EINVAL);
    }
    Ok((seconds as u64).saturating_mul(SECOND_NS).saturating_add(rest as u64 * unit_ns))
}

fn split(time_ns: u64, unit_ns: u64) -> [u64; 2] {
    [time_ns / SECOND_NS, time_ns % SECOND_NS / unit_ns]
}

pub fn after(duration_ns: u64) -> u64 {
    clock::now_ns().saturating_add(duration_ns)
}

pub fn left(deadline_ns: u64, unit_ns: u64) -> [u64; 2] {
    split(deadline_ns.saturating_sub(clock::now_ns()), unit_ns)
}

pub fn read_clock(which: u32) -> Result<u64> {
    match which {
        CLOCK_REALTIME | CLOCK_REALTIME_COARSE => Ok(clock::wall_clock_ns()),
        CLOCK_MONOTONIC | CLOCK_MONOTONIC_RAW | CLOCK_MONOTONIC_COARSE | CLOCK_BOOTTIME => {
            Ok(clock::now_ns())
        }
        _ => Err(EINVAL),
    }
}

impl Thread {
    pub(super) fn call_on_time(
        &mut self,
        call: Call,
        [a, b, c, d, ..]: [u64; 6],
    ) -> Option<Result<u64>> {
        Some(match call {
            Call::clock_gettime => {
                read_clock(a as u32).and_then(|now_ns| self.put(b, &split(now_ns, 1)))
            }
            Call::clock_getres => read_clock(a as u32).and_then(|_| self.put_any(b, &[0u64, 1])),
            Call::gettimeofday => {
                self.put_any(a, &split(clock::wall_clock_ns(), 1000)).and(self.put_any(b, &0u64))
            }
            Call::time => {
                let seconds = clock::wall_clock_ns() / SECOND_NS;
                self.put_any(a, &seconds).map(|_| seconds)
            }
            Call::nanosleep => self.sleep(CLOCK_MONOTONIC, false, a, b),
            Call::clock_nanosleep => self.sleep(a as u32, b as u32 & TIMER_ABSTIME != 0, c, d),
            Call::alarm => {
                self.alarm([u64::from(a as u32) * SECOND_NS, 0]).map(|it| it[0].div_ceil(SECOND_NS))
            }
            Call::setitimer | Call::getitimer if a as u32 != ITIMER_REAL => Err(EINVAL),
            Call::setitimer => {
                self.get_any(b).and_then(|new| self.timer(Some(new.unwrap_or_default()), c))
            }
            Call::getitimer => self.timer(None, b),
            _ => return None,
        })
    }

    fn sleep(&mut self, which: u32, is_absolute: bool, time: u64, rest: u64) -> Result<u64> {
        let (time_ns, now_ns) = (nanoseconds(self.get(time)?, 1)?, read_clock(which)?);
        let deadline_ns = after(if is_absolute { time_ns.saturating_sub(now_ns) } else { time_ns });
        match self.until(deadline_ns, |_| Err(NOT_YET)) {
            Err(RESTART) if is_absolute => Err(EINTR),
            Err(RESTART) => self.put_any(rest, &left(deadline_ns, 1)).and(Err(EINTR)),
            Ok(()) | Err(_) => Ok(0),
        }
    }

    fn alarm(&self, [after_ns, interval_ns]: [u64; 2]) -> Result<[u64; 2]> {
        Ok(Reader(&self.fetch(Op::Alarm, &[Number(after_ns), Number(interval_ns), Output(16)])?.1)
            .take())
    }

    fn timer(&self, new: Option<[[i64; 2]; 2]>, old: u64) -> Result<u64> {
        let [left_ns, interval_ns] = self.alarm(match new {
            Some([interval, value]) => {
                [nanoseconds(value, 1000)?.min(ABSENT - 1), nanoseconds(interval, 1000)?]
            }
            None => [ABSENT, 0],
        })?;
        self.put_any(old, &[split(interval_ns, 1000), split(left_ns, 1000)])
    }
}
