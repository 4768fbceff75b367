//! FUSE's requests, each passed on and answered.

use crate::convert::{self, SYSTEM, caller, errno, stale_if_gone};
use crate::locks::{self, Claim, Locks};
use crate::{chores::Chores, files::Files};
use fuser::{
    BsdFileFlags, FileHandle, Filesystem, FopenFlags, Generation, INodeNo, InitFlags, KernelConfig,
    LockOwner as Locker, OpenFlags, Owner, RenameFlags, ReplyAttr, ReplyCreate, ReplyData,
    ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyLock, ReplyLseek, ReplyOpen, ReplyStatfs,
    ReplyWrite, ReplyXattr, Request, RequestId, TimeOrNow, WriteFlags,
};
use perdure_fs::{
    Allocate, Changes, Errno, Handle, LockKind, LockOwner, Opened, Rename, Result, Seek,
    SetAttribute, Status, mode, open,
};
use rustix::fs::{FallocateFlags, XattrFlags};
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, SystemTime};
use std::{ffi::OsStr, io, path::Path, sync::Arc};

const UNCACHED: &Duration = &Duration::ZERO;
/// A node's number is never given to another.
const GENERATION: Generation = Generation(0);
const SEEK_DATA: i32 = 3;
const SEEK_HOLE: i32 = 4;

/// Replies with the error, or else as `$answer` says.
macro_rules! answer {
    ($reply:ident, $outcome:expr, |$value:pat_param| $answer:expr) => {
        match $outcome {
            Ok($value) => $answer,
            Err(failure) => $reply.error(errno(failure)),
        }
    };
}

#[derive(Clone)]
pub struct Requests {
    files: Arc<Files>,
    locks: Arc<Locks>,
    chores: Chores,
}

impl Requests {
    pub fn start(files: Arc<Files>, warn: fn(String)) -> io::Result<Self> {
        let (locks, chores) = (Locks::start(files.clone())?, Chores::start(files.clone(), warn)?);
        Ok(Self { files, locks, chores })
    }

    fn entry(&self, reply: ReplyEntry, status: Result<Status>) {
        answer!(reply, status, |it| reply.entry(UNCACHED, &self.files.attributes(&it), GENERATION));
    }

    fn status(&self, reply: ReplyAttr, status: Result<Status>) {
        answer!(reply, status, |it| reply.attr(UNCACHED, &self.files.attributes(&it)));
    }

    fn created(&self, reply: ReplyCreate, opened: Result<Opened>) {
        answer!(reply, opened, |it| {
            let (attributes, file) = (self.files.attributes(&it.status), FileHandle(it.handle.0));
            reply.created(UNCACHED, &attributes, GENERATION, file, FopenFlags::FOPEN_DIRECT_IO)
        });
    }
}

fn done(reply: ReplyEmpty, outcome: Result<()>) {
    answer!(reply, outcome, |()| reply.ok());
}

/// With no room given, the caller asks how much it needs.
fn sized(reply: ReplyXattr, room_bytes: u32, bytes: Result<Vec<u8>>) {
    answer!(reply, bytes.map_err(stale_if_gone), |bytes| match room_bytes as usize {
        0 => reply.size(bytes.len() as u32),
        room_bytes if room_bytes < bytes.len() => reply.error(fuser::Errno::ERANGE),
        _ => reply.data(&bytes),
    });
}

