//! Opening and closing, also for processes that have died.

use crate::layout::GROUP;
use crate::raw::{Area, Tx, set_bits, state::VOLATILE};
use crate::records::{File, LINKABLE, LISTED};
use crate::tree::rights::{READ, WRITE};
use crate::tree::users::{DESCRIPTION_TAG, Description, Users};
use crate::tree::walk::LastLink;
use crate::{Caller, Errno, Handle, Opened, Place, Result, Volume, mode, open};
use alloc::collections::{BTreeMap, btree_map::Entry};
use core::sync::atomic::Ordering::Relaxed;
use perdure_engine::Medium;

/// Marks the tokens of entrusted handles, which have 56 bits.
const HANDLE_TOKEN: u64 = 1 << 57;
/// What `open` acts on, and a description forgets.
const PASSING_FLAGS: u32 = open::CREATE | open::EXCLUSIVE | open::TRUNCATE;

impl Tx<'_> {
    fn open_unnamed(
        &mut self,
        caller: &Caller<'_>,
        place: Place<'_>,
        flags: u32,
        bits: u32,
    ) -> Result<File> {
        let directory = self.look_up(caller, place)?;
        if !directory.is_directory() {
            return Err(Errno::NOTDIR);
        }
        caller.may_add_to(&directory)?;
        let mut file = self.new_file(caller, &directory, bits)?;
        file.set(LINKABLE, flags & open::EXCLUSIVE == 0);
        Ok(file)
    }

    fn open_existing(&mut self, caller: &Caller<'_>, file: &File, flags: u32) -> Result<()> {
        if flags & open::DIRECTORY != 0 && !file.is_directory() {
            return Err(Errno::NOTDIR);
        }
        // It is being freed.
        if file.links == 0 && self.users_of(file.line)?.is_none() {
            return Err(Errno::NOENT);
        }
        if flags & open::PATH != 0 {
            return Ok(());
        }
        let wanted = [READ, WRITE, READ | WRITE, READ | WRITE][(flags & open::ACCESS) as usize]
            | if flags & open::TRUNCATE != 0 { WRITE } else { 0 };
        match file.kind() {
            mode::SYMLINK => Err(Errno::LOOP),
            mode::DIRECTORY if wanted & WRITE != 0 || flags & open::CREATE != 0 => {
                Err(Errno::ISDIR)
            }
            mode::DIRECTORY | mode::REGULAR => caller.may(file, wanted),
            _ => caller.may(file, wanted).and(Err(Errno::NXIO)),
        }
    }
}

impl Volume {
    pub fn open(
        &self,
        caller: &Caller<'_>,
        mut place: Place<'_>,
        mut flags: u32,
        bits: u32,
    ) -> Result<Opened> {
        if flags & open::PATH != 0 {
            flags &= !(PASSING_FLAGS | open::ACCESS | open::UNNAMED | open::APPEND);
        }
        let has = |flag| flags & flag != 0;
        if has(open::CREATE) && has(open::DIRECTORY | open::UNNAMED)
            || has(open::UNNAMED) && !has(open::ACCESS)
        {
            return Err(Errno::INVAL);
        }
        let is_exclusive = has(open::CREATE) && has(open::EXCLUSIVE);
        place.follows &= !is_exclusive;
        let last_link = if has(open::CREATE) { LastLink::ToCreate } else { LastLink::AsAsked };
        let (bits, kept_flags) = (mode::REGULAR | bits & 0o7777, flags & !PASSING_FLAGS);
        self.run(|tx| {
            let mut file = if has(open::UNNAMED) {
                tx.open_unnamed(caller, place, flags, bits)?
            } else {
                let found = tx.walk(caller, place, last_link)?;
                if found.file.is_none() && has(open::CREATE) {
                    caller.may_add_to(&found.parent)?;
                    let mut file = tx.new_file(caller, &found.parent, bits)?;
                    tx.publish(&found, &mut file).map(|()| file)?
                } else {
                    let mut file = found.existing()?;
                    if is_exclusive {
                        return Err(Errno::EXIST);
                    }
                    tx.open_existing(caller, &file, flags)?;
                    if has(open::TRUNCATE) {
                        tx.resize(caller, &mut file, 0)?;
                    }
                    file
                }
            };
            let handle = tx.new_handle(&file, kept_flags, false)?;
            if has(open::UNNAMED) {
                tx.settle(&mut file)?;
            }
            Ok(Opened { handle, status: file.status(), flags: kept_flags })
        })
    }

