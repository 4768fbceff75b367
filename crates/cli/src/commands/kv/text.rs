//! Any bytes as text that fits in a field of a line.

use crate::{failure::Outcome, output::Output};

pub use perdure::kv::escaped;

/// Bounds the memory that printing a value takes.
const PIECE_BYTES: usize = 64 << 10;

/// Calls `print` on pieces of `bytes` that end where characters do.
pub fn in_pieces(mut bytes: &[u8], mut print: impl FnMut(&[u8]) -> Outcome) -> Outcome {
    while bytes.len() > PIECE_BYTES {
        let starts_character = |at: &usize| bytes[*at] & 0xc0 != 0x80;
        let end = (PIECE_BYTES - 3..=PIECE_BYTES).rfind(starts_character).unwrap_or(PIECE_BYTES);
        print(&bytes[..end])?;
        bytes = &bytes[end..];
    }
    print(bytes)
}

pub fn print_escaped(out: &mut Output, bytes: &[u8]) -> Outcome {
    // Most fields need no copy.
    let is_plain =
        bytes.iter().fold(true, |all, it| all & (b' '..=b'~').contains(it) & (*it != b'\\'));
    in_pieces(bytes, |piece| match str::from_utf8(piece) {
        Ok(text) if is_plain => out.put(text),
        _ => out.put(&escaped(piece)),
    })
}

/// A key, for a message.
pub fn quoted(key: &[u8]) -> String {
    const SHOWN_BYTES: usize = 100;
    let more = if key.len() > SHOWN_BYTES { "..." } else { "" };
    format!("\"{}{more}\"", escaped(&key[..key.len().min(SHOWN_BYTES)]))
}

/// The byte that two hex digits at the start of `text` stand for.
pub fn hex_byte(text: &[u8]) -> Option<u8> {
    let [high, low] = text.first_chunk()?.map(|digit| char::from(digit).to_digit(16));
    Some((high? << 4 | low?) as u8)
}

/// Sets `out` to `text` with each backslash replaced. `escape` is given what follows it, and gives
/// the byte and how much it used.
pub fn replace_escapes(
    mut text: &[u8],
    out: &mut Vec<u8>,
    escape: impl Fn(&[u8]) -> Option<(u8, usize)>,
) -> Option<()> {
    out.clear();
    // The search by `contains` is much the faster, and most fields have no escape.
    if text.contains(&b'\\') {
        while let Some(at) = text.iter().position(|byte| *byte == b'\\') {
            let (byte, used) = escape(&text[at + 1..])?;
            out.extend_from_slice(&text[..at]);
            out.push(byte);
            text = &text[at + 1 + used..];
        }
    }
    out.extend_from_slice(text);
    Some(())
}

pub fn unescape(text: &[u8], out: &mut Vec<u8>) -> Result<(), &'static str> {
    replace_escapes(text, out, |rest| Some((hex_byte(rest.strip_prefix(b"x")?)?, 3)))
        .ok_or("a backslash must start \\xHH, and is itself written \\x5c")
}
