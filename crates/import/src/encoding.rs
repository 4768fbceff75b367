//! Turns bytes into UTF-8 text, replacing nothing.
//!
//! Legacy encodings are never guessed: nearly any bytes are valid in all of them, so a wrong guess
//! would store wrong letters without a sign.

use std::io::{Cursor, ErrorKind, Read};

use encoding_rs::{DecoderResult, UTF_8, UTF_16BE, UTF_16LE};

use crate::compression::{Bytes, read_head, unreadable};
use crate::{Encoding, InputError};

const SAMPLE_BYTES: u64 = 512;
const CHUNK_BYTES: usize = 64 << 10;
/// No encoding makes more than three bytes of UTF-8 from one; the rest is for a split character.
pub(crate) const MAX_PIECE_BYTES: usize = 3 * CHUNK_BYTES + 64;

pub(crate) struct Decoder<'a> {
    input: Bytes<'a>,
    decoder: encoding_rs::Decoder,
    chunk: Vec<u8>,
    piece: String,
}

/// What comes after a piece of text.
pub(crate) enum Next {
    More,
    End,
    Failure(String),
}

impl<'a> Decoder<'a> {
    pub fn new(mut input: Bytes<'a>, given: Option<Encoding>) -> Result<Self, InputError> {
        let head = read_head(&mut input, SAMPLE_BYTES)?;
        if let [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] = head[..] {
            return Err(InputError::new(
                "the input is UTF-32; convert it with `iconv -f utf-32 -t utf-8`",
            ));
        }
        let encoding =
            given.map(|given| given.0).or_else(|| unmarked_utf16(&head)).unwrap_or(UTF_8);
        Ok(Self {
            input: Box::new(Cursor::new(head).chain(input)),
            // This decoder lets a byte-order mark overrule `encoding`, and drops the mark.
            decoder: encoding.new_decoder(),
            chunk: vec![0; CHUNK_BYTES],
            piece: String::with_capacity(MAX_PIECE_BYTES),
        })
    }

    /// Decodes what one read gives. Must be called again only after `Next::More`.
    pub fn next_piece(&mut self) -> (&str, Next) {
        let length = match self.input.read(&mut self.chunk) {
            Ok(length) => length,
            Err(error) if error.kind() == ErrorKind::Interrupted => return ("", Next::More),
            Err(error) => return ("", Next::Failure(unreadable(error).message)),
        };
        self.piece.clear();
        let (bytes, is_last) = (&self.chunk[..length], length == 0);
        let (result, _) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut self.piece, is_last);
        let next = match result {
            DecoderResult::InputEmpty if is_last => Next::End,
            DecoderResult::InputEmpty => Next::More,
            DecoderResult::OutputFull => unreachable!("the piece has room for any chunk"),
            DecoderResult::Malformed(..) => Next::Failure(format!(
                "these bytes are not {}; unless the file is damaged, name its encoding, as in \
                 --encoding windows-1252 (what Excel writes in Western Europe and the Americas)",
                self.decoder.encoding().name()
            )),
        };
        (&self.piece, next)
    }
}

/// In UTF-16 all punctuation shares its code unit with a zero byte; in other text none does.
fn unmarked_utf16(head: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    let is_punctuation = |byte: &u8| b"\n\r\t,;\"{}".contains(byte);
    let units = || head.chunks_exact(2);
    let evidence = |low: usize| {
        let ascii = || units().filter(|unit| unit[1 - low] == 0 && (1..0x80).contains(&unit[low]));
        (ascii().filter(|unit| is_punctuation(&unit[low])).count(), ascii().count())
    };
    let (little, big) = (evidence(0), evidence(1));
    let (_, ascii_units) = little.max(big);
    let against = units().filter(|unit| !unit.contains(&0) && unit.iter().any(is_punctuation));
    (ascii_units > against.count() && ascii_units * 16 >= units().len())
        .then_some(if little >= big { UTF_16LE } else { UTF_16BE })
}