    pub fn opened(&self, handle: Handle) -> Result<Opened> {
        self.run(|tx| {
            let Description { inode, flags, .. } = tx.description(handle)?;
            Ok(Opened { handle, status: tx.file_at(inode)?.status(), flags })
        })
    }

    /// Replaces all flags but those that say what the handle may do.
    pub fn set_flags(&self, handle: Handle, flags: u32) -> Result<()> {
        self.run(|tx| {
            let (old, fixed) = (tx.description(handle)?, open::ACCESS | open::PATH);
            tx.edit::<Description>(handle.line())?.flags = old.flags & fixed | flags & !fixed;
            Ok(())
        })
    }

    pub fn close(&self, handle: Handle) -> Result<()> {
        self.close_if(handle, |_| true).map(drop)
    }

    /// Says whether it did.
    fn close_if(&self, handle: Handle, is_due: impl Fn(&Description) -> bool) -> Result<bool> {
        // A later `fsync` could not tell that there had been a mapping.
        if self.medium == Medium::Pmem {
            let description = self.run(|tx| tx.description(handle))?;
            if description.is_mapping != 0 && description.writes() {
                self.flush_file(handle)?;
            }
        }
        loop {
            let outcome = self.run(|tx| {
                let description = tx.description(handle)?;
                if !is_due(&description) {
                    return Ok(Some(false));
                }
                let users: Users = tx.get(description.users)?;
                let ends = |lock: &_| users.handles == 1 || super::locks::is_of(lock, handle);
                if users.locks != 0 && tx.remove_locks(description.users, ends)? {
                    return Ok(None);
                }
                tx.free_handle(handle, &description)?;
                let mut file = tx.file_at(description.inode)?;
                // What is left to free stays listed, so a handle closes even when nothing else works.
                if file.has(LISTED) && !self.has_failed() {
                    tx.settle(&mut file)?;
                }
                Ok(Some(true))
            })?;
            if let Some(is_closed) = outcome {
                return Ok(is_closed);
            }
        }
    }

    /// The token that an entrusted handle lives by: a byte of the store's control file.
    pub fn token_for(&self, handle: Handle) -> u64 {
        HANDLE_TOKEN | handle.0
    }

    pub fn handle_of(token: u64) -> Option<Handle> {
        (token >> 56 == HANDLE_TOKEN >> 56).then_some(Handle(token ^ HANDLE_TOKEN))
    }

    /// From now on the handle lasts while anybody has its token, and not while this process lives.
    pub fn entrust(&self, handle: Handle) -> Result<()> {
        self.run(|tx| {
            tx.description(handle)?;
            tx.edit::<Description>(handle.line())?.holder = self.token_for(handle);
            Ok(())
        })
    }

    pub fn close_if_abandoned(&self, handle: Handle) -> Result<()> {
        let token = self.token_for(handle);
        if self.is_alive(token)? { Ok(()) } else { self.close_for(handle, token).map(drop) }
    }

    /// Closes a handle whose holder is dead, unless it has another by now or is closed.
    pub(super) fn close_for(&self, handle: Handle, holder: u64) -> Result<bool> {
        match self.close_if(handle, |description| description.holder == holder) {
            Err(Errno::BADF) => Ok(false),
            other => other,
        }
    }

    /// Closes what dead processes had open, and frees what they left. Says if any was open.
    pub(crate) fn reap(&self) -> Result<bool> {
        let (mut lives, mut found_any) = (BTreeMap::new(), false);
        let peek = |line| self.line(line).map(|it| it.each_ref().map(|word| word.load(Relaxed)));
        for group in 0..self.groups(Area::Volatile) {
            for bit in set_bits(peek(Area::Volatile.bitmap(group))?) {
                let line = VOLATILE | (group * GROUP + bit);
                let Description { tag, generation, holder, .. } = bytemuck::cast(peek(line)?);
                let is_dead = tag == DESCRIPTION_TAG
                    && !match lives.entry(holder) {
                        Entry::Occupied(known) => *known.get(),
                        Entry::Vacant(new) => *new.insert(self.is_alive(holder)?),
                    };
                found_any |= is_dead && self.close_for(Handle::new(line, generation), holder)?;
            }
        }
        self.tidy_all().map(|()| found_any)
    }
}
