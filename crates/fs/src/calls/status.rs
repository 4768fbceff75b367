//! Finding files, and reading and changing what their inodes say.

use crate::raw::Tx;
use crate::tree::{rights::WRITE, walk::LastLink};
use crate::{Caller, Changes, Errno, Node, Place, Result, Status, Time, Volume, mode};
use alloc::vec::Vec;

impl Volume {
    pub fn status(&self, caller: &Caller<'_>, place: Place<'_>) -> Result<Status> {
        self.run(|tx| Ok(tx.look_up(caller, place)?.status()))
    }

    /// `wanted` has 4 to read, 2 to write and 1 to execute.
    pub fn access(&self, caller: &Caller<'_>, place: Place<'_>, wanted: u32) -> Result<()> {
        self.run(|tx| caller.may(&tx.look_up(caller, place)?.inode, wanted))
    }

    pub fn read_link(&self, caller: &Caller<'_>, place: Place<'_>) -> Result<Vec<u8>> {
        self.run(|tx| tx.read_link(caller, place))
    }

    /// Empty for the root, and otherwise with a slash before each name.
    pub fn path_of(&self, directory: Node) -> Result<Vec<u8>> {
        self.run(|tx| tx.file(directory).and_then(|directory| tx.path_of(directory)))
    }

    /// The path with no link, `.` or `..` in it, as [`path_of`](Self::path_of) spells it.
    pub fn resolve(&self, caller: &Caller<'_>, place: Place<'_>) -> Result<Vec<u8>> {
        self.run(|tx| {
            let found = tx.walk(caller, place, LastLink::AsAsked)?;
            match found.existing()? {
                directory if directory.is_directory() => tx.path_of(directory),
                _ => Ok([&tx.path_of(found.parent)?, &b"/"[..], found.name()].concat()),
            }
        })
    }

    /// What is left of a path that leaves the volume. It is absolute, or starts with the `..` that
    /// is taken from the root.
    pub fn way_out(&self, caller: &Caller<'_>, place: Place<'_>) -> Option<Vec<u8>> {
        let way_out = self.run(|tx| match tx.walk(caller, place, LastLink::AsAsked) {
            Err(Errno::OUTSIDE) => Ok(tx.way_out.take()),
            other => other.map(|_| None),
        });
        way_out.ok().flatten()
    }

    pub fn change(&self, caller: &Caller<'_>, place: Place<'_>, new: &Changes) -> Result<Status> {
        self.run(|tx| {
            let (mut file, now_ns) = (tx.look_up(caller, place)?, tx.now_ns()?);
            let old = file.inode;
            if let Some((uid, gid)) = new.owner {
                let is_allowed = caller.is_privileged()
                    || uid.is_none_or(|uid| caller.uid == old.uid && uid == old.uid)
                        && gid.is_none_or(|gid| {
                            caller.uid == old.uid && (gid == old.gid || caller.is_in(gid))
                        });
                if !is_allowed {
                    return Err(Errno::PERM);
                }
                if !old.is_directory() && caller.lost_bits(&old) != 0 {
                    caller.must_own(&old)?;
                    file.mode &= !caller.lost_bits(&old);
                }
                (file.uid, file.gid) = (uid.unwrap_or(old.uid), gid.unwrap_or(old.gid));
            }
            if let Some(mut bits) = new.mode {
                if old.kind() == mode::SYMLINK {
                    return Err(Errno::OPNOTSUPP);
                }
                caller.must_own(&old)?;
                if !caller.may_keep_set_gid(file.gid) {
                    bits &= !mode::SET_GID;
                }
                file.mode = (old.kind() | bits & 0o7777) as u16;
            }
            match (new.accessed, new.modified) {
                (None, None) => {}
                (Some(Time::Now), Some(Time::Now)) => {
                    caller.must_own(&old).or(caller.may(&old, WRITE))?;
                }
                _ => caller.must_own(&old)?,
            }
            let time = |new, old_ns| match new {
                None => old_ns,
                Some(Time::Now) => now_ns,
                Some(Time::Nanoseconds(given_ns)) => given_ns,
            };
            file.accessed_ns = time(new.accessed, old.accessed_ns);
            file.modified_ns = time(new.modified, old.modified_ns);
            file.changed_ns = now_ns;
            tx.save(&file).map(|()| file.status())
        })
    }
}

impl Tx<'_> {
    pub fn read_link(&mut self, caller: &Caller<'_>, place: Place<'_>) -> Result<Vec<u8>> {
        let link = self.look_up(caller, Place { follows: false, ..place })?;
        if link.kind() == mode::SYMLINK { self.link_target(&link) } else { Err(Errno::INVAL) }
    }
}
