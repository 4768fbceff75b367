//! Into user mode, and out of it again.

use super::cpu::{self, KERNEL_CODE, USER_CODE, USER_DATA, local};
use super::{apic, clock, devices};
use alloc::boxed::Box;
use core::arch::{asm, global_asm};
use perdure_abi::{INITIAL_FPU, Registers, Rights, view};
use x86_64::VirtAddr;
use x86_64::instructions::tables::lidt;
use x86_64::registers::control::Cr2;
use x86_64::registers::model_specific::{FsBase, LStar, Msr};
use x86_64::structures::DescriptorTablePointer;

/// A debug trap, an NMI and a double fault can come when the stack pointer is not the kernel's.
const ON_SPECIAL_STACKS: [usize; 3] = [1, 2, 8];
pub const SPECIAL_STACKS: usize = ON_SPECIAL_STACKS.len();
const GENERAL_PROTECTION: u64 = 13;
const PAGE_FAULT: u64 = 14;
const SYSTEM_CALL: u64 = 256;
const STUB_BYTES: u64 = 16;
/// The arithmetic flags, direction, alignment check and ID.
const USER_FLAGS: u64 = 0x24_0cd5;
const INTERRUPTS_ON: u64 = 0x202;

global_asm!(
    include_str!("trap.s"),
    kernel_stack = const local::KERNEL_STACK,
    user_stack = const local::USER_STACK,
    trap_stack = const local::TRAP_STACK,
    vector = const local::VECTOR,
    user_data = const USER_DATA,
    user_code = const USER_CODE,
    system_call = const SYSTEM_CALL,
    kernel_fault = sym kernel_fault,
);

/// As the processor and the stubs push it.
#[derive(Clone, Copy)]
#[repr(C)]
struct Frame {
    general: [u64; 15],
    vector: u64,
    error: u64,
    rip: u64,
    cs: u64,
    rflags: u64,
    rsp: u64,
    ss: u64,
}

unsafe extern "C" {
    fn enter_user(frame: *const Frame) -> *const Frame;
    static trap_stubs: u8;
    static system_call_entry: u8;
}

pub enum Trap {
    Call,
    /// The address, and the right that was needed.
    Fault(u64, Rights),
    Exception(u64),
    Interrupt,
}

pub(super) fn set_up() {
    let gate = |vector: usize| {
        let stub = u128::from(&raw const trap_stubs as u64 + vector as u64 * STUB_BYTES);
        let stack = ON_SPECIAL_STACKS.iter().position(|it| *it == vector).map_or(0, |at| at + 1);
        // A program may use `int3`.
        let kind: u128 = if vector == 3 { 0xee } else { 0x8e };
        stub & 0xffff
            | u128::from(KERNEL_CODE) << 16
            | (stack as u128) << 32
            | kind << 40
            | stub >> 16 << 48
    };
    let table: &[u128; 256] = Box::leak(Box::new(core::array::from_fn(gate)));
    LStar::write(VirtAddr::from_ptr(&raw const system_call_entry));
    // SAFETY: the table is never freed, and leads to the stubs. `syscall` gets the kernel's
    // segments, and clears the flags for traps, interrupts, direction, nesting and alignment.
    unsafe {
        lidt(&DescriptorTablePointer { limit: 4095, base: VirtAddr::from_ptr(table) });
        Msr::new(0xc000_0081).write(KERNEL_CODE << 32);
        Msr::new(0xc000_0084).write(0x4_7700);
    }
}

/// Runs a thread until it traps. Its registers may hold anything.
pub fn run_user(registers: &mut Registers, is_switch: bool) -> Trap {
    // Returning to such an address would fault in the kernel.
    if registers.rip >= view::END || registers.fs_base >= view::END {
        return Trap::Exception(GENERAL_PROTECTION);
    }
    if is_switch || cpu::get::<{ local::FS_BASE }>() != registers.fs_base {
        FsBase::write(VirtAddr::new(registers.fs_base));
        cpu::set::<{ local::FS_BASE }>(registers.fs_base);
    }
    let (rip, rsp) = (registers.rip, registers.rsp);
    let rflags = registers.rflags & USER_FLAGS | INTERRUPTS_ON;
    let words: &mut [u64; 19] = bytemuck::cast_mut(registers);
    let general = words.first_chunk_mut().expect("19 is more than 15");
    let frame = Frame {
        general: *general,
        vector: 0,
        error: 0,
        rip,
        cs: USER_CODE,
        rflags,
        rsp,
        ss: USER_DATA,
    };
    // SAFETY: the frame leads to ring 3 with harmless flags. The one that comes back lies on a stack
    // of this processor's, which no trap uses again before the next call.
    let frame = unsafe { *enter_user(&frame) };
    *general = frame.general;
    (registers.rip, registers.rflags, registers.rsp) = (frame.rip, frame.rflags, frame.rsp);
    match frame.vector {
        SYSTEM_CALL => Trap::Call,
        PAGE_FAULT if frame.error & 16 != 0 => Trap::Fault(Cr2::read_raw(), Rights::EXECUTE),
        PAGE_FAULT if frame.error & 2 != 0 => Trap::Fault(Cr2::read_raw(), Rights::WRITE),
        PAGE_FAULT => Trap::Fault(Cr2::read_raw(), Rights::READ),
        vector @ 0..32 => Trap::Exception(vector),
        vector => {
            note_interrupt(vector);
            Trap::Interrupt
        }
    }
}

/// An interrupt only gets a processor's attention. What it is about lies in memory.
pub(super) fn note_interrupt(vector: u64) {
    match vector {
        0 | apic::SPURIOUS => return,
        apic::TIMER => clock::note_alarm(),
        apic::SERIAL => devices::note_received(),
        _ => {}
    }
    apic::end_interrupt();
}

extern "C" fn kernel_fault(vector: u64, error: u64, rip: u64) -> ! {
    panic!("exception {vector} ({error:#x}) at {rip:#x}, touching {:#x}", Cr2::read_raw())
}

/// The x87 and SSE registers, which the kernel itself never uses.
#[repr(C, align(16))]
pub struct Fpu([u8; 512]);

impl Fpu {
    pub const INITIAL: Self = Self(INITIAL_FPU);

    pub fn save(&mut self) {
        // SAFETY: it writes these 512 aligned bytes.
        unsafe { asm!("fxsave64 [{}]", in(reg) self, options(nostack)) };
    }

    pub fn restore(&self) {
        // SAFETY: the bytes are the initial ones or saved ones, so no reserved bit is set.
        unsafe { asm!("fxrstor64 [{}]", in(reg) self, options(nostack, readonly)) };
    }
}
