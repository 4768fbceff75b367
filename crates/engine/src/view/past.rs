//! An object in a snapshot, or a lazy one: memory of the session's own, filled in chunk by chunk as
//! it is read.
//!
//! Its window shows only the first chunk, so every other access takes the slow path, here.

use super::Scope;
use super::object::{Object, Window};
use crate::snapshot::CHUNK_BYTES;
use crate::{Result, Source};
use alloc::{boxed::Box, vec, vec::Vec};
use core::cell::RefCell;

/// Chunks are read this many at a time, since a read costs more than the bytes do.
const BATCH_CHUNKS: u64 = 4;

/// A set of an object's chunks.
#[derive(Default)]
pub(crate) struct Chunks(Vec<u64>);

impl Chunks {
    #[inline]
    fn contains(&self, chunk: u64) -> bool {
        self.0.get((chunk / 64) as usize).is_some_and(|word| word >> (chunk % 64) & 1 != 0)
    }

    /// Says whether the chunk is new.
    #[inline]
    pub fn insert(&mut self, chunk: u64) -> bool {
        let is_new = !self.contains(chunk);
        if is_new {
            self.0.resize(self.0.len().max((chunk / 64) as usize + 1), 0);
            self.0[(chunk / 64) as usize] |= 1 << (chunk % 64);
        }
        is_new
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

pub(super) struct Past {
    /// All of the object's memory.
    pub whole: Window,
    /// A chunk that is here never changes again.
    filled: RefCell<Chunks>,
    /// Of a lazy object.
    source: Option<Box<dyn Source>>,
}

impl Object {
    /// For an object in anonymous memory whose first chunk is filled.
    pub fn into_past(mut self, source: Option<Box<dyn Source>>) -> Self {
        let whole = self.window.get();
        self.window.set(Window { limit: CHUNK_BYTES as usize, ..whole });
        self.past = Some(Past { whole, filled: RefCell::new(Chunks(vec![1])), source });
        self.is_reusable.set(false);
        self
    }

    #[inline]
    pub fn is_past(&self) -> bool {
        self.past.is_some()
    }
}

impl<'t> Scope<'t> {
    pub(crate) fn source(self) -> Option<&'t dyn Source> {
        self.object.past.as_ref()?.source.as_deref()
    }

    fn read_chunks(self, first: u64, out: &mut [u8]) -> Result<()> {
        match self.source() {
            Some(source) => source.read(first * CHUNK_BYTES, out),
            None => self.session.read_past(self.id(), first, out),
        }
    }

    /// Bytes that reach past the window.
    #[cold]
    pub(super) fn beyond_window(self, offset: u64, length: u64) -> Result<&'t [u8]> {
        let past = self.object.past.as_ref();
        let found = past.and_then(|past| Some((past, past.whole.locate(offset, length as usize)?)));
        let Some((Past { whole, filled, .. }, start)) = found else {
            return Err(self.outside(offset));
        };
        let (mut chunk, end) = (offset / CHUNK_BYTES, (offset + length).div_ceil(CHUNK_BYTES));
        let filled = &mut *filled.borrow_mut();
        while chunk < end {
            let ahead = end.next_multiple_of(BATCH_CHUNKS).min(whole.limit as u64 / CHUNK_BYTES);
            let count = (chunk..ahead).take_while(|chunk| !filled.contains(*chunk)).count() as u64;
            if count != 0 {
                let (at, bytes) = ((chunk * CHUNK_BYTES) as usize, (count * CHUNK_BYTES) as usize);
                // SAFETY: the chunks are in writable memory, and no reference reaches unfilled ones.
                let out =
                    unsafe { core::slice::from_raw_parts_mut(whole.base.as_ptr().add(at), bytes) };
                self.read_chunks(chunk, out)?;
                (chunk..chunk + count).for_each(|chunk| _ = filled.insert(chunk));
                self.session.copied_bytes.set(self.session.copied_bytes.get() + bytes as u64);
            }
            chunk += count.max(1);
        }
        // SAFETY: the range is filled, and stays as it is while the object is touched.
        Ok(unsafe { core::slice::from_raw_parts(start.as_ptr(), length as usize) })
    }

    /// Copies bytes out. In a snapshot, whole chunks are not kept, so streaming takes no memory.
    pub fn copy_out(self, offset: u64, out: &mut [u8]) -> Result<()> {
        let length = out.len() as u64;
        let is_whole = (offset | length).is_multiple_of(CHUNK_BYTES)
            && offset.saturating_add(length) <= self.size();
        if self.object.past.is_some() && is_whole {
            return self.read_chunks(offset / CHUNK_BYTES, out);
        }
        self.bytes(offset, length).map(|bytes| out.copy_from_slice(bytes))
    }
}
