//! Bringing back what another system made of a [`Shipment`], in one transaction or not at all.
//!
//! An object that changed keeps its ID. A volume's lines and blocks change outside transactions, so
//! they come back as new objects, and its head is turned to those.
//!
//! There is a conflict if both sides changed an object, if one points to or holds what the other
//! deleted, or if no name would lead any more to what one of them changed.

use super::pack::Tails;
use super::shipment::{Digest, Shipment};
use super::transfer::{is_here, reader, receive};
use crate::volume::parts_of;
use crate::{Error, ObjectId, ReadTx, Result, Store, WriteTx};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use perdure_engine::served::ledger;
use perdure_engine::{Foreign, if_found, token};
use perdure_format::header::{self, Tie};
use perdure_format::{checksum::mix, files, ledger::Fact};
use perdure_fs::{Parts, Volume};

type Ids = BTreeSet<ObjectId>;

/// How a landing went.
#[derive(PartialEq, Eq, Debug)]
pub enum Landing {
    /// All is in its place.
    Done,
    /// Nothing was changed, because of these.
    Conflict(Vec<ObjectId>),
}

/// What the other system did.
struct Changes<'a> {
    returned: Shipment,
    sent: &'a BTreeMap<ObjectId, Digest>,
    /// What each object that was changed, made or deleted has become.
    after: BTreeMap<ObjectId, Option<Digest>>,
    /// The volumes that were there and have changed, and the new IDs of their parts.
    volumes: Vec<Parts>,
    renewed: BTreeMap<ObjectId, ObjectId>,
    /// What its names lead to, and the steps from there that lead nowhere.
    reached: Ids,
    dead_ends: BTreeSet<(ObjectId, ObjectId)>,
    names: Vec<Fact>,
}

fn stamped(id: ObjectId, stamp: u64) -> ObjectId {
    ObjectId::from_bits(id.bits() ^ u128::from(mix(stamp)) << 32)
}

fn digest(tx: &mut ReadTx, id: ObjectId, tails: &Tails) -> Result<Option<Digest>> {
    if_found(tx.digest(id, tails, &mut |_, _| Ok(())))
}

impl Store {
    /// `returned` is a store that began as the objects that were `sent`. The transaction leaves a
    /// receipt, so landing it again with the same `stamp` changes nothing.
    #[doc(hidden)]
    pub fn land(
        &self,
        returned: &Store,
        sent: &BTreeMap<ObjectId, Digest>,
        stamp: u64,
    ) -> Result<Landing> {
        let mut changes = Changes::find(returned, sent, stamp)?;
        let (receipt, mut conflicts) = (stamped(self.pool.store.root(), stamp), Ids::new());
        let landed = self.write(|tx| {
            conflicts.clear();
            if changes.after.is_empty() || is_here(reader(tx), receipt)? {
                return Ok(());
            }
            conflicts = changes.apply(tx)?;
            if conflicts.is_empty() {
                tx.session.create_as(receipt, Tie::None)
            } else {
                Err(Error::other(""))
            }
        });
        if conflicts.is_empty() {
            landed.map(|()| Landing::Done)
        } else {
            Ok(Landing::Conflict(Vec::from_iter(conflicts)))
        }
    }

    /// Deletes the receipt.
    #[doc(hidden)]
    pub fn forget_landing(&self, stamp: u64) -> Result<()> {
        let receipt = stamped(self.pool.store.root(), stamp);
        self.write(
            |tx| if is_here(reader(tx), receipt)? { tx.session.delete(receipt) } else { Ok(()) },
        )
    }
}

