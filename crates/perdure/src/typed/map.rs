//! The hash map: chains of nodes, in buckets that split one at a time (linear hashing), so that no
//! insertion rehashes the whole map and no value ever moves.

use super::describe::Types;
use super::owned::{self, Owned};
use super::values::replace;
use crate::{Handle, Key, PBox, PVec, Persistent, ReadTx, Ref, Result, WriteTx};
use alloc::vec::Vec;
use core::{fmt, mem::offset_of};
use perdure_derive::Stored;
use perdure_engine::{Editor, Scope};
use perdure_format::checksum::key_hash;
use perdure_format::schema::Shape;

/// Buckets per segment. With its extent's header, a segment is just over 4 KiB.
const SEGMENT_BUCKETS: u64 = 512;

/// A hash map, whose entries lie in its own object. Its order is arbitrary.
///
/// Outside an object there are only empty ones. A value stays in its place until its key is
/// removed, so handles and pointers to it can be kept.
#[derive(Stored)]
#[repr(C)]
pub struct PMap<K, V>(MapTable<K, V>);

#[derive(Persistent)]
#[repr(C)]
struct MapTable<K, V> {
    segments: PVec<PVec<PBox<MapNode<K, V>>>>,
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

/// A bucket, or a node's `next`.
type Link<'t, K, V> = Ref<'t, PBox<MapNode<K, V>>>;
/// The link that leads to a key's node, and the node.
type Found<'t, K, V> = (Link<'t, K, V>, Ref<'t, MapNode<K, V>>);

impl<K, V> PMap<K, V> {
    /// An empty map.
    pub const fn new() -> Self {
        Self(MapTable { segments: PVec::new(), length: 0, buckets: 0, seed: 0 })
    }

    /// The number of entries.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.length as usize
    }

    /// Whether it has no entries.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.length == 0
    }
}

impl<K, V> Default for PMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K, V> fmt::Debug for PMap<K, V> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "PMap({} entries)", self.len())
    }
}

impl<K: Persistent, V: Persistent> Persistent for PMap<K, V> {
    type Fields = ();
    const FIELDS: () = ();
    const OWNS: bool = true;

    fn shape(types: &mut Types) -> Shape {
        Shape::Collection(types.of::<MapTable<K, V>>())
    }

    fn owned(&self, out: &mut Vec<Owned>) {
        self.0.owned(out);
    }
}

#[inline]
fn bucket_of(hash: u64, buckets: u64) -> u64 {
    let mask = u64::MAX.checked_shr((buckets - 1).leading_zeros()).unwrap_or(0);
    if hash & mask < buckets { hash & mask } else { hash & mask >> 1 }
}

/// More nodes or buckets than an object has room for mean that a walk runs in a circle.
#[inline]
fn most_steps(scope: Scope<'_>) -> u64 {
    scope.size() / 8
}

impl<'t, K: Key, V: Persistent> Ref<'t, PMap<K, V>> {
    #[inline]
    fn bucket(self, index: u64) -> Result<Link<'t, K, V>> {
        let segment = self.at(|map| &map.0.segments).get((index / SEGMENT_BUCKETS) as usize)?;
        let bucket = segment.map(|segment| segment.get((index % SEGMENT_BUCKETS) as usize));
        bucket.transpose()?.flatten().ok_or_else(|| self.scope.damaged("a map has lost a bucket"))
    }

    #[inline]
    fn find(self, key: &[u8], hash: u64) -> Result<Option<Found<'t, K, V>>> {
        if self.0.buckets == 0 {
            return Ok(None);
        }
        let mut link = self.bucket(bucket_of(hash, self.0.buckets))?;
        for _ in 0..most_steps(self.scope) {
            let Some(node) = link.get()? else { return Ok(None) };
            if node.hash == hash
                && K::FORM.read(self.scope, self.scope.offset_of(&node.key))? == key
            {
                return Ok(Some((link, node)));
            }
            link = node.at(|node| &node.next);
        }
        Err(self.scope.damaged("a map runs in a circle"))
    }

    /// The value of a key, if it is there.
    #[inline]
    pub fn get(self, key: &K::Borrowed) -> Result<Option<Ref<'t, V>>> {
        let key = K::bytes(key);
        let found = self.find(key.as_ref(), key_hash(key.as_ref(), self.0.seed))?;
        Ok(found.map(|(_, node)| node.at(|node| &node.value)))
    }

    /// Every key and value. An error, which ends it, means that the object is damaged.
    pub fn iter(self) -> impl Iterator<Item = Result<(Ref<'t, K>, Ref<'t, V>)>> {
        let (mut bucket, mut link, mut steps) = (0, None::<Link<'t, K, V>>, 0);
        let mut advance = move || loop {
            steps += 1;
            if steps > most_steps(self.scope) {
                return Err(self.scope.damaged("a map runs in a circle"));
            }
            if let Some(node) = link.map(|link| link.get()).transpose()?.flatten() {
                link = Some(node.at(|node| &node.next));
                return Ok(Some((node.at(|node| &node.key), node.at(|node| &node.value))));
            }
            if bucket >= self.0.buckets {
                return Ok(None);
            }
            link = Some(self.bucket(bucket)?);
            bucket += 1;
        };
        let mut has_ended = false;
        core::iter::from_fn(move || {
            let entry = (!has_ended).then(&mut advance)?.transpose();
            has_ended = !matches!(entry, Some(Ok(_)));
            entry
        })
    }
}

