//! `perdure kv`

mod dump;
mod load;
mod rows;
mod scan;
mod single;
mod text;

use crate::failure::{Failure, Outcome};
use crate::{location::Location, output::Output};
use perdure::kv::Kv;
use serde_json::json;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

#[derive(clap::Args)]
pub struct KeyValue {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    spelling: Spelling,
}

#[derive(clap::Args, Clone, Copy)]
struct Spelling {
    /// Keys and values in the arguments have \xHH for any byte, as `kv scan` prints them
    #[arg(long, global = true)]
    escaped: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Set a key's value, and make the key-value store if there is none
    Put(single::Put),
    /// Print a value's bytes
    Get(single::Get),
    /// Remove a key, its value and its secondary keys
    Del(single::Del),
    /// Print keys and values in byte order
    Scan(scan::Scan),
    /// Make a key-value store from the output of `kv scan` or of LMDB's `mdb_dump`
    Load(load::Load),
    /// Show the number of keys, the partitions and the secondary indexes
    Info(Info),
}

#[derive(clap::Args)]
struct Info {
    /// The key-value store
    name: String,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
}

impl KeyValue {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        match self.command {
            Command::Put(command) => command.run(location, self.spelling),
            Command::Get(command) => command.run(location, self.spelling, out),
            Command::Del(command) => command.run(location, self.spelling),
            Command::Scan(command) => command.run(location, self.spelling, out),
            Command::Load(command) => command.run(location),
            Command::Info(command) => command.run(location, out),
        }
    }
}

impl Spelling {
    fn bytes(self, argument: &OsStr) -> Outcome<Vec<u8>> {
        let mut bytes = argument.as_bytes().to_vec();
        if self.escaped {
            text::unescape(argument.as_bytes(), &mut bytes)
                .map_err(|why| Failure::new(format!("{}: {why}", argument.display())))?;
        }
        Ok(bytes)
    }
}

impl Info {
    fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let (keys, partitions, indexes) = location.open_to_read()?.read(|tx| {
            let kv = Kv::open(tx, &self.name)?;
            let indexes = kv.indexes(tx)?.into_iter().map(|(name, index)| (name, index.object()));
            Ok((kv.len(tx)?, kv.partitions(tx)?, Vec::from_iter(indexes)))
        })?;
        let parts = [("partition", partitions), ("index", indexes)];
        if self.json {
            let [partitions, indexes] = parts.map(|(_, objects)| {
                let each = objects.into_iter().map(|(name, id)| (name, format!("{id:?}")));
                serde_json::Value::from_iter(each)
            });
            return out.json(&json!({"keys": keys, "partitions": partitions, "indexes": indexes}));
        }
        let mut rows = vec![["keys".into(), keys.to_string(), String::new()]];
        for (kind, objects) in parts {
            rows.extend(
                objects
                    .iter()
                    .map(|(name, id)| [kind.into(), format!("{name:?}"), format!("{id:?}")]),
            );
        }
        out.table("", &rows)
    }
}
