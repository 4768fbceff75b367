//! The store's directory `boot`, and the way of its objects out and back.
//!
//! 1. [`Harbour::load`] writes a snapshot into a new image, and a manifest with a hash of each object.
//!    Then the image gets its name. For as long as it has that, there is something to bring back.
//! 2. The kernel runs on it, until it stops or is killed.
//! 3. [`Harbour::unload`] extracts the image as a store, which recovers like any other, and lands what
//!    differs from the manifest in one transaction. That is the commit point. It saves what is no part
//!    of the store, and removes the image.
//!
//! The last step can be repeated, so whoever finds an image with no launcher takes it again.

use crate::Doing;
use crate::image::{Builder, Image};
use crate::manifest::Manifest;
use perdure::shipment::Landing;
use perdure::{Error, ErrorKind, ObjectId, Options, Result, Store, UnpackOptions};
use perdure_abi::PAGE_BYTES;
use perdure_format::files;
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, BufWriter, Seek, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{collections::BTreeMap, thread};

const DIRECTORY: &str = "boot";
pub(crate) const IMAGE: &str = "nvdimm";
const MANIFEST: &str = "manifest";
/// An image of what outlasts a boot and is no part of the store.
const RESIDENTS: &str = "residents";
const NEW: &str = "new";
const RETURNED: &str = "returned";
const LAUNCHER_LOCK: &str = "lock";
/// The emulator's standard error, and so locked for as long as that lives.
pub(crate) const EMULATOR_LOG: &str = "emulator.log";
const CONFLICTS: &str = "/boot-conflicts";

pub struct Harbour {
    pub(crate) directory: PathBuf,
    pub(crate) emulator_log: File,
    _lock: File,
}

#[must_use]
pub enum Arrival {
    Whole,
    /// The store is as it was. This says why, and where the kernel's version is.
    KeptApart(String),
}

/// `None` if it stays locked for that long.
fn lock(path: &Path, patience: Duration) -> Result<Option<File>> {
    let file = File::options().create(true).append(true).open(path).doing("open", path)?;
    let start = Instant::now();
    loop {
        match flock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => return Ok(Some(file)),
            Err(error) if error != Errno::WOULDBLOCK => {
                return Err(std::io::Error::from(error)).doing("lock", path);
            }
            Err(_) if start.elapsed() >= patience => return Ok(None),
            Err(_) => thread::sleep(Duration::from_millis(10)),
        }
    }
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn host_boot(store: &Store) -> Result<u128> {
    perdure::native::engine(store).platform().boot_id()
}

impl Harbour {
    pub fn has_image(store: &Path) -> bool {
        store.join(DIRECTORY).join(IMAGE).exists()
    }

    /// `None` if another launcher has it for that long.
    pub fn take(store: &Path, patience: Duration) -> Result<Option<Self>> {
        let directory = std::path::absolute(store.join(DIRECTORY)).doing("find", store)?;
        // The image has every object in it, whatever their rights.
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&directory)
            .doing("make", &directory)?;
        let Some(_lock) = lock(&directory.join(LAUNCHER_LOCK), patience)? else { return Ok(None) };
        let emulator_log = lock(&directory.join(EMULATOR_LOG), Duration::from_secs(30))?;
        let alive =
            || Error::other("an emulator still runs on this store, with no launcher: end it");
        Ok(Some(Self { emulator_log: emulator_log.ok_or_else(alive)?, directory, _lock }))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    fn sync(&self) -> Result<()> {
        File::open(&self.directory).and_then(|it| it.sync_all()).doing("sync", &self.directory)
    }

    /// Gives the size of what was carried.
    pub fn load(&self, store: &Store, space_bytes: u64) -> Result<u64> {
        let loaded = self.fill(store, space_bytes);
        loaded.inspect_err(|_| _ = fs::remove_file(self.path(NEW)))
    }

