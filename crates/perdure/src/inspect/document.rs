//! Verifying a document: its shapes, then each list and map where it lies.

use super::walk::Walk;
use crate::doc::container::{Body, Container};
use crate::doc::sequence::Sequence;
use crate::doc::slot::Slot;
use crate::doc::storage::{Part, read_blob};
use crate::doc::table::{Key, Table};
use crate::doc::{Value, path};
use crate::{Error, Result};
use alloc::vec::Vec;
use hashbrown::HashMap;
use perdure_engine::{Foreign, Scope};
use perdure_format::RawPointer;
use perdure_format::atom::{Atom, Description};
use perdure_format::document::{
    Blob, Meaning, Node, Word, buffer, link, root, sequence, shape, table,
};
use perdure_format::heap::TypeIndex;

/// Under a keyed hash and a load of 3/4, even the largest index has no run a quarter as long.
/// Refusing longer ones bounds the search for each key.
const MAX_RUN_SLOTS: u64 = 4096;

struct Document<'w, 's, 't> {
    walk: &'w mut Walk<'s, 't>,
    scope: Scope<'t>,
    nodes: TypeIndex,
    words: TypeIndex,
    text: TypeIndex,
    /// For each shape, the references that it counts and no record has yet accounted for.
    shapes: HashMap<u64, u64>,
    /// The references that unpinned nodes count, less the words that refer to them.
    balance: i64,
}

impl Walk<'_, '_> {
    pub fn document(&mut self) -> Result<()> {
        let (scope, heap) = (self.scope, self.heap);
        let Some(root) = scope.root_if(Part::Root.spec())? else { return Ok(()) };
        let index = |part: Part| -> Result<_> {
            Ok(scope.find_type(part.spec())?.unwrap_or(TypeIndex(u16::MAX)))
        };
        let (nodes, words, text) = (index(Part::Node)?, index(Part::Words)?, index(Part::Text)?);
        let shapes = HashMap::new();
        let mut document = Document { walk: self, scope, nodes, words, text, shapes, balance: 0 };
        document.shapes(scope.word(root + root::SHAPES)?)?;
        document.value(Slot::root(scope)?)?;
        for allocation in heap.survey.allocations().filter(|found| found.of == nodes) {
            document.container(allocation.offset)?;
        }
        if document.balance != 0 || document.shapes.values().any(|left| *left != 0) {
            return Err(scope.damaged("its reference counts do not match its values"));
        }
        let mut owned = heap.survey.allocations().filter(|it| it.of == words || it.of == text);
        match owned.find(|found| !self.is_claimed(found.offset)) {
            Some(lost) => {
                Err(scope.damaged(format_args!("no value leads to offset {}", lost.offset)))
            }
            None => Ok(()),
        }
    }
}

impl<'t> Document<'_, '_, 't> {
    fn broken(&self, what: &str, at: u64) -> Error {
        self.scope.damaged(format_args!("the {what} at offset {at} is broken"))
    }

    fn shapes(&mut self, at: u64) -> Result<()> {
        if at == 0 {
            return Ok(());
        }
        let (scope, shapes) = (self.scope, Table::read(self.scope, at)?);
        self.table(shapes, |document, hash, value| match value.word.meaning() {
            Meaning::Int(offset @ 1..)
                if scope.word(offset as u64 + shape::HASH)? == hash.word.0 =>
            {
                document.shape(offset as u64)
            }
            _ => Err(document.broken("table of shapes", at)),
        })
    }

