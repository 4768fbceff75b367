//! The list of `list.rs` in Perdure, walked through the safe API with every check on.

use anyhow::Result;
use perdure::{Handle, Lifetime, PVec, Persistent, Ptr, ReadTx, Store, WriteTx};

use crate::harness::{Contestant, Round};

#[derive(Persistent)]
#[repr(C)]
struct Node {
    next: Ptr<Node>,
    value: u64,
}

#[derive(Clone, Copy)]
pub enum Layout {
    /// In turn in each of this many vectors, each in an object of its own.
    Packed(usize),
    Allocated,
}

pub fn start(store: Store, layout: Layout, node_count: u64, walks: u64) -> Result<Contestant> {
    let head = store.write(|tx| build(tx, layout, node_count))?;
    Ok(Box::new(move || {
        Round::time(|| {
            Ok((0..walks).map(|_| store.read(|tx| sum(tx, head))).sum::<perdure::Result<_>>()?)
        })
    }))
}

fn build(tx: &mut WriteTx, layout: Layout, node_count: u64) -> perdure::Result<Handle<Ptr<Node>>> {
    let head = tx.create("/list", Ptr::null())?;
    let mut vectors = Vec::new();
    if let Layout::Packed(object_count) = layout {
        for _ in 0..object_count {
            let object = tx.create_object(Lifetime::Persistent)?;
            let vector = tx.set_root(object, PVec::new())?;
            vector.reserve(tx, (node_count as usize).div_ceil(object_count))?;
            vectors.push(vector);
        }
    }
    let (mut link, mut vectors) = (head, vectors.iter().cycle());
    for value in 0..node_count {
        let node = Node { next: Ptr::null(), value };
        let node = match vectors.next() {
            Some(vector) => vector.push(tx, node)?,
            None => tx.alloc(head.object(), node)?,
        };
        tx.point(link, node)?;
        link = node.at(|node| &node.next);
    }
    Ok(head)
}

#[inline(never)]
fn sum(tx: &ReadTx, head: Handle<Ptr<Node>>) -> perdure::Result<u64> {
    let (mut next, mut sum) = (tx.get(head)?.get()?, 0);
    while let Some(node) = next {
        sum += node.value;
        next = node.follow(|node| &node.next)?;
    }
    Ok(sum)
}
