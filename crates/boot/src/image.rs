//! An NVDIMM's contents as a file.

use crate::Doing;
use perdure::{Error, ErrorKind, Result};
use perdure_abi::{Description, Id, Kind, Label, PAGE_BYTES, Traits, store};
use perdure_record::{Change, Extent, Memory, Record, State, Stored};
use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::{cell::Cell, io, ops::Range};

const CHUNK_PAGES: u64 = 64;
/// QEMU wants whole huge pages.
const STEP_PAGES: u64 = 512;

struct Medium {
    file: File,
    path: PathBuf,
    pages: u64,
    /// The record knows no failure, so the first is kept for afterwards.
    failure: Cell<Option<io::Error>>,
}

impl Medium {
    fn note(&self, outcome: io::Result<()>) {
        self.failure.set(self.failure.take().or(outcome.err()));
    }

    fn check(&self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err).doing("use", &self.path)
    }
}

impl Memory for Medium {
    fn pages(&self) -> u64 {
        self.pages
    }

    fn read(&self, at: u64, out: &mut [u8]) {
        self.note(self.file.read_exact_at(out, at));
    }

    fn write(&mut self, at: u64, bytes: &[u8]) {
        self.note(self.file.write_all_at(bytes, at));
    }

    fn write_word(&mut self, at: u64, word: u64) {
        self.write(at, &word.to_le_bytes());
    }

    // An image counts only once it is whole, and has been renamed.
    fn flush(&mut self, _: Range<u64>) {}
    fn fence(&mut self) {}
}

fn is_zeros(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |all, byte| all | byte) == 0
}

pub struct Image {
    medium: Medium,
    state: State,
}

impl Image {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).doing("open", path)?;
        let pages = file.metadata().doing("open", path)?.len() / PAGE_BYTES;
        let medium = Medium { file, path: path.into(), pages, failure: None.into() };
        let read = perdure_record::read(&medium);
        medium.check()?;
        let refused =
            |error| Error::new(ErrorKind::Damaged, format!("{}: {error}", path.display()));
        Ok(Self { state: read.map_err(refused)?.0, medium })
    }

    /// The store's files, by their paths.
    pub fn files(&self) -> impl Iterator<Item = (&str, &Stored)> {
        let all = self.state.objects().values().filter(|it| is_file(it));
        all.map(|it| (it.description.label.text(), it))
    }

    /// Persistent threads, and whatever else programs made that is no part of the store.
    fn residents(&self) -> impl Iterator<Item = &Stored> {
        self.state.objects().values().filter(|it| !is_file(it))
    }

    /// The kernel makes its own contexts again if they are missing.
    pub fn has_residents(&self) -> bool {
        self.residents().any(|it| ![Id::STORE, Id::COMMONS].contains(&it.description.id))
    }

    /// With one more for each object, which is room enough in the record.
    pub fn resident_pages(&self) -> u64 {
        let extents = self.residents().flat_map(|it| it.extents.values());
        extents.map(|it| it.count + 1).sum::<u64>() + self.state.objects().len() as u64
    }

    /// Hands an object's bytes over in pieces, each with its offset. Zeros are left out.
    fn read(&self, extent: Extent, mut out: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let mut buffer = vec![0; (extent.count.min(CHUNK_PAGES) * PAGE_BYTES) as usize];
        for done in (0..extent.count).step_by(CHUNK_PAGES as usize) {
            let chunk =
                &mut buffer[..((extent.count - done).min(CHUNK_PAGES) * PAGE_BYTES) as usize];
            self.medium.read((extent.frame + done) * PAGE_BYTES, chunk);
            self.medium.check()?;
            if !is_zeros(chunk) {
                out((extent.page + done) * PAGE_BYTES, chunk)?;
            }
        }
        Ok(())
    }

    pub fn extract(&self, stored: &Stored, path: &Path) -> Result<()> {
        let file = File::create(path).doing("make", path)?;
        for extent in stored.extents.values() {
            self.read(*extent, |at, bytes| file.write_all_at(bytes, at).doing("write", path))?;
        }
        file.set_len(stored.description.length).doing("write", path)
    }
}

