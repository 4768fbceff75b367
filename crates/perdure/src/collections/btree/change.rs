//! Inserting and removing: splitting full nodes, and merging sparse ones.

use super::column::Parts;
use super::cursor::{Cursor, LENGTH, Path, Reader};
use super::keys::MAX_KEY_BYTES;
use super::node::{FAN_OUT, FEWEST_TO_SPLIT, FULL_KEY_BYTES, MAX_LEVELS, Node, broken};
use super::open::Open;
use crate::{Error, ErrorKind, Result};
use alloc::{format, vec::Vec};
use core::ops::Bound;
use perdure_engine::{Editor, Scope};

/// A node with no more entries than this looks for a neighbour to merge with.
const SPARSE: usize = FAN_OUT * 3 / 8;
/// A merged node keeps room, so that an entry that comes and goes does not split it again.
const MOST_MERGED: usize = FAN_OUT * 3 / 4;
/// With long keys, a node may need halving several times.
const MOST_SPLITS: usize = 8 * MAX_LEVELS;

/// Judges an entry by its key and the offset of its value.
type Keep<'a> = &'a mut dyn FnMut(Scope<'_>, &[u8], u64) -> Result<bool>;

/// Changes one tree. After an error the transaction must not commit.
#[derive(Clone, Copy)]
pub(crate) struct Writer<'a> {
    pub reader: Reader,
    pub parts: &'a dyn Parts,
    /// The offset of the map or set.
    pub at: u64,
}

