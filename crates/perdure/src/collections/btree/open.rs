//! Changing one node.

use super::change::Writer;
use super::column::{Column, Items, Room};
use super::keys::{Keys, common, head};
use super::node::{FAN_OUT, FULL_KEY_BYTES, Node, RawNode, broken};
use crate::Result;
use alloc::vec::Vec;
use core::ops::Range;
use perdure_engine::Editor;

/// Keys that are numbers are read in place, so their room must be aligned for the widest.
const KEY_ALIGN: usize = 16;

/// A copy of a node. Its columns change at once, and the node itself, in one record of the log,
/// when it is [stored](Self::store).
pub(super) struct Open<'a> {
    tree: Writer<'a>,
    pub offset: u64,
    raw: RawNode,
    is_leaf: bool,
    /// A root takes room as it needs it, so that a small tree is small. Others take all at once.
    is_root: bool,
}

impl<'a> Open<'a> {
    #[inline]
    pub fn of(tree: Writer<'a>, node: &Node<'_>, is_root: bool) -> Self {
        Self { tree, offset: node.offset, raw: *node.raw, is_leaf: node.is_leaf(), is_root }
    }

    pub fn new(
        tree: Writer<'a>,
        editor: &mut Editor<'_>,
        is_leaf: bool,
        is_root: bool,
    ) -> Result<Self> {
        let [children, values, keys, ends] = [Column::EMPTY; 4];
        let (count, width, shared, heads) = (0, 0, 0, [0; FAN_OUT]);
        let raw = RawNode { children, values, keys, ends, count, width, shared, heads };
        let layout = tree.parts.layout(editor, Room::Node, 1)?;
        Ok(Self { tree, offset: editor.allocate(layout)?, raw, is_leaf, is_root })
    }

    pub fn count(&self) -> usize {
        self.raw.count as usize
    }

    #[inline]
    pub fn store(&self, editor: &mut Editor<'_>) -> Result<()> {
        editor.set(self.offset, &self.raw)
    }

    /// Frees the node, but neither its children nor what its values own.
    pub fn free(&self, editor: &mut Editor<'_>) -> Result<()> {
        let (raw, parts) = (&self.raw, self.tree.parts);
        raw.children.free(editor, parts, Room::Children)?;
        raw.values.free(editor, parts, Room::Values)?;
        raw.keys.free(editor, parts, Room::Keys)?;
        raw.ends.free(editor, parts, Room::Ends)?;
        let layout = parts.layout(editor, Room::Node, 1)?;
        editor.free(self.offset, layout)
    }

    /// Adds an entry whose value or child starts with `payload` and goes on with zeros, and gives
    /// the offset of that.
    #[inline]
    pub fn insert(
        &mut self,
        editor: &mut Editor<'_>,
        index: usize,
        key: &[u8],
        payload: &[u8],
    ) -> Result<u64> {
        self.splice(editor, index..index, &[key], payload)?;
        let (column, items) = self.payloads();
        Ok(column.item(index, items.bytes))
    }

    pub fn remove(&mut self, editor: &mut Editor<'_>, range: Range<usize>) -> Result<()> {
        self.splice(editor, range, &[], &[])
    }

    /// Appends the entries of `from` that start at `start`. The caller takes them out of `from`.
    pub fn append(&mut self, editor: &mut Editor<'_>, from: &mut Self, start: usize) -> Result<()> {
        let (scope, count) = (editor.scope(), from.count());
        let keys = from.keys(editor)?;
        let keys: Option<Vec<_>> = (start..count).map(|at| Some(keys.get(at)?.to_vec())).collect();
        let keys = keys.filter(|_| from.is_leaf == self.is_leaf && from.offset != self.offset);
        let keys = keys.ok_or_else(|| broken(scope, from.offset))?;
        let (column, items) = from.payloads();
        let payloads =
            scope.bytes(column.item(start, items.bytes), keys.len() as u64 * items.bytes);
        let (payloads, end) = (payloads?.to_vec(), self.count());
        self.splice(editor, end..end, &Vec::from_iter(keys.iter().map(Vec::as_slice)), &payloads)
    }

    /// Replaces the entries in `range`. Their values or children are `payloads`, and then zeros.
    pub fn splice(
        &mut self,
        editor: &mut Editor<'_>,
        range: Range<usize>,
        keys: &[&[u8]],
        payloads: &[u8],
    ) -> Result<()> {
        self.splice_keys(editor, range.clone(), keys)?;
        let (column, items) = self.payloads();
        if items.bytes == 0 {
            return Ok(());
        }
        column.splice(editor, items, range, keys.len(), |out| {
            let (given, rest) = out.split_at_mut(payloads.len().min(out.len()));
            given.copy_from_slice(&payloads[..given.len()]);
            rest.fill(0);
        })
    }

