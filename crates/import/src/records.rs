//! The outer map of a `--key` import.

use crate::error::excerpt;
use crate::limits::MAX_KEY_BYTES;
use crate::line_table::LineTable;
use crate::{Error, InputError, Position, Sink};

/// Opens the container of the records.
pub(crate) fn begin<S: Sink>(is_keyed: bool, sink: &mut S) -> Result<(), Error<S::Error>> {
    if is_keyed { sink.begin_map() } else { sink.begin_list() }.map_err(Error::Sink)
}

#[derive(Default)]
pub(crate) struct Keys {
    lines: LineTable,
}

impl Keys {
    /// Gives the sink the key of the record that starts at `position`.
    pub fn add<S: Sink>(
        &mut self,
        key: &str,
        position: Position,
        sink: &mut S,
    ) -> Result<(), Error<S::Error>> {
        if key.len() > MAX_KEY_BYTES {
            let message =
                format!("the --key value is over the limit of {} KiB", MAX_KEY_BYTES >> 10);
            return Err(InputError::at(position, message).into());
        }
        let Some(ordinal) = sink.unique_key(key).map_err(Error::Sink)? else {
            self.lines.push(position.line);
            return Ok(());
        };
        let earlier = match self.lines.line_of(ordinal) {
            Some(line) if line != position.line => format!("on line {line}"),
            Some(line) => format!("on line {line}, in record {}", ordinal + 1),
            None => format!("in record {}", ordinal + 1),
        };
        let message = format!(
            "the --key value {} already appeared {earlier}; choose a field that is unique, or \
             leave out --key to get a list",
            excerpt(key)
        );
        Err(InputError::at(position, message).into())
    }
}
