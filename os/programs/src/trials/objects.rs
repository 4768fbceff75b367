//! Objects and views.

use crate::raw::{self, OWN};
use crate::support::{PAGE, bytes_of, counts, data, map};
use core::sync::atomic::Ordering::SeqCst;
use perdure_runtime::kernel::abi::view::Entry;
use perdure_runtime::kernel::abi::{Description, Id, PAGE_BYTES, Reason, Refusal, Rights, Traits};
use perdure_runtime::kernel::{call, cpu, process, thread};

pub fn try_all() {
    raw::handle_upcalls();
    for from in [Traits::NONE, Traits::PERSISTENT] {
        [Traits::NONE, Traits::PERSISTENT].into_iter().for_each(|to| copy_on_write(from, to));
        lengths(from);
    }
    ties();
    views();
    replicated();
}

fn with(traits: Traits, pages: u64) -> Description {
    Description { traits, tie: process::own(), ..Description::data(pages * PAGE_BYTES) }
}

fn copy_on_write(from: Traits, to: Traits) {
    let original = map(call::create(with(from, 1000)).unwrap());
    (0..1000).for_each(|page| original.word(page * PAGE).store(page as u64, SeqCst));
    let taken = || u64::MAX - counts().free_pages - counts().free_nvdimm_pages;
    let before = taken();
    let copy = map(call::copy(original.object(), with(to, 0)).unwrap());
    let is_shared = (from, to) != (Traits::NONE, Traits::PERSISTENT);
    assert_eq!(taken() - before < 50, is_shared, "a copy took {} pages", taken() - before);
    assert_eq!(copy.word(7 * PAGE).load(SeqCst), 7);
    original.word(7 * PAGE).store(70, SeqCst);
    copy.word(8 * PAGE).store(80, SeqCst);
    call::write(original.object(), 9 * PAGE_BYTES, &[90]).unwrap();
    let seen = [&original, &copy].map(|it| [7, 8, 9].map(|page| it.word(page * PAGE).load(SeqCst)));
    assert_eq!(seen, [[70, 8, 90], [7, 80, 9]]);
    call::delete(original.object()).unwrap();
    assert_eq!(raw::peek(original.addresses().start), Err(Reason::NoObject));
    assert_eq!(copy.word(999 * PAGE).load(SeqCst), 999);
    call::delete(copy.object()).unwrap();
}

fn lengths(traits: Traits) {
    let window = map(call::create(with(traits, 2)).unwrap());
    window.write(PAGE - 2, b"abcd");
    call::resize(window.object(), PAGE_BYTES - 1).unwrap();
    assert_eq!(raw::peek(window.addresses().start + PAGE_BYTES), Err(Reason::NoObject));
    call::resize(window.object(), 2 * PAGE_BYTES).unwrap();
    assert_eq!(bytes_of(window.object(), PAGE_BYTES - 2, 4), b"a\0\0\0");
    assert_eq!(call::resize(window.object(), u64::MAX), Err(Refusal::TooLarge));
}

fn ties() {
    let first = data(1);
    let mut chain = alloc::vec![first];
    for _ in 0..5000 {
        chain.push(
            call::create(Description { tie: chain[chain.len() - 1], ..Description::data(0) })
                .unwrap(),
        );
    }
    call::untie(chain[4000]).unwrap();
    call::delete(first).unwrap();
    assert_eq!([3999, 4000, 5000].map(|at| call::describe(chain[at]).is_ok()), [false, true, true]);
    call::delete(chain[4000]).unwrap();
    assert_eq!(
        call::create(Description { tie: first, ..Description::data(0) }),
        Err(Refusal::NotFound)
    );
}

