//! Strings, numbers and words. Each function moves `at` past its token only when it succeeds.

use crate::limits::{MAX_DEPTH, MAX_FLOAT_BYTES};

pub(super) const ENDS_EARLY: &str = "the input ends before the JSON value is complete";

#[derive(Clone, Copy)]
pub(super) enum Fault {
    OutOfText,
    At(usize, Problem),
}

#[derive(Clone, Copy)]
pub(super) enum Problem {
    ExpectedValue,
    ExpectedKey,
    ExpectedColon,
    ExpectedMapEnd,
    ExpectedListEnd,
    ExpectedDigit,
    LeadingZero,
    FloatOverflow,
    FloatTooLong,
    BadEscape,
    LoneSurrogate,
    ControlInString,
    LineEndsEarly,
    TooDeep,
}

impl Fault {
    /// The offset to report and the message, given that no more text will come.
    #[cold]
    pub fn explain(self, text: &str, token_start: usize) -> (usize, String) {
        let Self::At(offset, problem) = self else {
            return if text[token_start..].starts_with('"') {
                (token_start, "the input ends inside the string that starts here".into())
            } else {
                (text.len(), ENDS_EARLY.into())
            };
        };
        let found = text[offset..].chars().next().unwrap_or(' ');
        let advice = match found {
            'N' | 'I' => " (JSON has no NaN, None or Infinity)",
            '/' | '#' => " (JSON has no comments)",
            '\'' | '“' | '”' => " (JSON strings take straight double quotes)",
            _ => "",
        };
        let expected = |what: &str| format!("expected {what}, found {found:?}{advice}");
        let message = match problem {
            Problem::ExpectedValue | Problem::ExpectedKey if matches!(found, ']' | '}') => {
                format!("unexpected {found:?}: a value is missing, or a comma is left over")
            }
            Problem::ExpectedValue => expected("a JSON value"),
            Problem::ExpectedKey => expected("a key in double quotes"),
            Problem::ExpectedColon => expected("':'"),
            Problem::ExpectedMapEnd => expected("',' or '}'"),
            Problem::ExpectedListEnd => expected("',' or ']'"),
            Problem::ExpectedDigit => expected("a digit"),
            Problem::LeadingZero => "a number has a leading zero; quote it to keep the zero".into(),
            Problem::FloatOverflow => "the number is too large for a 64-bit float; quote it to keep it".into(),
            Problem::FloatTooLong => format!("the float is over the limit of {MAX_FLOAT_BYTES} characters"),
            Problem::BadEscape => r"invalid escape; a backslash itself is written \\".into(),
            Problem::LoneSurrogate => "the escape is half of a surrogate pair, which is no character".into(),
            Problem::ControlInString => format!("{found:?} in a string must be escaped; is a closing quote missing?"),
            Problem::LineEndsEarly => "the line ends before its value does; if the file is one document, pass --format json".into(),
            Problem::TooDeep => format!("nesting is over the limit of {MAX_DEPTH} levels"),
        };
        (offset, message)
    }
}

#[inline(always)]
pub(super) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

#[inline(always)]
pub(super) fn word(text: &str, at: &mut usize, word: &str) -> Result<(), Fault> {
    let rest = &text.as_bytes()[*at..];
    if rest.starts_with(word.as_bytes()) {
        *at += word.len();
        Ok(())
    } else if word.as_bytes().starts_with(rest) {
        Err(Fault::OutOfText)
    } else {
        Err(Fault::At(*at, Problem::ExpectedValue))
    }
}

/// A string without escapes is borrowed from `text`; any other is built in `unescaped`.
#[inline(always)]
pub(super) fn string<'a>(
    text: &'a str,
    at: &mut usize,
    unescaped: &'a mut String,
) -> Result<&'a str, Fault> {
    let start = *at + 1;
    let stop = find_special(text.as_bytes(), start)?;
    if text.as_bytes()[stop] == b'"' {
        *at = stop + 1;
        return Ok(&text[start..stop]);
    }
    *at = unescape(text, start, unescaped)?;
    Ok(unescaped)
}

