//! Adding runs to a pool, and pieces when those that it has are full.

use crate::heap::{Heap, Root};
use crate::keeper::{Keeper, Tenure};
use crate::memory::{REGION_ALIGN, Region};
use crate::piece::Piece;
use crate::pool::State;
use crate::run::Run;
use crate::space::Shared;
use crate::{Span, lock};
use perdure::Result;
use perdure::dynamic::{Item, Part, session, session_mut};
use perdure::native::{self, Place};
use perdure_engine::platform::Sharing;
use std::sync::Arc;

/// Pieces double up to this size, which bounds the wait at a first touch. Only in a pool of over
/// 64 GiB do they grow further, since a process has few mappings.
const USUAL_PIECE_BYTES: u64 = 64 << 20;
const MANY_PIECES: u64 = 1024;
/// For a type's schema, and so that a pointer just past the last value is still in its piece.
const SLACK_BYTES: u64 = 16 << 10;

impl Shared {
    /// The root's run has its one slot taken, and holds zeros.
    pub fn add_run(
        &self,
        pool: &State,
        heap: &mut Heap,
        of: Part<'_>,
        slot_bytes: u64,
        count: u64,
        is_root: bool,
    ) -> Result<Arc<Run>> {
        let piece = self.piece_with_room(pool, heap, of, slot_bytes, count)?;
        let (id, base) = (piece.place.piece, piece.place.address);
        let stored = self.keeping(pool, |keeper| {
            keeper.change(|tx| {
                let mut editor = session_mut(tx).edit(id)?;
                let of = of.record(&mut editor)?;
                let run = editor.add_run(of, slot_bytes, count)?;
                if editor.scope().header(perdure_format::header::TOP) >= piece.place.bytes {
                    let error = editor.scope().damaged("it has outgrown its addresses");
                    return Err(editor.scope().session().doom(error));
                }
                if is_root {
                    editor.init(run.marks(), &true)?;
                    editor.fill(run.slots(), slot_bytes)?.fill(0);
                    native::set_root(tx, pool.id, id, run.slots())?;
                }
                Ok(run)
            })
        })?;
        if !self.is_in_place && !pool.is_draft() {
            // Private pages do not follow the file.
            Span::in_piece(base + stored.marks(), count).fill(is_root.into());
            Span::in_piece(base + stored.slots(), if is_root { slot_bytes } else { 0 }).fill(0);
        }
        if is_root {
            heap.root =
                Some(Root { piece: id, offset: stored.slots(), encoded: of.encoded().into() });
        }
        let run = heap.adopt(pool, &piece, stored, of.encoded());
        piece.change_runs(|runs| runs.insert(base + stored.slots(), run.clone()));
        Ok(run)
    }

    fn piece_with_room(
        &self,
        pool: &State,
        heap: &mut Heap,
        of: Part<'_>,
        slot_bytes: u64,
        count: u64,
    ) -> Result<Arc<Piece>> {
        let pieces = self.pieces(pool);
        let slack_bytes = SLACK_BYTES + of.encoded().len() as u64;
        let roomy = self.keeping(pool, |keeper| {
            keeper.change(|tx| {
                for piece in
                    pieces.iter().filter(|it| it.readiness.get().is_some_and(Result::is_ok))
                {
                    let scope = session(tx).scope(piece.place.piece)?;
                    let table_bytes = 64 * scope.type_count()? as u64;
                    let limit = piece.place.bytes.saturating_sub(slack_bytes + table_bytes);
                    let top = scope.header(perdure_format::header::TOP);
                    if of.find(scope)?.is_none() {
                        if top > limit || !scope.has_room_for_run(slot_bytes, count, limit)? {
                            continue;
                        }
                        // The schema may take a part of that very room.
                        of.record(&mut session_mut(tx).edit(piece.place.piece)?)?;
                    }
                    let scope = session(tx).scope(piece.place.piece)?;
                    if scope.has_room_for_run(slot_bytes, count, limit)? {
                        return Ok(Some(piece.clone()));
                    }
                }
                Ok(None)
            })
        })?;
        if let Some(piece) = roomy {
            return self.search(pool, heap, &piece).map(|()| piece);
        }
        let total: u64 = pieces.iter().map(|piece| piece.place.bytes).sum();
        let needed = perdure_engine::Run::most_bytes(slot_bytes, count) + 2 * slack_bytes;
        let bytes = total.min(USUAL_PIECE_BYTES.max(total / MANY_PIECES)).max(needed);
        self.keeping(pool, |keeper| self.add_piece(keeper, pool, bytes))
    }

    pub fn add_piece(&self, keeper: &mut Keeper, pool: &State, bytes: u64) -> Result<Arc<Piece>> {
        let region = Region::reserve_anywhere(
            bytes.next_multiple_of(REGION_ALIGN),
            keeper.session().random(),
        )?;
        let is_draft = keeper.tenure == Tenure::Draft;
        // A draft's places are recorded when it is published.
        let concerned: Vec<_> = {
            let registry = lock(&self.registry);
            let pools = registry
                .pools
                .iter()
                .filter(|(id, it)| **id == pool.id || it.links.contains(&pool.id));
            let recording = pools.filter(|(_, it)| it.state.is_writable && !it.state.is_draft());
            recording.map(|(id, _)| (*id, registry.places(*id))).collect()
        };
        let place = keeper.change(|tx| {
            let piece = native::add_piece(tx, pool.id)?;
            let place =
                Place { address: region.address, bytes: region.bytes, pool: pool.id, piece };
            for (id, places) in &concerned {
                native::record(tx, *id, [places, &[place][..]].concat())?;
            }
            Ok(place)
        })?;
        let piece = Piece::new(place, region, None);
        piece.change_runs(|_| ());
        let shown =
            piece.show(keeper.session(), if is_draft { Sharing::Shared } else { self.sharing() });
        // Even one that could not be mapped is a part of the pool by now.
        piece.readiness.get_or_init(|| shown.clone());
        self.change_registry(|it| {
            it.pools.get_mut(&pool.id).map(|it| it.pieces.push(piece.clone()))
        });
        shown.map(|()| piece)
    }
}
