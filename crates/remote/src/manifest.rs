//! What a version holds. It is stored as a chunk.

use crate::bucket::Bucket;
use crate::chunk::{Chunk, Hash};
use crate::process::Process;
use perdure::transfer::CHUNK_BYTES;
use perdure::{Error, ErrorKind, ObjectId, Result};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

pub const MOST_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id(#[serde(with = "hex")] [u8; 16]);

impl From<ObjectId> for Id {
    fn from(id: ObjectId) -> Self {
        Self(id.bits().to_be_bytes())
    }
}

impl Id {
    pub fn get(self) -> ObjectId {
        ObjectId::from_bits(u128::from_be_bytes(self.0))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Object {
    pub id: Id,
    pub size: u64,
    pub is_directory: bool,
    pub chunks: Vec<Chunk>,
}

/// The object that was pushed comes first.
#[derive(Serialize, Deserialize)]
pub struct Manifest(pub Vec<Object>);

/// Where a manifest is.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub chunk: Chunk,
    pub length: u64,
}

pub fn digest(hashes: impl Iterator<Item = Hash>) -> Hash {
    Hash::of(&Vec::from_iter(hashes.flat_map(|hash| hash.0)))
}

impl Object {
    pub fn digest(&self) -> Hash {
        digest(self.chunks.iter().map(|chunk| chunk.1))
    }

    /// With its length.
    pub fn chunk(&self, number: usize) -> (Chunk, u64) {
        (self.chunks[number], (self.size - number as u64 * CHUNK_BYTES).min(CHUNK_BYTES))
    }

    pub fn each_chunk(&self) -> impl Iterator<Item = (Chunk, u64)> {
        (0..self.chunks.len()).map(|number| self.chunk(number))
    }
}

impl Manifest {
    /// `get` gives a chunk of that length.
    fn load<Bytes: AsRef<Vec<u8>>>(
        bucket: &Bucket,
        place: Place,
        get: impl FnOnce(Chunk, u64) -> Result<Bytes>,
    ) -> Result<Self> {
        let bytes =
            (place.length <= MOST_BYTES).then(|| get(place.chunk, place.length)).transpose()?;
        let manifest = bytes.and_then(|it| serde_json::from_slice::<Self>(it.as_ref()).ok());
        manifest.filter(Self::is_sound).ok_or_else(|| {
            let message = format!("{}/{} is no list of objects", bucket.url, place.chunk.key());
            Error::new(ErrorKind::Damaged, message)
        })
    }

    pub fn fetch(bucket: &Bucket, place: Place) -> Result<Self> {
        Self::load(bucket, place, |chunk, length| chunk.fetch(bucket, length))
    }

    /// For lazy readers, who come back to it.
    pub fn fetch_cached(bucket: &Bucket, place: Place) -> Result<Self> {
        let cache = &Process::get()?.cache;
        Self::load(bucket, place, |chunk, length| cache.get(bucket, chunk, length))
    }

    fn is_sound(&self) -> bool {
        let mut ids = BTreeSet::new();
        let is_covered = |it: &Object| it.size.div_ceil(CHUNK_BYTES) == it.chunks.len() as u64;
        !self.0.is_empty() && self.0.iter().all(|it| ids.insert(it.id) && is_covered(it))
    }

    /// The same for versions that hold the same, whoever pushed them and when.
    pub fn content(&self) -> Hash {
        digest(self.0.iter().map(Object::digest))
    }

    pub fn chunks(&self) -> impl Iterator<Item = Chunk> {
        self.0.iter().flat_map(|object| object.chunks.iter().copied())
    }
}
