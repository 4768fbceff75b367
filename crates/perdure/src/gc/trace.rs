//! A document's lists and maps, boiled down to what decides whether they live.
//!
//! A container that one word refers to lives and dies with that word's container. Only the others,
//! the *junctions*, are recorded, with the edges between them.

use crate::doc::container::Container;
use crate::doc::raw::is_document;
use crate::doc::slot::Slot;
use crate::doc::storage::Part;
use crate::inspect::walk::Heap;
use crate::{ObjectId, Result};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{vec, vec::Vec};
use perdure_engine::{Foreign, Scope};
use perdure_format::document::{Meaning, Node, Word, link};
use perdure_format::{RawPointer, header};

/// Stands for a document's whole value among the offsets of junctions.
const ROOT: u64 = 0;

/// A junction: its object and offset.
pub(super) type Place = (ObjectId, u64);
pub(super) type Traces = BTreeMap<ObjectId, Trace>;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub to: Place,
    pub is_link: bool,
}

#[derive(Default)]
pub(super) struct Trace {
    /// Each junction's count of references.
    pub junctions: BTreeMap<u64, u16>,
    /// What leaves each junction, or the root, and the containers that hang from it.
    pub edges: BTreeMap<u64, Vec<Edge>>,
}

struct Tracer<'t> {
    scope: Scope<'t>,
    /// One bit for each word of the object.
    seen: Vec<u64>,
    trace: Trace,
}

impl Trace {
    /// `None` for an object that is no document.
    pub fn of(heap: &Heap<'_>) -> Result<Option<Self>> {
        let scope = heap.scope;
        if !is_document(scope)? {
            return Ok(None);
        }
        let seen = vec![0; scope.header(header::RESERVED).div_ceil(512) as usize];
        let mut tracer = Tracer { scope, seen, trace: Self::default() };
        tracer.follow(ROOT, Slot::root(scope)?.word)?;
        let of = scope.find_type(Part::Node.spec())?;
        // What the first pass leaves hangs from a cycle in which each is referred to once.
        for takes_any in [false, true] {
            for node in heap.survey.allocations().filter(|found| Some(found.of) == of) {
                if tracer.is_seen(node.offset) {
                    continue;
                }
                let container = Container::read(scope, node.offset)?;
                if takes_any || container.node.references != 1 {
                    tracer.junction(container)?;
                }
            }
        }
        Ok(Some(tracer.trace))
    }

    pub fn is_empty(&self) -> bool {
        self.junctions.is_empty() && self.edges.is_empty()
    }

    pub fn all_edges(&self) -> impl Iterator<Item = &Edge> {
        self.edges.values().flatten()
    }
}

impl Tracer<'_> {
    fn is_seen(&self, offset: u64) -> bool {
        self.seen[offset as usize / 512] >> (offset / 8 % 64) & 1 != 0
    }

    fn see(&mut self, offset: u64) {
        self.seen[offset as usize / 512] |= 1 << (offset / 8 % 64);
    }

    fn junction(&mut self, container: Container) -> Result<()> {
        self.see(container.offset);
        self.trace.junctions.insert(container.offset, container.node.references);
        (0..container.positions())
            .try_for_each(|at| self.follow(container.offset, container.value(self.scope, at)?.word))
    }

    fn follow(&mut self, from: u64, word: Word) -> Result<()> {
        let mut pending = Vec::new();
        pending.extend(self.step(from, word)?);
        while let Some(offset) = pending.pop() {
            let container = Container::read(self.scope, offset)?;
            for position in 0..container.positions() {
                pending.extend(self.step(from, container.value(self.scope, position)?.word)?);
            }
        }
        Ok(())
    }

    /// Notes an edge, or gives the container that hangs from this word.
    fn step(&mut self, from: u64, word: Word) -> Result<Option<u64>> {
        let scope = self.scope;
        let edge = match word.meaning() {
            Meaning::List(offset) | Meaning::Map(offset) => {
                if Container::read(scope, offset)?.node.references == 1 && !self.is_seen(offset) {
                    self.see(offset);
                    return Ok(Some(offset));
                }
                Edge { to: (scope.id(), offset), is_link: false }
            }
            Meaning::Link(at) => {
                let pointer = RawPointer(scope.word(at + link::POINTER)?);
                let object = match pointer.index() {
                    _ if pointer.offset() == ROOT => return Ok(None),
                    0 => scope.id(),
                    index => match scope.foreign(index)?.0 {
                        Foreign::Id(id) => id,
                        _ => return Ok(None),
                    },
                };
                Edge { to: (object, pointer.offset()), is_link: true }
            }
            _ => return Ok(None),
        };
        self.trace.edges.entry(from).or_default().push(edge);
        Ok(None)
    }
}

/// The junctions that neither a document's whole value reaches, nor a pin or a kept value that
/// `is_trusted` picks.
pub(super) fn unreached(
    traces: &Traces,
    is_trusted: impl Fn(Place, u16) -> bool,
) -> BTreeSet<Place> {
    let (mut unreached, mut pending) = (BTreeSet::new(), Vec::new());
    for (&id, trace) in traces {
        pending.push((id, ROOT));
        for (&offset, &references) in &trace.junctions {
            if matches!(references, 0 | Node::DOUBTED..) && is_trusted((id, offset), references) {
                pending.push((id, offset));
            } else {
                unreached.insert((id, offset));
            }
        }
    }
    while let Some((id, offset)) = pending.pop() {
        let edges = traces[&id].edges.get(&offset).into_iter().flatten();
        pending.extend(edges.map(|edge| edge.to).filter(|to| unreached.remove(to)));
    }
    unreached
}

/// The junctions that any link leads to, even one that nothing reaches.
pub(super) fn linked(traces: &Traces) -> BTreeSet<Place> {
    let edges = traces.values().flat_map(Trace::all_edges);
    edges.filter(|edge| edge.is_link).map(|edge| edge.to).collect()
}
