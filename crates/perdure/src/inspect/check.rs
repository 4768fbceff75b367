//! Verifying a whole store.

use super::directories::Tree;
use super::walk::{Found, Heap, Walk};
use crate::doc::slot::Slot;
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result, Store};
use alloc::{collections::BTreeMap, format, string::String, string::ToString, vec::Vec};
use perdure_engine::Foreign;
use perdure_format::header::Tie;

/// What [`Store::check`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckReport {
    /// How many objects were looked at.
    pub objects: u64,
    /// How many of them keep no checksum of their contents, since they are volumes, or were
    /// changed in place in memory or on pmem. Their structure is verified, but an altered number or
    /// letter is not seen.
    pub without_checksum: u64,
    /// At most one for each object. The store is sound if there are none.
    pub problems: Vec<Problem>,
}

/// Why an object is not known to be sound.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The object.
    pub object: ObjectId,
    /// The names that it bears in sound directories.
    pub names: Vec<String>,
    /// What is wrong, for programs.
    pub kind: ProblemKind,
    /// What is wrong, for people.
    pub message: String,
}

/// The kind of a [`Problem`].
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum ProblemKind {
    /// Its bytes are not what Perdure wrote, or it points to a value that was freed.
    Damaged,
    /// A name or pointer leads to it, and it is not there.
    Missing,
    /// It could not be read, because of a lock, a permission, a newer format or the device.
    Unchecked,
}

#[derive(Default)]
struct Checker {
    report: CheckReport,
    problems: BTreeMap<ObjectId, (ProblemKind, String)>,
    /// Missing objects that a directory names. That is no problem if the directory is garbage.
    named: BTreeMap<ObjectId, (ProblemKind, String)>,
    /// Holders whose pointers do not fit their target. They are to blame if the target is sound.
    suspects: BTreeMap<(ObjectId, ObjectId), Error>,
    /// The pool of each piece, which has no name of its own.
    pools: BTreeMap<ObjectId, ObjectId>,
}

impl Store {
    /// Verifies every object, and the names and pointers between them.
    ///
    /// Each object is read in a transaction of its own, so writers can go on meanwhile.
    pub fn check(&self) -> Result<CheckReport> {
        self.check_with_progress(|_, _| {})
    }

    /// Tells `progress` how many objects are done, and how many there are.
    #[doc(hidden)]
    pub fn check_with_progress(&self, mut progress: impl FnMut(u64, u64)) -> Result<CheckReport> {
        let (ids, top) = (self.pool.store.objects()?, self.pool.store.root());
        let mut checker = Checker::default();
        for (done, &id) in (0..).zip(&ids) {
            progress(done, ids.len() as u64);
            if let Err(error) = self.read(|tx| checker.object(tx, id)) {
                checker.blame(id, &error);
            }
        }
        let tree = self.read(|tx| {
            checker.target(tx, top, || "it is the top directory".into());
            Ok(Tree::read(tx, |id| {
                checker.problems.contains_key(&id) || checker.named.contains_key(&id)
            }))
        })?;
        checker.named.retain(|id, _| !tree.names(*id).is_empty());
        checker.problems.append(&mut checker.named);
        let mut suspects = core::mem::take(&mut checker.suspects);
        suspects.retain(|(_, target), _| !checker.problems.contains_key(target));
        suspects.iter().for_each(|((holder, _), error)| checker.blame(*holder, error));
        tree.faults.iter().for_each(|(id, error)| checker.blame(*id, error));
        for (piece, pool) in &checker.pools {
            if let Some((_, message)) = checker.problems.get_mut(piece) {
                let name = tree.names(*pool).into_iter().next();
                *message = format!("in pool {}: {message}", name.unwrap_or(format!("{pool:?}")));
            }
        }
        let problems = checker.problems.into_iter().map(|(object, (kind, message))| Problem {
            object,
            names: tree.names(object),
            kind,
            message,
        });
        Ok(CheckReport { problems: problems.collect(), ..checker.report })
    }
}

