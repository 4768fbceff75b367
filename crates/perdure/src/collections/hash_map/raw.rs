//! A hash map at an offset, whatever its keys and values are: a chain of nodes in each bucket.
//!
//! A node starts with the offset of the next, and its key's hash.

use super::buckets::{self, LENGTH, STEP, Table, Tiers, circle};
use crate::Result;
use crate::collections::Allowance;
use crate::collections::nodes::{self, LINK_BYTES, Nodes, most_nodes};
use alloc::vec::Vec;
use perdure_engine::{Editor, Scope, Stored};
use perdure_format::{checksum::key_hash, header::HEAP_START};

/// The link that leads to a key's node, and the node.
#[inline(always)]
fn search(
    scope: Scope<'_>,
    table: &Table,
    nodes: impl Nodes,
    (key, hash): (&[u8], u64),
) -> Result<Option<(u64, u64)>> {
    if table.buckets == 0 {
        return Ok(None);
    }
    let mut link = table.bucket(scope, table.home(hash))?;
    let mut node = *scope.get::<u64>(link)?;
    for _ in 0..most_nodes(scope) {
        if node == 0 {
            return Ok(None);
        }
        scope.prefetch_value(nodes.value(node), nodes.value_bytes());
        let [next, its_hash] = *scope.get::<[u64; 2]>(node)?;
        if its_hash == hash && nodes.key(scope, node)? == key {
            return Ok(Some((link, node)));
        }
        (link, node) = (node, next);
    }
    Err(circle(scope))
}

#[inline]
pub(crate) fn length(scope: Scope<'_>, at: u64) -> Result<u64> {
    Ok(scope.get::<Table>(at)?.length)
}

/// A key's node.
#[inline]
pub(crate) fn find(
    scope: Scope<'_>,
    at: u64,
    nodes: impl Nodes,
    key: &[u8],
) -> Result<Option<u64>> {
    let table = scope.get::<Table>(at)?;
    Ok(search(scope, table, nodes, (key, key_hash(key, table.seed)))?.map(|(_, node)| node))
}

/// A key's node, and whether it is new, with a value of zeros.
#[inline]
pub(crate) fn entry(
    editor: &mut Editor<'_>,
    at: u64,
    nodes: impl Nodes + Tiers,
    key: &[u8],
) -> Result<(u64, bool)> {
    let mut table = *editor.scope().get::<Table>(at)?;
    let mut hash = key_hash(key, table.seed);
    if let Some((_, node)) = search(editor.scope(), &table, nodes, (key, hash))? {
        return Ok((node, false));
    }
    if table.is_crowded() {
        buckets::grow(editor, at, nodes)?;
        // The first buckets come with the seed.
        table = *editor.scope().get(at)?;
        hash = key_hash(key, table.seed);
    }
    let bucket = table.bucket(editor.scope(), table.home(hash))?;
    let links = [editor.word(bucket)?, hash];
    let node =
        nodes::allocate(editor, nodes, key, |node| links.store(&mut node[..LINK_BYTES as usize]))?;
    editor.set(bucket, &node)?;
    editor.set(at + LENGTH, &table.length.saturating_add(1))?;
    Ok((node, true))
}

/// Frees a key and its value, and says whether it was there.
#[inline]
pub(crate) fn remove(
    editor: &mut Editor<'_>,
    at: u64,
    nodes: impl Nodes + Tiers,
    key: &[u8],
) -> Result<bool> {
    let mut table = *editor.scope().get::<Table>(at)?;
    let found = search(editor.scope(), &table, nodes, (key, key_hash(key, table.seed)))?;
    let Some((link, node)) = found else { return Ok(false) };
    editor.set(link, &editor.word(node)?)?;
    table.length = table.length.saturating_sub(1);
    editor.set(at + LENGTH, &table.length)?;
    nodes::free(editor, nodes, node)?;
    // One step keeps pace with removals, and three take what an empty map has left.
    for _ in 0..if table.length == 0 { 3 } else { 1 } {
        if editor.scope().get::<Table>(at)?.is_sparse() {
            buckets::shrink(editor, at, nodes)?;
        }
    }
    Ok(true)
}

