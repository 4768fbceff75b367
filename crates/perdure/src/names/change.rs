//! Giving, moving and taking away names.

use super::{Directory, DirectoryEntry, Path};
use crate::{Error, ErrorKind, Handle, Lifetime, ObjectId, PMap, PString, ReadTx, Result, WriteTx};
use alloc::format;
use perdure_format::ledger::Fact;

fn invalid(message: alloc::string::String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

impl ReadTx {
    /// An error unless `name` can be given to an object. With `replace`, it may be another's now.
    pub(crate) fn check_bindable(&self, name: &str, replace: bool) -> Result<()> {
        let path = Path::parse(name)?;
        path.split_last()?;
        let mut entry = self.top();
        for step in path.steps() {
            if !entry.is_directory {
                return Err(invalid(format!(
                    "cannot make {path}: what precedes `{step}` is not a directory"
                )));
            }
            let Some(child) = self.child(entry.id(), step)? else { return Ok(()) };
            entry = child;
        }
        match (entry.is_directory, replace) {
            (false, true) => Ok(()),
            (false, false) => {
                Err(Error::new(ErrorKind::AlreadyExists, format!("{path} exists already")))
            }
            (true, _) => Err(invalid(format!(
                "{path} is a directory: remove it first, or choose another name"
            ))),
        }
    }
}

impl WriteTx {
    /// Gives an object a name that is not taken. Missing directories are made.
    pub fn bind(&mut self, name: &str, object: ObjectId) -> Result<()> {
        self.bind_object(name, object, false)
    }

    /// Gives an object a name, taking it from any object that has it. Pointers by ID keep leading
    /// to that one, while late pointers and the next lookup lead to this one.
    pub fn rebind(&mut self, name: &str, object: ObjectId) -> Result<()> {
        self.bind_object(name, object, true)
    }

    /// Moves a name, or a whole directory, to a name that is not taken.
    pub fn rename(&mut self, old: &str, new: &str) -> Result<()> {
        self.move_name(old, new, false)
    }

    /// [`rename`](Self::rename), taking the new name from any object that has it.
    pub fn rename_over(&mut self, old: &str, new: &str) -> Result<()> {
        self.move_name(old, new, true)
    }

    /// Takes a name away, or an empty directory. The object stays, for the pointers that reach it.
    pub fn remove(&mut self, name: &str) -> Result<()> {
        let path = Path::parse(name)?;
        let entry = self.existing(path)?;
        if entry.is_directory && self.has_names(entry.id())? {
            return Err(invalid(format!("{path} is a directory that is not empty")));
        }
        self.unbind(path)
    }

    /// Takes a name away, and with a directory all the names in it.
    pub fn remove_all(&mut self, name: &str) -> Result<()> {
        let path = Path::parse(name)?;
        self.existing(path)?;
        self.unbind(path)
    }

    pub(crate) fn bind_object(
        &mut self,
        name: &str,
        object: ObjectId,
        replace: bool,
    ) -> Result<()> {
        self.check_bindable(name, replace)?;
        self.session.scope(object)?;
        self.whole(|tx| tx.put_entry(Path::parse(name)?, DirectoryEntry::new(object, false)))
    }

    fn move_name(&mut self, old_name: &str, new_name: &str, replace: bool) -> Result<()> {
        let (old, new) = (Path::parse(old_name)?, Path::parse(new_name)?);
        let entry = self.existing(old)?;
        if new.starts_with(old) {
            let is_same = old.starts_with(new);
            return if is_same {
                Ok(())
            } else {
                Err(invalid(format!("cannot move {old} into itself")))
            };
        }
        self.check_bindable(new_name, replace)?;
        self.whole(|tx| tx.unbind(old).and_then(|()| tx.put_entry(new, entry)))
    }

    fn entries(&mut self, directory: ObjectId) -> Result<Handle<PMap<PString, DirectoryEntry>>> {
        match self.directory(directory)? {
            Some(entries) => Ok(entries.handle()),
            None => Ok(self.set_root(directory, Directory::default())?.at(|root| &root.entries)),
        }
    }

    pub(crate) fn put_entry(&mut self, path: Path<'_>, entry: DirectoryEntry) -> Result<()> {
        let (parent, last) = path.split_last()?;
        let mut directory = self.top().id();
        for step in parent.steps() {
            directory = match self.child(directory, step)? {
                Some(child) => child.id(),
                None => {
                    let child = self.create_object(Lifetime::Persistent)?;
                    self.set_entry(directory, step, Some(DirectoryEntry::new(child, true)))?;
                    child
                }
            };
        }
        self.set_entry(directory, last, Some(entry))
    }

    fn set_entry(
        &mut self,
        directory: ObjectId,
        step: &str,
        new: Option<DirectoryEntry>,
    ) -> Result<()> {
        self.session.edit(directory)?;
        let entries = self.entries(directory)?;
        let old = self.get(entries)?.get(step)?.map(|old| *old);
        match new {
            Some(new) => entries.insert(self, step, new).map(drop),
            None => entries.remove(self, step).map(drop),
        }?;
        self.note_renaming(directory, old, new);
        Ok(())
    }

    /// Rights follow names, so every change to a directory's entries comes by here.
    pub(crate) fn note_renaming(
        &mut self,
        directory: ObjectId,
        old: Option<DirectoryEntry>,
        new: Option<DirectoryEntry>,
    ) {
        let old = old.map(|it| Fact::Unnamed(it.in_directory(directory)));
        let new = new.map(|it| Fact::Named(it.in_directory(directory)));
        old.into_iter().chain(new).for_each(|fact| self.session.note_name(fact));
    }

    fn unbind(&mut self, path: Path<'_>) -> Result<()> {
        let (parent, last) = path.split_last()?;
        let directory = self.existing(parent)?.id();
        self.set_entry(directory, last, None)
    }
}
