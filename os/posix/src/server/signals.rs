//! Sending signals. Whether one is blocked or handled is known only to its process.

use super::{Request, State};
use crate::board::{Cause, STOPPING, bit};
use crate::errno::*;
use crate::wire::ABSENT;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::SeqCst;
use linux_raw_sys::general::*;
use perdure_runtime::kernel::{call, clock};

const CONTINUED: u32 = 0xffff;
const LEAST_INTERVAL_NS: u64 = 1_000_000;

impl State {
    pub(super) fn signal(&mut self, pid: u32, signal: u32, cause: Cause) {
        let Some(process) = self.processes.get_mut(&pid).filter(|it| it.control.is_some()) else {
            return;
        };
        let seat = process.seat;
        if signal == SIGKILL {
            process.is_killed = true;
            let _ = call::end(process.id, SIGKILL);
            return;
        }
        let undone = if signal == SIGCONT {
            STOPPING
        } else {
            u64::from(bit(signal) & STOPPING != 0) * bit(SIGCONT)
        };
        seat.pending().fetch_and(!undone, SeqCst);
        seat.cause(signal).store(cause.pack(), SeqCst);
        seat.pending().fetch_or(bit(signal), SeqCst);
        let goes_on = signal == SIGCONT && seat.is_stopped().swap(0, SeqCst) != 0;
        self.rouse(pid);
        if goes_on {
            self.tell_parent(pid, CONTINUED);
        }
    }

    fn rouse(&self, pid: u32) {
        self.processes[&pid].seat.ring();
        self.processes[&pid].threads.values().for_each(|thread| _ = call::interrupt(*thread));
    }

    pub(super) fn signal_all(
        &mut self,
        signal: u32,
        cause: Cause,
        is_meant: impl Fn(u32, u32) -> bool,
    ) -> Result<u64> {
        let meant = Vec::from_iter(
            self.processes.iter().filter(|(pid, it)| is_meant(**pid, it.group)).map(|it| *it.0),
        );
        meant.iter().filter(|_| signal != 0).for_each(|pid| self.signal(*pid, signal, cause));
        if meant.is_empty() { Err(ESRCH) } else { Ok(0) }
    }

    /// Sends those that are due, and gives the time of the next.
    pub(super) fn sound_alarms(&mut self) -> u64 {
        let (now_ns, mut due) = (clock::now_ns(), Vec::new());
        for (pid, process) in &mut self.processes {
            if let Some((_, interval_ns)) = process.alarm.take_if(|it| it.0 <= now_ns) {
                process.alarm = (interval_ns != 0).then(|| {
                    (now_ns.saturating_add(interval_ns.max(LEAST_INTERVAL_NS)), interval_ns)
                });
                due.push(*pid);
            }
        }
        due.into_iter().for_each(|pid| {
            self.signal(pid, SIGALRM, Cause { code: SI_KERNEL as i32, ..Cause::default() })
        });
        self.processes.values().filter_map(|it| it.alarm).map(|it| it.0).min().unwrap_or(u64::MAX)
    }
}

impl Request<'_> {
    pub(super) fn kill(&mut self, target: i32, signal: u32) -> Result<u64> {
        let (own, own_group) = (self.pid, self.me().group);
        let is_meant = |pid, group| match target {
            1.. => pid == target as u32,
            0 => group == own_group,
            -1 => pid != own,
            _ => group == target.unsigned_abs(),
        };
        if signal > 64 {
            Err(EINVAL)
        } else {
            self.state.signal_all(signal, Cause { pid: own, ..Cause::default() }, is_meant)
        }
    }

    pub(super) fn stop(&mut self, signal: u32) -> Result<u64> {
        // A `SIGCONT` that came after the signal was taken has undone it.
        let seat = self.me().seat;
        if seat.pending().load(SeqCst) & bit(SIGCONT) == 0 {
            seat.is_stopped().store(1, SeqCst);
            self.state.rouse(self.pid);
            self.state.tell_parent(self.pid, (signal & 0x3f) << 8 | 0x7f);
        }
        Ok(0)
    }

    pub(super) fn set_alarm(&mut self, after_ns: u64, interval_ns: u64) -> Result<u64> {
        let (now_ns, old) = (clock::now_ns(), self.me().alarm);
        if after_ns != ABSENT {
            self.me().alarm =
                (after_ns != 0).then(|| (now_ns.saturating_add(after_ns), interval_ns));
            self.server.seat(0).ring();
        }
        self.give(
            2,
            &old.map_or([0; 2], |(due_ns, interval_ns)| {
                [due_ns.saturating_sub(now_ns).max(1000), interval_ns]
            }),
        )
    }
}
