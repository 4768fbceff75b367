//! Copying, packing and unpacking.

use crate::border::{Text, given};
use crate::error::{Status, guard, invalid};
use crate::store::Store;
use perdure::{CopyOptions, Result, UnpackOptions};
use std::fs::File;
use std::os::fd::{BorrowedFd, RawFd};

/// The store, unless this thread's transaction on one of its pools could keep the call waiting.
fn idle<'s>(store: Option<&'s Store>, doing: &str) -> Result<&'s perdure::Store> {
    let store = &given(store, "store")?.inner;
    perdure_native::check_idle(store, doing).map(|()| store)
}

fn duplicate(descriptor: RawFd) -> Result<File> {
    // SAFETY: the header asks for an open descriptor, and it is not -1.
    let borrowed = (descriptor >= 0).then(|| unsafe { BorrowedFd::borrow_raw(descriptor) });
    let owned = borrowed.and_then(|borrowed| borrowed.try_clone_to_owned().ok());
    owned.map(File::from).ok_or_else(|| invalid(format!("cannot use descriptor {descriptor}")))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_copy(
    store: Option<&Store>,
    name: Text,
    copy: Text,
    deep: bool,
    replace: bool,
) -> Status {
    guard(|| {
        let (name, copy) = (name.get("name")?, copy.get("copy")?);
        let options = CopyOptions::new().deep(deep).replace(replace);
        idle(store, "copy")?.write(|tx| tx.copy(name, copy, options).map(drop))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_pack(store: Option<&Store>, name: Text, descriptor: RawFd) -> Status {
    guard(|| idle(store, "pack")?.pack(name.get("name")?, duplicate(descriptor)?))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_unpack(
    store: Option<&Store>,
    descriptor: RawFd,
    name: Text,
    replace: bool,
) -> Status {
    guard(|| {
        let options = UnpackOptions::new().replace(replace);
        given(store, "store")?.inner.unpack(duplicate(descriptor)?, name.get("name")?, options)
    })
}
