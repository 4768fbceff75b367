//! What a log says that objects should hold, with each byte said once.
//!
//! Recovery therefore writes only final values, and may run beside readers of objects that
//! already hold them.

use crate::Result;
use crate::error::if_found;
use crate::platform::{File, Open, Platform};
use alloc::{collections::BTreeMap, vec::Vec};
use perdure_format::log::{self, Patch};
use perdure_format::{ObjectId, files};

/// From this many objects on, one sync of the file system beats one sync each.
pub(crate) const MANY_OBJECTS: usize = 64;

const SPAN_BYTES: u64 = 256 << 10;

#[derive(Default)]
pub(crate) struct Patches(BTreeMap<ObjectId, BTreeMap<u64, Vec<u8>>>);

impl Patches {
    /// The earliest before-image of a byte wins.
    pub fn add_undo(&mut self, log: &[u8]) {
        self.add_earliest(log::records(log).flat_map(log::patches));
    }

    pub fn add_earliest<'a>(&mut self, in_order: impl Iterator<Item = Patch<'a>>) {
        in_order.for_each(|patch| self.fill_gaps(patch));
    }

    /// The latest after-image of a byte wins.
    pub fn add_redo(&mut self, log: &[u8]) {
        self.add_latest(log::records(log).flat_map(log::patches));
    }

    pub fn latest<'a>(in_order: impl Iterator<Item = Patch<'a>>) -> Self {
        let mut patches = Self::default();
        patches.add_latest(in_order);
        patches
    }

    fn add_latest<'a>(&mut self, in_order: impl Iterator<Item = Patch<'a>>) {
        in_order.collect::<Vec<_>>().into_iter().rev().for_each(|patch| self.fill_gaps(patch));
    }

    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        self.0.keys().copied()
    }

    /// Adds the parts of `patch` that nothing covers yet.
    fn fill_gaps(&mut self, Patch { id, offset, bytes }: Patch<'_>) {
        let known = self.0.entry(id).or_default();
        let end = offset + bytes.len() as u64;
        let before = known.range(..=offset).next_back();
        let mut at = before.map_or(offset, |(start, run)| offset.max(start + run.len() as u64));
        while at < end {
            let next = known.range(at..end).next();
            let (gap_end, resume) =
                next.map_or((end, end), |(&at, run)| (at, at + run.len() as u64));
            if at < gap_end {
                known.insert(at, bytes[(at - offset) as usize..(gap_end - offset) as usize].into());
            }
            at = resume;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn touches(&self, id: ObjectId) -> bool {
        self.0.contains_key(&id)
    }

    /// The runs that lie within the first `length` bytes of an object. Its file grows durably
    /// before anything is logged, so others belong to one that was cut short from outside.
    fn runs(&self, id: ObjectId, length: u64) -> impl Iterator<Item = (u64, &[u8])> {
        let runs = self.0.get(&id).into_iter().flatten();
        runs.map(|(at, run)| (*at, &run[..]))
            .filter(move |(at, run)| at + run.len() as u64 <= length)
    }

    pub fn overlay(&self, id: ObjectId, object: &mut [u8]) {
        for (at, run) in self.runs(id, object.len() as u64) {
            object[at as usize..][..run.len()].copy_from_slice(run);
        }
    }

    /// Writes an object's runs, while nobody else changes its file. Neighbours go in one
    /// write with what lies between them, since a call costs more than a page does.
    pub fn write(&self, id: ObjectId, file: &dyn File) -> Result<()> {
        let runs: Vec<_> = self.runs(id, file.length()?).collect();
        let end_of = |(at, run): &(u64, &[u8])| at + run.len() as u64;
        let is_near = |one: &(u64, &[u8]), next: &(u64, &[u8])| {
            next.0 - end_of(one) < 4096 && one.0 / SPAN_BYTES == end_of(next) / SPAN_BYTES
        };
        let mut span = Vec::new();
        runs.chunk_by(is_near).try_for_each(|group| match group {
            [(start, _), .., last] => {
                span.resize((end_of(last) - start) as usize, 0);
                file.read_at(*start, &mut span)?;
                for (at, run) in group {
                    span[(at - start) as usize..][..run.len()].copy_from_slice(run);
                }
                file.write_at(*start, &span)
            }
            _ => group.iter().try_for_each(|(at, run)| file.write_at(*at, run)),
        })
    }

    /// Writes every run to its object, durably. Bytes that are already right are written too: a
    /// failed sync may have left them in the cache alone.
    pub fn apply(&self, platform: &dyn Platform) -> Result<()> {
        let (mut any_removed, many) = (false, self.0.len() >= MANY_OBJECTS);
        for &id in self.0.keys() {
            let Some(file) = if_found(platform.open(&files::object(id), Open::Write))? else {
                any_removed |= !id.is_volatile();
                continue;
            };
            self.write(id, &*file)?;
            if !many && !id.is_volatile() {
                file.sync()?;
            }
        }
        if many {
            platform.sync_all_files()?;
        }
        // Only the log may yet say that an object was deleted, so its file must not come back.
        if any_removed {
            platform.sync_directory(files::OBJECTS)?;
        }
        Ok(())
    }
}
