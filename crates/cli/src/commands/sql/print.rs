//! Rows as CSV or as JSON.

use crate::failure::{Failure, Outcome};
use crate::output::Output;
use perdure::doc::raw::{write_bytes, write_float, write_string};
use perdure_sql::{Cell, Listener, Statement};
use std::collections::HashSet;
use std::fmt::{self, Write};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Csv { header: bool },
    Json,
}

pub struct Printer<'a> {
    pub out: &'a mut Output,
    style: Style,
    /// For JSON, each once.
    keys: Vec<String>,
    has_rows: bool,
    line: String,
}

impl<'a> Printer<'a> {
    pub fn new(style: Style, out: &'a mut Output) -> Self {
        Self { out, style, keys: Vec::new(), has_rows: false, line: String::new() }
    }

    fn csv<'c>(&mut self, cells: impl Iterator<Item = Cell<'c>>) -> fmt::Result {
        for (number, cell) in cells.enumerate() {
            self.line += if number == 0 { "" } else { "," };
            write_csv(&mut self.line, cell)?;
        }
        self.line.write_char('\n')
    }

    fn json(&mut self, row: &Statement) -> fmt::Result {
        self.line += if std::mem::replace(&mut self.has_rows, true) { "," } else { "" };
        self.line += if self.out.is_terminal { "\n  {" } else { "{" };
        for (number, key) in self.keys.iter().enumerate() {
            self.line += if number == 0 { "" } else { "," };
            write_string(&mut self.line, key)?;
            self.line += ":";
            write_json(&mut self.line, row.cell(number))?;
        }
        self.line.write_char('}')
    }

    fn send(&mut self, written: fmt::Result) -> Outcome {
        written.map_err(Failure::new)?;
        let sent = self.out.put(&self.line);
        self.line.clear();
        sent
    }
}

/// Null is nothing, and the empty string a pair of quotes.
fn write_csv(out: &mut String, cell: Cell<'_>) -> fmt::Result {
    match cell {
        Cell::Null => Ok(()),
        Cell::Int(number) => write!(out, "{number}"),
        Cell::Float(number) => write!(out, "{number:?}"),
        Cell::Text(text) => match str::from_utf8(text) {
            Ok(it) if it.is_empty() || it.trim() != it || it.contains([',', '"', '\n', '\r']) => {
                write!(out, "\"{}\"", it.replace('"', "\"\""))
            }
            Ok(text) => out.write_str(text),
            Err(_) => write_csv(out, Cell::Bytes(text)),
        },
        Cell::Bytes(bytes) => {
            out.write_str("X'")?;
            bytes.iter().try_for_each(|byte| write!(out, "{byte:02X}"))?;
            out.write_char('\'')
        }
    }
}

fn write_json(out: &mut String, cell: Cell<'_>) -> fmt::Result {
    match cell {
        Cell::Null => out.write_str("null"),
        Cell::Int(number) => write!(out, "{number}"),
        Cell::Float(number) => write_float(out, number),
        Cell::Text(text) => match str::from_utf8(text) {
            Ok(text) => write_string(out, text),
            Err(_) => write_bytes(out, text),
        },
        Cell::Bytes(bytes) => write_bytes(out, bytes),
    }
}

impl Listener for Printer<'_> {
    type Error = Failure;

    fn begin(&mut self, columns: &[String]) -> Outcome {
        let written = match self.style {
            Style::Csv { header: false } => Ok(()),
            Style::Csv { .. } => self.csv(columns.iter().map(|name| Cell::Text(name.as_bytes()))),
            Style::Json => {
                let mut taken = HashSet::new();
                let apart = |name: &String| {
                    let numbered = (1..).map(|number| format!("{name}:{number}"));
                    [name.clone()].into_iter().chain(numbered).find(|it| taken.insert(it.clone()))
                };
                (self.keys, self.has_rows) = (columns.iter().filter_map(apart).collect(), false);
                self.line.write_char('[')
            }
        };
        self.send(written)
    }

    fn row(&mut self, row: &Statement) -> Outcome {
        let written = match self.style {
            Style::Csv { .. } => self.csv((0..row.columns()).map(|column| row.cell(column))),
            Style::Json => self.json(row),
        };
        self.send(written)
    }

    fn end(&mut self) -> Outcome {
        self.out.put(match self.style {
            Style::Json if self.out.is_terminal && self.has_rows => "\n]\n",
            Style::Json => "]\n",
            Style::Csv { .. } => "",
        })
    }
}
