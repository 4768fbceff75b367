//! Reading an object with zeros for its free space, where deleted values may linger.

use crate::Result;
use alloc::{vec, vec::Vec};
use core::ops::Range;
use perdure_engine::Scope;
use perdure_format::header::{self, HEAP_START};
use perdure_format::{heap::*, word_at};

const CHUNK_BYTES: u64 = 64 * SLAB_BYTES;

/// Streams the first `length` bytes in a form that shows whether two objects hold the same: neither
/// what an abort left in free space nor the collector's token passes for a change.
pub(super) fn write_comparable(
    scope: Scope<'_>,
    length: u64,
    out: &mut dyn FnMut(u64, &mut [u8]) -> Result<()>,
) -> Result<()> {
    write_scrubbed(scope, &mut |at, chunk| {
        if at == 0 {
            chunk[header::SWEEP as usize..][..8].fill(0);
        }
        match length.saturating_sub(at).min(chunk.len() as u64) as usize {
            0 => Ok(()),
            wanted => out(at, &mut chunk[..wanted]),
        }
    })
}

/// Streams the whole object, each piece with its offset.
pub(super) fn write_scrubbed(
    scope: Scope<'_>,
    out: &mut dyn FnMut(u64, &mut [u8]) -> Result<()>,
) -> Result<()> {
    let (size, top) = (scope.size(), scope.header(header::TOP));
    let broken = || scope.damaged("its heap is broken");
    let mut buffer = vec![0; size.min(CHUNK_BYTES) as usize];
    // Neither an extent's header nor a slab's slots cross the edge of a chunk. Free space may.
    let (mut next, mut free) = (HEAP_START, Vec::new());
    for start in (0..size).step_by(CHUNK_BYTES as usize) {
        let end = size.min(start + CHUNK_BYTES);
        let chunk = &mut buffer[..(end - start) as usize];
        scope.copy_out(start, chunk)?;
        let blank = |chunk: &mut [u8], range: &Range<u64>| {
            let [from, to] = [range.start, range.end].map(|at| at.clamp(start, end) - start);
            chunk[from as usize..to as usize].fill(0);
        };
        free.iter().for_each(|range| blank(chunk, range));
        while next < top.min(end) {
            let rest = &mut chunk[(next - start) as usize..];
            let words = [0, 8].map(|at| word_at(rest, at).unwrap_or(0));
            let extent = Extent::decode(next, words, scope.seed()).ok_or_else(broken)?;
            free = match extent.kind {
                ExtentKind::Value => Vec::new(),
                ExtentKind::Free => Vec::from_iter(Some(next + MIN_EXTENT_BYTES..extent.end())),
                ExtentKind::Run => free_in_run(scope, extent)?,
                ExtentKind::Slab => {
                    blank_free_slots(rest).ok_or_else(broken)?;
                    Vec::from_iter(Some((next + SLAB_BYTES).min(extent.end())..extent.end()))
                }
            };
            free.iter().for_each(|range| blank(chunk, range));
            next = extent.end();
        }
        blank(chunk, &(top..u64::MAX));
        out(start, chunk)?;
    }
    if next == top && top <= size { Ok(()) } else { Err(broken()) }
}

fn free_in_run(scope: Scope<'_>, extent: Extent) -> Result<Vec<Range<u64>>> {
    let run = scope.run(extent)?;
    let (mut free, mut at) =
        (Vec::from_iter(Some(run.marks() + run.count..run.slots())), run.slots());
    for alike in scope.bytes(run.marks(), run.count)?.chunk_by(u8::eq) {
        let end = at + alike.len() as u64 * run.slot_bytes;
        free.extend((alike[0] == 0).then_some(at..end));
        at = end;
    }
    free.push(at..extent.end());
    Ok(free)
}

/// Also the slab's spare bytes, which hold whatever lay there before it.
fn blank_free_slots(slab: &mut [u8]) -> Option<()> {
    let (head, slots) = slab.get_mut(..SLAB_BYTES as usize)?.split_at_mut(SLAB_SLOTS as usize);
    let slot_bytes = word_at(head, SLAB_SLOT_BYTES as usize)?;
    let slot_bytes = (8..=MAX_SLOT_BYTES).contains(&slot_bytes).then_some(slot_bytes as usize)?;
    head[SLAB_SLOT_BYTES as usize + 8..SLAB_BITMAP as usize].fill(0);
    for (index, slot) in slots.chunks_mut(slot_bytes).enumerate() {
        let is_taken = head[SLAB_BITMAP as usize + index / 8] >> (index % 8) & 1 != 0;
        if !is_taken || slot.len() < slot_bytes {
            slot.fill(0);
        }
    }
    Some(())
}
