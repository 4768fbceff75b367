//! The two sides of a gate.

use crate::border::{Address, Context, Handle, Id, Items, Slice, Text, given, milliseconds};
use crate::contexts::number_of;
use crate::error::{
    OK, Status, catch, dispose, from_callback, guard, guard_or, invalid, kind_of, report,
};
use crate::store::Store;
use crate::tx::{Tx, fetch};
use crate::types::{self, Described};
use perdure::dynamic::Item;
use perdure::gate::{self, Pointer, Service};
use perdure::{Error, ErrorKind, Result};
use perdure_engine::Layout;
use std::ffi::{CString, c_char, c_int};

/// `perdure_parcel`.
#[repr(C)]
struct Parcel {
    bytes: Slice,
    pointers: Items<Handle>,
    pointer_count: usize,
}

/// `perdure_request`.
#[repr(C)]
struct Request {
    entry: *const c_char,
    parcel: Parcel,
    user: u32,
    process_id: u32,
    context: *const c_char,
}

/// `perdure_gate`.
struct Gate {
    inner: gate::Gate,
    /// A copy, since the caller may pass on the last reply.
    request: Vec<u8>,
    /// The last reply's.
    pointers: Vec<Handle>,
}

/// `perdure_call`, which is empty once it has been answered.
type Call<'s> = Option<gate::Call<'s>>;

impl Parcel {
    fn of(bytes: &[u8], pointers: &[Handle]) -> Self {
        Self { bytes: bytes.into(), pointers: pointers.into(), pointer_count: pointers.len() }
    }
}

fn contents(parcel: Option<&Parcel>) -> Result<(&[u8], Vec<Pointer>)> {
    let Some(parcel) = parcel else { return Ok((&[], Vec::new())) };
    let handles = parcel.pointers.get(parcel.pointer_count, "pointers")?;
    let pointers = handles.iter().map(|it| Pointer::from_parts(it.object.into(), it.offset));
    Ok((parcel.bytes.get("data")?, pointers.collect()))
}

fn handles(pointers: &[Pointer]) -> Vec<Handle> {
    pointers.iter().map(|it| Handle { object: it.object().into(), offset: it.offset() }).collect()
}

fn answered() -> Error {
    invalid("the call has been answered")
}

#[unsafe(no_mangle)]
extern "C" fn perdure_gate_open(store: Option<&Store>, name: Text) -> Option<Box<Gate>> {
    guard_or(None, || {
        let inner = gate::Gate::open(&given(store, "store")?.inner, name.get("name")?)?;
        Ok(Some(Box::new(Gate { inner, request: Vec::new(), pointers: Vec::new() })))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_gate_close(gate: Option<Box<Gate>>) {
    dispose(gate);
}

#[unsafe(no_mangle)]
extern "C" fn perdure_gate_call(
    gate: Option<&mut Gate>,
    entry: Text,
    request: *const Parcel,
    reply: *mut Parcel,
) -> Status {
    guard(|| {
        let gate = given(gate, "gate")?;
        // SAFETY: it is null or a parcel, and is not used once `reply`, which may be the same, is written.
        let (bytes, pointers) = contents(unsafe { request.as_ref() })?;
        if bytes.len() > gate::MAX_MESSAGE_BYTES {
            let message = format!(
                "a call carries at most {} bytes, not {}",
                gate::MAX_MESSAGE_BYTES,
                bytes.len()
            );
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        bytes.clone_into(&mut gate.request);
        let answer = gate.inner.call(entry.get("entry")?, &gate.request, &pointers)?;
        gate.pointers = handles(answer.pointers());
        if !reply.is_null() {
            // SAFETY: the header asks for room for a parcel.
            unsafe { reply.write(Parcel::of(answer.bytes(), &gate.pointers)) };
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_service_open(
    store: Option<&Store>,
    name: Text,
    entries: Items<Text>,
    count: usize,
) -> Option<Box<Service>> {
    guard_or(None, || {
        let entries = entries.get(count, "entries")?.iter().map(|entry| entry.get("entries"));
        let entries = entries.collect::<Result<Vec<_>>>()?;
        Ok(Some(Box::new(Service::open(
            &given(store, "store")?.inner,
            name.get("name")?,
            &entries,
        )?)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_service_close(service: Option<Box<Service>>) {
    dispose(service);
}

#[unsafe(no_mangle)]
extern "C" fn perdure_service_answer(
    service: Option<&mut Service>,
    timeout_ms: u64,
    handle: Option<extern "C" fn(&mut Call<'_>, &Request, Context) -> Status>,
    context: Context,
) -> Status {
    guard(|| {
        let (service, handle) = (given(service, "service")?, given(handle, "handle")?);
        let call = service.next(milliseconds(timeout_ms))?.ok_or_else(|| {
            Error::new(ErrorKind::Timeout, format!("no call came within {timeout_ms} ms"))
        })?;
        let (caller, pointers) = (call.caller(), handles(call.pointers()));
        let text = |text: &str| CString::new(text).unwrap_or_default();
        let (entry, its_context) = (text(call.entry()), caller.context.as_deref().map(text));
        let request = Request {
            entry: entry.as_ptr(),
            parcel: Parcel::of(call.bytes(), &pointers),
            user: caller.user,
            process_id: caller.process_id,
            context: its_context.as_ref().map_or(std::ptr::null(), |it| it.as_ptr()),
        };
        let mut call = Some(call);
        let outcome = from_callback(handle(&mut call, &request, context));
        // A caller that has gone is no failure of the service.
        let _ = call.map(|call| match outcome {
            Ok(()) => call.reply(&[], &[]),
            Err(error) => call.fail(&error),
        });
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_call_reply(call: Option<&mut Call<'_>>, reply: Option<&Parcel>) -> Status {
    guard(|| {
        let (bytes, pointers) = contents(reply)?;
        given(call, "call")?.take().ok_or_else(answered)?.reply(bytes, &pointers)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_call_fail(
    call: Option<&mut Call<'_>>,
    status: Status,
    message: Text,
) -> Status {
    guard(|| {
        if status >= OK {
            return Err(invalid(format!("a failure has a status below zero, not {status}")));
        }
        let error = Error::new(kind_of(status), message.get("message")?);
        given(call, "call")?.take().ok_or_else(answered)?.fail(&error)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_call_rights(call: Option<&mut Call<'_>>, object: Id) -> c_int {
    let rights =
        catch(|| given(call, "call")?.as_ref().ok_or_else(answered)?.rights(object.into()));
    rights.map_or_else(|error| report(&error), number_of)
}

#[unsafe(no_mangle)]
extern "C" fn perdure_at_checked(tx: Option<&mut Tx>, pointer: Handle, of: Described) -> Address {
    fetch(tx, |tx| {
        let (of, mut addresses) = (types::for_object(of)?, tx.addresses());
        let scope = addresses.session.scope(pointer.object.into())?;
        if pointer.offset == 0 || scope.root().is_some_and(|(root, _)| root == pointer.offset) {
            return addresses.give(scope, of.root_in(scope)?, of.bytes(), of.align());
        }
        let stored = of.find(scope)?.ok_or_else(|| {
            Error::new(
                ErrorKind::TypeMismatch,
                format!("object {:?} holds no value of that type", scope.id()),
            )
        })?;
        scope.check_allocated(
            pointer.offset,
            Layout { of: stored, bytes: of.bytes(), align: of.align() },
        )?;
        addresses.give(scope, pointer.offset, of.bytes(), of.align())
    })
}
