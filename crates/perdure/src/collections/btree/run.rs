//! Adding many entries. Keys that rise above all others are gathered, and enter a leaf at a time.

use super::Writer;
use crate::Result;
use crate::typed::key::KeyForm;
use alloc::{borrow::ToOwned, vec::Vec};
use core::ops::Bound;
use perdure_engine::Editor;

/// A run ends at about this many bytes, and takes no longer key.
const RUN_BYTES: usize = 64 << 10;

/// Entries that a tree lacks so far. It starts as that of an empty tree.
#[derive(Default)]
pub(crate) struct Run {
    /// No key of the tree or the run is above this.
    greatest: Option<Vec<u8>>,
    keys: Vec<u8>,
    lengths: Vec<usize>,
    values: Vec<u8>,
}

impl Run {
    /// Call with every key on its way to the tree. Says whether it may be [pushed](Self::push).
    #[inline]
    pub fn admits(&mut self, form: KeyForm, key: &[u8]) -> bool {
        let is_greatest = self.greatest.as_deref().is_none_or(|it| form.compare(key, it).is_gt());
        if is_greatest {
            key.clone_into(self.greatest.get_or_insert_default());
        }
        is_greatest && key.len() <= RUN_BYTES
    }

    /// Gives the room for the key's value.
    #[inline]
    pub fn push(&mut self, key: &[u8], value_bytes: usize) -> &mut [u8] {
        let start = self.values.len();
        self.keys.extend_from_slice(key);
        self.lengths.push(key.len());
        self.values.resize(start + value_bytes, 0);
        &mut self.values[start..]
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.lengths.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.keys.len() + self.values.len() >= RUN_BYTES
    }

    pub fn flush(&mut self, editor: &mut Editor<'_>, tree: Writer<'_>) -> Result<()> {
        let mut rest = &self.keys[..];
        let keys = Vec::from_iter(self.lengths.drain(..).filter_map(|it| rest.split_off(..it)));
        let appended = tree.append(editor, &keys, &self.values);
        self.keys.clear();
        self.values.clear();
        appended
    }
}

/// Inserts entries in any order. The tree has them all once this is [finished](Self::finish).
pub(super) struct Filler<'a> {
    tree: Writer<'a>,
    run: Run,
}

impl<'a> Filler<'a> {
    pub fn new(editor: &Editor<'_>, tree: Writer<'a>) -> Result<Self> {
        let last = tree.reader.nearest(editor.scope(), tree.at, Bound::Unbounded, true)?;
        Ok(Self { tree, run: Run { greatest: last.map(|it| it.0.to_vec()), ..Run::default() } })
    }

    /// `store` sets every byte of the value.
    #[inline]
    pub fn put(
        &mut self,
        editor: &mut Editor<'_>,
        key: &[u8],
        store: impl FnOnce(&mut [u8]),
    ) -> Result<()> {
        let (tree, run) = (self.tree, &mut self.run);
        let is_admitted = run.admits(tree.reader.form, key);
        if run.is_full() || !is_admitted && !run.is_empty() {
            run.flush(editor, tree)?;
        }
        if !is_admitted {
            return tree.put(editor, key, store).map(drop);
        }
        store(run.push(key, tree.reader.value_bytes as usize));
        Ok(())
    }

    pub fn finish(mut self, editor: &mut Editor<'_>) -> Result<()> {
        self.run.flush(editor, self.tree)
    }
}
