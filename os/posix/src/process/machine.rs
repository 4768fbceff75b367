//! What safe code cannot do here: enter and leave the program, and touch its memory and view.

use super::{Process, Thread};
use crate::errno::{EFAULT, Result};
use alloc::boxed::Box;
use core::arch::asm;
use linux_raw_sys::general::{PROT_READ, PROT_WRITE};
use perdure_runtime::kernel::abi::program::FIRST_FREE_ENTRY;
use perdure_runtime::kernel::abi::view::Entry;
use perdure_runtime::kernel::abi::{Handler, INITIAL_FPU, Id, Refusal, Start, Upcall};
use perdure_runtime::kernel::view::{self, FIRST_OWN_SLOT};
use perdure_runtime::kernel::{call, cpu};

const STACK_BYTES: usize = 64 << 10;

/// The x87 and SSE registers. Nothing here uses them, so they stay the program's.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(16))]
pub struct Fpu([u8; 512]);

impl Fpu {
    pub const INITIAL: Self = Self(INITIAL_FPU);

    pub fn save() -> Self {
        let mut saved = Self([0; 512]);
        // SAFETY: it writes these 512 aligned bytes.
        unsafe { asm!("fxsave64 [{}]", in(reg) &mut saved, options(nostack)) };
        saved
    }

    pub fn restore(mut self) {
        self.0[26..28].fill(0);
        // SAFETY: it reads these bytes, in which the reserved bits of MXCSR have been cleared.
        unsafe { asm!("fxrstor64 [{}]", in(reg) &self, options(nostack, readonly)) };
    }
}

/// The top of a handler's stack, which is aligned to its size. Its last words lead to the thread.
pub struct Stack(u64);

impl Stack {
    pub fn new() -> Self {
        let room = Box::leak(Box::<[u8]>::new_uninit_slice(2 * STACK_BYTES));
        let room = room.as_mut_ptr().expose_provenance();
        Self((room.next_multiple_of(STACK_BYTES) + STACK_BYTES - 16) as u64)
    }

    /// Starts a thread on it. No other that runs may have it.
    pub fn start(&self, id: Id, thread: Thread, fpu: Fpu) -> Result<(), Refusal> {
        extern "C" fn begin(parcel: *mut (Thread, Fpu, u64)) -> ! {
            // SAFETY: `start` made it for this thread alone.
            let (thread, fpu, top) = *unsafe { Box::from_raw(parcel) };
            Stack(top).enter(thread, fpu)
        }
        let (me, parcel) = (call::identify(), Box::into_raw(Box::new((thread, fpu, self.0))));
        let (entry, argument) = (begin as *const () as u64, parcel.expose_provenance() as u64);
        let (process, view, context) = (me.process, me.view, me.context);
        let start =
            Start { process, view, context, entry, stack: self.0 - 8, argument, wants_core: 0 };
        // SAFETY: the stack is free, and if the thread does not start, the parcel is still ours.
        unsafe { call::start(id, &start).inspect_err(|_| drop(Box::from_raw(parcel))) }.map(drop)
    }

    /// Makes it this thread's handler's, and goes into the program.
    pub fn enter(self, thread: Thread, fpu: Fpu) -> ! {
        let bottom = self.0 + 16 - STACK_BYTES as u64;
        let handler =
            Handler { entry: upcall as *const () as u64, stack_bottom: bottom, stack_top: self.0 };
        fpu.restore();
        let process = thread.process;
        // SAFETY: the words are the stack's own. The first upcall, which may be an interrupt, takes
        // the stack over, and nothing that is left on it is used again.
        unsafe {
            *(self.0 as *mut (*mut Thread, *const Process)) =
                (Box::into_raw(Box::new(thread)), process);
            call::set_handler(&handler).expect("the handler can be read");
            asm!("syscall", in("rax") 0, options(noreturn))
        }
    }

    pub fn share(&self) -> Self {
        Self(self.0)
    }
}

extern "C" fn upcall(upcall: &mut Upcall) -> ! {
    let top = (upcall as *mut Upcall as usize | (STACK_BYTES - 1)) - 15;
    // SAFETY: `enter` wrote these words. Only an upcall that is not nested borrows the thread, and it
    // has given that back before it resumes.
    unsafe {
        let (thread, process) = *(top as *const (*mut Thread, *const Process));
        if upcall.is_nested == 1 {
            (*process).serve_own_fault(upcall);
        } else if let Some(status) = (*thread).serve(upcall) {
            drop(Box::from_raw(thread));
            call::exit(status);
        }
        call::resume(upcall)
    }
}

impl Process {
    pub fn check(&self, address: u64, length: usize, needed: u32) -> Result<()> {
        self.memory.lock().allows(address, length as u64, needed).then_some(()).ok_or(EFAULT)
    }

    pub fn read(&self, address: u64, out: &mut [u8]) -> Result<()> {
        self.check(address, out.len(), PROT_READ)?;
        // SAFETY: `out` is borrowed for this. If the program unmaps its side meanwhile, that ends it.
        unsafe { cpu::copy_shared(address as *const u8, out.as_mut_ptr(), out.len()) };
        Ok(())
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.check(address, bytes.len(), PROT_WRITE)?;
        // SAFETY: the check has shown that it is the program's, which no reference reaches.
        unsafe { cpu::copy_shared(bytes.as_ptr(), address as *mut u8, bytes.len()) };
        Ok(())
    }
}

/// For the program's own slots, and the entries that they lead to.
pub fn set_entry(number: u64, entry: Entry) {
    assert!(
        number == 0
            || (FIRST_OWN_SLOT..2 * FIRST_OWN_SLOT).contains(&number)
            || number >= FIRST_FREE_ENTRY
    );
    // SAFETY: an entry counts only in the slot that leads to it, and no reference leads there.
    unsafe { view::set_entry(number, entry) };
}

/// Wakes those who wait on a word of the program's.
pub fn wake(address: u64, most: u64) -> Result<u64, Refusal> {
    // SAFETY: the call changes no memory.
    unsafe {
        call::raw(perdure_runtime::kernel::abi::Call::Wake as u64, [address, most, 0, 0, 0, 0])
    }
}
