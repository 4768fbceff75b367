//! A handle of an open pool.

use crate::heap::{Heap, Root, check_type};
use crate::keeper::{Keeper, Tenure};
use crate::memory::REGION_ALIGN;
use crate::space::{Entry, Shared, Space};
use crate::{Options, Span, lock, misuse};
use perdure::dynamic::{Item, Transaction, Type, session};
use perdure::{Error, ErrorKind, Hold, Medium, ObjectId, Result, Store, native};
use perdure_engine::Mode;
use perdure_format::schema::Schema;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Arc, Mutex};
use std::{mem, ops::Range};

/// Any thread may use it. A transaction belongs to its thread, and spans all pools of the store.
pub struct Pool {
    space: Arc<Space>,
    state: Arc<State>,
}

/// What all handles of one pool share.
pub(crate) struct State {
    pub id: ObjectId,
    pub is_writable: bool,
    wants_debugging: bool,
    is_draft: AtomicBool,
    /// It was published, but could not be made ready for transactions.
    is_lost: AtomicBool,
    pub heap: Mutex<Heap>,
    /// The transaction that made it, until it is published.
    pub draft: Mutex<Option<Keeper>>,
    pub hold: Mutex<Option<Hold>>,
}

impl State {
    pub fn new(
        id: ObjectId,
        is_writable: bool,
        wants_debugging: bool,
        hold: Option<Hold>,
        root: Option<Root>,
    ) -> Self {
        let (is_draft, is_lost, heap, draft) = <(_, _, Mutex<Heap>, _)>::default();
        lock(&heap).root = root;
        Self {
            id,
            is_writable,
            wants_debugging,
            is_draft,
            is_lost,
            heap,
            draft,
            hold: Mutex::new(hold),
        }
    }

    #[inline]
    pub fn is_draft(&self) -> bool {
        self.is_draft.load(Acquire)
    }

    #[inline]
    pub fn is_debugged(&self) -> bool {
        self.wants_debugging && self.is_writable && !self.is_draft()
    }

    #[inline]
    pub fn check_writable(&self) -> Result<()> {
        let why = match (self.is_writable, self.is_lost.load(Relaxed)) {
            (true, false) => return Ok(()),
            (false, _) => "was opened read-only",
            (true, true) => "must be opened again",
        };
        Err(Error::new(ErrorKind::PermissionDenied, format!("pool {:?} {why}", self.id)))
    }
}

impl Space {
    /// These wait for the keeper's locks, which a running transaction would keep for ever.
    fn check_idle(&self, doing: &str) -> Result<()> {
        self.shared.working(|worker| match worker.changes.depth {
            0 => Ok(()),
            _ => Err(misuse(format!("cannot {doing} in a transaction on a pool: end it first"))),
        })
    }
}

impl Pool {
    pub fn open(store: &Store, name: &str, options: Options) -> Result<Self> {
        let space = Space::of(store)?;
        space.check_idle("open a pool")?;
        let mut reader = Transaction::new(store)?;
        reader.begin(Mode::Read)?;
        let id = reader.reader().lookup(name)?;
        drop(reader);
        let state = space.open(id, options).map_err(|error| error.context(name))?;
        let pool = Self { space, state };
        if options.relocate_now {
            pool.pieces()
                .iter()
                .try_for_each(|piece| pool.shared().make_ready(piece, &pool.state))?;
        }
        pool.start_debugging().map(|()| pool)
    }

