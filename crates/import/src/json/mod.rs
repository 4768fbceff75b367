//! JSON and JSON Lines, strictly as RFC 8259 has them.
//!
//! The tokenizer is our own. `json-event-parser` streams, but at a third of the speed that an
//! import needs, and `serde_json` recurses on nesting and puts no bound on a string.

mod key_finder;
mod parser;
mod token;

use self::key_finder::KeyFinder;
use self::parser::{Parser, Stop};
use self::token::is_space;
use crate::position::Tracker;
use crate::records::{self, Keys};
use crate::window::Window;
use crate::{Error, InputError, Sink};

const TRAILING_TEXT: &str = "text follows the JSON value";

/// Gives `sink` the one JSON value that `text` holds.
pub fn parse_json<S: Sink>(text: &str, sink: &mut S) -> Result<(), Error<S::Error>> {
    let mut cursor = 0;
    let (offset, message) = match Parser::new(false).resume(text, &mut cursor, true, sink) {
        Ok(()) => match text.bytes().skip(cursor).position(|byte| !is_space(byte)) {
            Some(distance) => (cursor + distance, TRAILING_TEXT.to_owned()),
            None => return Ok(()),
        },
        Err(Stop::Sink(error)) => return Err(Error::Sink(error)),
        Err(Stop::Fault(fault)) => fault.explain(text, cursor),
    };
    Err(InputError::at(Tracker::START.after(&text[..offset]).position, message).into())
}

pub(crate) fn read_document<S: Sink>(
    window: &mut Window,
    key_field: Option<&str>,
    sink: &mut S,
) -> Result<(), Error<S::Error>> {
    let mut reader = RecordReader::new(key_field, false);
    match key_field {
        Some(_) => read_keyed_list(window, &mut reader, sink)?,
        None => reader.read(window, sink)?,
    }
    if window.skip_while(is_space)?.is_some() {
        let message = format!("{TRAILING_TEXT}; if each line holds a value, pass --format jsonl");
        return Err(window.error_here(message).into());
    }
    Ok(())
}

pub(crate) fn read_lines<S: Sink>(
    window: &mut Window,
    key_field: Option<&str>,
    sink: &mut S,
) -> Result<(), Error<S::Error>> {
    let mut reader = RecordReader::new(key_field, true);
    records::begin(key_field.is_some(), sink)?;
    while window.skip_while(is_space)?.is_some() {
        reader.read(window, sink)?;
        let after = window.skip_while(|byte| matches!(byte, b' ' | b'\t'))?;
        if !matches!(after, None | Some(b'\n' | b'\r')) {
            let message = format!("{TRAILING_TEXT}; JSON Lines has one value on each line");
            return Err(window.error_here(message).into());
        }
    }
    sink.end().map_err(Error::Sink)
}

fn read_keyed_list<S: Sink>(
    window: &mut Window,
    reader: &mut RecordReader,
    sink: &mut S,
) -> Result<(), Error<S::Error>> {
    if window.skip_while(is_space)? != Some(b'[') {
        let message = "--key needs a list of records; if each line holds a record, pass --format jsonl, \
             and if the list lies inside an object, import that without --key";
        return Err(window.error_here(message).into());
    }
    window.cursor += 1;
    records::begin(true, sink)?;
    if window.skip_while(is_space)? != Some(b']') {
        loop {
            reader.read(window, sink)?;
            match window.skip_while(is_space)? {
                Some(b',') => window.cursor += 1,
                Some(b']') => break,
                Some(_) => return Err(window.error_here("expected ',' or ']'").into()),
                None => return Err(window.error_here(token::ENDS_EARLY).into()),
            }
            window.skip_while(is_space)?;
        }
    }
    window.cursor += 1;
    sink.end().map_err(Error::Sink)
}

/// Reads one value at a time, each after its key if there is a key field.
struct RecordReader<'a> {
    parser: Parser,
    finder: Option<KeyFinder<'a>>,
    keys: Keys,
}

impl<'a> RecordReader<'a> {
    fn new(key_field: Option<&'a str>, one_line: bool) -> Self {
        Self {
            parser: Parser::new(one_line),
            finder: key_field.map(KeyFinder::new),
            keys: Keys::default(),
        }
    }

    fn read<S: Sink>(&mut self, window: &mut Window, sink: &mut S) -> Result<(), Error<S::Error>> {
        // The key may be the record's last field, yet the sink needs it first: parse twice.
        if let Some(finder) = &mut self.finder {
            let position = window.track_to(window.cursor);
            window.mark();
            read_value(&mut self.parser, window, finder).map_err(|Error::Input(error)| error)?;
            window.rewind();
            let key = finder.take_key().map_err(|message| InputError::at(position, message))?;
            self.keys.add(key, position, sink)?;
        }
        read_value(&mut self.parser, window, sink)
    }
}

fn read_value<S: Sink>(
    parser: &mut Parser,
    window: &mut Window,
    sink: &mut S,
) -> Result<(), Error<S::Error>> {
    loop {
        let is_complete = window.is_complete();
        match parser.resume(&window.text, &mut window.cursor, is_complete, sink) {
            Ok(()) => return Ok(()),
            Err(Stop::Sink(error)) => return Err(Error::Sink(error)),
            Err(Stop::Fault(token::Fault::OutOfText)) if !is_complete => window.fill()?,
            Err(Stop::Fault(fault)) => {
                let (offset, message) = fault.explain(&window.text, window.cursor);
                return Err(window.error_at(offset, message).into());
            }
        }
    }
}
