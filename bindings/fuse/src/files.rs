//! The requests that are more than one call on the volume.

use crate::convert::{self, SYSTEM, stale_if_gone};
use crate::pins::Pins;
use fuser::{FileAttr, INodeNo, ReplyStatfs};
use perdure_fs::{
    BLOCK_BYTES, Caller, Changes, Errno, Handle, MAX_NAME_BYTES, Node, Opened, Place, Result,
    Status, Volume, mode, open,
};
use std::os::unix::ffi::OsStrExt;
use std::{ffi::OsStr, path::PathBuf};

const CREATE_ATTEMPTS: usize = 100;

pub struct Files {
    pub volume: Volume,
    pub pins: Pins,
    store: PathBuf,
}

impl Files {
    pub fn new(volume: Volume, store: PathBuf) -> Self {
        Self { volume, pins: Pins::default(), store }
    }

    /// FUSE wants the root to be 1, so the two trade places.
    fn exchange_root(&self, number: u64) -> u64 {
        let (ours, theirs) = (self.volume.root().0, INodeNo::ROOT.0);
        if number == ours || number == theirs { number ^ ours ^ theirs } else { number }
    }

    pub fn node(&self, number: INodeNo) -> Node {
        Node(self.exchange_root(number.0))
    }

    pub fn number(&self, node: Node) -> INodeNo {
        INodeNo(self.exchange_root(node.0))
    }

    pub fn at(&self, number: INodeNo) -> Place<'static> {
        self.node(number).into()
    }

    pub fn within<'a>(&self, directory: INodeNo, name: &'a OsStr) -> Place<'a> {
        Place { start: self.node(directory), path: name.as_bytes(), follows: false }
    }

    pub fn attributes(&self, status: &Status) -> FileAttr {
        convert::attributes(self.number(status.node), status)
    }

    pub fn look_up(&self, place: Place<'_>) -> Result<Status> {
        let opened = self.volume.open(&SYSTEM, place, open::PATH, 0)?;
        self.pins.hold(&self.volume, &opened);
        Ok(opened.status)
    }

    /// The kernel also forgets single lookups of a file that it is about to open, so only a file
    /// with no name left is let go early, to free its space.
    pub fn forget(&self, number: INodeNo, lookups: u64) {
        let status = self.volume.status(&SYSTEM, self.at(number));
        let is_nameless = status.is_ok_and(|status| status.links == 0);
        self.pins.forget(&self.volume, self.node(number), lookups, is_nameless);
    }

    pub fn open(&self, caller: &Caller, place: Place<'_>, flags: u32, mode: u32) -> Result<Opened> {
        self.volume.open(caller, place, flags, mode & !mode::KIND)
    }

    /// The kernel found no such name, so it has checked rights to the directory alone. A file that
    /// another process has made since is opened only if that needs no knowledge of groups.
    pub fn create(&self, caller: &Caller, place: Place, flags: u32, mode: u32) -> Result<Opened> {
        let exclusively = || self.open(caller, place, flags | open::CREATE | open::EXCLUSIVE, mode);
        for _ in 0..CREATE_ATTEMPTS {
            let status = match exclusively() {
                Err(Errno::EXIST) if flags & open::EXCLUSIVE == 0 => self.look_up(place),
                outcome => return outcome,
            };
            let status = match status {
                Err(Errno::NOENT) => continue,
                status => status?,
            };
            if status.mode & mode::KIND != mode::REGULAR || ![0, status.uid].contains(&caller.uid) {
                return Err(Errno::STALE);
            }
            let checked = Caller { is_checked: true, ..*caller };
            return self.open(&checked, status.node.into(), flags, 0);
        }
        Err(Errno::STALE)
    }

    pub fn change(
        &self,
        caller: &Caller,
        number: INodeNo,
        handle: Option<Handle>,
        size_bytes: Option<u64>,
        changes: &Changes,
    ) -> Result<Status> {
        let (volume, place) = (&self.volume, self.at(number));
        if let Some(size_bytes) = size_bytes {
            let status = match handle {
                Some(handle) => volume.set_size(caller, handle, size_bytes)?,
                None => volume.truncate(caller, place, size_bytes).map_err(stale_if_gone)?,
            };
            if let Changes { mode: None, owner: None, accessed: None, modified: None } = changes {
                return Ok(status);
            }
        }
        volume.change(caller, place, changes).map_err(stale_if_gone)
    }

    /// The kernel's idea of where the file ends may be out of date, so the volume decides.
    pub fn append(&self, caller: &Caller, number: INodeNo, bytes: &[u8]) -> Result<usize> {
        let flags = open::WRITE_ONLY | open::APPEND;
        let handle = self.volume.open(caller, self.at(number), flags, 0)?.handle;
        let written = self.volume.write(caller, handle, None, bytes);
        self.volume.close(handle).and(written)
    }

    /// Linux shows the names of trusted attributes to root alone.
    pub fn attribute_names(&self, caller: &Caller, number: INodeNo) -> Result<Vec<u8>> {
        let names = self.volume.attributes(caller, self.at(number))?;
        let names = names.split_inclusive(|&byte| byte == 0);
        let shown = names.filter(|name| caller.uid == 0 || !name.starts_with(b"trusted."));
        Ok(shown.flatten().copied().collect())
    }

    /// The volume can grow into whatever its store's file system has free.
    pub fn report_space(&self, reply: ReplyStatfs) {
        let host = rustix::fs::statvfs(&self.store).map_err(|errno| Errno(errno.raw_os_error()));
        let (usage, host) = match self.volume.usage().and_then(|usage| Ok((usage, host?))) {
            Ok(both) => both,
            Err(errno) => return reply.error(convert::errno(errno)),
        };
        let room_bytes = host.f_bavail.saturating_mul(host.f_frsize);
        let (blocks, (files, free_files)) = (room_bytes / BLOCK_BYTES, usage.files(room_bytes));
        reply.statfs(
            usage.blocks + blocks,
            usage.free_blocks + blocks,
            usage.free_blocks + blocks,
            files,
            free_files,
            BLOCK_BYTES as u32,
            MAX_NAME_BYTES as u32,
            BLOCK_BYTES as u32,
        );
    }
}
