//! `perdure get`

use crate::failure::{Failure, Outcome};
use crate::{location::Location, output::Output};
use perdure::ErrorKind;
use perdure::doc::{JsonStyle, Value};

#[derive(clap::Args)]
pub struct Get {
    /// The document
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

impl Get {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let pointer = self.pointer.as_deref().unwrap_or_default();
        let style = JsonStyle::new()
            .pretty(self.pretty || out.is_terminal && !self.compact)
            .depth(self.depth.unwrap_or(usize::MAX))
            .expansion_bytes(self.max_expansion);
        location.open_to_read()?.try_read(|tx| {
            if self.raw
                && let Ok(Value::Str(text)) = tx.document(&self.name)?.at(pointer)
            {
                return out.put(text);
            }
            let written = tx.write_json(&self.name, pointer, &style, out);
            written.map_err(|error| match (out.failure.take(), error.kind()) {
                (Some(failure), _) => failure,
                (None, ErrorKind::TooLarge) if error.to_string().starts_with("links repeat") => {
                    Failure::new(format!("{error} (see --depth and --max-expansion)"))
                }
                (None, ErrorKind::TypeMismatch) => {
                    Failure::new(format!("{error} (`perdure kv get` reads a key-value store, and `perdure inspect` shows any object)"))
                }
                (None, _) => error.into(),
            })
        })?;
        out.put("\n")
    }
}
