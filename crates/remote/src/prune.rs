//! Deleting old versions, beside any number of pushes.
//!
//! A push that began at the journal's length N uses only the newest version's chunks and those in
//! `chunks/N`, and publishes as entry N + 1. A prune first takes that entry itself. So every push
//! that could use an unlisted chunk of `chunks/N` or before has lost, and begins again.

use crate::journal::{self, Entry};
use crate::manifest::Manifest;
use crate::{Remote, parallel};
use perdure::{Error, ErrorKind, Result};
use std::collections::HashSet;

const ATTEMPTS: usize = 20;

impl Remote {
    /// Deletes all but the newest `keep` versions, and what unfinished pushes left. Gives the bytes
    /// that this freed. Lazy readers of a deleted version get errors.
    pub fn prune(&self, keep: u64) -> Result<u64> {
        if keep == 0 {
            return Err(Error::new(ErrorKind::InvalidInput, "keep at least one version"));
        }
        let (bucket, fence) = (&self.0, self.fence(keep)?);
        let (position, mut needed) = (fence.position, HashSet::new());
        for Entry { manifest, .. } in journal::kept(bucket, fence)? {
            needed.extend(Manifest::fetch(bucket, manifest)?.chunks().map(|chunk| chunk.key()));
            needed.insert(manifest.chunk.key());
        }
        let began = |key: &str| key.split('/').nth(1)?.parse::<u64>().ok();
        let mut doomed = bucket.list("chunks")?;
        doomed.retain(|key, _| began(key).is_some_and(|it| it < position) && !needed.contains(key));
        parallel::for_each(|out| doomed.keys().try_for_each(out), |key| bucket.delete(key))?;
        Ok(doomed.values().sum())
    }

    fn fence(&self, keep: u64) -> Result<Entry> {
        for _ in 0..ATTEMPTS {
            let last = journal::find(&self.0, None)?;
            let oldest = last.oldest.max((last.version + 1).saturating_sub(keep));
            let fence = Entry { position: last.position + 1, oldest, ..last };
            if journal::append(&self.0, &fence)? == fence {
                return Ok(fence);
            }
        }
        let message = format!("pushes to {} keep coming first: try again", self.0.url);
        Err(Error::new(ErrorKind::Timeout, message))
    }
}
