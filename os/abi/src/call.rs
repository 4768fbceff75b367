//! The system calls.
//!
//! `rax` has [`Call::BASE`] plus the call's number, and `rdi`, `rsi`, `rdx`, `r10`, `r8` and `r9` its
//! arguments. An ID takes two, the high half first. Afterwards `rax` is 0 or a [`Refusal`], `rdx` has
//! the value, and only `rcx` and `r11` are lost.

use crate::numbered;
use core::fmt;

/// The most that one call copies.
pub const MAX_TRANSFER_BYTES: usize = 128 << 10;

numbered! {
    /// Each is given with its arguments, and its value if it has one.
    #[non_exhaustive]
    Call {
        /// `&mut Description, source`
        Create = 0,
        /// `object`
        Delete = 1,
        /// `object, &mut Description`
        Describe = 2,
        /// `after, &mut [Description], count`: how many
        List = 3,
        /// `object, &Label`
        Relabel = 4,
        /// `object`
        Untie = 5,
        /// `object, length`
        Resize = 6,
        /// `object, offset, length`
        Fill = 7,
        /// `object, offset, length`
        Discard = 8,
        /// `object, offset, &mut [u8], length`: how many
        Read = 9,
        /// `object, offset, &[u8], length`
        Write = 10,
        /// `object, context, rights`
        Grant = 11,
        /// `view`
        SetView = 12,
        /// `view, address, length`. No view is the caller's own.
        Invalidate = 13,
        /// `thread, &Start`: its processor
        Start = 14,
        /// `status`
        Exit = 15,
        /// `process, status`. No process is the caller's own.
        End = 16,
        /// `&[Watch], count, deadline`
        Wait = 17,
        /// `&u32, most`: how many woke
        Wake = 18,
        /// No arguments.
        Yield = 19,
        /// `&Handler`
        SetHandler = 20,
        /// `&Upcall`
        Resume = 21,
        /// `thread`
        Interrupt = 22,
        /// `gate, &Entrance`
        OpenGate = 23,
        /// `gate, &[u8], length, &mut [u8], room`: the reply's length
        Enter = 24,
        /// `&[u8], length`
        Leave = 25,
        /// `&mut Identity`
        Identify = 26,
        /// `&mut Counts, node`
        Count = 27,
        /// `&[u8], length`: how many
        Send = 28,
        /// `&mut [u8], room`: how many
        Receive = 29,
        /// No arguments.
        PowerOff = 30,
    }
}

impl Call {
    /// A call whose number has other high bits goes back to the thread's handler.
    pub const BASE: u64 = 0x5045_5244 << 32;
    /// The most that one [`Fill`](Self::Fill) gives pages to.
    pub const MAX_FILL_BYTES: u64 = 1 << 20;
    /// The most words that one [`Wait`](Self::Wait) watches.
    pub const MAX_WATCHES: usize = 256;
    /// The deadline of a wait that has none.
    pub const NEVER: u64 = u64::MAX;
}

numbered! {
    /// Why a call failed.
    #[non_exhaustive]
    Refusal {
        /// There is no such object.
        NotFound = 1,
        /// The ID is taken, the thread has started, or the gate is open.
        Exists = 2,
        /// The caller's context lacks the right.
        Denied = 3,
        /// An argument makes no sense.
        Invalid = 4,
        /// A buffer is not mapped with the rights that it needs.
        BadAddress = 5,
        /// The caller has had its share of memory.
        NoMemory = 6,
        /// The NVDIMM is full.
        NoSpace = 7,
        /// A limit of the kernel's was passed.
        TooLarge = 8,
        /// A wait reached its deadline.
        TimedOut = 9,
        /// Another thread cut a wait short.
        Interrupted = 10,
        /// No core or lane is free.
        Busy = 11,
        /// The process or thread has ended.
        Ended = 12,
        /// The kernel is older than the program.
        NoSuchCall = 13,
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NotFound => "there is no such object",
            Self::Exists => "that exists already",
            Self::Denied => "this context has no right to that",
            Self::Invalid => "an argument makes no sense",
            Self::BadAddress => "an address cannot be used",
            Self::NoMemory => "memory is short: boot with more --memory",
            Self::NoSpace => "the NVDIMM is full: boot with more --space",
            Self::TooLarge => "a limit of the kernel's was passed",
            Self::TimedOut => "the time is up",
            Self::Interrupted => "the thread was interrupted",
            Self::Busy => "all of them are in use",
            Self::Ended => "the process has ended",
            Self::NoSuchCall => "the kernel has no such call",
        })
    }
}

impl core::error::Error for Refusal {}
