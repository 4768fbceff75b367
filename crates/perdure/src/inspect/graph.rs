//! Which objects keep which alive.

use super::walk::{Heap, Walk};
use crate::names::{Directory, leads_nowhere, resolve_late};
use crate::typed::describe::spec;
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result, Store};
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::{string::String, vec::Vec};
use perdure_engine::Foreign;

/// One object's hold on another.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Edge {
    /// The holder.
    pub from: ObjectId,
    /// What it leads to, which may be gone.
    pub to: ObjectId,
    /// How it leads there.
    pub kind: EdgeKind,
}

/// The kind of an [`Edge`].
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum EdgeKind {
    /// A directory lists it under this step.
    Name(String),
    /// Pointers or links by ID.
    Pointer,
    /// Late pointers or links, to this name.
    Late(String),
    /// Its lifetime is tied to the holder's.
    Tie,
}

impl ReadTx {
    /// The other objects that this one leads to. Table entries that no pointer uses any more do
    /// not count, nor do late names that are bound to nothing.
    pub fn edges(&self, from: ObjectId) -> Result<Vec<Edge>> {
        let scope = self.session.scope(from)?;
        if scope.foreigners()?.is_empty() && scope.root_if(spec::<Directory>())?.is_none() {
            return Ok(Vec::new());
        }
        let heap = Heap::read(scope)?;
        let mut walk = Walk::new(&heap);
        walk.run()?;
        let named = self.children(from)?.into_iter();
        let mut edges: Vec<_> = named.map(|it| (it.object, EdgeKind::Name(it.step))).collect();
        let mut pointed_to = BTreeSet::from([from]);
        for (index, &(foreign, _)) in (1..).zip(&heap.foreigners) {
            match foreign {
                Foreign::Dependent(to) => edges.push((to, EdgeKind::Tie)),
                Foreign::Free => {}
                _ if !walk.found.uses.contains_key(&index) => {}
                Foreign::Id(to) => {
                    edges.extend(pointed_to.insert(to).then_some((to, EdgeKind::Pointer)))
                }
                Foreign::Late(late) => match resolve_late(self, late) {
                    Ok(to) => edges.push((to, EdgeKind::Late(late.name.into()))),
                    Err(error) if leads_nowhere(&error) => {}
                    Err(error) => return Err(error),
                },
            }
        }
        Ok(edges.into_iter().map(|(to, kind)| Edge { from, to, kind }).collect())
    }
}

/// All that one object reaches.
#[doc(hidden)]
#[derive(Default)]
#[non_exhaustive]
pub struct Graph {
    /// Nearest first, each with the name of its root's type.
    pub objects: Vec<(ObjectId, String)>,
    pub edges: Vec<Edge>,
    /// Objects whose edges are not known. Those whose lifetime ended are left out altogether.
    pub unread: Vec<(ObjectId, Error)>,
}

impl Graph {
    /// A shortest way from the start to `id`, if there is any.
    pub fn path_to(&self, id: ObjectId) -> Option<Vec<&Edge>> {
        let start = self.objects.first()?.0;
        let first_edges: BTreeMap<_, _> = self.edges.iter().rev().map(|it| (it.to, it)).collect();
        let (mut path, mut at) = (Vec::new(), id);
        while at != start {
            let edge = *first_edges.get(&at)?;
            path.push(edge);
            at = edge.from;
        }
        path.reverse();
        Some(path)
    }
}

impl Store {
    /// Reads each object in a transaction of its own.
    #[doc(hidden)]
    pub fn graph(&self, start: ObjectId) -> Graph {
        self.graph_around(start, &BTreeSet::new())
    }

    /// Does not wait for the objects in `locked`.
    pub(super) fn graph_around(&self, start: ObjectId, locked: &BTreeSet<ObjectId>) -> Graph {
        let (mut graph, mut ended) = (Graph::default(), BTreeSet::new());
        let (mut seen, mut pending) = (BTreeSet::from([start]), VecDeque::from([start]));
        while let Some(id) = pending.pop_front() {
            let read = match locked.contains(&id) {
                true => Err(Error::new(ErrorKind::Timeout, "a writer holds it")),
                false => self.read(|tx| Ok((tx.root_type_name(id)?, tx.edges(id)?))),
            };
            match read {
                Ok((name, edges)) => {
                    pending.extend(edges.iter().map(|edge| edge.to).filter(|to| seen.insert(*to)));
                    graph.objects.push((id, name));
                    graph.edges.extend(edges);
                }
                Err(error) if error.kind() == ErrorKind::NotFound && id.is_mortal() => {
                    ended.insert(id);
                }
                Err(error) => {
                    graph.objects.push((id, "unreadable".into()));
                    graph.unread.push((id, error));
                }
            }
        }
        graph.edges.retain(|edge| !ended.contains(&edge.to));
        graph
    }
}

impl ReadTx {
    pub(super) fn root_type_name(&self, id: ObjectId) -> Result<String> {
        let scope = self.session.scope(id)?;
        match scope.root() {
            Some((_, of)) => Ok(scope.schema(of)?.name_of(0)),
            None if id == self.session.store().root() => Ok("Directory".into()),
            None => Ok("no root".into()),
        }
    }
}