impl<'a> Writer<'a> {
    /// The offset of a key's value, and whether it is new, and so all zeros.
    pub fn entry(self, editor: &mut Editor<'_>, key: &[u8]) -> Result<(u64, bool)> {
        if key.len() > MAX_KEY_BYTES {
            let message = format!("a key may have 256 MiB, and this one has {} bytes", key.len());
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        for _ in 0..MOST_SPLITS {
            let Some((Cursor { path, leaf, index }, is_found)) =
                self.reader.seek(editor.scope(), self.at, key)?
            else {
                let root = Open::new(self, editor, true, true)?;
                self.set_root(editor, &root)?;
                continue;
            };
            if is_found {
                return Ok((leaf.raw.values.item(index, self.reader.value_bytes), false));
            }
            leaf.prefetch_from(editor.scope(), index, self.reader.value_bytes);
            if leaf.is_full() {
                let is_last = index == leaf.count();
                self.split(editor, &path, is_last.then_some(key))?;
                continue;
            }
            let mut leaf = Open::of(self, &leaf, path.leaf_level == 0);
            let value = leaf.insert(editor, index, key, &[])?;
            leaf.store(editor)?;
            if index == 0 {
                self.lower_bounds(editor, &path, key)?;
            }
            return self.add_to_length(editor, 1).map(|()| (value, true));
        }
        Err(broken(editor.scope(), self.at))
    }

    /// Sets a key's value, freeing any that it had, and gives its offset. `store` sets every byte.
    #[inline]
    pub fn put(
        self,
        editor: &mut Editor<'_>,
        key: &[u8],
        store: impl FnOnce(&mut [u8]),
    ) -> Result<u64> {
        let ((place, is_new), bytes) = (self.entry(editor, key)?, self.reader.value_bytes);
        match (bytes, is_new) {
            (0, _) => {}
            (_, true) => store(editor.fill(place, bytes)?),
            (_, false) => {
                self.parts.free_value(editor, place)?;
                store(editor.write(place, bytes)?);
            }
        }
        Ok(place)
    }

    /// Adds entries a leaf at a time. The keys must rise, and lie above all that are there.
    /// `values` is the bytes of their values, end to end.
    pub fn append(
        self,
        editor: &mut Editor<'_>,
        mut keys: &[&[u8]],
        mut values: &[u8],
    ) -> Result<()> {
        let value_bytes = self.reader.value_bytes as usize;
        while let [first, rest @ ..] = keys {
            // This finds or makes a leaf with room.
            self.put(editor, first, |out| out.copy_from_slice(&values[..value_bytes]))?;
            let end = self.reader.edge(editor.scope(), self.at, true)?;
            let Cursor { path, leaf, index } =
                end.ok_or_else(|| broken(editor.scope(), self.at))?;
            let mut bytes = leaf.keys.bytes.len();
            let fits = |key: &&&[u8]| {
                bytes += key.len();
                bytes <= FULL_KEY_BYTES
            };
            let count = rest.iter().take(FAN_OUT - index).take_while(fits).count();
            let mut leaf = Open::of(self, &leaf, path.leaf_level == 0);
            let (taken, later) = values[value_bytes..].split_at(count * value_bytes);
            leaf.splice(editor, index..index, &rest[..count], taken)?;
            leaf.store(editor)?;
            self.add_to_length(editor, count as i64)?;
            (keys, values) = (&rest[count..], later);
        }
        Ok(())
    }

    /// Frees what the value at `offset` owns.
    fn free_value(self, editor: &mut Editor<'_>, offset: u64) -> Result<()> {
        if self.reader.has_values() { self.parts.free_value(editor, offset) } else { Ok(()) }
    }

    /// Frees a key and its value, and says whether it was there.
    pub fn remove(self, editor: &mut Editor<'_>, key: &[u8]) -> Result<bool> {
        let Some((Cursor { path, leaf, mut index }, true)) =
            self.reader.seek(editor.scope(), self.at, key)?
        else {
            return Ok(false);
        };
        leaf.prefetch_from(editor.scope(), index, self.reader.value_bytes);
        let value = leaf.raw.values.item(index, self.reader.value_bytes);
        let mut node = Open::of(self, &leaf, path.leaf_level == 0);
        self.free_value(editor, value)?;
        self.add_to_length(editor, -1)?;
        for level in (0..=path.leaf_level).rev() {
            node.remove(editor, index..index + 1)?;
            node.store(editor)?;
            let Some(above) = level.checked_sub(1) else { break };
            index = path.steps[above].into();
            if node.count() > SPARSE {
                return Ok(true);
            } else if node.count() == 0 {
                node.free(editor)?;
            } else if let Some(freed) = self.merge(editor, &path, above)? {
                index = freed;
            } else {
                return Ok(true);
            }
            node = self.open(editor, &path, above)?;
        }
        self.lower_root(editor).map(|()| true)
    }

    /// Removes the entries that `keep` refuses.
    pub fn retain(self, editor: &mut Editor<'_>, keep: Keep<'_>) -> Result<()> {
        let mut removed = None::<Vec<u8>>;
        'resume: loop {
            let start = removed.as_deref().map_or(Bound::Unbounded, Bound::Excluded);
            for entry in self.reader.range(editor.scope(), self.at, start, Bound::Unbounded) {
                let (key, value) = entry?;
                if !keep(editor.scope(), key, value)? {
                    let key = removed.insert(key.to_vec());
                    self.remove_found(editor, key)?;
                    continue 'resume;
                }
            }
            return Ok(());
        }
    }

    /// Removes a key that a walk has met.
    pub fn remove_found(self, editor: &mut Editor<'_>, key: &[u8]) -> Result<()> {
        self.remove(editor, key)?.then_some(()).ok_or_else(|| broken(editor.scope(), self.at))
    }