    fn shape(&mut self, at: u64) -> Result<()> {
        let count = self.scope.word(at + shape::COUNT)?;
        if count > Node::MAX_ROOM as u64 {
            return Err(self.broken("shape", at));
        }
        self.walk.claim(at, self.words, shape::KEYS + 8 * count)?;
        let keys =
            (0..count).map(|key| self.text(Slot::read(self.scope, at + shape::KEYS + 8 * key)?));
        let mut keys = keys.collect::<Result<Vec<_>>>()?;
        keys.sort_unstable();
        if keys.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(self.broken("shape", at));
        }
        self.shapes.insert(at, self.scope.word(at + shape::REFERENCES)?);
        Ok(())
    }

    fn container(&mut self, at: u64) -> Result<()> {
        let container = Container::read(self.scope, at)?;
        self.walk.claim(at, self.nodes, container.node.bytes())?;
        match container.node.references {
            Node::DOUBTED.. => {}
            references => self.balance += i64::from(references),
        }
        match container.body {
            Body::ShortList { .. } | Body::EmptyMap => {}
            Body::LongList(list) => {
                self.walk.claim(list.at, self.words, sequence::BYTES)?;
                self.sequence(list)?;
            }
            Body::Record { shape } => match self.shapes.get_mut(&shape) {
                Some(left @ 1..) => *left -= 1,
                _ => return Err(self.broken("shape of the map", at)),
            },
            Body::Table(table) => {
                return self.table(table, |document, key, value| {
                    document.key(key)?;
                    document.value(value)
                });
            }
        }
        (0..container.positions()).try_for_each(|at| self.value(container.value(self.scope, at)?))
    }

    fn sequence(&mut self, row: Sequence) -> Result<()> {
        if row.capacity > sequence::FLAT_WORDS
            && !row.capacity.is_multiple_of(sequence::CHUNK_WORDS)
        {
            return Err(self.broken("list or map", row.at));
        }
        let mut index = 0;
        while let Some((offset, bytes)) = row.allocation(self.scope, index)? {
            self.walk.claim(offset, self.words, bytes)?;
            index += 1;
        }
        Ok(())
    }

    fn table(
        &mut self,
        map: Table,
        mut visit: impl FnMut(&mut Self, Slot<'t>, Slot<'t>) -> Result<()>,
    ) -> Result<()> {
        let scope = self.scope;
        self.walk.claim(map.at, self.words, table::BYTES)?;
        self.sequence(map.entries)?;
        self.sequence(map.index)?;
        self.index(map)?;
        let mut length = 0;
        for number in 0..map.used() {
            let entry = map.entry(scope, number)?;
            let key = Slot::read(scope, entry)?;
            if key.word == Word::REMOVED {
                continue;
            }
            visit(self, key, Slot::read(scope, entry + 8)?)?;
            if map.find(scope, Key::stored(scope, key.word)?)? != Some(number) {
                return Err(self.broken("index of the map", map.at));
            }
            length += 1;
        }
        if length != map.length || !map.entries.length.is_multiple_of(2) {
            return Err(self.broken("map", map.at));
        }
        Ok(())
    }

    fn index(&self, map: Table) -> Result<()> {
        let (mut taken, mut run, mut longest_run) = (0, 0, 0);
        for slot in 0..map.index.length {
            let is_taken = map.index.word(self.scope, slot)? != Word::NULL;
            (taken, run) = if is_taken { (taken + 1, run + 1) } else { (taken, 0) };
            longest_run = longest_run.max(run);
        }
        let is_sound = match map.index.length {
            0 => map.used() <= table::SCANNED_ENTRIES,
            slots => taken == map.used() && taken < slots && longest_run <= MAX_RUN_SLOTS,
        };
        if is_sound { Ok(()) } else { Err(self.broken("index of the map", map.at)) }
    }

    /// A string, in the one spelling that a lookup would compare it with.
    fn text(&mut self, slot: Slot<'t>) -> Result<&'t str> {
        let inline = match slot.word.meaning() {
            Meaning::Text(blob) => {
                self.walk.claim(blob.offset, self.text, read_blob(self.scope, blob)?.1)?;
                None
            }
            _ => Some(slot.word),
        };
        let text = slot.text()?;
        if Word::short_text(text.as_bytes()) == inline { Ok(text) } else { Err(slot.damaged()) }
    }

    fn key(&mut self, slot: Slot<'t>) -> Result<()> {
        match slot.word.meaning() {
            Meaning::Int(_) => Ok(()),
            Meaning::Alias(blob) => self.atom(slot, blob),
            _ => self.text(slot).map(drop),
        }
    }

    fn atom(&mut self, slot: Slot<'t>, blob: Blob) -> Result<()> {
        self.walk.claim(blob.offset, self.text, read_blob(self.scope, blob)?.1)?;
        Value::of(slot)?;
        if Atom::is_sound(slot.atom()?) { Ok(()) } else { Err(slot.damaged()) }
    }

    fn buffer(&mut self, at: u64) -> Result<()> {
        self.walk.claim(at, self.words, buffer::BYTES)?;
        let description = self.text(Slot::read(self.scope, at + buffer::DESCRIPTION)?)?;
        let target = self.walk.pointer(RawPointer(self.scope.word(at + buffer::POINTER)?), 0)?;
        let is_sound =
            matches!(target, Some(Foreign::Id(_))) && Description::parse(description).is_some();
        if is_sound { Ok(()) } else { Err(self.broken("array", at)) }
    }

    fn value(&mut self, slot: Slot<'t>) -> Result<()> {
        match slot.word.meaning() {
            Meaning::Null | Meaning::Bool(_) | Meaning::Int(_) | Meaning::Float(_) => Ok(()),
            Meaning::ShortText(_) | Meaning::Text(_) => self.text(slot).map(drop),
            Meaning::BigInt(blob) => {
                self.walk.claim(blob.offset, self.text, read_blob(self.scope, blob)?.1)?;
                Value::of(slot).map(drop)
            }
            Meaning::BoxedFloat(offset) => self.walk.claim(offset, self.words, 8),
            Meaning::List(offset) | Meaning::Map(offset) => {
                let is_node = self.walk.heap.allocation_at(offset)?.of == self.nodes;
                let child = Container::read(self.scope, offset)?;
                if !is_node || child.word() != slot.word {
                    return Err(slot.damaged());
                }
                self.balance -= i64::from(child.node.references < Node::DOUBTED);
                Ok(())
            }
            Meaning::Link(offset) => self.link(offset),
            Meaning::Atom(blob) => self.atom(slot, blob),
            Meaning::Buffer(offset) => self.buffer(offset),
            Meaning::Alias(_) | Meaning::Removed | Meaning::Invalid => Err(slot.damaged()),
        }
    }

    /// A link's path may lead nowhere, since the key that it names can be removed.
    fn link(&mut self, at: u64) -> Result<()> {
        self.walk.claim(at, self.words, link::BYTES)?;
        let path = self.text(Slot::read(self.scope, at + link::PATH)?)?;
        path::steps(path).map_err(|_| self.broken("link", at))?;
        let pointer = RawPointer(self.scope.word(at + link::POINTER)?);
        match self.walk.pointer(pointer, Node::VALUES)? {
            None if Slot::link(self.scope, at).is_err() => return Err(self.broken("link", at)),
            Some(Foreign::Id(_)) => self.walk.found.links.push((pointer.index(), at)),
            _ => {}
        }
        Ok(())
    }
}
