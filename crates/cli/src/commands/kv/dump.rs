//! What LMDB's `mdb_dump` prints: a header, then a line for each key and for each value.

use super::load::{Lines, Put};
use super::text::{hex_byte, replace_escapes};
use perdure::Result;

const CUT_SHORT: &str = "the dump ends before `DATA=END`, so it was cut short";

pub fn is_start(line: &[u8]) -> bool {
    line.starts_with(b"VERSION=") && !line.contains(&b'\t')
}

/// Starts on the header's first line.
pub fn parse(lines: &mut Lines<'_>, put: Put<'_>) -> Result<()> {
    let is_hex = header(lines)?;
    let (mut key, mut value) = (Vec::new(), Vec::new());
    while next(lines, Lines::advance)?.trim_ascii_end() != b"DATA=END" {
        // LMDB has no empty key, but one that is not in hex may be all spaces.
        if lines.line.iter().all(|byte| *byte == b' ') && (is_hex || lines.line.len() < 2) {
            continue;
        }
        field(lines, is_hex, &mut key)?;
        match next(lines, Lines::advance)? {
            b"" => {
                let why = "a value is due, and a blank line may be a stray one or an empty value: \
                           remove it, or put a space on it";
                return Err(lines.fault(why));
            }
            b"DATA=END" => return Err(lines.fault("the last key has no value")),
            _ => field(lines, is_hex, &mut value)?,
        }
        lines.put(put, &key, &value)?;
    }
    match lines.advance_to_text()? {
        false => Ok(()),
        true if is_start(&lines.line) => Err(lines.fault(
            "a second database starts: load each under its own name, from `mdb_dump -s DATABASE`",
        )),
        true => Err(lines.fault("nothing may follow `DATA=END`")),
    }
}

fn next<'l, 'a>(
    lines: &'l mut Lines<'a>,
    advance: fn(&mut Lines<'a>) -> Result<bool>,
) -> Result<&'l [u8]> {
    if advance(lines)? { Ok(&lines.line) } else { Err(lines.fault(CUT_SHORT)) }
}

/// Says whether the data is in hex.
fn header(lines: &mut Lines<'_>) -> Result<bool> {
    if lines.line.trim_ascii_end() != b"VERSION=3" {
        return Err(lines.fault("only version 3 of this format is known"));
    }
    let mut is_hex = true;
    loop {
        match next(lines, Lines::advance_to_text)?.trim_ascii_end() {
            b"HEADER=END" => return Ok(is_hex),
            b"format=bytevalue" | b"type=btree" => {}
            b"format=print" => is_hex = false,
            line if line.starts_with(b"format=") || line.starts_with(b"type=") => {
                return Err(
                    lines.fault("expected the format `bytevalue` or `print`, and the type `btree`")
                );
            }
            line if line.contains(&b'=') && !line.starts_with(b" ") => {}
            _ => return Err(lines.fault("expected a setting or `HEADER=END`")),
        }
    }
}

fn field(lines: &mut Lines<'_>, is_hex: bool, out: &mut Vec<u8>) -> Result<()> {
    if !is_hex && lines.line.contains(&b'\\') {
        lines.doubt(
            "some versions of `mdb_dump -p` do not escape backslashes, and data that has any \
             then loads wrong: to be sure, dump without -p",
        );
    }
    let text = lines.line.strip_prefix(b" ");
    let text = text.ok_or_else(|| lines.fault("a key or value must follow one space"))?;
    if !is_hex {
        let escape = |rest: &[u8]| match rest {
            [b'\\', ..] => Some((b'\\', 1)),
            _ => Some((hex_byte(rest)?, 2)),
        };
        return replace_escapes(text, out, escape).ok_or_else(|| {
            lines.fault("a backslash is not escaped, as with some versions of `mdb_dump -p`: dump without -p")
        });
    }
    out.clear();
    for digits in text.trim_ascii_end().chunks(2) {
        out.push(hex_byte(digits).ok_or_else(|| lines.fault("expected pairs of hex digits"))?);
    }
    Ok(())
}
