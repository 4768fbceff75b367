//! The stretch of text that is in memory.
//!
//! A parser that meets the end of the window inside a token calls `fill` and starts that token
//! again. Each `fill` at least doubles what is kept, so the repeated work stays linear.

use crate::encoding::{Decoder, MAX_PIECE_BYTES, Next};
use crate::limits::MAX_VALUE_BYTES;
use crate::position::Tracker;
use crate::{InputError, Position};

pub(crate) struct Window<'a> {
    pub text: String,
    /// Offset in `text` of the first byte not yet parsed.
    pub cursor: usize,
    decoder: Decoder<'a>,
    next: Next,
    failure_reported: bool,
    /// Offset that `rewind` returns to.
    mark: Option<usize>,
    /// The position of `tracked_offset`, which is never past the mark or the cursor.
    tracker: Tracker,
    tracked_offset: usize,
}

impl<'a> Window<'a> {
    pub fn new(decoder: Decoder<'a>) -> Self {
        Self {
            text: String::new(),
            cursor: 0,
            decoder,
            next: Next::More,
            failure_reported: false,
            mark: None,
            tracker: Tracker::START,
            tracked_offset: 0,
        }
    }

    pub fn rest(&self) -> &str {
        &self.text[self.cursor..]
    }

    /// Whether `text` reaches the end of the input.
    pub fn is_complete(&self) -> bool {
        matches!(self.next, Next::End)
    }

    /// Whether `fill` has failed because of the bytes, and not because of their number.
    pub fn is_broken(&self) -> bool {
        self.failure_reported
    }

    /// Keeps the text from the cursor on until `rewind`.
    pub fn mark(&mut self) {
        self.mark = Some(self.cursor);
    }

    pub fn rewind(&mut self) {
        self.cursor = self.mark.take().unwrap_or(self.cursor);
    }

    /// Drops parsed text and reads more. Offsets into `text` are void afterwards.
    pub fn fill(&mut self) -> Result<(), InputError> {
        let dropped_bytes = self.mark.unwrap_or(self.cursor);
        self.track_to(dropped_bytes);
        self.text.drain(..dropped_bytes);
        self.cursor -= dropped_bytes;
        self.mark = self.mark.map(|_| 0);
        self.tracked_offset = 0;

        let kept_bytes = self.text.len();
        if kept_bytes > MAX_VALUE_BYTES {
            let limit_mib = MAX_VALUE_BYTES >> 20;
            return Err(self.error_at(
                0,
                format!(
                    "the value or record that starts here is over the limit of {limit_mib} MiB; \
                     is a closing quote missing?"
                ),
            ));
        }
        let goal_bytes = (2 * kept_bytes).clamp(1, MAX_VALUE_BYTES + 1);
        self.text.reserve_exact(goal_bytes - kept_bytes + MAX_PIECE_BYTES);
        while self.text.len() < goal_bytes && matches!(self.next, Next::More) {
            let (piece, next) = self.decoder.next_piece();
            self.text.push_str(piece);
            self.next = next;
        }
        // The good text before a failure is parsed first, so faults come up in the file's order.
        if let Next::Failure(message) = &self.next
            && self.text.len() == kept_bytes
        {
            self.failure_reported = true;
            return Err(self.error_at(kept_bytes, message));
        }
        Ok(())
    }

    /// The next `length_bytes` of text, or all that is left, cut at a whole character.
    pub fn look_ahead(&mut self, length_bytes: usize) -> Result<&str, InputError> {
        while self.rest().len() < length_bytes && !self.is_complete() {
            self.fill()?;
        }
        let rest = self.rest();
        let end = (0..=length_bytes.min(rest.len())).rfind(|&end| rest.is_char_boundary(end));
        Ok(&rest[..end.unwrap_or(0)])
    }

    /// Moves to the first byte that is not `skipped`, and returns it. `skipped` must say the same
    /// of all bytes outside ASCII.
    pub fn skip_while(&mut self, skipped: impl Fn(u8) -> bool) -> Result<Option<u8>, InputError> {
        loop {
            if let Some(distance) = self.rest().bytes().position(|byte| !skipped(byte)) {
                self.cursor += distance;
                return Ok(Some(self.text.as_bytes()[self.cursor]));
            }
            self.cursor = self.text.len();
            if self.is_complete() {
                return Ok(None);
            }
            self.fill()?;
        }
    }

    /// The position of `offset`, cheaply when asked often. No earlier one may be asked for after.
    pub fn track_to(&mut self, offset: usize) -> Position {
        self.tracker = self.tracker.after(&self.text[self.tracked_offset..offset]);
        self.tracked_offset = offset;
        self.tracker.position
    }

    pub fn position_at(&self, offset: usize) -> Position {
        self.tracker.after(&self.text[self.tracked_offset..offset]).position
    }

    pub fn error_at(&self, offset: usize, message: impl Into<String>) -> InputError {
        InputError::at(self.position_at(offset), message)
    }

    pub fn error_here(&self, message: impl Into<String>) -> InputError {
        self.error_at(self.cursor, message)
    }
}
