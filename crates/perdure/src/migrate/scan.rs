//! Reading every object's tables, to learn which objects a migration touches.

use super::plan::Plan;
use crate::names::{Directory, Name};
use crate::typed::describe::spec;
use crate::{ObjectId, ReadTx, Result};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use perdure_engine::{Foreign, LateName, Scope, if_found};
use perdure_format::{heap::TypeIndex, schema::Schema};

#[derive(Default)]
pub(super) struct Scan {
    /// Each recorded schema, once.
    pub schemas: Vec<Schema>,
    /// Each live object's type table, as places in `schemas`.
    pub types: BTreeMap<ObjectId, Vec<usize>>,
    /// What each tied object is tied to.
    pub owners: BTreeMap<ObjectId, ObjectId>,
    pub directories: Vec<ObjectId>,
    /// The objects that hold each one's ID, in their tables or as their owner's.
    followers: BTreeMap<ObjectId, Vec<ObjectId>>,
    places: BTreeMap<Vec<u8>, usize>,
    seen: BTreeSet<ObjectId>,
}

/// The object that a late pointer names by its ID.
pub(super) fn named_id(late: LateName<'_>) -> Option<ObjectId> {
    match Name::parse(late.name) {
        Ok(Name::Id(id)) if late.resolver.is_empty() => Some(id),
        _ => None,
    }
}

impl Scan {
    /// Locks and reads the objects that are new to it, and says whether to look again. One that
    /// has been deleted meanwhile may have left a successor.
    pub fn extend(&mut self, tx: &mut ReadTx) -> Result<bool> {
        let mut ids = tx.session.store().objects()?;
        ids.retain(|id| self.seen.insert(*id));
        for &id in &ids {
            tx.release();
            if let Some(scope) = if_found(tx.session.scope(id))? {
                self.add(scope)?;
            }
        }
        Ok(!ids.is_empty())
    }

    fn add(&mut self, scope: Scope<'_>) -> Result<()> {
        let (id, mut types) = (scope.id(), Vec::new());
        for of in (1..=scope.type_count()?).map(|index| TypeIndex(index as u16)) {
            let encoded = scope.schema_bytes(of)?;
            if !self.places.contains_key(encoded) {
                let schema = scope.schema(of)?;
                if schema.get(0).bytes == 0 {
                    return Err(scope.damaged("it records a type of no size"));
                }
                self.schemas.push(schema);
                self.places.insert(encoded.into(), self.schemas.len() - 1);
            }
            types.push(self.places[encoded]);
        }
        self.types.insert(id, types);
        if scope.root_if(spec::<Directory>())?.is_some() {
            self.directories.push(id);
        }
        for (foreign, _) in scope.foreigners()? {
            let (leader, follower) = match foreign {
                Foreign::Id(target) => (Some(target), id),
                Foreign::Free => continue,
                Foreign::Late(late) => (named_id(late), id),
                Foreign::Dependent(dependent) => {
                    self.owners.insert(dependent, id);
                    (Some(id), dependent)
                }
            };
            leader.inspect(|leader| self.followers.entry(*leader).or_default().push(follower));
        }
        Ok(())
    }

    /// The objects whose types change, and all that hold the ID of one that is rebuilt.
    pub fn affected(&self, plan: &Plan) -> BTreeSet<ObjectId> {
        let changes = |at: &usize| plan.stored[*at].renewed != plan.stored[*at].as_it_is;
        let changed = self.types.iter().filter(|(_, types)| types.iter().any(changes));
        let (mut pending, mut affected) =
            (Vec::from_iter(changed.map(|it| *it.0)), BTreeSet::new());
        while let Some(id) = pending.pop() {
            if self.types.contains_key(&id) && affected.insert(id) {
                pending.extend(self.followers.get(&id).into_iter().flatten());
            }
        }
        affected
    }
}
