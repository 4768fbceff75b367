//! Whoever takes all memory suffers alone.

use crate::raw::{self, OWN};
use crate::support::{PAGE, counts, data, finish, map, soon, spawn, text};
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use perdure_runtime::kernel::abi::view::{Entry, SLOT_BYTES};
use perdure_runtime::kernel::abi::{Description, Id, Kind, PAGE_BYTES, Refusal, Rights};
use perdure_runtime::kernel::{call, clock, gate, process, thread};

const CROWD: u64 = 8;
const PAID_WATCHES: usize = 8;
/// These take one page. They map all that a hog touches, since a fault at its limit would end it.
const SMALL_ROUNDS: u64 = 2;

// The words of a crowd's board.
const ROUNDS_ALLOWED: usize = 0;
const ROUNDS_DONE: usize = 8;
const PAGES_TAKEN: usize = 16;
const PAID_REFUSED: usize = 24;
const UNPAID_REFUSED: usize = 32;
const UNCHANGING: usize = 40;

/// Bystanders take and give back a little memory all the while.
pub fn try_all(turnovers: u64) {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    let stand_by = || {
        while !IS_OVER.load(SeqCst) {
            let window = map(data(32));
            call::fill(window.object(), 0..30 * PAGE_BYTES).unwrap();
            (30..32).for_each(|page| window.word(page * PAGE).store(1, SeqCst));
            call::delete(window.object()).unwrap();
            call::yield_now();
        }
    };
    let free_pages = counts().free_pages;
    let bystanders = [stand_by; 2].map(|it| thread::spawn(it).unwrap());
    let endings = Vec::from_iter(["pages", "mappings", "objects", "grants"].map(|what| {
        let context = process::new_context().unwrap();
        let ending = finish(spawn(&["hog", what], Some(context)));
        call::delete(context).unwrap();
        ending.status()
    }));
    // One that is refused a call may be refused the page that it needs to exit, too.
    assert!(matches!(endings[..], [137, 137, 0 | 137, 0 | 137]), "{endings:?}");
    crowd(free_pages, turnovers);
    IS_OVER.store(true, SeqCst);
    bystanders.into_iter().for_each(|it| it.join().unwrap());
    assert!(soon(|| counts().free_pages + 200 > free_pages));
}

/// Hogs of one context take all they can and keep it. Then they take it and give it back so many
/// times, which moves what is free from node to node.
fn crowd(free_pages: u64, turnovers: u64) {
    let (context, board) = (process::new_context().unwrap(), map(data(1)));
    let read = |at| board.word(at).load(SeqCst);
    let run_until_round = |round| {
        board.word(ROUNDS_ALLOWED).store(round, SeqCst);
        assert!(soon(|| read(ROUNDS_DONE) == CROWD * round), "{}", read(ROUNDS_DONE));
    };
    let gate = gate::open(None, |_, _| Vec::new()).unwrap();
    call::grant(gate, context, Rights::EXECUTE).unwrap();
    call::grant(board.object(), context, Rights::READ_WRITE).unwrap();
    let arguments = ["hog-in-rounds", &text(board.object()), &text(gate)];
    let hogs = Vec::from_iter((0..CROWD).map(|_| spawn(&arguments, Some(context))));
    run_until_round(SMALL_ROUNDS);
    run_until_round(SMALL_ROUNDS + 1);
    assert!(counts().free_pages < free_pages / 16, "{:?}", counts());

    // With less left, they hold more than they may, and only what they have paid for succeeds.
    let more = data(0);
    call::fill(more, 0..64 * PAGE_BYTES).unwrap();
    let refused = read(UNPAID_REFUSED);
    assert!(soon(|| read(UNPAID_REFUSED) > refused + 4 * CROWD));
    call::delete(more).unwrap();

    let taken = read(PAGES_TAKEN);
    board.word(ROUNDS_ALLOWED).store(u64::MAX, SeqCst);
    for count in 1..=turnovers {
        assert!(soon(|| read(PAGES_TAKEN) > taken + count * free_pages));
    }
    assert_eq!(read(PAID_REFUSED), 0);
    assert!(!hogs.into_iter().any(process::has_ended));
    [context, gate, board.object()].into_iter().try_for_each(call::delete).unwrap();
}

pub fn hog_in_rounds(board: Id, gate: Id) {
    let board = map(board);
    let count = |at| _ = board.word(at).fetch_add(1, SeqCst);
    let watches = [call::watch(board.short_word(UNCHANGING), 0); PAID_WATCHES + 1];
    let pause = || {
        for words in [0, PAID_WATCHES, PAID_WATCHES + 1] {
            let deadline_ns = clock::now_ns() + 500_000;
            if call::wait(&watches[..words], deadline_ns) != Err(Refusal::TimedOut) {
                count(if words > PAID_WATCHES { UNPAID_REFUSED } else { PAID_REFUSED });
            }
            assert!(clock::now_ns() >= deadline_ns, "one that tried again would spin");
        }
        if call::enter(gate, &[], &mut []).is_err() {
            count(PAID_REFUSED);
        }
    };
    for round in 1.. {
        let most_pages = if round <= SMALL_ROUNDS { 1 } else { u64::MAX };
        let made = call::create(Description::data(0));
        let _ = (0..most_pages).try_for_each(|page| {
            call::fill(made?, page * PAGE_BYTES..(page + 1) * PAGE_BYTES)
                .map(|()| count(PAGES_TAKEN))
        });
        count(ROUNDS_DONE);
        pause();
        while board.word(ROUNDS_ALLOWED).load(SeqCst) <= round {
            pause();
        }
        let _ = made.and_then(call::delete);
    }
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
        _ => panic!("no such hog"),
    }
}
