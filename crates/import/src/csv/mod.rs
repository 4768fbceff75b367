//! CSV and its relatives: each row becomes a map from column name to cell.

mod header;
mod infer;
mod layout;
mod row;

use self::header::Header;
use self::infer::Inference;
use self::row::{Rows, Unquoter};
use crate::error::excerpt;
use crate::format::{self, Choice};
use crate::records::{self, Keys};
use crate::window::Window;
use crate::{Error, InputError, Options, Ragged, RepeatedHeader, Sink};

/// Returns the notes for the summary.
pub(crate) fn read_table<S: Sink>(
    window: &mut Window,
    choice: Choice,
    options: &Options,
    sink: &mut S,
) -> Result<Vec<String>, Error<S::Error>> {
    let mut table = Table::open(window, choice, options)?;
    let key_index = options.key.as_ref().map(|field| table.header.key_index(field)).transpose();
    let key_index = key_index.map_err(|message| window.error_at(table.rows.start, message))?;
    let mut keys = Keys::default();

    records::begin(key_index.is_some(), sink)?;
    let mut has_row = options.no_header || table.rows.advance(window)?;
    if !has_row && choice.is_guess {
        // One line with a comma in it is too little evidence of a table.
        return Err(format::unknown().into());
    }
    while has_row {
        if table.is_record(window)? {
            if let Some(index) = key_index {
                let position = window.track_to(table.rows.start);
                let cell = table.rows.cells.get(index);
                let key = cell.map_or("", |cell| table.unquoter.text(cell, &window.text));
                if key.is_empty() {
                    let field = excerpt(options.key.as_deref().unwrap_or(""));
                    let message = format!("the --key field {field} is empty in this row");
                    return Err(InputError::at(position, message).into());
                }
                keys.add(key, position, sink)?;
            }
            table.emit_record(&window.text, sink).map_err(Error::Sink)?;
        }
        has_row = table.rows.advance(window)?;
    }
    sink.end().map_err(Error::Sink)?;
    Ok(table.notes())
}

struct Table<'a> {
    options: &'a Options,
    delimiter: u8,
    rows: Rows,
    header: Header,
    unquoter: Unquoter,
    inference: Option<Inference>,
}

impl<'a> Table<'a> {
    /// Reads up to and including the first row.
    fn open(window: &mut Window, choice: Choice, options: &'a Options) -> Result<Self, InputError> {
        let delimiter = layout::find(window, choice, options)?;
        let mut rows = Rows::new(delimiter, options);
        if !rows.advance(window)? {
            let after = if options.skip_rows.is_some() { " after --skip-rows" } else { "" };
            return Err(window.error_here(format!("the input has no rows{after}")));
        }
        let mut unquoter = Unquoter::default();
        if !options.keep_line_breaks {
            unquoter.line_break =
                ["\r\n", "\r"].into_iter().find(|end| window.rest().starts_with(end));
        }
        let header = Header::read(window, &rows, &mut unquoter, options)?;
        let inference = (options.infer || options.infer_decimals)
            .then(|| Inference::new(options.infer_decimals));
        Ok(Self { options, delimiter, rows, header, unquoter, inference })
    }

    /// Checks the current row against the header.
    fn is_record(&self, window: &Window) -> Result<bool, InputError> {
        let refuse = |message: String| Err(window.error_at(self.rows.start, message));
        if self.header.is_repeated_by(&self.rows, &window.text) {
            match self.options.repeated_header {
                Some(RepeatedHeader::Skip) => return Ok(false),
                Some(RepeatedHeader::Keep) => {}
                None => {
                    return refuse(
                        "this row repeats the header; pass --repeated-header skip or keep".into(),
                    );
                }
            }
        }
        let (found, width) = (self.rows.cells.len(), self.header.width);
        if found < width && self.options.ragged.is_none() {
            return refuse(format!(
                "this row has {found} of {width} cells; pass --ragged pad if the missing ones are \
                 empty cells at its end"
            ));
        }
        if found > width
            && self.options.ragged != Some(Ragged::Keep)
            && self.rows.used_width(&window.text) > width
        {
            return refuse(format!(
                "this row has {found} cells, not {width}; quote any cell that holds {}, or pass \
                 --ragged keep to store the extra cells, --skip-rows if a title is above the \
                 header, or another --delimiter",
                layout::spelled(self.delimiter)
            ));
        }
        Ok(true)
    }

    fn emit_record<S: Sink>(&mut self, text: &str, sink: &mut S) -> Result<(), S::Error> {
        sink.begin_map()?;
        let mut emit_field = |name: &str, index: usize| {
            sink.key(name)?;
            let value =
                self.rows.cells.get(index).map_or("", |cell| self.unquoter.text(cell, text));
            match &mut self.inference {
                Some(inference) => inference.emit(value, sink),
                None => sink.string(value),
            }
        };
        for (name, index) in &self.header.fields {
            emit_field(name, *index)?;
        }
        if self.rows.cells.len() > self.header.width {
            for index in self.header.width..self.rows.used_width(text) {
                emit_field(&self.header.spare_name(index), index)?;
            }
        }
        sink.end()
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.header.width == 1 && self.options.delimiter.is_none() {
            notes.push("read one column; if there are more, pass --delimiter".into());
        }
        if self.rows.empty_row_count > 0 {
            notes.push(format!(
                "rows skipped because every cell is empty: {}",
                self.rows.empty_row_count
            ));
        }
        if self.unquoter.changed_line_break {
            notes.push("line breaks inside cells became LF; --keep-line-breaks leaves them".into());
        }
        if let Some(count @ 1..) =
            self.inference.as_ref().map(|inference| inference.kept_decimal_count)
        {
            notes.push(format!(
                "{count} of the cells stayed strings, since as numbers they would be spelt otherwise \
                 (1.50 as 1.5): --infer-decimals makes them numbers"
            ));
        }
        notes
    }
}
