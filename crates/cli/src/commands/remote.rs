//! `perdure push`, `pull`, `versions` and `prune`

use crate::failure::{Failure, Outcome};
use crate::location::Location;
use crate::output::{self, Output};
use indicatif::HumanBytes;
use perdure_remote::{PullOptions, PushOptions, Remote, Transfer};
use serde_json::json;
use std::time::{Duration, UNIX_EPOCH};

#[derive(clap::Args)]
pub struct Push {
    /// An object or a directory
    name: String,
    /// s3://BUCKET/PREFIX or file:///DIRECTORY
    url: String,
    /// Publish even over a version that this store has not pulled, and send every chunk again
    #[arg(long)]
    force: bool,
    /// Print the version, the requests and the bytes that were moved
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Pull {
    /// s3://BUCKET/PREFIX or file:///DIRECTORY
    url: String,
    /// The name to give what was pushed
    name: String,
    /// Fetch objects only as they are read. They cannot be changed
    #[arg(long)]
    lazy: bool,
    /// A version that `versions` lists [default: the newest]
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// Overwrite changes that were made here, and take NAME from whatever has it
    #[arg(long)]
    force: bool,
    /// Print the version, the requests and the bytes that were moved
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Versions {
    /// s3://BUCKET/PREFIX or file:///DIRECTORY
    url: String,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Prune {
    /// s3://BUCKET/PREFIX or file:///DIRECTORY
    url: String,
    /// How many of the newest versions stay
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    keep: u64,
}

/// The usual advice on damage is left out, since that is the remote's.
fn transfer(
    json: bool,
    out: &mut Output,
    work: impl FnOnce() -> perdure::Result<Transfer>,
) -> Outcome {
    let progress = output::progress(None, "{spinner} {elapsed}");
    progress.enable_steady_tick(Duration::from_millis(200));
    let done = work();
    progress.finish_and_clear();
    let Transfer { version, requests, bytes, .. } = done.map_err(Failure::new)?;
    if json {
        out.json(&json!({"version": version, "requests": requests, "bytes": bytes}))
    } else {
        Ok(())
    }
}

impl Push {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let (remote, store) = (Remote::new(&self.url)?, location.open_to_change()?);
        transfer(self.json, out, || {
            remote.push(&store, &self.name, PushOptions::new().force(self.force))
        })
    }
}

impl Pull {
    pub fn run(self, location: &Location, out: &mut Output) -> Outcome {
        let (remote, store) = (Remote::new(&self.url)?, location.open_to_make(&self.name)?);
        let options = PullOptions::new().lazy(self.lazy).force(self.force).version(self.version);
        transfer(self.json, out, || remote.pull(&store, &self.name, options))
    }
}

impl Versions {
    pub fn run(self, out: &mut Output) -> Outcome {
        let versions = Remote::new(&self.url)?.versions().map_err(Failure::new)?;
        if self.json {
            let each = versions.iter().map(|it| {
                let time = it.time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
                json!({"version": it.number, "time": time, "name": it.name, "bytes": it.bytes})
            });
            return out.json(&each.collect());
        }
        let rows = versions.iter().map(|it| {
            let time = humantime::format_rfc3339_seconds(it.time).to_string();
            [
                it.number.to_string(),
                time,
                HumanBytes(it.bytes).to_string(),
                output::escaped(&it.name),
            ]
        });
        out.table("", &Vec::from_iter(rows))
    }
}

impl Prune {
    pub fn run(self, out: &mut Output) -> Outcome {
        let freed = Remote::new(&self.url)?.prune(self.keep).map_err(Failure::new)?;
        out.line(format_args!("freed {}", HumanBytes(freed)))
    }
}
