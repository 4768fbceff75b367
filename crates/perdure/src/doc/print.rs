//! Printing scalars as JSON, and those that JSON lacks as maps with one key that starts with `$`.

use super::Value;
use super::slot::Slot;
use crate::{Error, ErrorKind, Result};
use alloc::{borrow::Cow, format, string::String};
use base64::{display::Base64Display, engine::general_purpose::STANDARD};
use core::fmt::{self, Write};
use perdure_format::atom::{Atom, Description, Tag};
use perdure_format::document::{CLASS_KEY, Meaning};

pub(crate) fn unwritable(_: fmt::Error) -> Error {
    Error::new(ErrorKind::Io, "cannot write the output")
}

pub fn write_string(out: &mut dyn Write, text: &str) -> fmt::Result {
    out.write_char('"')?;
    let mut rest = text;
    while let Some(at) = rest.bytes().position(|byte| byte < b' ' || byte == b'"' || byte == b'\\')
    {
        out.write_str(&rest[..at])?;
        match rest.as_bytes()[at] {
            b'\n' => out.write_str("\\n"),
            b'\r' => out.write_str("\\r"),
            b'\t' => out.write_str("\\t"),
            byte @ (b'"' | b'\\') => write!(out, "\\{}", char::from(byte)),
            byte => write!(out, "\\u{byte:04x}"),
        }?;
        rest = &rest[at + 1..];
    }
    out.write_str(rest)?;
    out.write_char('"')
}

/// The shortest digits that read back as the same float, always with a `.` or an exponent.
pub fn write_float(out: &mut dyn Write, value: f64) -> fmt::Result {
    if value.is_finite() {
        write!(out, "{value:?}")
    } else {
        write!(out, r#"{{"$float":"{value}"}}"#)
    }
}

pub fn write_bytes(out: &mut dyn Write, bytes: &[u8]) -> fmt::Result {
    write!(out, r#"{{"$bytes":"{}"}}"#, Base64Display::new(bytes, &STANDARD))
}

/// A key that is no string is given as its JSON.
pub(super) fn key_text(key: Slot<'_>) -> Result<Cow<'_, str>> {
    match key.word.meaning() {
        Meaning::Int(number) => Ok(format!("{number}").into()),
        Meaning::Alias(_) => {
            let mut json = String::new();
            write_special(&mut json, key).map(|()| json.into())
        }
        _ => key.text().map(Cow::from),
    }
}

/// Prints an atom, an alias or a buffer.
pub(super) fn write_special(out: &mut dyn Write, slot: Slot<'_>) -> Result<()> {
    if let Meaning::Buffer(_) = slot.word.meaning() {
        let data = slot.buffer()?;
        let bytes = data.scope.bytes(data.offset, data.length)?;
        return write_array(out, data.description, bytes).map_err(unwritable);
    }
    Value::of(slot)?;
    let atom =
        Some(slot.atom()?).filter(|atom| Atom::is_sound(atom)).ok_or_else(|| slot.damaged())?;
    write_atom(out, atom).map_err(unwritable)
}

/// Recurses to a depth that a sound atom bounds.
fn write_atom(out: &mut dyn Write, atom: &[u8]) -> fmt::Result {
    match Atom::decode(atom).ok_or(fmt::Error)? {
        Atom::Null => out.write_str("null"),
        Atom::Bool(value) => write!(out, "{value}"),
        Atom::Float(value) => write_float(out, value),
        Atom::Text(Tag::Int, digits) if super::value::parse_decimal(digits).is_some() => {
            out.write_str(digits)
        }
        Atom::Text(Tag::Int | Tag::Str, text) => write_string(out, text),
        Atom::Text(tag, text) => {
            let name = match tag {
                Tag::Decimal => "decimal",
                Tag::Date => "date",
                Tag::Time => "time",
                Tag::DateTime => "datetime",
                _ => "duration",
            };
            write!(out, r#"{{"${name}":"#)?;
            write_string(out, text)?;
            out.write_char('}')
        }
        Atom::Bytes(Tag::Bytes, bytes) => write_bytes(out, bytes),
        Atom::Bytes(_, bytes) => write_string(out, &String::from_utf8_lossy(bytes)),
        Atom::Parts(Tag::Instance, parts) => {
            write!(out, r#"{{"{CLASS_KEY}""#)?;
            for (index, part) in parts.iter().enumerate() {
                out.write_char(if index % 2 == 0 { ':' } else { ',' })?;
                write_atom(out, part)?;
            }
            out.write_char('}')
        }
        Atom::Parts(_, parts) => write_list(out, parts.into_iter(), write_atom),
        Atom::Array(description, bytes) => write_array(out, description, bytes),
    }
}

fn write_list<'a>(
    out: &mut dyn Write,
    items: impl Iterator<Item = &'a [u8]>,
    write: impl Fn(&mut dyn Write, &[u8]) -> fmt::Result,
) -> fmt::Result {
    out.write_char('[')?;
    for (index, item) in items.enumerate() {
        out.write_str(if index == 0 { "" } else { "," })?;
        write(out, item)?;
    }
    out.write_char(']')
}

/// The kind and size of an element that is a little-endian number or a bool.
fn number_type(element: &str) -> Option<(u8, usize)> {
    let named = [
        "|b1 ?", "|i1 b", "<i2 h", "<i4 i", "<i8 l q", "|u1 B", "<u2 H", "<u4 I", "<u8 L Q",
        "<f4 f", "<f8 d",
    ];
    let names = named.into_iter().find(|names| names.split(' ').any(|name| name == element))?;
    Some((names.as_bytes()[1], usize::from(names.as_bytes()[2] - b'0')))
}

fn write_array(out: &mut dyn Write, description: Description<'_>, bytes: &[u8]) -> fmt::Result {
    out.write_str(r#"{"$array":{"type":"#)?;
    write_string(out, description.element)?;
    write!(out, r#","shape":[{}],"data":"#, description.shape)?;
    match number_type(description.element) {
        Some((kind, size)) => write_list(out, bytes.chunks_exact(size), |out, element| {
            let bits = element.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
            match (kind, size) {
                (b'b', _) => write!(out, "{}", bits != 0),
                (b'u', _) => write!(out, "{bits}"),
                (b'i', _) => write!(out, "{}", (bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)),
                (_, 4) => write_float(out, f32::from_bits(bits as u32).into()),
                _ => write_float(out, f64::from_bits(bits)),
            }
        })?,
        None => write!(out, r#""{}""#, Base64Display::new(bytes, &STANDARD))?,
    }
    out.write_str("}}")
}