impl<'a> Changes<'a> {
    fn find(store: &Store, sent: &'a BTreeMap<ObjectId, Digest>, stamp: u64) -> Result<Self> {
        let mut returned = store.ship()?;
        let (mut all, mut volumes, theirs) = (BTreeMap::new(), Vec::new(), &mut *returned.snapshot);
        for &id in returned.objects.keys() {
            all.extend(digest(theirs, id, &returned.tails)?.map(|it| (id, it)));
            volumes.extend(parts_of(theirs.session.scope(id)?)?);
        }
        let parts = |it: &Parts| [it.lines, it.blocks];
        let has_changed = |id: &ObjectId| sent.get(id) != all.get(id);
        volumes.retain(|it| sent.contains_key(&it.head) && parts(it).iter().any(has_changed));
        let renewed =
            BTreeMap::from_iter(volumes.iter().flat_map(parts).map(|id| (id, stamped(id, stamp))));
        let changed =
            sent.keys().chain(all.keys()).filter(|id| has_changed(id) || renewed.contains_key(id));
        let after = BTreeMap::from_iter(changed.map(|id| (*id, all.get(id).copied())));
        // Here it would get a fresh checksum, which would hide any damage.
        for id in after.keys().filter(|id| all.contains_key(id)) {
            theirs.release();
            theirs.verify(*id)?;
        }
        let mut dead_ends = BTreeSet::new();
        let reached = theirs.reach_from(store.pool.store.root(), &mut |from, to| {
            _ = dead_ends.insert((from, to))
        })?;
        let facts = ledger::read(store.pool.store.platform(), files::LEDGER)?.into_iter();
        let last_of_each = BTreeMap::from_iter(facts.filter_map(|fact| match fact {
            Fact::Named(it) | Fact::Unnamed(it) => Some((it, fact)),
            _ => None,
        }));
        let names = last_of_each.into_values().collect();
        Ok(Self { returned, sent, after, volumes, renewed, reached, dead_ends, names })
    }

    fn new_id(&self, id: ObjectId) -> ObjectId {
        self.renewed.get(&id).copied().unwrap_or(id)
    }

    fn is_new(&self, id: &ObjectId) -> bool {
        !self.sent.contains_key(id) || self.renewed.contains_key(id)
    }

    /// Gives the conflicts. With any, the transaction must abort.
    fn apply(&mut self, tx: &mut WriteTx) -> Result<Ids> {
        let new = Vec::from_iter(self.after.keys().copied().filter(|id| self.is_new(id)));
        for id in &new {
            // It has landed before, and `gc` has taken the receipt.
            if is_here(reader(tx), self.new_id(*id))? {
                return Ok(Ids::new());
            }
        }
        let (due, conflicts) = self.compare(tx)?;
        if !conflicts.is_empty() {
            return Ok(conflicts);
        }
        let (root, mut dead_ends) = (tx.session.store().root(), BTreeSet::new());
        let reached =
            reader(tx).reach_from(root, &mut |from, to| _ = dead_ends.insert((from, to)))?;

        new.iter().try_for_each(|id| self.make(tx, *id))?;
        let (gone, kept): (Vec<_>, Vec<_>) =
            due.into_iter().partition(|id| self.after[id].is_none() || self.is_new(id));
        for id in kept {
            self.returned.snapshot.release();
            let theirs = self.returned.snapshot.session.scope(id)?;
            let read = |at, out: &mut [u8]| theirs.copy_out(at, out);
            tx.session.edit(id)?.become_like(theirs.header(header::TOP), read)?;
        }
        for &parts in &self.volumes {
            Volume::attach(tx.session.store().clone(), parts)?.retire()?;
            let entries = self.redirections(tx, parts.head)?;
            tx.session.edit(parts.head)?.redirect_volume(&entries)?;
        }
        // One may have gone with its owner.
        gone.into_iter().try_for_each(|id| if_found(tx.session.delete(id)).map(drop))?;
        self.names.iter().for_each(|fact| tx.session.note_name(*fact));
        self.find_losses(reader(tx), &reached, &dead_ends)
    }

