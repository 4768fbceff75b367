//! Objects whose chunks are fetched when they are first read.

use crate::bucket::Bucket;
use crate::chunk::Hash;
use crate::journal::{self, Entry};
use crate::manifest::{Id, Manifest, Object, Place};
use crate::process::{Process, lock};
use crate::{PullOptions, Remote, cache::Shelf};
use perdure::transfer::{self, CHUNK_BYTES, FETCHER, Source};
use perdure::{Error, ErrorKind, ObjectId, Options, Result, Store};
use std::collections::{BTreeMap, HashMap};
use std::{path::PathBuf, sync::Arc};

/// The versions that this process has read from, by how a store names them.
pub type Origins = HashMap<String, Arc<Origin>>;

pub struct Origin {
    bucket: Bucket,
    objects: BTreeMap<Id, Object>,
}

struct Lazy(Arc<Origin>, Id);

/// Lets every store of this process fetch the objects that it has pulled lazily. Without this,
/// reading one is an error.
pub fn enable() {
    FETCHER.get_or_init(|| open);
}

pub fn origin_of(url: &str, entry: &Entry) -> String {
    serde_json::json!([url, entry.manifest]).to_string()
}

fn open(name: &str, id: ObjectId) -> Result<Box<dyn Source>> {
    let process = Process::get()?;
    let known = lock(&process.origins).get(name).cloned();
    let origin = known.map_or_else(|| load(process, name), Ok)?;
    if !origin.objects.contains_key(&id.into()) {
        return Err(Error::damaged(id, "the version that it was pulled from lacks it"));
    }
    Ok(Box::new(Lazy(origin, id.into())))
}

fn load(process: &Process, name: &str) -> Result<Arc<Origin>> {
    let damaged = |_| Error::new(ErrorKind::Damaged, "the store's record of lazy pulls is damaged");
    let (url, place): (String, Place) = serde_json::from_str(name).map_err(damaged)?;
    let bucket = Bucket::new(&url)?;
    let manifest = Manifest::fetch_cached(&bucket, place)?;
    let origin = Arc::new(Origin {
        bucket,
        objects: manifest.0.into_iter().map(|it| (it.id, it)).collect(),
    });
    lock(&process.origins).insert(name.into(), origin.clone());
    Ok(origin)
}

/// Reads an object's bytes from the chunks that `get` gives by their numbers.
pub fn read_through(
    object: &Object,
    mut offset: u64,
    mut out: &mut [u8],
    get: impl Fn(usize) -> Result<Arc<Vec<u8>>>,
) -> Result<()> {
    if offset.saturating_add(out.len() as u64) > object.size {
        return Err(Error::damaged(object.id.get(), "it is shorter than it says"));
    }
    while !out.is_empty() {
        let chunk = get((offset / CHUNK_BYTES) as usize)?;
        let bytes = &chunk[(offset % CHUNK_BYTES) as usize..];
        let (now, rest) = out.split_at_mut(bytes.len().min(out.len()));
        now.copy_from_slice(&bytes[..now.len()]);
        (offset, out) = (offset + now.len() as u64, rest);
    }
    Ok(())
}

impl Source for Lazy {
    fn length(&self) -> u64 {
        self.0.objects[&self.1].size
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let (object, cache) = (&self.0.objects[&self.1], &Process::get()?.cache);
        read_through(object, offset, out, |number| {
            let (chunk, length) = object.chunk(number);
            cache.get(&self.0.bucket, chunk, length)
        })
    }
}

impl Remote {
    /// A store that only reads, and holds one version, by default the newest, under the name that
    /// was pushed. It lies in the cache, and fetches what is read.
    pub fn open(&self, version: Option<u64>) -> Result<Store> {
        Options::new().read_only(true).open(self.prepare(version)?.0)
    }

    /// The directory of the store that [`open`](Self::open) gives, and its version and content.
    #[doc(hidden)]
    pub fn prepare(&self, version: Option<u64>) -> Result<(PathBuf, u64, String)> {
        let entry = journal::find(&self.0, version)?;
        let stores = Shelf(Process::get()?.cache.directory.join("stores"));
        let failed = |error| {
            Error::new(ErrorKind::Io, format!("cannot make {}: {error}", stores.0.display()))
        };
        stores.make().map_err(failed)?;
        let key = Hash::of(
            format!("{} {} {}", origin_of(&self.0.url, &entry), entry.version, entry.name)
                .as_bytes(),
        );
        let path = stores.0.join(key.to_string());
        let store = Store::open(&path)?;
        if store.read(|tx| transfer::bearer(tx, &entry.name))?.is_none() {
            crate::pull::pull(&self.0, &store, &entry.name, &entry, PullOptions::new().lazy(true))?;
        }
        Ok((path, entry.version, entry.content.to_string()))
    }
}