fn is_file(stored: &Stored) -> bool {
    let Description { id, owner, label, .. } = &stored.description;
    *owner == Id::STORE && *id == store::id_of(label.text())
}

pub struct Builder {
    record: Record<Medium>,
    next_frame: u64,
    changes: Vec<Change>,
    /// What contexts were granted on the store's files, at the last boot.
    grants: BTreeMap<Id, Vec<Change>>,
}

impl Builder {
    /// With room for so many pages of objects. It takes space only as it is written.
    pub fn new(path: &Path, room_pages: u64) -> Result<Self> {
        let pages = (room_pages / 7 * 8 + 16).next_multiple_of(STEP_PAGES);
        let file = File::options().read(true).write(true).create(true).truncate(true).open(path);
        let file = file.doing("make", path)?;
        file.set_len(pages * PAGE_BYTES).doing("make", path)?;
        let record =
            Record::format(Medium { file, path: path.into(), pages, failure: None.into() });
        let next_frame = perdure_record::frames(pages).start;
        Ok(Self { record, next_frame, changes: Vec::new(), grants: BTreeMap::new() })
    }

    fn place(&mut self, id: Id, page: u64, count: u64) -> u64 {
        let frame = self.next_frame;
        self.next_frame += count;
        self.changes
            .extend((count != 0).then_some(Change::Place(id, Extent { page, frame, count })));
        frame * PAGE_BYTES
    }

    pub fn add_residents(&mut self, from: &Image) -> Result<()> {
        for stored in from.residents() {
            self.changes.extend(stored.outline());
            for &extent in stored.extents.values() {
                let start = self.place(stored.description.id, extent.page, extent.count);
                let medium = self.record.memory();
                from.read(Extent { page: 0, ..extent }, |at, bytes| {
                    medium.write(start + at, bytes);
                    medium.check()
                })?;
            }
        }
        let with_grants = from.files().filter(|(_, it)| !it.grants.is_empty());
        self.grants.extend(with_grants.map(|(_, it)| (it.description.id, it.outline().collect())));
        Ok(())
    }

    /// Adds one of the store's files, which `fill` hands over in pieces, each with its offset.
    pub fn add_file<T>(
        &mut self,
        path: &str,
        length: u64,
        fill: impl FnOnce(&mut dyn FnMut(u64, &[u8]) -> Result<()>) -> Result<T>,
    ) -> Result<T> {
        let (id, label) =
            (store::id_of(path), Label::new(path).expect("the paths of a store are short"));
        let traits = Traits::PERSISTENT;
        self.changes.extend(self.grants.remove(&id).unwrap_or_default());
        let wanted =
            Description { id, owner: Id::STORE, traits, label, ..Description::data(length) };
        self.changes.push(Change::Describe(wanted));
        let start = self.place(id, 0, length.div_ceil(PAGE_BYTES));
        let medium = self.record.memory();
        fill(&mut |at, bytes| {
            assert!(at + bytes.len() as u64 <= length, "{path} is longer than it was said to be");
            if !is_zeros(bytes) {
                medium.write(start + at, bytes);
            }
            medium.check()
        })
    }

    /// Keeps the grants on files that it does not have, for an image that has only residents.
    pub fn keep_grants(&mut self) {
        self.changes.extend(std::mem::take(&mut self.grants).into_values().flatten());
    }

    pub fn finish(mut self) -> Result<File> {
        let (id, owner, traits) = (Id::STORE, Id::ROOT, Traits::PERSISTENT);
        self.changes.push(Change::Describe(Description {
            id,
            owner,
            traits,
            ..Description::of(Kind::Context)
        }));
        self.record.commit(&self.changes).map_err(Error::other)?;
        let medium = self.record.memory();
        medium.check()?;
        medium.file.try_clone().doing("use", &medium.path)
    }
}
