//! Contexts and gates. Whoever misbehaves is a child in a context of its own.

use crate::raw;
use crate::support::{bytes_of, data, finish, map, soon, spawn, text};
use alloc::{format, vec::Vec};
use core::sync::atomic::Ordering::SeqCst;
use perdure_runtime::kernel::abi::program::BASE;
use perdure_runtime::kernel::abi::{Description, Id, Kind, Reason, Refusal, Rights, Traits};
use perdure_runtime::kernel::process::{self, Ending};
use perdure_runtime::kernel::view::Window;
use perdure_runtime::kernel::{call, clock, gate, start, thread};
use perdure_runtime::println;

/// Runs a child that has been granted these rights on the object.
fn child(how: &str, object: Id, rights: Rights, at: u64) -> Ending {
    let context = process::new_context().unwrap();
    call::grant(object, context, rights).unwrap();
    let ending = finish(spawn(&["misbehave", how, &text(object), &format!("{at}")], Some(context)));
    call::delete(context).unwrap();
    ending
}

fn overflow(depth: u64) -> u64 {
    if depth == u64::MAX { 0 } else { core::hint::black_box(&[overflow(depth + 1); 64])[0] }
}

pub fn misbehave(how: &str, object: Id, at: u64) {
    let window = Window::new(object, 1, Rights::READ_WRITE | Rights::EXECUTE).unwrap();
    match how {
        "read" => assert_eq!(window.word(0).load(SeqCst), 7),
        "write" => window.word(0).store(window.word(0).load(SeqCst) + 1, SeqCst),
        "jump" => raw::jump(window.addresses().start + at),
        "read-at" => _ = raw::read(at),
        "halt" => raw::halt(),
        "overflow" => _ = overflow(0),
        "foreign" => _ = raw::foreign_call(1, 0),
        "enter" => assert_eq!(
            gate::enter(object, b"who", 8).unwrap(),
            call::identify().context.low.to_le_bytes()
        ),
        "not-enter" => assert_eq!(gate::enter(object, b"who", 8), Err(Refusal::Denied)),
        "dawdle" => _ = gate::enter(object, b"dawdle", 8),
        _ => ask_for_too_much(object),
    }
}

/// With only the right to read the object.
fn ask_for_too_much(object: Id) {
    let me = call::identify();
    let thread = call::create(Description::of(Kind::Thread)).unwrap();
    let in_store = Description { owner: Id::STORE, ..Description::data(0) };
    let refusals = [
        call::write(object, 0, b"x"),
        call::resize(object, 0),
        call::delete(object),
        call::untie(object),
        call::grant(object, me.context, Rights::ALL),
        call::grant(Id::STORE, me.context, Rights::ALL),
        call::create(in_store).map(drop),
        call::create(Description { owner: Id::COMMONS, ..in_store }).map(drop),
        call::create(Description { id: Id::of_name("undo/9"), ..Description::data(0) }).map(drop),
        call::copy(Id::BUNDLE, Description::data(0)).map(drop),
        raw::start_in(thread, Id::ROOT),
        call::send(b"x").map(drop),
        call::power_off(),
    ];
    assert_eq!(refusals, [Err(Refusal::Denied); 13]);
    assert!(
        call::create(Description { traits: Traits::PERSISTENT, ..Description::data(0) }).is_err()
    );
    assert!(
        call::list(Id::NONE, Id::numbered(u64::MAX))
            .unwrap()
            .iter()
            .all(|it| it.owner != Id::STORE)
    );
    assert!(perdure_runtime::store().is_err());
    assert_eq!(call::resize(Id::of_name("console/1"), 0), Err(Refusal::Denied));
}

#[track_caller]
fn expect(what: &str, ending: Ending, reason: Reason) {
    assert_eq!((ending.reason(), ending.0.status), (reason, 0), "{what}: it {ending}");
    println!("{what}: {reason:?}");
}

pub fn faults() {
    let object = data(1);
    call::write(object, 0, &[7]).unwrap();
    expect("a read with a grant", child("read", object, Rights::READ, 0), Reason::Exited);
    expect("a read with no grant", child("read", object, Rights::NONE, 0), Reason::MayNotRead);
    expect(
        "a write to a read-only object",
        child("write", object, Rights::READ, 0),
        Reason::MayNotWrite,
    );
    expect("calls beyond its rights", child("ask", object, Rights::READ, 0), Reason::Exited);
    assert_eq!(bytes_of(object, 0, 1), [7]);
    expect("a write with a grant", child("write", object, Rights::READ_WRITE, 0), Reason::Exited);
    assert_eq!(bytes_of(object, 0, 1), [8]);
    expect("running data", child("jump", object, Rights::READ_WRITE, 0), Reason::MayNotExecute);
    for address in [0, 0xffff_8000_0010_0000, 0xffff_ffff_8010_0000] {
        expect(
            "a read outside its view",
            child("read-at", object, Rights::NONE, address),
            Reason::Unmapped,
        );
    }
    expect("halting", child("halt", object, Rights::NONE, 0), Reason::Exception);
    expect("endless recursion", child("overflow", object, Rights::NONE, 0), Reason::Unmapped);
    expect("a call of Linux's", child("foreign", object, Rights::NONE, 0), Reason::ForeignCall);
}

