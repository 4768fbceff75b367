//! The floor for every list walk: 16-byte nodes in one array, linked by plain addresses.

#![allow(unsafe_code)]

use std::hint::black_box;
use std::ptr;

struct Node {
    next: *const Node,
    value: u64,
}

pub struct RawList {
    nodes: Vec<Node>,
}

impl RawList {
    /// The values are 0, 1, 2 and so on.
    pub fn new(node_count: u64) -> Self {
        let next = ptr::null();
        let mut nodes: Vec<_> = (0..node_count).map(|value| Node { next, value }).collect();
        let first = nodes.as_mut_ptr();
        for index in 1..nodes.len() {
            // SAFETY: `index - 1` and `index` are both inside the vector.
            unsafe { (*first.add(index - 1)).next = first.add(index) };
        }
        Self { nodes }
    }

    #[inline(never)]
    pub fn sum(&self) -> u64 {
        let mut link = black_box(self.nodes.first().map_or(ptr::null(), ptr::from_ref));
        let mut sum = 0;
        // SAFETY: a link is null or points into `nodes`, which never changes after `new`.
        while let Some(node) = unsafe { link.as_ref() } {
            sum += node.value;
            link = node.next;
        }
        sum
    }
}
