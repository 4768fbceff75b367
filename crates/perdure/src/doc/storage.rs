//! A document's allocations: their types, and the scalars that need one.

use super::raw::Anchor;
use crate::{Error, ErrorKind, ObjectId, Result};
use alloc::{format, vec};
use core::any::TypeId;
use perdure_engine::{Editor, Layout, Scope, TypeSpec};
use perdure_format::atom::Alias;
use perdure_format::document::{Blob, Kind, LONG_BLOB_BYTES, Word, root};
use perdure_format::heap::TypeIndex;
use perdure_format::schema::{Schema, Shape, Type};

/// What an allocation holds. Each is a recorded type of its own, so they never share a slab.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Root,
    Node,
    /// Sequences, tables, shapes, links and floats.
    Words,
    Text,
}

fn opaque<const PART: usize>() -> TypeSpec {
    struct Marker<const PART: usize>;
    let schema = || {
        let (name, bytes) = [
            ("Document", root::BYTES),
            ("DocumentNode", 8),
            ("DocumentWords", 8),
            ("DocumentText", 1),
        ][PART];
        let shape = Shape::Opaque { name: name.into() };
        Schema { types: vec![Type { bytes, align: bytes.min(8), shape }] }
    };
    TypeSpec { key: TypeId::of::<Marker<PART>>(), schema }
}

impl Part {
    #[inline]
    pub fn spec(self) -> TypeSpec {
        match self {
            Self::Root => opaque::<0>(),
            Self::Node => opaque::<1>(),
            Self::Words => opaque::<2>(),
            Self::Text => opaque::<3>(),
        }
    }

    /// An error unless such an allocation of this size starts at `offset`.
    pub fn check(self, scope: Scope<'_>, offset: u64, bytes: u64) -> Result<()> {
        let of = scope.find_type(self.spec())?.unwrap_or(TypeIndex(u16::MAX));
        scope.check_allocated(offset, Layout { of, bytes, align: 8 })
    }
}

/// The offset of a document's root.
pub(crate) fn root_of(scope: Scope<'_>) -> Result<u64> {
    scope.root_if(Part::Root.spec())?.ok_or_else(|| {
        let held = match scope.root().map(|(_, of)| scope.schema(of)) {
            Some(Ok(schema)) => format!("a `{}`", schema.name_of(0)),
            Some(Err(damage)) => return damage,
            None => "no root".into(),
        };
        let message = format!("object {:?} holds {held}, not a document", scope.id());
        Error::new(ErrorKind::TypeMismatch, message)
    })
}

/// A blob's bytes, and the size of its allocation.
#[inline]
pub(crate) fn read_blob(scope: Scope<'_>, blob: Blob) -> Result<(&[u8], u64)> {
    match blob.bytes {
        Some(length) => Ok((scope.bytes(blob.offset, length)?, length)),
        None => {
            let bytes = scope.bytes(blob.offset + 8, scope.word(blob.offset)?)?;
            Ok((bytes, 8 + bytes.len() as u64))
        }
    }
}

pub(crate) fn read_alias(scope: Scope<'_>, blob: Blob) -> Result<Alias<'_>> {
    let broken = || scope.damaged(format_args!("the key at offset {} is broken", blob.offset));
    Alias::decode(read_blob(scope, blob)?.0).ok_or_else(broken)
}

/// Knows which lists and maps this process has views of. Those are kept when they are let go of.
pub trait Spare {
    /// `None` if it has no view, and otherwise what last kept it, or else the container itself.
    fn keeper(&self, object: ObjectId, viewed: Anchor) -> Option<Anchor>;
    /// `keeper` has no references, and is to be released once the views have gone.
    fn keep(&self, object: ObjectId, viewed: Anchor, keeper: Anchor);
}

/// A document that is being changed.
pub struct Writer<'s> {
    pub editor: Editor<'s>,
    pub root: u64,
    pub spare: Option<&'s dyn Spare>,
    types: [Option<TypeIndex>; 4],
}

