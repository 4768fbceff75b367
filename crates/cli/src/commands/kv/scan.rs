//! `perdure kv scan`

use super::{Spelling, text};
use crate::failure::{Failure, Outcome};
use crate::location::Location;
use crate::output::{self, Output};
use perdure::{Result, kv::Kv};
use std::{ffi::OsString, ops::Bound};

/// After this many, values that cannot be read are only counted.
const MOST_NOTES: u64 = 10;

#[derive(clap::Args)]
pub struct Scan {
    /// The key-value store
    name: String,
    /// Start at this key
    #[arg(long, value_name = "KEY", allow_negative_numbers = true)]
    from: Option<OsString>,
    /// Stop before this key
    #[arg(long, value_name = "KEY", allow_negative_numbers = true)]
    to: Option<OsString>,
    /// Only keys that start like this
    #[arg(long, value_name = "KEY", allow_negative_numbers = true)]
    prefix: Option<OsString>,
    /// Only this key, which in a secondary index many values may share
    #[arg(long, value_name = "KEY", allow_negative_numbers = true)]
    equal: Option<OsString>,
    /// Go by the keys of this secondary index, and print them first
    #[arg(long, value_name = "INDEX")]
    index: Option<String>,
    /// Print the greatest key first
    #[arg(long)]
    reverse: bool,
    /// Print at most N entries
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print no values, and do not touch their objects
    #[arg(long)]
    keys: bool,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

/// The least key that is above all with this prefix.
fn after_prefix(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|byte| *byte != u8::MAX)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}

struct Printer<'a> {
    scan: &'a Scan,
    out: &'a mut Output,
    printed: u64,
    unreadable: u64,
}

impl Scan {
    pub fn run(self, location: &Location, spelling: Spelling, out: &mut Output) -> Outcome {
        let bytes =
            |key: &Option<OsString>| key.as_ref().map(|key| spelling.bytes(key)).transpose();
        let (prefix, equal) = (bytes(&self.prefix)?, bytes(&self.equal)?);
        let after_equal = equal.as_ref().map(|key| [key, &[0][..]].concat());
        let ends = [bytes(&self.to)?, prefix.as_deref().and_then(after_prefix), after_equal];
        let from = [bytes(&self.from)?, prefix, equal].into_iter().flatten().max();
        let to = ends.into_iter().flatten().min();
        let range = (
            from.as_deref().map_or(Bound::Unbounded, Bound::Included),
            to.as_deref().map_or(Bound::Unbounded, Bound::Excluded),
        );
        let mut printer = Printer { scan: &self, out, printed: 0, unreadable: 0 };
        location.open_to_read()?.try_read(|tx| {
            let kv = Kv::open(tx, &self.name)?;
            match &self.index {
                None => self
                    .each(kv.scan(tx, range)?, |it| printer.entry(None, it.key(), || it.value())),
                Some(index) => self.each(kv.index(tx, index)?.scan(tx, range)?, |it| {
                    printer.entry(Some(it.secondary_key()), it.key(), || it.value())
                }),
            }
        })?;
        printer.finish()
    }

    fn each<T>(
        &self,
        mut entries: impl DoubleEndedIterator<Item = Result<T>>,
        mut visit: impl FnMut(T) -> Outcome,
    ) -> Outcome {
        let next = || if self.reverse { entries.next_back() } else { entries.next() };
        let mut chosen = std::iter::from_fn(next).take(self.limit.unwrap_or(usize::MAX));
        chosen.try_for_each(|entry| visit(entry?))
    }
}

impl Printer<'_> {
    fn entry<'t>(
        &mut self,
        secondary_key: Option<&[u8]>,
        key: &[u8],
        value: impl FnOnce() -> Result<&'t [u8]>,
    ) -> Outcome {
        let value = match (!self.scan.keys).then(value).transpose() {
            Ok(value) => value,
            // Waiting again for each value would take for ever.
            Err(error) if error.kind() == perdure::ErrorKind::Timeout => return Err(error.into()),
            Err(error) => {
                self.unreadable += 1;
                if self.unreadable <= MOST_NOTES {
                    output::note(format_args!("key {}: {error}", text::quoted(key)));
                }
                return Ok(());
            }
        };
        let fields = [("secondary_key", secondary_key), ("key", Some(key)), ("value", value)];
        let fields = fields.into_iter().filter_map(|(name, bytes)| Some((name, bytes?)));
        let (mut before, between, end) = match (self.scan.json, self.printed) {
            (false, _) => ("", "\t", "\n"),
            (true, 0) => ("[{", ",", "}"),
            (true, _) => (",{", ",", "}"),
        };
        for (name, bytes) in fields {
            self.out.put(std::mem::replace(&mut before, between))?;
            match self.scan.json {
                true => print_member(self.out, name, bytes)?,
                // So that `kv load` can tell a spreadsheet's quotes from a key's own.
                false if name == "key" && bytes.starts_with(b"\"") => {
                    self.out.put("\\x22")?;
                    text::print_escaped(self.out, &bytes[1..])?
                }
                false => text::print_escaped(self.out, bytes)?,
            }
        }
        self.printed += 1;
        self.out.put(end)
    }

    fn finish(self) -> Outcome {
        if self.scan.json {
            self.out.put(if self.printed == 0 { "[]\n" } else { "]\n" })?;
        }
        if self.unreadable == 0 {
            return Ok(());
        }
        self.out.flush()?;
        let count = output::counted(self.unreadable, "value");
        Err(Failure::new(format!("{count} could not be read; --keys lists every key")))
    }
}

/// Text as a JSON string, and other bytes as hex under a name that ends in `_hex`.
fn print_member(out: &mut Output, name: &str, bytes: &[u8]) -> Outcome {
    let is_text = str::from_utf8(bytes).is_ok();
    out.put(&format!("\"{name}{}\":\"", if is_text { "" } else { "_hex" }))?;
    text::in_pieces(bytes, |piece| {
        if !is_text {
            return out.put(&piece.iter().map(|byte| format!("{byte:02x}")).collect::<String>());
        }
        let quoted = serde_json::Value::from(String::from_utf8_lossy(piece)).to_string();
        out.put(&quoted[1..quoted.len() - 1])
    })?;
    out.put("\"")
}
