//! Internal to Perdure: streams JSON, JSON Lines and CSV into a [`Sink`], in bounded memory.
//!
//! Bytes pass through `compression` and `encoding` into a `window` of UTF-8 text, which `json`
//! or `csv` turns into values. Input that can be read in two ways is refused with a message that
//! names the flag to settle it. After an error the sink holds part of a document: discard it.

#![forbid(unsafe_code)]

mod compression;
mod csv;
mod document;
mod encoding;
mod error;
mod format;
mod json;
pub mod limits;
mod line_table;
mod options;
mod position;
mod records;
mod sink;
mod window;

use std::io::Read;
use std::path::Path;

pub use document::{Document, explain};
pub use error::{Error, InputError};
pub use json::parse_json;
pub use options::{
    Delimiter, Encoding, Format, Options, Ragged, RepeatedColumns, RepeatedHeader, Spaces,
};
pub use position::Position;
pub use sink::Sink;

/// What an import found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// The format that was read.
    pub format: Format,
    /// Choices made on the user's behalf, one line each, for standard error.
    pub notes: Vec<String>,
}

/// Reads all of `input` and gives `sink` exactly one value.
///
/// `file_name` only hints at the format. `input` needs no buffering.
pub fn import<S: Sink>(
    mut input: impl Read,
    file_name: Option<&Path>,
    options: &Options,
    sink: &mut S,
) -> Result<Summary, Error<S::Error>> {
    let bytes = compression::decompress(&mut input)?;
    let mut window = window::Window::new(encoding::Decoder::new(bytes, options.encoding)?);
    let choice = format::choose(&mut window, file_name, options)?;
    let key_field = options.key.as_deref();
    let mut notes = Vec::new();
    match choice.format {
        Format::Json => json::read_document(&mut window, key_field, sink)?,
        Format::JsonLines => json::read_lines(&mut window, key_field, sink)?,
        Format::Csv => notes = csv::read_table(&mut window, choice, options, sink)?,
    }
    Ok(Summary { format: choice.format, notes })
}
