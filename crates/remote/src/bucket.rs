//! Requests to a remote, with their retries.

use crate::address::Address;
use crate::process::Process;
use crate::s3;
use futures_util::TryStreamExt;
use object_store::{Error as Refusal, ObjectStore, PutMode, PutPayload};
use object_store::{local::LocalFileSystem, path::Path};
use perdure::{Error, ErrorKind, Result};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, io, io::Write, os::unix::fs::PermissionsExt, path::PathBuf};

const ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// No attempt begins later than this after the first.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct Bucket {
    pub url: String,
    client: Arc<dyn ObjectStore>,
    prefix: Path,
    /// For `file://`.
    pub directory: Option<PathBuf>,
    /// The client's connections are of no use to the child of a fork.
    process_id: u32,
    attempts: u32,
    /// Of requests, and of bytes.
    counts: [AtomicU64; 2],
}

impl Bucket {
    pub fn new(text: &str) -> Result<Self> {
        let Address { url, bucket, prefix } = Address::parse(text)?;
        let (client, directory): (Arc<dyn ObjectStore>, _) = match bucket {
            Some(bucket) => (Arc::new(s3::connect(&bucket)?), None),
            None => (Arc::new(LocalFileSystem::new()), Some(format!("/{prefix}").into())),
        };
        let attempts = s3::variable("AWS_MAX_ATTEMPTS").and_then(|it| it.parse().ok());
        let attempts = if directory.is_some() { 1 } else { attempts.unwrap_or(ATTEMPTS) };
        let (process_id, counts) = (std::process::id(), Default::default());
        Ok(Self { url, client, prefix, directory, process_id, attempts, counts })
    }

    pub fn with_new_counts(&self) -> Self {
        Self {
            url: self.url.clone(),
            client: self.client.clone(),
            prefix: self.prefix.clone(),
            directory: self.directory.clone(),
            process_id: self.process_id,
            attempts: self.attempts,
            counts: Default::default(),
        }
    }

    pub fn counts(&self) -> [u64; 2] {
        self.counts.each_ref().map(|count| count.load(Relaxed))
    }

    /// `None` if the key is not there, or is there and had to be absent.
    fn request<T: Send + 'static, Answer>(
        &self,
        key: &str,
        make: impl Fn(Arc<dyn ObjectStore>, Path) -> Answer,
    ) -> Result<Option<T>>
    where
        Answer: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let path = key.split('/').fold(self.prefix.clone(), |path, step| path.child(step));
        let is_inherited = self.process_id != std::process::id();
        let client = if is_inherited { Self::new(&self.url)?.client } else { self.client.clone() };
        let (start, mut attempt) = (Instant::now(), 0);
        let (kind, why) = loop {
            self.counts[0].fetch_add(1, Relaxed);
            attempt += 1;
            let refusal = match Process::get()?.run(make(client.clone(), path.clone()))? {
                Ok(answer) => return Ok(Some(answer)),
                Err(refusal) => refusal,
            };
            let why = s3::redact(&refusal.to_string());
            // A listing's refusals come with no kind of their own.
            match refusal {
                _ if why.contains("NoSuchBucket") => {
                    break (ErrorKind::Io, "there is no such bucket".into());
                }
                _ if why.contains("403 Forbidden") => break (ErrorKind::PermissionDenied, why),
                Refusal::NotFound { .. } | Refusal::AlreadyExists { .. } => return Ok(None),
                Refusal::Generic { .. }
                    if attempt < self.attempts && start.elapsed() < PATIENCE =>
                {
                    let share = (RandomState::new().hash_one(attempt) % 1000) as u32;
                    std::thread::sleep(FIRST_PAUSE * (1 << (attempt - 1).min(7)) * share / 1000);
                }
                _ => break (ErrorKind::Io, why),
            }
        };
        Err(Error::new(kind, format!("a request for {}/{key} failed: {why}", self.url)))
    }

    pub fn get(&self, key: &str, most_bytes: u64) -> Result<Option<Vec<u8>>> {
        let found = self.request(key, |client, path| async move {
            let answer = client.get(&path).await?;
            if answer.meta.size > most_bytes {
                Ok(Vec::new())
            } else {
                Ok(answer.bytes().await?.into())
            }
        })?;
        Ok(found
            .inspect(|bytes: &Vec<u8>| _ = self.counts[1].fetch_add(bytes.len() as u64, Relaxed)))
    }

    /// With `PutMode::Create`, only reading the key again tells who wrote it.
    pub fn put(&self, key: &str, bytes: Vec<u8>, mode: PutMode) -> Result<()> {
        self.counts[1].fetch_add(bytes.len() as u64, Relaxed);
        if let Some(directory) = self.directory.as_ref().filter(|_| mode == PutMode::Create) {
            let failed = |error| {
                Error::new(ErrorKind::Io, format!("cannot write {}/{key}: {error}", self.url))
            };
            return create_whole(&directory.join(key), &bytes).map_err(failed);
        }
        let (payload, may_lose) = (PutPayload::from(bytes), mode == PutMode::Create);
        let put = self.request(key, |client, path| {
            let (payload, options) = (payload.clone(), mode.clone().into());
            async move { client.put_opts(&path, payload, options).await }
        })?;
        let refused = || Error::new(ErrorKind::Io, format!("{} refused to take {key}", self.url));
        if put.is_some() || may_lose { Ok(()) } else { Err(refused()) }
    }

    pub fn delete(&self, key: &str) -> Result<()> {
        self.request(key, |client, path| async move { client.delete(&path).await }).map(drop)
    }

    /// The keys under a directory, each with its size.
    pub fn list(&self, directory: &str) -> Result<BTreeMap<String, u64>> {
        let all = self
            .request(directory, |client, path| client.list(Some(&path)).try_collect::<Vec<_>>())?;
        let key = |path: &Path| {
            let steps = path.prefix_match(&self.prefix)?.map(|it| String::from(it.as_ref()));
            Some(Vec::from_iter(steps).join("/"))
        };
        Ok(all.iter().flatten().filter_map(|it| Some((key(&it.location)?, it.size))).collect())
    }

    /// S3 answers a write once it is durable, and a file system does not.
    pub fn sync(&self) -> Result<()> {
        let Some(directory) = &self.directory else { return Ok(()) };
        let synced = fs::File::open(directory).and_then(|it| Ok(rustix::fs::syncfs(it)?));
        synced.map_err(|error| {
            Error::new(ErrorKind::Io, format!("cannot sync {}: {error}", self.url))
        })
    }
}

/// The file gets its name only once its bytes are durable, and only if no other has that.
fn create_whole(path: &std::path::Path, bytes: &[u8]) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o666))
        .tempfile_in(directory)?;
    file.write_all(bytes).and_then(|()| file.as_file().sync_all())?;
    match file.persist_noclobber(path) {
        Err(refusal) if refusal.error.kind() != io::ErrorKind::AlreadyExists => Err(refusal.error),
        _ => Ok(()),
    }
}
