//! Signal handlers wait until the call that they would interrupt is over, as they do for a system
//! call. Otherwise one that made a file call, or jumped away, could meet a lock of its own thread.

use crate::interpose::{Answer, Returned, require};
use crate::pointer::{Ptr, Zeroed};
use libc::{SA_NODEFER, SA_RESETHAND, SA_RESTART, SA_SIGINFO, siginfo_t, ucontext_t};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, AtomicUsize};
use std::sync::atomic::{Ordering::*, compiler_fence};

const SIGNALS: usize = 65;
const FAULTS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS];

/// What the program asked for.
static HANDLERS: [AtomicUsize; SIGNALS] = [const { AtomicUsize::new(0) }; SIGNALS];
static FLAGS: [AtomicI32; SIGNALS] = [const { AtomicI32::new(0) }; SIGNALS];

struct Thread {
    is_busy: AtomicBool,
    /// The signals that are blocked until it is no longer busy.
    deferred: AtomicU64,
    is_interrupted: AtomicBool,
}

thread_local! {
    static THREAD: Thread = const {
        Thread {
            is_busy: AtomicBool::new(false),
            deferred: AtomicU64::new(0),
            is_interrupted: AtomicBool::new(false),
        }
    };
}

/// While one lives, handlers wait, and the file calls that arrive are this library's own.
pub struct Busy {
    was_busy: bool,
}

impl Busy {
    #[inline]
    pub fn begin() -> Self {
        let was_busy = is_busy();
        THREAD.with(|thread| thread.is_busy.store(true, Relaxed));
        compiler_fence(SeqCst);
        Self { was_busy }
    }
}

impl Drop for Busy {
    #[inline]
    fn drop(&mut self) {
        THREAD.with(|thread| {
            compiler_fence(SeqCst);
            thread.is_busy.store(self.was_busy, Relaxed);
            compiler_fence(SeqCst);
            if thread.deferred.load(Relaxed) != 0 && !self.was_busy {
                change_mask(libc::SIG_UNBLOCK, thread.deferred.swap(0, Relaxed));
            }
        });
    }
}

#[inline]
pub fn is_busy() -> bool {
    THREAD.with(|thread| thread.is_busy.load(Relaxed))
}

/// Whether a handler without `SA_RESTART` has run in this thread since it last asked.
pub fn take_interruption() -> bool {
    THREAD.with(|thread| thread.is_interrupted.swap(false, Relaxed))
}

#[cold]
fn change_mask(how: c_int, mut signals: u64) {
    real!(syscall(libc::SYS_rt_sigprocmask, i64::from(how), &raw mut signals, 0usize, 8usize) -> i64);
}

/// No handler runs in this thread meanwhile.
pub fn blocking<T>(act: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (u64::MAX, 0u64);
    let how = i64::from(libc::SIG_BLOCK);
    real!(syscall(libc::SYS_rt_sigprocmask, how, &raw mut all, &raw mut before, 8usize) -> i64);
    let result = act();
    change_mask(libc::SIG_SETMASK, before);
    result
}

extern "C-unwind" fn relay(signal: c_int, info: Ptr<siginfo_t>, context: Ptr<ucontext_t>) {
    let flags = FLAGS[signal as usize].load(Relaxed);
    let is_fault = FAULTS.contains(&signal) && info.get().is_some_and(|info| info.si_code > 0);
    if is_busy() && !is_fault && signal != libc::SIGABRT {
        return defer(signal, flags, info, context);
    }
    if flags & SA_RESTART == 0 {
        THREAD.with(|thread| thread.is_interrupted.store(true, Relaxed));
    }
    type Handler = extern "C-unwind" fn(c_int, Ptr<siginfo_t>, Ptr<ucontext_t>);
    let handler = HANDLERS[signal as usize].load(Acquire);
    // SAFETY: the program gave it as a handler, and one that takes one argument ignores the rest.
    let handler = unsafe { std::mem::transmute::<usize, Handler>(handler) };
    handler(signal, info, context);
}

/// Sends the signal to this thread again, blocked.
fn defer(signal: c_int, flags: c_int, info: Ptr<siginfo_t>, context: Ptr<ucontext_t>) {
    let bit = 1 << (signal - 1);
    change_mask(libc::SIG_BLOCK, bit);
    // SAFETY: the kernel gave the context, and takes the mask from it when the handler returns.
    unsafe { libc::sigaddset(&raw mut (*context.raw()).uc_sigmask, signal) };
    THREAD.with(|thread| thread.deferred.fetch_or(bit, Relaxed));
    if flags & SA_RESETHAND != 0 {
        let mut action = libc::sigaction::zeroed();
        real!(sigaction(signal, 0usize, &raw mut action) -> c_int);
        action.sa_sigaction = relay as *const () as usize;
        real!(sigaction(signal, &raw mut action, 0usize) -> c_int);
    }
    let process = i64::from(std::process::id());
    let thread = real!(syscall(libc::SYS_gettid) -> i64);
    real!(syscall(libc::SYS_rt_tgsigqueueinfo, process, thread, i64::from(signal), info) -> i64);
}

fn exchange(signal: c_int, mut new: Option<libc::sigaction>) -> Answer<libc::sigaction> {
    let (index, relay) = (signal as usize, relay as *const () as usize);
    require(index < SIGNALS, perdure_fs::Errno::INVAL)?;
    let (handler, flags) = (HANDLERS[index].load(Acquire), FLAGS[index].load(Relaxed));
    let special = [libc::SIG_DFL, libc::SIG_IGN, relay];
    if let Some(new) = new.as_mut().filter(|new| !special.contains(&new.sa_sigaction)) {
        FLAGS[index].store(new.sa_flags, Relaxed);
        HANDLERS[index].store(new.sa_sigaction, Release);
        (new.sa_sigaction, new.sa_flags) = (relay, new.sa_flags | SA_SIGINFO);
    }
    let (new, mut old) = (new.as_mut().map_or(Ptr::NULL, Ptr::to), libc::sigaction::zeroed());
    real!(sigaction(signal, new, &raw mut old) -> c_int).answer()?;
    if old.sa_sigaction == relay {
        old.sa_sigaction = handler;
        old.sa_flags = old.sa_flags & !SA_SIGINFO | flags & SA_SIGINFO;
    }
    Ok(old)
}

fn set_handler(signal: c_int, handler: usize, flags: c_int) -> Answer {
    require(handler != libc::SIG_ERR, perdure_fs::Errno::INVAL)?;
    let action = libc::sigaction { sa_sigaction: handler, sa_flags: flags, ..Zeroed::zeroed() };
    Ok(exchange(signal, Some(action))?.sa_sigaction)
}

interpose! {
    fn sigaction(number: c_int, new: Ptr<libc::sigaction>, old: Ptr<libc::sigaction>) -> c_int = []
        exchange(number, new.get()).map(|before| old.write(before).unwrap_or(0));
    fn signal | bsd_signal(number: c_int, handler: usize) -> isize = []
        set_handler(number, handler, SA_RESTART);
    fn sysv_signal | __sysv_signal(number: c_int, handler: usize) -> isize = []
        set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}
