//! The new IDs of a set of objects.

use crate::names::DirectoryEntry;
use crate::{ObjectId, ReadTx, Ref, Result, WriteTx};
use alloc::{collections::BTreeMap, vec::Vec};
use core::cell::Cell;
use perdure_engine::{Foreign, NewObject};

/// The bits in which the IDs that lead nowhere differ.
const COUNTER: u128 = (u32::MAX as u128) << 32;

pub(super) struct Renaming<'a> {
    objects: BTreeMap<ObjectId, NewObject>,
    owners: &'a BTreeMap<ObjectId, ObjectId>,
    last_ended: Cell<ObjectId>,
}

impl<'a> Renaming<'a> {
    /// Every owner must be among `objects`.
    pub fn draw(
        tx: &WriteTx,
        objects: &[ObjectId],
        owners: &'a BTreeMap<ObjectId, ObjectId>,
    ) -> Result<Self> {
        let draw = |old: &ObjectId| Ok((*old, tx.session.new_object(owners.contains_key(old))?));
        let objects = objects.iter().map(draw).collect::<Result<_>>()?;
        let random = tx.session.store().platform().random()?;
        Ok(Self { objects, owners, last_ended: ObjectId::with_class(random, false, true).into() })
    }

    pub fn object(&self, old: ObjectId) -> NewObject {
        let new = self.objects[&old];
        self.owners.get(&old).map_or(new, |owner| new.tied_to(self.objects[owner].id))
    }

    pub fn find(&self, old: ObjectId) -> Option<ObjectId> {
        self.objects.get(&old).map(|new| new.id)
    }

    /// The ID of no object, which reads as one whose lifetime has ended. All share one lock.
    pub fn ended(&self) -> ObjectId {
        let last = self.last_ended.get().bits();
        self.last_ended.set(ObjectId::from_bits(last & !COUNTER | (last + (1 << 32)) & COUNTER));
        self.last_ended.get()
    }

    #[cfg(feature = "pack")]
    pub fn is_ended(&self, id: ObjectId) -> bool {
        (id.bits() ^ self.last_ended.get().bits()) & !COUNTER == 0
    }

    /// The entry that takes the place of a tie, so that a copy only ever owns copies.
    pub fn tie(&self, holder: ObjectId, dependent: ObjectId) -> Foreign<'static> {
        let copy = self.find(dependent).filter(|_| self.owners.get(&dependent) == Some(&holder));
        Foreign::Dependent(copy.unwrap_or_else(|| self.ended()))
    }

    /// If the copy is a directory, makes its names lead to copies, or else to nothing.
    pub fn rewrite_names(&self, tx: &mut WriteTx, copy: ObjectId) -> Result<()> {
        let places = tx.names_in(copy)?.map(|name| name.map(|(_, it)| (it.handle(), *it)));
        for (place, old) in places.collect::<Result<Vec<_>>>()? {
            let new = self.find(old.id()).unwrap_or_else(|| self.ended());
            let new = DirectoryEntry::new(new, old.is_directory);
            tx.set(place, new)?;
            tx.note_renaming(copy, None, self.find(old.id()).map(|_| new));
        }
        Ok(())
    }
}

type Named<'t> = (&'t str, Ref<'t, DirectoryEntry>);

impl ReadTx {
    /// Empty for an object that is no directory.
    pub(super) fn names_in(&self, id: ObjectId) -> Result<impl Iterator<Item = Result<Named<'_>>>> {
        let entries = if self.holds_names(id)? { self.directory(id)? } else { None };
        Ok(entries.into_iter().flat_map(|entries| entries.iter()))
    }
}
