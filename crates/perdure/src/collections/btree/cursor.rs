//! Finding keys, and walking over entries in either direction.

use super::node::{MAX_LEVELS, NODE_BYTES, Node, broken};
use crate::typed::key::KeyForm;
use crate::{Error, Result};
use core::ops::Bound;
use perdure_engine::Scope;

/// The offset of the number of entries, after the box of the root node.
pub(super) const LENGTH: u64 = 8;
/// How far ahead a walk asks for memory. The processor's own guesses stop at each page.
const AHEAD_BYTES: u64 = 1536;

/// Reads the trees of one type. Each method takes the offset `at` of a map or set.
#[derive(Clone, Copy)]
pub struct Reader {
    pub(crate) form: KeyForm,
    /// 0 for a set.
    pub(crate) value_bytes: u64,
}

/// Which child was taken at each level, and in the leaf how many entries come before.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub steps: [u8; MAX_LEVELS],
    pub leaf_level: usize,
}

/// A gap between two entries of a leaf, or at one of its ends.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    pub path: Path,
    pub leaf: Node<'t>,
    pub index: usize,
}

impl Reader {
    #[inline]
    pub(super) fn has_values(self) -> bool {
        self.value_bytes != 0
    }

    /// The number of entries.
    pub fn len(self, scope: Scope<'_>, at: u64) -> Result<u64> {
        scope.get::<[u64; 2]>(at).map(|words| words[1])
    }

    #[inline(always)]
    pub(super) fn root(self, scope: Scope<'_>, at: u64) -> Result<Option<Node<'_>>> {
        match *scope.get::<u64>(at)? {
            0 => Ok(None),
            root => Node::read(scope, root, self.has_values()).map(Some),
        }
    }

    /// Goes down to a leaf. `choose` is given each node and its level, and picks a child, or in the
    /// leaf a gap.
    #[inline(always)]
    pub(super) fn descend<'t>(
        self,
        scope: Scope<'t>,
        at: u64,
        mut choose: impl FnMut(&Node<'t>, usize) -> Option<usize>,
    ) -> Result<Option<Cursor<'t>>> {
        let Some(mut node) = self.root(scope, at)? else { return Ok(None) };
        let mut steps = [0; MAX_LEVELS];
        for level in 0..MAX_LEVELS {
            let Some(index) = choose(&node, level) else { break };
            if node.is_leaf() {
                let path = Path { steps, leaf_level: level };
                return Ok(Some(Cursor { path, leaf: node, index }));
            }
            steps[level] = index as u8;
            node = node.child(scope, index, self.has_values())?;
        }
        Err(broken(scope, node.offset))
    }

