//! A remote's journal: small numbered entries, each written once, by a conditional write.
//!
//! The last entry names the newest version. None is ever deleted, or a slow writer could take its
//! number again and believe that it had published.

use crate::Remote;
use crate::bucket::Bucket;
use crate::chunk::Hash;
use crate::manifest::Place;
use object_store::PutMode;
use perdure::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

pub const FORMAT: u64 = 1;
const MOST_BYTES: u64 = 64 << 10;
/// S3 refuses a conditional write beside another, even if that one then fails.
const APPEND_ATTEMPTS: usize = 4;

/// What one push published.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Version {
    /// They count up from 1.
    pub number: u64,
    /// By the pusher's clock.
    pub time: SystemTime,
    /// The name that was pushed.
    pub name: String,
    /// The size of its objects, before compression.
    pub bytes: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub format: u64,
    pub position: u64,
    pub version: u64,
    /// The versions before this one are pruned.
    pub oldest: u64,
    pub seconds: u64,
    pub name: String,
    pub bytes: u64,
    pub content: Hash,
    pub manifest: Place,
}

fn key(position: u64) -> String {
    format!("journal/{position:020}")
}

fn read(bucket: &Bucket, position: u64) -> Result<Option<Entry>> {
    let Some(bytes) = bucket.get(&key(position), MOST_BYTES)? else { return Ok(None) };
    let lines = str::from_utf8(&bytes).ok().and_then(|it| it.strip_suffix('\n')?.split_once('\n'));
    let text = lines.filter(|(text, hash)| Hash::of(text.as_bytes()).to_string() == *hash);
    let value = text.and_then(|it| serde_json::from_str::<serde_json::Value>(it.0).ok());
    if let Some(format) =
        value.as_ref().and_then(|it| it["format"].as_u64()).filter(|it| *it > FORMAT)
    {
        let message = format!("{} has format {format}: upgrade Perdure", bucket.url);
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let is_sound = |it: &Entry| it.position == position && it.oldest.max(it.version) <= position;
    let entry = value.and_then(|it| serde_json::from_value(it).ok()).filter(is_sound);
    entry.map(Some).ok_or_else(|| damaged(bucket, position, "does not match its hash"))
}

fn damaged(bucket: &Bucket, position: u64, what: &str) -> Error {
    let message =
        format!("{}/{} {what}: restore it, or push to a new URL", bucket.url, key(position));
    Error::new(ErrorKind::Damaged, message)
}

fn expect(bucket: &Bucket, position: u64) -> Result<Entry> {
    read(bucket, position)?.ok_or_else(|| damaged(bucket, position, "is missing"))
}

pub fn last(bucket: &Bucket) -> Result<Option<Entry>> {
    let keys = bucket.list("journal")?;
    let positions = keys.keys().filter_map(|key| key.strip_prefix("journal/")?.parse::<u32>().ok());
    positions.max().map(|position| expect(bucket, position.into())).transpose()
}

/// The newest version, or the one with this number.
pub fn find(bucket: &Bucket, version: Option<u64>) -> Result<Entry> {
    let absent = |message| Error::new(ErrorKind::NotFound, message);
    let last = last(bucket)?;
    let last = last.ok_or_else(|| absent(format!("nothing has been pushed to {}", bucket.url)))?;
    let Some(version) = version.filter(|it| *it != last.version) else { return Ok(last) };
    let (oldest, newest) = (last.oldest, last.version);
    for position in (version..last.position).take_while(|_| (oldest..newest).contains(&version)) {
        let entry = expect(bucket, position)?;
        if entry.version == version {
            return Ok(entry);
        }
    }
    Err(absent(format!("{} has no version {version}, only {oldest} to {newest}", bucket.url)))
}

/// An entry for each version that `last` keeps, the newest first.
pub fn kept(bucket: &Bucket, last: Entry) -> Result<Vec<Entry>> {
    let (oldest, mut entries) = (last.oldest, vec![last]);
    while let Some(next) = entries.last().filter(|it| it.version > oldest && it.position > 1) {
        entries.push(expect(bucket, next.position - 1)?);
    }
    entries.dedup_by_key(|entry| entry.version);
    Ok(entries)
}

/// Gives what stands at the entry's position afterwards, which is another's if that came first.
pub fn append(bucket: &Bucket, entry: &Entry) -> Result<Entry> {
    let text = serde_json::to_string(entry).map_err(Error::other)?;
    let bytes = format!("{text}\n{}\n", Hash::of(text.as_bytes())).into_bytes();
    bucket.sync()?;
    for _ in 0..APPEND_ATTEMPTS {
        bucket.put(&key(entry.position), bytes.clone(), PutMode::Create)?;
        if let Some(winner) = read(bucket, entry.position)? {
            return bucket.sync().map(|()| winner);
        }
    }
    Err(Error::new(ErrorKind::Io, format!("{} did not keep what was written to it", bucket.url)))
}

impl Remote {
    /// The versions that can be pulled, the oldest first.
    pub fn versions(&self) -> Result<Vec<Version>> {
        let entries = kept(&self.0, find(&self.0, None)?)?.into_iter().rev();
        let version = |Entry { version, seconds, name, bytes, .. }| {
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.min(1 << 37));
            Version { number: version, time, name, bytes }
        };
        Ok(entries.map(version).collect())
    }
}
