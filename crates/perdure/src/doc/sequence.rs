//! Sequences: the growable rows of words behind long lists and tables.

use super::storage::{Part, Writer};
use crate::Result;
use perdure_engine::Scope;
use perdure_format::document::Word;
use perdure_format::document::sequence::{CHUNK_WORDS, FLAT_WORDS, LENGTH};

/// A sequence's header as it was read. It is no longer than its object has room for.
#[derive(Clone, Copy)]
pub struct Sequence {
    /// Where the header lies.
    pub at: u64,
    pub data: u64,
    pub length: u64,
    pub capacity: u64,
}

impl Sequence {
    #[inline]
    pub fn read(scope: Scope<'_>, at: u64) -> Result<Self> {
        let [data, length, capacity] = *scope.get(at)?;
        let object_bytes = scope.size();
        if length > capacity || capacity > object_bytes / 8 || data > object_bytes {
            return Err(scope.damaged(format_args!("the list or map at offset {at} is too long")));
        }
        Ok(Self { at, data, length, capacity })
    }

    /// The offset of the word at `index`.
    #[inline]
    pub(crate) fn word_offset(self, scope: Scope<'_>, index: u64) -> Result<u64> {
        if self.capacity <= FLAT_WORDS {
            return Ok(self.data + 8 * index);
        }
        let chunk = scope.word(self.data + 8 * (index / CHUNK_WORDS))?;
        Ok(chunk.min(scope.size()) + 8 * (index % CHUNK_WORDS))
    }

    #[inline]
    pub fn word(self, scope: Scope<'_>, index: u64) -> Result<Word> {
        scope.word(self.word_offset(scope, index)?).map(Word)
    }

    /// How many words lie side by side from `index` on.
    fn run_from(self, index: u64) -> u64 {
        if self.capacity <= FLAT_WORDS {
            self.capacity - index
        } else {
            CHUNK_WORDS - index % CHUNK_WORDS
        }
    }

    /// How many words lie side by side before `end`.
    fn run_to(self, end: u64) -> u64 {
        if self.capacity <= FLAT_WORDS { end } else { (end - 1) % CHUNK_WORDS + 1 }
    }

    pub fn chunks(self) -> u64 {
        if self.capacity <= FLAT_WORDS { 0 } else { self.capacity / CHUNK_WORDS }
    }

    /// The size of the allocation at `data`: the words themselves, or a directory that doubles.
    pub fn data_bytes(self) -> u64 {
        8 * if self.capacity <= FLAT_WORDS {
            self.capacity
        } else {
            self.chunks().next_power_of_two()
        }
    }

    /// The offset and size of its `index`th allocation: each chunk, and last `data`.
    pub fn allocation(self, scope: Scope<'_>, index: u64) -> Result<Option<(u64, u64)>> {
        if index < self.chunks() {
            return Ok(Some((scope.word(self.data + 8 * index)?, 8 * CHUNK_WORDS)));
        }
        Ok((index == self.chunks() && self.capacity != 0).then(|| (self.data, self.data_bytes())))
    }
}

impl Writer<'_> {
    /// Makes room for `extra` more words. An empty sequence gets no more than that.
    #[inline]
    pub fn make_room(&mut self, at: u64, extra: u64) -> Result<Sequence> {
        let sequence = Sequence::read(self.scope(), at)?;
        match sequence.length + extra {
            needed if needed <= sequence.capacity => Ok(sequence),
            needed => self.grow(sequence, needed),
        }
    }

    #[cold]
    fn grow(&mut self, old: Sequence, needed: u64) -> Result<Sequence> {
        let capacity = match needed {
            ..=FLAT_WORDS => needed.max(2 * old.capacity).min(FLAT_WORDS),
            _ => needed.next_multiple_of(CHUNK_WORDS),
        };
        let mut new = Sequence { capacity, ..old };
        let has_moved = old.chunks() == 0 || new.data_bytes() != old.data_bytes();
        if has_moved {
            new.data = self.allocate(Part::Words, new.data_bytes())?;
            self.editor.copy_to_new(old.data, new.data, 8 * old.chunks())?;
        }
        for index in old.chunks()..new.chunks() {
            let chunk = self.allocate(Part::Words, 8 * CHUNK_WORDS)?;
            self.editor.init(new.data + 8 * index, &chunk)?;
        }
        let mut copied = 0;
        while old.chunks() == 0 && copied < old.length {
            let count = new.run_from(copied).min(old.length - copied);
            let to = new.word_offset(self.scope(), copied)?;
            self.editor.copy_to_new(old.data + 8 * copied, to, 8 * count)?;
            copied += count;
        }
        if has_moved && old.capacity != 0 {
            self.free(Part::Words, old.data, old.data_bytes())?;
        }
        self.editor.set(old.at, &[new.data, new.length, new.capacity]).map(|()| new)
    }

    /// Appends `count` words, and has `fill` set each run of them, given its first one's number.
    #[inline]
    fn append(
        &mut self,
        at: u64,
        count: u64,
        fill: impl Fn(usize, &mut [[u8; 8]]),
    ) -> Result<Sequence> {
        let mut sequence = self.make_room(at, count)?;
        let mut done = 0;
        while done < count {
            let index = sequence.length + done;
            let run = sequence.run_from(index).min(count - done);
            let offset = sequence.word_offset(self.scope(), index)?;
            fill(done as usize, self.editor.write(offset, 8 * run)?.as_chunks_mut().0);
            done += run;
        }
        sequence.length += count;
        self.editor.set(at + LENGTH, &sequence.length).map(|()| sequence)
    }

    #[inline]
    pub fn extend(&mut self, at: u64, words: &[Word]) -> Result<Sequence> {
        self.append(at, words.len() as u64, |first, run| {
            run.iter_mut().zip(&words[first..]).for_each(|(out, word)| *out = word.0.to_le_bytes());
        })
    }

    pub(crate) fn extend_with_zeros(&mut self, at: u64, count: u64) -> Result<Sequence> {
        self.append(at, count, |_, run| run.fill([0; 8]))
    }

    /// Moves `count` words from one index to another. The ranges may overlap.
    pub(crate) fn slide(&mut self, row: Sequence, from: u64, to: u64, count: u64) -> Result<()> {
        let mut done = 0;
        while done < count && from != to {
            let left = count - done;
            let (start, run) = if to < from {
                (done, left.min(row.run_from(from + done)).min(row.run_from(to + done)))
            } else {
                let run = left.min(row.run_to(from + left)).min(row.run_to(to + left));
                (left - run, run)
            };
            let [from, to] = [from, to].map(|index| row.word_offset(self.scope(), index + start));
            self.editor.shift(from?, to?, 8 * run)?;
            done += run;
        }
        Ok(())
    }

    /// Frees a sequence's room, and leaves it empty.
    pub fn empty(&mut self, at: u64) -> Result<()> {
        let (sequence, mut index) = (Sequence::read(self.scope(), at)?, 0);
        while let Some((offset, bytes)) = sequence.allocation(self.scope(), index)? {
            self.free(Part::Words, offset, bytes)?;
            index += 1;
        }
        self.editor.set(at, &[0u64; 3])
    }
}
