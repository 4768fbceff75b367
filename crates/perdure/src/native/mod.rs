//! What a native-pointer pool stores. None of it is stable but the format.
//!
//! A pool is a *head* object, and *pieces* tied to it that hold its values. The head lists
//! *layouts*: where each piece, its own and those of the pools that it links to, was mapped. A
//! piece names the layout that its pointers were written for, so each is rewritten by itself.

#![allow(missing_docs)]

mod pointers;
mod relocate;

pub use crate::volume::{attach as volume, create as create_volume};
pub use pointers::{Pointers, field_at};
pub use relocate::{Relocation, relocate};

use crate::typed::describe::spec;
use crate::{
    Handle, Lifetime, ObjectId, PVec, Persistent, Ptr, ReadTx, Ref, Result, Store, WriteTx,
};
use alloc::{sync::Arc, vec::Vec};
use perdure_engine::{Foreign, Scope};
use perdure_format::{MAX_OBJECT_BYTES, RawPointer, header::Tie};

/// C programs keep marks such as 1 and -1 in pointers. No mapping lies this near to 0.
const MARK_RANGE: u64 = 1 << 16;

#[derive(Persistent, Default)]
#[repr(C)]
struct Pool {
    root: Ptr<u8>,
    /// The last is the current one.
    layouts: PVec<PoolLayout>,
}

#[derive(Persistent, Default)]
#[repr(C)]
struct PoolLayout {
    generation: u64,
    places: PVec<PoolPlace>,
}

#[derive(Persistent, Default)]
#[repr(C)]
struct PoolPlace {
    pool: Ptr<Pool>,
    piece: Ptr<PoolPiece>,
    address: u64,
    bytes: u64,
}

#[derive(Persistent)]
#[repr(C)]
struct PoolPiece {
    generation: u64,
}

/// The addresses that a piece has: its offset 0 is at `address`, and its heap ends within `bytes`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Place {
    pub address: u64,
    pub bytes: u64,
    pub pool: ObjectId,
    pub piece: ObjectId,
}

#[derive(Clone, Debug)]
pub struct Layout {
    pub generation: u64,
    /// In order, and apart.
    pub places: Vec<Place>,
}

pub struct Head {
    pub id: ObjectId,
    /// The piece and offset of the root value.
    pub root: Option<(ObjectId, u64)>,
    earlier: Vec<Layout>,
    pub current: Layout,
}

pub fn engine(store: &Store) -> &Arc<perdure_engine::Store> {
    &store.pool.store
}

impl Layout {
    pub fn new(generation: u64, mut places: Vec<Place>) -> Self {
        places.sort_unstable();
        Self { generation, places }
    }

    fn read(stored: Ref<'_, PoolLayout>) -> Result<Self> {
        let place = |place: Ref<'_, PoolPlace>| {
            let pool = target(place.at(|place| &place.pool))?.0;
            let piece = target(place.at(|place| &place.piece))?.0;
            Ok(Place { address: place.address, bytes: place.bytes, pool, piece })
        };
        let places =
            stored.at(|layout| &layout.places).iter()?.map(place).collect::<Result<_>>()?;
        let layout = Self::new(stored.generation, places);
        let end = layout.places.iter().try_fold(0, |end, place| {
            let is_sound = place.address >= end && (1..=MAX_OBJECT_BYTES).contains(&place.bytes);
            place.address.checked_add(place.bytes).filter(|_| is_sound)
        });
        let mut pieces: Vec<_> = layout.places.iter().map(|place| place.piece).collect();
        pieces.sort_unstable();
        if end.is_none() || pieces.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(stored.scope.damaged("its pieces overlap"));
        }
        Ok(layout)
    }

    /// Whether a pointer may hold this.
    pub fn admits(&self, address: u64) -> bool {
        address.wrapping_add(MARK_RANGE) < 2 * MARK_RANGE || self.around(address).is_some()
    }

    pub fn around(&self, address: u64) -> Option<usize> {
        let at = self.places.partition_point(|place| place.address <= address).checked_sub(1)?;
        (address - self.places[at].address < self.places[at].bytes).then_some(at)
    }
}

/// Where a pointer by ID leads, without touching that object.
pub(crate) fn target<T: Persistent>(pointer: Ref<'_, Ptr<T>>) -> Result<(ObjectId, u64)> {
    let raw = RawPointer(pointer.scope.word(pointer.handle().offset)?);
    match pointer.scope.foreign(raw.index())?.0 {
        Foreign::Id(id) => Ok((id, raw.offset())),
        _ => Err(pointer.scope.damaged("it has lost a piece")),
    }
}

