//! A red-black tree at an offset, whatever its keys and values are.
//!
//! The tree is the offset of its root, and its length. A node starts with the offsets of its two
//! children, and has its colour in the byte after its key.

pub(crate) use super::walk::Walk;

use super::balance::Tree;
use crate::Result;
use crate::collections::Allowance;
use crate::collections::nodes::{self, LINK_BYTES, Nodes};
use crate::typed::item::Item;
use core::cmp::Ordering;
use perdure_engine::{Editor, Scope};

pub(crate) type Side = usize;
pub(crate) const LEFT: Side = 0;
pub(crate) const RIGHT: Side = 1;

/// A tree is at most twice as deep as a perfect one, and an object has room for 2^36 nodes.
pub(super) const MAX_DEPTH: usize = 72;

const LENGTH: u64 = 8;

/// Nodes on a way down from the root, and the side on which each was left.
#[derive(Clone)]
pub(super) struct Path {
    /// Nodes lie at multiples of 8, which leaves a bit for the side.
    steps: [u64; MAX_DEPTH],
    pub depth: usize,
}

impl Path {
    pub const EMPTY: Self = Self { steps: [0; MAX_DEPTH], depth: 0 };

    #[inline(always)]
    pub fn push(&mut self, scope: Scope<'_>, node: u64, side: Side) -> Result<()> {
        *self.steps.get_mut(self.depth).ok_or_else(|| too_deep(scope))? = node | side as u64;
        self.depth += 1;
        Ok(())
    }

    #[inline]
    pub fn last(&self) -> Option<(u64, Side)> {
        let step = self.steps.get(self.depth.checked_sub(1)?)?;
        Some((step & !1, (step & 1) as Side))
    }

    #[inline]
    pub fn pop(&mut self) -> Option<(u64, Side)> {
        self.last().inspect(|_| self.depth -= 1)
    }

    /// The offset of the link that the path ends in, in the tree at `at`.
    #[inline]
    pub fn link(&self, at: u64) -> u64 {
        self.last().map_or(at, |(node, side)| node.wrapping_add(8 * side as u64))
    }

    /// Puts another node in the place of the one at `depth`.
    pub fn replace(&mut self, depth: usize, node: u64) {
        self.steps[depth] = node | self.steps[depth] & 1;
    }
}

#[cold]
pub(super) fn too_deep(scope: Scope<'_>) -> crate::Error {
    scope.damaged("a red-black tree is too deep, or runs in a circle")
}

#[inline(always)]
pub(super) fn children(scope: Scope<'_>, node: u64) -> Result<[u64; 2]> {
    scope.get(node).copied()
}

#[inline(always)]
pub(super) fn colour_offset(nodes: impl Nodes) -> u64 {
    nodes.key_offset() + nodes.form().fixed_bytes().unwrap_or(size_of::<crate::PBytes>() as u64)
}

/// A missing node is black.
#[inline(always)]
pub(super) fn is_red(scope: Scope<'_>, nodes: impl Nodes, node: u64) -> Result<bool> {
    Ok(node != 0 && *scope.get::<bool>(node.wrapping_add(colour_offset(nodes)))?)
}

/// A key's node. `pass` is told each node on the way, and the side on which it was left.
#[inline(always)]
fn search(
    scope: Scope<'_>,
    at: u64,
    nodes: impl Nodes,
    key: &[u8],
    mut pass: impl FnMut(u64, Side) -> Result<()>,
) -> Result<Option<u64>> {
    let mut node = *scope.get::<u64>(at)?;
    for _ in 0..=MAX_DEPTH {
        if node == 0 {
            return Ok(None);
        }
        let [left, right] = children(scope, node)?;
        [left, right].into_iter().for_each(|child| scope.prefetch(child));
        let order = nodes.form().compare(key, nodes.key(scope, node)?);
        if order.is_eq() {
            return Ok(Some(node));
        }
        pass(node, Side::from(order.is_gt()))?;
        node = if order.is_gt() { right } else { left };
    }
    Err(too_deep(scope))
}

#[inline]
pub(crate) fn length(scope: Scope<'_>, at: u64) -> Result<u64> {
    Ok(scope.get::<[u64; 2]>(at)?[1])
}

/// A key's node.
#[inline]
pub(crate) fn find(
    scope: Scope<'_>,
    at: u64,
    nodes: impl Nodes,
    key: &[u8],
) -> Result<Option<u64>> {
    search(scope, at, nodes, key, |_, _| Ok(()))
}

