//! Threads: starting them, waiting, upcalls and gates.

use crate::{Id, numbered};
use bytemuck::{Pod, Zeroable};

/// A thread begins with `argument` in `rdi`, its processor in `rsi`, and in `rdx` a 1 if this is a
/// persistent thread after a reboot.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Start {
    pub process: Id,
    pub view: Id,
    pub context: Id,
    pub entry: u64,
    pub stack: u64,
    pub argument: u64,
    /// If 1, the thread stays on a processor that its process has not been given yet.
    pub wants_core: u64,
}

numbered! {
    /// Why a handler is called, or why a thread or process has ended.
    Reason {
        Exited = 1,
        /// The view has nothing there.
        Unmapped = 2,
        /// The view's object does not exist, or does not reach that far.
        NoObject = 3,
        MayNotRead = 4,
        MayNotWrite = 5,
        MayNotExecute = 6,
        NoMemory = 7,
        NoSpace = 8,
        /// The processor refused an instruction. The address is the exception's number.
        Exception = 9,
        /// A system call that is not one of ours.
        ForeignCall = 10,
        Interrupted = 11,
        Deleted = 12,
    }
}

/// The start of a thread's or a process's object.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Control {
    /// 0 until it has ended, and then a [`Reason`]. Those who wait on it are woken.
    pub ended: u32,
    pub status: u32,
    /// Of a fault.
    pub address: u64,
    pub instruction: u64,
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Watch {
    /// Of a `u32`.
    pub address: u64,
    /// The wait ends at once unless the word has this.
    pub seen: u64,
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Registers {
    pub r15: u64,
    pub r14: u64,
    pub r13: u64,
    pub r12: u64,
    pub r11: u64,
    pub r10: u64,
    pub r9: u64,
    pub r8: u64,
    pub rbp: u64,
    pub rdi: u64,
    pub rsi: u64,
    pub rdx: u64,
    pub rcx: u64,
    pub rbx: u64,
    pub rax: u64,
    pub rip: u64,
    pub rflags: u64,
    pub rsp: u64,
    pub fs_base: u64,
}

/// Where a thread's upcalls go. With no entry, a fault ends its process.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Handler {
    /// It is given the address of an [`Upcall`], and must not return.
    pub entry: u64,
    pub stack_bottom: u64,
    pub stack_top: u64,
}

/// Floating-point registers are not in it: a handler leaves them alone, or saves them.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Upcall {
    pub registers: Registers,
    pub reason: u64,
    pub address: u64,
    /// 1 if the thread was in its handler already. There, interrupts only end waits.
    pub is_nested: u64,
}

/// A gate's way in. Each caller gets a *lane* of the gate's memory to itself: the message lies in its
/// last [`MAX_TRANSFER_BYTES`](crate::MAX_TRANSFER_BYTES), and the stack below that.
///
/// The entry is given `argument`, the message's address and length, and the numbers of the caller's
/// context and process.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Entrance {
    pub entry: u64,
    pub argument: u64,
    pub first_lane: u64,
    pub lane_bytes: u64,
    pub lanes: u64,
}

impl Entrance {
    pub const MAX_LANES: u64 = 1024;
}
