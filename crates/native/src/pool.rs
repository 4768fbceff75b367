//! A handle of an open pool.

use crate::heap::{Heap, Root, check_type};
use crate::keeper::{Keeper, Tenure};
use crate::space::{Shared, Space};
use crate::{Options, Span, check_idle, lock, misuse};
use perdure::dynamic::{Item, Transaction, Type};
use perdure::{Error, ErrorKind, Hold, Medium, ObjectId, Result, Store, native};
use perdure_engine::Mode;
use perdure_format::schema::Schema;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::sync::{Arc, Mutex};

/// Any thread may use it. A transaction belongs to its thread, and spans all pools of the store.
pub struct Pool {
    pub(crate) space: Arc<Space>,
    pub(crate) state: Arc<State>,
    /// Another handle may have the same pool open for writing.
    pub(crate) is_read_only: bool,
}

/// What all handles of one pool share.
pub(crate) struct State {
    pub id: ObjectId,
    pub is_writable: bool,
    wants_debugging: bool,
    pub is_draft: AtomicBool,
    /// Publishing it failed half way.
    pub is_lost: AtomicBool,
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
            (true, true) => "failed to be published, and must be closed",
        };
        Err(Error::new(ErrorKind::PermissionDenied, format!("pool {:?} {why}", self.id)))
    }
}

impl Pool {
    pub fn open(store: &Store, name: &str, options: Options) -> Result<Self> {
        let space = Space::of(store)?;
        check_idle(store, "open a pool")?;
        let mut reader = Transaction::new(store)?;
        reader.begin(Mode::Read)?;
        let id = reader.reader().lookup(name)?;
        drop(reader);
        let state = space.open(id, options).map_err(|error| error.context(name))?;
        let pool = Self { space, state, is_read_only: options.read_only };
        if options.relocate_now {
            let mut registry = lock(&pool.shared().registry);
            let (reached, table) = (registry.reached_from(vec![id]), registry.table());
            drop(registry);
            for (piece, state) in table.iter().filter(|(_, state)| reached.contains(&state.id)) {
                pool.shared().make_ready(piece, state)?;
            }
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

    pub(crate) fn start_debugging(&self) -> Result<()> {
        if self.state.is_debugged() { self.shared().start_debugging(&self.state) } else { Ok(()) }
    }

    #[inline]
    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.space.shared
    }

    pub(crate) fn pieces(&self) -> Vec<Arc<crate::piece::Piece>> {
        self.shared().pieces(&self.state)
    }

    #[inline]
    fn check_writable(&self) -> Result<()> {
        let refusal = || Error::new(ErrorKind::PermissionDenied, "this handle is read-only");
        self.state
            .check_writable()
            .and_then(|()| (!self.is_read_only).then_some(()).ok_or_else(refusal))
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
            if self.is_read_only {
                return Err(Error::new(
                    ErrorKind::NotFound,
                    format!("pool {:?} has no root yet", state.id),
                ));
            }
            state.check_writable()?;
            return Ok(shared.add_run(state, heap, wanted, wanted.bytes(), 1, true)?.start());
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
            format!(
                "the root of pool {:?} is of another type: {difference}; a pool is not migrated, \
                 so open it with its old types and copy the values into a draft",
                state.id
            ),
        ))
    }

    /// Lets this pool hold pointers into `other`, which is opened with it from now on.
    pub fn link(&self, other: &Self) -> Result<()> {
        let (shared, id, to) = (self.shared(), self.state.id, other.state.id);
        shared.check_process()?;
        self.check_writable()?;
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

    /// Makes sure that this thread's transaction, if it has one, cannot commit.
    #[cold]
    pub fn doom(&self, error: Error) -> Error {
        let _ = self.shared().working(|worker| worker.step(|_| Err::<(), _>(error.clone())));
        error
    }

    /// An undo entry: call before changing the bytes, in a pool or not.
    #[inline]
    pub fn declare(&self, span: Span) -> Result<()> {
        self.shared().working(|worker| worker.declare(self.shared(), span))
    }

    /// Like [`declare`](Self::declare), but fails with `outside` for the program's own memory.
    #[inline]
    pub fn declare_inside(&self, span: Span, outside: impl FnOnce() -> Error) -> Result<()> {
        self.shared().working(|worker| match worker.locate(self.shared(), span.range().start) {
            Some(_) => worker.declare(self.shared(), span),
            None => worker.step(|_| Err(outside())),
        })
    }

    /// A redo entry: the bytes, in a pool or not, get these when the transaction commits.
    pub fn write_at_commit(&self, span: Span, bytes: &[u8]) -> Result<()> {
        self.shared().working(|worker| worker.promise(self.shared(), span, bytes))
    }

    #[inline]
    pub fn allocate(&self, of: &Type, count: u64) -> Result<u64> {
        self.check_writable()?;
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
            let Some(change) = worker.given_change(shared, span)? else { return Ok(()) };
            if worker.changes.is_debugged && span.length() != 0 {
                shared.accept(worker, span)?;
            }
            match shared.store.medium() {
                Medium::Disk => lock(&shared.keeper).flushed.push((
                    change.piece,
                    change.offset,
                    span.bytes().into(),
                )),
                Medium::Pmem => shared.engine.platform().flush(span.bytes()),
                _ => {}
            }
            Ok(())
        })
    }

    /// Waits until what this thread has flushed is durable.
    pub fn fence(&self) -> Result<()> {
        let shared = self.shared();
        shared.check_process()?;
        match shared.store.medium() {
            Medium::Disk => return lock(&shared.keeper).commit_flushed(),
            Medium::Pmem => shared.engine.platform().fence(),
            _ => std::sync::atomic::fence(SeqCst),
        }
        Ok(())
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
