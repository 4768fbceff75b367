//! Putting a node into a red-black tree and taking one out. Only links and colours change.

use super::raw::{self, LEFT, MAX_DEPTH, Path, RIGHT, Side, colour_offset};
use crate::Result;
use crate::collections::nodes::Nodes;
use perdure_engine::Editor;

pub(super) struct Tree<'e, 's, N> {
    pub editor: &'e mut Editor<'s>,
    pub at: u64,
    pub nodes: N,
}

impl<N: Nodes> Tree<'_, '_, N> {
    #[inline]
    fn child(&self, node: u64, side: Side) -> Result<u64> {
        Ok(raw::children(self.editor.scope(), node)?[side & 1])
    }

    #[inline]
    fn is_red(&self, node: u64) -> Result<bool> {
        raw::is_red(self.editor.scope(), self.nodes, node)
    }

    /// Every write is logged, so one that changes nothing is left out.
    #[inline]
    fn set_child(&mut self, node: u64, side: Side, child: u64) -> Result<()> {
        if self.child(node, side)? == child {
            return Ok(());
        }
        self.editor.set(node + 8 * side as u64, &child)
    }

    #[inline]
    fn paint(&mut self, node: u64, is_red: bool) -> Result<()> {
        if self.is_red(node)? == is_red {
            return Ok(());
        }
        self.editor.set(node.wrapping_add(colour_offset(self.nodes)), &is_red)
    }

    /// Makes the link that a path ends in lead to a node.
    #[inline]
    fn hang(&mut self, path: &Path, node: u64) -> Result<()> {
        self.editor.set(path.link(self.at), &node)
    }

    /// A rotation that lifts `riser` from one side of `node` to above it. The caller hangs it.
    #[inline]
    fn lift(&mut self, node: u64, side: Side, riser: u64) -> Result<()> {
        self.set_child(node, side, self.child(riser, side ^ 1)?)?;
        self.set_child(riser, side ^ 1, node)
    }

    /// Hangs a new leaf at the end of a path. It is red, unless it is the root.
    #[inline]
    pub fn attach(&mut self, path: &mut Path, mut node: u64) -> Result<()> {
        self.hang(path, node)?;
        while let (Some((parent, side)), Some((elder, parent_side))) = (path.pop(), path.pop()) {
            if !self.is_red(parent)? {
                break;
            }
            let uncle = self.child(elder, parent_side ^ 1)?;
            if self.is_red(uncle)? {
                self.paint(parent, false)?;
                self.paint(uncle, false)?;
                self.paint(elder, path.depth != 0)?;
                node = elder;
                continue;
            }
            let mut top = parent;
            if side != parent_side {
                self.lift(parent, side, node)?;
                top = node;
            }
            self.lift(elder, parent_side, top)?;
            self.paint(top, false)?;
            self.paint(elder, true)?;
            return self.hang(path, top);
        }
        Ok(())
    }

    /// Takes out the node that a path leads to. If it has two children, its successor's node takes
    /// its place, so that no value moves.
    pub fn detach(&mut self, path: &mut Path, node: u64) -> Result<()> {
        let [left, right] = raw::children(self.editor.scope(), node)?;
        let (mut orphan, mut was_red) = (left.max(right), self.is_red(node)?);
        if left == 0 || right == 0 {
            self.hang(path, orphan)?;
        } else {
            let (depth, link) = (path.depth, path.link(self.at));
            path.push(self.editor.scope(), node, RIGHT)?;
            let heir = raw::descend(self.editor.scope(), right, LEFT, path)?;
            orphan = self.child(heir, RIGHT)?;
            if heir != right {
                self.hang(path, orphan)?;
                self.set_child(heir, RIGHT, right)?;
            }
            self.set_child(heir, LEFT, left)?;
            let colour = core::mem::replace(&mut was_red, self.is_red(heir)?);
            self.paint(heir, colour)?;
            self.editor.set(link, &heir)?;
            path.replace(depth, heir);
        }
        if was_red || self.is_red(orphan)? { self.paint(orphan, false) } else { self.refill(path) }
    }

    /// Makes up for the black node that every way through the end of this path now lacks.
    fn refill(&mut self, path: &mut Path) -> Result<()> {
        for _ in 0..=MAX_DEPTH {
            let Some((parent, side)) = path.pop() else { return Ok(()) };
            let mut sibling = self.child(parent, side ^ 1)?;
            if self.is_red(sibling)? {
                self.lift(parent, side ^ 1, sibling)?;
                self.hang(path, sibling)?;
                self.paint(sibling, false)?;
                self.paint(parent, true)?;
                path.push(self.editor.scope(), sibling, side)?;
                sibling = self.child(parent, side ^ 1)?;
            }
            let (near, far) = (self.child(sibling, side)?, self.child(sibling, side ^ 1)?);
            let top = if self.is_red(far)? {
                self.paint(far, false).map(|()| sibling)?
            } else if self.is_red(near)? {
                self.lift(sibling, side, near).map(|()| near)?
            } else {
                self.paint(sibling, true)?;
                if self.is_red(parent)? {
                    return self.paint(parent, false);
                }
                continue;
            };
            self.lift(parent, side ^ 1, top)?;
            self.paint(top, self.is_red(parent)?)?;
            self.paint(parent, false)?;
            return self.hang(path, top);
        }
        Err(raw::too_deep(self.editor.scope()))
    }
}