fn views() {
    let [one, two] = [1, 2]
        .map(|byte| Some(data(1)).inspect(|it| call::write(*it, 0, &[byte]).unwrap()).unwrap());
    let entry = |object| Entry::new(OWN, PAGE_BYTES, object, Rights::READ);
    assert_eq!(raw::peek(OWN), Err(Reason::Unmapped));
    let before = counts().calls;
    raw::set_own_entry(entry(one));
    let (seen, between) = (raw::peek(OWN), counts().calls);
    assert_eq!(
        (seen, between - before),
        (Ok(1), counts().calls - between),
        "mapping takes no call"
    );
    raw::set_own_entry(entry(two));
    call::invalidate(Id::NONE, OWN, PAGE_BYTES).unwrap();
    assert_eq!(raw::peek(OWN), Ok(2));
    raw::in_other_view(entry(one), || assert_eq!(raw::peek(OWN), Ok(1)));
    assert_eq!(raw::peek(OWN), Ok(2));

    let hole = data(1);
    raw::set_own_entry(entry(hole));
    call::invalidate(Id::NONE, OWN, PAGE_BYTES).unwrap();
    assert_eq!(
        (raw::peek(OWN), call::describe(hole).unwrap().pages),
        (Ok(0), 0),
        "reading takes no page"
    );
    call::write(hole, 0, &[3]).unwrap();
    assert_eq!(raw::peek(OWN), Ok(3));
}

/// Every node reads a copy of its own, and all copies follow a write.
fn replicated() {
    let object = call::create(with(Traits::REPLICATED, 0)).unwrap();
    let nodes = call::identify().nodes;
    let remote = || (0..nodes).map(|node| call::count(node).unwrap().remote_pages).sum::<u64>();
    let (free, window) = (counts().free_pages, alloc::sync::Arc::new(map(object)));
    call::write(object, 0, &[5; 500 * PAGE]).unwrap();
    assert!(free - counts().free_pages >= 500 * nodes);
    let before = remote();
    assert!((0..500).all(|page| window.word(page * PAGE).load(SeqCst) as u8 == 5));
    assert!(remote() < before + 20, "{} more pages are remote", remote() - before);
    call::write(object, 499 * PAGE_BYTES, &[6]).unwrap();
    let barrier = crate::threads::Barrier::of_all_cores();
    let readers = alloc::vec::Vec::from_iter((0..call::identify().cpus).map(|_| {
        let (window, barrier) = (window.clone(), barrier.clone());
        thread::request_core(move |_| (window.word(499 * PAGE).load(SeqCst) as u8, barrier.wait()))
            .unwrap()
    }));
    readers.into_iter().for_each(|reader| assert_eq!(reader.join().unwrap().0, 6));
}

const NAMES: [&str; 5] = ["original", "copy", "tied", "volatile", "deleted"];

pub fn leave_behind() {
    let [original, copy, tied, volatile, deleted] = NAMES.map(Id::of_name);
    let lasting =
        |id| Description { id, traits: Traits::PERSISTENT, ..Description::data(3 * PAGE_BYTES) };
    let window = map(call::create(lasting(original)).unwrap());
    window.write(0, b"first");
    window.write(2 * PAGE, b"shared");
    call::copy(original, lasting(copy)).unwrap();
    window.write(0, b"later");
    cpu::flush(window.word(0));
    cpu::fence();
    call::create(Description { id: volatile, ..Description::data(1) }).unwrap();
    call::create(Description { tie: volatile, ..lasting(tied) }).unwrap();
    call::delete(call::create(lasting(deleted)).unwrap()).unwrap();
}

pub fn find_again() {
    let ids @ [original, copy, ..] = NAMES.map(Id::of_name);
    assert_eq!(ids.map(|id| call::describe(id).is_ok()), [true, true, false, false, false]);
    assert_eq!([original, copy].map(|id| bytes_of(id, 0, 5)), [b"later", b"first"]);
    call::write(copy, 2 * PAGE_BYTES, b"S").unwrap();
    assert_eq!([original, copy].map(|id| bytes_of(id, 2 * PAGE_BYTES, 6)), [b"shared", b"Shared"]);
    [original, copy].into_iter().try_for_each(call::delete).unwrap();
}
