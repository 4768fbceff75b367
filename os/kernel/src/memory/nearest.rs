//! Taking memory from the nearest node that has some.

use crate::arch::MAX_NODES;
use crate::sync::Lock;

/// Offers each node's allocator to `take`, beginning with that of `near`, until one gives something.
pub(super) fn take_nearest<'a, A: 'a, T>(
    near: usize,
    allocator_of: impl Fn(usize) -> &'a Lock<A>,
    mut take: impl FnMut(usize, &mut A) -> Option<T>,
) -> Option<T> {
    let nodes = || (0..MAX_NODES).map(|step| (near + step) % MAX_NODES);
    nodes().find_map(|node| take(node, &mut allocator_of(node).lock())).or_else(|| {
        // One may have been refilled while the next was emptied, so a refusal needs all at once.
        // Everyone locks them in the same order.
        let mut all: [_; MAX_NODES] = core::array::from_fn(|node| allocator_of(node).lock());
        nodes().find_map(|node| take(node, &mut all[node]))
    })
}
