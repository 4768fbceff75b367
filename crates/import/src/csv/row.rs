//! Splits text into rows of cells.
//!
//! The `csv` crate is not used because it accepts any input by design: an unclosed quote swallows
//! the rest of the file, and text after a closing quote joins the cell, both without a sign.

use std::ops::Range;

use memchr::{memchr, memchr2};

use crate::limits::MAX_COLUMNS;
use crate::window::Window;
use crate::{InputError, Options, Spaces};

pub(super) struct Cell {
    /// Offsets in the window, without the quotes.
    pub range: Range<usize>,
    pub is_quoted: bool,
}

/// The current row, and the rules for finding the next.
pub(super) struct Rows {
    pub cells: Vec<Cell>,
    /// Offset of the row in the window.
    pub start: usize,
    /// Skipped rows that had delimiters but no text.
    pub empty_row_count: u64,
    delimiter: u8,
    has_quotes: bool,
    spaces: Option<Spaces>,
}

enum Fault {
    OutOfText,
    At(usize, String),
}

impl Rows {
    pub fn new(delimiter: u8, options: &Options) -> Self {
        Self {
            cells: Vec::new(),
            start: 0,
            empty_row_count: 0,
            delimiter,
            has_quotes: !options.no_quotes,
            spaces: options.spaces,
        }
    }

    /// Moves to the next row that is not blank. Returns false at the end of the input.
    pub fn advance(&mut self, window: &mut Window) -> Result<bool, InputError> {
        self.cells.clear();
        while window.skip_while(|byte| matches!(byte, b'\r' | b'\n'))?.is_some() {
            self.start = window.cursor;
            match self.split(window.text.as_bytes(), window.is_complete()) {
                Ok(end) => window.cursor = end,
                Err(Fault::At(offset, message)) => return Err(window.error_at(offset, message)),
                Err(Fault::OutOfText) => {
                    window.fill()?;
                    continue;
                }
            }
            if self.used_width(&window.text) > 0 || self.cells.iter().any(|cell| cell.is_quoted) {
                return Ok(true);
            }
            self.empty_row_count += u64::from(self.cells.len() > 1);
        }
        Ok(false)
    }

    /// The number of cells up to the last that holds more than white space.
    pub fn used_width(&self, text: &str) -> usize {
        // Old DOS programs end a file with Ctrl-Z.
        let is_used = |cell: &Cell| !matches!(text[cell.range.clone()].trim_ascii(), "" | "\x1a");
        self.cells.iter().rposition(is_used).map_or(0, |last| last + 1)
    }

    /// Fills `cells` and returns the offset of the row's line break.
    fn split(&mut self, bytes: &[u8], is_complete: bool) -> Result<usize, Fault> {
        self.cells.clear();
        let mut at = self.start;
        loop {
            if self.cells.len() == MAX_COLUMNS {
                return Err(Fault::At(
                    at,
                    format!("the row is over the limit of {MAX_COLUMNS} columns"),
                ));
            }
            let first = self.after_padding(bytes, at);
            let opens_quote = self.has_quotes && bytes.get(first) == Some(&b'"');
            at = match self.spaces {
                Some(Spaces::Trim) if opens_quote => self.quoted(bytes, first, is_complete)?,
                Some(Spaces::Trim) => self.unquoted(bytes, first)?,
                _ if opens_quote && first == at => self.quoted(bytes, at, is_complete)?,
                None if opens_quote => {
                    return Err(Fault::At(
                        at,
                        format!("a space precedes a quote; {SPACES_ADVICE}"),
                    ));
                }
                _ => self.unquoted(bytes, at)?,
            };
            match bytes.get(at) {
                Some(&byte) if byte == self.delimiter => at += 1,
                None if !is_complete => return Err(Fault::OutOfText),
                _ => return Ok(at),
            }
        }
    }

    fn unquoted(&mut self, bytes: &[u8], start: usize) -> Result<usize, Fault> {
        let length = bytes[start..].iter().position(|&byte| self.ends_cell(byte) || byte == 0);
        let stop = length.map_or(bytes.len(), |length| start + length);
        if bytes.get(stop) == Some(&0) {
            let message = "a NUL byte: the file is binary or damaged, or needs --encoding utf-16le or utf-16be";
            return Err(Fault::At(stop, message.into()));
        }
        let mut end = stop;
        while self.spaces == Some(Spaces::Trim) && end > start && self.is_padding(bytes[end - 1]) {
            end -= 1;
        }
        self.cells.push(Cell { range: start..end, is_quoted: false });
        Ok(stop)
    }

    fn quoted(&mut self, bytes: &[u8], opening: usize, is_complete: bool) -> Result<usize, Fault> {
        let malformed = |what: &str| {
            Fault::At(
                opening,
                format!(
                    "the quote that opens here {what}; write a quote inside a quoted cell twice, or \
                     pass --no-quotes if quotes are plain text"
                ),
            )
        };
        let mut at = opening + 1;
        let closing = loop {
            match memchr(b'"', &bytes[at..]) {
                Some(distance) if bytes.get(at + distance + 1) == Some(&b'"') => at += distance + 2,
                Some(distance) => break at + distance,
                None if is_complete => return Err(malformed("is never closed")),
                None => return Err(Fault::OutOfText),
            }
        };
        let stop = self.after_padding(bytes, closing + 1);
        if bytes.get(stop).is_some_and(|&byte| !self.ends_cell(byte)) {
            return Err(malformed(match memchr2(b'\n', b'\r', &bytes[opening..closing]) {
                Some(_) => "is not closed on its line, and the next quote does not end a cell",
                None => "closes before the end of its cell",
            }));
        }
        self.cells.push(Cell { range: opening + 1..closing, is_quoted: true });
        Ok(stop)
    }

    fn after_padding(&self, bytes: &[u8], at: usize) -> usize {
        at + bytes[at..].iter().take_while(|&&byte| self.is_padding(byte)).count()
    }

    fn is_padding(&self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t') && byte != self.delimiter
    }

    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.delimiter || matches!(byte, b'\n' | b'\r')
    }
}

pub(super) const SPACES_ADVICE: &str =
    "pass --spaces trim if spaces around cells are layout, or --spaces keep if they are data";

/// Gives the text that a cell stands for.
#[derive(Default)]
pub(super) struct Unquoter {
    /// The file's own line break, if it is CRLF or CR and is to become LF inside cells.
    pub line_break: Option<&'static str>,
    pub changed_line_break: bool,
    buffer: String,
}

impl Unquoter {
    pub fn text<'a>(&'a mut self, cell: &Cell, window_text: &'a str) -> &'a str {
        let mut rest = &window_text[cell.range.clone()];
        if !cell.is_quoted || memchr2(b'"', b'\r', rest.as_bytes()).is_none() {
            return rest;
        }
        self.buffer.clear();
        self.buffer.reserve_exact(rest.len());
        while let Some(distance) = memchr2(b'"', b'\r', rest.as_bytes()) {
            self.buffer.push_str(&rest[..distance]);
            rest = &rest[distance..];
            let (character, length_bytes) = match self.line_break {
                _ if rest.starts_with('"') => ('"', 2),
                Some(line_break) if rest.starts_with(line_break) => ('\n', line_break.len()),
                _ => ('\r', 1),
            };
            self.changed_line_break |= character == '\n';
            self.buffer.push(character);
            rest = &rest[length_bytes..];
        }
        self.buffer.push_str(rest);
        &self.buffer
    }
}
