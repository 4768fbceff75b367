//! `perdure set`

use crate::failure::{Failure, Outcome};
use crate::location::Location;
use perdure::{Error, ErrorKind, ReadTx};
use perdure_import::{Document, explain, parse_json};
use std::io;

const SOURCE: &str = "invalid JSON";

#[derive(clap::Args)]
pub struct Set {
    /// The document
    name: String,
    /// Where the value goes: a last step of `-` appends, and '' makes or replaces the document
    pointer: String,
    /// The value, such as 42, '"text"' or '{"a": [1]}'; `-` reads it from standard input
    #[arg(allow_hyphen_values = true)]
    json: String,
    /// Let '' take NAME from an object that is no document, such as a table or a volume
    #[arg(long)]
    replace: bool,
}

impl Set {
    pub fn run(self, location: &Location) -> Outcome {
        let input = match &*self.json {
            "-" => io::read_to_string(io::stdin())
                .map_err(|error| Failure::new(format!("cannot read standard input: {error}")))?,
            json => json.into(),
        };
        let json = input.trim_start_matches('\u{feff}');
        parse_json(json, &mut Document(None))
            .map_err(|error| Failure::new(format!("{}; {}", explain(error, SOURCE), hint(json))))?;
        let store = match self.pointer.is_empty() && !self.name.starts_with("id:") {
            true => location.open_to_make(&self.name)?,
            false => location.open_to_change()?,
        };
        Ok(store.write(|tx| {
            if self.pointer.is_empty() && !self.replace {
                spare_other_objects(tx, &self.name)?;
            }
            tx.put_with(&self.name, &self.pointer, |builder| {
                parse_json(json, &mut Document(Some(builder)))
                    .map_err(|error| explain(error, SOURCE))
            })
        })?)
    }
}

fn spare_other_objects(tx: &ReadTx, name: &str) -> perdure::Result<()> {
    let Err(error) = tx.document(name) else { return Ok(()) };
    match error.kind() {
        // A directory has a refusal of its own.
        ErrorKind::TypeMismatch if !tx.is_directory(name)? => Err(Error::new(
            ErrorKind::AlreadyExists,
            format!("{name} exists, and is no document: pass --replace to replace it"),
        )),
        ErrorKind::Conflict | ErrorKind::Timeout => Err(error),
        _ => Ok(()),
    }
}

/// The usual cause is a shell that took the quotes away.
fn hint(text: &str) -> String {
    if text.trim_start().starts_with(['{', '[']) {
        return "JSON's keys and strings take double quotes, inside the shell's single ones".into();
    }
    let is_plain = text.len() <= 40 && !text.contains(['"', '\'', '\\', '{', '[', '\n']);
    let example = if is_plain { text } else { "text" };
    format!("a string needs double quotes inside the shell's single ones: '\"{example}\"'")
}
