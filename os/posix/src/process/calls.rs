//! The system calls on memory and processes, and the way to all the others.

use super::gate::Argument::*;
use super::memory::STACK_BYTES;
use super::{Process, Thread};
use crate::errno::*;
use crate::wire::{ABSENT, Op};
use alloc::{format, vec::Vec};
use linux_raw_sys::general::*;
use perdure_runtime::kernel::abi::{Id, view};
use perdure_runtime::kernel::{call, cpu};
use syscalls::Sysno as Call;

const ARCH_SET_FS: u64 = 0x1002;
const ARCH_GET_FS: u64 = 0x1003;
const PR_SET_NAME: u64 = 15;
const PR_GET_NAME: u64 = 16;
const MAX_FILES: u64 = 65_536;

impl Thread {
    pub(super) fn call(
        &mut self,
        call: Call,
        arguments @ [a, b, c, d, e, f]: [u64; 6],
    ) -> Result<u64> {
        let is_root = |ids: &[u64]| {
            ids.iter().all(|id| matches!(*id as i32, 0 | -1)).then_some(0).ok_or(EPERM)
        };
        match call {
            Call::brk => Ok(self.set_break(a)),
            Call::mmap => self.map(arguments),
            Call::munmap => self.unmap(a, b),
            Call::mprotect => self.protect(a, b, c as u32),
            Call::mremap => self.remap(a, b, c, d as u32),
            Call::madvise => self.advise(a, b, c as u32),
            Call::msync => self.sync_mapping(a, b),

            Call::clone => self.clone(a, b, [c, d], e),
            Call::fork => self.clone(SIGCHLD.into(), 0, [0; 2], 0),
            Call::vfork => self.clone((CLONE_VM | CLONE_VFORK | SIGCHLD).into(), 0, [0; 2], 0),
            Call::execve => self.exec(AT_FDCWD as u64, a, [b, c], 0),
            Call::execveat => self.exec(a, b, [c, d], e),
            Call::exit_group => {
                call::end(Id::NONE, (a as u32 & 0xff) << 8).map_or(Err(EIO), |()| Ok(0))
            }
            Call::wait4 => self.wait_for_child(a as i32, b, c as u32, d),
            Call::waitid => self.wait_by_kind(a, b, c, d as u32),
            Call::futex => self.futex(a, b as u32, c as u32, d, f as u32),
            Call::set_tid_address => Ok((self.tid.into(), self.tid_address = a).0),
            Call::arch_prctl if a == ARCH_SET_FS && b >= view::END => Err(EPERM),
            Call::arch_prctl if a == ARCH_SET_FS => Ok((0, self.registers.fs_base = b).0),
            Call::arch_prctl if a == ARCH_GET_FS => self.put(b, &self.registers.fs_base),
            Call::prctl if a == PR_SET_NAME => {
                self.text(b, 4096, EINVAL).map(|name| self.process.rename(&name))
            }
            Call::prctl if a == PR_GET_NAME => self.put(b, &{ *self.process.name.lock() }),
            Call::arch_prctl | Call::prctl => Err(EINVAL),
            Call::sched_yield => Ok((0, call::yield_now()).0),
            Call::sched_getaffinity if b < 8 => Err(EINVAL),
            Call::sched_getaffinity => {
                self.put(c, &(u64::MAX >> (64 - call::identify().cpus))).map(|_| 8)
            }
            Call::getcpu => {
                let me = call::identify();
                self.put_any(a, &(me.cpu as u32)).and(self.put_any(b, &(me.node as u32)))
            }

            Call::getpid => Ok(self.process.pid.into()),
            Call::gettid => Ok(self.tid.into()),
            Call::getppid => self.ask(Op::Parent, &[]),
            Call::getpgrp => self.ask(Op::Group, &[]),
            Call::getpgid => self.ask(Op::Group, &[Number(a)]),
            Call::setpgid => self.ask(Op::SetGroup, &[Number(a), Number(b)]),
            Call::getsid => self.ask(Op::Session, &[Number(a)]),
            Call::setsid => self.ask(Op::NewSession, &[]),
            Call::getuid | Call::geteuid | Call::getgid | Call::getegid | Call::getgroups => Ok(0),
            Call::getresuid | Call::getresgid => {
                [a, b, c].into_iter().try_fold(0, |_, at| self.put(at, &0u32))
            }
            Call::setuid | Call::setgid => is_root(&[a]),
            Call::setreuid | Call::setregid => is_root(&[a, b]),
            Call::setresuid | Call::setresgid => is_root(&[a, b, c]),
            Call::prlimit64 if ![0, self.process.pid].contains(&(a as u32)) => Err(EPERM),
            Call::prlimit64 => self.limit(b as u32, c, d),
            Call::getrlimit => self.limit(a as u32, 0, b),
            Call::setrlimit => self.limit(a as u32, b, 0),
            Call::uname => {
                let names = ["Linux", "perdure", "6.1.0-perdure", "Perdure", "x86_64", "(none)"];
                let padded =
                    names.iter().flat_map(|it| it.bytes().chain(core::iter::repeat(0)).take(65));
                self.process.write(a, &Vec::from_iter(padded)).map(|()| 0)
            }
            Call::sysinfo => self.ask(Op::SystemInformation, &[Out(a, 112)]),
            Call::getrandom => {
                let bytes = core::iter::repeat_with(cpu::random).flat_map(u64::to_ne_bytes);
                let bytes = Vec::from_iter(bytes.take(b.min(1 << 20) as usize));
                self.process.write(a, &bytes).map(|()| bytes.len() as u64)
            }
            // Bash prints the times unchecked, so the refusal leaves zeros there.
            _ if call.name() == "getrusage" => self.put(b, &[[0u64; 2]; 9]).and(Err(ENOSYS)),
            _ => (self.call_on_signals(call, arguments))
                .or_else(|| self.call_on_time(call, arguments))
                .or_else(|| self.call_on_sockets(call, arguments))
                .unwrap_or_else(|| self.call_on_files(call, arguments)),
        }
    }

    pub(super) fn trace(&self, what: core::fmt::Arguments<'_>) {
        if self.process.traces {
            let _ = self.ask(Op::Trace, &[Input(format!("{what}").as_bytes())]);
        }
    }

    /// Only the limit on descriptors can be changed, since no other would be enforced.
    fn limit(&self, resource: u32, new: u64, old: u64) -> Result<u64> {
        let new = self.get_any::<[u64; 2]>(new)?;
        let limits = match resource {
            RLIMIT_NOFILE if new.is_some_and(|[soft, hard]| soft > hard) => return Err(EINVAL),
            RLIMIT_NOFILE if new.is_some_and(|[_, hard]| hard > MAX_FILES) => return Err(EPERM),
            RLIMIT_NOFILE => {
                [self.ask(Op::FileLimit, &[Number(new.map_or(ABSENT, |it| it[0]))])?, MAX_FILES]
            }
            RLIMIT_STACK => [STACK_BYTES; 2],
            RLIMIT_CORE => [0; 2],
            RLIM_NLIMITS.. => return Err(EINVAL),
            _ => [u64::MAX; 2],
        };
        if resource != RLIMIT_NOFILE && new.is_some_and(|new| new != limits) {
            return Err(EPERM);
        }
        self.put_any(old, &limits)
    }
}

impl Process {
    pub(super) fn rename(&self, name: &[u8]) -> u64 {
        *self.name.lock() =
            core::array::from_fn(|at| name.get(at).copied().filter(|_| at < 15).unwrap_or(0));
        0
    }
}
