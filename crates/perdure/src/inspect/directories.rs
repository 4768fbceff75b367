//! The tree of names.

use crate::names::Directory;
use crate::typed::describe::spec;
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result};
use alloc::{collections::BTreeMap, string::String, vec, vec::Vec};

pub(crate) struct Child {
    pub step: String,
    pub object: ObjectId,
    pub is_directory: bool,
}

impl ReadTx {
    /// Empty for an object that is no directory. The caller has verified the object, or the same
    /// long name could be read once for each entry.
    pub(crate) fn children(&self, id: ObjectId) -> Result<Vec<Child>> {
        if self.session.scope(id)?.root_if(spec::<Directory>())?.is_none() {
            return Ok(Vec::new());
        }
        let entries = self.directory(id)?.into_iter().flat_map(|map| map.iter()).map(|entry| {
            let (step, entry) = entry?;
            let (object, is_directory) = (entry.id(), entry.is_directory);
            Ok(Child { step: step.into(), object, is_directory })
        });
        let mut children = entries.collect::<Result<Vec<_>>>()?;
        children.sort_unstable_by(|one, other| one.step.cmp(&other.step));
        Ok(children)
    }
}

/// Every name at one moment.
#[derive(Default)]
pub(crate) struct Tree {
    /// The directories that list each object, and under what.
    parents: BTreeMap<ObjectId, Vec<(ObjectId, String)>>,
    /// Where each directory but the top was first reached from.
    directories: BTreeMap<ObjectId, Option<(ObjectId, String)>>,
    pub faults: Vec<(ObjectId, Error)>,
}

impl Tree {
    /// Does not go into the directories that `is_known_bad` picks.
    pub fn read(tx: &mut ReadTx, is_known_bad: impl Fn(ObjectId) -> bool) -> Self {
        let (mut tree, top) = (Self::default(), tx.session.store().root());
        tree.directories.insert(top, None);
        let mut pending = vec![top];
        while let Some(id) = pending.pop() {
            tx.release();
            if is_known_bad(id) {
                continue;
            }
            match tx.directory(id).and_then(|_| tx.children(id)) {
                Ok(children) => {
                    pending.extend(children.into_iter().filter_map(|it| tree.add(id, it)))
                }
                Err(error) if error.kind() == ErrorKind::TypeMismatch => {
                    let parent = tree.directories[&id].as_ref().map_or(id, |parent| parent.0);
                    let what = format_args!("{id:?} should be a directory, and is not");
                    tree.faults.push((parent, Error::damaged(parent, what)));
                }
                Err(error) => tree.faults.push((id, error)),
            }
        }
        tree
    }

    /// Gives the child if it is a directory that is yet to be read.
    fn add(&mut self, parent: ObjectId, child: Child) -> Option<ObjectId> {
        let Child { step, object, is_directory } = child;
        self.parents.entry(object).or_default().push((parent, step.clone()));
        if !is_directory {
            return None;
        }
        if self.directories.contains_key(&object) {
            let what = format_args!("{step:?} leads to a directory that has another place");
            self.faults.push((parent, Error::damaged(parent, what)));
            return None;
        }
        self.directories.insert(object, Some((parent, step)));
        Some(object)
    }

    pub fn names(&self, id: ObjectId) -> Vec<String> {
        if self.directories.get(&id) == Some(&None) {
            return vec!["/".into()];
        }
        let full = |last| {
            let up = |(parent, _): &&(ObjectId, String)| self.directories[parent].as_ref();
            let steps: Vec<_> = core::iter::successors(Some(last), up).collect();
            steps.iter().rev().flat_map(|(_, step)| ["/", step.as_str()]).collect()
        };
        self.parents.get(&id).into_iter().flatten().map(full).collect()
    }
}
