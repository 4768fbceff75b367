//! Perdure's objects on S3 or in a directory. They keep their IDs, so their pointers hold on every
//! machine. `docs/remote.md` is the manual.
//!
//! ```
//! # let scratch = tempfile::tempdir().unwrap();
//! # let (here, there) = (scratch.path().join("here"), scratch.path().join("there"));
//! # let url = format!("file://{}/shared", scratch.path().display());
//! use perdure_remote::{PullOptions, PushOptions, Remote};
//!
//! let (here, there) = (perdure::Store::open(here)?, perdure::Store::open(there)?);
//! here.write(|tx| tx.put("/primes", "", &[2, 3, 5]))?;
//! let remote = Remote::new(&url)?;
//! remote.push(&here, "/primes", PushOptions::new())?;
//! remote.pull(&there, "/primes", PullOptions::new())?;
//! assert_eq!(there.read(|tx| tx.to_json("/primes", "/2"))?, "5");
//! # Ok::<(), perdure::Error>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod address;
mod bucket;
mod cache;
mod chunk;
mod history;
mod journal;
mod lazy;
mod manifest;
mod parallel;
mod process;
mod prune;
mod pull;
mod push;
mod s3;

pub use journal::Version;
pub use lazy::enable;
pub use pull::PullOptions;
pub use push::PushOptions;

use bucket::Bucket;
use perdure::Result;

/// A place that holds the versions of one structure. Its methods block.
#[derive(Debug)]
pub struct Remote(Bucket);

/// What a push or a pull moved. A lazy pull counts only what it fetched at once.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Transfer {
    /// The version that was published or pulled.
    pub version: u64,
    /// How many requests it took. A listing counts as one.
    pub requests: u64,
    /// What was sent and received, after compression.
    pub bytes: u64,
}

impl Remote {
    /// `url` is `s3://BUCKET/PREFIX` or `file:///DIRECTORY`. This makes no request, and
    /// [enables](enable) lazy objects.
    pub fn new(url: &str) -> Result<Self> {
        enable();
        Bucket::new(url).map(Self)
    }

    /// Counts what `work` moves. It gives the version.
    fn measure(&self, work: impl FnOnce(&Bucket) -> Result<u64>) -> Result<Transfer> {
        let bucket = self.0.with_new_counts();
        let version = work(&bucket)?;
        let [requests, bytes] = bucket.counts();
        Ok(Transfer { version, requests, bytes })
    }
}
