//! Copies of objects, within a store or by way of a pack. A copy has the bytes of its original
//! under a new ID, so only the tables that hold IDs are rewritten.

#[cfg(feature = "pack")]
mod landing;
#[cfg(feature = "pack")]
mod manifest;
#[cfg(feature = "pack")]
mod pack;
mod reach;
mod renaming;
#[cfg(feature = "pack")]
mod scrub;
#[cfg(feature = "pack")]
#[allow(missing_docs)]
pub mod shipment;
#[cfg(feature = "pack")]
mod stream;
#[cfg(feature = "pack")]
#[allow(missing_docs)]
pub mod transfer;
#[cfg(feature = "pack")]
mod unpack;

#[cfg(feature = "pack")]
pub use {stream::check_pack_start, unpack::UnpackOptions};

use crate::names::{DirectoryEntry, Path};
use crate::volume::parts_of;
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result, WriteTx};
use alloc::{format, vec::Vec};
use perdure_engine::Foreign;
use perdure_fs::Part;
use reach::Reach;
use renaming::Renaming;

/// How [`WriteTx::copy`] copies.
#[derive(Clone, Copy, Default, Debug)]
#[must_use]
pub struct CopyOptions {
    deep: bool,
    replace: bool,
}

impl CopyOptions {
    /// One object and those that are tied to it, to a name that is not taken.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also copies all that the object reaches by ID: what its pointers and links lead to, and what
    /// it names if it is a directory. Late links are not followed.
    pub fn deep(self, deep: bool) -> Self {
        Self { deep, ..self }
    }

    /// Takes the new name from whatever has it. Only a directory replaces a directory.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }
}

impl WriteTx {
    /// Copies the object that bears `name`, and gives the copy the name `new`.
    ///
    /// Pointers among the objects that are copied lead to the copies. Any others lead where they
    /// did, and late links keep their names. Copies are persistent, unless they are tied to
    /// another of the copies.
    ///
    /// ```
    /// # let directory = tempfile::tempdir().unwrap();
    /// let store = perdure::Store::open(directory.path())?;
    /// store.write(|tx| tx.put("/live/primes", "", &[2, 3]))?;
    /// store.write(|tx| tx.copy("/live", "/trial", perdure::CopyOptions::new().deep(true)))?;
    /// store.write(|tx| tx.put("/trial/primes", "/-", &5))?;
    /// assert_eq!(store.read(|tx| tx.to_json("/live/primes", ""))?, "[2,3]");
    /// # Ok::<(), perdure::Error>(())
    /// ```
    pub fn copy(&mut self, name: &str, new: &str, options: CopyOptions) -> Result<ObjectId> {
        let source = self.lookup_or_suggest(name)?;
        let is_directory = self.holds_names(source)?;
        self.check_place(new, is_directory, options.replace)?;
        self.whole(|tx| {
            let copied = if options.deep { tx.copy_all(source) } else { tx.copy_object(source) };
            let copy = copied.map_err(|error| error.context(format_args!("cannot copy {name}")))?;
            tx.put_entry(Path::parse(new)?, DirectoryEntry::new(copy, is_directory))?;
            Ok(copy)
        })
    }

    /// Makes an object with no name that holds what `source` holds, as [`copy`](Self::copy) does.
    pub fn copy_object(&mut self, source: ObjectId) -> Result<ObjectId> {
        if self.holds_names(source)? {
            let message = "a directory is copied with all that it names: ask for a deep copy";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let reach = Reach::with_dependents(ReadTx::of_mut(&mut self.session), source)?;
        self.copy_each(&reach)
    }

    /// Like [`copy_object`](Self::copy_object), but [deep](CopyOptions::deep).
    pub fn copy_all(&mut self, source: ObjectId) -> Result<ObjectId> {
        let reach = Reach::of(ReadTx::of_mut(&mut self.session), source, u64::MAX, |_| false)?;
        self.copy_each(&reach)
    }

    fn copy_each(&mut self, reach: &Reach) -> Result<ObjectId> {
        let renaming = Renaming::draw(self, &reach.objects, &reach.owners)?;
        self.whole(|tx| {
            for &old in &reach.objects {
                let mut entries = Vec::new();
                for (index, (foreign, _)) in (1..).zip(tx.session.scope(old)?.foreigners()?) {
                    let changed = match foreign {
                        Foreign::Id(to) => renaming.find(to).map(Foreign::Id),
                        Foreign::Dependent(to) => Some(renaming.tie(old, to)),
                        Foreign::Late(_) | Foreign::Free => None,
                    };
                    entries.extend(changed.map(|foreign| (index, foreign)));
                }
                let new = renaming.object(old);
                tx.session.copy(old, new, &entries)?;
                renaming.rewrite_names(tx, new.id)?;
            }
            reach.objects.iter().try_for_each(|&old| tx.copy_if_volume(old, &renaming))?;
            Ok(renaming.object(reach.objects[0]).id)
        })
    }

    /// What a volume holds lies past its objects' sizes.
    fn copy_if_volume(&mut self, head: ObjectId, renaming: &Renaming<'_>) -> Result<()> {
        self.release();
        let Some(parts) = parts_of(self.session.scope(head)?)? else { return Ok(()) };
        let image = self.volume_image(parts)?;
        Part::ALL.into_iter().try_for_each(|part| {
            let copy = renaming.find(parts.id(part));
            let copy = copy.ok_or_else(|| Error::damaged(head, "it does not own its parts"))?;
            self.write_tail(copy, |out| image.export(part, out))
        })
    }
}

impl ReadTx {
    /// An error unless an object of this sort can be given the name.
    fn check_place(&self, name: &str, is_directory: bool, replace: bool) -> Result<()> {
        let path = Path::parse(name)?;
        path.split_last()?;
        match self.entry(path)? {
            Some(old) if old.is_directory && is_directory && replace => Ok(()),
            Some(old) if old.is_directory && is_directory => {
                Err(Error::new(ErrorKind::AlreadyExists, format!("{path} exists already")))
            }
            _ => self.check_bindable(name, replace),
        }
    }
}
