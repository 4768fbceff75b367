//! Every durable object of a store at one moment, under its own ID, for another system to work on.
//! What that makes of them comes back by [`Store::land`].

use super::{pack::Tails, scrub::write_comparable};
use crate::{ObjectId, ReadTx, Result, Snapshot, Store};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{vec, vec::Vec};
use perdure_engine::if_found;
use perdure_format::header::{self, HEAP_START};
use perdure_fs::TAIL_START;

pub use super::landing::Landing;

const CHUNK_BYTES: u64 = 256 << 10;

/// A hash of all that an object says. Its size, its content sum and its free space are left out.
pub type Digest = [u8; 32];

pub struct Shipment {
    // Its images must go before the snapshot does.
    pub(super) tails: Tails,
    pub(super) snapshot: Snapshot,
    /// Each with the length of its file.
    pub objects: BTreeMap<ObjectId, u64>,
}

impl Store {
    #[doc(hidden)]
    pub fn ship(&self) -> Result<Shipment> {
        let engine = &self.pool.store;
        let mut pending = engine.objects()?;
        let mut snapshot = self.snapshot()?;
        // One that came and went between the two listings is still found by what points to it.
        pending.extend(engine.objects()?);
        let mut objects = BTreeMap::new();
        while let Some(id) = pending.pop() {
            if id.is_volatile() || objects.contains_key(&id) {
                continue;
            }
            snapshot.release();
            let Some(scope) = if_found(snapshot.session.scope(id))? else { continue };
            objects.insert(id, scope.size());
            pending.extend(snapshot.targets_of(id)?);
        }
        let tails = snapshot.tails(&Vec::from_iter(objects.keys().copied()))?;
        for (id, (image, part)) in &tails {
            objects.insert(*id, TAIL_START + image.tail_bytes(*part)?);
        }
        Ok(Shipment { tails, snapshot, objects })
    }
}

impl Shipment {
    /// Hands an object's file over in pieces, each with its offset. What they leave out is zeros.
    pub fn send(
        &mut self,
        id: ObjectId,
        out: &mut dyn FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<Digest> {
        self.snapshot.release();
        let scope = self.snapshot.session.scope(id)?;
        let mut buffer = vec![0; scope.size().min(CHUNK_BYTES) as usize];
        for at in (0..scope.size()).step_by(CHUNK_BYTES as usize) {
            let chunk = &mut buffer[..(scope.size() - at).min(CHUNK_BYTES) as usize];
            scope.copy_out(at, chunk).and_then(|()| out(at, chunk))?;
        }
        self.snapshot.digest(id, &self.tails, out)
    }

    /// Whether all that a name reaches is as it was sent.
    pub fn is_unchanged(&mut self, name: &str, sent: &BTreeMap<ObjectId, Digest>) -> Result<bool> {
        let start = self.snapshot.lookup(name)?;
        for id in self.snapshot.reach_from(start, &mut |_, _| {})? {
            if Some(&self.snapshot.digest(id, &self.tails, &mut |_, _| Ok(()))?) != sent.get(&id) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl ReadTx {
    /// The durable objects that one leads to. `note` is told of each step to one that is missing.
    pub(super) fn reach_from(
        &mut self,
        start: ObjectId,
        note: &mut dyn FnMut(ObjectId, ObjectId),
    ) -> Result<BTreeSet<ObjectId>> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![(start, start)]);
        while let Some((from, id)) = pending.pop() {
            if id.is_volatile() || reached.contains(&id) {
                continue;
            }
            self.release();
            match if_found(self.targets_of(id))? {
                Some(targets) => pending.extend(targets.into_iter().map(|to| (id, to))),
                None => {
                    note(from, id);
                    continue;
                }
            }
            reached.insert(id);
        }
        Ok(reached)
    }

    /// It hands any tail over on the way.
    pub(super) fn digest(
        &mut self,
        id: ObjectId,
        tails: &Tails,
        out: &mut dyn FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<Digest> {
        self.release();
        let (scope, mut hash) = (self.session.scope(id)?, blake3::Hasher::new());
        let top = scope.header(header::TOP).max(HEAP_START);
        write_comparable(scope, top, &mut |at, chunk| {
            if at == 0 {
                chunk[..header::TOP as usize].fill(0);
            }
            hash.update(chunk);
            Ok(())
        })?;
        if let Some((image, part)) = tails.get(&id) {
            let mut at = TAIL_START;
            image.export(*part, &mut |bytes| {
                hash.update(bytes);
                at += bytes.len() as u64;
                out(at - bytes.len() as u64, bytes)
            })?;
        }
        Ok(hash.finalize().into())
    }
}
