//! Drafts that start as the bytes of another object. They keep its seed, so that the tags in the
//! heap and the hashes hold, and get a new identity.
//!
//! A finished copy is *sealed*: its size and content sum are final, so the commit need not read it.
//! It counts as only read, which sends any later change through [`Session::edit_draft`].

use super::Session;
use crate::platform::{File, Medium, Open};
use crate::ranges::in_chunks;
use crate::view::{Access, Object};
use crate::{Editor, Error, Foreign, Result, Scope};
use alloc::vec::Vec;
use perdure_format::checksum::content_sum;
use perdure_format::fot::{BUCKET_BYTES, ENTRY_BYTES, Entry};
use perdure_format::header::{self, HEAP_START, Identity, SIZE_STEP, Tie};
use perdure_format::{MAX_OBJECT_BYTES, ObjectId, word_at};

/// Who a copy will be. Copies are never volatile.
#[derive(Clone, Copy)]
pub struct NewObject {
    pub id: ObjectId,
    owner: Option<ObjectId>,
}

impl NewObject {
    /// For an object that has its ID already, from a copy of this store.
    pub fn keeping(id: ObjectId) -> Self {
        Self { id, owner: None }
    }

    /// Ties it to an object whose table will list it. Its ID must have been drawn for that.
    pub fn tied_to(self, owner: ObjectId) -> Self {
        Self { owner: Some(owner), ..self }
    }

    /// The header up to the content sum.
    fn start(self, seed: u64) -> [u8; header::SUM as usize] {
        let tie = self.owner.map_or(Tie::None, Tie::Object);
        let whole = Identity { id: self.id, seed, tie }.empty_header(header::UNBORN);
        core::array::from_fn(|at| whole[at])
    }
}

impl Session {
    /// Draws an ID for [`copy`](Self::copy) or [`receive`](Self::receive).
    pub fn new_object(&self, is_tied: bool) -> Result<NewObject> {
        self.draw_id(false, is_tied).map(|id| NewObject { id, owner: None })
    }

    /// The objects that the transaction has made.
    pub fn drafts(&self) -> Vec<ObjectId> {
        self.drafts.iter().copied().collect()
    }

