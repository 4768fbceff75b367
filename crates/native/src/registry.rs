//! The pools that are open in a space, their pieces, and the links between them.

use crate::piece::Piece;
use crate::pool::State;
use perdure::{ObjectId, native::Place};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// Every open piece and its pool, by address.
pub(crate) type Table = Arc<[(Arc<Piece>, Arc<State>)]>;

#[derive(Default)]
pub(crate) struct Registry {
    pub pools: BTreeMap<ObjectId, Entry>,
    /// Made again when it is next asked for.
    table: Option<Table>,
}

pub(crate) struct Entry {
    pub state: Arc<State>,
    pub pieces: Vec<Arc<Piece>>,
    pub links: BTreeSet<ObjectId>,
    /// A pool with none stays open while one that has some leads to it.
    pub handles: usize,
}

impl Entry {
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.pieces.iter().map(|piece| piece.place.piece).chain([self.state.id])
    }
}

impl Registry {
    pub fn forget_table(&mut self) {
        self.table = None;
    }

    /// Where a pool's pointers may lead.
    pub fn places(&self, pool: ObjectId) -> Vec<Place> {
        let pools = self.pools[&pool].links.iter().chain([&pool]);
        pools.flat_map(|id| &self.pools[id].pieces).map(|piece| piece.place).collect()
    }

    /// These pools, and all that their links lead to.
    pub fn reached_from(&self, mut pending: Vec<ObjectId>) -> BTreeSet<ObjectId> {
        let mut reached = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(&self.pools[&id].links);
            }
        }
        reached
    }

    pub fn table(&mut self) -> Table {
        let make = || {
            let mut table = Vec::new();
            for Entry { state, pieces, .. } in self.pools.values() {
                table.extend(pieces.iter().map(|piece| (piece.clone(), state.clone())));
            }
            table.sort_unstable_by_key(|(piece, _)| piece.place.address);
            table.into()
        };
        self.table.get_or_insert_with(make).clone()
    }
}

#[inline]
pub(crate) fn find(table: &Table, address: u64) -> Option<usize> {
    let at = table.partition_point(|(piece, _)| piece.place.address <= address).checked_sub(1)?;
    (address - table[at].0.place.address < table[at].0.place.bytes).then_some(at)
}
