//! One of a node's vectors, whatever the type of its items.

use crate::Result;
use crate::typed::item::{Item, Of};
use core::ops::Range;
use perdure_derive::Stored;
use perdure_engine::{Editor, Layout};

/// A column with more room than this gives back what it is far from needing.
const KEPT_BYTES: u64 = 64 << 10;

/// What a tree allocates.
#[derive(Clone, Copy)]
pub(crate) enum Room {
    Node,
    Children,
    Values,
    Keys,
    Ends,
}

/// The types of a tree. Only allocating and freeing ask for them.
pub(crate) trait Parts {
    fn layout(&self, editor: &mut Editor<'_>, room: Room, count: u64) -> Result<Layout>;
    fn free_value(&self, editor: &mut Editor<'_>, offset: u64) -> Result<()>;
}

/// The types of a node, of a box that holds one, and of a value.
impl<N: Item, C: Item, V: Item> Parts for (N, C, V) {
    fn layout(&self, editor: &mut Editor<'_>, room: Room, count: u64) -> Result<Layout> {
        match room {
            Room::Node => self.0.layout(editor, count),
            Room::Children => self.1.layout(editor, count),
            Room::Values => self.2.layout(editor, count),
            Room::Keys => Of::<u8>::IT.layout(editor, count),
            Room::Ends => Of::<u32>::IT.layout(editor, count),
        }
    }

    fn free_value(&self, editor: &mut Editor<'_>, offset: u64) -> Result<()> {
        self.2.free_contents(editor, offset, 1)
    }
}

/// The items of a column.
#[derive(Clone, Copy)]
pub(super) struct Items<'a> {
    pub parts: &'a dyn Parts,
    pub room: Room,
    pub bytes: u64,
    /// The capacity to take, if the column must move.
    pub wanted: u64,
}

/// The words of a `PVec`.
#[derive(Stored, Clone, Copy)]
#[repr(C)]
pub(super) struct Column {
    pub items: u64,
    pub length: u64,
    pub capacity: u64,
}

impl Column {
    pub const EMPTY: Self = Self { items: 0, length: 0, capacity: 0 };

    #[inline(always)]
    pub fn item(&self, index: usize, item_bytes: u64) -> u64 {
        self.items.wrapping_add((index as u64).wrapping_mul(item_bytes))
    }

    /// Replaces the items in `range` with `added` others, whose bytes `fill` must set.
    #[inline]
    pub fn splice(
        &mut self,
        editor: &mut Editor<'_>,
        of: Items<'_>,
        range: Range<usize>,
        added: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<()> {
        let (scope, room_bytes) = (editor.scope(), self.capacity.saturating_mul(of.bytes));
        scope.bytes(self.items, room_bytes)?;
        if range.start > range.end || range.end as u64 > self.length || self.length > self.capacity
        {
            return Err(super::node::broken(scope, self.items));
        }
        let (old, size) = (self.length as usize, of.bytes as usize);
        let new = old - range.len() + added;
        if new as u64 > self.capacity {
            self.relocate(editor, of, of.wanted.max(new as u64))?;
        }
        if added != 0 || !range.is_empty() {
            let changed = (old.max(new) - range.start) * size;
            let bytes = editor.write(self.item(range.start, of.bytes), changed as u64)?;
            bytes.copy_within(range.len() * size..(old - range.start) * size, added * size);
            bytes[(new - range.start) * size..].fill(0);
            fill(&mut bytes[..added * size]);
        }
        self.length = new as u64;
        let enough = of.wanted.max(self.length).max(1);
        if room_bytes > KEPT_BYTES && self.capacity / 4 > enough {
            self.relocate(editor, of, enough)?;
        }
        Ok(())
    }

    #[cold]
    fn relocate(&mut self, editor: &mut Editor<'_>, of: Items<'_>, capacity: u64) -> Result<()> {
        let (layout, used) = (of.parts.layout(editor, of.room, capacity)?, self.length * of.bytes);
        let items = editor.allocate(layout)?;
        editor.copy_to_new(self.items, items, used)?;
        editor.fill(items + used, layout.bytes - used)?.fill(0);
        self.free(editor, of.parts, of.room)?;
        *self = Self { items, capacity, ..*self };
        Ok(())
    }

    /// Frees the room, but nothing that the items own.
    pub fn free(&self, editor: &mut Editor<'_>, parts: &dyn Parts, room: Room) -> Result<()> {
        if self.capacity == 0 {
            return Ok(());
        }
        let layout = parts.layout(editor, room, self.capacity)?;
        editor.free(self.items, layout)
    }
}
