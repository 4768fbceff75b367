//! Threads: cores, preemption, waiting and upcalls.

use crate::raw;
use crate::support::{data, map, soon};
use alloc::{sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use perdure_runtime::kernel::abi::{Call, Refusal};
use perdure_runtime::kernel::{Mutex, call, clock, thread};

/// Keeps threads, and so their cores, until all have come.
#[derive(Clone)]
pub struct Barrier(Arc<AtomicU32>);

impl Barrier {
    pub fn of_all_cores() -> Self {
        Self(Arc::new(AtomicU32::new(call::identify().cpus as u32)))
    }

    pub fn wait(&self) {
        self.0.fetch_sub(1, SeqCst);
        call::wake(&self.0, u64::MAX);
        while let left @ 1.. = self.0.load(SeqCst) {
            let _ = call::wait(&[call::watch(&self.0, left)], Call::NEVER);
        }
    }
}

pub fn try_all() {
    cores();
    preemption();
    waiting();
    upcalls();
}

pub fn spin() {
    perdure_runtime::println!("spinning");
    loop {
        core::hint::spin_loop();
    }
}

fn cores() {
    static HOLD: Mutex<()> = Mutex::new(());
    let (held, me) = (HOLD.lock(), call::identify());
    let ask = || thread::request_core(|cpu| (drop(HOLD.lock()), cpu as u64, call::identify()));
    let threads = Vec::from_iter((0..me.cpus).map(|_| ask().unwrap()));
    assert_eq!(ask().err(), Some(Refusal::Busy));
    drop(held);
    let mut places =
        Vec::from_iter(threads.into_iter().map(|it| it.join().unwrap()).map(|((), cpu, found)| {
            assert_eq!(cpu, found.cpu);
            (cpu, found.node)
        }));
    places.sort_unstable();
    perdure_runtime::println!("processors and their nodes: {places:?}");
}

/// More threads than processors, none of which makes a call until all have run.
fn preemption() {
    static ARRIVED: AtomicU32 = AtomicU32::new(0);
    let count = 3 * call::identify().cpus as u32;
    let spin = move || {
        ARRIVED.fetch_add(1, SeqCst);
        while ARRIVED.load(SeqCst) < count {}
    };
    let start =
        |number: u32| thread::spawn(move || raw::hold_in_vector(number.into(), spin)).unwrap();
    for (number, thread) in (0..).zip(Vec::from_iter((0..count).map(start))) {
        assert_eq!(thread.join(), Some(number), "a thread keeps its vector registers");
    }
}

fn waiting() {
    let object = data(1);
    let (ours, theirs) = (map(object), map(object));
    let start_ns = clock::now_ns();
    assert_eq!(
        call::wait(&[call::watch(ours.short_word(4), 0)], start_ns + 20_000_000),
        Err(Refusal::TimedOut)
    );
    assert!(clock::now_ns() >= start_ns + 20_000_000);
    assert_eq!(call::wait(&[call::watch(ours.short_word(4), 1)], Call::NEVER), Ok(()));
    let both =
        move || call::wait(&[0, 8].map(|at| call::watch(theirs.short_word(at), 0)), Call::NEVER);
    let sleeper = thread::spawn(both).unwrap();
    assert_eq!(call::wake(ours.short_word(4), 1), 0);
    assert!(soon(|| call::wake(ours.short_word(8), 1) == 1), "a word is the same at any address");
    assert_eq!(sleeper.join(), Some(Ok(())));

    let endless = thread::spawn(|| clock::sleep_ns(u64::MAX)).unwrap();
    call::delete(endless.id()).unwrap();
    assert_eq!(endless.join(), None);
}

fn upcalls() {
    static IS_READY: AtomicU32 = AtomicU32::new(0);
    let spinner = thread::spawn(|| {
        raw::handle_upcalls();
        IS_READY.store(1, SeqCst);
        while raw::INTERRUPTS.load(SeqCst) == 0 {}
        raw::foreign_call(39, 3)
    });
    let spinner = spinner.unwrap();
    assert!(soon(|| IS_READY.load(SeqCst) == 1));
    call::interrupt(spinner.id()).unwrap();
    assert_eq!(spinner.join(), Some(42));
}