    /// How many entries to make room for.
    #[inline]
    fn slots(&self, count: usize) -> usize {
        if self.is_root { count.next_power_of_two().max(4) } else { FAN_OUT }
    }

    #[inline]
    fn items(&self, room: Room, bytes: u64, wanted: usize) -> Items<'a> {
        Items { parts: self.tree.parts, room, bytes, wanted: wanted as u64 }
    }

    #[inline]
    fn payloads(&mut self) -> (&mut Column, Items<'a>) {
        let slots = self.slots(self.count());
        let values = self.items(Room::Values, self.tree.reader.value_bytes, slots);
        let children = self.items(Room::Children, 8, slots);
        match self.is_leaf {
            true => (&mut self.raw.values, values),
            false => (&mut self.raw.children, children),
        }
    }

    #[inline]
    fn keys<'e>(&self, editor: &'e Editor<'_>) -> Result<Keys<'e>> {
        Keys::read(editor.scope(), &self.raw)?.ok_or_else(|| broken(editor.scope(), self.offset))
    }

    /// Replaces the keys in `range`, and leaves values and children as they are.
    pub fn splice_keys(
        &mut self,
        editor: &mut Editor<'_>,
        range: Range<usize>,
        new: &[&[u8]],
    ) -> Result<()> {
        let (old, old_count) = (self.keys(editor)?, self.count());
        let span = old.start(range.start)..old.start(range.end);
        if range.start > range.end
            || range.end > old_count
            || old_count - range.len() + new.len() > FAN_OUT
            || old.bytes.get(span.clone()).is_none()
        {
            return Err(broken(editor.scope(), self.offset));
        }
        let (kept, added) = (old_count - range.len(), new.iter().map(|key| key.len()).sum());
        let (count, total) = (kept + new.len(), old.bytes.len() - span.len() + added);
        let width = if kept == 0 { added / count.max(1) } else { self.raw.width as usize };
        let is_even = (kept == 0 || old.ends.is_empty()) && new.iter().all(|it| it.len() == width);
        let slots = self.slots(count);
        if !is_even {
            let length = |at| old.start(at + 1).wrapping_sub(old.start(at));
            let from = if old.ends.is_empty() { 0 } else { range.start };
            let lengths = ((from..range.start).map(length))
                .chain(new.iter().map(|key| key.len()))
                .chain((range.end..old_count).map(length));
            let (mut ends, mut end) = ([[0; 4]; FAN_OUT], old.start(from));
            for (out, length) in ends.iter_mut().zip(lengths) {
                end = end.wrapping_add(length);
                *out = (end as u32).to_le_bytes();
            }
            let (items, stale) = (self.items(Room::Ends, 4, slots), from..old.ends.len());
            let fill = |out: &mut [u8]| out.copy_from_slice(ends[..count - from].as_flattened());
            self.raw.ends.splice(editor, items, stale, count - from, fill)?;
        } else if !old.ends.is_empty() {
            self.raw.ends.free(editor, self.tree.parts, Room::Ends)?;
            self.raw.ends = Column::EMPTY;
        }
        let expected = if is_even { width * slots } else { total * slots / count * 9 / 8 };
        let wanted = expected.clamp(total, total + FULL_KEY_BYTES).next_multiple_of(KEY_ALIGN);
        let items = self.items(Room::Keys, 1, wanted);
        self.raw.keys.splice(editor, items, span, added, |mut out| {
            for key in new {
                let (room, rest) = out.split_at_mut(key.len());
                room.copy_from_slice(key);
                out = rest;
            }
        })?;
        (self.raw.count, self.raw.width) = (count as u32, if is_even { width as u32 } else { 0 });
        self.raw.heads.copy_within(range.end..old_count, range.start + new.len());
        self.raw.heads[count..old_count.max(count)].fill(0);
        let is_at_an_edge = range.start == 0 || range.end == old_count;
        self.set_heads(editor, range.start..range.start + new.len(), is_at_an_edge)
    }

    /// Sets the heads of new keys, and all if the common prefix has changed.
    #[inline]
    fn set_heads(
        &mut self,
        editor: &Editor<'_>,
        mut new: Range<usize>,
        is_at_an_edge: bool,
    ) -> Result<()> {
        let (keys, form, count) = (self.keys(editor)?, self.tree.reader.form, self.count());
        let offset = self.offset;
        let key = |at| keys.get(at).ok_or_else(|| broken(editor.scope(), offset));
        if is_at_an_edge {
            let shared = if count == 0 { 0 } else { common(form, key(0)?, key(count - 1)?) };
            if core::mem::replace(&mut self.raw.shared, shared) != shared {
                new = 0..count;
            }
        }
        for at in new {
            self.raw.heads[at] = head(form, key(at)?, self.raw.shared);
        }
        Ok(())
    }
}
