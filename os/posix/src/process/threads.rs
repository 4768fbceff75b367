//! Threads and futexes.

use super::gate::Argument::{Input, Number};
use super::machine::{self, Fpu, Stack};
use super::time::{after, nanoseconds, read_clock};
use super::{Peer, Process, Thread};
use crate::errno::*;
use crate::wire::Op;
use alloc::sync::Arc;
use linux_raw_sys::general::*;
use perdure_runtime::kernel::abi::{Description, Id, Kind, Refusal, Registers, Watch};
use perdure_runtime::kernel::call;

const OF_THREAD: u32 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
const OPTIONAL: u32 = CLONE_SETTLS
    | CLONE_PARENT_SETTID
    | CLONE_CHILD_SETTID
    | CLONE_CHILD_CLEARTID
    | CLONE_SYSVSEM
    | CLONE_DETACHED;

impl Thread {
    pub(super) fn new(
        process: &'static Process,
        tid: u32,
        id: Id,
        registers: Registers,
        mask: u64,
    ) -> Self {
        let peer = Arc::new(Peer::new(id));
        process.threads.lock().insert(tid, peer.clone());
        Self {
            process,
            tid,
            peer,
            registers,
            is_new: true,
            mask,
            usual_mask: None,
            other_stack: [0; 2],
            tid_address: 0,
        }
    }

    pub(super) fn clone(
        &mut self,
        flags: u64,
        stack: u64,
        [for_parent, for_child]: [u64; 2],
        storage: u64,
    ) -> Result<u64> {
        let (flags, signal) = (flags as u32 & !0xff, flags as u32 & 0xff);
        let when = |flag: u32, value: u64| if flags & flag != 0 { value } else { 0 };
        let registers = Registers {
            rax: 0,
            rsp: if stack == 0 { self.registers.rsp } else { stack },
            fs_base: if flags & CLONE_SETTLS != 0 { storage } else { self.registers.fs_base },
            ..self.registers
        };
        let told = [when(CLONE_PARENT_SETTID, for_parent), when(CLONE_CHILD_SETTID, for_child)];
        let cleared = when(CLONE_CHILD_CLEARTID, for_child);
        match flags & !OPTIONAL {
            OF_THREAD => self.start_thread(registers, told, cleared),
            sharing if signal == SIGCHLD && (sharing == 0 || sharing == CLONE_VM | CLONE_VFORK) => {
                let pid = self.fork(registers, sharing != 0, [told[1], cleared])?;
                self.put_any(told[0], &(pid as u32)).map(|_| pid)
            }
            _ => {
                self.trace(format_args!("clone with the flags {flags:#x}"));
                Err(EINVAL)
            }
        }
    }

    fn start_thread(&self, registers: Registers, told: [u64; 2], cleared: u64) -> Result<u64> {
        // With no tie, it is deleted when it ends.
        let id = call::create(Description::of(Kind::Thread)).map_err(|_| EAGAIN)?;
        let tid = self
            .ask(Op::Thread, &[Input(bytemuck::bytes_of(&id))])
            .inspect_err(|_| _ = call::delete(id))?;
        let thread = Self {
            tid_address: cleared,
            ..Self::new(self.process, tid as u32, id, registers, self.mask)
        };
        let told = told.into_iter().try_for_each(|at| self.put_any(at, &(tid as u32)).map(drop));
        let started = told.and_then(|()| {
            self.process.stack_for(id).start(id, thread, Fpu::save()).map_err(|_| EAGAIN)
        });
        started.map(|()| tid).inspect_err(|_| {
            self.forget_thread(tid as u32);
            let _ = call::delete(id);
        })
    }

    fn forget_thread(&self, tid: u32) {
        self.process.threads.lock().remove(&tid);
        let _ = self.ask(Op::Thread, &[Input(&[]), Number(tid.into())]);
    }

    /// Gives the status that the process has if this thread is its last.
    pub(super) fn end(&self, status: u64) -> u32 {
        self.forget_thread(self.tid);
        if self.tid_address != 0 && self.put(self.tid_address, &0u32).is_ok() {
            let _ = self.wake(self.tid_address, 1);
        }
        (status as u32 & 0xff) << 8
    }

    /// A refusal may come of another thread's changing the view, which the lock then keeps still.
    fn wake(&self, address: u64, most: u64) -> Result<u64> {
        let again = |_| {
            let _still = self.process.memory.lock();
            machine::wake(address, most)
        };
        machine::wake(address, most).or_else(again).map_err(of_refusal)
    }

    /// Where Linux would move waiters or pick some by their bits, all are woken, and look again.
    pub(super) fn futex(
        &mut self,
        address: u64,
        operation: u32,
        value: u32,
        time: u64,
        third: u32,
    ) -> Result<u64> {
        let wake = |most: u64| self.wake(address, most);
        let clock =
            if operation & FUTEX_CLOCK_REALTIME != 0 { CLOCK_REALTIME } else { CLOCK_MONOTONIC };
        let since_ns = match operation & !(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME) {
            FUTEX_WAIT => 0,
            FUTEX_WAIT_BITSET => read_clock(clock)?,
            FUTEX_WAKE => return wake(value.max(1).into()),
            FUTEX_WAKE_BITSET if third == FUTEX_BITSET_MATCH_ANY => {
                return wake(value.max(1).into());
            }
            FUTEX_CMP_REQUEUE if self.get::<u32>(address)? != third => return Err(EAGAIN),
            FUTEX_WAKE_BITSET | FUTEX_REQUEUE | FUTEX_CMP_REQUEUE => return wake(u64::MAX),
            _ => return Err(ENOSYS),
        };
        let time = self.get_any(time)?;
        let deadline_ns =
            after(time.map_or(Ok(u64::MAX), |it| {
                nanoseconds(it, 1).map(|it| it.saturating_sub(since_ns))
            })?);
        if self.get::<u32>(address)? != value {
            return Err(EAGAIN);
        }
        while self.next_signal().is_none() {
            match call::wait(&[Watch { address, seen: value.into() }], deadline_ns) {
                Err(Refusal::Interrupted) => {}
                Err(Refusal::TimedOut) => return Err(ETIMEDOUT),
                // Another thread was changing the view.
                Ok(()) | Err(Refusal::BadAddress | Refusal::Busy) => return Ok(0),
                Err(refusal) => return Err(of_refusal(refusal)),
            }
        }
        Err(if time.is_some() { EINTR } else { RESTART })
    }
}

impl Process {
    /// One whose thread has gone, or a new one.
    pub(super) fn stack_for(&self, thread: Id) -> Stack {
        let mut stacks = self.stacks.lock();
        let free =
            stacks.iter().position(|(owner, _)| call::describe(*owner) == Err(Refusal::NotFound));
        let stack = free.map_or_else(Stack::new, |at| stacks.remove(at).1);
        stacks.push((thread, stack.share()));
        stack
    }
}
