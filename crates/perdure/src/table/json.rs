//! Printing a table as the list of its rows, each a map from column to value.

use super::{Row, Table};
use crate::doc::print::{unwritable, write_bytes, write_float, write_string};
use crate::doc::{JsonStyle, Value, path};
use crate::{Error, ErrorKind, ReadTx, Result};
use alloc::format;
use core::fmt::{self, Write};

struct Printer<'a> {
    table: Table,
    columns: &'a [&'a str],
    style: &'a JsonStyle,
    out: &'a mut dyn Write,
}

pub(crate) fn write(
    tx: &ReadTx,
    table: Table,
    pointer: &str,
    style: &JsonStyle,
    out: &mut dyn Write,
) -> Result<()> {
    let (mut steps, columns) = (path::steps(pointer)?, table.columns(tx)?);
    let mut printer = Printer { table, columns: &columns, style, out };
    let Some(step) = steps.next() else { return printer.rows(tx) };
    let missing = |why| Error::new(ErrorKind::NotFound, why);
    let position = step.parse().ok().filter(|position| format!("{position}") == step);
    let found = position.map(|position| table.nth(tx, position)).transpose()?.flatten();
    let (Some(position), Some(row)) = (position, found) else {
        let length = table.len(tx)?;
        return Err(missing(format!("the table has {length} rows, from 0, and none is {step:?}")));
    };
    let Some(column) = steps.next() else { return printer.row(row, position, 0) };
    match (row.get(&column)?, steps.next()) {
        (value, None) => write_value(printer.out, value).map_err(unwritable),
        (_, Some(step)) => Err(missing(format!("a table's cell has no {step:?}"))),
    }
}

fn write_value(out: &mut dyn Write, value: Value<'_>) -> fmt::Result {
    match value {
        Value::Int(value) => write!(out, "{value}"),
        Value::Float(value) => write_float(out, value),
        Value::Str(text) => write_string(out, text),
        Value::Bytes(bytes) => write_bytes(out, bytes),
        _ => out.write_str("null"),
    }
}

impl Printer<'_> {
    fn rows(&mut self, tx: &ReadTx) -> Result<()> {
        if self.table.is_empty(tx)? {
            return self.out.write_str("[]").map_err(unwritable);
        } else if self.style.depth == 0 {
            return self.reference(format_args!(""));
        }
        for (position, row) in self.table.rows(tx)?.enumerate() {
            self.new_line(if position == 0 { "[" } else { "," }, 1, "")?;
            self.row(row?, position, 1)?;
        }
        self.new_line("", 0, "]")
    }

    fn row(&mut self, row: Row<'_>, position: usize, depth: usize) -> Result<()> {
        if self.style.depth <= depth {
            return self.reference(format_args!("/{position}"));
        }
        for (number, (name, value)) in self.columns.iter().zip(row.values()).enumerate() {
            self.new_line(if number == 0 { "{" } else { "," }, depth + 1, "")?;
            write_string(self.out, name).map_err(unwritable)?;
            self.out.write_str(self.colon()).map_err(unwritable)?;
            write_value(self.out, value?).map_err(unwritable)?;
        }
        self.new_line("", depth, "}")
    }

    fn colon(&self) -> &'static str {
        if self.style.pretty { ": " } else { ":" }
    }

    fn reference(&mut self, pointer: fmt::Arguments<'_>) -> Result<()> {
        let (colon, object) = (self.colon(), self.table.object());
        write!(self.out, r#"{{"$ref"{colon}"{object:?}#{pointer}"}}"#).map_err(unwritable)
    }

    fn new_line(&mut self, before: &str, depth: usize, after: &str) -> Result<()> {
        let (gap, width) = if self.style.pretty { ("\n", 2 * depth) } else { ("", 0) };
        write!(self.out, "{before}{gap}{:width$}{after}", "").map_err(unwritable)
    }
}
