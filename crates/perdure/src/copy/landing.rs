//! Bringing back what another system made of a [`Shipment`], in one transaction or not at all.
//!
//! An object that changed keeps its ID. A volume changes outside transactions, so one that changed
//! comes back as new objects, and all that pointed to the old ones is turned to those.

use super::shipment::{Digest, Shipment, if_found};
use crate::volume::parts_of;
use crate::{ObjectId, ReadTx, Result, Store, WriteTx};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use perdure_engine::served::ledger;
use perdure_engine::{Foreign, NewObject, token};
use perdure_format::header::{self, Tie};
use perdure_format::{checksum::mix, files, ledger::Fact};
use perdure_fs::Parts;

/// How a landing went.
#[derive(PartialEq, Eq, Debug)]
pub enum Landing {
    /// All is in its place.
    Done,
    /// Nothing was changed, since these were changed on both sides.
    Conflict(Vec<ObjectId>),
}

/// What the other system did.
struct Changes<'a> {
    returned: Shipment,
    sent: &'a BTreeMap<ObjectId, Digest>,
    /// What each object that was changed, made or deleted has become.
    after: BTreeMap<ObjectId, Option<Digest>>,
    /// The volumes that were there and have changed, and the new IDs of their objects.
    volumes: Vec<Parts>,
    renewed: BTreeMap<ObjectId, ObjectId>,
    names: Vec<Fact>,
}

impl Store {
    /// `returned` is a store that began as the objects that were `sent`. Landing it again, with the
    /// same `stamp`, changes nothing.
    pub fn land(
        &self,
        returned: &Store,
        sent: &BTreeMap<ObjectId, Digest>,
        stamp: u64,
    ) -> Result<Landing> {
        let mut changes = Changes::find(returned, sent, stamp)?;
        if changes.after.is_empty() {
            return Ok(Landing::Done);
        }
        self.write(|tx| changes.apply(tx))
    }
}

impl<'a> Changes<'a> {
    fn find(store: &Store, sent: &'a BTreeMap<ObjectId, Digest>, stamp: u64) -> Result<Self> {
        let mut returned = store.ship()?;
        let (mut all, mut volumes) = (BTreeMap::new(), Vec::new());
        for id in Vec::from_iter(returned.objects.keys().copied()) {
            all.insert(id, returned.send(id, &mut |_, _| Ok(()))?);
            volumes.extend(parts_of(returned.snapshot.session.scope(id)?)?);
        }
        let objects = |it: &Parts| [it.head, it.lines, it.blocks];
        let has_changed = |id: &ObjectId| sent.get(id) != all.get(id);
        volumes.retain(|it| sent.contains_key(&it.head) && objects(it).iter().any(has_changed));
        let renew =
            |id: ObjectId| (id, ObjectId::from_bits(id.bits() ^ u128::from(mix(stamp)) << 32));
        let renewed = BTreeMap::from_iter(volumes.iter().flat_map(objects).map(renew));
        let changed =
            sent.keys().chain(all.keys()).filter(|id| has_changed(id) || renewed.contains_key(id));
        let after = BTreeMap::from_iter(changed.map(|id| (*id, all.get(id).copied())));
        // Here it would get a fresh checksum, which would hide any damage.
        for id in after.keys().filter(|id| all.contains_key(id)) {
            returned.snapshot.release();
            returned.snapshot.verify(*id)?;
        }
        let facts = ledger::read(store.pool.store.platform(), files::LEDGER)?.into_iter();
        let last_of_each = BTreeMap::from_iter(facts.filter_map(|fact| match fact {
            Fact::Named(it) | Fact::Unnamed(it) => Some((it, fact)),
            _ => None,
        }));
        let names = last_of_each.into_values().collect();
        Ok(Self { returned, sent, after, volumes, renewed, names })
    }

    fn new_id(&self, id: ObjectId) -> ObjectId {
        self.renewed.get(&id).copied().unwrap_or(id)
    }

    fn is_new(&self, id: &ObjectId) -> bool {
        !self.sent.contains_key(id) || self.renewed.contains_key(id)
    }

