//! Chunks that are kept on this machine. They are never synced, and are verified when they are read.

use crate::bucket::Bucket;
use crate::chunk::{Chunk, Hash};
use crate::{process::lock, s3::variable};
use perdure::{Error, ErrorKind, Result};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{
    fs, io, io::Read, io::Write, os::unix::fs::DirBuilderExt, path::PathBuf, time::SystemTime,
};

const DEFAULT_LIMIT_BYTES: u64 = 10 << 30;
const CHUNKS_IN_MEMORY: usize = 64;
/// A process looks at the cache's size each time that it has added this share of the limit.
const SLACK: u64 = 16;

/// A directory of chunks, for its owner's eyes alone.
pub struct Shelf(pub PathBuf);

impl Shelf {
    pub fn get(&self, hash: Hash, length: u64) -> Option<Vec<u8>> {
        let file = fs::File::open(self.0.join(hash.to_string())).ok()?;
        let _ = file.set_modified(SystemTime::now());
        let mut bytes = Vec::with_capacity(length as usize);
        file.take(length).read_to_end(&mut bytes).ok()?;
        (bytes.len() as u64 == length && Hash::of(&bytes) == hash).then_some(bytes)
    }

    pub fn make(&self) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0)
    }

    pub fn put(&self, hash: Hash, bytes: &[u8]) -> io::Result<()> {
        self.make()?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(bytes)?;
        Ok(file.persist(self.0.join(hash.to_string())).map(drop)?)
    }

    /// Removes the longest unused.
    fn trim(&self, limit_bytes: u64) -> io::Result<()> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let (path, status) = entry.and_then(|it| Ok((it.path(), it.metadata()?))).ok()?;
            Some((status.modified().ok()?, status.len(), path))
        };
        let mut files = Vec::from_iter(fs::read_dir(&self.0)?.filter_map(describe));
        files.sort();
        let mut total_bytes = 0;
        for (_, bytes, path) in files.iter().rev() {
            total_bytes += bytes;
            if total_bytes > limit_bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// What lazy readers have fetched. All of a user's processes share it.
pub struct Cache {
    pub directory: PathBuf,
    pub shelf: Shelf,
    limit_bytes: u64,
    added_bytes: AtomicU64,
    recent: Mutex<VecDeque<(Hash, Arc<Vec<u8>>)>>,
}

impl Cache {
    pub fn from_environment() -> Result<Self> {
        let invalid = |message| Error::new(ErrorKind::InvalidInput, message);
        let home = || Some(std::env::home_dir()?.join(".cache"));
        let usual =
            || Some(variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(home)?.join("perdure"));
        let directory = variable("PERDURE_CACHE").map(PathBuf::from).or_else(usual);
        let directory = directory.and_then(|it| std::path::absolute(it).ok());
        let directory = directory.ok_or_else(|| invalid("there is no home: set $PERDURE_CACHE"))?;
        let limit =
            variable("PERDURE_CACHE_BYTES").map_or(Ok(DEFAULT_LIMIT_BYTES), |it| it.parse());
        let limit_bytes = limit.map_err(|_| invalid("$PERDURE_CACHE_BYTES must be only digits"))?;
        let (shelf, added_bytes) = (Shelf(directory.join("chunks")), (limit_bytes / SLACK).into());
        Ok(Self { directory, shelf, limit_bytes, added_bytes, recent: Mutex::default() })
    }

    pub fn get(&self, bucket: &Bucket, chunk: Chunk, length: u64) -> Result<Arc<Vec<u8>>> {
        let is_it = |it: &(Hash, Arc<Vec<u8>>)| it.0 == chunk.1 && it.1.len() as u64 == length;
        let in_memory = {
            let mut recent = lock(&self.recent);
            recent.iter().position(is_it).and_then(|at| recent.remove(at))
        };
        let bytes = match in_memory
            .map(|it| it.1)
            .or_else(|| self.shelf.get(chunk.1, length).map(Arc::new))
        {
            Some(bytes) => bytes,
            None => Arc::new(chunk.fetch(bucket, length).inspect(|it| self.keep(chunk.1, it))?),
        };
        let mut recent = lock(&self.recent);
        recent.push_front((chunk.1, bytes.clone()));
        recent.truncate(CHUNKS_IN_MEMORY);
        Ok(bytes)
    }

    /// A cache that cannot be written only makes reading slower.
    fn keep(&self, hash: Hash, bytes: &[u8]) {
        let (length, slack_bytes) = (bytes.len() as u64, self.limit_bytes / SLACK);
        let _ = self.shelf.put(hash, bytes);
        if self.added_bytes.fetch_add(length, Relaxed) + length > slack_bytes {
            self.added_bytes.store(0, Relaxed);
            let _ = self.shelf.trim(self.limit_bytes - slack_bytes);
        }
    }
}
