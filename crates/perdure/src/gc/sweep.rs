//! Freeing lists and maps that nothing reaches, a few words per transaction.
//!
//! Every commit leaves a sound document. A container that loses its last reference is pinned
//! instead of freed, since freeing has no bound, and is then emptied word by word. The junctions
//! go last, when no word or link leads to any of them.

use super::run::Run;
use super::trace::Place;
use crate::doc::container::{Body, Container};
use crate::doc::sequence::Sequence;
use crate::doc::storage::{Part, Writer};
use crate::{ObjectId, Result};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use perdure_format::document::sequence::{self, CHUNK_WORDS, FLAT_WORDS};
use perdure_format::document::{Meaning, Node, Word, table};
use perdure_format::header;

#[derive(Clone, Default)]
struct Progress {
    /// How many junctions have been begun.
    begun: usize,
    /// The containers being emptied, the innermost last, each with the positions it has left.
    open: Vec<(u64, u64)>,
    freed: u64,
    has_cut_links: bool,
}

/// One step on a document's dead junctions, which are in order. Says whether there was any to take.
type Step = fn(&mut Progress, &mut Writer<'_>, &[u64]) -> Result<bool>;

impl Run<'_> {
    /// Says whether any link was freed.
    pub fn sweep(&mut self, dead: &BTreeSet<Place>, tokens: &BTreeMap<ObjectId, u64>) -> bool {
        let dead: Vec<_> = dead.iter().copied().collect();
        let mut has_cut_links = false;
        for step in [Progress::empty as Step, Progress::free] {
            for document in dead.chunk_by(|one, other| one.0 == other.0) {
                let junctions: Vec<_> = document.iter().map(|(_, offset)| *offset).collect();
                let id = document[0].0;
                match self.repeat(id, &junctions, step, tokens.get(&id).copied()) {
                    Some(progress) => has_cut_links |= progress.has_cut_links,
                    None => return has_cut_links,
                }
            }
        }
        has_cut_links
    }

    fn repeat(
        &mut self,
        id: ObjectId,
        junctions: &[u64],
        step: Step,
        token: Option<u64>,
    ) -> Option<Progress> {
        let (mut committed, mut has_more) = (Progress::default(), true);
        while has_more {
            (committed, has_more) = self.change(id, |tx, stop_at| {
                let found = tx.session.scope(id)?.header(header::SWEEP);
                if token.is_some_and(|token| token != found) {
                    return Ok(None);
                }
                let mut progress = Progress { freed: 0, ..committed.clone() };
                let mut writer = Writer::open(tx.session.edit(id)?)?;
                loop {
                    let has_more = step(&mut progress, &mut writer, junctions)?;
                    if !has_more || writer.scope().session().edits() >= stop_at {
                        return Ok(Some((progress, has_more)));
                    }
                }
            })??;
            self.report.values_freed += committed.freed;
        }
        Some(committed)
    }
}

impl Progress {
    fn empty(&mut self, writer: &mut Writer<'_>, junctions: &[u64]) -> Result<bool> {
        let Some((offset, left)) = self.open.pop() else {
            let Some(&next) = junctions.get(self.begun) else { return Ok(false) };
            self.begun += 1;
            return self.begin(writer, next).map(|()| true);
        };
        let container = Container::read(writer.scope(), offset)?;
        if let Some(position) = left.checked_sub(1) {
            self.open.push((offset, position));
            let word = writer.take_value(&container, position)?;
            self.let_go(writer, word, junctions)?;
        } else if writer.trim(&container)? {
            self.open.push((offset, 0));
        } else if !self.open.is_empty() {
            self.free_one(writer, offset)?;
        }
        Ok(true)
    }

    fn begin(&mut self, writer: &mut Writer<'_>, offset: u64) -> Result<()> {
        let container = Container::read(writer.scope(), offset)?;
        self.open.push((offset, container.positions()));
        let node = Node { references: Node::PINNED, ..container.node };
        writer.condemn(&Container { node, ..container })
    }

    fn let_go(&mut self, writer: &mut Writer<'_>, word: Word, junctions: &[u64]) -> Result<()> {
        self.has_cut_links |= matches!(word.meaning(), Meaning::Link(_));
        let (Meaning::List(offset) | Meaning::Map(offset)) = word.meaning() else {
            return writer.release(word);
        };
        let child = Container::read(writer.scope(), offset)?;
        match child.node.references {
            1 if junctions.binary_search(&offset).is_ok() => writer.pin(&child),
            1 => self.begin(writer, offset),
            _ => writer.release(word),
        }
    }

    fn free(&mut self, writer: &mut Writer<'_>, junctions: &[u64]) -> Result<bool> {
        let Some(&next) = junctions.get(self.begun) else { return Ok(false) };
        self.begun += 1;
        self.free_one(writer, next).map(|()| true)
    }

    fn free_one(&mut self, writer: &mut Writer<'_>, offset: u64) -> Result<()> {
        let container = Container::read(writer.scope(), offset)?;
        self.freed += 1;
        writer.set_references(&container, 1)?;
        writer.release(container.word())
    }
}

impl Writer<'_> {
    /// Takes a value out, with its key if that is the map's own, and moves no other.
    fn take_value(&mut self, container: &Container, position: u64) -> Result<Word> {
        let slot = container.value(self.scope(), position)?;
        let (at, word) = (slot.at, slot.word);
        if let Body::Table(map) = container.body {
            let key = Word(self.editor.word(at - 8)?);
            if key != Word::REMOVED {
                self.editor.set(at - 8, &Word::REMOVED.0)?;
                self.editor.set(map.at + table::LENGTH, &map.length.saturating_sub(1))?;
                self.release(key)?;
            }
        }
        self.editor.set(at, &Word::NULL.0).map(|()| word)
    }

    /// Frees one chunk of an emptied container, and says whether it had one to spare.
    fn trim(&mut self, container: &Container) -> Result<bool> {
        let rows = match container.body {
            Body::LongList(list) => [Some(list), None],
            Body::Table(map) => [Some(map.entries), Some(map.index)],
            _ => return Ok(false),
        };
        let mut rows = rows.into_iter().flatten();
        for row in rows.clone().filter(|row| row.length != 0) {
            self.editor.set(row.at + sequence::LENGTH, &0u64)?;
        }
        let Some(old) = rows.find(|row| row.capacity > FLAT_WORDS + CHUNK_WORDS) else {
            return Ok(false);
        };
        let mut new = Sequence { capacity: old.capacity - CHUNK_WORDS, ..old };
        self.free(Part::Words, self.editor.word(old.data + 8 * new.chunks())?, 8 * CHUNK_WORDS)?;
        if new.data_bytes() != old.data_bytes() {
            new.data = self.allocate(Part::Words, new.data_bytes())?;
            self.editor.copy_to_new(old.data, new.data, new.data_bytes())?;
            self.free(Part::Words, old.data, old.data_bytes())?;
        }
        self.editor.set(old.at, &[new.data, 0, new.capacity]).map(|()| true)
    }
}
