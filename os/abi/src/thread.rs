//! Threads: starting them, waiting, upcalls and gates.

use crate::{Id, numbered};
use bytemuck::{Pod, Zeroable};

/// How a thread begins: with `argument` in `rdi`, its processor in `rsi`, and in `rdx` a 1 if this is a
/// persistent thread after a reboot.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Start {
    /// The process that it joins.
    pub process: Id,
    /// Its address space.
    pub view: Id,
    /// The caller's context, or one under that.
    pub context: Id,
    /// The address of its first instruction.
    pub entry: u64,
    /// Its first stack pointer.
    pub stack: u64,
    /// Whatever its starter likes.
    pub argument: u64,
    /// If 1, the thread stays on a processor that its process has not been given yet.
    pub wants_core: u64,
}

numbered! {
    /// Why a handler is called, or why a thread or process has ended.
    #[non_exhaustive]
    Reason {
        /// It has ended itself, or been ended with a status.
        Exited = 1,
        /// The view has nothing there.
        Unmapped = 2,
        /// The view's object does not exist, or does not reach that far.
        NoObject = 3,
        /// The view's entry or the context lacks the right to read.
        MayNotRead = 4,
        /// Likewise, to write.
        MayNotWrite = 5,
        /// Likewise, to execute.
        MayNotExecute = 6,
        /// No memory was left to serve a fault.
        NoMemory = 7,
        /// No room was left on the NVDIMM to serve a fault.
        NoSpace = 8,
        /// The processor refused an instruction. The address is the exception's number.
        Exception = 9,
        /// A system call that is not one of ours.
        ForeignCall = 10,
        /// Another thread has called [`Interrupt`](crate::Call::Interrupt).
        Interrupted = 11,
        /// Its control object was deleted, or its process has ended.
        Deleted = 12,
    }
}

/// The start of a thread's or a process's object.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Control {
    /// 0 until it has ended, and then a [`Reason`]. Those who wait on it are woken.
    pub ended: u32,
    /// What it gave, if it has exited.
    pub status: u32,
    /// Of a fault.
    pub address: u64,
    /// The address of the instruction that faulted.
    pub instruction: u64,
}

/// A word to wait on.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Watch {
    /// Of a `u32`.
    pub address: u64,
    /// The wait ends at once unless the word has this.
    pub seen: u64,
}

/// A thread's registers.
#[allow(missing_docs, reason = "each bears the processor's own name")]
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

/// The x87 and SSE registers as a program expects them at its start, in the layout of `fxsave`.
pub const INITIAL_FPU: [u8; 512] = {
    let mut bytes = [0; 512];
    // The two control words, with every exception masked.
    (bytes[0], bytes[1], bytes[24], bytes[25]) = (0x7f, 0x03, 0x80, 0x1f);
    bytes
};

/// Where a thread's upcalls go. With no entry, a fault ends its process.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Handler {
    /// It is given the address of an [`Upcall`], and must not return.
    pub entry: u64,
    /// The lowest address of the handler's stack.
    pub stack_bottom: u64,
    /// The address just past that stack.
    pub stack_top: u64,
}

/// What a handler is told. Floating-point registers are not in it: a handler leaves them alone, or
/// saves them.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Upcall {
    /// As they were, and as [`Resume`](crate::Call::Resume) sets them.
    pub registers: Registers,
    /// The number of a [`Reason`].
    pub reason: u64,
    /// Of a fault. Or the number of an exception, or of a foreign call.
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
    /// The address at which each call begins.
    pub entry: u64,
    /// Whatever the service likes.
    pub argument: u64,
    /// The address of the first lane.
    pub first_lane: u64,
    /// From one lane to the next.
    pub lane_bytes: u64,
    /// How many callers can be inside at once.
    pub lanes: u64,
}

impl Entrance {
    /// The most that a gate has.
    pub const MAX_LANES: u64 = 1024;
}