    /// Makes the pool first, unless the name is taken.
    pub fn open_or_create(store: &Store, name: &str, options: Options) -> Result<Self> {
        match Self::open(store, name, options) {
            Err(error) if error.kind() == ErrorKind::NotFound && !options.read_only => {
                let draft = Self::draft(store, options)?;
                match draft.publish(name, false) {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                        Self::open(store, name, options)
                    }
                    published => published.map(|()| draft),
                }
            }
            opened => opened,
        }
    }

    /// A pool that nobody else can see, and that is filled with no log, until it is published.
    pub fn draft(store: &Store, options: Options) -> Result<Self> {
        let (space, mut keeper) = (Space::of(store)?, Keeper::new(store)?);
        keeper.transaction.begin(Mode::Write)?;
        keeper.tenure = Tenure::Draft;
        let id = keeper.change(native::create)?;
        let state = Arc::new(State::new(id, true, options.debug, None, None));
        state.is_draft.store(true, Release);
        *lock(&state.draft) = Some(keeper);
        let entry =
            Entry { state: state.clone(), pieces: Vec::new(), links: [].into(), handles: 1 };
        space.shared.change_registry(|registry| registry.pools.insert(id, entry));
        let pool = Self { space, state };
        let (shared, state) = (pool.shared(), &*pool.state);
        shared.keeping(state, |keeper| shared.add_piece(keeper, state, REGION_ALIGN))?;
        Ok(pool)
    }

    /// Gives a draft a name, atomically and durably. No other thread may be using it. If the name
    /// is refused, it is still a draft.
    pub fn publish(&self, name: &str, replace: bool) -> Result<()> {
        self.space.check_idle("publish a pool")?;
        let (shared, id) = (self.shared(), self.state.id);
        let claims = lock(&shared.opening);
        let mut draft = lock(&self.state.draft);
        let keeper = draft.as_mut().ok_or_else(|| misuse("this pool has been published"))?;
        shared.claim(&claims, id, true)?;
        let places = lock(&shared.registry).places(id);
        keeper.change(|tx| native::record(tx, id, places.clone()))?;
        *lock(&self.state.hold) = Some(keeper.transaction.reader().hold(id)?);
        let drafts = keeper.session().drafts();
        loop {
            let tx = keeper.transaction.writer();
            let bound = if replace { tx.rebind(name, id) } else { tx.bind(name, id) };
            let is_refused = bound.is_err();
            let Err(error) = bound.and_then(|()| keeper.session().commit()) else { break };
            let must_retry = keeper.session().has_lost_conflict();
            if must_retry || is_refused {
                // This lets go of the directories' locks.
                keeper.session().restart(drafts.iter().copied());
            }
            if !must_retry {
                return Err(error);
            }
        }
        keeper.tenure = Tenure::None;
        let pieces = self.pieces();
        // In place this drops their content sums, and on disk stores must no longer reach the files.
        let settled = keeper.change(|tx| {
            pieces.iter().try_for_each(|piece| {
                perdure::dynamic::session_mut(tx).edit(piece.place.piece)?;
                if shared.is_in_place { Ok(()) } else { piece.show(session(tx), shared.sharing()) }
            })
        });
        let objects = Vec::from_iter(lock(&shared.registry).pools[&id].objects());
        let covered = settled.and_then(|()| {
            shared.when_covering(&objects, |keeper| {
                self.state.is_draft.store(false, Release);
                // A pool that it links to may have grown meanwhile.
                let now = lock(&shared.registry).places(id);
                if now.len() == places.len() {
                    Ok(())
                } else {
                    keeper.change(|tx| native::record(tx, id, now.clone())).map(drop)
                }
            })?
        });
        *draft = None;
        drop((draft, claims));
        if let Err(error) = covered {
            self.state.is_lost.store(true, Release);
            return Err(
                error.context(format_args!("{name} is published, but must be opened again"))
            );
        }
        self.start_debugging()
    }

    fn start_debugging(&self) -> Result<()> {
        if self.state.is_debugged() { self.shared().start_debugging(&self.state) } else { Ok(()) }
    }

    #[inline]
    fn shared(&self) -> &Arc<Shared> {
        &self.space.shared
    }

    fn pieces(&self) -> Vec<Arc<crate::piece::Piece>> {
        lock(&self.shared().registry).pools[&self.state.id].pieces.clone()
    }

    pub fn id(&self) -> ObjectId {
        self.state.id
    }

    /// A piece's addresses, and whether it still waits for its first touch.
    pub fn piece(&self, index: usize) -> Result<Option<(Range<u64>, bool)>> {
        self.shared().check_process()?;
        let registry = lock(&self.shared().registry);
        Ok(registry.pools[&self.state.id].pieces.get(index).map(|piece| {
            let start = piece.place.address;
            (start..start + piece.place.bytes, piece.readiness.get().is_none())
        }))
    }

    /// The address of the root value, which is made, zeroed, if there is none.
    pub fn root(&self, of: &Type) -> Result<u64> {
        let (shared, state, wanted) = (self.shared(), &*self.state, of.root());
        shared.check_process()?;
        check_type(of)?;
        let heap = &mut *lock(&state.heap);
        let Some(Root { piece: id, offset, encoded: stored }) = &heap.root else {
            if !state.is_writable {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("pool {:?} has no root yet", state.id),
                ));
            }
            state.check_writable()?;
            return Ok(shared
                .add_run(state, heap, wanted, wanted.bytes(), 1, true)?
                .slot(0)
                .range()
                .start);
        };
        let piece = self.pieces().into_iter().find(|piece| piece.place.piece == *id);
        let lost = || Error::damaged(state.id, "it has lost its root");
        let address = piece.ok_or_else(lost)?.place.address + offset;
        if stored == wanted.encoded() {
            return Ok(address);
        }
        let difference = Schema::decode(stored).ok_or_else(lost)?.difference(of.schema());
        Err(Error::new(
            ErrorKind::TypeMismatch,
            format!("the root of pool {:?} is of another type: {difference}", state.id),
        ))
    }

    /// Lets this pool hold pointers into `other`, which is opened with it from now on.
    pub fn link(&self, other: &Self) -> Result<()> {
        let (shared, id, to) = (self.shared(), self.state.id, other.state.id);
        shared.check_process()?;
        self.state.check_writable()?;
        if !Arc::ptr_eq(&self.space, &other.space) {
            return Err(misuse("only pools of one open store can be linked"));
        } else if id == to {
            return Ok(());
        } else if other.state.is_draft() {
            return Err(misuse("publish a pool before linking to it"));
        }
        shared.keeping(&self.state, |keeper| {
            let mut places = lock(&shared.registry).places(id);
            if keeper.tenure != Tenure::Draft && !places.iter().any(|place| place.pool == to) {
                places.extend(other.pieces().iter().map(|piece| piece.place));
                keeper.change(|tx| native::record(tx, id, places.clone()))?;
            }
            lock(&shared.registry).pools.entry(id).and_modify(|entry| _ = entry.links.insert(to));
            Ok(())
        })
    }

    /// A nested one is a part of the one around it.
    #[inline]
    pub fn begin(&self) -> Result<()> {
        self.shared().working(|worker| worker.begin(self.shared()))
    }

    /// After a failure, all that the transaction changed is undone.
    #[inline]
    pub fn commit(&self) -> Result<()> {
        self.shared().working(|worker| worker.commit(self.shared()))
    }

    /// Does nothing outside a transaction.
    pub fn abort(&self) {
        let _ = self.shared().working(|worker| {
            worker.abort(self.shared());
            Ok(())
        });
    }

    /// An undo entry: call before changing the bytes, in a pool or not.
    #[inline]
    pub fn declare(&self, span: Span) -> Result<()> {
        self.shared().working(|worker| worker.declare(self.shared(), span))
    }

    /// A redo entry: the bytes, in a pool or not, get these when the transaction commits.
    pub fn write_at_commit(&self, span: Span, bytes: &[u8]) -> Result<()> {
        self.shared().working(|worker| worker.promise(self.shared(), span, bytes))
    }

    #[inline]
    pub fn allocate(&self, of: &Type, count: u64) -> Result<u64> {
        self.shared().working(|worker| worker.allocate(self.shared(), &self.state, of, count))
    }

    /// Frees an allocation of any of the store's pools, for use once the transaction has committed.
    pub fn free(&self, address: u64) -> Result<()> {
        self.shared().working(|worker| worker.free(self.shared(), address))
    }

    /// Starts making bytes durable that were changed with no transaction.
    pub fn flush(&self, span: Span) -> Result<()> {
        let shared = self.shared();
        shared.working(|worker| {
            if worker.locate(shared, span.range().start).is_none() {
                return Err(misuse(format!("{:#x} is in no open pool", span.range().start)));
            }
            let Some(change) = worker.change_of(shared, span)? else { return Ok(()) };
            match shared.store.medium() {
                Medium::Disk => worker.changes.flushed.push(change),
                Medium::Pmem => shared.engine.platform().flush(span.bytes()),
                _ => {}
            }
            if worker.changes.is_debugged { shared.accept(worker, span) } else { Ok(()) }
        })
    }

    /// Waits until what this thread has flushed is durable.
    pub fn fence(&self) -> Result<()> {
        let shared = self.shared();
        shared.working(|worker| match mem::take(&mut worker.changes.flushed) {
            flushed if !flushed.is_empty() => shared.commit_on_disk(flushed),
            _ if shared.store.medium() == Medium::Pmem => {
                shared.engine.platform().fence();
                Ok(())
            }
            _ => {
                std::sync::atomic::fence(SeqCst);
                Ok(())
            }
        })
    }
}

/// Aborts this thread's transaction, which may have changed the pool.
impl Drop for Pool {
    fn drop(&mut self) {
        let shared = self.shared();
        if !shared.is_inherited() {
            let _ = shared.working(|worker| {
                worker.abort_all(shared);
                Ok(())
            });
            shared.close(self.state.id);
        }
    }
}