/// How far a walk over a map has come. It starts as zeros, and means nothing once the map changes.
#[derive(Clone, Copy, Default, Debug)]
pub struct Cursor {
    /// The next bucket to look into.
    pub bucket: u64,
    /// The next node of the bucket before that, or 0.
    pub node: u64,
    /// How many nodes it has given.
    pub count: u64,
}

impl Cursor {
    #[inline]
    pub(crate) fn next(&mut self, scope: Scope<'_>, at: u64) -> Result<Option<u64>> {
        let table = scope.get::<Table>(at)?;
        while self.node == 0 {
            if self.bucket >= table.buckets {
                return Ok(None);
            }
            if self.bucket > scope.size() / 8 {
                return Err(circle(scope));
            }
            let heads = table.heads(scope, self.bucket)?;
            if self.bucket.is_multiple_of(STEP) {
                prefetch_chains(scope, heads);
            }
            // With no branch for each bucket, since half are empty.
            let heads = &heads[..heads.len().min((STEP - self.bucket % STEP) as usize)];
            let taken = heads.iter().rfold(0u32, |bits, head| bits << 1 | u32::from(*head != 0));
            let index = (taken.trailing_zeros() as usize).min(heads.len() - 1);
            (self.node, self.bucket) = (heads[index], self.bucket + index as u64 + 1);
        }
        if self.count >= table.length.min(most_nodes(scope)) {
            return Err(scope.damaged("a map miscounts its keys, or runs in a circle"));
        }
        self.count += 1;
        let next = *scope.get(self.node)?;
        Ok(Some(core::mem::replace(&mut self.node, next)))
    }
}

/// Asks for the first nodes of the buckets that come soon, and the second nodes of those before.
#[inline(never)]
fn prefetch_chains(scope: Scope<'_>, heads: &[u64]) {
    let mut steps = heads.chunks(STEP as usize).skip(1);
    for head in steps.next().unwrap_or_default() {
        let next = scope.get::<u64>((*head).max(HEAP_START)).map_or(0, |next| *next);
        scope.prefetch_value(next, u64::MAX);
    }
    steps.next().unwrap_or_default().iter().for_each(|head| scope.prefetch_value(*head, u64::MAX));
}

/// Every node.
#[derive(Clone)]
pub(crate) struct Walk<'t> {
    pub scope: Scope<'t>,
    at: u64,
    cursor: Option<Cursor>,
}

impl<'t> Walk<'t> {
    pub fn new(scope: Scope<'t>, at: u64) -> Self {
        Self { scope, at, cursor: Some(Cursor::default()) }
    }

    pub fn stop(&mut self) {
        self.cursor = None;
    }
}

impl Iterator for Walk<'_> {
    type Item = Result<u64>;

    #[inline]
    fn next(&mut self) -> Option<Result<u64>> {
        self.cursor.as_mut()?.next(self.scope, self.at).inspect_err(|_| self.stop()).transpose()
    }
}

/// An error unless the counts are right, and each key is there once, where a lookup goes.
pub(crate) fn verify(
    scope: Scope<'_>,
    at: u64,
    nodes: impl Nodes,
    allowance: &mut Allowance,
) -> Result<()> {
    let broken = |how| scope.damaged(format_args!("the map at offset {at} {how}"));
    let table = scope.get::<Table>(at)?;
    table.verify(scope, allowance)?;
    let (mut count, mut chain) = (0, Vec::new());
    for bucket in 0..table.buckets {
        let mut node = scope.word(table.bucket(scope, bucket)?)?;
        while node != 0 {
            let ([next, hash], key) = (*scope.get::<[u64; 2]>(node)?, nodes.key(scope, node)?);
            allowance.spend(scope, LINK_BYTES + key.len() as u64)?;
            if hash != key_hash(key, table.seed) || table.home(hash) != bucket {
                return Err(broken("has lost a key"));
            }
            chain.push((hash, key));
            node = next;
        }
        chain.sort_unstable();
        if chain.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(broken("has a key twice"));
        }
        count += chain.drain(..).len() as u64;
    }
    (count == table.length).then_some(()).ok_or_else(|| broken("miscounts its keys"))
}