    fn fill(&self, store: &Store, space_bytes: u64) -> Result<u64> {
        let (engine, mut shipment) = (perdure::native::engine(store), store.ship()?);
        let residents = self.path(RESIDENTS).exists().then(|| Image::open(&self.path(RESIDENTS)));
        let residents = residents.transpose().map_err(|error| {
            error
                .context("cannot bring back the persistent threads (remove the file to do without)")
        })?;
        let pages =
            shipment.objects.values().map(|bytes| bytes.div_ceil(PAGE_BYTES) + 1).sum::<u64>()
                + residents.as_ref().map_or(0, Image::resident_pages);
        let mut builder = Builder::new(&self.path(NEW), pages + space_bytes / PAGE_BYTES)?;
        residents.map_or(Ok(()), |it| builder.add_residents(&it))?;
        let meta = files::encode_meta(engine.root());
        builder.add_file(files::META, meta.len() as u64, |out| out(0, &meta))?;
        if self.directory.with_file_name(files::LEDGER).exists() {
            // A daemon is to hear of new names, so the kernel's programs must note them.
            builder.add_file(files::LEDGER, 0, |_| Ok(()))?;
        }
        let mut objects = BTreeMap::new();
        for (id, length) in shipment.objects.clone() {
            objects.insert(
                id,
                builder.add_file(&files::object(id), length, |out| shipment.send(id, out))?,
            );
        }
        builder.finish()?;
        let stamp = engine.platform().wall_clock_ns() as u64 / 1_000_000;
        let manifest = Manifest { stamp, host_boot: host_boot(store)?, objects };
        fs::write(self.path(MANIFEST), manifest.encode()).doing("write", &self.path(MANIFEST))?;
        fs::rename(self.path(NEW), self.path(IMAGE)).doing("make", &self.path(IMAGE))?;
        Ok(pages * PAGE_BYTES)
    }

    /// After an error the image stays, for another try.
    pub fn unload(&self, store: &Store) -> Result<Arrival> {
        if !self.path(IMAGE).exists() {
            return Ok(Arrival::Whole);
        }
        let passes = |error: &Error| {
            matches!(error.kind(), ErrorKind::NoSpace | ErrorKind::Timeout | ErrorKind::Io)
        };
        let (arrival, stamp) = match self.land(store) {
            Err(error) if !passes(&error) => return self.set_aside(store, &error),
            landed => landed.map_err(|error| {
                error.context(format_args!(
                    "cannot bring the kernel's changes back yet (the next command tries again, unless \
                     you remove {})",
                    self.path(IMAGE).display()
                ))
            })?,
        };
        fs::remove_file(self.path(IMAGE)).doing("remove", &self.path(IMAGE))?;
        self.sync()?;
        // What stays only takes space, until the next boot or `gc`.
        let _ = store.forget_landing(stamp);
        let _ = fs::remove_dir_all(self.path(RETURNED));
        let _ = fs::remove_file(self.path(MANIFEST));
        Ok(arrival)
    }

    fn land(&self, store: &Store) -> Result<(Arrival, u64)> {
        let image = Image::open(&self.path(IMAGE))?;
        let returned = self.extract(&image)?;
        let manifest =
            fs::read_to_string(self.path(MANIFEST)).ok().and_then(|it| Manifest::decode(&it));
        let manifest =
            manifest.ok_or_else(|| Error::new(ErrorKind::Damaged, "the manifest is torn"))?;
        // The kernel's flushes reach only the host's page cache.
        if manifest.host_boot != host_boot(store)? {
            let why = "this machine restarted while the kernel ran, so its NVDIMM may be torn";
            return Err(Error::new(ErrorKind::Damaged, why));
        }
        let arrival = match store.land(&returned, &manifest.objects, manifest.stamp)? {
            Landing::Done => Arrival::Whole,
            Landing::Conflict(objects) => self.keep_apart(store, &returned, &manifest, &objects)?,
        };
        self.save_residents(&image).map(|()| (arrival, manifest.stamp))
    }

