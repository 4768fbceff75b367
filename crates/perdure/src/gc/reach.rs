//! What objects may lead to, going by their tables and names alone.

use super::run::is_busy;
use crate::doc::buffer::is_buffer;
use crate::names::{Name, leads_nowhere, resolve_late};
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result};
use alloc::{vec, vec::Vec};
use hashbrown::{HashMap, HashSet};
use perdure_engine::Foreign;
use perdure_format::header::Tie;

#[derive(Default)]
pub(super) struct Reach {
    /// The objects that are alive, and where each leads.
    pub targets: HashMap<ObjectId, Vec<ObjectId>>,
    /// Deleting an owner deletes what is tied to it, so a tied object that stays keeps its owner.
    owners: HashMap<ObjectId, ObjectId>,
    /// A large array is tied to its document only for its rights, so it takes a pointer to keep it.
    arrays: HashSet<ObjectId>,
    /// The tied objects that some object points to.
    pointed_to: HashSet<ObjectId>,
    /// The objects that may lead anywhere.
    pub unknown: HashMap<ObjectId, Error>,
    pub tied_to_a_process: Vec<ObjectId>,
    pub directories: Vec<ObjectId>,
}

impl Reach {
    /// Locks an object and adds it, unless it is gone. Fails only if a lock is refused.
    pub fn add(&mut self, tx: &ReadTx, id: ObjectId) -> Result<()> {
        if self.targets.contains_key(&id) {
            return Ok(());
        }
        let targets = match self.read(tx, id) {
            Ok(targets) => targets,
            Err(error) if is_busy(&error) => return Err(error),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) => {
                self.unknown.insert(id, error);
                Vec::new()
            }
        };
        self.targets.insert(id, targets);
        Ok(())
    }

    fn read(&mut self, tx: &ReadTx, id: ObjectId) -> Result<Vec<ObjectId>> {
        let (scope, mut targets) = (tx.session.scope(id)?, Vec::new());
        if let Tie::Process(_) = scope.tie() {
            self.tied_to_a_process.push(id);
        }
        if id.is_tied() && is_buffer(scope)? {
            self.arrays.insert(id);
        }
        for (foreign, _) in scope.foreigners()? {
            match foreign {
                Foreign::Id(target) => {
                    targets.push(target);
                    self.pointed_to.extend(target.is_tied().then_some(target));
                }
                Foreign::Dependent(tied) => {
                    targets.push(tied);
                    self.owners.insert(tied, id);
                }
                // A path keeps its object alive by itself.
                Foreign::Late(late)
                    if late.resolver.is_empty()
                        && !matches!(Name::parse(late.name), Ok(Name::Id(_))) => {}
                Foreign::Late(late) => match resolve_late(tx, late) {
                    Err(error) if leads_nowhere(&error) => {}
                    resolved => targets.push(resolved?),
                },
                Foreign::Free => {}
            }
        }
        // Last, so that a damaged directory still shows what is tied to it.
        for child in tx.children(id)? {
            targets.push(child.object);
            self.directories.extend(child.is_directory.then_some(child.object));
        }
        Ok(targets)
    }

    pub fn may_have_unread_owner(&self, id: ObjectId) -> bool {
        id.is_mortal() && !id.is_volatile() && !self.owners.contains_key(&id)
    }

    fn is_unused_array_of(&self, owner: ObjectId, id: ObjectId) -> bool {
        self.arrays.contains(&id)
            && self.owners.get(&id) == Some(&owner)
            && !self.pointed_to.contains(&id)
    }

    /// Adds to `marked` all that `roots` reach.
    pub fn mark(&self, mut roots: Vec<ObjectId>, marked: &mut HashSet<ObjectId>) {
        while let Some(id) = roots.pop() {
            if marked.insert(id)
                && let Some(targets) = self.targets.get(&id)
            {
                let is_kept = |it: &&ObjectId| !self.is_unused_array_of(id, **it);
                roots.extend(targets.iter().filter(is_kept).chain(self.owners.get(&id)));
            }
        }
    }

    /// The objects that are not marked. Cycles aside, each comes before those it leads to, so
    /// deleting only the first few leaves no pointer to nothing.
    pub fn unmarked(&self, marked: &HashSet<ObjectId>) -> Vec<ObjectId> {
        let (mut seen, mut order) = (HashSet::new(), Vec::new());
        for &start in self.targets.keys() {
            let mut pending = vec![(start, false)];
            while let Some((id, is_finished)) = pending.pop() {
                if is_finished {
                    order.push(id);
                } else if let Some(targets) = self.targets.get(&id)
                    && !marked.contains(&id)
                    && seen.insert(id)
                {
                    pending.push((id, true));
                    pending.extend(targets.iter().map(|target| (*target, false)));
                }
            }
        }
        order.reverse();
        order
    }
}
