//! `perdure pack`

use crate::failure::{Failure, Outcome};
use crate::{location::Location, output};
use perdure::Store;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Pack {
    /// The object or directory to pack; / is every name in the store
    name: String,
    /// The file to write, which appears only once it is whole; `-` is standard output
    file: PathBuf,
    /// Write over FILE even if it is not a pack
    #[arg(long)]
    replace: bool,
}

/// Notes whether the reader at the other end has gone.
struct Pipe<W> {
    out: W,
    is_closed: bool,
}

impl<W> Pipe<W> {
    fn watch<T>(&mut self, act: impl FnOnce(&mut W) -> io::Result<T>) -> io::Result<T> {
        act(&mut self.out)
            .inspect_err(|it| self.is_closed |= it.kind() == io::ErrorKind::BrokenPipe)
    }
}

impl<W: Write> Write for Pipe<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.watch(|out| out.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.watch(W::flush)
    }
}

fn starts_as_a_pack(file: File) -> bool {
    let mut start = Vec::new();
    file.take(16).read_to_end(&mut start).is_ok() && perdure::check_pack_start(&start).is_ok()
}

impl Pack {
    pub fn run(self, location: &Location) -> Outcome {
        let store = location.open_to_read()?;
        if self.file.as_os_str() == "-" {
            if io::stdout().is_terminal() {
                return Err(Failure::new(
                    "a pack is not text: name a file, or redirect the output",
                ));
            }
            return self.write(&store, io::stdout().lock());
        }
        let unwritable =
            |error| Failure::new(format!("cannot write {}: {error}", self.file.display()));
        // A device or a named pipe is written to, and never replaced.
        if self.file.metadata().is_ok_and(|status| !status.is_file()) {
            let out = File::options().write(true).open(&self.file).map_err(unwritable)?;
            return self.write(&store, out);
        }
        let holds_something_else = File::open(&self.file).is_ok_and(|file| {
            file.metadata().is_ok_and(|status| status.len() != 0) && !starts_as_a_pack(file)
        });
        if holds_something_else && !self.replace {
            let file = self.file.display();
            return Err(Failure::new(format!(
                "{file} is not a pack: pass --replace to write over it"
            )));
        }
        let path = fs::canonicalize(&self.file).unwrap_or_else(|_| self.file.clone());
        let directory = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        directory.metadata().map_err(unwritable)?;
        let draft = tempfile::Builder::new().prefix(".perdure-pack-").tempfile_in(directory);
        let draft = draft.map_err(unwritable)?;
        self.write(&store, draft.as_file())?;
        draft.as_file().sync_all().map_err(unwritable)?;
        draft.persist(&path).map_err(|refusal| unwritable(refusal.error))?;
        File::open(directory).and_then(|directory| directory.sync_all()).map_err(unwritable)
    }

    fn write(&self, store: &Store, out: impl Write) -> Outcome {
        let progress = output::progress(None, "{spinner} {bytes} written");
        let mut pipe = Pipe { out: progress.wrap_write(out), is_closed: false };
        let packed = store.pack(&self.name, &mut pipe);
        progress.finish_and_clear();
        packed.map_err(|error| if pipe.is_closed { Failure::ClosedPipe } else { error.into() })
    }
}
