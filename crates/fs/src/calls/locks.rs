//! Advisory locks: a chain of volatile lines on each open inode.

use crate::raw::{Area, Tx};
use crate::tree::users::{Description, Users};
use crate::{Errno, Handle, Lock, LockKind, LockOwner, Result, Volume, open};
use bytemuck::{Pod, Zeroable};

const WHOLE_FILE: u32 = 0;
const OF_HANDLE: u32 = 1;
const OF_PROCESS: u32 = 2;
/// Each call reads them all.
const MAX_LOCKS: u32 = 1000;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Record {
    next: u32,
    class: u32,
    /// A handle, or a number within the process that has the token `process`.
    owner: u64,
    process: u64,
    first: u64,
    last: u64,
    is_exclusive: u32,
    process_id: u32,
    spare: [u64; 2],
}

impl Record {
    fn has_same_owner(&self, other: &Self) -> bool {
        (self.class, self.owner, self.process) == (other.class, other.owner, other.process)
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    fn bars(&self, other: &Self) -> bool {
        (self.class == WHOLE_FILE) == (other.class == WHOLE_FILE)
            && !self.has_same_owner(other)
            && self.overlaps(other)
            && self.is_exclusive | other.is_exclusive != 0
    }
}

pub(super) fn is_of(record: &Record, handle: Handle) -> bool {
    record.class != OF_PROCESS && record.owner == handle.0
}

/// A lock in the way, and the token that it lives by.
struct Obstacle {
    record: Record,
    holder: u64,
}

impl Tx<'_> {
    /// Removes locks while there is room. Says whether it removed any.
    pub(super) fn remove_locks(
        &mut self,
        users: u32,
        mut is_due: impl FnMut(&Record) -> bool,
    ) -> Result<bool> {
        let (mut earlier, mut line, mut removed_any) = (0, self.get::<Users>(users)?.locks, false);
        while line != 0 && self.has_room_to_write() {
            let record: Record = self.get(line)?;
            if is_due(&record) {
                match earlier {
                    0 => self.edit::<Users>(users)?.locks = record.next,
                    _ => self.edit::<Record>(earlier)?.next = record.next,
                }
                self.free(Area::Volatile, line)?;
                removed_any = true;
            } else {
                earlier = line;
            }
            line = record.next;
        }
        Ok(removed_any)
    }

    fn add_lock(&mut self, users: u32, record: Record) -> Result<()> {
        let line = self.allocate(Area::Volatile)?;
        let next = core::mem::replace(&mut self.edit::<Users>(users)?.locks, line);
        self.put(line, Record { next, ..record })
    }

    /// Also gives how many locks the file has, if none is in the way.
    fn obstacle(&mut self, users: u32, wanted: &Record) -> Result<(Option<Obstacle>, u32)> {
        let (mut line, mut count) = (self.get::<Users>(users)?.locks, 0);
        while line != 0 {
            let record: Record = self.get(line)?;
            if record.bars(wanted) {
                let holder = match record.class {
                    OF_PROCESS => record.process,
                    _ => self.description(Handle(record.owner))?.holder,
                };
                return Ok((Some(Obstacle { record, holder }), count));
            }
            (line, count) = (record.next, count + 1);
        }
        Ok((None, count))
    }

    /// Takes the owner's locks out of a range, and then adds `new` unless it `unlocks`. Says whether
    /// the batch had room for all that.
    fn replace_locks(&mut self, users: u32, mut new: Record, unlocks: bool) -> Result<bool> {
        let (range, mut rests) = (new, [None; 2]);
        self.remove_locks(users, |old| {
            let touches = old.first <= range.last.saturating_add(1)
                && range.first <= old.last.saturating_add(1);
            let joins = touches && !unlocks && old.is_exclusive == range.is_exclusive;
            if !old.has_same_owner(&range) || !joins && !old.overlaps(&range) {
                return false;
            }
            if joins {
                (new.first, new.last) = (new.first.min(old.first), new.last.max(old.last));
                return true;
            }
            if old.first < range.first {
                rests[0] = Some(Record { last: range.first - 1, ..*old });
            }
            if old.last > range.last {
                rests[1] = Some(Record { first: range.last + 1, ..*old });
            }
            true
        })?;
        let is_whole = self.has_room_to_write();
        let mut added = rests.into_iter().flatten().chain((!unlocks).then_some(new));
        added.try_for_each(|record| self.add_lock(users, record)).map(|()| is_whole)
    }
}

