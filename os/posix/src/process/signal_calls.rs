//! The system calls on signals.

use super::Thread;
use super::gate::Argument::Number;
use super::signals::{Action, IGNORE, UNBLOCKABLE, information};
use super::time::{after, nanoseconds};
use crate::board::{Cause, bit};
use crate::errno::*;
use crate::wire::Op;
use core::sync::atomic::Ordering::SeqCst;
use linux_raw_sys::general::*;
use perdure_runtime::kernel::abi::Call as Kernel;
use perdure_runtime::kernel::call;
use syscalls::Sysno as Call;

impl Thread {
    pub(super) fn call_on_signals(
        &mut self,
        call: Call,
        [a, b, c, ..]: [u64; 6],
    ) -> Option<Result<u64>> {
        Some(match call {
            Call::rt_sigaction => self.set_action(a as u32, b, c),
            Call::rt_sigprocmask => self.set_mask(a as u32, b, c),
            Call::rt_sigpending => {
                let pending =
                    self.peer.pending.load(SeqCst) | self.process.seat.pending().load(SeqCst);
                self.put(a, &(pending & self.mask))
            }
            Call::rt_sigsuspend => self.get(a).and_then(|mask| self.pause(mask)),
            Call::pause => self.pause(self.mask),
            Call::rt_sigtimedwait => self.wait_for_signal(a, b, c),
            Call::sigaltstack => self.set_other_stack(a, b),
            Call::kill => self.ask(Op::Kill, &[Number(a), Number(b)]),
            Call::tkill => self.kill_thread(None, a as u32, b as u32),
            Call::tgkill => self.kill_thread(Some(a as u32), b as u32, c as u32),
            _ => return None,
        })
    }

    fn set_action(&self, signal: u32, new: u64, old: u64) -> Result<u64> {
        let new = self.get_any::<Action>(new)?;
        if !(1..=64).contains(&signal) || new.is_some() && bit(signal) & UNBLOCKABLE != 0 {
            return Err(EINVAL);
        }
        let before = {
            let action = &mut self.process.actions.lock()[signal as usize];
            core::mem::replace(action, new.unwrap_or(*action))
        };
        if new.is_some_and(|it| it.ignores(signal)) {
            self.process.seat.pending().fetch_and(!bit(signal), SeqCst);
            self.process.threads.lock().values().for_each(|peer| _ = peer.take(signal));
        }
        if signal == SIGCHLD {
            self.announce_interest_in_children();
        }
        self.put_any(old, &before)
    }

    pub(super) fn announce_interest_in_children(&self) {
        let action = self.process.actions.lock()[SIGCHLD as usize];
        let ignores = action.handler == IGNORE || action.flags & u64::from(SA_NOCLDWAIT) != 0;
        self.process.seat.ignores_children().store(ignores.into(), SeqCst);
    }

    fn set_mask(&mut self, how: u32, new: u64, old: u64) -> Result<u64> {
        let before = self.mask;
        self.mask = !UNBLOCKABLE
            & match (self.get_any::<u64>(new)?, how) {
                (None, _) => before,
                (Some(set), SIG_BLOCK) => before | set,
                (Some(set), SIG_UNBLOCK) => before & !set,
                (Some(set), SIG_SETMASK) => set,
                _ => return Err(EINVAL),
            };
        self.put_any(old, &before)
    }

    /// Until this call has ended, and any handler has been entered.
    pub(super) fn wait_with_mask(&mut self, mask: u64) {
        self.usual_mask = Some(core::mem::replace(&mut self.mask, mask & !UNBLOCKABLE));
    }

    fn pause(&mut self, mask: u64) -> Result<u64> {
        self.wait_with_mask(mask);
        self.until(Kernel::NEVER, |_| Err(NOT_YET)).map_err(|_| EINTR)
    }

    fn wait_for_signal(&mut self, set: u64, out: u64, time: u64) -> Result<u64> {
        let set = self.get::<u64>(set)? & !UNBLOCKABLE;
        let duration_ns = self.get_any(time)?.map_or(Ok(u64::MAX), |it| nanoseconds(it, 1))?;
        let signal = self.until(after(duration_ns), |thread| thread.claim(set).ok_or(NOT_YET));
        let signal = signal.map_err(|errno| if errno == RESTART { EINTR } else { EAGAIN })?;
        self.put_any(out, &information(signal, self.peer.take(signal))).map(|_| signal.into())
    }

    fn set_other_stack(&mut self, new: u64, old: u64) -> Result<u64> {
        let ([base, size], is_on_it) = (self.other_stack, self.is_on_other_stack());
        let state = if size == 0 { SS_DISABLE } else { u32::from(is_on_it) * SS_ONSTACK };
        self.other_stack = match self.get_any::<[u64; 3]>(new)?.map(|it| (it[1] as u32, it)) {
            None => [base, size],
            Some(_) if is_on_it => return Err(EPERM),
            Some((SS_DISABLE, _)) => [0; 2],
            Some((0, [_, _, ..2048])) => return Err(ENOMEM),
            Some((0, [base, _, size])) => [base, size],
            Some(_) => return Err(EINVAL),
        };
        self.put_any(old, &[base, state.into(), size])
    }

    /// For a thread of another process, the signal goes to that process.
    fn kill_thread(&self, pid: Option<u32>, tid: u32, signal: u32) -> Result<u64> {
        let peer = self
            .process
            .threads
            .lock()
            .get(&tid)
            .filter(|_| pid.is_none_or(|it| it == self.process.pid))
            .cloned();
        match peer {
            _ if tid as i32 <= 0 || signal > 64 || pid.is_some_and(|it| it as i32 <= 0) => {
                Err(EINVAL)
            }
            None if pid == Some(self.process.pid) => Err(ESRCH),
            None => self.ask(Op::Kill, &[Number(pid.unwrap_or(tid).into()), Number(signal.into())]),
            Some(_) if signal == 0 => Ok(0),
            Some(peer) => {
                peer.post(
                    signal,
                    Cause { code: SI_TKILL, pid: self.process.pid, status: 0 }.pack(),
                );
                call::interrupt(peer.id).map_or(Err(ESRCH), |()| Ok(0))
            }
        }
    }
}
