//! Opening a pool with all that it links to, and closing them.

use crate::heap::Root;
use crate::keeper::Keeper;
use crate::memory::Region;
use crate::piece::Piece;
use crate::pool::State;
use crate::registry::Entry;
use crate::space::{Shared, Space};
use crate::{lock, misuse};
use perdure::dynamic::session_mut;
use perdure::native::{self, Head, Layout, Place};
use perdure::{Error, ErrorKind, ObjectId, ReadTx, Result};
use perdure_engine::{Claims, Mode};
use perdure_format::header::TOP;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{sync::Arc, thread};

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub read_only: bool,
    /// Rewrites every piece that needs it before the pool is given out.
    pub relocate_now: bool,
    /// Fails a commit after a write that was not declared.
    pub debug: bool,
}

/// A pool that is not open yet.
struct Arrival {
    root: Option<Root>,
    hold: perdure::Hold,
    links: BTreeSet<ObjectId>,
    /// Each piece where it will be, its addresses, and the layout that it was written for.
    pieces: Vec<(Place, Region, Arc<Layout>)>,
}

/// Claims that are given up again unless the pools are opened.
struct Claimed<'a>(&'a Claims, Vec<ObjectId>);

impl Drop for Claimed<'_> {
    fn drop(&mut self) {
        self.1.iter().for_each(|id| drop(self.0.release(*id)));
    }
}

impl Shared {
    pub fn claim(&self, claims: &Claims, id: ObjectId, is_exclusive: bool) -> Result<()> {
        let (start, timeout) = (Instant::now(), self.timeout());
        while !claims.try_take(id, is_exclusive)? {
            if start.elapsed() > timeout {
                let message = format!(
                    "waited {timeout:?} for pool {id:?}, which is open elsewhere: it has one process \
                     that writes, or any number that only read"
                );
                return Err(Error::new(ErrorKind::Timeout, message));
            }
            thread::sleep(
                (start.elapsed() / 8).clamp(Duration::from_micros(50), Duration::from_millis(20)),
            );
        }
        Ok(())
    }

    /// Takes the addresses that a pool had, or others where those are in use.
    fn arrive(&self, tx: &ReadTx, id: ObjectId) -> Result<Arrival> {
        let no_pool = || {
            let message = "it is no pool, but an object of another type: open it in a transaction";
            Error::new(ErrorKind::TypeMismatch, message)
        };
        let head = Head::of(perdure::dynamic::session(tx).scope(id)?)?.ok_or_else(no_pool)?;
        let hold = tx.hold(id)?;
        let (mut pieces, mut layouts) = (Vec::new(), BTreeMap::new());
        for place in head.pieces() {
            let written_for = head.layout_of(tx, place.piece)?;
            let scope = perdure::dynamic::session(tx).scope(place.piece)?;
            if scope.header(TOP) >= place.bytes || !place.bytes.is_multiple_of(64 << 10) {
                return Err(scope.damaged("it is larger than its pool says"));
            }
            let region = match Region::reserve_at(place.address, place.bytes) {
                Some(region) => region,
                None => Region::reserve_anywhere(place.bytes, scope.session().random())?,
            };
            let shared = layouts
                .entry(written_for.generation)
                .or_insert_with(|| Arc::new(written_for.clone()));
            pieces.push((Place { address: region.address, ..place }, region, shared.clone()));
        }
        let links =
            head.current.places.iter().map(|place| place.pool).filter(|to| *to != id).collect();
        let root = head.root.map(|(piece, offset)| {
            let scope = perdure::dynamic::session(tx).scope(piece)?;
            let run = scope.runs()?.into_iter().find(|run| run.slots() == offset && run.count == 1);
            let run = run.ok_or_else(|| Error::damaged(id, "it has lost its root"))?;
            if scope.schema(run.of)?.get(0).bytes != run.slot_bytes {
                return Err(scope.damaged("its root is not of its type's size"));
            }
            Ok(Root { piece, offset, encoded: scope.schema_bytes(run.of)?.into() })
        });
        Ok(Arrival { root: root.transpose()?, hold, links, pieces })
    }

    /// Unmaps the pieces of closed pools, unless a transaction that may have changed them is running.
    #[cold]
    pub fn unmap_closed(&self, keeper: &mut Keeper) {
        self.has_closed_regions.store(true, SeqCst);
        if keeper.is_quiet() {
            keeper.closed_regions.clear();
            self.has_closed_regions.store(false, SeqCst);
        }
    }

    /// Gives up one handle's share of a pool, and closes what no handle leads to any more.
    pub fn close(&self, id: ObjectId) {
        let claims = lock(&self.opening);
        let mut keeper = lock(&self.keeper);
        // No fence has asked for it, so a failure breaks no promise.
        let _ = keeper.commit_flushed();
        let closed = self.change_registry(|registry| {
            registry.pools.entry(id).and_modify(|entry| entry.handles -= 1);
            let held = registry.pools.iter().filter(|(_, entry)| entry.handles != 0);
            let reached = registry.reached_from(held.map(|it| *it.0).collect());
            let closed =
                Vec::from_iter(registry.pools.keys().copied().filter(|id| !reached.contains(id)));
            Vec::from_iter(closed.iter().filter_map(|id| registry.pools.remove(id)))
        });
        let pieces = closed.iter().flat_map(|entry| &entry.pieces);
        keeper.closed_regions.extend(pieces.filter_map(|piece| lock(&piece.region).take()));
        self.unmap_closed(&mut keeper);
        drop(keeper);
        for Entry { state, .. } in closed {
            // Threads keep the state for a while, in their tables.
            drop((lock(&state.draft).take(), lock(&state.hold).take(), claims.release(state.id)));
        }
    }
}