    fn extract(&self, image: &Image) -> Result<Store> {
        let directory = self.path(RETURNED);
        unless_missing(fs::remove_dir_all(&directory)).doing("remove", &directory)?;
        for name in files::DIRECTORIES {
            fs::create_dir_all(directory.join(name)).doing("make", &directory)?;
        }
        // A program chose these labels, so none is taken for a path unchecked.
        let is_wanted = |path: &str| match path.split_once('/') {
            Some((files::OBJECTS, name)) => ObjectId::from_hex(name).is_some(),
            Some((files::UNDO, name)) => name.split('-').all(|part| part.parse::<u32>().is_ok()),
            _ => [files::META, files::LEDGER].contains(&path),
        };
        for (path, stored) in image.files().filter(|(path, _)| is_wanted(path)) {
            image.extract(stored, &directory.join(path))?;
        }
        Options::new().create(false).open(&directory).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::new(ErrorKind::Damaged, "the NVDIMM holds no store"),
            _ => error,
        })
    }

    fn keep_apart(
        &self,
        store: &Store,
        returned: &Store,
        manifest: &Manifest,
        objects: &[ObjectId],
    ) -> Result<Arrival> {
        let (name, objects) = (format!("{CONFLICTS}/{}", manifest.stamp), describe(store, objects));
        if !store.read(|tx| tx.exists(&name))? {
            // Or each copy would hold all the earlier ones.
            if returned.read(|tx| tx.exists(CONFLICTS))?
                && returned.ship()?.is_unchanged(CONFLICTS, &manifest.objects)?
            {
                returned.write(|tx| tx.remove_all(CONFLICTS))?;
            }
            let path = self.path(RETURNED).join("pack");
            let mut pack = File::create_new(&path).doing("make", &path)?;
            let mut out = BufWriter::new(&pack);
            returned.pack("/", &mut out)?;
            out.flush().doing("write", &path)?;
            drop(out);
            pack.rewind().doing("read", &path)?;
            store.unpack(
                BufReader::new(pack),
                &name,
                UnpackOptions::new().keep_late_links(true).limit_bytes(u64::MAX),
            )?;
        }
        Ok(Arrival::KeptApart(format!(
            "{objects} changed both here and on the kernel. Both versions are kept: every name here is as this machine left it, and the \
             kernel's version of each is under {name}. Take what you want with `mv --replace`, and drop the \
             rest with `rm -r`"
        )))
    }

    fn set_aside(&self, store: &Store, error: &Error) -> Result<Arrival> {
        let now_ns = perdure::native::engine(store).platform().wall_clock_ns();
        let place = self.path(&format!("aside-{}", now_ns / 1_000_000));
        fs::create_dir_all(&place).doing("make", &place)?;
        for name in [RETURNED, MANIFEST, IMAGE] {
            unless_missing(fs::rename(self.path(name), place.join(name)))
                .doing("move", &self.path(name))?;
        }
        Ok(Arrival::KeptApart(format!(
            "nothing was brought back from the kernel: {error}. The store is as it was here, and what \
             the kernel left is in {}, where `{RETURNED}` may open as a store",
            place.display()
        )))
    }

    fn save_residents(&self, image: &Image) -> Result<()> {
        let path = self.path(RESIDENTS);
        if image.has_residents() {
            let mut builder = Builder::new(&self.path(NEW), image.resident_pages())?;
            builder.add_residents(image)?;
            builder.keep_grants();
            builder
                .finish()?
                .sync_all()
                .and_then(|()| fs::rename(self.path(NEW), &path))
                .doing("save", &path)?;
        } else if path.exists() {
            fs::remove_file(&path).doing("remove", &path)?;
        } else {
            return Ok(());
        }
        self.sync()
    }
}

/// By their names, as far as a short search finds them.
fn describe(store: &Store, objects: &[ObjectId]) -> String {
    const MOST_NAMED: usize = 5;
    const MOST_SEARCHED: usize = 100_000;
    let mut names = BTreeMap::new();
    let _ = store.read(|tx| {
        names.insert(tx.lookup("/")?, "the directory /".to_owned());
        let mut pending = vec!["/".to_owned()];
        while let Some(directory) = pending.pop().filter(|_| names.len() < MOST_SEARCHED) {
            for entry in tx.list(&directory)? {
                let kind = if entry.is_directory { "the directory " } else { "" };
                if names.insert(entry.object, format!("{kind}{}", entry.name)).is_none()
                    && entry.is_directory
                {
                    pending.push(entry.name);
                }
            }
        }
        Ok(())
    });
    let name = |id| names.get(id).cloned().unwrap_or_else(|| format!("{id:?}"));
    let more = objects.len().checked_sub(MOST_NAMED + 1).map(|it| format!("{} more", it + 1));
    Vec::from_iter(objects.iter().take(MOST_NAMED).map(name).chain(more)).join(", ")
}