    fn apply(&mut self, tx: &mut WriteTx) -> Result<Landing> {
        let new = Vec::from_iter(self.after.keys().copied().filter(|id| self.is_new(id)));
        for id in &new {
            if exists(tx, self.new_id(*id))? {
                return Ok(Landing::Done);
            }
        }
        let (due, conflicts) = self.compare(tx)?;
        if !conflicts.is_empty() {
            return Ok(Landing::Conflict(conflicts.into_iter().collect()));
        }
        new.iter().try_for_each(|id| self.make(tx, *id))?;
        let (gone, kept): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|id| self.after[id].is_none() || self.is_new(id));
        for id in kept {
            self.returned.snapshot.release();
            let theirs = self.returned.snapshot.session.scope(id)?;
            let read = |at, out: &mut [u8]| theirs.copy_out(at, out);
            tx.session.edit(id)?.become_like(theirs.header(header::TOP), read)?;
        }
        self.turn_to_new_volumes(tx)?;
        // One may have gone with its owner.
        gone.into_iter().try_for_each(|id| if_found(tx.session.delete(id)).map(drop))?;
        self.names.iter().for_each(|fact| tx.session.note_name(*fact));
        Ok(Landing::Done)
    }

    /// Which of the objects that were sent are as they were, and which are in conflict.
    fn compare(&mut self, tx: &mut WriteTx) -> Result<(Vec<ObjectId>, BTreeSet<ObjectId>)> {
        let (mut due, mut conflicts, mut present) = (Vec::new(), BTreeSet::new(), Vec::new());
        for &id in self.after.keys().filter(|id| self.sent.contains_key(id)) {
            let Some(scope) = if_found(tx.session.scope(id))? else { continue };
            if let Some(parts) = parts_of(scope)? {
                // With this lock, nobody else can begin to use it.
                tx.session.edit(id)?;
                if tx.session.store().platform().is_taken(token::claim(parts.blocks))? {
                    conflicts.insert(id);
                }
            }
            present.push(id);
        }
        let tails = ReadTx::of_mut(&mut tx.session).tails(&present)?;
        for (&id, after) in self.after.iter().filter(|(id, _)| self.sent.contains_key(id)) {
            let now =
                if_found(ReadTx::of_mut(&mut tx.session).send(id, &tails, &mut |_, _| Ok(())))?;
            if now.as_ref() == self.sent.get(&id) {
                due.push(id);
            } else if now != *after || self.renewed.contains_key(&id) {
                conflicts.insert(id);
            }
        }
        // A new pointer must not lead to what has been collected here meanwhile.
        for (&id, _) in self.after.iter().filter(|(_, after)| after.is_some()) {
            self.returned.snapshot.release();
            for target in self.returned.snapshot.targets_of(id)? {
                if self.sent.contains_key(&target)
                    && !self.after.contains_key(&target)
                    && !exists(tx, target)?
                {
                    conflicts.insert(target);
                }
            }
        }
        Ok((due, conflicts))
    }

    fn make(&mut self, tx: &mut WriteTx, id: ObjectId) -> Result<()> {
        self.returned.snapshot.release();
        let (theirs, mut at) = (self.returned.snapshot.session.scope(id)?, 0);
        let mut new = NewObject::keeping(self.new_id(id));
        if let Tie::Object(owner) = theirs.tie() {
            new = new.tied_to(self.new_id(owner));
        }
        tx.session.receive(id, new, theirs.size(), |out| {
            at += out.len() as u64;
            theirs.copy_out(at - out.len() as u64, out)
        })?;
        let entries =
            (1..).zip(theirs.foreigners()?).filter_map(|(index, (foreign, _))| match foreign {
                Foreign::Id(to) => Some((index, Foreign::Id(*self.renewed.get(&to)?))),
                Foreign::Dependent(to) => {
                    Some((index, Foreign::Dependent(*self.renewed.get(&to)?)))
                }
                _ => None,
            });
        tx.session.edit(new.id)?.redirect(&Vec::from_iter(entries))?;
        tx.session.seal(new.id, None)?;
        let tail = self.returned.tails.get(&id);
        tail.map_or(Ok(()), |(image, part)| tx.write_tail(new.id, |out| image.export(*part, out)))
    }

    fn turn_to_new_volumes(&self, tx: &mut WriteTx) -> Result<()> {
        if self.volumes.is_empty() {
            return Ok(());
        }
        for id in tx.session.store().objects()?.into_iter().filter(|id| !self.is_gone(id)) {
            tx.release();
            let targets = if_found(tx.targets_of(id))?.unwrap_or_default();
            for old in self.volumes.iter().map(|it| it.head).filter(|it| targets.contains(it)) {
                tx.session.edit(id)?.retarget(old, self.renewed[&old])?;
            }
        }
        Ok(())
    }

    fn is_gone(&self, id: &ObjectId) -> bool {
        self.renewed.contains_key(id) || self.after.get(id) == Some(&None)
    }
}

fn exists(tx: &mut WriteTx, id: ObjectId) -> Result<bool> {
    tx.release();
    Ok(if_found(tx.session.scope(id))?.is_some())
}
