//! Each processor's queue, and its loop.

use super::running::{Next, Running};
use super::thread::Thread;
use super::{process, wait};
use crate::arch::{self, MAX_CPUS};
use crate::object::{self, table};
use crate::space::{self, Space};
use crate::{machine, sync::Lock};
use alloc::{collections::VecDeque, sync::Arc};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use perdure_abi::Id;

pub const SLICE_NS: u64 = 5_000_000;

#[repr(align(128))]
struct Queue {
    threads: Lock<VecDeque<Arc<Thread>>>,
    length: AtomicUsize,
    is_idle: AtomicBool,
}

static QUEUES: [Queue; MAX_CPUS] = [const {
    Queue {
        threads: Lock::new(VecDeque::new()),
        length: AtomicUsize::new(0),
        is_idle: AtomicBool::new(false),
    }
}; MAX_CPUS];

/// It goes where it last ran, unless that is busy and another processor is idle.
pub fn make_ready(thread: Arc<Thread>) {
    let home = thread.cpu.load(SeqCst);
    let is_free =
        |cpu: &usize| QUEUES[*cpu].is_idle.load(SeqCst) && QUEUES[*cpu].length.load(SeqCst) == 0;
    let mut nearest = (0..machine::cpus()).map(|step| (home + step) % machine::cpus());
    let cpu = nearest.find(is_free).filter(|_| !thread.has_core).unwrap_or(home);
    let mut threads = QUEUES[cpu].threads.lock();
    threads.push_back(thread);
    QUEUES[cpu].length.store(threads.len(), SeqCst);
    drop(threads);
    if cpu != arch::cpu() && QUEUES[cpu].is_idle.load(SeqCst) {
        arch::interrupt(cpu);
    }
}

pub fn has_others() -> bool {
    QUEUES[arch::cpu()].length.load(SeqCst) != 0
}

fn take_next() -> Option<Arc<Thread>> {
    let queue = &QUEUES[arch::cpu()];
    let mut threads = queue.threads.lock();
    let next = threads.pop_front();
    queue.length.store(threads.len(), SeqCst);
    next
}

/// Sees to what an interrupt may have been about, and gives the time at which to look again.
pub fn attend() -> u64 {
    space::answer_shootdown();
    if arch::take_received()
        && let Ok(line) = table::find(Id::LINE)
    {
        let mut open = line.lock();
        let mut count = [0; 4];
        open.read(0, &mut count);
        let count = u32::from_le_bytes(count).wrapping_add(1).to_le_bytes();
        let _ = open.write(0, &count, object::kernel_account());
        drop(open);
        wait::wake(line.serial, 0..1, u64::MAX);
    }
    wait::expire()
}

pub fn run() -> ! {
    let (queue, mut current) = (&QUEUES[arch::cpu()], None::<Arc<Space>>);
    loop {
        attend();
        if let Some(thread) = take_next() {
            thread.cpu.store(arch::cpu(), SeqCst);
            if let Next::Yield = Running::run(&thread, &mut current) {
                make_ready(thread);
            }
            continue;
        }
        // Out of every space, it is sent no shootdowns.
        space::activate(&mut current, None);
        table::catch_up(arch::node());
        process::catch_up(arch::node());
        queue.is_idle.store(true, SeqCst);
        let deadline_ns = attend();
        // Waiting for a lock can use up an interrupt, so there is none from here on.
        space::answer_shootdown();
        if !has_others() && !arch::has_received() {
            if deadline_ns != u64::MAX {
                arch::set_alarm(deadline_ns);
            }
            arch::halt();
        }
        queue.is_idle.store(false, SeqCst);
    }
}
