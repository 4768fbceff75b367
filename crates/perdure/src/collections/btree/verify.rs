//! Verifying what the walks by type cannot: order, heads, depth and counts.

use super::cursor::Reader;
use super::keys::{common, head};
use super::node::{MAX_LEVELS, Node, broken};
use crate::Result;
use perdure_engine::Scope;

struct Verifier<'t> {
    tree: Reader,
    scope: Scope<'t>,
    /// The last key met, and whether it was a leaf's. The next is above it, or at least not below.
    last: Option<(&'t [u8], bool)>,
    leaf_level: Option<usize>,
    entries: u64,
}

impl Reader {
    /// An error unless every key can be found, and the length is right. Since keys must rise, no
    /// leaf is read twice.
    pub fn verify(self, scope: Scope<'_>, at: u64) -> Result<()> {
        let mut verifier = Verifier { tree: self, scope, last: None, leaf_level: None, entries: 0 };
        if let Some(root) = self.root(scope, at)? {
            verifier.node(root, 0)?;
        }
        if verifier.entries == self.len(scope, at)? { Ok(()) } else { Err(broken(scope, at)) }
    }
}

impl<'t> Verifier<'t> {
    fn node(&mut self, node: Node<'t>, level: usize) -> Result<()> {
        let (scope, form, raw, count) = (self.scope, self.tree.form, node.raw, node.count());
        let require = |is_so: bool| if is_so { Ok(()) } else { Err(broken(scope, node.offset)) };
        require(count != 0 && level < MAX_LEVELS)?;
        require(node.keys.start(count) == node.keys.bytes.len())?;
        require(raw.shared == common(form, node.key(scope, 0)?, node.key(scope, count - 1)?))?;
        require(raw.heads[count..].iter().all(|head| *head == 0))?;
        if node.is_leaf() {
            require(*self.leaf_level.get_or_insert(level) == level)?;
            self.entries += count as u64;
        }
        for index in 0..count {
            let key = node.key(scope, index)?;
            require(form.check(key).is_ok() && raw.heads[index] == head(form, key, raw.shared))?;
            if let Some((last, is_strict)) = self.last.replace((key, node.is_leaf())) {
                let order = form.compare(last, key);
                require(order.is_lt() || order.is_eq() && !is_strict)?;
            }
            if !node.is_leaf() {
                self.node(node.child(scope, index, self.tree.has_values())?, level + 1)?;
            }
        }
        Ok(())
    }
}
