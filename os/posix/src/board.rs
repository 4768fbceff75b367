//! The board: a seat of shared words for each process, by which the server gets its attention.

use core::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use linux_raw_sys::general::*;
use perdure_runtime::kernel::abi::Watch;
use perdure_runtime::kernel::{call, view::Window};

/// The first is the server's own.
pub const SEATS: usize = 4096;
const SEAT_BYTES: usize = 1024;
pub const BOARD_BYTES: u64 = (SEATS * SEAT_BYTES) as u64;

/// Signals are numbered from 1 to 64.
pub const fn bit(signal: u32) -> u64 {
    1 << (signal - 1)
}

/// The signals that stop a process unless they are handled.
pub const STOPPING: u64 = bit(SIGSTOP) | bit(SIGTSTP) | bit(SIGTTIN) | bit(SIGTTOU);

/// What a handler is told of a signal.
#[derive(Clone, Copy, Default)]
pub struct Cause {
    pub code: i32,
    pub pid: u32,
    pub status: u32,
}

impl Cause {
    /// From a status as `wait` gives it.
    pub fn of_child(pid: u32, status: u32) -> Self {
        let (code, status) = match (status >> 8, status & 0x7f) {
            (0xff, 0x7f) => (CLD_CONTINUED, SIGCONT),
            (signal, 0x7f) => (CLD_STOPPED, signal),
            (status, 0) => (CLD_EXITED, status),
            (_, signal) => (CLD_KILLED, signal),
        };
        Self { code: code as i32, pid, status }
    }

    pub fn pack(self) -> u64 {
        u64::from(self.code as u16)
            | u64::from(self.status as u16) << 16
            | u64::from(self.pid) << 32
    }

    pub fn unpack(word: u64) -> Self {
        Self {
            code: (word as i16).into(),
            status: (word >> 16) as u16 as u32,
            pid: (word >> 32) as u32,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Seat {
    board: &'static Window,
    pub number: usize,
}

impl Seat {
    pub fn new(board: &'static Window, number: usize) -> Self {
        Self { board, number }
    }

    fn word(self, at: usize) -> &'static AtomicU64 {
        self.board.word(self.number * SEAT_BYTES + at * 8)
    }

    fn bell(self) -> &'static AtomicU32 {
        self.board.short_word(self.number * SEAT_BYTES)
    }

    /// Take it before looking at whatever is waited for.
    pub fn watch(self) -> Watch {
        call::watch(self.bell(), self.bell().load(SeqCst))
    }

    pub fn ring(self) {
        self.bell().fetch_add(1, SeqCst);
        call::wake(self.bell(), u64::MAX);
    }

    /// The signals that no thread has taken yet.
    pub fn pending(self) -> &'static AtomicU64 {
        self.word(1)
    }

    pub fn is_stopped(self) -> &'static AtomicU64 {
        self.word(2)
    }

    /// Whether its children leave nothing to wait for.
    pub fn ignores_children(self) -> &'static AtomicU64 {
        self.word(3)
    }

    pub fn cause(self, signal: u32) -> &'static AtomicU64 {
        self.word(8 + signal as usize)
    }

    pub fn clear(self) {
        (1..4).for_each(|at| self.word(at).store(0, SeqCst));
    }
}
