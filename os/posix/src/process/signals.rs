//! Delivering signals.
//!
//! The server sets a bit on the board and interrupts the process's threads. One that does not block
//! the signal moves the bit to its own set. It looks before each wait, and before it goes back into the
//! program. An interrupt that comes later than that ends the wait, or is a new upcall.

use super::gate::Argument::Number;
use super::machine::Fpu;
use super::{Peer, Thread};
use crate::board::{Cause, STOPPING, bit};
use crate::errno::Result;
use crate::wire::Op;
use bytemuck::{Pod, Zeroable};
use core::sync::atomic::Ordering::SeqCst;
use linux_raw_sys::general::*;
use perdure_runtime::kernel::abi::{Call, Id, Reason, Registers};
use perdure_runtime::kernel::call;

pub const DEFAULT: u64 = 0;
pub const IGNORE: u64 = 1;
pub const UNBLOCKABLE: u64 = bit(SIGKILL) | bit(SIGSTOP);
const HARMLESS: u64 = bit(SIGCHLD) | bit(SIGCONT) | bit(SIGURG) | bit(SIGWINCH);
const RED_ZONE_BYTES: u64 = 128;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Action {
    pub handler: u64,
    pub flags: u64,
    restorer: u64,
    mask: u64,
}

/// By the signal's number.
pub type Actions = [Action; 65];
pub type Information = [u32; 32];

/// What a handler finds on its stack, as Linux lays it out.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Frame {
    restorer: u64,
    flags_and_link: [u64; 2],
    stack: [u64; 3],
    registers: [u64; 18],
    /// The segments, the error, the trap, the old mask and the address.
    trap: [u64; 5],
    fpu: u64,
    reserved: [u64; 8],
    mask: u64,
    information: Information,
}

fn in_frames_order(r: &mut Registers) -> [&mut u64; 18] {
    let Registers {
        r8,
        r9,
        r10,
        r11,
        r12,
        r13,
        r14,
        r15,
        rdi,
        rsi,
        rbp,
        rbx,
        rdx,
        rax,
        rcx,
        rsp,
        rip,
        rflags,
        ..
    } = r;
    [r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, rflags]
}

/// Ends the process, as killed by this signal.
pub fn die(signal: u32) -> ! {
    let _ = call::end(Id::NONE, signal);
    call::exit(signal)
}

pub fn information(signal: u32, Cause { code, pid, status }: Cause) -> Information {
    let mut words = [0; 32];
    (words[0], words[2], words[4], words[6]) = (signal, code as u32, pid, status);
    words
}

impl Action {
    pub fn ignores(self, signal: u32) -> bool {
        self.handler == IGNORE || self.handler == DEFAULT && bit(signal) & HARMLESS != 0
    }
}

impl Peer {
    pub fn new(id: Id) -> Self {
        Self { id, pending: 0.into(), causes: core::array::from_fn(|_| 0.into()) }
    }

    pub(super) fn post(&self, signal: u32, cause: u64) {
        self.causes[signal as usize].store(cause, SeqCst);
        self.pending.fetch_or(bit(signal), SeqCst);
    }

    pub(super) fn take(&self, signal: u32) -> Cause {
        self.pending.fetch_and(!bit(signal), SeqCst);
        Cause::unpack(self.causes[signal as usize].load(SeqCst))
    }
}

impl Thread {
    pub(super) fn raise(&self, signal: u32) {
        self.peer.post(signal, Cause { pid: self.process.pid, ..Cause::default() }.pack());
    }

    /// The lowest of these that is pending, which is then this thread's.
    pub(super) fn claim(&self, signals: u64) -> Option<u32> {
        let seat = self.process.seat;
        loop {
            let own = self.peer.pending.load(SeqCst) & signals;
            let any = if own == 0 { seat.pending().load(SeqCst) & signals } else { own };
            let signal = Some(any.trailing_zeros() + 1).filter(|_| any != 0)?;
            if own != 0 {
                return Some(signal);
            } else if seat.pending().fetch_and(!bit(signal), SeqCst) & bit(signal) != 0 {
                self.peer.post(signal, seat.cause(signal).load(SeqCst));
            }
        }
    }

    /// Takes the default actions, up to a signal that has a handler. Having found none, it has waited
    /// for nothing since it looked, and so has used up no interrupt.
    pub(super) fn next_signal(&self) -> Option<u32> {
        let seat = self.process.seat;
        loop {
            let watch = seat.watch();
            if seat.is_stopped().load(SeqCst) != 0 {
                let _ = call::wait(&[watch], Call::NEVER);
                continue;
            }
            let signal = self.claim(!self.mask)?;
            let action = self.process.actions.lock()[signal as usize];
            if action.handler > IGNORE {
                return Some(signal);
            }
            self.peer.take(signal);
            match action.ignores(signal) {
                true => {}
                false if bit(signal) & STOPPING != 0 => {
                    _ = self.ask(Op::Stop, &[Number(signal.into())])
                }
                false => die(signal),
            }
        }
    }

