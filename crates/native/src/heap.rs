//! Finding runs with room in a pool, and giving empty ones back.
//!
//! The keeper adds and removes whole runs, in transactions of its own. An empty run that an abort or
//! a crash leaves behind is used again like any other.

use crate::piece::Piece;
use crate::pool::State;
use crate::run::{Run, Slots, Standing};
use crate::space::Shared;
use crate::{lock, misuse};
use perdure::dynamic::{Item, Part, Type, session, session_mut};
use perdure::{Error, ErrorKind, ObjectId, Result};
use perdure_format::{MAX_OBJECT_BYTES, schema::Shape};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock, atomic::Ordering::SeqCst};

/// A class's runs double in size from the one to the other.
const RUN_BYTES: [u64; 2] = [2 << 10, 256 << 10];
/// A larger allocation has a run to itself.
const LARGEST_SHARING_BYTES: u64 = 32 << 10;

#[derive(Default)]
pub(crate) struct Heap {
    pub root: Option<Root>,
    pub classes: Vec<Class>,
    numbers: BTreeMap<(u64, Arc<[u8]>), usize>,
    /// How many of the pool's pieces have been searched for runs with room.
    searched: usize,
}

pub(crate) struct Root {
    pub piece: ObjectId,
    pub offset: u64,
    /// Its type.
    pub encoded: Vec<u8>,
}

/// The runs of one type and slot size.
pub(crate) struct Class {
    pub encoded: Arc<[u8]>,
    listed: Vec<Arc<Run>>,
    bytes: u64,
}

/// Arrays are rounded up to four bits, so that few classes serve all lengths.
#[inline]
pub(crate) fn slot_bytes(of: Part<'_>, count: u64) -> Result<u64> {
    let bytes = count.saturating_mul(of.bytes());
    match bytes {
        0 => Err(misuse("an allocation needs a size")),
        1..=LARGEST_SHARING_BYTES => {
            Ok(count.next_multiple_of(1 << count.ilog2().saturating_sub(3)) * of.bytes())
        }
        _ if bytes < MAX_OBJECT_BYTES / 2 => Ok(bytes),
        _ => {
            Err(Error::new(ErrorKind::TooLarge, "one allocation in a pool holds less than 512 GiB"))
        }
    }
}

pub(crate) fn check_type(of: &Type) -> Result<()> {
    use Shape::{Box, Bytes, Collection, Opaque, Pointer, String, Vec};
    let schema = of.schema();
    let is_refused = |at: &u32| {
        matches!(
            schema.get(*at).shape,
            String | Bytes | Pointer(_) | Box(_) | Vec(_) | Collection(_) | Opaque { .. }
        )
    };
    (0..schema.types.len() as u32).find(is_refused).map_or(Ok(()), |at| {
        Err(misuse(format!(
            "a pool cannot hold a `{}`: use native pointers there",
            schema.name_of(at)
        )))
    })
}

impl Heap {
    fn class(&mut self, encoded: &[u8], slot_bytes: u64) -> usize {
        let (encoded, slot_bytes) =
            (Arc::<[u8]>::from(encoded), slot_bytes.min(2 * LARGEST_SHARING_BYTES));
        *self.numbers.entry((slot_bytes, encoded.clone())).or_insert_with(|| {
            self.classes.push(Class { encoded, listed: Vec::new(), bytes: 0 });
            self.classes.len() - 1
        })
    }

    /// Takes note of a run in a piece that is ready.
    pub fn adopt(
        &mut self,
        pool: &State,
        piece: &Piece,
        stored: perdure_engine::Run,
        encoded: &[u8],
    ) -> Arc<Run> {
        let (class, base) = (self.class(encoded, stored.slot_bytes), piece.place.address);
        self.classes[class].bytes += stored.end() - stored.slots();
        let marks = crate::Span::in_piece(base + stored.marks(), stored.count);
        let (slots, shadow) = (Mutex::new(Slots::new(marks.bytes())), Mutex::default());
        let run =
            Run { stored, pool: pool.id, piece: piece.place.piece, base, class, slots, shadow };
        if pool.is_debugged() {
            *lock(&run.shadow) = run.all_slots().bytes().into();
        }
        Arc::new(run)
    }
}

impl Shared {
    /// Reads a piece's runs, unless that has been done. No transaction has touched its marks yet.
    pub fn search(&self, pool: &State, heap: &mut Heap, piece: &Piece) -> Result<()> {
        if piece.runs.get().is_some() {
            return Ok(());
        }
        self.make_ready(piece, pool)?;
        let found = self.keeping(pool, |keeper| {
            keeper.change(|tx| {
                let scope = session(tx).scope(piece.place.piece)?;
                let typed =
                    |run: perdure_engine::Run| Ok((run, scope.schema_bytes(run.of)?.to_vec()));
                scope.runs()?.into_iter().map(typed).collect::<Result<Vec<_>>>()
            })
        })?;
        let runs: Vec<_> =
            found.iter().map(|(run, of)| heap.adopt(pool, piece, *run, of)).collect();
        let by_address = runs.iter().map(|run| (run.start(), run.clone()));
        piece.runs.get_or_init(|| RwLock::new(by_address.collect()));
        runs.iter().rev().for_each(|run| self.offer(pool, heap, run));
        Ok(())
    }