impl Volume {
    fn record(&self, handle: Handle, owner: LockOwner, lock: Lock) -> Result<Record> {
        let (first, last) = match owner {
            LockOwner::WholeFile => (0, u64::MAX),
            _ if lock.first > lock.last => return Err(Errno::INVAL),
            _ => (lock.first, lock.last),
        };
        let (class, owner, process, process_id) = match owner {
            LockOwner::WholeFile => (WHOLE_FILE, handle.0, 0, u32::MAX),
            LockOwner::Handle => (OF_HANDLE, handle.0, 0, u32::MAX),
            LockOwner::Process(owner) => (OF_PROCESS, owner, self.token()?, lock.process_id),
        };
        let is_exclusive = (lock.kind == LockKind::Exclusive).into();
        Ok(Record {
            class,
            owner,
            process,
            first,
            last,
            is_exclusive,
            process_id,
            ..Record::zeroed()
        })
    }

    /// It never waits: another's lock gives `AGAIN`.
    pub fn set_lock(&self, handle: Handle, owner: LockOwner, lock: Lock) -> Result<()> {
        let (wanted, unlocks) = (self.record(handle, owner, lock)?, lock.kind == LockKind::Unlock);
        let is_allowed = |open: &Description| match lock.kind {
            _ if open.flags & open::PATH != 0 => false,
            LockKind::Shared if owner != LockOwner::WholeFile => open.reads(),
            LockKind::Exclusive if owner != LockOwner::WholeFile => open.writes(),
            _ => true,
        };
        loop {
            let outcome = self.run(|tx| {
                let open = Some(tx.description(handle)?).filter(is_allowed).ok_or(Errno::BADF)?;
                match if unlocks { (None, 0) } else { tx.obstacle(open.users, &wanted)? } {
                    (Some(obstacle), _) => {
                        // As on Linux, `flock` lets go first, so that two who convert do not stick.
                        if owner == LockOwner::WholeFile {
                            tx.replace_locks(open.users, wanted, true)?;
                        }
                        Ok(Err(obstacle))
                    }
                    (_, MAX_LOCKS..) => Err(Errno::NOLCK),
                    _ => tx.replace_locks(open.users, wanted, unlocks).map(Ok),
                }
            })?;
            match outcome {
                Ok(true) => return Ok(()),
                Ok(false) => {}
                Err(obstacle) if self.clear_if_dead(handle, &obstacle)? => {}
                Err(_) => return Err(Errno::AGAIN),
            }
        }
    }

    pub fn test_lock(&self, handle: Handle, owner: LockOwner, lock: Lock) -> Result<Option<Lock>> {
        let wanted = self.record(handle, owner, lock)?;
        loop {
            let find = |tx: &mut Tx<'_>| {
                tx.description(handle).and_then(|it| tx.obstacle(it.users, &wanted))
            };
            let Some(obstacle) = self.run(find)?.0 else { return Ok(None) };
            if !self.clear_if_dead(handle, &obstacle)? {
                let Record { is_exclusive, first, last, process_id, .. } = obstacle.record;
                let kind = if is_exclusive != 0 { LockKind::Exclusive } else { LockKind::Shared };
                return Ok(Some(Lock { kind, first, last, process_id }));
            }
        }
    }

    fn clear_if_dead(&self, handle: Handle, obstacle: &Obstacle) -> Result<bool> {
        let Obstacle { record, holder } = *obstacle;
        if self.is_alive(holder)? {
            return Ok(false);
        }
        match record.class {
            OF_PROCESS => self.run(|tx| {
                let users = tx.description(handle)?.users;
                tx.remove_locks(users, |lock| lock.process == holder)
            }),
            _ => self.close_for(Handle(record.owner), holder),
        }
        .map(|_| true)
    }
}