impl<K: Key, V: Persistent> Handle<PMap<K, V>> {
    const LENGTH: u64 = offset_of!(MapTable<K, V>, length) as u64;
    const BUCKETS: u64 = offset_of!(MapTable<K, V>, buckets) as u64;
    const SEED: u64 = offset_of!(MapTable<K, V>, seed) as u64;
    const VALUE: u64 = offset_of!(MapNode<K, V>, value) as u64;

    /// The place of a key's value, if it is there.
    #[inline]
    pub fn get(self, tx: &ReadTx, key: &K::Borrowed) -> Result<Option<Handle<V>>> {
        Ok(tx.get(self)?.get(key)?.map(Ref::handle))
    }

    /// Sets a key's value, freeing any that it had, and gives the value's place.
    pub fn insert(self, tx: &mut WriteTx, key: &K::Borrowed, value: V) -> Result<Handle<V>> {
        self.change(tx, |editor| {
            let (place, is_new) = self.entry(editor, key)?;
            if is_new { editor.init(place, &value) } else { replace(editor, place, &value) }?;
            Ok(self.beside(place))
        })
    }

    /// The place of a key's value, which is `value` if the key was not there.
    pub fn get_or_insert(self, tx: &mut WriteTx, key: &K::Borrowed, value: V) -> Result<Handle<V>> {
        self.change(tx, |editor| match self.entry(editor, key)? {
            (place, true) => editor.init(place, &value).map(|()| self.beside(place)),
            (place, false) => Ok(self.beside(place)),
        })
    }

    /// Frees a key and its value, and says whether it was there.
    pub fn remove(self, tx: &mut WriteTx, key: &K::Borrowed) -> Result<bool> {
        self.change(tx, |editor| {
            let map = self.read(editor)?;
            let key = K::bytes(key);
            let Some((link, node)) = map.find(key.as_ref(), key_hash(key.as_ref(), map.0.seed))?
            else {
                return Ok(false);
            };
            let (link, next, length) = (link.handle().offset, node.next.offset, map.0.length);
            let node = node.handle().offset;
            editor.set(link, &next)?;
            editor.set(node, &0u64)?;
            editor.set(self.offset + Self::LENGTH, &length.saturating_sub(1))?;
            Owned::array::<MapNode<K, V>>(node, 1, 1).free(editor).map(|()| true)
        })
    }

    /// Frees all entries.
    pub fn clear(self, tx: &mut WriteTx) -> Result<()> {
        tx.set(self, PMap::new())
    }

    fn read<'e>(self, editor: &'e Editor<'_>) -> Result<Ref<'e, PMap<K, V>>> {
        Ref::new(editor.scope(), self.offset)
    }

    /// The offset of a key's value, and whether it is new and must be filled.
    fn entry(self, editor: &mut Editor<'_>, key: &K::Borrowed) -> Result<(u64, bool)> {
        if self.read(editor)?.0.buckets == 0 {
            editor.set(self.offset + Self::SEED, &editor.scope().session().random())?;
        }
        let map = self.read(editor)?;
        let key = K::bytes(key);
        let key = key.as_ref();
        let (hash, length) = (key_hash(key, map.0.seed), map.0.length);
        if let Some((_, node)) = map.find(key, hash)? {
            return Ok((node.handle().offset + Self::VALUE, false));
        }
        if length >= map.0.buckets {
            self.add_bucket(editor)?;
        }
        let map = self.read(editor)?;
        let bucket = map.bucket(bucket_of(hash, map.0.buckets))?;
        let (first, bucket) = (bucket.offset, bucket.handle().offset);
        let layout = owned::layout_of::<MapNode<K, V>>(editor, 1)?;
        let node = editor.allocate_zeroed(layout)?;
        editor.init(node, &[first, hash])?;
        K::FORM.write(editor, node + offset_of!(MapNode<K, V>, key) as u64, key)?;
        editor.set(bucket, &node)?;
        editor.set(self.offset + Self::LENGTH, &length.saturating_add(1))?;
        Ok((node + Self::VALUE, true))
    }

    /// Adds a bucket, and moves to it its share of the one bucket that held its keys.
    fn add_bucket(self, editor: &mut Editor<'_>) -> Result<()> {
        let new = self.read(editor)?.0.buckets;
        if new.is_multiple_of(SEGMENT_BUCKETS) {
            PVec::push(editor, self.offset, &PVec::<PBox<MapNode<K, V>>>::new())?;
        }
        let segment =
            self.read(editor)?.at(|map| &map.0.segments).get((new / SEGMENT_BUCKETS) as usize)?;
        let segment = segment.ok_or_else(|| editor.scope().damaged("a map has lost a bucket"))?;
        let bucket = PVec::push(editor, segment.handle().offset, &PBox::<MapNode<K, V>>::new())?;
        editor.set(self.offset + Self::BUCKETS, &(new + 1))?;
        let Some(level) = new.checked_ilog2() else { return Ok(()) };
        let mut link = self.read(editor)?.bucket(new - (1 << level))?.handle().offset;
        for _ in 0..most_steps(editor.scope()) {
            let node = editor.word(link)?;
            if node == 0 {
                return Ok(());
            }
            let [next, hash] = *editor.scope().get::<[u64; 2]>(node)?;
            if bucket_of(hash, new + 1) == new {
                editor.set(link, &next)?;
                editor.set(node, &editor.word(bucket)?)?;
                editor.set(bucket, &node)?;
            } else {
                link = node;
            }
        }
        Err(editor.scope().damaged("a map runs in a circle"))
    }
}