    /// The gap before the first key that is not below `key`, and whether that key is `key`.
    #[inline(always)]
    pub(super) fn seek<'t>(
        self,
        scope: Scope<'t>,
        at: u64,
        key: &[u8],
    ) -> Result<Option<(Cursor<'t>, bool)>> {
        let mut is_found = false;
        let cursor = self.descend(
            scope,
            at,
            #[inline(always)]
            |node, _| {
                let place = node.keys.search(node.raw, self.form, key, |index| {
                    if node.is_leaf() {
                        let bytes = self.value_bytes;
                        scope.prefetch(
                            node.raw.keys.items.wrapping_add(node.keys.start(index) as u64),
                        );
                        scope.prefetch_value(node.raw.values.item(index, bytes), bytes);
                    } else {
                        scope.prefetch(node.raw.children.item(index.saturating_sub(1), 8));
                    }
                })?;
                is_found = place.is_ok();
                let after = usize::from(!node.is_leaf());
                Some(place.unwrap_or_else(|gap| gap.saturating_sub(after)))
            },
        )?;
        Ok(cursor.map(|cursor| (cursor, is_found)))
    }

    /// The gap before all entries, or after them.
    #[inline]
    pub(super) fn edge(
        self,
        scope: Scope<'_>,
        at: u64,
        is_end: bool,
    ) -> Result<Option<Cursor<'_>>> {
        self.descend(scope, at, |node, _| Some(edge_of(node, is_end)))
    }

    /// The node at a level of a path.
    pub(super) fn node_at<'t>(
        self,
        scope: Scope<'t>,
        at: u64,
        path: &Path,
        level: usize,
    ) -> Result<Node<'t>> {
        let root = self.root(scope, at)?.ok_or_else(|| broken(scope, at))?;
        let mut steps = path.steps.iter().take(level);
        steps.try_fold(root, |node, step| node.child(scope, (*step).into(), self.has_values()))
    }

    /// The offset of a key's value, if the key is there. For a set, the offset means nothing.
    #[inline]
    pub fn get(self, scope: Scope<'_>, at: u64, key: &[u8]) -> Result<Option<u64>> {
        let found = self.seek(scope, at, key)?.filter(|(_, is_found)| *is_found);
        Ok(found.map(|(it, _)| it.leaf.raw.values.item(it.index, self.value_bytes)))
    }

    /// The entries between two bounds. There are none if the start is past the end.
    pub fn range<'t>(
        self,
        scope: Scope<'t>,
        at: u64,
        start: Bound<&[u8]>,
        end: Bound<&[u8]>,
    ) -> Entries<'t> {
        let (ends, leaves_left) = ([None; 2], scope.size() / NODE_BYTES + 2);
        let (failure, has_ended) = (None, false);
        let mut entries = Entries { tree: self, scope, at, ends, leaves_left, failure, has_ended };
        for (bound, is_end) in [(start, false), (end, true)] {
            let (Bound::Included(key) | Bound::Excluded(key)) = bound else { continue };
            let is_after = matches!(bound, Bound::Included(_)) == is_end;
            match self.seek(scope, at, key) {
                Ok(Some((mut cursor, is_found))) => {
                    cursor.index += usize::from(is_found && is_after);
                    entries.ends[usize::from(is_end)] = Some(cursor);
                }
                Ok(None) => entries.has_ended = true,
                Err(error) => (entries.failure, entries.has_ended) = (Some(error), true),
            }
        }
        if let [Some(front), Some(back)] = &entries.ends {
            entries.has_ended |= front.path.steps > back.path.steps;
        }
        entries
    }

    /// The first entry from a bound on, or with `is_reverse` the last up to it. A loop that feeds
    /// each key back as an excluded bound ends, even in a damaged tree.
    pub fn nearest<'t>(
        self,
        scope: Scope<'t>,
        at: u64,
        bound: Bound<&[u8]>,
        is_reverse: bool,
    ) -> Result<Option<(&'t [u8], u64)>> {
        let found = match is_reverse {
            false => self.range(scope, at, bound, Bound::Unbounded).next(),
            true => self.range(scope, at, Bound::Unbounded, bound).next_back(),
        };
        let found = found.transpose()?;
        if let (Some((key, _)), Bound::Excluded(from)) = (found, bound) {
            let (low, high) = if is_reverse { (key, from) } else { (from, key) };
            if self.form.compare(low, high).is_ge() {
                return Err(broken(scope, at));
            }
        }
        Ok(found)
    }
}

#[inline]
fn edge_of(node: &Node<'_>, is_end: bool) -> usize {
    if is_end { node.count() - usize::from(!node.is_leaf()) } else { 0 }
}

/// Neighbours in one leaf.
pub(crate) struct Stretch<'t> {
    pub count: usize,
    /// End to end.
    pub keys: &'t [u8],
    pub last_key: &'t [u8],
    /// The offset of the first.
    pub values: u64,
}

