//! Serving an upcall, which is a system call, a fault or an interrupt.

use super::signals::die;
use super::{Process, Thread};
use crate::errno::*;
use linux_raw_sys::general::*;
use perdure_runtime::kernel::abi::{Reason, Upcall};
use syscalls::Sysno as Call;

impl Process {
    /// For a fault of the handler's own, which comes of copying the program's memory.
    pub(super) fn serve_own_fault(&self, upcall: &Upcall) {
        match Reason::from_number(upcall.reason) {
            Some(Reason::NoMemory) => die(SIGKILL),
            Some(Reason::NoObject | Reason::NoSpace) => die(SIGBUS),
            reason if self.is_passing(reason, upcall.address) => {}
            _ => die(SIGSEGV),
        }
    }

    /// Whether a fault came only of another thread's changing the view.
    pub(super) fn is_passing(&self, reason: Option<Reason>, address: u64) -> bool {
        let needed = match reason {
            Some(Reason::Unmapped | Reason::MayNotRead) => PROT_READ,
            Some(Reason::MayNotWrite) => PROT_WRITE,
            Some(Reason::MayNotExecute) => PROT_EXEC,
            _ => return false,
        };
        super::memory::is_programs(&(address..address)) && self.check(address, 1, needed).is_ok()
    }
}

impl Thread {
    /// Gives the thread's status if it has ended.
    pub(super) fn serve(&mut self, upcall: &mut Upcall) -> Option<u32> {
        let mut restartable = None;
        if !core::mem::take(&mut self.is_new) {
            self.registers = upcall.registers;
            let r = self.registers;
            let arguments = [r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9];
            match (Reason::from_number(upcall.reason), Call::new(r.rax as usize)) {
                (Some(Reason::Interrupted), _) => {}
                (Some(Reason::ForeignCall), Some(Call::exit)) => return Some(self.end(r.rdi)),
                (Some(Reason::ForeignCall), Some(Call::rt_sigreturn)) => self.return_from_signal(),
                (Some(Reason::ForeignCall), call) => {
                    let result = call.ok_or(ENOSYS).and_then(|call| self.call(call, arguments));
                    if result == Err(ENOSYS) {
                        self.trace(format_args!(
                            "{} ({})",
                            call.map_or("a call", |it| it.name()),
                            r.rax
                        ));
                    }
                    restartable = (result == Err(RESTART)).then_some(r.rax);
                    let result = if result == Err(RESTART) { Err(EINTR) } else { result };
                    self.registers.rax = result.unwrap_or_else(|errno| -i64::from(errno.0) as u64);
                }
                (reason, _) => self.fault(reason, upcall.address),
            }
        }
        self.deliver_signals(restartable);
        upcall.registers = self.registers;
        None
    }
}
