//! Adding, removing and listing the entries of directories.

use crate::raw::Tx;
use crate::records::{File, LINKABLE, Name, node};
use crate::tree::names::Named;
use crate::tree::walk::{Found, LastLink};
use crate::{Caller, Entry, Errno, MAX_PATH_BYTES, Node, Place, Result, Status, Volume, mode};
use alloc::vec::Vec;
use bytemuck::Zeroable;

const ENTRIES_AT_ONCE: usize = 32;
/// The last name's cookie. A program that has read to the end and then renames what it has read
/// does not meet the new names, as on Linux's own file systems.
const END: u64 = i64::MAX as u64;

impl Name {
    pub fn lead_to(self, file: &File) -> Self {
        Self { target: file.line, detail: file.generation, kind: (file.mode >> 12) as u8, ..self }
    }
}

impl Found<'_> {
    /// An error unless the caller can give this name to a new file.
    fn check_vacant(&self, caller: &Caller<'_>, is_for_directory: bool) -> Result<()> {
        match self.file {
            Some(_) => Err(Errno::EXIST),
            None if self.ends_in_slash() && !is_for_directory => Err(Errno::NOENT),
            None => caller.may_add_to(&self.parent),
        }
    }
}

impl Tx<'_> {
    /// Changes a directory's inode. Most calls leave it as it is, and then do not lock it.
    #[inline]
    pub fn change_directory(
        &mut self,
        line: u32,
        change: impl FnOnce(&mut Self, &mut File) -> Result<()>,
    ) -> Result<()> {
        let old = self.file_at(line)?;
        let mut new = old;
        change(self, &mut new)?;
        new.touch(self.now_ns()?);
        if new.inode == old.inode { Ok(()) } else { self.put(line, new.inode) }
    }

    /// Counts no link of `file`, and does not save it.
    pub fn add_entry(&mut self, directory: u32, name: &[u8], file: &mut File) -> Result<()> {
        self.change_directory(directory, |tx, parent| {
            let line;
            (parent.content, line) =
                tx.add_name(parent.content, name, Name::zeroed().lead_to(file))?;
            if file.is_directory() {
                (file.size, file.blocks) = (line.into(), parent.line);
                parent.links = parent.links.checked_add(1).ok_or(Errno::MLINK)?;
            }
            Ok(())
        })
    }

    pub fn remove_entry(&mut self, directory: u32, named: &Named, file: &File) -> Result<()> {
        self.change_directory(directory, |tx, parent| {
            parent.content = tx.remove_name(parent.content, named)?;
            parent.links = parent.links.saturating_sub(file.is_directory().into());
            Ok(())
        })
    }

    /// For a file whose entry has gone.
    pub fn drop_link(&mut self, mut file: File) -> Result<()> {
        file.links = if file.is_directory() { 0 } else { file.links.saturating_sub(1) };
        file.changed_ns = self.now_ns()?;
        self.settle(&mut file)
    }

    /// Names a new inode, and saves it.
    pub fn publish(&mut self, found: &Found<'_>, file: &mut File) -> Result<()> {
        file.links = 1 + u32::from(file.is_directory());
        self.add_entry(found.parent.line, found.name(), file)?;
        self.put(file.line, file.inode)
    }

    /// The next entries, with their names one after another.
    pub fn entries(&mut self, directory: Node, cookie: u64) -> Result<Listed> {
        let (directory, mut listed) = (self.file(directory)?, Listed::default());
        if !directory.is_directory() {
            return Err(Errno::NOTDIR);
        }
        if directory.links == 0 {
            return Err(Errno::NOENT);
        } else if cookie >= END {
            return Ok(listed);
        }
        for (next, name, line) in [(1, &b"."[..], directory.line), (2, b"..", directory.blocks)] {
            if cookie < next {
                listed.names.extend_from_slice(name);
                let node = self.file_at(line)?.node();
                listed.entries.push((listed.names.len(), node, mode::DIRECTORY, next));
            }
        }
        // A name's line is never among the first, so its key is past these two cookies.
        let mut from = cookie.max(2);
        // One more than is wanted shows whether there are more.
        let slots = self.scan(directory.content, from, ENTRIES_AT_ONCE + 1)?;
        let is_last = (1..=ENTRIES_AT_ONCE).contains(&slots.len());
        let count = if is_last { slots.len() } else { slots.len().saturating_sub(1) };
        for (number, slot) in (1..=count).zip(slots) {
            if slot.key() < from {
                return Err(Errno::IO);
            }
            let name: Name = self.get(slot.line)?;
            self.spell(&name, &mut listed.names)?;
            from = if is_last && number == count { END } else { slot.key() + 1 };
            let (node, kind) = (node(name.target, name.detail), u32::from(name.kind & 15) << 12);
            listed.entries.push((listed.names.len(), node, kind, from));
        }
        Ok(listed)
    }
}

#[derive(Default)]
pub(crate) struct Listed {
    names: Vec<u8>,
    /// Where its name ends, its node, its kind and its cookie.
    entries: Vec<(usize, Node, u32, u64)>,
}

