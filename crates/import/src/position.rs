//! Lines and columns, counted in bulk so that the parsers need not.

use memchr::{memchr, memchr_iter, memrchr2};

/// A place in the text. Both count from 1; columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: u64,
    pub column: u64,
}

/// Follows text that arrives in pieces. LF, CRLF and CR each end a line.
#[derive(Clone, Copy)]
pub(crate) struct Tracker {
    pub position: Position,
    after_cr: bool,
}

impl Tracker {
    pub const START: Self = Self { position: Position { line: 1, column: 1 }, after_cr: false };

    pub fn after(mut self, text: &str) -> Self {
        let bytes = text.as_bytes();
        let Some(&last) = bytes.last() else { return self };
        let mut last_line = text;
        if let Some(last_break) = memrchr2(b'\n', b'\r', bytes) {
            let mut breaks = memchr_iter(b'\n', bytes).count();
            if memchr(b'\r', bytes).is_some() {
                let is_lone = |&at: &usize| bytes.get(at + 1) != Some(&b'\n');
                breaks += memchr_iter(b'\r', bytes).filter(is_lone).count();
            }
            breaks -= usize::from(self.after_cr && bytes[0] == b'\n');
            self.position = Position { line: self.position.line + breaks as u64, column: 1 };
            last_line = &text[last_break + 1..];
        }
        self.position.column += last_line.chars().count() as u64;
        self.after_cr = last == b'\r';
        self
    }
}