impl ReadTx {
    /// An error unless [`Store::check`] would pass this object, and find all that it leads to.
    #[cfg(feature = "pack")]
    pub(crate) fn verify(&mut self, id: ObjectId) -> Result<()> {
        let mut checker = Checker::default();
        checker.object(self, id)?;
        checker.problems.append(&mut checker.named);
        let lost = checker.problems.into_values().map(|it| Error::new(ErrorKind::Damaged, it.1));
        lost.chain(checker.suspects.into_values()).next().map_or(Ok(()), Err)
    }
}

impl Checker {
    fn blame(&mut self, id: ObjectId, error: &Error) {
        let kind = match error.kind() {
            ErrorKind::Damaged => ProblemKind::Damaged,
            _ => ProblemKind::Unchecked,
        };
        self.problems.entry(id).or_insert_with(|| (kind, error.to_string()));
    }

    fn object(&mut self, tx: &mut ReadTx, id: ObjectId) -> Result<()> {
        let scope = match tx.session.scope(id) {
            // Unborn, deleted or ended: its file is only waiting to be removed.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            scope => scope,
        };
        self.report.objects += 1;
        let scope = scope?;
        let is_summed = scope.verify_sum()?;
        let found = {
            let heap = Heap::read(scope)?;
            let mut walk = Walk::new(&heap);
            walk.layout = super::pools::layout_to_keep(tx, scope)?;
            if let (Some(_), Tie::Object(pool)) = (&walk.layout, scope.tie()) {
                self.pools.insert(id, pool);
            }
            walk.run()?;
            walk.found
        };
        crate::table::verify::verify(scope)?;
        self.report.without_checksum += u64::from(tx.check_volume(id)? || !is_summed);
        for child in tx.children(id)? {
            let step = &child.step;
            if matches!(&**step, "" | "." | "..")
                || step.contains(|it: char| it == '/' || it.is_control())
            {
                return Err(Error::damaged(id, format_args!("{step:?} is not a name")));
            }
            let was_known = self.problems.contains_key(&child.object);
            self.target(tx, child.object, || format!("the directory {id:?} names it {step:?}"));
            if !was_known && let Some((ProblemKind::Missing, _)) = self.problems.get(&child.object)
            {
                self.named.extend(self.problems.remove_entry(&child.object));
            }
        }
        self.pointers(tx, id, found)
    }

    fn pointers(&mut self, tx: &mut ReadTx, id: ObjectId, found: Found) -> Result<()> {
        let mut targets = BTreeMap::new();
        for (index, used) in found.uses {
            let Foreign::Id(target) = tx.session.scope(id)?.foreign(index)?.0 else { continue };
            match self.target(tx, target, || format!("{id:?} points to it")) {
                Some(bytes) if used.end > bytes => {
                    let what = format_args!("it points past the end of {target:?}");
                    self.suspects.insert((id, target), Error::damaged(id, what));
                }
                Some(_) => drop(targets.insert(index, target)),
                None => {}
            }
        }
        for (index, at) in found.links {
            tx.release();
            if let Some(&target) = targets.get(&index)
                && let Err(error) = Slot::link(tx.session.scope(id)?, at)
            {
                self.suspects.insert((id, target), Error::damaged(id, error));
            }
        }
        Ok(())
    }

    /// The size of an object that something leads to, if it can be read. If it cannot, that is
    /// the target's problem and not the holder's.
    fn target(
        &mut self,
        tx: &mut ReadTx,
        id: ObjectId,
        why: impl FnOnce() -> String,
    ) -> Option<u64> {
        tx.release();
        if self.problems.contains_key(&id) {
            return None;
        }
        match tx.session.scope(id) {
            Ok(scope) => return Some(scope.size()),
            Err(error) if error.kind() != ErrorKind::NotFound => self.blame(id, &error),
            Err(_) if id.is_mortal() => {}
            Err(_) => {
                let message = format!("object {id:?} is missing, and {}", why());
                self.problems.insert(id, (ProblemKind::Missing, message));
            }
        }
        None
    }
}
