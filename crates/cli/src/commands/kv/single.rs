//! `perdure kv put`, `get` and `del`

use super::{Spelling, text};
use crate::failure::{Failure, Outcome};
use crate::location::Location;
use crate::output::{self, Output};
use clap::builder::{OsStringValueParser, TypedValueParser};
use perdure::kv::{Kv, PutOptions};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::{fd::AsFd, unix::ffi::OsStrExt};

/// A value up to this size passes through memory, outside its transaction.
const BUFFERED_BYTES: usize = 4 << 20;

#[derive(clap::Args)]
struct Target {
    /// The key-value store
    name: String,
    /// The key
    #[arg(allow_negative_numbers = true)]
    key: OsString,
}

impl Target {
    fn missing(&self, key: &[u8]) -> Failure {
        Failure::new(format!("{} has no key {}", self.name, text::quoted(key)))
    }
}

#[derive(clap::Args)]
pub struct Put {
    #[command(flatten)]
    target: Target,
    /// The value; `-` reads it from standard input
    #[arg(allow_hyphen_values = true)]
    value: OsString,
    /// The data object to keep the value in [default: where it is, else the one named '']
    #[arg(long, value_name = "PARTITION")]
    partition: Option<String>,
    /// Let a secondary index find the value by KEY, in place of the keys that it had there
    #[arg(long, value_name = "INDEX=KEY", value_parser = OsStringValueParser::new().try_map(split))]
    index: Vec<(String, OsString)>,
    /// Take the value out of a secondary index
    #[arg(long, value_name = "INDEX")]
    unindex: Vec<String>,
}

fn split(argument: OsString) -> Result<(String, OsString), &'static str> {
    let mut parts = argument.as_bytes().splitn(2, |byte| *byte == b'=');
    match (parts.next().map(str::from_utf8), parts.next()) {
        (Some(Ok(index)), Some(key)) => Ok((index.into(), OsStr::from_bytes(key).into())),
        _ => Err("expected the name of an index, `=` and a key, such as city=Oslo"),
    }
}

/// A value that can be read again if the transaction runs again.
enum Value {
    Bytes(Vec<u8>),
    File(File, u64),
}

impl Value {
    /// A pipe is read to its end before anything is locked, since its writer may use the store.
    fn from_input() -> io::Result<Self> {
        let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        if input.metadata()?.is_file() {
            return input.stream_position().map(|start| Self::File(input, start));
        }
        let mut start = Vec::new();
        if (&input).take(BUFFERED_BYTES as u64).read_to_end(&mut start)? < BUFFERED_BYTES {
            return Ok(Self::Bytes(start));
        }
        let copied = tempfile::tempfile().and_then(|mut copy| {
            io::copy(&mut start.chain(input), &mut copy).map(|_| Self::File(copy, 0))
        });
        copied.map_err(|error| io::Error::other(format!("{error}, while copying it to $TMPDIR")))
    }
}

fn unreadable(error: io::Error) -> Failure {
    Failure::new(format!("cannot read standard input: {error}"))
}

impl Put {
    pub fn run(self, location: &Location, spelling: Spelling) -> Outcome {
        let (name, key) = (&self.target.name, spelling.bytes(&self.target.key)?);
        if let Some((index, _)) = self.index.iter().find(|it| self.unindex.contains(&it.0)) {
            return Err(Failure::new(format!(
                "--index and --unindex both name {index:?}: --index alone replaces its keys"
            )));
        }
        let secondary_keys =
            self.index.iter().map(|(index, key)| Ok((index, spelling.bytes(key)?)));
        let secondary_keys = secondary_keys.collect::<Outcome<Vec<_>>>()?;
        let options = self.partition.iter().fold(PutOptions::new(), |all, it| all.partition(it));
        let options = self.unindex.iter().fold(options, |all, index| all.unindexed(index));
        let options =
            secondary_keys.iter().fold(options, |all, (index, key)| all.indexed(index, key));
        let value = match self.value == "-" {
            true => Value::from_input().map_err(unreadable)?,
            false => Value::Bytes(spelling.bytes(&self.value)?),
        };
        let store = match name.starts_with("id:") {
            true => location.open_to_change()?,
            false => location.open_to_make(name)?,
        };
        let indexes = store.try_write(|tx| {
            let kv = if name.starts_with("id:") {
                Kv::open(tx, name)
            } else {
                Kv::open_or_create(tx, name)
            }?;
            match &value {
                Value::Bytes(bytes) => kv.put_with(tx, &key, bytes, &options)?,
                Value::File(file, start) => {
                    (&*file).seek(SeekFrom::Start(*start)).map_err(unreadable)?;
                    kv.put_from(tx, &key, file, &options)?
                }
            };
            Ok::<_, Failure>(if self.unindex.is_empty() { Vec::new() } else { kv.indexes(tx)? })
        })?;
        for index in self.unindex.iter().filter(|it| indexes.iter().all(|known| known.0 != **it)) {
            output::note(format_args!("{name} has no secondary index {index:?} to take it out of"));
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Get {
    #[command(flatten)]
    target: Target,
}

impl Get {
    pub fn run(self, location: &Location, spelling: Spelling, out: &mut Output) -> Outcome {
        let key = spelling.bytes(&self.target.key)?;
        let buffered = location.open_to_read()?.try_read(|tx| {
            match Kv::open(tx, &self.target.name)?.get(tx, &key)? {
                None => Err(self.target.missing(&key)),
                Some(value) if value.len() <= BUFFERED_BYTES => Ok(Some(value.to_vec())),
                Some(value) => print(out, value).map(|()| None),
            }
        })?;
        buffered.map_or(Ok(()), |value| print(out, &value))
    }
}

/// A terminal gets text, and a last line break. Anything else gets just the bytes.
fn print(out: &mut Output, value: &[u8]) -> Outcome {
    if out.is_terminal {
        text::in_pieces(value, |piece| match str::from_utf8(piece) {
            Ok(text) => out.put(text),
            Err(_) => out.put(&text::escaped(piece)),
        })?;
        return out.put(if value.ends_with(b"\n") { "" } else { "\n" });
    }
    let mut stdout = io::stdout().lock();
    stdout.write_all(value).and_then(|()| stdout.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::new(format!("cannot write the output: {error}")),
    })
}

#[derive(clap::Args)]
pub struct Del {
    #[command(flatten)]
    target: Target,
}

impl Del {
    pub fn run(self, location: &Location, spelling: Spelling) -> Outcome {
        let (name, key) = (&self.target.name, spelling.bytes(&self.target.key)?);
        let was_there =
            location.open_to_change()?.write(|tx| Kv::open(tx, name)?.delete(tx, &key))?;
        was_there.then_some(()).ok_or_else(|| self.target.missing(&key))
    }
}
