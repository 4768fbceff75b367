//! Slabs: small values of one type and size, packed with no header each.
//!
//! Taking or returning a slot changes one word of a bitmap. The slabs that have room are listed
//! by type and size.

use super::{Layout, extents::Placement};
use crate::{Editor, Result, Scope};
use perdure_format::heap::*;

type Bitmap = [u64; SLAB_BITMAP_WORDS as usize];

fn empty_bitmap(slot_bytes: u64) -> Bitmap {
    let slots = slots_per_slab(slot_bytes);
    core::array::from_fn(|index| empty_bitmap_word(slots, index as u64))
}

/// The slab that `offset` lies in, and the slot that starts there.
#[inline]
fn slot_at(offset: u64, slot_bytes: u64) -> Option<(u64, u64)> {
    let within = (offset % SLAB_BYTES).checked_sub(SLAB_SLOTS)?;
    let slot = u64::from(within as u32 / slot_bytes as u32);
    let is_start = slot * slot_bytes == within && SLAB_SLOTS + within + slot_bytes <= SLAB_BYTES;
    is_start.then_some((offset - offset % SLAB_BYTES, slot))
}

impl Scope<'_> {
    /// Each empty slab, after the head of its list.
    pub(crate) fn empty_slabs(self) -> Result<alloc::vec::Vec<(u64, u64)>> {
        let mut empty = alloc::vec::Vec::new();
        for of in (1..=self.type_count()?).map(|index| TypeIndex(index as u16)) {
            let lists = self.word(self.type_entry(of)? + TYPE_SLAB_LISTS)?;
            for slot_bytes in (8..=MAX_SLOT_BYTES).step_by(8).filter(|_| lists != 0) {
                let head = lists.saturating_add(slot_bytes - 8);
                let mut slab = self.word(head)?;
                for _ in 0..self.top()? / SLAB_BYTES {
                    if !self.is_slab(slab, of, slot_bytes) {
                        break;
                    }
                    if *self.get::<Bitmap>(slab + SLAB_BITMAP)? == empty_bitmap(slot_bytes) {
                        empty.push((head, slab));
                    }
                    slab = self.word(slab + NEXT)?;
                }
            }
        }
        Ok(empty)
    }

    #[inline]
    fn is_slab(self, slab: u64, of: TypeIndex, slot_bytes: u64) -> bool {
        let words = self.get::<[u64; 5]>(slab).ok().filter(|_| slab.is_multiple_of(SLAB_BYTES));
        words.is_some_and(|words| {
            let extent = Extent::decode(slab, [words[0], words[1]], self.seed());
            extent.is_some_and(|extent| {
                (extent.kind, extent.type_index) == (ExtentKind::Slab, of)
                    && extent.end() <= self.header(perdure_format::header::TOP)
            }) && words[SLAB_SLOT_BYTES as usize / 8] == slot_bytes
        })
    }

    #[inline]
    pub(super) fn is_slot_taken(self, offset: u64, of: TypeIndex, slot_bytes: u64) -> bool {
        slot_at(offset, slot_bytes).is_some_and(|(slab, slot)| {
            let word = self.word(slab.saturating_add(SLAB_BITMAP + slot / 64 * 8));
            self.is_slab(slab, of, slot_bytes)
                && word.is_ok_and(|word| word >> (slot % 64) & 1 != 0)
        })
    }
}

impl Editor<'_> {
    /// Where the list of slabs with room for this type and size starts.
    #[inline]
    fn slab_list(&mut self, of: TypeIndex, slot_bytes: u64) -> Result<u64> {
        let field = self.scope().type_entry(of)? + TYPE_SLAB_LISTS;
        let mut lists = self.word(field)?;
        if lists == 0 {
            lists = self.add_slab_lists(field)?;
        }
        let head = lists.saturating_add(slot_bytes - 8);
        self.scope().get::<u64>(head).map(|_| head)
    }

    #[cold]
    fn add_slab_lists(&mut self, field: u64) -> Result<u64> {
        let lists = self.allocate_zeroed(Layout::internal(SLAB_LISTS_BYTES))?;
        self.set(field, &lists).map(|()| lists)
    }

    #[inline]
    pub(super) fn take_slot(&mut self, of: TypeIndex, slot_bytes: u64) -> Result<u64> {
        let head = self.slab_list(of, slot_bytes)?;
        let slab = match self.word(head)? {
            0 => self.add_slab(head, of, slot_bytes)?,
            slab => slab,
        };
        let scope = self.scope();
        let broken = || scope.damaged(format_args!("offset {slab} is not a slab with room"));
        if !scope.is_slab(slab, of, slot_bytes) {
            return Err(broken());
        }
        let bitmap = scope.get::<Bitmap>(slab + SLAB_BITMAP)?;
        let index = bitmap.iter().position(|word| *word != u64::MAX).ok_or_else(broken)?;
        let word = bitmap[index] | (bitmap[index] + 1);
        let within = SLAB_SLOTS
            + (index as u64 * 64 + u64::from(bitmap[index].trailing_ones())) * slot_bytes;
        if within + slot_bytes > SLAB_BYTES {
            return Err(broken());
        }
        let is_full = word == u64::MAX && bitmap[index + 1..].iter().all(|word| *word == u64::MAX);
        self.set(slab + SLAB_BITMAP + index as u64 * 8, &word)?;
        if is_full {
            self.unlink(head, slab)?;
        }
        Ok(slab + within)
    }

    #[cold]
    fn add_slab(&mut self, head: u64, of: TypeIndex, slot_bytes: u64) -> Result<u64> {
        let placement =
            Placement { bytes: SLAB_BYTES, align: SLAB_BYTES, skew: 0, from: SLABS_FROM };
        let slab = self.place(placement, ExtentKind::Slab, of)?;
        self.init(slab + SLAB_SLOT_BYTES, &slot_bytes)?;
        self.init(slab + SLAB_BITMAP, &empty_bitmap(slot_bytes))?;
        self.link(head, slab).map(|()| slab)
    }

    /// Returns the empty slabs that were kept for being the last with room.
    pub(crate) fn return_empty_slabs(&mut self) -> Result<()> {
        for (head, slab) in self.scope().empty_slabs()? {
            self.scope().session.note_free();
            self.unlink(head, slab)?;
            self.return_extent(slab)?;
        }
        Ok(())
    }

    /// Returns a slot that is known to be taken.
    pub(super) fn return_slot(
        &mut self,
        offset: u64,
        of: TypeIndex,
        slot_bytes: u64,
    ) -> Result<()> {
        let head = self.slab_list(of, slot_bytes)?;
        let (slab, slot) =
            slot_at(offset, slot_bytes).ok_or_else(|| self.scope().outside(offset))?;
        let mut bitmap = *self.scope().get::<Bitmap>(slab + SLAB_BITMAP)?;
        let (was_full, index) = (bitmap.iter().all(|word| *word == u64::MAX), slot / 64);
        bitmap[index as usize] &= !(1 << (slot % 64));
        self.set(slab + SLAB_BITMAP + index * 8, &bitmap[index as usize])?;
        if was_full {
            return self.link(head, slab);
        }
        // The last slab with room stays, or a value that comes and goes would make one each time.
        let is_last = *self.scope().get::<[u64; 2]>(slab + NEXT)? == [0, 0];
        if !is_last && bitmap == empty_bitmap(slot_bytes) {
            self.unlink(head, slab)?;
            self.return_extent(slab)?;
        }
        Ok(())
    }
}
