//! `perdure ls`

use crate::{failure::Outcome, location::Location, output::Output};
use perdure::NameEntry;
use serde_json::json;

#[derive(clap::Args)]
pub struct Ls {
    /// The directory
    #[arg(default_value = "/")]
    dir: String,
    /// Also print each object's ID, and mark directories with a final slash
    #[arg(short, long)]
    long: bool,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

impl Ls {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let entries = location.open_to_read()?.read(|tx| tx.list(&self.dir))?;
        if self.json {
            let describe = |NameEntry { name, object, is_directory, .. }| json!({"name": name, "id": format!("{object:?}"), "is_directory": is_directory});
            return out.json(&entries.into_iter().map(describe).collect());
        }
        entries.into_iter().try_for_each(|NameEntry { name, object, is_directory, .. }| {
            let slash = if is_directory { "/" } else { "" };
            out.line(if self.long { format!("{object:?}  {name}{slash}") } else { name })
        })
    }
}
