//! `perdure kv load`

use super::{dump, rows, text};
use crate::failure::{Failure, Outcome};
use crate::{location::Location, output};
use perdure::kv::{Kv, PutOptions};
use perdure::{Error, ErrorKind, Result};
use std::io::{self, BufRead, BufReader, Read};
use std::{fmt::Display, fs::File, path::PathBuf};

/// Input shorter than this is checked before a store is made for it.
const TRIAL_BYTES: u64 = 1 << 20;
const READ_BYTES: usize = 256 << 10;
/// Room for the longest key with every byte escaped.
const MOST_UNTABBED_BYTES: usize = 1 << 30;

#[derive(clap::Args)]
pub struct Load {
    /// The name to give the key-value store
    name: String,
    /// The output of `kv scan` or of `mdb_dump`; `-` is standard input
    file: PathBuf,
    /// Take NAME from any object that has it
    #[arg(long)]
    replace: bool,
    /// The data object to keep the values in
    #[arg(long, value_name = "PARTITION")]
    partition: Option<String>,
    /// Where a key comes again, keep its last value instead of failing
    #[arg(long)]
    keep_last: bool,
}

/// Takes a key and its value, and says whether that was allowed.
pub type Put<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<bool>;

/// The lines of the input, without their ends.
pub struct Lines<'a> {
    input: &'a mut dyn BufRead,
    source: &'a str,
    pub line: Vec<u8>,
    number: u64,
    /// The first thing that was loaded, though it may not be what was meant.
    pub doubt: Option<Error>,
}

impl Lines<'_> {
    /// Says whether there was another.
    pub fn advance(&mut self) -> Result<bool> {
        self.line.clear();
        self.number += 1;
        let mut has_tab = false;
        // In pieces, so that what is not text at all is refused before it fills the memory.
        while !self.line.ends_with(b"\n") {
            let start = self.line.len();
            let room = self.line.try_reserve(READ_BYTES);
            room.map_err(|_| self.fault("it does not fit in memory: use `kv put` for this value"))?;
            let read = self.input.take(READ_BYTES as u64).read_until(b'\n', &mut self.line);
            match read.map_err(|error| unreadable(self.source, error))? {
                0 if start == 0 => return Ok(false),
                0 => break,
                READ_BYTES => {
                    has_tab |= self.line[0] == b' ' || self.line[start..].contains(&b'\t')
                }
                _ => {}
            }
            if !has_tab && self.line.len() > MOST_UNTABBED_BYTES {
                return Err(self.fault("it is longer than any key, and has no tab"));
            }
        }
        self.line.pop_if(|last| *last == b'\n');
        while self.line.pop_if(|last| *last == b'\r').is_some() {}
        // Files that were joined may each have had one.
        if self.line.starts_with("\u{feff}".as_bytes()) {
            self.line.drain(..3);
        }
        if self.number == 1 {
            self.check_encoding()?;
        }
        if self.line.contains(&0) {
            return Err(self.fault(
                "it holds a zero byte: write that \\x00, or convert UTF-16 with `iconv -f utf-16le`",
            ));
        }
        if self.line.contains(&b'\r') {
            return Err(self.fault(
                "it holds a carriage return: end lines with LF or CRLF, and escape any other",
            ));
        }
        Ok(true)
    }

    /// Like [`advance`](Self::advance), but passes over blank lines.
    pub fn advance_to_text(&mut self) -> Result<bool> {
        while self.advance()? {
            if self.line.iter().any(|byte| *byte != b' ') {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn check_encoding(&self) -> Result<()> {
        Err(self.fault(match self.line[..] {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
                "this is UTF-16: convert it with `iconv -f utf-16`"
            }
            [0x1f, 0x8b, ..] => "this is compressed: pipe it through `gzip -dc` and pass `-`",
            [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                "this is compressed: pipe it through `zstd -dc` and pass `-`"
            }
            // The magic number of its first page.
            _ if self.line.get(16..20) == Some(&[0xde, 0xc0, 0xef, 0xbe]) => {
                "this is an LMDB database: pipe `mdb_dump -n` of it here, and pass `-`"
            }
            _ => return Ok(()),
        }))
    }

    pub fn fault(&self, what: impl Display) -> Error {
        let message = format!("{}: line {}: {what}", self.source, self.number);
        Error::new(ErrorKind::InvalidInput, message)
    }

    pub fn doubt(&mut self, what: &str) {
        if self.doubt.is_none() {
            self.doubt = Some(self.fault(what));
        }
    }

    pub fn put(&self, put: Put<'_>, key: &[u8], value: &[u8]) -> Result<()> {
        match put(key, value) {
            Ok(true) => Ok(()),
            Ok(false) => Err(self.fault(format_args!(
                "the key {} comes again, and a key has one value: --keep-last keeps its last",
                text::quoted(key)
            ))),
            Err(error) if error.kind() == ErrorKind::TooLarge => Err(self.fault(error)),
            Err(error) => Err(error),
        }
    }
}

fn unreadable(source: &str, error: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read {source}: {error}"))
}

impl Load {
    /// Gives what was doubtful about the input.
    fn parse(&self, input: &mut dyn BufRead, source: &str, put: Put<'_>) -> Result<Option<Error>> {
        let mut lines = Lines { input, source, line: Vec::new(), number: 0, doubt: None };
        match lines.advance_to_text()? {
            true if dump::is_start(&lines.line) => dump::parse(&mut lines, put)?,
            true => rows::parse(&mut lines, put)?,
            false if self.replace => {
                let message = format!(
                    "{source} is empty, as when the command that wrote it has failed, so nothing \
                     is replaced: for an empty store, `rm` the name and load without --replace"
                );
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
            false => {}
        }
        Ok(lines.doubt)
    }

    pub fn run(self, location: &Location) -> Outcome {
        let is_piped = self.file.as_os_str() == "-";
        let source =
            if is_piped { "standard input".into() } else { self.file.display().to_string() };
        let unreadable = |error| unreadable(&source, error);
        let (mut input, length): (Box<dyn Read>, _) = if is_piped {
            (Box::new(io::stdin().lock()), None)
        } else {
            let file = File::open(&self.file).map_err(unreadable)?;
            let status = file.metadata().map_err(unreadable)?;
            (Box::new(file), status.is_file().then_some(status.len()))
        };
        let mut start = Vec::new();
        let read = input.by_ref().take(TRIAL_BYTES).read_to_end(&mut start);
        if (read.map_err(unreadable)? as u64) < TRIAL_BYTES {
            input = Box::new(io::empty());
            let mut keys = std::collections::HashSet::new();
            self.parse(&mut &*start, &source, &mut |key, _| {
                Ok(keys.insert(key.to_vec()) || self.keep_last)
            })?;
        }
        let store = location.open_to_make(&self.name)?;
        let template = match length {
            Some(_) => "{wide_bar} {bytes} of {total_bytes}, {eta} left",
            None => "{spinner} {bytes} read",
        };
        let progress = output::progress(length, template);
        let mut input =
            BufReader::with_capacity(READ_BYTES, progress.wrap_read(start.chain(input)));
        let options = self.partition.iter().fold(PutOptions::new(), |all, it| all.partition(it));
        let mut doubt = None;
        let loaded = Kv::load(&store, &self.name, self.replace, |loader| {
            let mut put =
                |key: &_, value: &_| Ok(loader.put_with(key, value, &options)? || self.keep_last);
            self.parse(&mut input, &source, &mut put).map(|found| doubt = found)
        });
        progress.finish_and_clear();
        loaded.map_err(Failure::offering_replace)?;
        doubt.into_iter().for_each(output::note);
        Ok(())
    }
}
