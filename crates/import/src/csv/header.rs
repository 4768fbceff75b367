//! Names the columns.

use std::collections::{HashMap, HashSet};

use super::row::{Rows, SPACES_ADVICE, Unquoter};
use crate::error::excerpt;
use crate::limits::MAX_HEADER_BYTES;
use crate::window::Window;
use crate::{InputError, Options, RepeatedColumns};

pub(super) struct Header {
    /// The fields of every record, in order, each with the index of its cell.
    pub fields: Vec<(String, usize)>,
    /// The number of cells that a row must have.
    pub width: usize,
    /// The header row as written, if a row that equals it is suspect.
    written: Vec<String>,
    names: HashSet<String>,
}

impl Header {
    /// Takes the names, or with `--no-header` only the width, from the current row.
    pub fn read(
        window: &Window,
        rows: &Rows,
        unquoter: &mut Unquoter,
        options: &Options,
    ) -> Result<Self, InputError> {
        let mut header = Self {
            fields: Vec::new(),
            width: rows.cells.len(),
            written: Vec::new(),
            names: HashSet::new(),
        };
        if options.no_header {
            header.fields =
                (0..header.width).map(|index| (header.spare_name(index), index)).collect();
            return Ok(header);
        }
        if window.cursor - rows.start > MAX_HEADER_BYTES {
            let message = format!("the header is over the limit of {} MiB", MAX_HEADER_BYTES >> 20);
            return Err(window.error_at(rows.start, message));
        }
        // Spreadsheets add unnamed, empty columns at the right.
        header.width = rows.used_width(&window.text).max(1);
        let cells = &rows.cells[..header.width];
        header.written =
            cells.iter().map(|cell| unquoter.text(cell, &window.text).to_owned()).collect();
        header.names = header.written.iter().cloned().collect();
        header.refuse_doubtful_names(window, rows, options)?;
        header.name_fields(window, rows, options.repeated_columns)?;
        Ok(header)
    }

    fn refuse_doubtful_names(
        &self,
        window: &Window,
        rows: &Rows,
        options: &Options,
    ) -> Result<(), InputError> {
        let is_number = |name: &String| name.parse().is_ok_and(f64::is_finite);
        if options.skip_rows.is_none() && self.written.iter().all(is_number) {
            let lines_above = window.position_at(rows.start).line - 1;
            return Err(window.error_at(
                rows.start,
                format!(
                    "the first row holds only numbers; pass --no-header if it is data, or \
                     --skip-rows {lines_above} if it is the header"
                ),
            ));
        }
        for (name, cell) in self.written.iter().zip(&rows.cells) {
            if options.spaces.is_none() && !cell.is_quoted && name.trim_matches([' ', '\t']) != name
            {
                let message = format!(
                    "the column name {} has spaces around it; {SPACES_ADVICE}",
                    excerpt(name)
                );
                return Err(window.error_at(cell.range.start, message));
            }
        }
        Ok(())
    }

    fn name_fields(
        &mut self,
        window: &Window,
        rows: &Rows,
        rule: Option<RepeatedColumns>,
    ) -> Result<(), InputError> {
        // For each name: its place in `fields`, and the last suffix tried.
        let mut seen: HashMap<&str, (usize, usize)> = HashMap::new();
        for (index, name) in self.written.iter().enumerate() {
            let Some((field, suffix)) = seen.get_mut(name.as_str()) else {
                seen.insert(name, (self.fields.len(), 1));
                self.fields.push((name.clone(), index));
                continue;
            };
            match rule {
                Some(RepeatedColumns::First) => {}
                Some(RepeatedColumns::Last) => self.fields[*field].1 = index,
                Some(RepeatedColumns::Rename) => loop {
                    *suffix += 1;
                    let renamed = format!("{name}_{suffix}");
                    if self.names.insert(renamed.clone()) {
                        self.fields.push((renamed, index));
                        break;
                    }
                },
                None => {
                    return Err(window.error_at(
                        rows.cells[index].range.start,
                        format!(
                            "columns {} and {} are both named {}; pass --repeated-columns rename, \
                             first or last (or --skip-rows or --no-header if this is not the header)",
                            *field + 1,
                            index + 1,
                            excerpt(name)
                        ),
                    ));
                }
            }
        }
        Ok(())
    }

    /// A name for a cell that the header does not name.
    pub fn spare_name(&self, index: usize) -> String {
        let mut name = format!("column_{}", index + 1);
        while self.names.contains(&name) {
            name.push('_');
        }
        name
    }

    /// In a table of one column, a value that equals the column's name is too likely to be data.
    pub fn is_repeated_by(&self, rows: &Rows, text: &str) -> bool {
        self.written.len() > 1
            && rows.cells.len() >= self.written.len()
            && self.written.iter().zip(&rows.cells).all(|(name, cell)| {
                // Each of several joined files may start with its own byte-order mark.
                text[cell.range.clone()].trim_start_matches('\u{feff}') == name
            })
    }

    pub fn key_index(&self, key_field: &str) -> Result<usize, String> {
        let found = self.fields.iter().find(|(name, _)| name == key_field);
        found.map(|&(_, index)| index).ok_or_else(|| {
            const MAX_LISTED: usize = 20;
            let names: Vec<_> =
                self.fields.iter().take(MAX_LISTED).map(|(name, _)| excerpt(name)).collect();
            let more = if self.fields.len() > MAX_LISTED { ", …" } else { "" };
            format!(
                "the --key field {} is not among the columns: {}{more}",
                excerpt(key_field),
                names.join(", ")
            )
        })
    }
}
