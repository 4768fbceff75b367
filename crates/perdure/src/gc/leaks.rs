//! Finding a typed object's allocations that nothing leads to.

use crate::doc::raw::is_document;
use crate::inspect::walk::{Heap, Walk};
use crate::{ObjectId, Result, Store};
use alloc::{string::String, vec::Vec};
use hashbrown::HashSet;
use perdure_engine::{Foreign, Scope, if_found};

/// An allocation that neither its object's root nor a pointer from another object leads to.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Leak {
    /// Where it starts.
    pub offset: u64,
    /// Its size, as the heap rounded it.
    pub bytes: u64,
    /// The type of its items.
    pub type_name: String,
}

impl Store {
    /// The leaks of a typed object, in order. They are not freed, since a program may know their
    /// place. A document has none, as [`gc`](Self::gc) frees its values, and a pool's are not
    /// looked for.
    ///
    /// Objects are read one by one, so a pointer that a writer moves meanwhile may be missed.
    pub fn leaks(&self, object: ObjectId) -> Result<Vec<Leak>> {
        let mut roots = Vec::new();
        for other in self.pool.store.objects()?.into_iter().filter(|id| *id != object) {
            let found = self.read(|tx| {
                let scope = tx.session.scope(other)?;
                match scope.foreigners()?.iter().any(|it| it.0 == Foreign::Id(object)) {
                    true => references_into(&Heap::read(scope)?, object),
                    false => Ok(Vec::new()),
                }
            });
            roots.extend(if_found(found)?.into_iter().flatten().map(|(_, to)| to));
        }
        self.read(|tx| unreached(tx.session.scope(object)?, roots))
    }
}

/// The offset of each pointer or owner that leads into `target`, and the offset it leads to.
fn references_into(heap: &Heap<'_>, target: ObjectId) -> Result<Vec<(u64, u64)>> {
    let mut walk = Walk::new(heap);
    walk.found.references = Some(Vec::new());
    walk.run()?;
    let mut found = Vec::new();
    for (at, pointer) in walk.found.references.into_iter().flatten() {
        let leads_there = match pointer.index() {
            0 => heap.scope.id() == target,
            index => heap.scope.foreign(index)?.0 == Foreign::Id(target),
        };
        found.extend(leads_there.then_some((at, pointer.offset())));
    }
    Ok(found)
}

fn unreached(scope: Scope<'_>, mut pending: Vec<u64>) -> Result<Vec<Leak>> {
    if is_document(scope)? || crate::native::is_piece(scope)? {
        return Ok(Vec::new());
    }
    let (heap, mut reached) = (Heap::read(scope)?, HashSet::new());
    let mut references = references_into(&heap, scope.id())?;
    references.sort_unstable();
    pending.extend(scope.root().map(|(offset, _)| offset));
    while let Some(offset) = pending.pop() {
        if let Some(around) = heap.survey.allocation_around(offset)
            && reached.insert(around.offset)
        {
            let from = references.partition_point(|(at, _)| *at < around.offset);
            let inside =
                references[from..].iter().take_while(|it| it.0 < around.offset + around.bytes);
            pending.extend(inside.map(|(_, to)| to));
        }
    }
    let lost = heap.survey.allocations().filter(|found| !reached.contains(&found.offset));
    let leaks = lost.filter_map(|found| {
        let type_name = heap.schema(found.of)?.name_of(0);
        Some(Leak { offset: found.offset, bytes: found.bytes, type_name })
    });
    Ok(leaks.collect())
}
