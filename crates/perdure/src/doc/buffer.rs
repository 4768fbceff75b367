//! Large arrays. Each is a frozen object of its own, so that a reader can map it and nothing else.

use super::slot::Slot;
use super::storage::{Part, Writer};
use crate::typed::{describe::spec, item::Item, item::Of, resolve};
use crate::{Lifetime, ObjectId, PVec, Persistent, Result, WriteTx};
use perdure_engine::Scope;
use perdure_format::RawPointer;
use perdure_format::atom::Description;
use perdure_format::document::{Kind, Meaning, Word, buffer};

#[derive(Persistent)]
#[repr(C)]
struct Buffer {
    lines: PVec<BufferLine>,
    bytes: u64,
}

#[derive(Persistent)]
#[repr(C, align(64))]
struct BufferLine {
    bytes: [u8; 64],
}

/// Where an array's bytes are.
pub struct Data<'t> {
    pub description: Description<'t>,
    pub scope: Scope<'t>,
    pub offset: u64,
    pub length: u64,
}

impl<'t> Slot<'t> {
    pub fn buffer(self) -> Result<Data<'t>> {
        let Meaning::Buffer(at) = self.word.meaning() else { return Err(self.damaged()) };
        let description =
            Description::parse(Slot::read(self.scope, at + buffer::DESCRIPTION)?.text()?);
        let (scope, _) = resolve(self.scope, RawPointer(self.scope.word(at + buffer::POINTER)?))?;
        let [offset, _, _, length] = *scope.get(scope.root_of(spec::<Buffer>())?)?;
        if u64::saturating_add(offset, length) > scope.size() || !offset.is_multiple_of(64) {
            return Err(scope.damaged("its array is misplaced"));
        }
        Ok(Data { description: description.ok_or_else(|| self.damaged())?, scope, offset, length })
    }
}

pub(crate) fn is_buffer(scope: Scope<'_>) -> Result<bool> {
    Ok(scope.root_if(spec::<Buffer>())?.is_some())
}

/// Makes the object for an array of `length` bytes, which `fill` writes. Tied to its document, it has
/// that one's rights.
pub fn create(
    tx: &mut WriteTx,
    document: ObjectId,
    length: u64,
    fill: impl FnOnce(&mut [u8]),
) -> Result<ObjectId> {
    let id = tx.create_object(Lifetime::TiedTo(document))?;
    let root = tx.set_root(id, Buffer { lines: PVec::new(), bytes: length })?;
    let (mut editor, count) = (tx.session.edit(id)?, length.div_ceil(64).max(1));
    let layout = Of::<BufferLine>::IT.layout(&mut editor, count)?;
    let lines = editor.allocate(layout)?;
    let (data, padding) = editor.fill(lines, layout.bytes)?.split_at_mut(length as usize);
    fill(data);
    padding.fill(0);
    editor.set(root.offset, &[lines, count, count])?;
    editor.freeze().map(|()| id)
}

impl Writer<'_> {
    pub fn new_buffer(&mut self, object: ObjectId, description: &str) -> Result<Word> {
        let (pointer, text) =
            (self.editor.pointer_to(object, 0, false)?, self.text(description.as_bytes())?);
        Ok(Word::new(Kind::Buffer, 0, self.store_words(Part::Words, &[pointer.0], &[text])?))
    }
}
