//! `perdure completions` and `perdure manual`, which come from the definition that `--help` does.

use crate::failure::{Failure, Outcome};
use crate::output::Output;
use std::path::{Path, PathBuf};
use std::{fs, io};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self, out: &mut Output) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::definition(), "perdure", &mut script);
        out.put(&String::from_utf8_lossy(&script))
    }
}

#[derive(clap::Args)]
pub struct Manual {
    /// Where the pages go, such as ~/.local/share/man/man1
    dir: PathBuf,
}

impl Manual {
    pub fn run(self) -> Outcome {
        let mut command = crate::definition().disable_help_subcommand(true);
        command.build();
        fs::create_dir_all(&self.dir).and_then(|()| write_pages(&command, &self.dir)).map_err(
            |error| Failure::new(format!("cannot write to {}: {error}", self.dir.display())),
        )
    }
}

fn write_pages(command: &clap::Command, directory: &Path) -> io::Result<()> {
    let bare = command.clone().after_help(clap::builder::Resettable::Reset);
    let page = clap_mangen::Man::new(bare).source(concat!("Perdure ", env!("CARGO_PKG_VERSION")));
    let mut roff = Vec::new();
    page.render(&mut roff)?;
    if let Some(ending) = command.get_after_help() {
        roff.extend(verbatim(&ending.to_string()).bytes());
    }
    fs::write(directory.join(page.get_filename()), roff)?;
    command.get_subcommands().try_for_each(|command| write_pages(command, directory))
}

/// The end of a command's help as a section. Filled like prose, its lines would run together.
fn verbatim(ending: &str) -> String {
    let (heading, body) = match ending.strip_prefix("Examples:\n") {
        Some(examples) => ("EXAMPLES", examples),
        None => ("CONVENTIONS", ending),
    };
    let body = body.replace('\\', r"\e").replace('-', r"\-").replace('\'', r"\(aq");
    format!(".SH {heading}\n.nf\n{}\n.fi\n", body.replace('`', r"\(ga"))
}
