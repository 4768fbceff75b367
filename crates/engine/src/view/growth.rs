//! An object's size: growing its file and its mapping, and fixing a draft's at the end.

use super::Editor;
use super::object::{Access, Backing, Window};
use crate::platform::Sharing;
use crate::{Error, ErrorKind, Result};
use alloc::{format, vec};
use core::ops::Range;
use perdure_format::MAX_OBJECT_BYTES;
use perdure_format::header::{self, SIZE_STEP};

const LARGEST_PAGE_BYTES: u64 = 64 << 10;

impl Editor<'_> {
    /// Makes the object at least `end` bytes long.
    #[inline]
    pub(crate) fn reserve(&mut self, end: u64) -> Result<()> {
        if end <= self.object.window.get().limit as u64 {
            return Ok(());
        }
        self.grow(end).map_err(|error| self.session.doom(error))
    }

    #[cold]
    fn grow(&mut self, end: u64) -> Result<()> {
        let id = self.id();
        if end > MAX_OBJECT_BYTES {
            let message = format!("object {id:?} would pass 1 TiB: spread the data over several");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        let size = self.object.window.get().limit as u64;
        let least = end.next_multiple_of(SIZE_STEP);
        let step = size.min((size / 8).max(32 << 20)).next_multiple_of(SIZE_STEP);
        let roomy = (size + step).clamp(least, self.most_bytes(least)?);
        let is_durable = self.object.access.get() != Access::Draft && !id.is_volatile();
        let left_over = size..self.session.with_file(id, |file| file.length())?;
        let size = self.session.with_file(id, |file| {
            // A refusal can cost as much as filling all that is free, so there must be few.
            let mut size = roomy;
            while let Err(error) = file.reserve_to_fill(size) {
                if error.kind() != ErrorKind::NoSpace || size == least {
                    return Err(error);
                }
                size = least + (size - least) / 2 / SIZE_STEP * SIZE_STEP;
            }
            // No log may speak of bytes that a crash could take off the file's end.
            if is_durable { file.sync().map(|()| size) } else { Ok(size) }
        })?;
        if let Backing::Mapped(mapping, _) = &mut *self.object.backing.borrow_mut() {
            self.session.view.forget_translations();
            if mapping.length() < size as usize {
                let grown = mapping.resize(size as usize);
                grown.map_err(|error| error.context(format_args!("cannot grow object {id:?}")))?;
            }
            self.object.window.set(Window { base: mapping.base(), limit: size as usize });
        }
        self.refresh_last_page(left_over.start..size)?;
        // An object that shrank may not have had its file cut, and what lies there counts again.
        self.adjust_sum(left_over.start..left_over.end.min(size), u64::wrapping_add)?;
        self.set_any(header::RESERVED, size)
    }

    /// Where pages are larger than [`SIZE_STEP`], the old last one reaches into what was `added`. If
    /// it is private, it may still show a tail that has since been cut off the file.
    fn refresh_last_page(&mut self, added: Range<u64>) -> Result<()> {
        let end = added.end.min(added.start.next_multiple_of(LARGEST_PAGE_BYTES));
        if self.object.sharing.get() != Sharing::Private || end == added.start {
            return Ok(());
        }
        let mut stored = vec![0; (end - added.start) as usize];
        self.session.with_file(self.id(), |file| file.read_at(added.start, &mut stored))?;
        let shown = self.undeclared(added.start, end - added.start)?;
        let steps = shown.chunks_mut(SIZE_STEP as usize).zip(stored.chunks(SIZE_STEP as usize));
        // A store to any other page would make it private, with nothing to keep track of that.
        steps
            .filter(|(shown, stored)| shown != stored)
            .for_each(|(shown, stored)| shown.copy_from_slice(stored));
        Ok(())
    }

    /// How far the object can grow, which must be to `least_bytes` or more.
    fn most_bytes(&self, least_bytes: u64) -> Result<u64> {
        let anchor = &self.session.view.anchor;
        match &*self.object.backing.borrow() {
            Backing::Mapped(mapping, _) if anchor.is_set() => {
                let mapped_bytes = mapping.length() as u64 / SIZE_STEP * SIZE_STEP;
                if mapped_bytes < least_bytes {
                    return Err(anchor.outgrown(self.object, least_bytes, mapped_bytes));
                }
                Ok(mapped_bytes)
            }
            _ => Ok(MAX_OBJECT_BYTES),
        }
    }

    /// Gives a draft its final size and its content sum, and says what that size is.
    pub(crate) fn seal_draft(&mut self) -> Result<u64> {
        let limit = self.object.window.get().limit as u64;
        let size = self.object.header(header::TOP).min(limit).next_multiple_of(SIZE_STEP);
        self.set_any(header::RESERVED, size)?;
        let sum = perdure_format::checksum::content_sum(0, self.scope().bytes(0, size)?);
        self.set_any(header::SUM, sum)?;
        Ok(size)
    }
}
