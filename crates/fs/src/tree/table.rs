//! Hash tables: a trie of nodes that each take four bits of the hash, with buckets as its leaves.
//!
//! A full bucket bursts into a node, and what is empty is freed. So a table never rehashes, no
//! change touches more than a few lines, and changes to different buckets do not meet.

use crate::raw::{Area, Tx};
use crate::records::{BRANCH, Bucket, Children, Slot};
use crate::{Errno, Result};
use bytemuck::Zeroable;
use smallvec::SmallVec;

pub(crate) const MAX_DEPTH: u32 = 8;

pub(crate) type Slots = SmallVec<[Slot; 48]>;

#[inline]
pub(crate) fn digit(hash: u32, depth: u32) -> Result<usize> {
    if depth < MAX_DEPTH { Ok((hash >> (28 - 4 * depth)) as usize & 15) } else { Err(Errno::IO) }
}

impl Tx<'_> {
    /// The bucket in which a hash belongs.
    #[inline(always)]
    pub fn bucket(&mut self, mut table: u32, hash: u32) -> Result<Bucket> {
        let mut depth = 0;
        while table & BRANCH != 0 {
            table = self.child(table & !BRANCH, digit(hash, depth)?)?;
            depth += 1;
        }
        if table == 0 { Ok(Bucket::zeroed()) } else { self.get(table) }
    }

    /// Gives the table's new root.
    #[inline]
    pub fn insert(&mut self, table: u32, slot: Slot, may_borrow: bool) -> Result<u32> {
        self.insert_at(table, 0, slot, may_borrow)
    }

    fn insert_at(&mut self, table: u32, depth: u32, slot: Slot, may_borrow: bool) -> Result<u32> {
        if table & BRANCH != 0 {
            let (line, digit) = (table & !BRANCH, digit(slot.hash, depth)?);
            let old = self.child(line, digit)?;
            let new = self.insert_at(old, depth + 1, slot, may_borrow)?;
            if new != old {
                self.edit::<Children>(line)?[digit] = new;
            }
            return Ok(table);
        }
        if table == 0 {
            let line =
                if may_borrow { self.allocate_or_borrow() } else { self.allocate(Area::Lines) }?;
            let mut bucket = Bucket::zeroed();
            bucket[0] = slot;
            return self.put(line, bucket).map(|()| line);
        }
        let bucket = self.edit::<Bucket>(table)?;
        if let Some(free) = bucket.iter_mut().find(|slot| slot.line == 0) {
            *free = slot;
            return Ok(table);
        }
        if depth == MAX_DEPTH {
            return Err(Errno::NOSPC);
        }
        let full = core::mem::replace(bucket, Bucket::zeroed());
        let mut all = full.into_iter().chain([slot]);
        all.try_fold(table | BRANCH, |node, slot| self.insert_at(node, depth, slot, may_borrow))
    }

    /// Gives the table's new root.
    #[inline]
    pub fn remove(&mut self, table: u32, slot: Slot) -> Result<u32> {
        self.remove_at(table, 0, slot)
    }

    fn remove_at(&mut self, table: u32, depth: u32, slot: Slot) -> Result<u32> {
        let line = table & !BRANCH;
        if line == 0 {
            return Err(Errno::IO);
        }
        let mut rest: Children;
        if table & BRANCH != 0 {
            let digit = digit(slot.hash, depth)?;
            let old = self.child(line, digit)?;
            let new = self.remove_at(old, depth + 1, slot)?;
            if new == old {
                return Ok(table);
            }
            rest = self.get(line)?;
            rest[digit] = new;
        } else {
            rest = self.get(line)?;
            let bucket: &mut Bucket = bytemuck::cast_mut(&mut rest);
            *bucket.iter_mut().find(|it| **it == slot).ok_or(Errno::IO)? = Slot::zeroed();
        }
        if rest == [0; 16] {
            return self.free(Area::Lines, line).map(|()| 0);
        }
        self.put(line, rest).map(|()| table)
    }

    /// The first slots whose keys are at least `from`, in order: `wanted` or more, or else all.
    pub fn scan(&mut self, table: u32, from: u64, wanted: usize) -> Result<Slots> {
        let mut slots = Slots::new();
        self.scan_at(table, 0, from, wanted, &mut slots).map(|()| slots)
    }

    fn scan_at(
        &mut self,
        table: u32,
        depth: u32,
        from: u64,
        wanted: usize,
        out: &mut Slots,
    ) -> Result<()> {
        if table & BRANCH != 0 {
            let first = digit((from >> 31) as u32, depth)?;
            let children: Children = self.get(table & !BRANCH)?;
            for (at, &child) in children.iter().enumerate().skip(first) {
                if out.len() < wanted {
                    self.scan_at(
                        child,
                        depth + 1,
                        if at == first { from } else { 0 },
                        wanted,
                        out,
                    )?;
                }
            }
        } else if table != 0 {
            let mut bucket: Bucket = self.get(table)?;
            bucket.sort_unstable_by_key(|slot| slot.key());
            out.extend(bucket.into_iter().filter(|slot| slot.line != 0 && slot.key() >= from));
        }
        Ok(())
    }
}
