//! What a call carries, and what becomes of it when either side goes.

use crate::fails;
use crate::site::Site;
use perdure::ErrorKind::{
    AlreadyExists, Disconnected, NotFound, Other, Timeout, TooLarge, TypeMismatch, Unsupported,
};
use perdure::gate::{Gate, MAX_MESSAGE_BYTES, Pointer, Service};
use perdure::{Options, Result, Store};
use perdure_linux::Linux;
use perdure_linux::sockets::{self, Until};
use std::io::IoSlice;
use std::time::Duration;

crate::both_ways!(
    bytes_pointers_and_errors_pass,
    callers_at_once_get_their_own_replies,
    an_oversized_message_is_refused,
    a_second_service_is_refused,
    a_dead_service_is_an_error_until_another_comes,
    a_service_that_dies_in_a_call_is_an_error,
    a_caller_that_dies_in_a_call_is_an_error,
    a_late_reply_is_not_taken_for_the_next,
);

fn bytes_pointers_and_errors_pass(site: Site) -> Result<()> {
    let _service = site.ready("", &["serve"]);
    let mut gate = Gate::open(&site.store, "/gate")?;
    assert_eq!(gate.entries()[..2], ["echo", "who"]);
    let (root, inner, other) = site.store.write(|tx| {
        let root = tx.create("/number", 5u64)?;
        Ok((root, tx.alloc(root.object(), 6u64)?, tx.alloc(root.object(), 7u8)?))
    })?;
    let pointers = [root.into(), inner.into(), Pointer::from(root.object())];
    let reply = gate.call("echo", b"hello", &pointers)?;
    assert_eq!((reply.bytes(), reply.pointers()), (&b"hello"[..], &pointers[..]));
    for (pointer, value) in pointers.into_iter().zip([5u64, 6, 5]) {
        assert_eq!(gate.call("peek", &[], &[pointer])?.bytes(), value.to_le_bytes());
    }
    let who = format!("{} {} None", rustix::process::geteuid().as_raw(), std::process::id());
    assert_eq!(gate.call("who", &[], &[])?.bytes(), who.as_bytes());

    gate.call("peek", &[], &[other.into()]).unwrap_err();
    site.store.write(|tx| tx.free(inner))?;
    gate.call("peek", &[], &[inner.into()]).unwrap_err();
    let small = site.store.write(|tx| tx.create("/small", 1u8))?;
    assert!(fails(TypeMismatch, gate.call("peek", &[], &[small.into()])).contains("u64"));
    assert!(fails(NotFound, gate.call("shout", &[], &[])).contains("no entry \"shout\""));
    assert!(fails(Other, gate.call("ignore", &[], &[])).contains("no reply"));
    fails(TypeMismatch, Gate::open(&site.store, "/number"));
    fails(TypeMismatch, Service::open(&site.store, "/number", &["echo"]));
    Ok(())
}

fn callers_at_once_get_their_own_replies(site: Site) -> Result<()> {
    let (_service, store) = (site.ready("", &["serve"]), &site.store);
    let call = |caller: u32| {
        let mut gate = Gate::open(store, "/gate")?;
        (0..500).try_for_each(|number| {
            // Now and then for long enough that the service falls asleep.
            std::thread::sleep(Duration::from_micros(if number % 50 == 0 { 500 } else { 0 }));
            let text = format!("{caller} {number}");
            assert_eq!(gate.call("echo", text.as_bytes(), &[])?.bytes(), text.as_bytes());
            Ok(())
        })
    };
    std::thread::scope(|scope| {
        let threads = [0, 1, 2, 3].map(|caller| scope.spawn(move || call(caller)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

fn an_oversized_message_is_refused(site: Site) -> Result<()> {
    let service = site.ready("", &["serve"]);
    let mut gate = Gate::open(&site.store, "/gate")?;
    let most = vec![7; MAX_MESSAGE_BYTES - "echo".len()];
    let pointer = site.store.read(|tx| tx.lookup("/gate"))?.into();
    fails(TooLarge, gate.call("echo", &most, &[pointer]));
    fails(TooLarge, gate.call("huge", &[], &[]));
    service.says("TooLarge");
    assert_eq!(gate.call("echo", &most, &[])?.bytes(), most);
    Ok(())
}

fn a_second_service_is_refused(site: Site) -> Result<()> {
    let _service = site.ready("", &["serve"]);
    fails(AlreadyExists, Service::open(&site.store, "/gate", &["other"]));
    let mut gate = Gate::open(&site.store, "/gate")?;
    assert_eq!(gate.entries()[0], "echo");
    gate.call("echo", &[], &[]).map(drop)
}

fn a_dead_service_is_an_error_until_another_comes(site: Site) -> Result<()> {
    let service = site.ready("", &["serve"]);
    let mut gate = Gate::open(&site.store, "/gate")?;
    gate.call("echo", &[], &[])?;
    drop(service);
    fails(Disconnected, gate.call("echo", &[], &[]));
    fails(Disconnected, Gate::open(&site.store, "/gate"));
    let _service = site.ready("", &["serve"]);
    assert_eq!(gate.call("echo", b"again", &[])?.bytes(), b"again");
    Ok(())
}

fn a_service_that_dies_in_a_call_is_an_error(site: Site) -> Result<()> {
    let service = site.ready("", &["serve"]);
    let caller = site.start("", &["call", "stall"]);
    service.says("stalled");
    drop(service);
    caller.says("Disconnected");
    Ok(())
}

fn a_caller_that_dies_in_a_call_is_an_error(site: Site) -> Result<()> {
    let mut service = site.ready("", &["serve"]);
    let caller = site.start("", &["call", "stall"]);
    service.says("stalled");
    // A death within a tick of the call goes unnoticed if the caller had not gone to sleep.
    std::thread::sleep(Duration::from_millis(20));
    drop(caller);
    service.go_on();
    service.says("Disconnected");
    Gate::open(&site.store, "/gate")?.call("echo", &[], &[]).map(drop)
}

fn a_late_reply_is_not_taken_for_the_next(site: Site) -> Result<()> {
    let mut service = site.ready("", &["serve"]);
    let store = Options::new().timeout(Duration::from_secs(2)).open(&site.path)?;
    let mut gate = Gate::open(&store, "/gate")?;
    fails(Timeout, gate.call("stall", &[], &[]));
    service.go_on();
    assert_eq!(gate.call("echo", b"next", &[])?.bytes(), b"next");
    Ok(())
}

#[test]
fn a_service_of_another_release_is_refused() -> Result<()> {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::open(directory.path())?;
    drop(Service::open(&store, "/gate", &["echo"])?);
    let id = store.read(|tx| tx.lookup("/gate"))?;
    let linux = Linux::new(directory.path(), None)?;
    // A child that another test is starting may have the first socket for a moment.
    let listen = |_| {
        std::thread::sleep(Duration::from_millis(10));
        perdure_client::gate::listen(&linux, id).ok()
    };
    let listener = (0..500).find_map(listen).unwrap();
    let caller = std::thread::spawn(move || fails(Unsupported, Gate::open(&store, "/gate")));
    sockets::wait(&[&listener], Until::Readable, Duration::from_secs(60)).unwrap();
    let socket = sockets::accept(&listener).unwrap();
    sockets::send(&socket, &[IoSlice::new(&[u8::MAX])], &[]).unwrap();
    assert!(caller.join().unwrap().contains("another release"));
    Ok(())
}
