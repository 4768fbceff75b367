//! The hash map.

pub(crate) mod buckets;
pub(crate) mod raw;

use super::nodes::{self, Nodes};
use crate::typed::item::{Item, Of};
use crate::{Handle, Key, PBox, PVec, Persistent, ReadTx, Ref, Result, WriteTx};
use buckets::{Tier, Tiers};
use perdure_derive::Stored;
use perdure_engine::Editor;
use perdure_format::heap::TypeIndex;

/// A hash map, whose entries lie in its own object. Its order is arbitrary.
///
/// Outside an object there are only empty ones. A value stays in its place until its key is
/// removed, so handles and pointers to it can be kept. The map grows and shrinks a few buckets at
/// a time, so no insertion or removal takes longer for its being large.
#[derive(Stored)]
#[repr(C)]
pub struct PMap<K, V>(MapTable<K, V>);

type Bucket<K, V> = PBox<MapNode<K, V>>;

#[derive(Persistent)]
#[repr(C)]
struct MapTable<K, V> {
    groups: PVec<PVec<PVec<Bucket<K, V>>>>,
    length: u64,
    buckets: u64,
    seed: u64,
}

#[derive(Persistent)]
#[repr(C)]
struct MapNode<K, V> {
    next: PBox<Self>,
    hash: u64,
    key: K,
    value: V,
}

impl<K, V> MapTable<K, V> {
    const EMPTY: Self = Self { groups: PVec::new(), length: 0, buckets: 0, seed: 0 };

    #[inline]
    fn length(&self) -> u64 {
        self.length
    }
}

impl<K: Key, V: Persistent> Tiers for Of<MapNode<K, V>> {
    fn record_tier(self, editor: &mut Editor<'_>, tier: Tier) -> Result<TypeIndex> {
        match tier {
            Tier::Group => Of::<PVec<PVec<Bucket<K, V>>>>::IT.record(editor),
            Tier::Segment => Of::<PVec<Bucket<K, V>>>::IT.record(editor),
            Tier::Bucket => Of::<Bucket<K, V>>::IT.record(editor),
        }
    }
}

collection!(PMap<K, V>, MapTable);
node_map!(PMap, MapNode, MapIter, MapKeys, MapValues);