impl Space {
    /// Counts one more handle of a pool, which is opened if need be.
    pub fn open(&self, id: ObjectId, options: Options) -> Result<Arc<State>> {
        let shared = &*self.shared;
        let claims = lock(&shared.opening);
        if !lock(&shared.registry).pools.contains_key(&id) {
            self.bring_in(&claims, id, options)?;
        }
        let mut registry = lock(&shared.registry);
        let entry = registry.pools.get_mut(&id).expect("it was opened above");
        if entry.state.is_draft() || !entry.state.is_writable && !options.read_only {
            return Err(misuse(format!(
                "this process has pool {id:?} open for reading: close it first"
            )));
        }
        entry.handles += 1;
        Ok(entry.state.clone())
    }

    fn bring_in(&self, claims: &Claims, first: ObjectId, options: Options) -> Result<()> {
        let (shared, is_writable) = (&*self.shared, !options.read_only);
        // A keeper of its own, so that waiting for locks here holds no transaction up.
        let (mut opener, mut claimed) = (Keeper::new(&shared.store)?, Claimed(claims, Vec::new()));
        let (mut arrivals, mut pending) = (BTreeMap::new(), vec![first]);
        while let Some(id) = pending.pop() {
            if arrivals.contains_key(&id) || lock(&shared.registry).pools.contains_key(&id) {
                continue;
            }
            // This fails at once in a store that only reads.
            opener.transaction.begin(if is_writable { Mode::Write } else { Mode::Read })?;
            shared.claim(claims, id, is_writable)?;
            claimed.1.push(id);
            opener.transaction.begin(Mode::Read)?;
            let arrival = shared.arrive(opener.transaction.reader(), id)?;
            pending.extend(&arrival.links);
            arrivals.insert(id, arrival);
        }
        opener.session().abort();

        let places_of = |id: &ObjectId| match arrivals.get(id) {
            Some(Arrival { pieces, .. }) => Vec::from_iter(pieces.iter().map(|piece| piece.0)),
            None => {
                lock(&shared.registry).pools[id].pieces.iter().map(|piece| piece.place).collect()
            }
        };
        let mut layouts = Vec::new();
        for (&id, arrival) in &arrivals {
            let places: Vec<_> = arrival.links.iter().chain([&id]).flat_map(places_of).collect();
            layouts.push(Arc::new(match is_writable {
                true => opener.change(|tx| {
                    // In place this drops their content sums, which plain stores would not keep.
                    let mut pieces = arrival.pieces.iter().map(|piece| piece.0.piece);
                    pieces.try_for_each(|piece| session_mut(tx).edit(piece).map(drop))?;
                    native::record(tx, id, places.clone())
                })?,
                false => Layout::new(0, places),
            }));
        }

        let mut entries = Vec::new();
        for ((id, arrival), layout) in arrivals.into_iter().zip(layouts) {
            let Arrival { root, hold, links, pieces } = arrival;
            let is_there = |place: &Place| layout.places.binary_search(place).is_ok();
            let piece = |(place, region, from): (Place, Region, Arc<Layout>)| {
                let is_right = from.places.iter().all(is_there)
                    && (from.generation == layout.generation || !is_writable);
                Piece::new(place, region, (!is_right).then(|| (from, layout.clone())))
            };
            let pieces: Vec<_> = pieces.into_iter().map(piece).collect();
            let state = Arc::new(State::new(id, is_writable, options.debug, Some(hold), root));
            for piece in &pieces {
                self.map_or_watch(&mut opener, piece, &state, options)?;
            }
            entries.push(Entry { state, pieces, links, handles: 0 });
        }
        opener.session().abort();
        self.register(entries, is_writable)?;
        claimed.1.clear();
        Ok(())
    }

    /// A piece that must be rewritten waits for its first touch, unless it holds the root.
    fn map_or_watch(
        &self,
        opener: &mut Keeper,
        piece: &Piece,
        pool: &State,
        options: Options,
    ) -> Result<()> {
        let has_root =
            lock(&pool.heap).root.as_ref().is_some_and(|root| root.piece == piece.place.piece);
        if piece.moves.is_some() && !(options.relocate_now || options.debug || has_root) {
            let region = lock(&piece.region);
            if self
                .faults()
                .zip(region.as_ref())
                .is_some_and(|(it, region)| it.watch(region).is_ok())
            {
                return Ok(());
            }
        }
        if pool.is_writable {
            self.shared.relocate(opener, piece)?;
        } else {
            opener.transaction.begin(Mode::Read)?;
            piece.show_to_reader(opener.session(), false)?;
        }
        piece.readiness.get_or_init(|| Ok(())).clone()
    }

    fn register(&self, entries: Vec<Entry>, is_writable: bool) -> Result<()> {
        let shared = &*self.shared;
        let objects =
            Vec::from_iter(entries.iter().filter(|_| is_writable).flat_map(Entry::objects));
        let ids =
            Vec::from_iter(entries.iter().map(|entry| (entry.state.id, entry.links.is_empty())));
        shared.when_covering(&objects, |keeper| {
            shared.change_registry(|it| {
                it.pools.extend(entries.into_iter().map(|entry| (entry.state.id, entry)))
            });
            // A pool that was open already may have grown meanwhile.
            let mut linking = ids.iter().filter(|(_, is_alone)| is_writable && !is_alone);
            let recorded = linking.try_for_each(|&(id, _)| {
                let places = lock(&shared.registry).places(id);
                keeper.change(|tx| native::record(tx, id, places.clone())).map(drop)
            });
            recorded.inspect_err(|_| {
                shared
                    .change_registry(|it| ids.iter().for_each(|(id, _)| drop(it.pools.remove(id))));
            })
        })?
    }
}