pub(crate) fn list(
    mut cookie: u64,
    mut fetch: impl FnMut(u64) -> Result<Listed>,
    mut each: impl FnMut(Entry<'_>) -> bool,
) -> Result<()> {
    loop {
        let (listed, mut start) = (fetch(cookie)?, 0);
        for &(end, node, kind, next) in &listed.entries {
            if !each(Entry { name: &listed.names[start..end], node, kind, cookie: next }) {
                return Ok(());
            }
            (start, cookie) = (end, next);
        }
        if listed.entries.len() < ENTRIES_AT_ONCE {
            return Ok(());
        }
    }
}

impl Volume {
    /// Offers the entries from `cookie` on, while `each` says so. One that is there throughout is
    /// offered once, whatever else changes.
    pub fn list(&self, node: Node, cookie: u64, each: impl FnMut(Entry<'_>) -> bool) -> Result<()> {
        list(cookie, |cookie| self.run(|tx| tx.entries(node, cookie)), each)
    }

    /// `mkdir` and `mknod`.
    pub fn make(
        &self,
        caller: &Caller<'_>,
        at: Place<'_>,
        bits: u32,
        device: u64,
    ) -> Result<Status> {
        let kind = match bits & mode::KIND {
            0 => mode::REGULAR,
            kind @ (mode::REGULAR | mode::DIRECTORY | mode::FIFO | mode::SOCKET) => kind,
            kind @ (mode::CHARACTER | mode::BLOCK) => kind,
            _ => return Err(Errno::INVAL),
        };
        let is_device = matches!(kind, mode::CHARACTER | mode::BLOCK);
        self.run(|tx| {
            let found = tx.walk(caller, at, LastLink::Kept)?;
            found.check_vacant(caller, kind == mode::DIRECTORY)?;
            if is_device && !caller.is_privileged() {
                return Err(Errno::PERM);
            }
            let mut file = tx.new_file(caller, &found.parent, kind | bits & 0o7777)?;
            file.size = if is_device { device } else { 0 };
            tx.publish(&found, &mut file).map(|()| file.status())
        })
    }

    pub fn symlink(&self, caller: &Caller<'_>, place: Place<'_>, target: &[u8]) -> Result<Status> {
        match target.len() {
            0 => return Err(Errno::NOENT),
            1..=MAX_PATH_BYTES if target.contains(&0) => return Err(Errno::INVAL),
            1..=MAX_PATH_BYTES => {}
            _ => return Err(Errno::NAMETOOLONG),
        }
        self.run(|tx| {
            let found = tx.walk(caller, place, LastLink::Kept)?;
            found.check_vacant(caller, false)?;
            let mut link = tx.new_file(caller, &found.parent, mode::SYMLINK | 0o777)?;
            (link.content, link.size) = (tx.write_text(target)?, target.len() as u64);
            tx.publish(&found, &mut link).map(|()| link.status())
        })
    }

    pub fn link(&self, caller: &Caller<'_>, from: Place<'_>, to: Place<'_>) -> Result<Status> {
        self.run(|tx| {
            let mut file = tx.look_up(caller, from)?;
            let found = tx.walk(caller, to, LastLink::Kept)?;
            found.check_vacant(caller, false)?;
            if file.is_directory() {
                return Err(Errno::PERM);
            }
            if file.links == 0 && !file.has(LINKABLE) {
                return Err(Errno::NOENT);
            }
            file.links = file.links.checked_add(1).ok_or(Errno::MLINK)?;
            file.changed_ns = tx.now_ns()?;
            file.set(LINKABLE, false);
            tx.add_entry(found.parent.line, found.name(), &mut file)?;
            tx.settle(&mut file).map(|()| file.status())
        })
    }

    pub fn unlink(&self, caller: &Caller<'_>, place: Place<'_>) -> Result<()> {
        self.run(|tx| {
            let found = tx.walk(caller, place, LastLink::Kept)?;
            let file = found.existing()?;
            let named = found.named.filter(|_| !found.ends_in_slash()).ok_or(Errno::ISDIR)?;
            caller.may_remove(&found.parent, &file)?;
            if file.is_directory() {
                return Err(Errno::ISDIR);
            }
            tx.remove_entry(found.parent.line, &named, &file)?;
            tx.drop_link(file)
        })
    }

    pub fn remove_directory(&self, caller: &Caller<'_>, place: Place<'_>) -> Result<()> {
        self.run(|tx| {
            let found = tx.walk(caller, place, LastLink::Kept)?;
            let file = found.file.ok_or(Errno::NOENT)?;
            let named = found.named.ok_or(match found.name() {
                b"." => Errno::INVAL,
                b".." => Errno::NOTEMPTY,
                _ => Errno::BUSY,
            })?;
            caller.may_remove(&found.parent, &file)?;
            match (file.is_directory(), file.content) {
                (false, _) => return Err(Errno::NOTDIR),
                (_, 1..) => return Err(Errno::NOTEMPTY),
                _ => {}
            }
            tx.remove_entry(found.parent.line, &named, &file)?;
            tx.drop_link(file)
        })
    }
}
