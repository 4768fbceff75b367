//! Which objects a deep copy or a pack takes.

use crate::inspect::EdgeKind;
use crate::names::Directory;
use crate::typed::describe::spec;
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, string::String, vec, vec::Vec};
use perdure_engine::{Foreign, LateName};

pub(super) struct Reach {
    /// The start comes first.
    pub objects: Vec<ObjectId>,
    seen: BTreeSet<ObjectId>,
    /// The owner of each object that is tied to another of these. The start has none.
    pub owners: BTreeMap<ObjectId, ObjectId>,
    /// What the late links that were followed led to.
    pub late: BTreeMap<String, ObjectId>,
}

impl Reach {
    fn only(start: ObjectId) -> Self {
        let (owners, late) = Default::default();
        Self { objects: vec![start], seen: [start].into(), owners, late }
    }

    /// An object and all that are tied to it, which are its parts.
    pub fn with_dependents(tx: &mut ReadTx, start: ObjectId) -> Result<Self> {
        Self::only(start).spread(tx, |reach, tx, id| {
            let dependents = tx.session.scope(id)?.dependents()?;
            reach.owners.extend(dependents.iter().map(|dependent| (*dependent, id)));
            Ok(dependents)
        })
    }

    /// Follows late links only to the names that `follows` picks, and only the store's own names.
    /// A larger object than `walk_limit_bytes` is taken to use every entry of its table.
    pub fn of(
        tx: &mut ReadTx,
        start: ObjectId,
        walk_limit_bytes: u64,
        follows: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        Self::only(start)
            .spread(tx, |reach, tx, id| reach.targets(tx, id, walk_limit_bytes, &follows))
    }

    fn spread(
        self,
        tx: &mut ReadTx,
        targets: impl Fn(&mut Self, &ReadTx, ObjectId) -> Result<Vec<ObjectId>>,
    ) -> Result<Self> {
        let (start, mut reach, mut done) = (self.objects[0], self, 0);
        while let Some(&id) = reach.objects.get(done) {
            for to in targets(&mut reach, tx, id)? {
                tx.release();
                reach.add(tx, id, to)?;
            }
            done += 1;
        }
        reach.owners.retain(|id, _| *id != start && reach.seen.contains(id));
        reach.late.retain(|_, id| reach.seen.contains(id));
        Ok(reach)
    }

    /// A table keeps entries that no pointer uses any more, and only a walk over the whole object
    /// tells which. It is spared if no entry leads anywhere new.
    fn targets(
        &mut self,
        tx: &ReadTx,
        id: ObjectId,
        walk_limit_bytes: u64,
        follows: impl Fn(&str) -> bool,
    ) -> Result<Vec<ObjectId>> {
        let (mut targets, mut names) = (Vec::new(), BTreeSet::new());
        let mut needs_walk = tx.holds_names(id)?;
        let scope = tx.session.scope(id)?;
        let may_walk = needs_walk || scope.size() <= walk_limit_bytes;
        for (foreign, _) in scope.foreigners()? {
            match foreign {
                Foreign::Id(to) if !may_walk => {
                    targets.extend(tx.is_alive(to)?.then_some(to));
                }
                Foreign::Id(to) => needs_walk |= !self.seen.contains(&to),
                Foreign::Dependent(to) => {
                    self.owners.insert(to, id);
                    targets.push(to);
                }
                Foreign::Late(LateName { resolver: "", name }) if follows(name) => {
                    needs_walk |= may_walk && !self.late.contains_key(name);
                    names.insert(name);
                }
                Foreign::Late(_) | Foreign::Free => {}
            }
        }
        let mut used_names = BTreeSet::new();
        for edge in if needs_walk { tx.edges(id)? } else { Vec::new() } {
            match edge.kind {
                EdgeKind::Late(name) => _ = used_names.insert(name),
                _ => targets.push(edge.to),
            }
        }
        for name in names.into_iter().filter(|name| !may_walk || used_names.contains(*name)) {
            match tx.lookup(name).and_then(|to| Ok((to, tx.holds_names(to)?))) {
                Ok((to, false)) => {
                    self.late.insert(name.into(), to);
                    targets.push(to);
                }
                Err(error) if !is_unbound(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(targets)
    }

    fn add(&mut self, tx: &ReadTx, from: ObjectId, to: ObjectId) -> Result<()> {
        match tx.session.scope(to) {
            // Whoever wrote `from` has listed an object that is not its own.
            Ok(_) if self.owners.get(&to) == Some(&from) && !tx.session.is_tied_to(to, from)? => {
                self.owners.remove(&to);
            }
            Ok(_) => self.objects.extend(self.seen.insert(to).then_some(to)),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            Err(_) if to.is_mortal() => {}
            Err(_) => {
                let message = format!("object {to:?} is missing, and {from:?} leads to it");
                return Err(Error::new(ErrorKind::Damaged, message));
            }
        }
        Ok(())
    }
}

fn is_unbound(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidInput)
}

impl ReadTx {
    pub(super) fn holds_names(&self, id: ObjectId) -> Result<bool> {
        let has_names = self.session.scope(id)?.root_if(spec::<Directory>())?.is_some();
        Ok(has_names || id == self.session.store().root())
    }

    /// Every ID that an object points to, owns or names, whether a pointer still uses it or not.
    #[cfg(feature = "pack")]
    pub(super) fn targets_of(&self, id: ObjectId) -> Result<Vec<ObjectId>> {
        let entries = self.session.scope(id)?.foreigners()?.into_iter();
        let in_table = entries.filter_map(|(foreign, _)| match foreign {
            Foreign::Id(to) | Foreign::Dependent(to) => Some(Ok(to)),
            Foreign::Late(_) | Foreign::Free => None,
        });
        in_table.chain(self.names_in(id)?.map(|name| Ok(name?.1.id()))).collect()
    }

    /// A directory under `start` that has been reached before, after the one that lists it again.
    /// What is listed as a directory and is none gives an error.
    #[cfg(feature = "pack")]
    pub(super) fn find_second_place(
        &mut self,
        start: ObjectId,
    ) -> Result<Option<(ObjectId, ObjectId)>> {
        let (mut seen, mut pending) = (BTreeSet::from([start]), vec![start]);
        while let Some(id) = pending.pop() {
            self.release();
            self.directory(id)?;
            for name in self.names_in(id)? {
                let entry = *name?.1;
                if entry.is_directory && !seen.insert(entry.id()) {
                    return Ok(Some((id, entry.id())));
                }
                pending.extend(entry.is_directory.then_some(entry.id()));
            }
        }
        Ok(None)
    }
}
