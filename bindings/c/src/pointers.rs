//! Storing and following pointers.

use crate::border::{Address, Id, Text};
use crate::error::{Status, invalid};
use crate::tx::{Tx, act, ask, fetch};
use crate::types::{self, Described};
use crate::values::bytes_of;
use perdure::dynamic::{self, Item};
use perdure::{Error, ErrorKind, Result};
use perdure_engine::LateName;
use perdure_format::RawPointer;
use std::ffi::c_void;

/// The most that a name or a resolver's name has.
const NAME_BYTES: usize = 4096;

fn follow(tx: &mut Tx, pointer: Address, of: Described, count: usize) -> Result<*mut c_void> {
    let (of, mut addresses) = (types::for_object(of)?, tx.addresses());
    let (holder, at) = addresses.find(pointer, 8, 8, "pointer")?;
    let pointer = RawPointer(holder.word(at)?);
    if pointer.is_null() {
        return Ok(std::ptr::null_mut());
    }
    let (target, offset) = dynamic::resolve(holder, pointer)?;
    let offset = if offset == 0 { of.root_in(target)? } else { offset };
    addresses.give(target, offset, bytes_of(of, count)?, of.align())
}

#[unsafe(no_mangle)]
extern "C" fn perdure_follow(
    tx: Option<&mut Tx>,
    pointer: Address,
    of: Described,
    count: usize,
) -> *mut c_void {
    ask(tx, std::ptr::null_mut(), |tx| follow(tx, pointer, of, count))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_try_follow(
    tx: Option<&mut Tx>,
    pointer: Address,
    of: Described,
    count: usize,
) -> Address {
    fetch(tx, |tx| match follow(tx, pointer, of, count)? {
        null if null.is_null() => Err(Error::new(ErrorKind::NotFound, "the pointer is null")),
        target => Ok(target),
    })
}

fn point(tx: &mut Tx, pointer: Address, target: Address, is_writable: bool) -> Result<()> {
    let to = (!target.is_null()).then(|| tx.place(target, 1, 1, "target")).transpose()?;
    let place = tx.place(pointer, 8, 8, "pointer")?;
    tx.change(place, |editor| {
        let raw = match to {
            Some(to) => editor.pointer_to(to.object, to.offset, is_writable && !to.is_read_only)?,
            None => RawPointer::NULL,
        };
        editor.set(place.offset, &raw.0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_point(tx: Option<&mut Tx>, pointer: Address, target: Address) -> Status {
    act(tx, |tx| point(tx, pointer, target, true))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_point_read_only(
    tx: Option<&mut Tx>,
    pointer: Address,
    target: Address,
) -> Status {
    act(tx, |tx| point(tx, pointer, target, false))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_point_late(
    tx: Option<&mut Tx>,
    pointer: Address,
    name: Text,
    resolver: Text,
) -> Status {
    act(tx, |tx| {
        let resolver = if resolver.is_null() { "" } else { resolver.get("resolver")? };
        let (name, place) = (name.get("name")?, tx.place(pointer, 8, 8, "pointer")?);
        if name.len().max(resolver.len()) > NAME_BYTES {
            return Err(invalid(format!("a name has at most {NAME_BYTES} bytes")));
        }
        tx.change(place, |editor| {
            let raw = editor.late_pointer_to(LateName { resolver, name })?;
            editor.set(place.offset, &raw.0)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_retarget(tx: Option<&mut Tx>, holder: Id, from: Id, to: Id) -> Status {
    act(tx, |tx| match tx.writer()?.retarget(holder.into(), from.into(), to.into())? {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::NotFound, "the holder has no pointer into that object")),
    })
}
