//! Shapes: lists of keys, each stored once and shared by the records that have them.

use super::storage::{Part, Writer};
use super::table::{Key, Table};
use crate::Result;
use alloc::{borrow::ToOwned, vec::Vec};
use perdure_format::checksum::{self, key_hash};
use perdure_format::document::{Meaning, Word, root, shape};

/// Keys one after another, each behind a byte that gives its length.
#[derive(Clone, Copy)]
pub(super) struct KeyList<'a>(pub &'a [u8]);

impl<'a> Iterator for KeyList<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let length = usize::from(*self.0.split_off_first()?);
        self.0.split_off(..length)
    }
}

const REMEMBERED_SHAPES: usize = 256;

/// The shapes that were used last. Forget them whenever anything is released.
#[derive(Default)]
pub struct Shapes(Vec<(Vec<u8>, u64)>);

impl Shapes {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    /// The shape of these keys, each behind its length byte, with one more reference counted.
    #[inline]
    pub fn retain(&mut self, writer: &mut Writer<'_>, keys: &[u8]) -> Result<Option<u64>> {
        // One record alone, as most changes make, is not worth a table.
        let room = if self.0.is_empty() { 1 } else { REMEMBERED_SHAPES };
        self.0.resize(room, Default::default());
        let known = &mut self.0[checksum::of(keys, 0) as usize & (room - 1)];
        if known.0 != keys {
            let Some(shape) = writer.shape_for(KeyList(keys))? else { return Ok(None) };
            keys.clone_into(&mut known.0);
            known.1 = shape;
        }
        writer.retain_shape(known.1).map(|()| Some(known.1))
    }
}

impl Writer<'_> {
    /// The shape with these keys, made if need be. `None` if a key repeats, or in the rare case
    /// that another shape has the same hash.
    fn shape_for(&mut self, keys: KeyList<'_>) -> Result<Option<u64>> {
        let hash =
            Word::int((key_hash(keys.0, self.scope().seed()) >> 3) as i64).unwrap_or(Word::NULL);
        let mut shapes = self.editor.word(self.root + root::SHAPES)?;
        if shapes == 0 {
            shapes = self.new_table()?;
            self.editor.set(self.root + root::SHAPES, &shapes)?;
        }
        let (scope, table) = (self.scope(), Table::read(self.scope(), shapes)?);
        if let Some(number) = table.find(scope, Key::Inline(hash))? {
            let Meaning::Int(known @ 1..) = table.entries.word(scope, 2 * number + 1)?.meaning()
            else {
                return Err(scope.damaged("its table of shapes is broken"));
            };
            return Ok(self.has_keys(known as u64, keys)?.then_some(known as u64));
        }
        let mut sorted: Vec<_> = keys.collect();
        sorted.sort_unstable();
        if sorted.windows(2).any(|pair| pair[0] == pair[1]) {
            return Ok(None);
        }
        let words = keys.map(|key| self.text(key)).collect::<Result<Vec<_>>>()?;
        let offset = self.store_words(Part::Words, &[0, words.len() as u64, hash.0], &words)?;
        let entry = self.entry(shapes, Key::Inline(hash))?;
        self.editor.set(entry.value, &Word::int(offset as i64).unwrap_or(Word::NULL).0)?;
        Ok(Some(offset))
    }

    fn shape_keys(&self, shape: u64) -> Result<&[u64]> {
        self.scope().slice(shape + shape::KEYS, self.editor.word(shape + shape::COUNT)?)
    }

    fn has_keys(&self, shape: u64, mut keys: KeyList<'_>) -> Result<bool> {
        for stored in self.shape_keys(shape)? {
            match keys.next() {
                Some(key) if Key::text(key).is(self.scope(), Word(*stored))? => {}
                _ => return Ok(false),
            }
        }
        Ok(keys.next().is_none())
    }

    #[inline]
    fn retain_shape(&mut self, shape: u64) -> Result<()> {
        let references = self.editor.word(shape + shape::REFERENCES)?;
        self.editor.set(shape + shape::REFERENCES, &references.saturating_add(1))
    }

    pub(super) fn release_shape(&mut self, shape: u64) -> Result<()> {
        let references = self.editor.word(shape + shape::REFERENCES)?;
        if references > 1 {
            return self.editor.set(shape + shape::REFERENCES, &(references - 1));
        }
        let (keys, hash) =
            (self.shape_keys(shape)?.to_vec(), self.editor.word(shape + shape::HASH)?);
        self.free(Part::Words, shape, shape::KEYS + 8 * keys.len() as u64)?;
        let shapes = Table::read(self.scope(), self.editor.word(self.root + root::SHAPES)?)?;
        if let Some(number) = shapes.find(self.scope(), Key::Inline(Word(hash)))? {
            self.take_entry(shapes, number)?;
        }
        keys.into_iter().try_for_each(|key| self.release_scalar(Word(key)))
    }
}
