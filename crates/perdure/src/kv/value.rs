//! Values. Each is one allocation of bytes that starts with its own length, so that an index holds
//! nothing but a pointer to it.

use super::Kv;
use crate::typed::describe::spec;
use crate::typed::item::{Item, Of};
use crate::{Error, Lifetime, ObjectId, PString, PVec, Persistent, Ptr, Ref, Result, WriteTx};
use perdure_engine::{Editor, Foreign, Layout, Scope};
use perdure_format::RawPointer;

/// A value this long gets an object of its own, which is filled with no log.
pub(super) const LARGE_BYTES: usize = 1 << 20;
/// This first byte says that a word with the length follows. Any other is the length.
const LONG: u8 = u8::MAX;
const LONG_HEADER_BYTES: u64 = 9;

/// The root of a partition's data object.
#[derive(Persistent, Default)]
#[repr(C)]
pub(super) struct KvData {
    pub partition: PString,
}

/// The root of a large value's object.
#[derive(Persistent, Default)]
#[repr(C)]
struct KvLarge {
    partition: Ptr<KvData>,
    value: PVec<u8>,
}

/// Fills a buffer with more of a value, and says how much that was. 0 is the end.
pub(super) type More<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<usize>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub object: ObjectId,
    pub offset: u64,
}

impl Place {
    /// Where a pointer leads, found without touching that object.
    #[inline]
    pub fn of<T>(pointer: Ref<'_, Ptr<T>>) -> Result<Self> {
        let scope = pointer.scope;
        let raw = RawPointer(scope.word(scope.offset_of(pointer.value))?);
        match scope.foreign(raw.index())?.0 {
            Foreign::Id(object) => Ok(Self { object, offset: raw.offset() }),
            _ => Err(lost(scope)),
        }
    }

    /// Makes the pointer at `at` lead here.
    #[inline]
    pub fn store(self, editor: &mut Editor<'_>, at: u64) -> Result<()> {
        let pointer = editor.pointer_to(self.object, self.offset, true)?;
        editor.set(at, &pointer.0)
    }
}

#[cold]
fn lost(scope: Scope<'_>) -> Error {
    scope.damaged("a key-value store has lost a pointer")
}

#[inline]
pub(super) fn read<'t>(pointer: Ref<'t, Ptr<u8>>) -> Result<&'t [u8]> {
    let first = pointer.get()?.ok_or_else(|| lost(pointer.scope))?;
    let offset = first.scope.offset_of(first.value);
    first.scope.prefetch_value(offset, u64::MAX);
    let length = length_at(first.scope, offset, *first)?;
    first.scope.bytes(offset + header_bytes(length), length)
}

/// Asks for the value whose pointer is likely to lie `steps` places from this one. It follows the
/// pointer only into an object that the transaction has reached from here already.
#[inline(always)]
pub(super) fn prefetch(pointer: Ref<'_, Ptr<u8>>, steps: i64) {
    let at = pointer.scope.offset_of(pointer.value).wrapping_add_signed(8 * steps);
    if let Some((word, _)) = pointer.scope.follow::<u64>(RawPointer(at))
        && let Some((first, scope)) = pointer.scope.follow::<u8>(RawPointer(*word))
    {
        scope.prefetch_value(scope.offset_of(first), u64::MAX);
    }
}

#[inline]
fn length_at(scope: Scope<'_>, offset: u64, first: u8) -> Result<u64> {
    if first == LONG { scope.word(offset + 1) } else { Ok(first.into()) }
}

#[inline]
fn header_bytes(length: u64) -> u64 {
    if length < LONG.into() { 1 } else { LONG_HEADER_BYTES }
}

/// The size of a value's allocation.
#[inline]
fn room_bytes(length: u64) -> u64 {
    length.saturating_add(header_bytes(length) + 7) & !7
}

#[inline]
fn layout(editor: &mut Editor<'_>, length: u64) -> Result<Layout> {
    Of::<u8>::IT.layout(editor, room_bytes(length))
}

#[inline]
fn encode(value: &[u8], room: &mut [u8]) {
    let length = value.len() as u64;
    let (header, rest) = room.split_at_mut(header_bytes(length) as usize);
    header[0] = length.min(LONG.into()) as u8;
    if header[0] == LONG {
        header[1..].copy_from_slice(&length.to_le_bytes());
    }
    let (bytes, padding) = rest.split_at_mut(value.len());
    bytes.copy_from_slice(value);
    padding.fill(0);
}

/// A value whose object is locked for writing.
#[derive(Clone, Copy)]
pub(super) struct Locked {
    pub place: Place,
    pub partition: ObjectId,
    length: u64,
}

