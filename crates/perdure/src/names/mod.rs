//! Names: paths through directory objects, changed in ordinary transactions.

mod change;
mod late;
mod missing;
mod path;

pub(crate) use late::{Resolvers, check_late, leads_nowhere, resolve_late};
pub use path::check_new_name;
pub(crate) use path::{Name, Path};

use crate::{Error, ErrorKind, ObjectId, PMap, PString, Persistent, ReadTx, Ref, Result};
use alloc::{format, string::String, vec::Vec};
use perdure_engine::if_found;
use perdure_format::ledger::Naming;

/// The root of a directory object.
#[derive(Persistent, Default)]
#[repr(C)]
pub(crate) struct Directory {
    pub entries: PMap<PString, DirectoryEntry>,
}

/// Holds an ID, not a pointer: a name that is bound over and over then leaves no table entries.
#[derive(Persistent, Clone, Copy)]
#[repr(C)]
pub(crate) struct DirectoryEntry {
    pub object: [u8; 16],
    pub is_directory: bool,
}

impl DirectoryEntry {
    pub fn new(id: ObjectId, is_directory: bool) -> Self {
        Self { object: id.to_bytes(), is_directory }
    }

    pub fn in_directory(self, directory: ObjectId) -> Naming {
        Naming { directory, object: self.id(), is_directory: self.is_directory }
    }

    pub fn id(self) -> ObjectId {
        ObjectId::from_bytes(self.object)
    }
}

/// One name in a directory.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct NameEntry {
    /// The full name, such as `/data/cities`.
    pub name: String,
    /// The object that bears it.
    pub object: ObjectId,
    /// Whether that object holds more names.
    pub is_directory: bool,
}

impl ReadTx {
    /// The object that bears a name.
    ///
    /// A name is a path such as `/data/cities`, of at most 4,096 bytes, with no control character
    /// and no step that is `.` or `..`. The first slash may be left out. Wherever a name is only
    /// looked up, `id:` and an object's 32 hex digits will do as well.
    ///
    /// This and [`exists`](Self::exists) are the cheap ways to try a name. The methods that open or
    /// change what bears one search its directory when nothing does, to suggest a near name.
    pub fn lookup(&self, name: &str) -> Result<ObjectId> {
        match Name::parse(name)? {
            Name::Id(id) => Ok(id),
            Name::Path(path) => {
                Ok(self.entry(path)?.ok_or_else(|| missing::missing(path, None))?.id())
            }
        }
    }

    /// Whether an object bears this name.
    pub fn exists(&self, name: &str) -> Result<bool> {
        match Name::parse(name)? {
            Name::Id(id) => self.is_alive(id),
            Name::Path(path) => Ok(self.entry(path)?.is_some()),
        }
    }

    /// Whether the path `name` is a directory. An error if nothing bears it.
    pub fn is_directory(&self, name: &str) -> Result<bool> {
        Ok(self.existing(Path::parse(name)?)?.is_directory)
    }

    /// The names in a directory, sorted. Of any other name, just that one.
    pub fn list(&self, directory: &str) -> Result<Vec<NameEntry>> {
        let path = Path::parse(directory)?;
        let named = |name, entry: DirectoryEntry| NameEntry {
            name,
            object: entry.id(),
            is_directory: entry.is_directory,
        };
        let found = self.existing(path)?;
        if !found.is_directory {
            return Ok([named(format!("{path}"), found)].into());
        }
        let prefix: String = path.steps().flat_map(|step| ["/", step]).collect();
        let mut names = Vec::new();
        for entry in self.directory(found.id())?.iter().flat_map(|map| map.iter()) {
            let (step, entry) = entry?;
            if self.is_bound(*entry)? {
                names.push(named(format!("{prefix}/{step}"), *entry));
            }
        }
        names.sort_unstable_by(|one, other| one.name.cmp(&other.name));
        Ok(names)
    }

    fn has_names(&self, directory: ObjectId) -> Result<bool> {
        for entry in self.directory(directory)?.iter().flat_map(|map| map.iter()) {
            if self.is_bound(*entry?.1)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn is_alive(&self, id: ObjectId) -> Result<bool> {
        Ok(if_found(self.session.scope(id))?.is_some())
    }

    /// The name of an object whose lifetime has ended goes with it. One that cannot be read keeps it.
    fn is_bound(&self, entry: DirectoryEntry) -> Result<bool> {
        if !entry.id().is_mortal() {
            return Ok(true);
        }
        self.is_alive(entry.id()).or_else(|error| match error.kind() {
            ErrorKind::Damaged | ErrorKind::Unsupported | ErrorKind::PermissionDenied => Ok(true),
            _ => Err(error),
        })
    }

    /// The top directory has no root until it gets its first name.
    pub(crate) fn directory(
        &self,
        id: ObjectId,
    ) -> Result<Option<Ref<'_, PMap<PString, DirectoryEntry>>>> {
        let lost = |error: Error| match error.kind() {
            ErrorKind::NotFound => {
                Error::new(ErrorKind::Damaged, format!("a directory is lost: {error}"))
            }
            _ => error,
        };
        if self.session.scope(id).map_err(lost)?.root().is_none() {
            return Ok(None);
        }
        Ok(Some(self.root::<Directory>(id)?.at(|directory| &directory.entries)))
    }

    fn child(&self, directory: ObjectId, step: &str) -> Result<Option<DirectoryEntry>> {
        let found = self.directory(directory)?.map(|entries| entries.get(step)).transpose()?;
        match found.flatten() {
            Some(entry) if self.is_bound(*entry)? => Ok(Some(*entry)),
            _ => Ok(None),
        }
    }

    fn top(&self) -> DirectoryEntry {
        DirectoryEntry::new(self.session.store().root(), true)
    }

    pub(crate) fn entry(&self, path: Path<'_>) -> Result<Option<DirectoryEntry>> {
        path.steps().try_fold(Some(self.top()), |parent, step| {
            let parent = parent.filter(|parent| parent.is_directory);
            parent.map_or(Ok(None), |parent| self.child(parent.id(), step))
        })
    }
}