/// The outermost node on one side, from `node` down.
pub(super) fn descend(scope: Scope<'_>, mut node: u64, side: Side, path: &mut Path) -> Result<u64> {
    while let child @ 1.. = children(scope, node)?[side] {
        path.push(scope, node, side)?;
        node = child;
    }
    Ok(node)
}

/// The node of the least or the greatest key.
pub(crate) fn end(scope: Scope<'_>, at: u64, side: Side) -> Result<Option<u64>> {
    let (root, mut path) = (scope.word(at)?, Path::EMPTY);
    (root != 0).then(|| descend(scope, root, side, &mut path)).transpose()
}

/// A key's node, and whether it is new, with a value of zeros.
#[inline]
pub(crate) fn entry(
    editor: &mut Editor<'_>,
    at: u64,
    nodes: impl Nodes + Item,
    key: &[u8],
) -> Result<(u64, bool)> {
    let (scope, mut path) = (editor.scope(), Path::EMPTY);
    if let Some(node) = search(scope, at, nodes, key, |node, side| path.push(scope, node, side))? {
        return Ok((node, false));
    }
    let (length, is_red) = (length(scope, at)?, path.depth != 0);
    let paint = |node: &mut [u8]| node[colour_offset(nodes) as usize] = is_red.into();
    let node = nodes::allocate(editor, nodes, key, paint)?;
    editor.set(at + LENGTH, &length.saturating_add(1))?;
    Tree { editor, at, nodes }.attach(&mut path, node)?;
    Ok((node, true))
}

/// Frees a key and its value, and says whether it was there.
#[inline]
pub(crate) fn remove(
    editor: &mut Editor<'_>,
    at: u64,
    nodes: impl Nodes + Item,
    key: &[u8],
) -> Result<bool> {
    let (scope, mut path) = (editor.scope(), Path::EMPTY);
    match search(scope, at, nodes, key, |node, side| path.push(scope, node, side))? {
        Some(node) => remove_node(editor, at, nodes, &mut path, node).map(|()| true),
        None => Ok(false),
    }
}

/// Frees the least or the greatest key and its value. There must be one.
pub(crate) fn remove_end(
    editor: &mut Editor<'_>,
    at: u64,
    nodes: impl Nodes + Item,
    side: Side,
) -> Result<()> {
    let mut path = Path::EMPTY;
    let node = descend(editor.scope(), editor.word(at)?, side, &mut path)?;
    remove_node(editor, at, nodes, &mut path, node)
}

fn remove_node(
    editor: &mut Editor<'_>,
    at: u64,
    nodes: impl Nodes + Item,
    path: &mut Path,
    node: u64,
) -> Result<()> {
    editor.set(at + LENGTH, &length(editor.scope(), at)?.saturating_sub(1))?;
    Tree { editor, at, nodes }.detach(path, node)?;
    nodes::free(editor, nodes, node)
}

/// An error unless the keys rise, their count is right, the root is black, no red node has a red
/// child, and every way down passes as many black nodes.
pub(crate) fn verify(
    scope: Scope<'_>,
    at: u64,
    nodes: impl Nodes,
    allowance: &mut Allowance,
) -> Result<()> {
    let broken = |how| scope.damaged(format_args!("the red-black tree at offset {at} {how}"));
    let (mut count, mut previous, mut height) = (0, None, None);
    // Each node that waits for those to its left, with the black nodes down to it and its colour.
    let mut waiting = alloc::vec::Vec::new();
    let (mut node, mut blacks, mut is_below_red) = (scope.word(at)?, 0, true);
    loop {
        while node != 0 {
            allowance.spend(scope, LINK_BYTES)?;
            let is_red = is_red(scope, nodes, node)?;
            if is_red && is_below_red {
                return Err(broken("has a red node at the root or below another"));
            }
            (blacks, is_below_red) = (blacks + u64::from(!is_red), is_red);
            waiting.push((node, blacks, is_red));
            node = children(scope, node)?[LEFT];
        }
        if *height.get_or_insert(blacks) != blacks {
            return Err(broken("is out of balance"));
        }
        let Some(next) = waiting.pop() else { break };
        (node, blacks, is_below_red) = next;
        let key = nodes.key(scope, node)?;
        allowance.spend(scope, key.len() as u64)?;
        if previous.replace(key).is_some_and(|it| nodes.form().compare(it, key) != Ordering::Less) {
            return Err(broken("has keys out of order"));
        }
        (count, node) = (count + 1, children(scope, node)?[RIGHT]);
    }
    (count == length(scope, at)?).then_some(()).ok_or_else(|| broken("miscounts its keys"))
}