    /// The run that `address` lies in.
    pub fn run_around(
        &self,
        pool: &State,
        piece: &Piece,
        address: u64,
    ) -> Result<Option<Arc<Run>>> {
        if piece.runs.get().is_none() {
            self.search(pool, &mut lock(&pool.heap), piece)?;
        }
        let runs = piece.runs.get().map(|runs| runs.read().unwrap_or_else(PoisonError::into_inner));
        let before = runs.as_ref().and_then(|runs| runs.range(..=address).next_back());
        Ok(before
            .map(|(_, run)| run)
            .filter(|run| run.all_slots().range().contains(&address))
            .cloned())
    }

    /// A run with room, which is the caller's to take slots from.
    #[cold]
    pub fn run_with_room(&self, pool: &State, of: &Type, slot_bytes: u64) -> Result<Arc<Run>> {
        check_type(of)?;
        let heap = &mut *lock(&pool.heap);
        let class = heap.class(of.root().encoded(), slot_bytes);
        let run = loop {
            if let Some(run) = heap.classes[class].listed.pop() {
                break run;
            }
            let piece = lock(&self.registry).pools[&pool.id].pieces.get(heap.searched).cloned();
            // A piece that waits for its first touch is left to wait.
            match piece {
                Some(piece) if piece.readiness.get().is_some_and(Result::is_ok) => {
                    self.search(pool, heap, &piece)?
                }
                Some(_) => {}
                None => {
                    let bytes = heap.classes[class].bytes.clamp(RUN_BYTES[0], RUN_BYTES[1]);
                    let count = if slot_bytes > LARGEST_SHARING_BYTES {
                        1
                    } else {
                        bytes.div_ceil(slot_bytes)
                    };
                    break self.add_run(pool, heap, of.root(), slot_bytes, count, false)?;
                }
            }
            heap.searched += 1;
        };
        lock(&run.slots).standing = Standing::InUse;
        Ok(run)
    }

    /// Makes a slot available again, once no log speaks of it.
    #[inline]
    pub fn put_back(&self, run: &Arc<Run>, slot: u64) {
        let mut slots = lock(&run.slots);
        slots.put_back(slot);
        let is_news = match slots.standing {
            Standing::InUse => false,
            Standing::Listed => slots.available == run.stored.count,
            Standing::Aside => true,
        };
        drop(slots);
        if is_news {
            self.offer_again(run);
        }
    }

    /// For a run that no thread is using.
    #[cold]
    pub fn offer_again(&self, run: &Arc<Run>) {
        let pool = lock(&self.registry).pools.get(&run.pool).map(|entry| entry.state.clone());
        if let Some(pool) = pool {
            self.offer(&pool, &mut lock(&pool.heap), run);
        }
    }

    /// Lists a run that has room, or gives it back if it is empty and its class has another.
    fn offer(&self, pool: &State, heap: &mut Heap, run: &Arc<Run>) {
        // The pool may have been closed and opened again, or the run given back, since.
        let pieces = lock(&self.registry).pools.get(&pool.id).map(|entry| entry.pieces.clone());
        let has_it = |piece: &&Arc<Piece>| piece.place.piece == run.piece && piece.has_run(run);
        let Some(piece) = pieces.iter().flatten().find(has_it) else { return };
        let (class, mut slots) = (&mut heap.classes[run.class], lock(&run.slots));
        let is_large = run.stored.slot_bytes > LARGEST_SHARING_BYTES;
        let least = if is_large { run.stored.count } else { 1 };
        if slots.standing == Standing::InUse || slots.available < least {
            return;
        }
        let is_spare = is_large || class.listed.iter().any(|other| !Arc::ptr_eq(other, run));
        if slots.available < run.stored.count || !is_spare {
            if std::mem::replace(&mut slots.standing, Standing::Listed) == Standing::Aside {
                class.listed.push(run.clone());
            }
            return;
        }
        slots.standing = Standing::Aside;
        drop(slots);
        class.listed.retain(|other| !Arc::ptr_eq(other, run));
        class.bytes -= run.stored.end() - run.stored.slots();
        piece.change_runs(|runs| runs.remove(&run.start()));
        // Threads forget its bounds, before another run can take its room.
        self.table_version.fetch_add(1, SeqCst);
        // If this fails the run stays in the piece, empty, until the pool is next opened.
        let _ = self.keeping(pool, |keeper| {
            keeper.change(|tx| session_mut(tx).edit(run.piece)?.remove_run(run.stored))
        });
    }
}
