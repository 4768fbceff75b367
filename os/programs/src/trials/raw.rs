//! What the trials do that safe code cannot.

use core::arch::asm;
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use perdure_runtime::kernel::abi::program::VIEW_BYTES;
use perdure_runtime::kernel::abi::view::{ENTRY_BYTES, Entry, SLOT_BYTES};
use perdure_runtime::kernel::abi::{Description, Id, Reason, Refusal, Start, Upcall};
use perdure_runtime::kernel::{call, process, thread, view};

/// Addresses that the runtime leaves alone.
pub const OWN: u64 = view::FIRST_OWN_SLOT * SLOT_BYTES;
pub static INTERRUPTS: AtomicU64 = AtomicU64::new(0);

/// Lets this thread use [`peek`] and [`foreign_call`], and counts its interrupts.
pub fn handle_upcalls() {
    fn handle(upcall: &mut Upcall) {
        let registers = &mut upcall.registers;
        match Reason::from_number(upcall.reason).unwrap() {
            Reason::Interrupted => _ = INTERRUPTS.fetch_add(1, SeqCst),
            Reason::ForeignCall => registers.rax += registers.rdi,
            reason => {
                assert_eq!(
                    (upcall.address, registers.rdx),
                    (registers.rdi, 0),
                    "{reason:?} outside `peek`"
                );
                (registers.rip, registers.rdx) = (registers.rip + 3, upcall.reason);
            }
        }
    }
    // SAFETY: it changes only the registers that `peek` and `foreign_call` declare.
    unsafe { thread::handle_upcalls(handle) }.unwrap();
}

pub fn peek(address: u64) -> Result<u64, Reason> {
    let (value, reason): (u64, u64);
    // SAFETY: it only reads, and the handler steps over its three bytes.
    unsafe {
        asm!("mov rax, [rdi]", in("rdi") address, out("rax") value, inout("rdx") 0u64 => reason)
    };
    Reason::from_number(reason).map_or(Ok(value), Err)
}

pub fn foreign_call(mut number: u64, argument: u64) -> u64 {
    // SAFETY: the number is not one of the kernel's, so the call only goes to the handler.
    unsafe { asm!("syscall", inout("rax") number, in("rdi") argument, out("rcx") _, out("r11") _) };
    number
}

/// Keeps a number in a vector register for a while, and gives what is there afterwards.
pub fn hold_in_vector(mut number: u64, meanwhile: impl FnOnce()) -> u64 {
    // SAFETY: code for this target never uses those registers.
    unsafe {
        asm!("movq xmm3, {}", in(reg) number);
        meanwhile();
        asm!("movq {}, xmm3", out(reg) number);
    }
    number
}

pub fn jump(address: u64) -> ! {
    // SAFETY: none. It is meant to fault, in a process that is there for that.
    unsafe { asm!("jmp {}", in(reg) address, options(noreturn)) }
}

pub fn halt() {
    // SAFETY: as in `jump`.
    unsafe { asm!("hlt") };
}

pub fn read(address: u64) -> u8 {
    // SAFETY: as in `jump`.
    unsafe { (address as *const u8).read_volatile() }
}

/// For an entry from [`OWN`] on. With no rights, it clears that slot.
pub fn set_own_entry(entry: Entry) {
    assert!(entry.address >= OWN);
    // SAFETY: no reference leads there.
    unsafe { view::set_entry(entry.address / SLOT_BYTES, entry) };
}

/// Runs something in a copy of this view that has one more entry, from [`OWN`] on.
pub fn in_other_view(entry: Entry, run: impl FnOnce()) {
    let home = call::identify().view;
    let other =
        call::copy(home, Description { tie: process::own(), ..Description::data(VIEW_BYTES) })
            .unwrap();
    assert!(entry.address >= OWN);
    call::write(other, entry.address / SLOT_BYTES * ENTRY_BYTES, bytemuck::bytes_of(&entry))
        .unwrap();
    // SAFETY: all that this program uses lies at the same addresses in both.
    unsafe {
        call::set_view(other).unwrap();
        run();
        call::set_view(home).unwrap();
    }
}

/// Tries to start a thread of this process in another context.
pub fn start_in(thread: Id, context: Id) -> Result<(), Refusal> {
    let me = call::identify();
    // SAFETY: none. It is meant to be refused, and would fault at once.
    unsafe {
        call::start(
            thread,
            &Start { process: me.process, view: me.view, context, ..Start::default() },
        )
    }
    .map(drop)
}
