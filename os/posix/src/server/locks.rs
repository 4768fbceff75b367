//! Advisory locks. They are the volume's own, and one who waits tries again and again.

use super::open::{Kind, Open};
use super::{ROOT, Request};
use crate::errno::*;
use bytemuck::{Pod, Zeroable};
use linux_raw_sys::general::*;
use perdure_fs::{Lock, LockKind, LockOwner};

pub const UNLOCK_ALL: Lock =
    Lock { kind: LockKind::Unlock, first: 0, last: u64::MAX, process_id: 0 };

/// A `struct flock`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Range {
    kind: u16,
    whence: u16,
    padding: u32,
    start: i64,
    length: i64,
    pid: u64,
}

fn waiting(waits: bool, outcome: Result<()>) -> Result<u64> {
    outcome.map(|()| 0).map_err(|errno| if errno == EAGAIN && waits { LATER } else { errno })
}

impl Request<'_> {
    pub(super) fn lock_whole(&self, descriptor: u64, operation: u32) -> Result<u64> {
        let Kind::File(handle, ..) = self.file(descriptor)?.kind else { return Err(EINVAL) };
        let kind = match operation & !LOCK_NB {
            LOCK_SH => LockKind::Shared,
            LOCK_EX => LockKind::Exclusive,
            LOCK_UN => LockKind::Unlock,
            _ => return Err(EINVAL),
        };
        waiting(
            operation & LOCK_NB == 0,
            self.server.volume.set_lock(handle, LockOwner::WholeFile, Lock { kind, ..UNLOCK_ALL }),
        )
    }

    fn wanted_lock(&self, open: &Open, range: Range) -> Result<Lock> {
        let kind = *[LockKind::Shared, LockKind::Exclusive, LockKind::Unlock]
            .get(usize::from(range.kind))
            .ok_or(EINVAL)?;
        let base = match (u32::from(range.whence), &open.kind) {
            (SEEK_SET, _) => 0,
            (SEEK_CUR, _) => open.seek(0, SEEK_CUR)?,
            (SEEK_END, Kind::File(_, node, _)) => {
                self.server.volume.status(ROOT, (*node).into())?.size_bytes
            }
            _ => return Err(EINVAL),
        };
        let start = i128::from(base) + i128::from(range.start);
        let (first, last) = match i128::from(range.length) {
            0 => (start, u64::MAX.into()),
            length @ 1.. => (start, start + length - 1),
            length => (start + length, start - 1),
        };
        let [first, last] = [first, last].map(|it| u64::try_from(it).map_err(|_| EINVAL));
        Ok(Lock { kind, first: first?, last: last?, process_id: self.pid })
    }

    pub(super) fn lock_range(&mut self, open: &Open, command: u32) -> Result<u64> {
        let range: Range = self.input(2)?;
        let lock = self.wanted_lock(open, range)?;
        let is_of_process = matches!(command, F_GETLK | F_SETLK | F_SETLKW);
        let owner =
            if is_of_process { LockOwner::Process(self.pid.into()) } else { LockOwner::Handle };
        let (looks, waits) =
            (matches!(command, F_GETLK | F_OFD_GETLK), matches!(command, F_SETLKW | F_OFD_SETLKW));
        let obstacle = match &open.kind {
            Kind::File(handle, ..) if looks => {
                self.server.volume.test_lock(*handle, owner, lock)?
            }
            Kind::File(handle, ..) => {
                self.me().has_locks |= is_of_process;
                return waiting(waits, self.server.volume.set_lock(*handle, owner, lock));
            }
            Kind::Store(file) if !is_of_process && looks => file.test_token(lock)?,
            Kind::Store(file) if !is_of_process => return waiting(waits, file.set_token(lock)),
            _ => return Err(EINVAL),
        };
        let report = obstacle.map_or(Range { kind: F_UNLCK as u16, ..range }, |it| Range {
            kind: (it.kind == LockKind::Exclusive).into(),
            start: it.first as i64,
            length: if it.last >= i64::MAX as u64 { 0 } else { (it.last - it.first + 1) as i64 },
            pid: it.process_id.into(),
            ..Range::zeroed()
        });
        self.give(2, &report)
    }
}