impl Head {
    pub fn read(tx: &ReadTx, id: ObjectId) -> Result<Self> {
        let stored = tx.root::<Pool>(id)?;
        let (layouts, mut room_bytes) = (stored.at(|pool| &pool.layouts), stored.scope.size());
        let mut earlier = Vec::new();
        for layout in layouts.iter()? {
            let bytes = layout.places.len().saturating_mul(size_of::<PoolPlace>());
            let left = room_bytes.checked_sub(bytes as u64);
            room_bytes = left.ok_or_else(|| stored.scope.damaged("its layouts overlap"))?;
            earlier.push(Layout::read(layout)?);
        }
        let current = earlier.pop().ok_or_else(|| stored.scope.damaged("it has no layout"))?;
        let root = (!stored.root.is_null()).then(|| target(stored.at(|pool| &pool.root)));
        Ok(Self { id, root: root.transpose()?, earlier, current })
    }

    /// The head, if the object is one.
    pub fn of(scope: Scope<'_>) -> Result<Option<Self>> {
        let root = scope.root_if(spec::<Pool>())?;
        root.map(|_| Self::read(ReadTx::of(scope.session()), scope.id())).transpose()
    }

    /// The head of the pool that the object is a piece of, if it is one.
    pub(crate) fn of_piece(scope: Scope<'_>) -> Result<Option<Self>> {
        match scope.tie() {
            Tie::Object(pool) if is_piece(scope)? => Self::of(scope.session().scope(pool)?),
            _ => Ok(None),
        }
    }

    /// The pool's own pieces, where they were last mapped.
    pub fn pieces(&self) -> impl Iterator<Item = Place> {
        self.current.places.iter().copied().filter(|place| place.pool == self.id)
    }

    /// The layout that a piece's pointers were written for.
    pub fn layout_of(&self, tx: &ReadTx, piece: ObjectId) -> Result<&Layout> {
        let stored = tx.root::<PoolPiece>(piece)?;
        let mut layouts = self.earlier.iter().chain([&self.current]);
        let found = layouts.find(|layout| layout.generation == stored.generation);
        found
            .filter(|_| stored.scope.tie() == Tie::Object(self.id))
            .ok_or_else(|| stored.scope.damaged(format_args!("it is no piece of {:?}", self.id)))
    }
}

pub(crate) fn is_piece(scope: Scope<'_>) -> Result<bool> {
    Ok(scope.root_if(spec::<PoolPiece>())?.is_some())
}

/// Makes a head with no piece.
pub fn create(tx: &mut WriteTx) -> Result<ObjectId> {
    let pool = tx.create_object(Lifetime::Persistent)?;
    let layouts = tx.set_root(pool, Pool::default())?.at(|pool| &pool.layouts);
    layouts.push(tx, PoolLayout::default()).map(|_| pool)
}

/// Makes an empty piece, whose place the same transaction must [`record`].
pub fn add_piece(tx: &mut WriteTx, pool: ObjectId) -> Result<ObjectId> {
    let generation = Head::read(tx, pool)?.current.generation;
    let piece = tx.create_object(Lifetime::TiedTo(pool))?;
    tx.set_root(piece, PoolPiece { generation }).map(|_| piece)
}

pub fn set_root(tx: &mut WriteTx, pool: ObjectId, piece: ObjectId, offset: u64) -> Result<()> {
    let root = tx.root::<Pool>(pool)?.handle().at(|pool| &pool.root);
    tx.point(root, Handle::new(piece, offset, false))
}

/// Makes `places` the pool's current layout, and gives it. If no piece has moved, it is the old one
/// with more places.
pub fn record(tx: &mut WriteTx, pool: ObjectId, places: Vec<Place>) -> Result<Layout> {
    let (head, mut new) = (Head::read(tx, pool)?, Layout::new(0, places));
    let layouts = tx.root::<Pool>(pool)?.handle().at(|pool| &pool.layouts);
    let mut known = &head.current.places[..];
    new.generation = head.current.generation;
    if known.iter().any(|place| new.places.binary_search(place).is_err()) {
        let used = head.pieces().map(|place| Ok(head.layout_of(tx, place.piece)?.generation));
        let used = used.collect::<Result<Vec<_>>>()?;
        let all = head.earlier.iter().chain([&head.current]).map(|layout| layout.generation);
        for (index, generation) in all.collect::<Vec<_>>().into_iter().enumerate().rev() {
            if !used.contains(&generation) {
                layouts.remove(tx, index)?;
            }
        }
        (known, new.generation) = (&[], new.generation.wrapping_add(1));
        layouts.push(tx, PoolLayout { generation: new.generation, places: PVec::new() })?;
    }
    let last = tx.get(layouts)?.len() - 1;
    let stored = layouts.get(tx, last)?.expect("a head that was read has a layout");
    for place in new.places.iter().filter(|place| known.binary_search(place).is_err()) {
        let plain = PoolPlace { address: place.address, bytes: place.bytes, ..Default::default() };
        let added = stored.at(|layout| &layout.places).push(tx, plain)?;
        tx.point(added.at(|place| &place.pool), Handle::new(place.pool, 0, false))?;
        tx.point(added.at(|place| &place.piece), Handle::new(place.piece, 0, false))?;
    }
    Ok(new)
}
