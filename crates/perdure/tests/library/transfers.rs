//! What pushes and pulls ask of the library.

use crate::common::Scratch;
use crate::fails;
use perdure::security::Rights;
use perdure::{ErrorKind, Medium, transfer};

#[test]
fn the_record_of_pushes_is_live_and_cannot_be_granted() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    store.write(|tx| tx.set_remote_history("{}")).unwrap();
    assert_eq!(store.status().unwrap().reclaimable_bytes, Some(0));
    assert_eq!(store.gc().unwrap().objects_freed, 0);
    let record = store.read(|tx| tx.lookup("/")).unwrap().of_origins();
    let granted = store.contexts().set_default(&format!("id:{record}"), Rights::Read);
    assert!(fails(ErrorKind::InvalidInput, granted).ends_with("owner alone"));
}

#[test]
fn a_directory_that_would_get_a_second_name_is_refused_with_both() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    store.write(|tx| tx.put("/shop/stock/tea", "", &5)).unwrap();
    let given =
        store.write(|tx| transfer::give_name(tx, "/again", tx.lookup("/shop/stock")?, true));
    let message = fails(ErrorKind::AlreadyExists, given);
    assert!(message.contains("both /again and /shop/stock"), "{message}");
    assert!(!store.read(|tx| tx.exists("/again")).unwrap());
}

#[test]
fn a_stream_cannot_be_pushed() {
    let scratch = Scratch::new(Medium::Memory);
    let store = scratch.open();
    store.write(|tx| perdure::stream::create(tx, "/shop/events", 4096)).unwrap();
    let message = fails(ErrorKind::InvalidInput, store.read(|tx| transfer::reach(tx, "/shop")));
    assert!(message.contains("a stream"), "{message}");
}
