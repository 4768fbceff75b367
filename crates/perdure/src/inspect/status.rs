//! A store's space and locks.

use crate::{Medium, ObjectId, Result, Store, own};
use alloc::{collections::BTreeSet, format, vec::Vec};
use perdure_engine::if_found;
use perdure_format::files;

/// What [`Store::status`] found. Sizes are those of files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Status {
    /// What the store lies on.
    pub medium: Medium,
    /// The number of objects, whether a name reaches them or not.
    pub objects: u64,
    /// The objects that a name is known to reach.
    pub live_bytes: u64,
    /// The objects that no name reaches. `None` if there are some that only a locked or damaged
    /// object may lead to.
    pub reclaimable_bytes: Option<u64>,
    /// Objects that are being filled, or whose maker died. The next writer removes the latter.
    pub draft_bytes: u64,
    /// The redo and undo logs.
    pub log_bytes: u64,
    /// The other transactions that hold locks. `None` for a user who may only read the store.
    pub holders: Option<Vec<LockHolder>>,
    /// The snapshots that are open. `None` for a user who may only read the store.
    pub snapshots: Option<Vec<SnapshotHolder>>,
}

/// An open [`Snapshot`](crate::Snapshot).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SnapshotHolder {
    /// Its process, as that process's own PID namespace numbers it.
    pub process_id: u64,
    /// What writers have kept for it.
    pub used_bytes: u64,
    /// How much they may keep.
    pub limit_bytes: u64,
    /// Whether it passed that limit, and has lost what was kept.
    pub has_expired: bool,
}

/// A transaction that holds locks. Objects can share a lock, and are then all listed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LockHolder {
    /// Its process, as that process's own PID namespace numbers it.
    pub process_id: u64,
    /// What it has locked for reading.
    pub reads: Vec<ObjectId>,
    /// What it has locked for writing.
    pub writes: Vec<ObjectId>,
}

impl Store {
    /// Measures the store, and says who holds locks. It does not wait for those writers.
    pub fn status(&self) -> Result<Status> {
        let store = &self.pool.store;
        let holders = self.read(|tx| tx.session.holders())?;
        let locked = holders.iter().flatten().flat_map(|it| it.writes.iter().copied()).collect();
        let ids = store.objects()?;
        let [named, records @ ..] =
            own::objects(store.root()).map(|id| self.graph_around(id, &locked));
        let reached = records.iter().chain([&named]).flat_map(|graph| &graph.objects);
        let reached: BTreeSet<_> = reached.map(|(id, _)| *id).collect();
        let (mut live_bytes, mut other_bytes, mut draft_bytes) = (0, 0, 0);
        for id in &ids {
            let total = if reached.contains(id) { &mut live_bytes } else { &mut other_bytes };
            *total += store.file_bytes(&files::object(*id))?;
        }
        for name in if_found(store.platform().list(files::DRAFTS))?.unwrap_or_default() {
            draft_bytes += store.file_bytes(&format!("{}/{name}", files::DRAFTS))?;
        }
        let holder = |it: perdure_engine::Holder| LockHolder {
            process_id: it.process_id,
            reads: it.reads,
            writes: it.writes,
        };
        let snapshot = |it: perdure_engine::PinStatus| SnapshotHolder {
            process_id: it.process_id,
            used_bytes: it.used_bytes,
            limit_bytes: it.limit_bytes,
            has_expired: it.has_expired,
        };
        let snapshots = self.read(|tx| tx.session.snapshots())?;
        Ok(Status {
            snapshots: snapshots.map(|all| all.into_iter().map(snapshot).collect()),
            medium: store.medium(),
            objects: ids.len() as u64,
            live_bytes,
            reclaimable_bytes: (named.unread.is_empty() || other_bytes == 0).then_some(other_bytes),
            draft_bytes,
            log_bytes: store.log_bytes()?,
            holders: holders.map(|holders| holders.into_iter().map(holder).collect()),
        })
    }
}
