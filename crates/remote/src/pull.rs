//! Fetching a version's chunks, and then putting its objects in place in one transaction.

use crate::bucket::Bucket;
use crate::cache::Shelf;
use crate::chunk::{Chunk, Hash};
use crate::history::{self, History, LazyPull};
use crate::journal::{self, Entry};
use crate::manifest::{self, Id, Manifest, Object};
use crate::process::{Process, lock};
use crate::{Remote, Transfer, lazy, parallel};
use perdure::transfer::{self, Source};
use perdure::{Error, ErrorKind, ReadTx, Result, Store, WriteTx, native};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::{fs, path::Path};

/// How [`Remote::pull`] pulls.
#[derive(Clone, Copy, Default, Debug)]
#[must_use]
pub struct PullOptions {
    lazy: bool,
    force: bool,
    version: Option<u64>,
}

impl PullOptions {
    /// The newest version, whole.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fetches only directories now, and the rest as it is read. That cannot be changed.
    pub fn lazy(self, lazy: bool) -> Self {
        Self { lazy, ..self }
    }

    /// Overwrites changes that were made here, and takes the name from whatever has it.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Another version than the newest.
    pub fn version(self, version: Option<u64>) -> Self {
        Self { version, ..self }
    }
}

struct Pull<'a> {
    bucket: &'a Bucket,
    name: &'a str,
    manifest: Manifest,
    options: PullOptions,
    /// It outlasts a pull that is interrupted.
    staged: Shelf,
}

/// An object as the version has it, and the chunk that was read last.
struct Arriving<'a>(&'a Pull<'a>, &'a Object, Mutex<Option<(usize, Arc<Vec<u8>>)>>);

impl Remote {
    /// Gives `name` to a version's objects, which keep their IDs, all or nothing. Those that are
    /// here already are changed in place, so pointers into them hold.
    ///
    /// It fails with [`AlreadyExists`](ErrorKind::AlreadyExists) if that would undo a change that was
    /// not pushed, or take the name from something else.
    pub fn pull(&self, store: &Store, name: &str, options: PullOptions) -> Result<Transfer> {
        self.measure(|bucket| {
            let entry = journal::find(bucket, options.version)?;
            pull(bucket, store, name, &entry, options).map(|()| entry.version)
        })
    }
}

pub fn pull(
    bucket: &Bucket,
    store: &Store,
    name: &str,
    entry: &Entry,
    options: PullOptions,
) -> Result<()> {
    let engine = native::engine(store);
    if !engine.is_direct() || engine.settings().read_only {
        let message = "a pull needs the right to write to the store's directory, with no daemon \
                       between: pull into a store of your own";
        return Err(Error::new(ErrorKind::PermissionDenied, message));
    }
    let manifest = match options.lazy {
        true => Manifest::fetch_cached(bucket, entry.manifest)?,
        false => Manifest::fetch(bucket, entry.manifest)?,
    };
    let staged =
        Path::new(&engine.platform().location()).join("pulling").join(entry.content.to_string());
    let pull = Pull { bucket, name, manifest, options, staged: Shelf(staged) };
    pull.stage(&mut *store.snapshot()?)?;
    // A `gc` that is running has looked for lazy objects already.
    let _collector = store.write(|tx| perdure::dynamic::session(tx).become_collector())?;
    store.write(|tx| pull.apply(tx, entry))?;
    let _ = fs::remove_dir_all(&pull.staged.0);
    Ok(())
}