    /// Which of the objects that were sent are as they were, and which are in conflict.
    fn compare(&self, tx: &mut WriteTx) -> Result<(Vec<ObjectId>, Ids)> {
        let (mut due, mut conflicts, mut heads) = (Vec::new(), Ids::new(), Vec::new());
        let old = || self.after.iter().filter(|(id, _)| self.sent.contains_key(id));
        let deleted = old().filter(|(_, after)| after.is_none()).map(|(id, _)| *id);
        for id in deleted.chain(self.volumes.iter().map(|it| it.head)) {
            // With this lock, nobody else can begin to use it.
            if if_found(tx.session.edit(id).map(drop))?.is_none() {
                continue;
            }
            let parts = parts_of(tx.session.scope(id)?)?;
            let claim = token::claim(parts.map_or(id, |it| it.blocks));
            if tx.session.is_held(id)? || tx.session.store().platform().is_taken(claim)? {
                conflicts.insert(id);
            }
            heads.extend(parts.map(|_| id));
        }
        let tails = reader(tx).tails(&heads)?;
        for (&id, after) in old() {
            let now = digest(reader(tx), id, &tails)?;
            if now.as_ref() == self.sent.get(&id) {
                due.push(id);
            } else if now != *after || self.renewed.contains_key(&id) {
                conflicts.insert(self.head_of(id));
            }
        }
        Ok((due, conflicts))
    }

    fn head_of(&self, id: ObjectId) -> ObjectId {
        self.volumes.iter().find(|it| [it.lines, it.blocks].contains(&id)).map_or(id, |it| it.head)
    }

    /// What either side had, and the two together have not. The arguments say what this side had.
    fn find_losses(
        &self,
        tx: &mut ReadTx,
        reached: &Ids,
        dead_ends: &BTreeSet<(ObjectId, ObjectId)>,
    ) -> Result<Ids> {
        let mut losses = Ids::new();
        let merged = tx.reach_from(tx.session.store().root(), &mut |from, to| {
            let step = (from, to);
            let known = if self.after.contains_key(&from) { &self.dead_ends } else { dead_ends };
            // The other side may delete what an object that neither has changed points to.
            losses
                .extend((!known.contains(&step) && !self.dead_ends.contains(&step)).then_some(to));
        })?;
        let changed_there = self.reached.iter().filter(|id| self.after.contains_key(id));
        losses.extend(
            changed_there
                .filter(|id| !merged.contains(&self.new_id(**id)))
                .map(|id| self.head_of(*id)),
        );
        let dropped = Vec::from_iter(
            reached.difference(&merged).copied().filter(|id| !self.after.contains_key(id)),
        );
        let mut present = Vec::new();
        for id in dropped {
            present.extend(is_here(tx, id)?.then_some(id));
        }
        let tails = tx.tails(&present)?;
        for id in present {
            losses.extend((digest(tx, id, &tails)?.as_ref() != self.sent.get(&id)).then_some(id));
        }
        Ok(losses)
    }

    /// The entries of an object's table that lead to parts which have new IDs.
    fn redirections(&self, tx: &ReadTx, id: ObjectId) -> Result<Vec<(u64, Foreign<'static>)>> {
        let entries = (1..).zip(tx.session.scope(id)?.foreigners()?);
        let renewed = entries.filter_map(|(index, (foreign, _))| match foreign {
            Foreign::Id(to) => Some((index, Foreign::Id(*self.renewed.get(&to)?))),
            Foreign::Dependent(to) => Some((index, Foreign::Dependent(*self.renewed.get(&to)?))),
            _ => None,
        });
        Ok(renewed.collect())
    }

    fn make(&mut self, tx: &mut WriteTx, id: ObjectId) -> Result<()> {
        self.returned.snapshot.release();
        let (theirs, new) = (self.returned.snapshot.session.scope(id)?, self.new_id(id));
        receive(tx, id, (new, theirs.tie()), theirs.size(), |at, out| theirs.copy_out(at, out))?;
        tx.session.seal(new, None)?;
        let tail = self.returned.tails.get(&id);
        tail.map_or(Ok(()), |(image, part)| tx.write_tail(new, |out| image.export(*part, out)))
    }
}
