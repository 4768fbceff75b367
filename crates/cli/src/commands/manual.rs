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
    let source = concat!("Perdure ", env!("CARGO_PKG_VERSION"));
    let page = clap_mangen::Man::new(command.clone()).source(source);
    let mut roff = Vec::new();
    page.render_title(&mut roff)?;
    page.render_name_section(&mut roff)?;
    // The library's own synopsis leaves out the values of options.
    let usage = command.clone().render_usage().to_string();
    roff.extend(verbatim("SYNOPSIS", usage.trim_start_matches("Usage: ")).bytes());
    page.render_options_section(&mut roff)?;
    if command.has_subcommands() {
        page.render_subcommands_section(&mut roff)?;
    }
    if let Some(ending) = command.get_after_help().map(ToString::to_string) {
        let section = match ending.strip_prefix("Examples:\n") {
            Some(examples) => verbatim("EXAMPLES", examples),
            None => verbatim("CONVENTIONS", &ending),
        };
        roff.extend(section.bytes());
    }
    roff.extend(verbatim("SEE ALSO", "perdure(1), and docs/commands.md in the source").bytes());
    fs::write(directory.join(page.get_filename()), roff)?;
    command.get_subcommands().try_for_each(|command| write_pages(command, directory))
}

/// A section whose lines would run together if they were filled like prose.
fn verbatim(heading: &str, body: &str) -> String {
    let body = body.replace('\\', r"\e").replace('-', r"\-").replace('\'', r"\(aq");
    format!(".SH {heading}\n.nf\n{}\n.fi\n", body.replace('`', r"\(ga"))
}
