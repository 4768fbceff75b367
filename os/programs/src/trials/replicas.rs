//! Replicated address spaces and tables, with every processor at work on them.

use crate::raw::{self, OWN};
use crate::support::{PAGE, counts, data, finish, map, soon, spawn};
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU64, Ordering::SeqCst};
use perdure_runtime::kernel::abi::view::Entry;
use perdure_runtime::kernel::abi::{Description, Id, PAGE_BYTES, Rights};
use perdure_runtime::kernel::{call, process, thread};
use perdure_runtime::println;

const PAGES: u64 = 64;

/// The other processors read a page without pause, while this one maps and unmaps it.
pub fn unmap(rounds: u64) {
    /// Odd from the return of an unmap, until the page is about to be mapped again.
    static PHASE: AtomicU64 = AtomicU64::new(1);
    static ARRIVED: AtomicU64 = AtomicU64::new(0);
    let read = |_| {
        raw::handle_upcalls();
        let mut answered = 0;
        while let phase @ 1.. = PHASE.load(SeqCst) {
            let is_readable = raw::peek(OWN).is_ok();
            if PHASE.load(SeqCst) == phase {
                assert!(
                    phase % 2 == 0 || !is_readable,
                    "a page was read after its unmap had returned"
                );
                if answered != phase && is_readable == (phase % 2 == 0) {
                    answered = phase;
                    ARRIVED.fetch_add(1, SeqCst);
                }
            }
        }
    };
    let others = call::identify().cpus - 1;
    let readers = Vec::from_iter((0..others).map(|_| thread::request_core(read).unwrap()));
    let drive = move |_| {
        let (object, mut interrupts) = (data(PAGES), 0);
        call::fill(object, 0..PAGES * PAGE_BYTES).unwrap();
        let next_phase = || {
            assert!(soon(|| ARRIVED.load(SeqCst) == PHASE.load(SeqCst) * others));
            PHASE.fetch_add(1, SeqCst)
        };
        for _ in 0..rounds {
            next_phase();
            raw::set_own_entry(Entry::new(OWN, PAGES * PAGE_BYTES, object, Rights::READ));
            (0..PAGES).for_each(|page| _ = raw::read(OWN + page * PAGE_BYTES));
            assert!(soon(|| ARRIVED.load(SeqCst) == PHASE.load(SeqCst) * others));
            let before = counts().shootdowns;
            raw::set_own_entry(Entry::new(OWN, 0, Id::NONE, Rights::NONE));
            call::invalidate(Id::NONE, OWN, PAGES * PAGE_BYTES).unwrap();
            PHASE.fetch_add(1, SeqCst);
            interrupts += counts().shootdowns - before;
        }
        next_phase();
        PHASE.store(0, SeqCst);
        interrupts
    };
    let interrupts = thread::request_core(drive).unwrap().join().unwrap();
    readers.into_iter().for_each(|reader| reader.join().unwrap());
    println!(
        "interrupts for {rounds} unmaps of {PAGES} pages, with {others} other processors in them: {interrupts}"
    );
}

pub fn stress(rounds: u64) {
    let (shared, me) = (data(PAGES), call::identify());
    let work = move |cpu: usize| {
        let (mut random, mut kept, mut children) =
            (fastrand::Rng::with_seed(cpu as u64), Vec::new(), Vec::new());
        let mut added = 0;
        for _ in 0..rounds {
            let page = random.usize(..PAGES as usize) * PAGE;
            match random.u8(..8) {
                0 => children.push(spawn(&["nothing"], None)),
                1 => children.drain(..).for_each(|child| assert_eq!(finish(child).status(), 0)),
                2 => {
                    let copy = call::copy(
                        shared,
                        Description { tie: process::own(), ..Description::data(0) },
                    );
                    kept.push(map(copy.unwrap()));
                }
                3 if !kept.is_empty() => {
                    call::delete(kept.swap_remove(random.usize(..kept.len())).object()).unwrap()
                }
                4 => kept.iter().for_each(|copy| copy.word(page).store(0, SeqCst)),
                _ => (added, _) = (added + 1, map(shared).word(page).fetch_add(1, SeqCst)),
            }
        }
        children.into_iter().for_each(|child| assert_eq!(finish(child).status(), 0));
        (kept, added)
    };
    let workers = Vec::from_iter((0..me.cpus).map(|_| thread::request_core(work).unwrap()));
    let results = Vec::from_iter(workers.into_iter().map(|it| it.join().unwrap()));
    let window = map(shared);
    let total: u64 = (0..PAGES as usize).map(|page| window.word(page * PAGE).load(SeqCst)).sum();
    assert_eq!(total, results.iter().map(|it| it.1).sum(), "no write went to a copy");
    let digests = || Vec::from_iter((0..me.nodes).map(|node| call::count(node).unwrap().digests));
    // Looking can itself fault, so the replicas are compared once two looks agree.
    let mut seen = digests();
    assert!(soon(|| core::mem::replace(&mut seen, digests()) == seen));
    assert!(seen.iter().all(|it| *it == seen[0]), "the replicas differ: {seen:x?}");
    let _more = map(data(1)).word(0).load(SeqCst);
    assert!(
        digests()[0][0] != seen[0][0] && digests()[0][2] != seen[0][2],
        "a digest follows its replica"
    );
    println!("{} replicas are equal", seen.len());
}
