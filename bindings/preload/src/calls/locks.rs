//! Advisory locks.

use crate::descriptors::{File, on_file, on_opened};
use crate::interpose::{Answer, done, require};
use crate::pointer::Ptr;
use crate::process::signals::take_interruption;
use libc::{F_GETLK, F_OFD_GETLK, F_OFD_SETLKW, F_RDLCK, F_SETLK, F_SETLKW, F_UNLCK, F_WRLCK};
use perdure_fs::{Errno, Lock, LockKind, LockOwner, Opened, Seek, Volume};
use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const PROCESS: LockOwner = LockOwner::Process(0);
const FIRST_PAUSE_NS: i64 = 20_000;
const LONGEST_PAUSE_NS: i64 = 5_000_000;

/// The process's ID, once it has taken a lock of its own. A child inherits a stale one.
static LOCKER: AtomicU32 = AtomicU32::new(0);

fn whole(kind: LockKind, process_id: u32) -> Lock {
    Lock { kind, first: 0, last: u64::MAX, process_id }
}

/// Closing any descriptor of a file ends the process's locks on it.
#[inline]
pub fn drop_own(volume: &Volume, file: File) {
    match LOCKER.load(Relaxed) {
        0 => {}
        locker => _ = volume.set_lock(file.handle, PROCESS, whole(LockKind::Unlock, locker)),
    }
}

fn set(fd: c_int, owner: LockOwner, lock: Lock, waits: bool) -> Answer {
    let mut pause = libc::timespec { tv_sec: 0, tv_nsec: FIRST_PAUSE_NS };
    take_interruption();
    loop {
        match on_file(fd, |volume, _, file| volume.set_lock(file.handle, owner, lock)) {
            Err(Errno::AGAIN) if waits => real!(nanosleep(&raw const pause, 0usize) -> c_int),
            answer => return answer.map(done),
        };
        require(!take_interruption(), Errno(libc::EINTR))?;
        pause.tv_nsec = (pause.tv_nsec * 2).min(LONGEST_PAUSE_NS);
    }
}

fn requested(volume: &Volume, opened: Opened, request: &libc::flock) -> Answer<Lock> {
    let base = match request.l_whence.into() {
        libc::SEEK_SET => 0,
        libc::SEEK_CUR => volume.seek(opened.handle, Seek::Current, 0)?,
        libc::SEEK_END => opened.status.size_bytes,
        _ => return Err(Errno::INVAL),
    };
    let start = (base as i64).checked_add(request.l_start).ok_or(Errno::OVERFLOW)?;
    require(start >= 0, Errno::INVAL)?;
    let (first, last) = match request.l_len {
        0 => (start, i64::MAX),
        length @ 1.. => (start, start.checked_add(length - 1).ok_or(Errno::OVERFLOW)?),
        length => (start + length, start - 1),
    };
    require(first >= 0, Errno::INVAL)?;
    let kind = match request.l_type.into() {
        F_RDLCK => LockKind::Shared,
        F_WRLCK => LockKind::Exclusive,
        F_UNLCK => LockKind::Unlock,
        _ => return Err(Errno::INVAL),
    };
    let last = if last == i64::MAX { u64::MAX } else { last as u64 };
    Ok(Lock { kind, first: first as u64, last, process_id: std::process::id() })
}

fn reported(lock: Lock) -> libc::flock {
    libc::flock {
        l_type: if lock.kind == LockKind::Shared { F_RDLCK } else { F_WRLCK } as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: lock.first as i64,
        l_len: if lock.last >= i64::MAX as u64 { 0 } else { (lock.last - lock.first + 1) as i64 },
        l_pid: lock.process_id as i32,
    }
}

/// The commands of `fcntl` that concern locks.
pub fn control(fd: c_int, command: c_int, argument: Ptr<libc::flock>) -> Answer {
    let lock = on_opened(fd, |volume, _, it| requested(volume, it, &argument.read()?))?;
    let request = argument.read()?;
    let owner = if command >= F_OFD_GETLK { LockOwner::Handle } else { PROCESS };
    require(owner == PROCESS || request.l_pid == 0, Errno::INVAL)?;
    if matches!(command, F_GETLK | F_OFD_GETLK) {
        require(lock.kind != LockKind::Unlock, Errno::INVAL)?;
        let found = on_file(fd, |volume, _, file| volume.test_lock(file.handle, owner, lock))?;
        let free = libc::flock { l_type: F_UNLCK as i16, ..request };
        return argument.write(found.map_or(free, reported));
    }
    if owner == PROCESS {
        LOCKER.store(lock.process_id, Relaxed);
    }
    set(fd, owner, lock, matches!(command, F_SETLKW | F_OFD_SETLKW))
}

fn lock_file(fd: c_int, operation: c_int) -> Answer {
    on_opened(fd, |_, _, _| Ok(()))?;
    let kind = match operation & !libc::LOCK_NB {
        libc::LOCK_SH => LockKind::Shared,
        libc::LOCK_EX => LockKind::Exclusive,
        libc::LOCK_UN => LockKind::Unlock,
        _ => return Err(Errno::INVAL),
    };
    set(fd, LockOwner::WholeFile, whole(kind, std::process::id()), operation & libc::LOCK_NB == 0)
}

fn lock_section(fd: c_int, operation: c_int, l_len: i64) -> Answer {
    let (command, kind) = match operation {
        libc::F_LOCK => (F_SETLKW, F_WRLCK),
        libc::F_TLOCK => (F_SETLK, F_WRLCK),
        libc::F_ULOCK => (F_SETLK, F_UNLCK),
        libc::F_TEST => (F_GETLK, F_RDLCK),
        _ => return Err(Errno::INVAL),
    };
    let (l_type, l_whence) = (kind as i16, libc::SEEK_CUR as i16);
    let mut request = libc::flock { l_type, l_whence, l_start: 0, l_len, l_pid: 0 };
    control(fd, command, Ptr::to(&mut request))?;
    require(command != F_GETLK || request.l_type == F_UNLCK as i16, Errno::ACCES).map(done)
}

interpose! {
    fn flock(fd: c_int, operation: c_int) -> c_int = [] lock_file(fd, operation);
    fn lockf | lockf64(fd: c_int, operation: c_int, length: i64) -> c_int = []
        lock_section(fd, operation, length);
}
