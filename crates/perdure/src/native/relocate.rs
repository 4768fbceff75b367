//! Rewriting a piece's native pointers from one layout to another, by its recorded types.

use super::{Layout, Pointers, PoolPiece};
use crate::typed::describe::spec;
use crate::{ObjectId, Result, WriteTx};
use alloc::{collections::BTreeMap, vec, vec::Vec};
use perdure_engine::{Run, Scope};
use perdure_format::heap::TypeIndex;

pub struct Relocation<'a> {
    from: &'a Layout,
    /// What to add to a pointer into each of its places.
    shifts: Vec<u64>,
    /// The runs whose type holds any pointer.
    runs: Vec<Run>,
    types: BTreeMap<TypeIndex, Pointers>,
}

impl<'a> Relocation<'a> {
    /// Does nothing to a piece that is no longer written for `from`.
    pub fn new(piece: Scope<'_>, from: &'a Layout, to: &Layout) -> Result<Self> {
        let now: BTreeMap<_, _> = to.places.iter().map(|it| (it.piece, it.address)).collect();
        let shifts = from.places.iter().map(|place| {
            let lost = || piece.damaged(format_args!("its pool has lost {:?}", place.piece));
            Ok(now.get(&place.piece).ok_or_else(lost)?.wrapping_sub(place.address))
        });
        let shifts: Vec<u64> = shifts.collect::<Result<_>>()?;
        let stored = piece.get::<PoolPiece>(piece.root_of(spec::<PoolPiece>())?)?;
        let moves = stored.generation == from.generation && shifts.iter().any(|shift| *shift != 0);
        let mut runs = if moves { piece.runs()? } else { vec![] };
        let mut types = BTreeMap::new();
        for run in &runs {
            if let alloc::collections::btree_map::Entry::Vacant(place) = types.entry(run.of) {
                place.insert(Pointers::of(piece.schema(run.of)?));
            }
        }
        runs.retain(|run| types[&run.of].are_any());
        Ok(Self { from, shifts, runs, types })
    }

    /// Rewrites a private copy of the piece, which must be as long as the piece.
    pub fn apply(&self, piece: &mut [u8]) {
        for &run in &self.runs {
            self.rewrite(run, &mut piece[run.marks() as usize..run.end() as usize]);
        }
    }

    /// `bytes` are the run's, from its marks on. What points into no piece stays as it is.
    fn rewrite(&self, run: Run, bytes: &mut [u8]) {
        let (marks, slots) = bytes.split_at_mut((run.slots() - run.marks()) as usize);
        let moved = |address: u64| match self.from.around(address) {
            Some(place) => address.wrapping_add(self.shifts[place]),
            None => address,
        };
        let (pointers, slots) =
            (&self.types[&run.of], slots.chunks_exact_mut(run.slot_bytes as usize));
        for (_, slot) in marks.iter().zip(slots).filter(|(mark, _)| **mark != 0) {
            pointers.change(slot, moved);
        }
    }
}

/// Rewrites a piece for the layout `to`, which its head must have.
pub fn relocate(tx: &mut WriteTx, piece: ObjectId, from: &Layout, to: &Layout) -> Result<()> {
    // The pool cannot be used until this is done, and a piece cannot be split.
    tx.session.transaction_bytes = u64::MAX;
    let mut editor = tx.session.edit(piece)?;
    let relocation = Relocation::new(editor.scope(), from, to)?;
    for &run in &relocation.runs {
        relocation.rewrite(run, editor.write(run.marks(), run.end() - run.marks())?);
    }
    let generation = tx.root::<PoolPiece>(piece)?.handle().at(|piece| &piece.generation);
    tx.set(generation, to.generation)
}