/// Finds the next quote, backslash or control byte. Most strings are too short to repay a call
/// to a vector routine, so this tests eight bytes at a time in an integer.
#[inline(always)]
fn find_special(bytes: &[u8], mut at: usize) -> Result<usize, Fault> {
    const ONES: u64 = u64::MAX / 0xff;
    // Sets the top bit of each byte under `bound`. A borrow can only flag bytes after a true hit.
    let below = |word: u64, bound: u8| word.wrapping_sub(ONES * u64::from(bound)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    while let Some(chunk) = bytes[at..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let hits = (below(word, b' ') | equal(word, b'"') | equal(word, b'\\')) & (ONES << 7);
        if hits != 0 {
            return Ok(at + hits.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    let distance = bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '));
    distance.map(|distance| at + distance).ok_or(Fault::OutOfText)
}

/// Returns the offset after the closing quote.
fn unescape(text: &str, mut at: usize, unescaped: &mut String) -> Result<usize, Fault> {
    let bytes = text.as_bytes();
    unescaped.clear();
    // No string outgrows its text, and growth by doubling could overshoot the heap bound.
    unescaped.reserve_exact(text.len() - at);
    loop {
        let stop = find_special(bytes, at)?;
        unescaped.push_str(&text[at..stop]);
        match bytes[stop] {
            b'"' => return Ok(stop + 1),
            b'\\' => {
                let (character, length_bytes) = escape(bytes, stop)?;
                unescaped.push(character);
                at = stop + length_bytes;
            }
            _ => return Err(Fault::At(stop, Problem::ControlInString)),
        }
    }
}

fn escape(bytes: &[u8], at: usize) -> Result<(char, usize), Fault> {
    let byte = |distance: usize| bytes.get(at + distance).copied().ok_or(Fault::OutOfText);
    let code_unit = |first: usize| {
        (first..first + 4).try_fold(0, |unit, distance| {
            let digit = char::from(byte(distance)?).to_digit(16);
            Ok(unit << 4 | digit.ok_or(Fault::At(at, Problem::BadEscape))? as u16)
        })
    };
    let character = match byte(1)? {
        plain @ (b'"' | b'\\' | b'/') => char::from(plain),
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'u' => {
            let first = code_unit(2)?;
            if let Some(character) = char::from_u32(first.into()) {
                return Ok((character, 6));
            }
            if byte(6)? == b'\\'
                && byte(7)? == b'u'
                && let Some(Ok(character)) = char::decode_utf16([first, code_unit(8)?]).next()
            {
                return Ok((character, 12));
            }
            return Err(Fault::At(at, Problem::LoneSurrogate));
        }
        _ => return Err(Fault::At(at, Problem::BadEscape)),
    };
    Ok((character, 2))
}

pub(super) enum Number<'a> {
    Int(i64),
    BigInt(&'a str),
    Float(f64),
}

#[inline]
pub(super) fn number<'a>(
    text: &'a str,
    at: &mut usize,
    is_complete: bool,
) -> Result<Number<'a>, Fault> {
    let (bytes, start) = (text.as_bytes(), *at);
    let after_digits =
        |from: usize| match bytes[from..].iter().position(|byte| !byte.is_ascii_digit()) {
            Some(0) => Err(Fault::At(from, Problem::ExpectedDigit)),
            Some(count) => Ok(from + count),
            None if is_complete && from < bytes.len() => Ok(bytes.len()),
            None => Err(Fault::OutOfText),
        };
    let first_digit = start + usize::from(bytes[start] == b'-');
    let integer_end = after_digits(first_digit)?;
    if bytes[first_digit] == b'0' && integer_end > first_digit + 1 {
        return Err(Fault::At(start, Problem::LeadingZero));
    }
    let mut end = integer_end;
    if bytes.get(end) == Some(&b'.') {
        end = after_digits(end + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(end) {
        end = after_digits(end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))))?;
    }
    let literal = &text[start..end];
    let number = if end == integer_end {
        literal.parse().map_or(Number::BigInt(literal), Number::Int)
    } else if literal.len() > MAX_FLOAT_BYTES {
        return Err(Fault::At(start, Problem::FloatTooLong));
    } else {
        let value = literal.parse().ok().filter(|value: &f64| value.is_finite());
        Number::Float(value.ok_or(Fault::At(start, Problem::FloatOverflow))?)
    };
    *at = end;
    Ok(number)
}
