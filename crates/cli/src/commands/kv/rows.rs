//! What `kv scan` prints: a key, a tab and a value on each line. A spreadsheet's export looks much
//! the same, so what a scan never prints is refused.

use super::load::{Lines, Put};
use super::text;
use perdure::Result;

/// Starts on the first line.
pub fn parse(lines: &mut Lines<'_>, put: Put<'_>) -> Result<()> {
    let (mut key, mut value, mut is_first) = (Vec::new(), Vec::new(), true);
    loop {
        let (key_text, value_text) = split(&lines.line).map_err(|why| lines.fault(why))?;
        text::unescape(key_text, &mut key).map_err(|why| lines.fault(why))?;
        text::unescape(value_text, &mut value).map_err(|why| lines.fault(why))?;
        if has_doubled_quotes(value_text) {
            lines.doubt("the value keeps its quotes: if a spreadsheet added them, use `import`");
        }
        // A scan has the empty key first, or in reverse last.
        let mut blank_row = None;
        if key.is_empty() && value.is_empty() {
            lines.doubt("a lone tab is loaded as the empty key, though it may be a blank row");
            let why = "a lone tab may be a spreadsheet's blank row or the empty key: remove it and \
                       any title above it, or move it to the first line";
            blank_row = (!is_first).then(|| lines.fault(why));
        }
        lines.put(put, &key, &value)?;
        if !lines.advance_to_text()? {
            return Ok(());
        }
        blank_row.map_or(Ok(()), Err)?;
        is_first = false;
    }
}

fn split(line: &[u8]) -> Result<(&[u8], &[u8]), &'static str> {
    let line = str::from_utf8(line).map_err(
        |_| "it is not UTF-8: convert the file with `iconv`, or write such bytes as \\xHH",
    )?;
    match line.split_once('\t') {
        None if line.starts_with(['[', '{']) => {
            Err("this looks like JSON: scan without --json, or make a document with `import`")
        }
        None if line.contains([',', ';']) => {
            Err("expected a key, a tab and a value: if this is CSV, `import` reads it")
        }
        None => Err("expected a key, a tab and a value, as `kv scan` prints them"),
        Some((_, value)) if value.contains('\t') => {
            Err("it has a second tab: one in a key or value is written \\x09")
        }
        Some((key, _)) if key.starts_with('"') => {
            Err("the key starts with a quote, as from a spreadsheet: export it unquoted or use \
             `import`, or write a quote that belongs to the key as \\x22")
        }
        Some((key, value)) => Ok((key.as_bytes(), value.as_bytes())),
    }
}

/// Whether it is quoted as a spreadsheet quotes text that has quotes in it.
fn has_doubled_quotes(value: &[u8]) -> bool {
    let [b'"', inner @ .., b'"'] = value else { return false };
    let mut runs = inner.split(|byte| *byte != b'"');
    inner.contains(&b'"') && runs.all(|quotes| quotes.len() % 2 == 0)
}
