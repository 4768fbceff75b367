//! Chunks: compressed, named by the hash of what they hold, and verified when they come back.

use crate::bucket::Bucket;
use perdure::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use std::fmt;

const LEVEL: i32 = 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Hash(#[serde(with = "hex")] pub [u8; 32]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&hex::encode(self.0))
    }
}

/// With the length that the journal had when its push began. See [`crate::prune`] for why.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Chunk(pub u64, pub Hash);

pub fn compress(bytes: &[u8]) -> Result<Vec<u8>> {
    zstd::bulk::compress(bytes, LEVEL).map_err(Error::other)
}

impl Chunk {
    pub fn key(self) -> String {
        format!("chunks/{}/{}", self.0, self.1)
    }

    pub fn fetch(self, bucket: &Bucket, length: u64) -> Result<Vec<u8>> {
        let damaged = |what: &str| {
            let message = format!(
                "{}/{} {what}: pull a newer version, or push again with --force",
                bucket.url,
                self.key()
            );
            Error::new(ErrorKind::Damaged, message)
        };
        let most_bytes = zstd::zstd_safe::compress_bound(length as usize) as u64;
        let packed = bucket.get(&self.key(), most_bytes)?;
        let packed = packed.ok_or_else(|| damaged("is missing, perhaps by a prune"))?;
        let bytes = zstd::bulk::decompress(&packed, length as usize).ok();
        bytes
            .filter(|it| it.len() as u64 == length && Hash::of(it) == self.1)
            .ok_or_else(|| damaged("does not match its hash"))
    }
}