impl<'s> Writer<'s> {
    pub fn open(editor: Editor<'s>) -> Result<Self> {
        Ok(Self { root: root_of(editor.scope())?, editor, spare: None, types: [None; 4] })
    }

    /// Makes an empty object a document that holds null.
    pub fn create(editor: Editor<'s>) -> Result<Self> {
        let mut writer = Self { editor, root: 0, spare: None, types: [None; 4] };
        let layout = writer.layout(Part::Root, root::BYTES)?;
        writer.root = writer.editor.allocate_zeroed(layout)?;
        writer.editor.set_root(writer.root, layout.of).map(|()| writer)
    }

    #[inline]
    pub fn scope(&self) -> Scope<'_> {
        self.editor.scope()
    }

    #[inline]
    fn layout(&mut self, part: Part, bytes: u64) -> Result<Layout> {
        let of = match &mut self.types[part as usize] {
            Some(known) => *known,
            unknown => *unknown.insert(self.editor.record_type(part.spec())?),
        };
        Ok(Layout { of, bytes, align: 8 })
    }

    #[inline]
    pub(crate) fn allocate(&mut self, part: Part, bytes: u64) -> Result<u64> {
        let layout = self.layout(part, bytes)?;
        self.editor.allocate(layout)
    }

    pub(crate) fn free(&mut self, part: Part, offset: u64, bytes: u64) -> Result<()> {
        let layout = self.layout(part, bytes)?;
        self.editor.free(offset, layout)
    }

    /// Allocates room for `header` and then `words`, and fills it.
    #[inline]
    pub(super) fn store_words(
        &mut self,
        part: Part,
        header: &[u64],
        words: &[Word],
    ) -> Result<u64> {
        let bytes = 8 * (header.len() + words.len()) as u64;
        let offset = self.allocate(part, bytes)?;
        let (for_header, for_words) =
            self.editor.fill(offset, bytes)?.as_chunks_mut().0.split_at_mut(header.len());
        for_header.iter_mut().zip(header).for_each(|(out, word)| *out = word.to_le_bytes());
        for_words.iter_mut().zip(words).for_each(|(out, word)| *out = word.0.to_le_bytes());
        Ok(offset)
    }

    #[inline]
    pub fn text(&mut self, text: &[u8]) -> Result<Word> {
        Word::short_text(text).map_or_else(|| self.blob(Kind::Text, text), Ok)
    }

    #[inline]
    pub fn float(&mut self, value: f64) -> Result<Word> {
        match Word::float(value) {
            Some(word) => Ok(word),
            None => Ok(Word::new(
                Kind::BoxedFloat,
                0,
                self.store_words(Part::Words, &[value.to_bits()], &[])?,
            )),
        }
    }

    #[inline]
    pub fn int(&mut self, value: i64) -> Result<Word> {
        Word::int(value).map_or_else(|| self.blob(Kind::BigInt, format!("{value}").as_bytes()), Ok)
    }

    #[inline]
    pub fn blob(&mut self, kind: Kind, bytes: &[u8]) -> Result<Word> {
        self.joined(kind, &[bytes])
    }

    /// A blob of these parts, end to end.
    #[inline]
    pub fn joined(&mut self, kind: Kind, parts: &[&[u8]]) -> Result<Word> {
        let length = parts.iter().map(|part| part.len() as u64).sum();
        let prefix = if length < LONG_BLOB_BYTES { 0 } else { 8 };
        let offset = self.allocate(Part::Text, prefix + length)?;
        if prefix != 0 {
            self.editor.init(offset, &length)?;
        }
        let mut room = self.editor.fill(offset + prefix, length)?;
        for part in parts {
            room.split_off_mut(..part.len()).unwrap_or_default().copy_from_slice(part);
        }
        Ok(Word::new(kind, length.min(LONG_BLOB_BYTES), offset))
    }
}