    /// Makes a copy of `source` with these table entries replaced. It is as damaged as its source:
    /// the content sum is carried over, and corrected for the words that differ. The new entries
    /// hold IDs, since a late name would take room in the heap.
    pub fn copy(
        &mut self,
        source: ObjectId,
        new: NewObject,
        entries: &[(u64, Foreign<'_>)],
    ) -> Result<()> {
        assert!(!entries.iter().any(|(_, entry)| matches!(entry, Foreign::Late(_))));
        let file = self.start_file(new.id)?;
        self.fill_copy(source, new, entries, &*file).map_err(|error| self.doom(error))
    }

    fn fill_copy(
        &mut self,
        source: ObjectId,
        new: NewObject,
        entries: &[(u64, Foreign<'_>)],
        file: &dyn File,
    ) -> Result<()> {
        let scope = self.scope(source)?;
        let (size, access) = (scope.size(), scope.object.access.get());
        if self.store.medium == Medium::Disk {
            self.drain_log()?;
        }
        let open = || self.open_file(source, Open::Read);
        if scope.source().is_some() {
            in_chunks(size, |at, chunk| {
                scope.copy_out(at, chunk).and_then(|()| file.write_at(at, chunk))
            })?;
        } else if access == Access::Read {
            file.copy_from(&*open()?, size)?;
        } else {
            if access == Access::Written && self.store.medium == Medium::Disk {
                verify_file(source, &*open()?)?;
            }
            in_chunks(size, |at, chunk| file.write_at(at, scope.bytes(at, chunk.len() as u64)?))?;
        }
        file.write_at(0, &new.start(scope.seed())[..header::SUM_STATE as usize])?;
        let unchanged_sum = scope.header(header::SUM).wrapping_sub(sum_of_tables(scope)?);
        let mut editor = self.edit(new.id)?;
        editor.redirect(entries)?;
        // What this transaction has changed has no sum yet.
        let is_summed = access == Access::Read;
        let sum = unchanged_sum.wrapping_add(sum_of_tables(editor.scope())?);
        self.seal(new.id, is_summed.then_some(sum))
    }

    /// Makes a draft of the `size` bytes that `read` gives, which were the object `old`. Only its
    /// header is verified, and its table still holds the sender's IDs.
    pub fn receive(
        &mut self,
        old: ObjectId,
        new: NewObject,
        size: u64,
        mut read: impl FnMut(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        if !(SIZE_STEP..=MAX_OBJECT_BYTES).contains(&size) || !size.is_multiple_of(SIZE_STEP) {
            return Err(Error::damaged(old, format_args!("no object has {size} bytes")));
        }
        let file = self.start_file(new.id)?;
        let received = in_chunks(size, |at, chunk| {
            read(chunk)?;
            if at == 0 {
                let identity = Identity::decode(chunk)
                    .map_err(|refusal| Error::refused(format_args!("object {old:?}"), refusal))?;
                if identity.id != old || word_at(chunk, header::RESERVED as usize) != Some(size) {
                    return Err(Error::damaged(old, "its header gives another ID or size"));
                }
                chunk[..header::SUM as usize].copy_from_slice(&new.start(identity.seed));
            }
            file.write_at(at, chunk)
        });
        received.map_err(|error| self.doom(error))
    }

    /// Gives a draft its content sum, which is worked out unless it is known, and keeps its size.
    pub fn seal(&mut self, id: ObjectId, known_sum: Option<u64>) -> Result<()> {
        assert!(self.drafts.contains(&id));
        let mut editor = self.edit(id)?;
        let scope = editor.scope();
        let sum = match known_sum {
            Some(sum) => sum,
            None => content_sum(0, scope.bytes(0, scope.size())?),
        };
        editor.set_any(header::SUM, sum)?;
        show_as_read(editor.scope().object);
        self.sealed.get_mut().insert(id);
        Ok(())
    }

    pub(super) fn read_draft(&self, id: ObjectId) -> Result<&Object> {
        let object = self.load_draft(id)?;
        if self.sealed.borrow().contains(&id) {
            show_as_read(object);
        }
        Ok(object)
    }

    /// A change voids the seal. The commit then sums the draft afresh, which would hide damage.
    pub(super) fn edit_draft(&self, id: ObjectId) -> Result<&Object> {
        if !self.sealed.borrow().contains(&id) {
            return self.load_draft(id);
        }
        let scope = self.scope(id)?;
        scope.verify_sum().map_err(|error| error.context("the original of a copy is damaged"))?;
        self.sealed.borrow_mut().remove(&id);
        scope.object.access.set(Access::Draft);
        Ok(scope.object)
    }

    /// Makes a draft ready to be published, and says what its size is.
    pub(super) fn finish_draft(&mut self, id: ObjectId) -> Result<u64> {
        if !self.sealed.get_mut().contains(&id) {
            return self.edit(id)?.seal_draft();
        }
        self.release_if_crowded();
        Ok(self.scope(id)?.size())
    }
}

/// The mapping writes through to the file, so no later transaction may get it.
fn show_as_read(draft: &Object) {
    draft.access.set(Access::Read);
    draft.is_reusable.set(false);
}

/// What the header and the foreign object table add to the content sum.
fn sum_of_tables(scope: Scope<'_>) -> Result<u64> {
    let table = scope.header(header::FOT);
    let bytes = scope.header(header::FOT_CAPACITY).saturating_mul(ENTRY_BYTES + BUCKET_BYTES);
    if bytes != 0 && (table < HEAP_START || !(table | bytes).is_multiple_of(8)) {
        return Err(scope.damaged("its foreign object table is misplaced"));
    }
    let in_header = content_sum(0, scope.bytes(0, HEAP_START)?);
    Ok(in_header.wrapping_add(content_sum(table, scope.bytes(table, bytes)?)))
}

/// Verifies the content sum of an object as it was before this transaction changed it.
fn verify_file(id: ObjectId, file: &dyn File) -> Result<()> {
    let mut start = [0; HEAP_START as usize];
    file.read_at(0, &mut start)?;
    let word = |at: u64| word_at(&start, at as usize).unwrap_or(0);
    let mut sum = 0u64;
    in_chunks(word(header::RESERVED), |at, chunk| {
        let count = file.read_at(at, chunk)?;
        sum = sum.wrapping_add(content_sum(at, &chunk[..count]));
        Ok(())
    })?;
    if sum == word(header::SUM) || word(header::SUM_STATE) == header::SUM_DROPPED {
        return Ok(());
    }
    Err(Error::damaged(id, "its contents fail their checksum"))
}

impl Editor<'_> {
    /// Makes it what a copy of it has become elsewhere, whose heap ends at `top`. Only what differs
    /// is logged. Its size and its content sum remain its own.
    pub fn become_like(
        &mut self,
        top: u64,
        read: impl Fn(u64, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        const PIECE_BYTES: usize = 256;
        self.reserve(top)?;
        let first = header::TOP;
        in_chunks(top.saturating_sub(first), |at, chunk| {
            read(first + at, chunk)?;
            for (at, new) in (first + at..).step_by(PIECE_BYTES).zip(chunk.chunks(PIECE_BYTES)) {
                if self.scope().bytes(at, new.len() as u64)? != new {
                    self.put_back(at, new)?;
                }
            }
            Ok(())
        })?;
        self.scope().session().view.forget_translations();
        self.set_sweep_token(0)
    }

    /// Gives the table entries with these indexes new targets.
    pub fn redirect(&mut self, entries: &[(u64, Foreign<'_>)]) -> Result<()> {
        for &(index, foreign) in entries {
            self.scope().foreign(index)?;
            let target = self.target_for(foreign)?;
            let scope = self.scope();
            let at = scope.header(header::FOT) + (index - 1) * ENTRY_BYTES;
            let old = Entry::decode(scope.bytes(at, ENTRY_BYTES)?);
            let old = old.ok_or_else(|| scope.damaged("its foreign object table is misplaced"))?;
            self.set(at, &Entry { target, ..old }.encode())?;
        }
        if entries.is_empty() { Ok(()) } else { self.rechain() }
    }
}
