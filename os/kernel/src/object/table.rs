//! The table of objects: replicated, and partitioned by ID over several logs.

use super::{Object, Page, pieces};
use crate::{Result, arch, machine, sync};
use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use core::ops::Bound;
use perdure_abi::{Id, Refusal};
use perdure_format::checksum::mix;
use perdure_replica::{Partitioned, PartitionedHandle, Sequential};
use spin::Once;

const PARTITIONS: usize = 4;

struct Table {
    node: usize,
    objects: BTreeMap<Id, Arc<Object>>,
}

enum Update {
    Insert(Arc<Object>),
    Remove(Id),
    /// Each replica writes its own node's copy of the pages.
    Write(Vec<Arc<Page>>, u64, Vec<u8>),
}

static TABLE: Once<Partitioned<Table>> = Once::new();

impl Sequential for Table {
    type Update = Update;
    type Outcome = Result<()>;

    fn apply(&mut self, update: &Update) -> Result<()> {
        match update {
            Update::Insert(object) if self.objects.contains_key(&object.id) => {
                return Err(Refusal::Exists);
            }
            Update::Insert(object) => _ = self.objects.insert(object.id, object.clone()),
            Update::Remove(id) => _ = self.objects.remove(id),
            Update::Write(pages, offset, bytes) => {
                for (page, (_, at, part)) in pages.iter().zip(pieces(*offset, bytes.len())) {
                    page.frame(self.node).write(at, &bytes[part]);
                }
            }
        }
        Ok(())
    }
}

fn table() -> &'static Partitioned<Table> {
    TABLE.get().expect("the table has been set up")
}

fn replica(node: usize) -> PartitionedHandle<'static, Table> {
    table().join_at(node, arch::cpu()).expect("no operation uses its own structure")
}

fn class(id: Id) -> usize {
    mix(id.low) as usize
}

pub(super) fn set_up(root: &Arc<Object>) {
    let make = |node, _| Table { node, objects: BTreeMap::new() };
    TABLE.call_once(|| Partitioned::new(sync::replication(64), PARTITIONS, make));
    insert(root).expect("the table is empty");
    Page::zeros();
}

pub fn find(id: Id) -> Result<Arc<Object>> {
    replica(arch::node())
        .read(class(id), |it| it.objects.get(&id).cloned())
        .ok_or(Refusal::NotFound)
}

/// The first `count` that are wanted, in the order of their IDs.
pub fn list(after: Id, count: usize, is_wanted: impl Fn(&Object) -> bool) -> Vec<Arc<Object>> {
    let mut found = replica(arch::node()).scan(|partitions| {
        let rest = partitions
            .iter()
            .map(|it| it.objects.range((Bound::Excluded(after), Bound::Unbounded)));
        let wanted =
            rest.flat_map(|rest| rest.map(|it| it.1).filter(|it| is_wanted(it)).take(count));
        Vec::from_iter(wanted.cloned())
    });
    found.sort_unstable_by_key(|object| object.id);
    found.truncate(count);
    found
}

pub(super) fn insert(object: &Arc<Object>) -> Result<()> {
    replica(arch::node()).update(class(object.id), Update::Insert(object.clone()))
}

pub(super) fn remove(id: Id) {
    let _ = replica(arch::node()).update(class(id), Update::Remove(id));
}

pub(super) fn write_everywhere(id: Id, pages: Vec<Arc<Page>>, offset: u64, bytes: Vec<u8>) {
    let _ = replica(arch::node()).update(class(id), Update::Write(pages, offset, bytes));
    // A mapping reads its node's copy without asking.
    (0..machine::nodes()).for_each(catch_up);
}

pub fn catch_up(node: usize) {
    replica(node).catch_up();
}

pub fn logged() -> u64 {
    table().logged()
}

/// How many objects a replica has, and a hash of them.
pub fn digest(node: usize) -> (u64, u64) {
    replica(node).scan(|partitions| {
        let objects = partitions.iter().flat_map(|it| it.objects.values());
        objects.fold((0, 0), |(count, hash), it| (count + 1, mix(hash ^ it.serial) ^ it.id.low))
    })
}