    fn open(self, editor: &Editor<'_>, path: &Path, level: usize) -> Result<Open<'a>> {
        Ok(Open::of(self, &self.reader.node_at(editor.scope(), self.at, path, level)?, level == 0))
    }

    fn add_to_length(self, editor: &mut Editor<'_>, change: i64) -> Result<()> {
        let length = self.reader.len(editor.scope(), self.at)?;
        editor.set(self.at + LENGTH, &length.saturating_add_signed(change))
    }

    fn set_root(self, editor: &mut Editor<'_>, root: &Open<'_>) -> Result<()> {
        root.store(editor)?;
        editor.set(self.at, &root.offset)
    }

    /// A key that is now the least under a node becomes that node's first key.
    fn lower_bounds(self, editor: &mut Editor<'_>, path: &Path, key: &[u8]) -> Result<()> {
        for level in (0..path.leaf_level).rev() {
            let node = self.reader.node_at(editor.scope(), self.at, path, level)?;
            if self.reader.form.compare(node.key(editor.scope(), 0)?, key).is_le() {
                break;
            }
            let mut node = Open::of(self, &node, level == 0);
            node.splice_keys(editor, 0..1, &[key])?;
            node.store(editor)?;
        }
        Ok(())
    }

    /// One step towards room in the full leaf of a path: splits the lowest node whose parent has
    /// room, or adds a level. `last` is the new key, if it is above all others in the leaf.
    #[cold]
    fn split(self, editor: &mut Editor<'_>, path: &Path, mut last: Option<&[u8]>) -> Result<()> {
        let (scope, mut with_room) = (editor.scope(), None);
        for level in 0..path.leaf_level {
            let node = self.reader.node_at(scope, self.at, path, level)?;
            last = last.filter(|_| usize::from(path.steps[level]) + 1 == node.count());
            with_room = if node.is_full() { with_room } else { Some(level) };
        }
        let Some(above) = with_room else { return self.raise_root(editor, path) };
        let node = self.reader.node_at(scope, self.at, path, above + 1)?;
        // Ascending keys leave full nodes behind them.
        let (kept, least) = match last {
            Some(key) if node.is_leaf() => (node.count(), key.to_vec()),
            Some(_) => (node.count() - 1, node.key(scope, node.count() - 1)?.to_vec()),
            None => (node.count() / 2, node.key(scope, node.count() / 2)?.to_vec()),
        };
        let (mut left, is_leaf) = (Open::of(self, &node, false), node.is_leaf());
        let mut parent = self.open(editor, path, above)?;
        let mut right = Open::new(self, editor, is_leaf, false)?;
        if kept < left.count() {
            right.append(editor, &mut left, kept)?;
            left.remove(editor, kept..left.count())?;
            left.store(editor)?;
        }
        right.store(editor)?;
        let index = usize::from(path.steps[above]) + 1;
        parent.insert(editor, index, &least, &right.offset.to_le_bytes())?;
        parent.store(editor)
    }

    fn raise_root(self, editor: &mut Editor<'_>, path: &Path) -> Result<()> {
        let old = self.reader.node_at(editor.scope(), self.at, path, 0)?;
        let (least, child) = (old.key(editor.scope(), 0)?.to_vec(), old.offset);
        let mut root = Open::new(self, editor, false, true)?;
        root.insert(editor, 0, &least, &child.to_le_bytes())?;
        self.set_root(editor, &root)
    }

    /// Frees roots that have one child, or no entry.
    fn lower_root(self, editor: &mut Editor<'_>) -> Result<()> {
        for _ in 0..MAX_LEVELS {
            let Some(root) = self.reader.root(editor.scope(), self.at)? else { break };
            let next = match root.count() {
                0 => 0,
                1 if !root.is_leaf() => editor.word(root.raw.children.items)?,
                _ => break,
            };
            let root = Open::of(self, &root, true);
            root.free(editor)?;
            editor.set(self.at, &next)?;
        }
        Ok(())
    }

    /// Merges the child that a path takes at a level with a neighbour, if they fit one node, and
    /// gives the index of the one that was freed.
    fn merge(self, editor: &mut Editor<'_>, path: &Path, level: usize) -> Result<Option<usize>> {
        let (scope, index) = (editor.scope(), usize::from(path.steps[level]));
        let parent = self.reader.node_at(scope, self.at, path, level)?;
        let child = |index| parent.child(scope, index, self.reader.has_values());
        for second in [index, index + 1].into_iter().filter(|it| (1..parent.count()).contains(it)) {
            let (left, right) = (child(second - 1)?, child(second)?);
            if fit_together(&left, &right) {
                let [mut left, mut right] = [left, right].map(|it| Open::of(self, &it, false));
                left.append(editor, &mut right, 0)?;
                left.store(editor)?;
                return right.free(editor).map(|()| Some(second));
            }
        }
        Ok(None)
    }
}

fn fit_together(left: &Node<'_>, right: &Node<'_>) -> bool {
    let (count, bytes) =
        (left.count() + right.count(), left.keys.bytes.len() + right.keys.bytes.len());
    count < FEWEST_TO_SPLIT * 3 / 4 || count <= MOST_MERGED && bytes <= FULL_KEY_BYTES * 3 / 4
}
