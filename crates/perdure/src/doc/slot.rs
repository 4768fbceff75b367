//! A value's word in its object, and the way from there through links.

use super::container::Container;
use super::path::{self, Steps};
use super::storage::{Part, read_alias, read_blob, root_of};
use crate::typed::resolve;
use crate::{Error, ErrorKind, Result};
use alloc::{format, vec::Vec};
use perdure_engine::Scope;
use perdure_format::RawPointer;
use perdure_format::document::{Meaning, Node, Word, link, root};

/// How many links one link may lead through before it reaches a value.
const MAX_HOPS: usize = 256;

#[derive(Clone, Copy)]
pub struct Slot<'t> {
    pub scope: Scope<'t>,
    /// Where the word lies. 0 for a container that a link leads straight to.
    pub at: u64,
    pub word: Word,
}

/// The node that was at `offset` with this generation, if it still is.
#[inline]
pub(super) fn node_at(scope: Scope<'_>, offset: u64, generation: u64) -> Option<Node> {
    scope.word(offset).ok().and_then(Node::decode).filter(|found| {
        u64::from(found.generation) == generation
            && Part::Node.check(scope, offset, found.bytes()).is_ok()
    })
}

impl<'t> Slot<'t> {
    #[inline]
    pub fn read(scope: Scope<'t>, at: u64) -> Result<Self> {
        Ok(Self { scope, at, word: Word(scope.word(at)?) })
    }

    /// A document's whole value.
    pub fn root(scope: Scope<'t>) -> Result<Self> {
        Self::read(scope, root_of(scope)?.saturating_add(root::VALUE))
    }

    #[inline]
    pub fn container(self) -> Result<Option<Container>> {
        let (Meaning::List(offset) | Meaning::Map(offset)) = self.word.meaning() else {
            return Ok(None);
        };
        Container::read(self.scope, offset).map(Some)
    }

    /// The text or digits that the word holds or owns.
    #[inline]
    pub fn text(self) -> Result<&'t str> {
        let bytes = match self.word.meaning() {
            Meaning::ShortText(length) => self.scope.bytes(self.at + 1, length as u64)?,
            Meaning::Text(blob) | Meaning::BigInt(blob) => read_blob(self.scope, blob)?.0,
            _ => return Err(self.damaged()),
        };
        core::str::from_utf8(bytes).map_err(|_| self.scope.damaged("a string is not UTF-8"))
    }

    /// The atom that the word holds, or that it is spelt as if it is an alias.
    pub fn atom(self) -> Result<&'t [u8]> {
        match self.word.meaning() {
            Meaning::Atom(blob) => Ok(read_blob(self.scope, blob)?.0),
            Meaning::Alias(blob) => Ok(read_alias(self.scope, blob)?.spelling),
            _ => Err(self.damaged()),
        }
    }

    #[cold]
    pub fn damaged(self) -> Error {
        self.scope.damaged(format_args!("the value at offset {} makes no sense", self.at))
    }

    /// The value itself, if this is a link.
    #[inline]
    pub fn followed(self) -> Result<Self> {
        if matches!(self.word.meaning(), Meaning::Link(_)) { self.follow_links() } else { Ok(self) }
    }

    /// A link's path may pass through other links, so what is left of each path waits on a stack.
    fn follow_links(mut self) -> Result<Self> {
        let (mut paths, mut hops) = (Vec::<Steps<'t>>::new(), 0);
        loop {
            if let Meaning::Link(offset) = self.word.meaning() {
                hops += 1;
                if hops > MAX_HOPS {
                    let message =
                        format!("a link leads through over {MAX_HOPS} others, or to itself");
                    return Err(Error::new(ErrorKind::TooLarge, message));
                }
                let (start, path) = Self::link(self.scope, offset)?;
                paths.push(path::steps(path).map_err(|_| self.damaged())?);
                self = start;
                continue;
            }
            let Some(path) = paths.last_mut() else { return Ok(self) };
            match path.next() {
                Some(step) => {
                    let gone = |error: Error| error.context("a link leads to nothing");
                    self = self.child(&step)?.ok_or_else(|| gone(path.missing(self, &step)))?;
                }
                None => drop(paths.pop()),
            }
        }
    }

    /// Where the link at `offset` starts, and its path from there.
    pub fn link(scope: Scope<'t>, offset: u64) -> Result<(Self, &'t str)> {
        let path = Self::read(scope, offset + link::PATH)?.text()?;
        let (target, node) = resolve(scope, RawPointer(scope.word(offset + link::POINTER)?))?;
        if node == 0 {
            return Ok((Self::root(target)?, path));
        }
        let generation = scope.word(offset + link::GENERATION)?;
        if node_at(target, node, generation).is_none() {
            let message = format!("a link leads to a value of {:?} that is gone", target.id());
            return Err(Error::new(ErrorKind::Stale, message));
        }
        Ok((Self { scope: target, at: 0, word: Container::read(target, node)?.word() }, path))
    }

    /// What one unescaped step leads to, which may be a link.
    pub fn child(self, step: &str) -> Result<Option<Self>> {
        let Some(container) = self.container()? else { return Ok(None) };
        let position = container.position_of(self.scope, step)?;
        position.map(|position| container.value(self.scope, position)).transpose()
    }

    /// The value that the steps lead to, through links.
    pub(crate) fn descend(self, mut steps: Steps<'_>) -> Result<Self> {
        let mut slot = self.followed()?;
        while let Some(step) = steps.next() {
            slot = slot.child(&step)?.ok_or_else(|| steps.missing(slot, &step))?.followed()?;
        }
        Ok(slot)
    }
}
