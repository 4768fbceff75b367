//! Counting references to containers, and freeing what nothing refers to any more.

use super::container::{Body, Container};
use super::raw::Anchor;
use super::storage::{Part, Writer, read_blob};
use crate::Result;
use alloc::vec::Vec;
use perdure_format::document::{Class, Form, Meaning, Node, Word, buffer, link, sequence, table};

impl Writer<'_> {
    pub(crate) fn set_references(&mut self, container: &Container, references: u16) -> Result<()> {
        if references == container.node.references {
            return Ok(());
        }
        self.editor.set(container.offset, &Node { references, ..container.node }.encode())
    }

    /// Counts one more word that refers to a container. Too many to count pin it.
    pub fn retain(&mut self, container: &Container) -> Result<()> {
        self.set_references(container, container.node.references.saturating_add(1))
    }

    /// Keeps a container for links, which are not counted since they may lie in any object.
    pub fn pin(&mut self, container: &Container) -> Result<()> {
        self.set_references(container, Node::PINNED)
    }

    /// Makes every view of a container fail.
    pub(crate) fn condemn(&mut self, container: &Container) -> Result<()> {
        self.editor.set(container.offset, &Node { is_condemned: true, ..container.node }.encode())
    }

    /// Stores `word` at `at`, and releases the word that was there.
    pub fn replace(&mut self, at: u64, word: Word) -> Result<()> {
        let old = Word(self.editor.word(at)?);
        self.editor.set(at, &word.0)?;
        self.release(old)
    }

    /// Lets go of a word that has been taken out of the document. A loop, so depth needs no stack.
    pub fn release(&mut self, word: Word) -> Result<()> {
        let mut pending = Vec::new();
        self.release_or_defer(word, &mut pending)?;
        while let Some(offset) = pending.pop() {
            let container = Container::read(self.scope(), offset)?;
            match container.node.references {
                1.. if self.keep_for_views(&container)? => {}
                Node::DOUBTED.. => {}
                0 | 1 => self.free_container(&container, &mut pending)?,
                references => self.set_references(&container, references - 1)?,
            }
        }
        Ok(())
    }

    /// Says whether the views of a container have taken over the reference that is let go of. Any
    /// other references may come only from a cycle or a dead link, so then a list has to hold it.
    fn keep_for_views(&mut self, container: &Container) -> Result<bool> {
        let (id, viewed) = (self.editor.id(), Anchor::of(container));
        let Some((spare, keeper)) = self.spare.and_then(|it| Some((it, it.keeper(id, viewed)?)))
        else {
            return Ok(false);
        };
        let keeper = if container.node.references == 1 {
            self.set_references(container, 0).map(|()| viewed)?
        } else if keeper != viewed && keeper.container(self.scope()).is_ok() {
            return Ok(false);
        } else {
            let list = self.new_container(Class::Plain, Form::ShortList, 1, &[container.word()])?;
            let list = Container::read(self.scope(), list.0 >> 24)?;
            self.set_references(&list, 0).map(|()| Anchor::of(&list))?
        };
        spare.keep(id, viewed, keeper);
        Ok(true)
    }

    fn release_or_defer(&mut self, word: Word, pending: &mut Vec<u64>) -> Result<()> {
        match word.meaning() {
            Meaning::List(offset) | Meaning::Map(offset) => pending.push(offset),
            Meaning::Link(offset) => {
                self.release_scalar(Word(self.editor.word(offset + link::PATH)?))?;
                self.free(Part::Words, offset, link::BYTES)?;
            }
            Meaning::Buffer(offset) => {
                self.release_scalar(Word(self.editor.word(offset + buffer::DESCRIPTION)?))?;
                self.free(Part::Words, offset, buffer::BYTES)?;
            }
            _ => self.release_scalar(word)?,
        }
        Ok(())
    }

    pub(super) fn release_scalar(&mut self, word: Word) -> Result<()> {
        match word.meaning() {
            Meaning::Text(blob)
            | Meaning::BigInt(blob)
            | Meaning::Atom(blob)
            | Meaning::Alias(blob) => {
                let (_, bytes) = read_blob(self.scope(), blob)?;
                self.free(Part::Text, blob.offset, bytes)
            }
            Meaning::BoxedFloat(offset) => self.free(Part::Words, offset, 8),
            _ => Ok(()),
        }
    }

    fn free_container(&mut self, container: &Container, pending: &mut Vec<u64>) -> Result<()> {
        for position in 0..container.positions() {
            let value = container.value(self.scope(), position)?.word;
            self.release_or_defer(value, pending)?;
            if let Body::Table(table) = container.body {
                self.release_scalar(table.entries.word(self.scope(), 2 * position)?)?;
            }
        }
        match container.body {
            Body::ShortList { .. } | Body::EmptyMap => {}
            Body::Record { shape } => self.release_shape(shape)?,
            Body::LongList(list) => {
                self.empty(list.at)?;
                self.free(Part::Words, list.at, sequence::BYTES)?;
            }
            Body::Table(map) => {
                self.empty(map.entries.at)?;
                self.empty(map.index.at)?;
                self.free(Part::Words, map.at, table::BYTES)?;
            }
        }
        // With its generation gone, nothing that still names this place takes it for the container.
        self.editor.set(container.offset, &0u64)?;
        self.free(Part::Node, container.offset, container.node.bytes())
    }
}
