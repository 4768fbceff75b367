//! Giving an object's free tail back to the file system, in two transactions.
//!
//! The first lowers the size in the header. From then on no session trusts a longer mapping, and
//! looks only at its header. The second cuts the file. Should it never come, the object takes the
//! old bytes back when it grows, and counts them into its content sum.

use super::Session;
use crate::platform::Medium;
use crate::{Editor, Layout, Result, Scope};
use core::ops::Range;
use perdure_format::checksum::content_sum;
use perdure_format::header::{FROZEN, RESERVED, SIZE_STEP, SUM, TOP};
use perdure_format::heap::{SLAB_LISTS_BYTES, TYPE_SLAB_LISTS, TypeIndex};
use perdure_format::{ObjectId, files};

const LEAST_GAIN_BYTES: u64 = 64 << 10;

impl Scope<'_> {
    fn needed_bytes(self) -> u64 {
        self.header(TOP).min(self.header(RESERVED)).next_multiple_of(SIZE_STEP).max(SIZE_STEP)
    }

    /// Whether shrinking may pay, in an object that uses `used_bytes`. Growth alone leaves at
    /// most half of a file spare.
    pub fn is_oversized(self, used_bytes: u64) -> Result<bool> {
        let file_bytes = self.session.store.file_bytes(&files::object(self.id()))?;
        let spare_bytes = file_bytes - self.needed_bytes().min(file_bytes);
        Ok(self.header(FROZEN) == 0
            && file_bytes / 2 > used_bytes + LEAST_GAIN_BYTES
            && (spare_bytes >= LEAST_GAIN_BYTES || !self.empty_slabs()?.is_empty()))
    }
}

impl Editor<'_> {
    /// Adds bytes to the content sum, or takes them out. Only on disk does a change keep the sum.
    pub(crate) fn adjust_sum(&mut self, range: Range<u64>, by: fn(u64, u64) -> u64) -> Result<()> {
        const PIECE_BYTES: u64 = 1 << 20;
        let scope = self.scope();
        if range.is_empty() || scope.session.store.medium != Medium::Disk {
            return Ok(());
        }
        let mut sum = scope.header(SUM);
        for at in range.clone().step_by(PIECE_BYTES as usize) {
            sum = by(sum, content_sum(at, scope.bytes(at, PIECE_BYTES.min(range.end - at))?));
        }
        self.set_any(SUM, sum)
    }

    /// Clears the heap's own things out of the tail: empty slabs, and the heads of slab lists.
    pub fn tidy(&mut self) -> Result<()> {
        self.return_empty_slabs()?;
        let layout = Layout::internal(SLAB_LISTS_BYTES);
        for of in 1..=self.scope().type_count()? {
            let field = self.scope().type_entry(TypeIndex(of as u16))? + TYPE_SLAB_LISTS;
            let old @ 1.. = self.word(field)? else { continue };
            let new = self.allocate(layout)?;
            self.copy_to_new(old, new, SLAB_LISTS_BYTES)?;
            self.set(field, &old.min(new))?;
            self.free(old.max(new), layout)?;
        }
        Ok(())
    }
}

impl Session {
    /// Lowers an object's size to what its heap needs. The transaction may change nothing else.
    pub fn lower_size(&mut self, id: ObjectId) -> Result<()> {
        let mut editor = self.edit(id)?;
        let (needed, size) = (editor.scope().needed_bytes(), editor.scope().header(RESERVED));
        if size - needed < LEAST_GAIN_BYTES || editor.scope().session.is_pinned() {
            return Ok(());
        }
        editor.adjust_sum(needed..size, u64::wrapping_sub)?;
        editor.set_any(RESERVED, needed)
    }

    /// Cuts an object's file to its size, and says by how much. The transaction may do no more.
    pub fn cut_file(&mut self, id: ObjectId) -> Result<u64> {
        self.try_lock(id)?;
        let size = self.scope(id)?.header(RESERVED);
        let spare_bytes = self.with_file(id, |file| file.length())?.saturating_sub(size);
        // A snapshot from before the size was lowered would read past the cut.
        if spare_bytes == 0 || self.scope(id)?.header(FROZEN) != 0 || self.is_pinned() {
            return Ok(0);
        }
        if self.store.medium == Medium::Disk {
            // The new size must be durable, and no record may write the old tail again later.
            self.empty_log()?;
        }
        self.with_file(id, |file| file.truncate(size)).map(|()| spare_bytes)
    }
}