/// Keys, and the offsets of their values. An error ends it.
#[derive(Clone)]
pub struct Entries<'t> {
    tree: Reader,
    pub(crate) scope: Scope<'t>,
    at: u64,
    /// The front and the back. One with no bound is not sought until it is used.
    ends: [Option<Cursor<'t>>; 2],
    /// More leaves than the object has room for mean that nodes are shared.
    leaves_left: u64,
    failure: Option<Error>,
    has_ended: bool,
}

impl<'t> Entries<'t> {
    pub(super) fn stop(&mut self) {
        self.has_ended = true;
    }

    #[inline(always)]
    fn step(&mut self, is_back: bool) -> Option<Result<(&'t [u8], u64)>> {
        while !self.has_ended {
            if let [Some(front), Some(back)] = &self.ends
                && front.leaf.offset == back.leaf.offset
                && front.index >= back.index
            {
                break;
            }
            if let Some(cursor) = &mut self.ends[usize::from(is_back)] {
                let index = cursor.index.wrapping_sub(is_back.into());
                if index < cursor.leaf.count() {
                    cursor.index = index + usize::from(!is_back);
                    let value = cursor.leaf.raw.values.item(index, self.tree.value_bytes);
                    let ahead = if is_back { AHEAD_BYTES.wrapping_neg() } else { AHEAD_BYTES };
                    self.scope.prefetch_value(value.wrapping_add(ahead), self.tree.value_bytes);
                    let key = cursor.leaf.key(self.scope, index);
                    return Some(
                        key.map(|key| (key, value)).inspect_err(|_| self.has_ended = true),
                    );
                }
            }
            match self.next_leaf(is_back) {
                Ok(Some(cursor)) => self.ends[usize::from(is_back)] = Some(cursor),
                ended => (self.failure, self.has_ended) = (ended.err(), true),
            }
        }
        self.failure.take().map(Err)
    }

    /// Takes up to `most` entries from the front, and no more than their leaf has.
    pub(crate) fn next_run(&mut self, most: usize) -> Result<Option<Stretch<'t>>> {
        let Some((_, values)) = self.step(false).transpose()? else { return Ok(None) };
        let [Some(front), back] = &mut self.ends else { return Ok(None) };
        let back = back.as_ref().filter(|back| back.leaf.offset == front.leaf.offset);
        let (first, end) = (front.index - 1, back.map_or(front.leaf.count(), |back| back.index));
        front.index = end.min(first + most).max(front.index);
        let (leaf, count) = (front.leaf, front.index - first);
        let keys = leaf.keys.bytes.get(leaf.keys.start(first)..leaf.keys.start(front.index));
        let keys = keys.ok_or_else(|| broken(self.scope, leaf.offset))?;
        Ok(Some(Stretch { count, keys, last_key: leaf.key(self.scope, front.index - 1)?, values }))
    }

    #[inline(never)]
    fn next_leaf(&mut self, is_back: bool) -> Result<Option<Cursor<'t>>> {
        let Self { tree, scope, at, .. } = *self;
        self.leaves_left = self.leaves_left.checked_sub(1).ok_or_else(|| broken(scope, at))?;
        let Some(Cursor { path, .. }) = self.ends[usize::from(is_back)] else {
            return tree.edge(scope, at, is_back);
        };
        let mut turn = None;
        tree.descend(scope, at, |node, level| {
            let step = usize::from(path.steps[level]);
            if !node.is_leaf() && step != edge_of(node, !is_back) {
                turn = Some((level, if is_back { step - 1 } else { step + 1 }));
            }
            Some(step)
        })?;
        let Some((turn, step)) = turn else { return Ok(None) };
        tree.descend(scope, at, |node, level| match level {
            _ if level < turn => Some(path.steps[level].into()),
            _ if level == turn => Some(step),
            _ => Some(edge_of(node, is_back)),
        })
    }
}

impl<'t> Iterator for Entries<'t> {
    type Item = Result<(&'t [u8], u64)>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.step(false)
    }
}

impl DoubleEndedIterator for Entries<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.step(true)
    }
}
