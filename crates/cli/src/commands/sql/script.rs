//! A script as it comes: in UTF-8 or, with a byte-order mark, UTF-16, and with any line ends.

use crate::failure::{Failure, Outcome};
use encoding_rs::{Decoder, DecoderResult, UTF_8};
use std::io::{ErrorKind, Read};

const CHUNK_BYTES: usize = 64 << 10;
/// SQLite's own limit.
const MOST_STATEMENT_BYTES: usize = 1_000_000_000;

pub struct Script<R> {
    input: R,
    decoder: Decoder,
    chunk: Vec<u8>,
    was_return: bool,
}

impl<R: Read> Script<R> {
    pub fn new(input: R) -> Self {
        Self { input, decoder: UTF_8.new_decoder(), chunk: vec![0; CHUNK_BYTES], was_return: false }
    }

    /// Adds what has come, and says whether there may be more. While that keeps coming, a long
    /// statement is at least doubled, so that it is not searched for its end too often.
    pub fn read_into(&mut self, text: &mut String) -> Outcome<bool> {
        let goal_bytes = 2 * text.len();
        while text.len() <= MOST_STATEMENT_BYTES {
            let length = match self.input.read(&mut self.chunk) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                read => read.map_err(|it| Failure::new(format!("cannot read the script: {it}")))?,
            };
            let start = text.len();
            self.decode(length, text)?;
            let may_end = text[start..].trim_end().ends_with(';');
            if length == 0 || may_end || text.len() >= goal_bytes || start < CHUNK_BYTES {
                return Ok(length != 0);
            }
        }
        Err(Failure::new("a statement is over 1 GB long: is a closing quote missing?"))
    }

    fn decode(&mut self, length: usize, text: &mut String) -> Outcome {
        let (bytes, mut piece) = (&self.chunk[..length], String::with_capacity(3 * length + 16));
        let decoded =
            self.decoder.decode_to_string_without_replacement(bytes, &mut piece, length == 0);
        if decoded.0 != DecoderResult::InputEmpty || piece.contains('\0') {
            return Err(Failure::new(
                "the script is not UTF-8 text: convert it, as with `iconv -f windows-1252 -t utf-8`",
            ));
        }
        let rest = piece.strip_prefix('\n').filter(|_| self.was_return).unwrap_or(&piece);
        text.push_str(&rest.replace("\r\n", "\n").replace('\r', "\n"));
        self.was_return = piece.chars().next_back().map_or(self.was_return, |last| last == '\r');
        Ok(())
    }
}
