//! The bytes that a graph's edges take: pointers and foreign object tables, against
//! fat pointers. Nodes are dealt to objects in the order of their numbers.
//!
//! Pointers are counted by following each in the store, where it must lead to the right node. Tables
//! are measured in the objects' files, with their spare room, hash buckets and heap headers.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use perdure::{Handle, Lifetime, ObjectId, PVec, Persistent, Ptr, ReadTx, Store, WriteTx};
use perdure_format::fot::{BUCKET_BYTES, ENTRY_BYTES};
use perdure_format::header::{FOT_CAPACITY, FOT_COUNT, HEAP_START};
use perdure_format::{files, heap::EXTENT_HEADER_BYTES, word_at};

use super::PERDURE;
use super::graphs::{self, Graph};
use crate::harness::{Goal, Unit};
use crate::suite::Suite;

const NODES: usize = 50_000;
const TRIAL_NODES: usize = 200;
const SPARSE_DEGREE: usize = 4;
const DENSE_DEGREE: usize = 32;
const NODES_PER_OBJECT: [(&str, usize); 2] = [("small", 16), ("large", 4096)];

const POINTER_BYTES: u64 = size_of::<Ptr<Node>>() as u64;
const PLAIN: &str = "plain addresses";
const ENTRIES_ONLY: &str = "Perdure (only the entries in use)";
/// An offset of 64 bits, and an ID of 64 or of 128.
const FAT_POINTERS: [(&str, u64); 2] = [("PMDK's 16 bytes", 16), ("24 bytes, for a whole ID", 24)];
/// Twizzler's measure is entries and pointers over plain addresses. A whole ID in each scores this.
const WHOLE_ID_FACTOR: f64 = 3.0;

#[derive(Persistent)]
#[repr(C)]
struct Node {
    edges: PVec<Ptr<Node>>,
}

/// Totals over all of a graph's objects.
#[derive(Debug, Default, PartialEq)]
pub struct Usage {
    pub pointers: u64,
    pub entries: u64,
    pub table_bytes: u64,
}

pub(super) fn run(suite: &mut Suite, is_trial: bool) -> Result<()> {
    let (nodes, synsets) = if is_trial { (TRIAL_NODES, TRIAL_NODES) } else { (NODES, usize::MAX) };
    let sources: [(&str, &dyn Fn() -> Result<Graph>); 5] = [
        ("wordnet", &|| graphs::wordnet(synsets)),
        ("sparse-near", &|| Ok(graphs::near(nodes, SPARSE_DEGREE))),
        ("dense-near", &|| Ok(graphs::near(nodes, DENSE_DEGREE))),
        ("sparse-scattered", &|| Ok(graphs::scattered(nodes, SPARSE_DEGREE))),
        ("dense-scattered", &|| Ok(graphs::scattered(nodes, DENSE_DEGREE))),
    ];
    for (name, graph) in sources {
        for (size, nodes_per_object) in NODES_PER_OBJECT {
            suite.tally(&format!("table-size/{name}/{size}"), Unit::Bytes, |tally, scratch| {
                let Usage { pointers, entries, table_bytes } =
                    measure(&scratch.in_memory(PERDURE)?, &graph()?, nodes_per_object)?;
                let pointer_bytes = pointers * POINTER_BYTES;
                tally.add(PLAIN, pointer_bytes as f64);
                tally.add(PERDURE, (pointer_bytes + table_bytes) as f64);
                tally.add(ENTRIES_ONLY, (pointer_bytes + entries * ENTRY_BYTES) as f64);
                tally.goal(Goal::at_most_times(ENTRIES_ONLY, WHOLE_ID_FACTOR, PLAIN));
                for (fat, bytes) in FAT_POINTERS {
                    tally.add(fat, (pointers * bytes) as f64);
                    tally.goal(Goal::at_most_times(PERDURE, 1.0, fat));
                }
                Ok(())
            })?;
        }
    }
    Ok(())
}

/// Stores a graph in an empty directory, and measures what is then there.
pub fn measure(dir: &Path, graph: &[Vec<usize>], nodes_per_object: usize) -> Result<Usage> {
    let store = Store::open(dir)?;
    let nodes = store.write(|tx| build(tx, graph, nodes_per_object))?;
    let mut usage = Usage::default();
    for (members, edges) in nodes.chunks(nodes_per_object).zip(graph.chunks(nodes_per_object)) {
        for (&node, targets) in members.iter().zip(edges) {
            let found = store.read(|tx| follow_all(tx, node))?;
            let expected = targets.iter().map(|&target| Some(nodes[target]));
            ensure!(found.iter().copied().eq(expected), "a pointer went astray");
            usage.pointers += found.len() as u64;
        }
        let [entries, capacity] = table_of(dir, members[0].object())?;
        usage.entries += entries;
        if capacity != 0 {
            usage.table_bytes += EXTENT_HEADER_BYTES + capacity * (ENTRY_BYTES + BUCKET_BYTES);
        }
    }
    Ok(usage)
}

fn build(
    tx: &mut WriteTx,
    graph: &[Vec<usize>],
    nodes_per_object: usize,
) -> perdure::Result<Vec<Handle<Node>>> {
    let mut nodes = Vec::new();
    for members in graph.chunks(nodes_per_object) {
        let object = tx.create_object(Lifetime::Persistent)?;
        let vector = tx.set_root(object, PVec::new())?;
        // A vector that grew would move its items from under their handles.
        vector.reserve(tx, members.len())?;
        for _ in members {
            nodes.push(vector.push(tx, Node { edges: PVec::new() })?);
        }
    }
    for (node, targets) in nodes.iter().zip(graph) {
        let edges = node.at(|node| &node.edges);
        edges.reserve(tx, targets.len())?;
        for &target in targets {
            let edge = edges.push(tx, Ptr::null())?;
            tx.point(edge, nodes[target])?;
        }
    }
    Ok(nodes)
}

fn follow_all(tx: &ReadTx, node: Handle<Node>) -> perdure::Result<Vec<Option<Handle<Node>>>> {
    let edges = tx.get(node)?.at(|node| &node.edges).iter()?;
    edges.map(|edge| Ok(edge.get()?.map(|target| target.handle()))).collect()
}

/// The entries that an object's table has, and those that it has room for.
fn table_of(dir: &Path, object: ObjectId) -> Result<[u64; 2]> {
    let mut header = [0; HEAP_START as usize];
    File::open(dir.join(files::object(object)))?.read_exact(&mut header)?;
    let word = |at: u64| word_at(&header, at as usize).context("the header is too short");
    Ok([word(FOT_COUNT)?, word(FOT_CAPACITY)?])
}
