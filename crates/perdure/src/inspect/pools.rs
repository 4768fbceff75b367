//! Native-pointer pools, which need no address of their own to be verified and printed.

use super::walk::{Heap, Walk};
use crate::native::{Head, Layout, field_at};
use crate::{Error, ErrorKind, ReadTx, Result};
use perdure_engine::{Allocation, Scope};

/// Verifies a head, and gives the layout that a piece's pointers must keep to.
pub(super) fn layout_to_keep(tx: &ReadTx, scope: Scope<'_>) -> Result<Option<Layout>> {
    if let Some(head) = Head::of(scope)? {
        for piece in head.pieces().map(|place| place.piece) {
            if tx.session.scope(piece).is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                return Err(scope.damaged(format_args!("its piece {piece:?} is missing")));
            }
        }
    }
    match Head::of_piece(scope) {
        Ok(Some(head)) => head.layout_of(tx, scope.id()).cloned().map(Some),
        // What is wrong with its head is found there.
        _ => Ok(None),
    }
}

impl Walk<'_, '_> {
    pub fn address(&self, at: u64) -> Result<()> {
        let address = self.scope.word(at)?;
        if self.layout.as_ref().is_none_or(|layout| layout.admits(address)) {
            return Ok(());
        }
        let field = self.heap.survey.allocation_around(at).and_then(|it| {
            let values = self.scope.bytes(it.offset, it.bytes).ok()?;
            Some(field_at(self.heap.schema(it.of)?, values, at - it.offset))
        });
        Err(self.scope.damaged(format_args!(
            "{} at offset {at} holds {address:#x}, which is neither in its pool nor in one that it \
             links to",
            field.as_deref().unwrap_or("the pointer")
        )))
    }
}

/// Gives each value of a pool, the root first, with the address that pointers in its piece have for
/// it. Does nothing for another object.
pub(super) fn for_each_value(
    scope: Scope<'_>,
    mut visit: impl FnMut(&Heap<'_>, Allocation, u64) -> Result<()>,
) -> Result<bool> {
    let (tx, Some(head)) = (ReadTx::of(scope.session()), Head::of(scope)?) else {
        return Ok(false);
    };
    let mut pieces: alloc::vec::Vec<_> = head.pieces().map(|place| place.piece).collect();
    pieces.sort_by_key(|piece| head.root.is_none_or(|root| root.0 != *piece));
    for piece in pieces {
        let place = head.layout_of(tx, piece)?.places.iter().find(|place| place.piece == piece);
        let base = place.ok_or_else(|| Error::damaged(piece, "it has no address"))?.address;
        let heap = Heap::read(tx.session.scope(piece)?)?;
        let root = head.root.filter(|root| root.0 == piece).map(|root| heap.allocation_at(root.1));
        let (root, own) = (root.transpose()?, heap.scope.root().map(|root| root.0));
        let others =
            heap.survey.allocations().filter(|it| Some(*it) != root && Some(it.offset) != own);
        for value in root.into_iter().chain(others) {
            visit(&heap, value, base.wrapping_add(value.offset))?;
        }
    }
    Ok(true)
}
