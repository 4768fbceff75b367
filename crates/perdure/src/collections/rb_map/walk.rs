//! Going through a red-black tree's nodes in order, from both ends.

use super::raw::{LEFT, MAX_DEPTH, Path, RIGHT, Side, children, too_deep};
use crate::collections::nodes::{Nodes, most_nodes};
use crate::{Error, Result};
use core::ops::Bound;
use perdure_engine::Scope;

#[derive(Clone)]
pub(crate) struct Walk<'t> {
    pub scope: Scope<'t>,
    /// For each end, its next node, on top of the ancestors that it has yet to give.
    ends: [Path; 2],
    steps_left: u64,
    /// What went wrong on the way to the ends.
    failure: Option<Error>,
}

impl<'t> Walk<'t> {
    /// Every node.
    pub fn new(scope: Scope<'t>, at: u64) -> Self {
        Self::start(scope, |walk| {
            [LEFT, RIGHT]
                .into_iter()
                .try_for_each(|end| walk.seek(end, scope.word(at)?, |_| Ok(true)))
        })
    }

    /// The nodes between a lower and an upper bound.
    pub fn between(
        scope: Scope<'t>,
        at: u64,
        nodes: impl Nodes,
        bounds: [Bound<&[u8]>; 2],
    ) -> Self {
        let is_inside = |end: Side, node| {
            let (Bound::Included(limit) | Bound::Excluded(limit)) = bounds[end] else {
                return Ok(true);
            };
            let order = nodes.form().compare(nodes.key(scope, node)?, limit);
            let inwards = if end == LEFT { order } else { order.reverse() };
            Ok(inwards.is_gt() || inwards.is_eq() && matches!(bounds[end], Bound::Included(_)))
        };
        Self::start(scope, |walk| {
            for end in [LEFT, RIGHT] {
                walk.seek(end, scope.word(at)?, |node| is_inside(end, node))?;
            }
            match walk.ends[LEFT].last() {
                Some((first, _)) if is_inside(RIGHT, first)? => {}
                _ => walk.stop(),
            }
            Ok(())
        })
    }

    fn start(scope: Scope<'t>, seek: impl FnOnce(&mut Self) -> Result<()>) -> Self {
        let steps_left = most_nodes(scope);
        let mut walk = Self { scope, ends: [Path::EMPTY; 2], steps_left, failure: None };
        walk.failure = seek(&mut walk).inspect_err(|_| walk.stop()).err();
        walk
    }

    /// Goes down from `node` to the outermost at one end that is inside the range.
    #[inline]
    fn seek(
        &mut self,
        end: Side,
        mut node: u64,
        is_inside: impl Fn(u64) -> Result<bool>,
    ) -> Result<()> {
        for _ in 0..=MAX_DEPTH {
            if node == 0 {
                return Ok(());
            }
            let children = children(self.scope, node)?;
            node = match is_inside(node)? {
                true => self.ends[end].push(self.scope, node, end).map(|()| children[end])?,
                false => children[end ^ 1],
            };
        }
        Err(too_deep(self.scope))
    }

    pub fn stop(&mut self) {
        self.ends.iter_mut().for_each(|end| end.depth = 0);
    }

    #[inline]
    fn step(&mut self, end: Side) -> Option<Result<u64>> {
        let Some((node, _)) = self.ends[end].pop() else { return self.failure.take().map(Err) };
        if self.ends[end ^ 1].last().is_some_and(|(other, _)| other == node) {
            self.stop();
            return Some(Ok(node));
        }
        let mut advance = || {
            self.steps_left = self.steps_left.checked_sub(1).ok_or_else(|| too_deep(self.scope))?;
            self.seek(end, children(self.scope, node)?[end ^ 1], |_| Ok(true))
        };
        Some(advance().map(|()| node).inspect_err(|_| self.stop()))
    }
}

impl Iterator for Walk<'_> {
    type Item = Result<u64>;

    #[inline]
    fn next(&mut self) -> Option<Result<u64>> {
        self.step(LEFT)
    }
}

impl DoubleEndedIterator for Walk<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<Result<u64>> {
        self.step(RIGHT)
    }
}
