//! Running one thread: its traps, its upcalls, and its end.

use super::thread::{Activity, Domain, Thread};
use super::{process, scheduler};
use crate::arch::{self, Trap};
use crate::memory::Account;
use crate::object::{self, Chore, Object};
use crate::space::{self, Space};
use crate::{Result, calls};
use alloc::{sync::Arc, vec, vec::Vec};
use bytemuck::Pod;
use core::sync::atomic::Ordering::SeqCst;
use perdure_abi::{Call, Control, MAX_TRANSFER_BYTES, Reason, Refusal, Registers, Upcall};

/// What compiled code may use below its stack pointer.
const RED_ZONE_BYTES: u64 = 128;

/// What a thread does after a trap.
pub enum Next {
    /// It goes on, with this as its call's value.
    Return(u64),
    /// It goes on, with its registers as they are.
    Continue,
    Yield,
    /// Whoever wakes it puts it in a queue.
    Sleep,
    End(Control),
}

/// The thread that is on this processor.
pub struct Running<'t> {
    pub thread: &'t Arc<Thread>,
    pub activity: &'t mut Activity,
    /// Whether the processor's registers are still another's.
    pub(super) is_switch: bool,
}

impl Running<'_> {
    pub(super) fn run(thread: &Arc<Thread>, current: &mut Option<Arc<Space>>) -> Next {
        let mut slot = thread.activity.lock();
        let activity = slot.as_mut().expect("a thread that has ended is in no queue");
        activity.domain.fpu.restore();
        let next = Running { thread, activity, is_switch: true }.take_turn(current);
        let Next::End(control) = next else {
            activity.domain.fpu.save();
            return next;
        };
        space::activate(current, None);
        *slot = None;
        drop(slot);
        let finished = thread.process.leave(thread, Some(control));
        object::settle(finished.into_iter().chain([Chore::Finish(thread.object.clone(), control)]));
        next
    }

    fn take_turn(&mut self, current: &mut Option<Arc<Space>>) -> Next {
        self.finish_wait();
        let mut slice_end_ns = arch::now_ns() + scheduler::SLICE_NS;
        loop {
            let deadline_ns = scheduler::attend();
            if arch::now_ns() >= slice_end_ns {
                if scheduler::has_others() {
                    return Next::Yield;
                }
                slice_end_ns = arch::now_ns() + scheduler::SLICE_NS;
            }
            space::activate(current, Some(&self.activity.domain.space));
            // Waiting for a lock can use up an interrupt, so there is none from here to user mode.
            let next = self.heed_flags().unwrap_or_else(|| {
                space::answer_shootdown();
                arch::set_alarm(deadline_ns.min(slice_end_ns));
                let is_switch = core::mem::take(&mut self.is_switch);
                let trap = arch::run_user(&mut self.activity.domain.registers, is_switch);
                self.serve(trap)
            });
            match next {
                Next::Return(value) => self.answer(Ok(value)),
                Next::Continue => {}
                _ => return next,
            }
        }
    }

    /// Inside a gate a thread is left to finish, or the service would be left half done.
    fn heed_flags(&mut self) -> Option<Next> {
        let Activity { domain, callers, .. } = &*self.activity;
        if domain.process.is_ending() && !callers.is_empty() {
            Some(self.leave_gate(Err(Refusal::Ended)))
        } else if !callers.is_empty() {
            None
        } else if domain.process.is_ending() || self.thread.is_stopped.load(SeqCst) {
            Some(Next::End(Control { ended: Reason::Deleted as u32, ..Control::default() }))
        } else {
            let is_open = domain.handler.entry != 0 && !domain.is_in_handler;
            let is_due = is_open && self.thread.is_interrupted.load(SeqCst);
            is_due.then(|| {
                self.thread.is_interrupted.store(false, SeqCst);
                self.upcall(Reason::Interrupted, 0)
            })
        }
    }

    fn serve(&mut self, trap: Trap) -> Next {
        let number = self.activity.domain.registers.rax;
        match trap {
            Trap::Interrupt => Next::Continue,
            Trap::Exception(vector) => self.upcall(Reason::Exception, vector),
            Trap::Fault(address, needed) => {
                self.activity.faults += 1;
                let served = self.space().serve(address, needed, self.account());
                served.map_or_else(|reason| self.upcall(reason, address), |()| Next::Continue)
            }
            Trap::Call if number >> 32 != Call::BASE >> 32 => {
                self.upcall(Reason::ForeignCall, number)
            }
            Trap::Call => {
                self.activity.calls += 1;
                calls::serve(self, number - Call::BASE).unwrap_or_else(|refusal| {
                    self.answer(Err(refusal));
                    Next::Continue
                })
            }
        }
    }

    pub fn answer(&mut self, outcome: Result<u64>) {
        let registers = &mut self.activity.domain.registers;
        (registers.rax, registers.rdx) =
            outcome.map_or_else(|it| (it as u64, 0), |value| (0, value));
    }

    /// Sends the thread to its handler. Failing that, the process that it is in ends.
    fn upcall(&mut self, reason: Reason, address: u64) -> Next {
        let Domain { registers, handler, is_in_handler, .. } = self.activity.domain;
        let upcall =
            Upcall { registers, reason: reason as u64, address, is_nested: is_in_handler.into() };
        let top = if is_in_handler {
            registers.rsp.saturating_sub(RED_ZONE_BYTES)
        } else {
            handler.stack_top
        };
        let at = top.saturating_sub(size_of::<Upcall>() as u64) & !15;
        let fits = at > handler.stack_bottom && top <= handler.stack_top;
        if handler.entry != 0 && fits && self.put(at, &upcall).is_ok() {
            let domain = &mut self.activity.domain;
            domain.registers =
                Registers { rip: handler.entry, rsp: at - 8, rdi: at, rflags: 0, ..registers };
            domain.is_in_handler = true;
            return Next::Continue;
        }
        let control =
            Control { ended: reason as u32, status: 0, address, instruction: registers.rip };
        self.end_process(&self.activity.domain.process.object.clone(), control)
    }

    pub fn end_process(&mut self, process: &Object, control: Control) -> Next {
        object::settle(process::end(process, control));
        // If another began to end it, that one may not have said so yet.
        match process.serial == self.activity.domain.process.object.serial {
            true if self.activity.callers.is_empty() => Next::End(control),
            true => self.leave_gate(Err(Refusal::Ended)),
            false => Next::Return(0),
        }
    }

    pub fn space(&self) -> &Arc<Space> {
        &self.activity.domain.space
    }

    pub fn context(&self) -> &Arc<Object> {
        &self.space().context
    }

    pub fn account(&self) -> &Arc<Account> {
        &self.activity.domain.process.account
    }

    pub fn get<T: Pod>(&self, address: u64) -> Result<T> {
        let mut value = T::zeroed();
        self.space()
            .read(address, bytemuck::bytes_of_mut(&mut value), self.account())
            .map(|()| value)
    }

    pub fn put<T: Pod>(&self, address: u64, value: &T) -> Result<()> {
        self.put_bytes(address, bytemuck::bytes_of(value))
    }

    pub fn get_bytes(&self, address: u64, length: u64) -> Result<Vec<u8>> {
        let mut bytes = Self::buffer(length)?;
        self.space().read(address, &mut bytes, self.account()).map(|()| bytes)
    }

    pub fn put_bytes(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.space().write(address, bytes, self.account())
    }

    pub fn buffer(length: u64) -> Result<Vec<u8>> {
        if length > MAX_TRANSFER_BYTES as u64 {
            Err(Refusal::TooLarge)
        } else {
            Ok(vec![0; length as usize])
        }
    }
}
