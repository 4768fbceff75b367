//! `perdure get`

use crate::failure::{Failure, Outcome};
use crate::{location::Location, output::Output};
use perdure::doc::{JsonStyle, Value};
use perdure::{ErrorKind, ReadTx, table::Table};
use std::borrow::Cow;

#[derive(clap::Args)]
pub struct Get {
    /// The document, or a table of SQL's as the list of its rows
    name: String,
    /// The value in it; left out, the whole document
    pointer: Option<String>,
    /// Print a string bare, with no quotes or escapes
    #[arg(long)]
    raw: bool,
    /// Open only N levels of lists and maps; deeper ones print as a $ref
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// Indent, as is the default on a terminal
    #[arg(long, overrides_with = "compact")]
    pretty: bool,
    /// Print one line, as is the default elsewhere
    #[arg(long)]
    compact: bool,
    /// Fail once links have repeated this much more than the objects hold
    #[arg(long, value_name = "BYTES", default_value_t = 64 << 20)]
    max_expansion: u64,
}

fn string_at<'t>(tx: &'t ReadTx, name: &str, pointer: &str) -> Outcome<Option<Cow<'t, str>>> {
    if Table::open(tx, name).is_err() {
        return Ok(tx.document(name)?.at(pointer).ok().and_then(Value::as_str).map(Cow::from));
    }
    let is_cell = pointer.matches('/').count() == 2;
    let json = is_cell.then(|| tx.to_json(name, pointer)).transpose()?;
    Ok(json.and_then(|json| serde_json::from_str::<String>(&json).ok()).map(Cow::from))
}

impl Get {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let pointer = self.pointer.as_deref().unwrap_or_default();
        let style = JsonStyle::new()
            .pretty(self.pretty || out.is_terminal && !self.compact)
            .depth(self.depth.unwrap_or(usize::MAX))
            .expansion_bytes(self.max_expansion);
        location.open_to_read()?.try_read(|tx| {
            if self.raw
                && let Some(text) = string_at(tx, &self.name, pointer)?
            {
                return out.put(&text);
            }
            let written = tx.write_json(&self.name, pointer, &style, out);
            written.map_err(|error| match (out.failure.take(), error.kind()) {
                (Some(failure), _) => failure,
                (None, ErrorKind::TooLarge) if error.to_string().starts_with("links repeat") => {
                    Failure::new(format!("{error} (see --depth and --max-expansion)"))
                }
                (None, ErrorKind::TypeMismatch) => {
                    Failure::new(format!("{error} (`perdure kv get` reads a key-value store, `perdure fs run` a volume, and `perdure inspect` shows any object)"))
                }
                (None, _) => error.into(),
            })
        })?;
        out.put("\n")
    }
}