// One argument to a line would make this twice as long, and most are unused.
#[rustfmt::skip]
impl Filesystem for Requests {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let needed = InitFlags::FUSE_POSIX_LOCKS
            | InitFlags::FUSE_FLOCK_LOCKS
            | InitFlags::FUSE_ATOMIC_O_TRUNC;
        let welcome = InitFlags::FUSE_DIRECT_IO_ALLOW_MMAP
            | InitFlags::FUSE_AUTO_INVAL_DATA
            | InitFlags::FUSE_MAX_PAGES;
        config.add_capabilities(needed | (welcome & config.capabilities()))
            .map_err(|missing| io::Error::other(format!("the kernel's FUSE lacks {missing:?}")))
    }

    fn lookup(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.entry(reply, self.files.look_up(self.files.within(parent, name)));
    }

    fn forget(&self, _: &Request, number: INodeNo, lookups: u64) {
        self.files.forget(number, lookups);
    }

    fn getattr(&self, _: &Request, number: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let status = self.files.volume.status(&SYSTEM, self.files.at(number));
        self.status(reply, status.map_err(stale_if_gone));
    }

    fn setattr(
        &self, request: &Request, number: INodeNo, mode: Option<u32>, uid: Option<u32>,
        gid: Option<u32>, size_bytes: Option<u64>, accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>, _: Option<SystemTime>, file: Option<FileHandle>,
        _: Option<SystemTime>, _: Option<SystemTime>, _: Option<SystemTime>,
        _: Option<BsdFileFlags>, _: bool, reply: ReplyAttr,
    ) {
        let changes = Changes {
            mode: mode.map(|bits| bits & !mode::KIND),
            owner: uid.or(gid).map(|_| (uid, gid)),
            accessed: accessed.map(convert::time),
            modified: modified.map(convert::time),
        };
        let handle = file.map(|file| Handle(file.0));
        let status = self.files.change(&caller(request), number, handle, size_bytes, &changes);
        self.status(reply, status);
    }

    fn readlink(&self, _: &Request, number: INodeNo, reply: ReplyData) {
        let target = self.files.volume.read_link(&SYSTEM, self.files.at(number));
        answer!(reply, target.map_err(stale_if_gone), |target| reply.data(&target));
    }

    fn mknod(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, device: u32,
        _: Owner, reply: ReplyEntry,
    ) {
        let place = self.files.within(parent, name);
        self.entry(reply, self.files.volume.make(&caller(request), place, mode, device.into()));
    }

    fn mkdir(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, umask: u32,
        owner: Owner, reply: ReplyEntry,
    ) {
        self.mknod(request, parent, name, mode | mode::DIRECTORY, umask, 0, owner, reply);
    }

    fn symlink(
        &self, request: &Request, parent: INodeNo, name: &OsStr, target: &Path, _: Owner,
        reply: ReplyEntry,
    ) {
        let (place, target) = (self.files.within(parent, name), target.as_os_str().as_bytes());
        self.entry(reply, self.files.volume.symlink(&caller(request), place, target));
    }

    fn link(&self, _: &Request, number: INodeNo, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let (from, to) = (self.files.at(number), self.files.within(parent, name));
        self.entry(reply, self.files.volume.link(&SYSTEM, from, to));
    }

    fn unlink(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        done(reply, self.files.volume.unlink(&SYSTEM, self.files.within(parent, name)));
    }

    fn rmdir(&self, _: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        done(reply, self.files.volume.remove_directory(&SYSTEM, self.files.within(parent, name)));
    }

    fn rename(
        &self, _: &Request, parent: INodeNo, name: &OsStr, new_parent: INodeNo, new_name: &OsStr,
        flags: RenameFlags, _: Option<Owner>, reply: ReplyEmpty,
    ) {
        let how = match flags {
            RenameFlags::RENAME_NOREPLACE => Rename::NoReplace,
            RenameFlags::RENAME_EXCHANGE => Rename::Exchange,
            _ if flags.is_empty() => Rename::Replace,
            _ => return reply.error(fuser::Errno::EINVAL),
        };
        let (from, to) = (self.files.within(parent, name), self.files.within(new_parent, new_name));
        done(reply, self.files.volume.rename(&SYSTEM, from, to, how));
    }

    fn open(&self, request: &Request, number: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let (place, flags) = (self.files.at(number), convert::open_flags(flags.0));
        let opened = self.files.open(&caller(request), place, flags, 0);
        answer!(reply, opened.map_err(stale_if_gone), |opened| {
            reply.opened(FileHandle(opened.handle.0), FopenFlags::FOPEN_DIRECT_IO)
        });
    }

    fn create(
        &self, request: &Request, parent: INodeNo, name: &OsStr, mode: u32, _: u32, flags: i32,
        _: bool, _: Owner, reply: ReplyCreate,
    ) {
        let (place, flags) = (self.files.within(parent, name), convert::open_flags(flags));
        self.created(reply, self.files.create(&caller(request), place, flags, mode));
    }

    fn tmpfile(
        &self, request: &Request, parent: INodeNo, mode: u32, _: u32, flags: i32, _: bool, _: Owner,
        reply: ReplyCreate,
    ) {
        let (place, flags) = (self.files.at(parent), convert::open_flags(flags) | open::UNNAMED);
        self.created(reply, self.files.open(&caller(request), place, flags, mode));
    }

    fn read(
        &self, _: &Request, _: INodeNo, file: FileHandle, offset: u64, length: u32, _: OpenFlags,
        _: Option<Locker>, reply: ReplyData,
    ) {
        let mut bytes = vec![0; length as usize];
        let count = self.files.volume.read(Handle(file.0), Some(offset), &mut bytes);
        answer!(reply, count, |count| reply.data(&bytes[..count]));
    }

    fn write(
        &self, request: &Request, number: INodeNo, file: FileHandle, offset: u64, bytes: &[u8],
        how: WriteFlags, flags: OpenFlags, _: Option<Locker>, reply: ReplyWrite,
    ) {
        // A mapping's page goes back to its place, through any handle that may write.
        let flags = if how.contains(WriteFlags::FUSE_WRITE_CACHE) { 0 } else { flags.0 as u32 };
        let (caller, handle) = (caller(request), Handle(file.0));
        let written = match flags & open::APPEND {
            0 => self.files.volume.write(&caller, handle, Some(offset), bytes),
            _ => self.files.append(&caller, number, bytes),
        };
        answer!(reply, written, |count| match flags & open::SYNC {
            0 => reply.written(count as u32),
            _ => self.chores.sync_file(handle, move |synced| {
                answer!(reply, synced, |()| reply.written(count as u32));
            }),
        });
    }

    fn fallocate(
        &self, request: &Request, _: INodeNo, file: FileHandle, offset: u64, length: u64,
        flags: i32, reply: ReplyEmpty,
    ) {
        let how = match FallocateFlags::from_bits_retain(flags as u32) {
            FallocateFlags::KEEP_SIZE => Allocate::KeepSize,
            it if it.is_empty() => Allocate::Extend,
            it if it == FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE => Allocate::PunchHole,
            _ => return reply.error(errno(Errno::OPNOTSUPP)),
        };
        let handle = Handle(file.0);
        done(reply, self.files.volume.allocate(&caller(request), handle, how, offset, length));
    }

    fn lseek(
        &self, _: &Request, _: INodeNo, file: FileHandle, offset: i64, whence: i32,
        reply: ReplyLseek,
    ) {
        let found = match whence {
            SEEK_DATA => self.files.volume.seek(Handle(file.0), Seek::Data, offset),
            SEEK_HOLE => self.files.volume.seek(Handle(file.0), Seek::Hole, offset),
            _ => Err(Errno::INVAL),
        };
        answer!(reply, found, |offset| reply.offset(offset as i64));
    }

    fn fsync(&self, _: &Request, _: INodeNo, file: FileHandle, _: bool, reply: ReplyEmpty) {
        self.chores.sync_file(Handle(file.0), |synced| done(reply, synced));
    }

    fn flush(&self, _: &Request, _: INodeNo, file: FileHandle, owner: Locker, reply: ReplyEmpty) {
        done(reply, self.locks.flush(Handle(file.0), owner.0));
    }

    fn release(
        &self, _: &Request, _: INodeNo, file: FileHandle, _: OpenFlags, _: Option<Locker>, _: bool,
        reply: ReplyEmpty,
    ) {
        done(reply, self.locks.release(Handle(file.0)));
    }

    fn opendir(&self, _: &Request, number: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        let opened = self.files.open(&SYSTEM, self.files.at(number), open::DIRECTORY, 0);
        answer!(reply, opened, |it| reply.opened(FileHandle(it.handle.0), FopenFlags::empty()));
    }

    fn readdir(
        &self, _: &Request, number: INodeNo, _: FileHandle, cookie: u64, mut reply: ReplyDirectory,
    ) {
        let listed = self.files.volume.list(self.files.node(number), cookie, |entry| {
            let (number, kind) = (self.files.number(entry.node), convert::kind(entry.kind));
            !reply.add(number, entry.cookie, kind, OsStr::from_bytes(entry.name))
        });
        answer!(reply, listed, |()| reply.ok());
    }

    fn fsyncdir(&self, _: &Request, _: INodeNo, file: FileHandle, _: bool, reply: ReplyEmpty) {
        self.chores.sync_file(Handle(file.0), |synced| done(reply, synced));
    }

    fn releasedir(&self, _: &Request, _: INodeNo, file: FileHandle, _: OpenFlags, reply: ReplyEmpty) {
        done(reply, self.files.volume.close(Handle(file.0)));
    }

    fn statfs(&self, _: &Request, _: INodeNo, reply: ReplyStatfs) {
        self.files.report_space(reply);
    }

    fn getxattr(&self, _: &Request, number: INodeNo, name: &OsStr, room: u32, reply: ReplyXattr) {
        let place = self.files.at(number);
        sized(reply, room, self.files.volume.attribute(&SYSTEM, place, name.as_bytes()));
    }

    fn listxattr(&self, request: &Request, number: INodeNo, room: u32, reply: ReplyXattr) {
        sized(reply, room, self.files.attribute_names(&caller(request), number));
    }

    fn setxattr(
        &self, _: &Request, number: INodeNo, name: &OsStr, value: &[u8], flags: i32, _: u32,
        reply: ReplyEmpty,
    ) {
        let how = match XattrFlags::from_bits_retain(flags as u32) {
            XattrFlags::CREATE => SetAttribute::Create,
            XattrFlags::REPLACE => SetAttribute::Replace,
            it if it.is_empty() => SetAttribute::Either,
            _ => return reply.error(fuser::Errno::EINVAL),
        };
        let place = self.files.at(number);
        done(reply, self.files.volume.set_attribute(&SYSTEM, place, name.as_bytes(), value, how));
    }

    fn removexattr(&self, _: &Request, number: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        let place = self.files.at(number);
        done(reply, self.files.volume.remove_attribute(&SYSTEM, place, name.as_bytes()));
    }

    fn getlk(
        &self, _: &Request, _: INodeNo, file: FileHandle, owner: Locker, first: u64, last: u64,
        kind: i32, process_id: u32, reply: ReplyLock,
    ) {
        let conflict = locks::describe(kind, first, last, process_id).and_then(|lock| {
            self.files.volume.test_lock(Handle(file.0), LockOwner::Process(owner.0), lock)
        });
        answer!(reply, conflict, |conflict| match conflict {
            None => reply.locked(first, last, locks::kind_number(LockKind::Unlock), 0),
            Some(it) => {
                let last = it.last.min(i64::MAX as u64);
                reply.locked(it.first, last, locks::kind_number(it.kind), it.process_id)
            }
        });
    }

    fn setlk(
        &self, request: &Request, _: INodeNo, file: FileHandle, owner: Locker, first: u64,
        last: u64, kind: i32, process_id: u32, waits: bool, reply: ReplyEmpty,
    ) {
        let (handle, owner) = (Handle(file.0), LockOwner::Process(owner.0));
        answer!(reply, locks::describe(kind, first, last, process_id), |lock| {
            self.locks.set(request.request_id(), Claim { handle, owner, lock }, waits, reply)
        });
    }

    fn flock(
        &self, request: &Request, _: INodeNo, file: FileHandle, _: Locker, kind: i32,
        process_id: u32, waits: bool, reply: ReplyEmpty,
    ) {
        let (handle, owner) = (Handle(file.0), LockOwner::WholeFile);
        answer!(reply, locks::describe(kind, 0, u64::MAX, process_id), |lock| {
            self.locks.set(request.request_id(), Claim { handle, owner, lock }, waits, reply)
        });
    }

    fn interrupt(&self, _: &Request, request: RequestId) -> std::result::Result<(), fuser::Errno> {
        self.locks.interrupt(request);
        Ok(())
    }
}