    /// It is given the number of a call that a signal has cut short.
    pub(super) fn deliver_signals(&mut self, mut restartable: Option<u64>) {
        loop {
            let signal = self.next_signal();
            let restarts = |it: u32| {
                self.process.actions.lock()[it as usize].flags & u64::from(SA_RESTART) != 0
            };
            if let Some(number) = restartable.take().filter(|_| signal.is_none_or(restarts)) {
                (self.registers.rax, self.registers.rip) = (number, self.registers.rip - 2);
            }
            match signal {
                Some(signal) => self.handle(signal, information(signal, self.peer.take(signal))),
                None => match self.usual_mask.take() {
                    Some(mask) => self.mask = mask,
                    None => return,
                },
            }
        }
    }

    pub(super) fn fault(&mut self, reason: Option<Reason>, address: u64) {
        let (signal, code, address) = match (reason, address) {
            _ if self.process.is_passing(reason, address) => return,
            (Some(Reason::NoMemory), _) => die(SIGKILL),
            (Some(Reason::NoObject | Reason::NoSpace), _) => (SIGBUS, BUS_ADRERR, address),
            (Some(Reason::Exception), 0 | 16 | 19) => (SIGFPE, FPE_INTDIV, self.registers.rip),
            (Some(Reason::Exception), 1 | 3) => (SIGTRAP, SI_KERNEL, 0),
            (Some(Reason::Exception), 6) => (SIGILL, ILL_ILLOPN, self.registers.rip),
            (Some(Reason::Exception), 17) => (SIGBUS, BUS_ADRALN, 0),
            (Some(Reason::Exception), _) => (SIGSEGV, SI_KERNEL, 0),
            _ if self.process.check(address, 1, 0).is_ok() => (SIGSEGV, SEGV_ACCERR, address),
            _ => (SIGSEGV, SEGV_MAPERR, address),
        };
        if self.mask & bit(signal) != 0
            || self.process.actions.lock()[signal as usize].handler <= IGNORE
        {
            die(signal);
        }
        let mut words = information(signal, Cause { code: code as i32, ..Cause::default() });
        (words[4], words[5]) = (address as u32, (address >> 32) as u32);
        self.handle(signal, words);
    }

    pub(super) fn is_on_other_stack(&self) -> bool {
        self.registers.rsp.wrapping_sub(self.other_stack[0]) < self.other_stack[1]
    }

    /// Has the program go on in the signal's handler.
    fn handle(&mut self, signal: u32, information: Information) {
        let action = {
            let action = &mut self.process.actions.lock()[signal as usize];
            let handler =
                if action.flags & u64::from(SA_RESETHAND) != 0 { DEFAULT } else { action.handler };
            core::mem::replace(action, Action { handler, ..*action })
        };
        // Another thread has just changed it.
        if action.handler <= IGNORE {
            return self.raise(signal);
        }
        let (has, [base, size]) =
            (|flag: u32| action.flags & u64::from(flag) != 0, self.other_stack);
        let top = match has(SA_ONSTACK) && size != 0 && !self.is_on_other_stack() {
            true => base.wrapping_add(size),
            false => self.registers.rsp.wrapping_sub(RED_ZONE_BYTES),
        };
        let fpu = top.wrapping_sub(size_of::<Fpu>() as u64) & !63;
        let at = (fpu.wrapping_sub(size_of::<Frame>() as u64) & !15).wrapping_sub(8);
        let frame = Frame {
            restorer: action.restorer,
            stack: [base, 0, size],
            registers: in_frames_order(&mut self.registers).map(|it| *it),
            fpu,
            mask: self.usual_mask.take().unwrap_or(self.mask),
            information,
            ..Frame::zeroed()
        };
        if self.put(fpu, &Fpu::save()).and(self.put(at, &frame)).is_err() {
            die(SIGSEGV);
        }
        Fpu::INITIAL.restore();
        let (rsi, rdx) = (at + core::mem::offset_of!(Frame, information) as u64, at + 8);
        let (rip, rdi) = (action.handler, signal.into());
        self.registers =
            Registers { rip, rsp: at, rdi, rsi, rdx, rax: 0, rflags: 0, ..self.registers };
        self.mask = (self.mask | action.mask | if has(SA_NODEFER) { 0 } else { bit(signal) })
            & !UNBLOCKABLE;
    }

    pub(super) fn return_from_signal(&mut self) {
        let mut restore = || -> Result<()> {
            let frame: Frame = self.get(self.registers.rsp.wrapping_sub(8))?;
            self.get_any(frame.fpu)?.unwrap_or(Fpu::INITIAL).restore();
            in_frames_order(&mut self.registers)
                .into_iter()
                .zip(frame.registers)
                .for_each(|(to, it)| *to = it);
            self.mask = frame.mask & !UNBLOCKABLE;
            Ok(())
        };
        restore().unwrap_or_else(|_| die(SIGSEGV));
    }
}
