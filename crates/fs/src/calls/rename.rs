//! Renaming. It takes no lock on the whole tree: the directories that it climbs, to see that it
//! makes no cycle, are validated like all else that it reads.

use crate::raw::Tx;
use crate::records::{File, Name};
use crate::tree::walk::{Found, LastLink};
use crate::tree::{names::Named, rights::WRITE};
use crate::{Caller, Errno, Place, Rename, Result, Volume};

impl Volume {
    pub fn rename(
        &self,
        caller: &Caller<'_>,
        from: Place<'_>,
        to: Place<'_>,
        how: Rename,
    ) -> Result<()> {
        self.run(|tx| {
            let from = tx.walk(caller, from, LastLink::Kept)?;
            let to = tx.walk(caller, to, LastLink::Kept)?;
            let Some((mut file, named)) = tx.check_rename(caller, &from, &to, how)? else {
                return Ok(());
            };
            match (to.file.zip(to.named), how) {
                (None, _) => {
                    // In this order, a directory with one entry keeps its bucket.
                    tx.add_entry(to.parent.line, to.name(), &mut file)?;
                    tx.remove_entry(from.parent.line, &named, &file)?;
                }
                (Some((mut other, its_name)), Rename::Exchange) => {
                    tx.redirect(to.parent.line, &its_name, &other, &mut file)?;
                    tx.redirect(from.parent.line, &named, &file, &mut other)?;
                    other.changed_ns = tx.now_ns()?;
                    tx.put(other.line, other.inode)?;
                }
                (Some((other, its_name)), _) => {
                    tx.redirect(to.parent.line, &its_name, &other, &mut file)?;
                    tx.remove_entry(from.parent.line, &named, &file)?;
                    tx.drop_link(other)?;
                }
            }
            file.changed_ns = tx.now_ns()?;
            tx.put(file.line, file.inode)
        })
    }
}

impl Tx<'_> {
    /// Gives what is to move, unless there is nothing to do.
    fn check_rename(
        &mut self,
        caller: &Caller<'_>,
        from: &Found<'_>,
        to: &Found<'_>,
        how: Rename,
    ) -> Result<Option<(File, Named)>> {
        let is_no_name = |found: &Found<'_>| matches!(found.name(), b"" | b"." | b"..");
        if is_no_name(from) || is_no_name(to) {
            let is_taken = how == Rename::NoReplace && !is_no_name(from);
            return Err(if is_taken { Errno::EXIST } else { Errno::BUSY });
        }
        let (file, named) = from.file.zip(from.named).ok_or(Errno::NOENT)?;
        let exchanges = how == Rename::Exchange;
        match to.file {
            Some(_) if how == Rename::NoReplace => return Err(Errno::EXIST),
            None if exchanges => return Err(Errno::NOENT),
            Some(_) if exchanges => drop(to.existing()?),
            _ => {}
        }
        if !file.is_directory() && (from.ends_in_slash() || to.ends_in_slash() && !exchanges) {
            return Err(Errno::NOTDIR);
        }
        let moves = from.parent.line != to.parent.line;
        if moves && to.parent.links != 0 && self.holds(&file, to.parent)? {
            return Err(Errno::INVAL);
        }
        if let Some(other) = &to.file {
            if moves && self.holds(other, from.parent)? {
                return Err(if exchanges { Errno::INVAL } else { Errno::NOTEMPTY });
            }
            if other.line == file.line {
                return Ok(None);
            }
        }
        caller.may_remove(&from.parent, &file)?;
        match &to.file {
            None => caller.may_add_to(&to.parent)?,
            Some(other) => caller.may_remove(&to.parent, other)?,
        }
        let replaced = to.file.filter(|_| !exchanges);
        if let Some(other) = replaced.filter(|it| it.is_directory() != file.is_directory()) {
            return Err(if other.is_directory() { Errno::ISDIR } else { Errno::NOTDIR });
        }
        // Their `..` changes.
        for moved in [Some(file), to.file.filter(|_| exchanges)].into_iter().flatten() {
            if moves && moved.is_directory() {
                caller.may(&moved, WRITE)?;
            }
        }
        if replaced.is_some_and(|other| other.is_directory() && other.content != 0) {
            return Err(Errno::NOTEMPTY);
        }
        Ok(Some((file, named)))
    }

    /// Whether `inner` is `outer`, or lies within it.
    fn holds(&mut self, outer: &File, inner: File) -> Result<bool> {
        let mut is_within = false;
        if outer.is_directory() {
            self.climb(inner, |_, directory| {
                is_within = directory.line == outer.line;
                Ok(!is_within)
            })?;
        }
        Ok(is_within)
    }

    /// Makes an entry that led to `old` lead to `new`.
    fn redirect(
        &mut self,
        directory: u32,
        named: &Named,
        old: &File,
        new: &mut File,
    ) -> Result<()> {
        self.put::<Name>(named.slot.line, named.name.lead_to(new))?;
        if new.is_directory() {
            (new.size, new.blocks) = (named.slot.line.into(), directory);
        }
        self.change_directory(directory, |_, parent| {
            let links = parent.links.saturating_sub(old.is_directory().into());
            parent.links = links.checked_add(new.is_directory().into()).ok_or(Errno::MLINK)?;
            Ok(())
        })
    }
}
