//! Declaring, allocating and freeing values; strings and boxes.

use crate::border::{Address, Buffer, Handle, Out, Slice, given, utf8};
use crate::error::{Status, invalid};
use crate::tx::{Tx, act, ask, fetch};
use crate::types::{self, Described};
use perdure::dynamic::{Item, KeyForm, Of, Part};
use perdure::{PBytes, Result};
use perdure_engine::Editor;
use std::ffi::c_void;

/// The size of an array, which the header does not allow to be empty.
pub fn bytes_of(of: Part<'_>, count: usize) -> Result<u64> {
    let bytes = (count != 0).then(|| of.bytes().saturating_mul(count as u64));
    bytes.ok_or_else(|| invalid("`count` is 0"))
}

fn allocate(editor: &mut Editor<'_>, of: Part<'_>, count: usize) -> Result<u64> {
    let layout = of.layout(editor, count as u64)?;
    editor.allocate_zeroed(layout)
}

#[unsafe(no_mangle)]
extern "C" fn perdure_edit(tx: Option<&mut Tx>, address: Address, size: usize) -> *mut c_void {
    fetch(tx, |tx| {
        let place = tx.place(address, size as u64, 1, "address")?;
        tx.change(place, |editor| editor.write(place.offset, size as u64).map(drop))?;
        Ok(address.cast_mut())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_alloc(
    tx: Option<&mut Tx>,
    near: Address,
    of: Described,
    count: usize,
) -> *mut c_void {
    fetch(tx, |tx| {
        let (of, place) = (types::for_object(of)?, tx.place(near, 1, 1, "near")?);
        let bytes = bytes_of(of, count)?;
        let offset = tx.change(place, |editor| allocate(editor, of, count))?;
        tx.beside(place, offset, bytes)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_free(
    tx: Option<&mut Tx>,
    value: Address,
    of: Described,
    count: usize,
) -> Status {
    act(tx, |tx| {
        let of = types::for_object(of)?;
        if value.is_null() {
            return Ok(());
        }
        let place = tx.place(value, bytes_of(of, count)?, of.align(), "value")?;
        tx.change(place, |editor| {
            if editor.scope().root().is_some_and(|(root, _)| root == place.offset) {
                return Err(invalid("an object's root cannot be freed: delete the object"));
            }
            of.free(editor, place.offset, count as u64)
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_clear(tx: Option<&mut Tx>, value: Address, of: Described) -> *mut c_void {
    fetch(tx, |tx| {
        let of = types::for_object(of)?;
        let place = tx.place(value, of.bytes(), of.align(), "value")?;
        tx.change(place, |editor| {
            of.free_contents(editor, place.offset, 1)?;
            editor.write(place.offset, of.bytes()).map(|bytes| bytes.fill(0))
        })?;
        Ok(value.cast_mut())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_handle_of(
    tx: Option<&mut Tx>,
    address: Address,
    handle: Out<'_, Handle>,
) -> Status {
    act(tx, |tx| {
        let place = tx.place(address, 1, 1, "address")?;
        given(handle, "handle")?
            .write(Handle { object: place.object.into(), offset: place.offset });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_at(
    tx: Option<&mut Tx>,
    handle: Handle,
    of: Described,
    count: usize,
) -> Address {
    fetch(tx, |tx| {
        let (of, mut addresses) = (types::for_object(of)?, tx.addresses());
        let scope = addresses.session.scope(handle.object.into())?;
        addresses.give(scope, handle.offset, bytes_of(of, count)?, of.align())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_bytes_get(tx: Option<&mut Tx>, bytes: Address) -> Slice {
    ask(tx, Slice::NONE, |tx| {
        let (scope, offset) = tx.addresses().find(bytes, 16, 8, "bytes")?;
        KeyForm::Bytes.read(scope, offset).map(Slice::from)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_string_get(tx: Option<&mut Tx>, string: Address) -> Slice {
    ask(tx, Slice::NONE, |tx| {
        let (scope, offset) = tx.addresses().find(string, 16, 8, "string")?;
        KeyForm::Text.read(scope, offset).map(Slice::from)
    })
}

fn set_bytes(tx: &mut Tx, at: Address, name: &str, value: &[u8]) -> Result<()> {
    let (value, place) = (tx.apart(value)?, tx.place(at, 16, 8, name)?);
    tx.change(place, |editor| {
        Of::<PBytes>::IT.free_contents(editor, place.offset, 1)?;
        KeyForm::Bytes.write(editor, place.offset, &value)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_bytes_set(
    tx: Option<&mut Tx>,
    bytes: Address,
    data: Buffer,
    size: usize,
) -> Status {
    act(tx, |tx| set_bytes(tx, bytes, "bytes", data.get(size, "data")?))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_string_set(
    tx: Option<&mut Tx>,
    string: Address,
    text: Buffer,
    size: usize,
) -> Status {
    act(tx, |tx| set_bytes(tx, string, "string", utf8(text.get(size, "text")?, "text")?.as_bytes()))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_box_get(tx: Option<&mut Tx>, boxed: Address, of: Described) -> *mut c_void {
    ask(tx, std::ptr::null_mut(), |tx| {
        let (of, mut addresses) = (types::for_object(of)?, tx.addresses());
        let (scope, at) = addresses.find(boxed, 8, 8, "box")?;
        match scope.word(at)? {
            0 => Ok(std::ptr::null_mut()),
            offset => addresses.give(scope, offset, of.bytes(), of.align()),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_box_new(tx: Option<&mut Tx>, boxed: Address, of: Described) -> *mut c_void {
    fetch(tx, |tx| {
        let (of, place) = (types::for_object(of)?, tx.place(boxed, 8, 8, "box")?);
        let offset = tx.change(place, |editor| {
            if let old @ 1.. = editor.word(place.offset)? {
                of.free(editor, old, 1)?;
            }
            let offset = allocate(editor, of, 1)?;
            editor.set(place.offset, &offset).map(|()| offset)
        })?;
        tx.beside(place, offset, of.bytes())
    })
}
