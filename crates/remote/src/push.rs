//! Sending chunks, and then publishing them.

use crate::bucket::Bucket;
use crate::chunk::{self, Chunk, Hash};
use crate::history::{self, History};
use crate::journal::{self, Entry};
use crate::manifest::{self, Manifest, Object, Place};
use crate::{Remote, Transfer, parallel, process::lock};
use object_store::PutMode;
use perdure::{Error, ErrorKind, ObjectId, ReadTx, Result, Store, transfer};
use std::collections::{BTreeMap, HashMap, hash_map};
use std::{sync::Mutex, time::SystemTime};

const ATTEMPTS: usize = 20;

/// How [`Remote::push`] pushes.
#[derive(Clone, Copy, Default, Debug)]
#[must_use]
pub struct PushOptions {
    force: bool,
}

impl PushOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Publishes even over a version that this store has not pulled. It sends every chunk again,
    /// which also mends a remote that has lost some.
    pub fn force(self, force: bool) -> Self {
        Self { force }
    }
}

/// One attempt.
struct Upload<'a> {
    bucket: &'a Bucket,
    /// The journal's length.
    began: u64,
    /// Whether it only hashes.
    is_dry: bool,
    known: Mutex<HashMap<Hash, Chunk>>,
    /// What an interrupted push has left.
    left: BTreeMap<String, u64>,
}

impl Remote {
    /// Publishes all that `name` reaches at one moment, as a new version. Writers go on meanwhile.
    ///
    /// It fails with [`Conflict`](ErrorKind::Conflict) if the remote's newest version is not the one
    /// that `name` was last pulled from or pushed as. If nothing has changed, it makes no version.
    pub fn push(&self, store: &Store, name: &str, options: PushOptions) -> Result<Transfer> {
        // Its record is written last, when a refusal would come too late.
        store.write(|_| Ok(()))?;
        self.measure(|bucket| {
            let (version, manifest) = publish(bucket, &mut *store.snapshot()?, name, options)?;
            store.write(|tx| {
                tx.begin_remote_change()?;
                let mut history = History::read(tx)?;
                history.note_push(&bucket.url, name, &manifest);
                history.write(tx)
            })?;
            Ok(version)
        })
    }
}

fn publish(
    bucket: &Bucket,
    tx: &mut ReadTx,
    name: &str,
    options: PushOptions,
) -> Result<(u64, Manifest)> {
    let objects = transfer::reach(tx, name)?;
    let mut base = History::read(tx)?.base(&bucket.url, name);
    let mut last = journal::last(bucket)?;
    if options.force {
        base = last.as_ref().map(|it| it.content);
    }
    for _ in 0..ATTEMPTS {
        // One that is behind only hashes, to see whether it was interrupted after it had published.
        let is_behind = last.as_ref().is_some_and(|it| Some(it.content) != base);
        let upload = Upload::new(bucket, last.as_ref(), is_behind, options)?;
        let manifest = upload.send_objects(tx, &objects)?;
        let (content, version) = (manifest.content(), last.as_ref().map_or(0, |it| it.version));
        if last.as_ref().is_some_and(|it| it.content == content && !options.force) {
            return Ok((version, manifest));
        } else if is_behind {
            break;
        }
        let text = serde_json::to_vec(&manifest).map_err(Error::other)?;
        if text.len() as u64 > manifest::MOST_BYTES {
            let message = format!("{name} reaches too much for one version: push it in parts");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let entry = Entry {
            format: journal::FORMAT,
            position: upload.began + 1,
            version: version + 1,
            oldest: last.as_ref().map_or(1, |it| it.oldest),
            seconds: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs()),
            name: if name.starts_with("id:") { "/pushed".into() } else { history::tidy(name) },
            bytes: manifest.0.iter().map(|it| it.size).sum(),
            content,
            manifest: Place { chunk: upload.send(&text)?, length: text.len() as u64 },
        };
        let winner = journal::append(bucket, &entry)?;
        if winner.version == entry.version && winner.content == content {
            return Ok((entry.version, manifest));
        } else if winner.version != version {
            break;
        }
        last = journal::last(bucket)?;
    }
    let message = format!(
        "the newest version at {} is not the one that {name} was last pulled from or pushed as, so \
         nothing was published: pull it, or push with --force",
        bucket.url
    );
    Err(Error::new(ErrorKind::Conflict, message))
}

impl<'a> Upload<'a> {
    fn new(
        bucket: &'a Bucket,
        last: Option<&Entry>,
        is_dry: bool,
        options: PushOptions,
    ) -> Result<Self> {
        let (began, mut known, mut left) =
            (last.map_or(0, |it| it.position), HashMap::new(), BTreeMap::new());
        if !is_dry && !options.force {
            left = bucket.list(&format!("chunks/{began}"))?;
            if let Some(last) = last {
                known.extend(Manifest::fetch(bucket, last.manifest)?.chunks().map(|it| (it.1, it)));
            }
        }
        Ok(Self { bucket, began, is_dry, known: known.into(), left })
    }

    fn send(&self, bytes: &[u8]) -> Result<Chunk> {
        let hash = Hash::of(bytes);
        let chunk = match lock(&self.known).entry(hash) {
            hash_map::Entry::Occupied(known) => return Ok(*known.get()),
            hash_map::Entry::Vacant(new) => *new.insert(Chunk(self.began, hash)),
        };
        if self.is_dry {
            return Ok(chunk);
        }
        // A file that was never synced may hold anything.
        let is_whole = || {
            self.bucket.directory.is_none() || chunk.fetch(self.bucket, bytes.len() as u64).is_ok()
        };
        if !(self.left.contains_key(&chunk.key()) && is_whole()) {
            self.bucket.put(&chunk.key(), chunk::compress(bytes)?, PutMode::Overwrite)?;
        }
        Ok(chunk)
    }

    fn send_objects(&self, tx: &mut ReadTx, objects: &[(ObjectId, bool)]) -> Result<Manifest> {
        let sent = Mutex::new(BTreeMap::new());
        let read = |out: &mut dyn FnMut(_) -> Result<()>| {
            let read_one = |(at, &(id, is_directory)): (usize, &(ObjectId, bool))| {
                let size =
                    transfer::read_plain(tx, id, &mut |number, bytes| out((at, number, bytes)))?;
                let size = size.ok_or_else(|| Error::damaged(id, "it is missing"))?;
                Ok(Object { id: id.into(), size, is_directory, chunks: Vec::new() })
            };
            objects.iter().enumerate().map(read_one).collect::<Result<Vec<_>>>()
        };
        let mut objects =
            parallel::for_each(read, |(at, number, bytes): (usize, usize, Vec<u8>)| {
                self.send(&bytes).map(|chunk| _ = lock(&sent).insert((at, number), chunk))
            })?;
        lock(&sent).iter().for_each(|((at, _), chunk)| objects[*at].chunks.push(*chunk));
        Ok(Manifest(objects))
    }
}
