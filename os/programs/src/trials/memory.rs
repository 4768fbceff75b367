//! Memory: that it comes back, and that whoever takes it all suffers alone.

use crate::raw::{self, OWN};
use crate::support::{PAGE, assert_no_leak, counts, data, finish, map, spawn};
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use perdure_runtime::kernel::abi::view::{Entry, SLOT_BYTES};
use perdure_runtime::kernel::abi::{Description, Kind, PAGE_BYTES, Rights};
use perdure_runtime::kernel::{call, clock, process, thread};

/// Every tenth child has a context of its own.
pub fn spawns(count: u64) {
    let run = |count| {
        for number in 0..count {
            let context = (number % 10 == 0).then(|| process::new_context().unwrap());
            assert_eq!(finish(spawn(&["nothing"], context)).status(), 0);
            context.map_or(Ok(()), call::delete).unwrap();
        }
    };
    run(100);
    assert_no_leak(0, || run(count));
}

pub fn hog(what: &str) {
    match what {
        "pages" => {
            let window = map(data(SLOT_BYTES / PAGE_BYTES));
            (0..SLOT_BYTES as usize).step_by(PAGE).for_each(|at| window.word(at).store(1, SeqCst));
        }
        // The same few pages everywhere, so that only the kernel's own tables grow.
        "mappings" => {
            let object = data(512);
            call::fill(object, 0..512 * PAGE_BYTES).unwrap();
            for address in (OWN..2 * OWN - SLOT_BYTES).step_by(SLOT_BYTES as usize) {
                raw::set_own_entry(Entry::new(address, SLOT_BYTES, object, Rights::READ));
                (0..512).for_each(|page| _ = raw::read(address + page * PAGE_BYTES));
            }
        }
        "objects" => while call::create(Description::data(0)).is_ok() {},
        "grants" => {
            let contexts = Vec::from_iter(
                (0..300).map(|_| call::create(Description::of(Kind::Context)).unwrap()),
            );
            let grant_all =
                |id| contexts.iter().try_for_each(|it| call::grant(id, *it, Rights::READ));
            while call::create(Description::data(0)).and_then(grant_all).is_ok() {}
        }
        // It takes its share of what others have left, and keeps it.
        _ => {
            clock::sleep_ns(300_000_000);
            let object = data(0);
            let _ = (0..).try_for_each(|page| {
                call::fill(object, page * PAGE_BYTES..(page + 1) * PAGE_BYTES)
            });
            clock::sleep_ns(u64::MAX);
        }
    }
}

/// A bystander takes and gives back a little memory all the while.
pub fn exhaustion() {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let bystander = thread::spawn(|| {
        while !IS_OVER.load(SeqCst) {
            let window = map(data(8));
            (0..8).for_each(|page| window.word(page * PAGE).store(1, SeqCst));
            call::delete(window.object()).unwrap();
            clock::sleep_ns(1_000_000);
        }
    });
    let free_pages = counts().free_pages;
    let endings = Vec::from_iter(["pages", "mappings", "objects", "grants"].map(|what| {
        let context = process::new_context().unwrap();
        let ending = finish(spawn(&["hog", what], Some(context)));
        call::delete(context).unwrap();
        ending.status()
    }));
    let context = process::new_context().unwrap();
    (0..8).for_each(|_| _ = spawn(&["hog", "patiently"], Some(context)));
    assert!(crate::support::soon(|| counts().free_pages < free_pages / 16));
    clock::sleep_ns(200_000_000);
    call::delete(context).unwrap();
    IS_OVER.store(true, SeqCst);
    bystander.unwrap().join().unwrap();
    // One that is refused a call may be refused the page that it needs to exit, too.
    assert!(matches!(endings[..], [137, 137, 0 | 137, 0 | 137]), "{endings:?}");
    assert!(crate::support::soon(|| counts().free_pages + 100 > free_pages));
}

/// Commits until the NVDIMM is full.
pub fn fill_up() -> perdure::Result<()> {
    let (store, text) = (perdure_runtime::store()?, "x".repeat(50_000));
    loop {
        store.write(|tx| tx.put("/list", "/-", &text))?;
    }
}
