//! Documents: JSON in and out, and reading values in place.

use crate::border::{Buffer, Context, Out, Slice, Text, given, offer, utf8};
use crate::error::{Status, gone_as_stale, guard_or, invalid};
use crate::tx::{Tx, act, ask, visit_all};
use perdure::doc::{JsonStyle, Value};
use perdure::{Error, ErrorKind, Result};
use perdure_import::{Document, explain, parse_json};
use std::ffi::{CString, c_char, c_int};
use std::mem::MaybeUninit;

const DOC_BYTES: usize = 24 * 8;
const SOURCE: &str = "invalid JSON";

/// `perdure_doc`. The value is read only under the stamp that it was made under, which changes
/// before anything that it borrows can go.
#[repr(C)]
struct Doc {
    stamp: u64,
    value: MaybeUninit<Value<'static>>,
    spare: [u8; DOC_BYTES - 8 - size_of::<Value<'static>>()],
}

const _: () = assert!(size_of::<Doc>() == DOC_BYTES && align_of::<Doc>() <= 8);

impl Doc {
    fn new(stamp: u64, value: Value<'_>) -> Self {
        // SAFETY: only the lifetime changes, and the stamp stands in for that.
        let value = unsafe { std::mem::transmute::<Value<'_>, Value<'static>>(value) };
        Self { stamp, value: MaybeUninit::new(value), spare: std::array::from_fn(|_| 0) }
    }
}

/// The argument `doc`. It is copied, since a result may go to the same place.
fn value_of<'t>(tx: &mut Tx, doc: *const Doc) -> Result<Value<'t>> {
    // SAFETY: the header asks for null or a `perdure_doc`.
    let doc = given(unsafe { doc.as_ref() }, "doc")?;
    if doc.stamp != tx.stamp() {
        let message = "`doc` is from another transaction, or from before a document changed";
        return Err(Error::new(ErrorKind::Stale, message));
    }
    // SAFETY: the stamp is the transaction's own random one, so `Doc::new` made this.
    Ok(unsafe { doc.value.assume_init() })
}

fn hand_over(tx: &mut Tx, value: Option<Value<'_>>, out: *mut Doc) -> Result<()> {
    let value =
        value.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no such key or item"))?;
    given((!out.is_null()).then_some(()), "value")?;
    // SAFETY: the header asks for room for a `perdure_doc`.
    unsafe { out.write(Doc::new(tx.stamp(), value)) };
    Ok(())
}

fn not_a(wanted: &str) -> Error {
    Error::new(ErrorKind::TypeMismatch, format!("the value is not {wanted}"))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_doc_set(
    tx: Option<&mut Tx>,
    name: Text,
    pointer: Text,
    json: Buffer,
    size: usize,
) -> Status {
    act(tx, |tx| {
        let json = tx.apart(json.get(size, "json")?)?;
        let json = utf8(&json, "json")?.trim_start_matches('\u{feff}');
        let parse =
            |sink: &mut Document<'_, '_>| parse_json(json, sink).map_err(|it| explain(it, SOURCE));
        parse(&mut Document(None)).map_err(|error| invalid(error.to_string()))?;
        tx.forget_window();
        tx.writer()?.put_with(name.get("name")?, pointer.get("pointer")?, |builder| {
            parse(&mut Document(Some(builder)))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_doc_unset(tx: Option<&mut Tx>, name: Text, pointer: Text) -> Status {
    act(tx, |tx| {
        tx.forget_window();
        tx.writer()?.unset(name.get("name")?, pointer.get("pointer")?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_doc_link(
    tx: Option<&mut Tx>,
    name: Text,
    pointer: Text,
    target: Text,
    target_pointer: Text,
    is_late: bool,
) -> Status {
    act(tx, |tx| {
        let (name, pointer) = (name.get("name")?, pointer.get("pointer")?);
        let (target, target_pointer) =
            (target.get("target")?, target_pointer.get("target_pointer")?);
        tx.forget_window();
        match is_late {
            true => tx.writer()?.link_late(name, pointer, target, target_pointer),
            false => tx.writer()?.link(name, pointer, target, target_pointer),
        }
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_doc_json(
    tx: Option<&mut Tx>,
    name: Text,
    pointer: Text,
    is_pretty: bool,
) -> *mut c_char {
    guard_or(std::ptr::null_mut(), || {
        let (mut json, style) = (String::new(), JsonStyle::new().pretty(is_pretty));
        let tx = given(tx, "tx")?;
        tx.refuse_if_direct()?;
        tx.reader().write_json(name.get("name")?, pointer.get("pointer")?, &style, &mut json)?;
        CString::new(json).map(CString::into_raw).map_err(Error::other)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_json_free(json: *mut c_char) {
    if !json.is_null() {
        // SAFETY: the header asks for what `perdure_doc_json` gave, unchanged.
        drop(unsafe { CString::from_raw(json) });
    }
}

#[unsafe(no_mangle)]
extern "C" fn perdure_doc_open(
    tx: Option<&mut Tx>,
    name: Text,
    pointer: Text,
    value: Out<'_, Doc>,
) -> Status {
    act(tx, |tx| {
        tx.refuse_if_direct()?;
        let stamp = tx.stamp();
        let found = tx.reader().document(name.get("name")?)?.at(pointer.get("pointer")?)?;
        given(value, "value")?.write(Doc::new(stamp, found));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_doc_get(
    tx: Option<&mut Tx>,
    doc: *const Doc,
    key: Buffer,
    size: usize,
    value: *mut Doc,
) -> Status {
    act(tx, |tx| {
        let map = value_of(tx, doc)?.as_map().ok_or_else(|| not_a("a map"))?;
        hand_over(tx, map.get(utf8(key.get(size, "key")?, "key")?).map_err(gone_as_stale)?, value)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_doc_item(
    tx: Option<&mut Tx>,
    doc: *const Doc,
    index: usize,
    value: *mut Doc,
) -> Status {
    act(tx, |tx| {
        let list = value_of(tx, doc)?.as_list().ok_or_else(|| not_a("a list"))?;
        hand_over(tx, list.get(index).map_err(gone_as_stale)?, value)
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_doc_each(
    tx: *mut Tx,
    doc: *const Doc,
    visit: Option<extern "C" fn(Slice, *const Doc, Context) -> Status>,
    context: Context,
) -> Status {
    visit_all(
        tx,
        |tx| Ok((value_of(tx, doc)?, tx.stamp())),
        |_, (map, stamp), go_on| {
            let visit = given(visit, "visit")?;
            map.as_map().ok_or_else(|| not_a("a map"))?.iter().try_for_each(|entry| {
                let (key, value) = entry?;
                go_on(visit(key.as_bytes().into(), &Doc::new(stamp, value), context))
            })
        },
    )
}

#[unsafe(no_mangle)]
extern "C" fn perdure_doc_kind(tx: Option<&mut Tx>, doc: *const Doc) -> c_int {
    ask(tx, 0, |tx| {
        Ok(match value_of(tx, doc)? {
            Value::Null => 1,
            Value::Bool(_) => 2,
            Value::Int(_) => 3,
            Value::BigInt(_) => 4,
            Value::Float(_) => 5,
            Value::Str(_) => 6,
            Value::List(_) => 7,
            Value::Map(_) => 8,
            _ => return Err(not_a("of a kind that this library knows")),
        })
    })
}

macro_rules! scalars {
    ($($function:ident -> $to:ty, $wanted:literal { $($value:pat => $result:expr),* })*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $function(tx: Option<&mut Tx>, doc: *const Doc, out: Out<'_, $to>) -> Status {
            act(tx, |tx| {
                offer(out, match value_of(tx, doc)? {
                    $($value => $result,)*
                    _ => return Err(not_a($wanted)),
                });
                Ok(())
            })
        }
    )*};
}

scalars! {
    perdure_doc_bool -> bool, "true or false" { Value::Bool(value) => value }
    perdure_doc_int -> i64, "an integer of 64 bits" { Value::Int(value) => value }
    perdure_doc_float -> f64, "a number" {
        Value::Float(value) => value,
        Value::Int(value) => value as f64,
        Value::BigInt(digits) => digits.parse().unwrap_or(f64::NAN)
    }
    perdure_doc_string -> Slice, "a string" {
        Value::Str(text) | Value::BigInt(text) => text.as_bytes().into()
    }
    perdure_doc_size -> usize, "a list or a map" {
        Value::List(list) => list.len(),
        Value::Map(map) => map.len()
    }
}
