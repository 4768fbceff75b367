//! Writing a pack.

use super::manifest::{Manifest, within};
use super::{reach::Reach, stream::Writer};
use crate::names::Path;
use crate::volume::parts_of;
use crate::{ErrorKind, ObjectId, ReadTx, Result, Store};
use alloc::{collections::BTreeMap, rc::Rc, string::String, vec, vec::Vec};
use core::ops::Range;
use perdure_engine::Scope;
use perdure_format::header::{self, HEAP_START};
use perdure_format::{heap::*, word_at};
use perdure_fs::{Image, Part};
use std::io::Write;

const CHUNK_BYTES: u64 = 64 * SLAB_BYTES;
/// A snapshot keeps what a walk has read in memory, so larger objects are only streamed.
pub(super) const WALK_LIMIT_BYTES: u64 = 256 << 20;

pub(super) type Tails = BTreeMap<ObjectId, (Rc<Image>, Part)>;

impl Store {
    /// Writes all that `name` reaches at one moment, as a stream for [`unpack`](Self::unpack).
    /// `name` may be `/`. It needs the cargo feature `pack`.
    ///
    /// It reads a [snapshot](Self::snapshot), so it blocks no writer. For a user who cannot take
    /// one it reads in a transaction, which does.
    ///
    /// Every object is verified, and damage is an error. What was written by then never unpacks.
    /// Free space is written as zeros.
    pub fn pack(&self, name: &str, out: impl Write) -> Result<()> {
        match self.snapshot() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                self.read(|tx| tx.pack(name, out))
            }
            snapshot => snapshot?.pack(name, out),
        }
    }
}

impl ReadTx {
    fn pack(&mut self, name: &str, out: impl Write) -> Result<()> {
        let start = self.lookup(name)?;
        let Reach { objects, owners, late, .. } =
            Reach::of(self, start, WALK_LIMIT_BYTES, |target| within(name, target).is_none())?;
        let sizes_bytes = objects.iter().map(|&id| {
            self.release();
            Ok(self.session.scope(id)?.size())
        });
        let sizes_bytes = sizes_bytes.collect::<Result<Vec<_>>>()?;
        let tails = self.tails(&objects)?;
        let tails_bytes =
            tails.iter().map(|(id, (image, part))| Ok((*id, image.tail_bytes(*part)?)));
        let manifest = Manifest {
            sizes_bytes,
            tails_bytes: tails_bytes.collect::<Result<_>>()?,
            name: Path::parse(name).map_or(String::new(), |_| name.into()),
            is_directory: self.holds_names(start)?,
            objects,
            owners,
            late,
        };
        let mut out = Writer::new(out)?;
        manifest.write(&mut out)?;
        for (&id, &size) in manifest.objects.iter().zip(&manifest.sizes_bytes) {
            self.release();
            // A volume is verified as its blocks are written.
            if size <= WALK_LIMIT_BYTES && parts_of(self.session.scope(id)?)?.is_none() {
                self.verify(id)?;
            } else {
                self.session.scope(id)?.verify_sum()?;
            }
            write_scrubbed(self.session.scope(id)?, &mut |_, chunk| out.put(chunk))?;
            if let Some((image, part)) = tails.get(&id) {
                image.export(*part, &mut |bytes| out.put(bytes))?;
            }
        }
        out.finish()
    }

    /// The parts of the volumes among these objects.
    pub(super) fn tails(&mut self, objects: &[ObjectId]) -> Result<Tails> {
        let mut tails = BTreeMap::new();
        for &id in objects {
            self.release();
            if let Some(parts) = parts_of(self.session.scope(id)?)? {
                let image = Rc::new(self.volume_image(parts)?);
                tails.extend(Part::ALL.map(|part| (parts.id(part), (image.clone(), part))));
            }
        }
        Ok(tails)
    }
}

/// Streams an object with zeros for its free space, where deleted values may linger.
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