impl Locked {
    #[inline]
    pub fn at(tx: &mut WriteTx, place: Place) -> Result<Self> {
        let editor = tx.session.edit(place.object)?;
        let scope = editor.scope();
        let length = length_at(scope, place.offset, *scope.get(place.offset)?)?;
        if length < LARGE_BYTES as u64 {
            return Ok(Self { place, partition: place.object, length });
        }
        let root = scope.root_if(spec::<KvLarge>())?.ok_or_else(|| lost(scope))?;
        let partition = Place::of(Ref::<KvLarge>::new(scope, root)?.at(|it| &it.partition))?.object;
        Ok(Self { place, partition, length })
    }

    /// Replaces the value if the new one takes the same room, and says whether it did.
    #[inline]
    pub fn overwrite(self, tx: &mut WriteTx, value: &[u8]) -> Result<bool> {
        let (place, room) = (self.place, room_bytes(self.length));
        let is_small = place.object == self.partition && value.len() < LARGE_BYTES;
        if !is_small || room != room_bytes(value.len() as u64) {
            return Ok(false);
        }
        encode(value, tx.session.edit(place.object)?.write(place.offset, room)?);
        Ok(true)
    }

    pub fn free(self, tx: &mut WriteTx) -> Result<()> {
        if self.place.object != self.partition {
            return tx.delete_object(self.place.object);
        }
        let editor = &mut tx.session.edit(self.partition)?;
        let layout = layout(editor, self.length)?;
        editor.free(self.place.offset, layout)
    }
}

impl Kv {
    /// Stores a value. Only a large one may have `more`.
    #[inline]
    pub(super) fn store_value(
        self,
        tx: &mut WriteTx,
        partition: ObjectId,
        value: &[u8],
        more: Option<More<'_>>,
    ) -> Result<Place> {
        let editor = &mut tx.session.edit(partition)?;
        if value.len() >= LARGE_BYTES {
            return self.store_large(tx, partition, value, more);
        }
        allocate(editor, value).map(|offset| Place { object: partition, offset })
    }

    #[cold]
    fn store_large(
        self,
        tx: &mut WriteTx,
        partition: ObjectId,
        value: &[u8],
        more: Option<More<'_>>,
    ) -> Result<Place> {
        // Tied to its partition, it has that one's rights.
        let object = tx.create_object(Lifetime::TiedTo(partition))?;
        let (data, root) =
            (tx.root::<KvData>(partition)?.handle(), tx.set_root(object, KvLarge::default())?);
        #[cfg(feature = "std")]
        super::rights::inherit(tx, partition, root.object())?;
        tx.point(root.at(|root| &root.partition), data)?;
        let editor = &mut root.edit(tx)?;
        let (offset, mut length) = (allocate(editor, value)?, value.len() as u64);
        if let Some(more) = more {
            length = extend(editor, offset, length, more)?;
        }
        let room = room_bytes(length);
        editor.set(root.at(|root| &root.value).offset, &[offset, room, room])?;
        Ok(Place { object: root.object(), offset })
    }
}

#[inline]
pub(super) fn allocate(editor: &mut Editor<'_>, value: &[u8]) -> Result<u64> {
    let layout = layout(editor, value.len() as u64)?;
    let offset = editor.allocate(layout)?;
    encode(value, editor.fill(offset, layout.bytes)?);
    Ok(offset)
}

/// Reads the rest of a value straight into its new object, and gives its whole length.
fn extend(editor: &mut Editor<'_>, offset: u64, mut length: u64, more: More<'_>) -> Result<u64> {
    let (start, mut capacity) = (offset + LONG_HEADER_BYTES, length);
    loop {
        if length == capacity {
            capacity += LARGE_BYTES as u64;
            resize_last(editor, offset, length, capacity)?;
        }
        match more(editor.fill(start + length, capacity - length)?)? as u64 {
            0 => break,
            read => length = capacity.min(length.saturating_add(read)),
        }
    }
    resize_last(editor, offset, capacity, length)?;
    editor.fill(start + length, room_bytes(length) - LONG_HEADER_BYTES - length)?.fill(0);
    editor.init(offset + 1, &length).map(|()| length)
}

/// The heap's last allocation, freed and made again, keeps its place and its bytes.
fn resize_last(editor: &mut Editor<'_>, offset: u64, old: u64, new: u64) -> Result<()> {
    let (old, new) = (layout(editor, old)?, layout(editor, new)?);
    editor.free(offset, old)?;
    let has_stayed = editor.allocate(new)? == offset;
    has_stayed.then_some(()).ok_or_else(|| editor.scope().damaged("a growing value has moved"))
}