/// The words of a board that a service shares with its parent.
const GATE: usize = 0;
const PROGRESS: usize = 8;

pub fn serve(board: Id) {
    let (ours, board) = (map(board), map(board));
    let answer = move |caller: gate::Caller, message: &[u8]| {
        if message == b"crash" {
            raw::read(0);
        } else if message == b"dawdle" {
            board.word(PROGRESS).store(1, SeqCst);
            while board.word(PROGRESS).compare_exchange(2, 3, SeqCst, SeqCst).is_err() {
                clock::sleep_ns(1_000_000);
            }
        }
        Vec::from(caller.context.low.to_le_bytes())
    };
    ours.word(GATE).store(gate::open(None, answer).unwrap().low, SeqCst);
    clock::sleep_ns(u64::MAX);
}

pub fn gates() {
    let board = map(data(1));
    let service = spawn(&["serve", &text(board.object())], None);
    assert!(soon(|| board.word(GATE).load(SeqCst) != 0));
    let gate = Id::numbered(board.word(GATE).load(SeqCst));
    expect("entering a gate", child("enter", gate, Rights::EXECUTE, 0), Reason::Exited);
    expect("a gate with no grant", child("not-enter", gate, Rights::READ, 0), Reason::Exited);

    // The service's code, in an object that its caller may read, and only the service execute.
    let wanted = Description { tie: process::own(), ..Description::data(0) };
    let (code, inside) =
        (call::copy(start::greeting().text, wanted).unwrap(), serve as *const () as u64 + 4 - BASE);
    let jumped = child("jump", code, Rights::READ, inside);
    expect("a jump past a gate's entry", jumped, Reason::MayNotExecute);
    assert_eq!(jumped.0.address % BASE, inside);

    let context = process::new_context().unwrap();
    call::grant(gate, context, Rights::EXECUTE).unwrap();
    let caller = spawn(&["misbehave", "dawdle", &text(gate), "0"], Some(context));
    assert!(soon(|| board.word(PROGRESS).load(SeqCst) == 1));
    call::end(caller, 9).unwrap();
    clock::sleep_ns(20_000_000);
    board.word(PROGRESS).store(2, SeqCst);
    assert_eq!(finish(caller).status(), 9);
    assert_eq!(board.word(PROGRESS).load(SeqCst), 3, "a caller's end waits for the service");

    assert_eq!(gate::enter(gate, b"who", 4), Err(Refusal::TooLarge));
    assert_eq!(gate::enter(gate, b"crash", 8), Err(Refusal::Ended));
    expect("a fault in a service", finish(service), Reason::Unmapped);
    assert_eq!(gate::enter(gate, b"who", 8), Err(Refusal::NotFound));
}

/// The words of a board that snoops share with their parent.
const READING: usize = 0;
const SHUT_OUT: usize = 8;
const SEEN: usize = 16;

/// Reads the object on every processor, until it cannot.
pub fn snoop(object: Id, board: Id) {
    let shared = alloc::sync::Arc::new((map(object), map(board)));
    let snoop = |_| {
        let shared = shared.clone();
        let snoop = move |_| {
            raw::handle_upcalls();
            let (address, board) = (shared.0.addresses().start, &shared.1);
            raw::peek(address).unwrap();
            board.word(READING).fetch_add(1, SeqCst);
            while let Ok(secret) = raw::peek(address) {
                if secret != 0 {
                    return board.word(SEEN).store(secret, SeqCst);
                }
            }
            board.word(SHUT_OUT).fetch_add(1, SeqCst);
        };
        thread::request_core(snoop).unwrap()
    };
    Vec::from_iter((0..call::identify().cpus).map(snoop))
        .into_iter()
        .for_each(|it| it.join().unwrap());
}

/// Of a grant on the object, and of one on its owner.
pub fn revocation() {
    let cpus = call::identify().cpus;
    for round in 0..10 {
        let (owner, context) = (process::new_context().unwrap(), process::new_context().unwrap());
        let secret = map(call::create(Description { owner, ..Description::data(8) }).unwrap());
        let (board, granted) = (map(data(1)), [secret.object(), owner][round % 2]);
        secret.word(0).store(0, SeqCst);
        call::grant(granted, context, Rights::READ).unwrap();
        call::grant(board.object(), context, Rights::READ_WRITE).unwrap();
        let snoops =
            spawn(&["snoop", &text(secret.object()), &text(board.object())], Some(context));
        assert!(soon(|| board.word(READING).load(SeqCst) == cpus));
        call::grant(granted, context, Rights::UNSAID).unwrap();
        secret.word(0).store(42, SeqCst);
        assert_eq!(finish(snoops).status(), 0);
        assert_eq!([SHUT_OUT, SEEN].map(|at| board.word(at).load(SeqCst)), [cpus, 0]);
        [owner, context].into_iter().try_for_each(call::delete).unwrap();
    }
}