impl Pull<'_> {
    /// The objects that must arrive. `offer` gets the chunks of those that are here.
    fn compare(
        &self,
        tx: &mut ReadTx,
        history: &History,
        offer: &dyn Fn(Hash, &[u8]) -> Result<()>,
    ) -> Result<Vec<&Object>> {
        let refuse = |why: String| {
            let message = format!(
                "{why}: pull with --force to replace that, or keep it with `cp --deep` first"
            );
            if self.options.force {
                Ok(())
            } else {
                Err(Error::new(ErrorKind::AlreadyExists, message))
            }
        };
        let name = self.name;
        let before = history.names.get(&history::tidy(name)).map_or(&[][..], Vec::as_slice);
        let bearer = transfer::bearer(tx, name)?.map(Id::from);
        if bearer.is_some_and(|it| it != self.manifest.0[0].id && before.first() != Some(&it)) {
            refuse(format!("{name} is taken by something that was not pushed or pulled"))?;
        }
        let mut wanted =
            BTreeMap::from_iter(before.iter().filter(|_| bearer.is_some()).map(|id| (*id, None)));
        wanted.extend(self.manifest.0.iter().map(|it| (it.id, Some(it))));
        let mut due = Vec::new();
        for (id, object) in wanted {
            if transfer::is_stores_own(tx, id.get()) {
                return Err(Error::damaged(
                    id.get(),
                    "a pull may not replace this store's own object",
                ));
            }
            let (mut hashes, target) = (BTreeMap::new(), object.map(Object::digest));
            let may_change = target.is_some() && target.as_ref() != history.objects.get(&id);
            let size = transfer::read_plain(tx, id.get(), &mut |number, bytes| {
                let hash = Hash::of(&bytes);
                hashes.insert(number, hash);
                if may_change || self.options.force { offer(hash, &bytes) } else { Ok(()) }
            })?;
            let now = size.map(|_| manifest::digest(hashes.into_values()));
            let url = &self.bucket.url;
            if now != target && now.is_some_and(|it| !history.is_replaceable(url, id, it)) {
                let place = format!("{name}, in object {:?},", id.get());
                refuse(format!("{place} has changes that were not pushed to {url}"))?;
            }
            let is_needed = |it: &&Object| now.is_some() || it.is_directory || !self.options.lazy;
            due.extend(object.filter(|it| now != target && is_needed(it)));
        }
        Ok(due)
    }

    fn keep(&self, hash: Hash, bytes: &[u8]) -> Result<()> {
        self.staged.put(hash, bytes).map_err(|error| {
            Error::new(
                ErrorKind::Io,
                format!("cannot write to {}: {error}", self.staged.0.display()),
            )
        })
    }

    fn obtain(&self, (chunk, length): (Chunk, u64)) -> Result<Vec<u8>> {
        let cached = Process::get()?.cache.shelf.get(chunk.1, length);
        cached.map_or_else(|| chunk.fetch(self.bucket, length), Ok)
    }

    /// So that no lock is held while the network is waited for.
    fn stage(&self, snapshot: &mut ReadTx) -> Result<()> {
        transfer::stay_local(snapshot);
        let listed = BTreeSet::from_iter(self.manifest.chunks().map(|chunk| chunk.1));
        let offer = |hash, bytes: &[u8]| {
            if listed.contains(&hash) { self.keep(hash, bytes) } else { Ok(()) }
        };
        let history = History::read(snapshot)?;
        let (due, mut seen) = (self.compare(snapshot, &history, &offer)?, BTreeSet::new());
        let mut chunks =
            due.into_iter().flat_map(Object::each_chunk).filter(|it| seen.insert(it.0.1));
        parallel::for_each(
            |out| chunks.try_for_each(out),
            |(chunk, length)| match self.staged.get(chunk.1, length) {
                Some(_) => Ok(()),
                None => self.keep(chunk.1, &self.obtain((chunk, length))?),
            },
        )
    }

    fn apply(&self, tx: &mut WriteTx, entry: &Entry) -> Result<()> {
        tx.begin_remote_change()?;
        let mut history = History::read(tx)?;
        for object in self.compare(transfer::reader(tx), &history, &|_, _| Ok(()))? {
            transfer::arrive(tx, object.id.get(), &Arriving(self, object, Mutex::default()))?;
        }
        history.note_pull(&self.bucket.url, self.name, &self.manifest);
        self.note_lazy_objects(tx, &mut history.lazy, entry)?;
        history.write(tx)?;
        let start = &self.manifest.0[0];
        transfer::give_name(tx, self.name, start.id.get(), start.is_directory)
    }

    /// This version takes its objects over from the URL's others, and a pull that lacks no file is
    /// lazy no more.
    fn note_lazy_objects(
        &self,
        tx: &mut WriteTx,
        pulls: &mut Vec<LazyPull>,
        entry: &Entry,
    ) -> Result<()> {
        let (url, ids) =
            (&self.bucket.url, BTreeSet::from_iter(self.manifest.0.iter().map(|it| it.id)));
        for pull in pulls.iter_mut().filter(|it| it.url == *url) {
            pull.objects.retain(|id| !ids.contains(id));
        }
        if self.options.lazy {
            let objects =
                self.manifest.0.iter().filter(|it| !it.is_directory).map(|it| it.id).collect();
            pulls.push(LazyPull { url: url.clone(), origin: lazy::origin_of(url, entry), objects });
        }
        let mut is_mixed = false;
        for pull in std::mem::take(pulls) {
            let mut here = 0;
            for id in &pull.objects {
                here += usize::from(transfer::is_here(transfer::reader(tx), id.get())?);
            }
            if here < pull.objects.len() {
                is_mixed |= here != 0;
                pulls.push(pull);
            }
        }
        let sources =
            pulls.iter().flat_map(|it| it.objects.iter().map(|id| (id.get(), &*it.origin)));
        tx.set_lazy_objects(&sources.collect(), is_mixed)
    }
}

impl Source for Arriving<'_> {
    fn length(&self) -> u64 {
        self.1.size
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let Self(pull, object, last) = self;
        lazy::read_through(object, offset, out, |number| {
            let mut last = lock(last);
            if let Some((_, bytes)) = last.as_ref().filter(|it| it.0 == number) {
                return Ok(bytes.clone());
            }
            // Another pull of the same version may have ended, and cleared up.
            let (chunk, length) = object.chunk(number);
            let bytes = pull
                .staged
                .get(chunk.1, length)
                .map_or_else(|| pull.obtain((chunk, length)), Ok)?;
            Ok(last.insert((number, Arc::new(bytes))).1.clone())
        })
    }
}
