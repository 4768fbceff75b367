//! One piece of an open pool, and making it ready: rewritten if need be, and mapped.

use crate::memory::Region;
use crate::pool::State;
use crate::registry::find;
use crate::run::Run;
use crate::space::Shared;
use crate::{keeper::Keeper, lock};
use perdure::dynamic::{Transaction, session};
use perdure::native::{self, Layout, Place, Relocation};
use perdure::{Error, Result, WriteTx};
use perdure_engine::platform::{Open, Sharing};
use perdure_engine::{Mode, Session};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

pub(crate) struct Piece {
    pub place: Place,
    /// Taken away when its pool is closed.
    pub region: Mutex<Option<Region>>,
    /// The layout that its pointers were written for, and the one that they must be, if they differ.
    pub moves: Option<(Arc<Layout>, Arc<Layout>)>,
    /// Set once it is mapped. After an error it cannot be changed, though it may be readable.
    pub readiness: OnceLock<Result<()>>,
    /// By where their slots start. Read when the piece is first allocated from or freed in.
    pub runs: OnceLock<RwLock<BTreeMap<u64, Arc<Run>>>>,
    /// Of the file that is mapped.
    pub inode: OnceLock<u64>,
}

impl Piece {
    pub fn new(
        place: Place,
        region: Region,
        moves: Option<(Arc<Layout>, Arc<Layout>)>,
    ) -> Arc<Self> {
        let (readiness, runs, inode) = Default::default();
        Arc::new(Self { place, region: Mutex::new(Some(region)), moves, readiness, runs, inode })
    }

    pub fn change_runs<T>(&self, change: impl FnOnce(&mut BTreeMap<u64, Arc<Run>>) -> T) -> T {
        let runs = self.runs.get_or_init(RwLock::default);
        change(&mut runs.write().unwrap_or_else(PoisonError::into_inner))
    }

    /// For a piece whose runs have been read.
    pub fn all_runs(&self) -> Vec<Arc<Run>> {
        self.change_runs(|runs| runs.values().cloned().collect())
    }

    /// False once the run is given back, or its pool has been closed and opened again.
    pub fn has_run(&self, run: &Arc<Run>) -> bool {
        self.runs.get().is_some()
            && self
                .change_runs(|runs| runs.get(&run.start()).is_some_and(|it| Arc::ptr_eq(it, run)))
    }

    pub fn show(&self, session: &Session, sharing: Sharing) -> Result<()> {
        let how = if sharing == Sharing::Shared { Open::Write } else { Open::Read };
        let file = session.open_file(self.place.piece, how)?;
        let _ = self.inode.set(perdure_linux::inode(&*file)?);
        lock(&self.region).as_ref().map_or(Ok(()), |region| region.show(&*file, sharing))
    }

    /// Maps it with no change to the store, so that what must be rewritten is in private pages.
    pub fn show_to_reader(&self, session: &Session, is_writable: bool) -> Result<()> {
        let scope = session.scope(self.place.piece)?;
        session.drain_log()?;
        if self.moves.is_none() && scope.mirrors_file() && !is_writable {
            return self.show(session, Sharing::ReadOnly);
        }
        let moves = self.moves.as_ref().map(|(from, to)| Relocation::new(scope, from, to));
        let (moves, size) = (moves.transpose()?, scope.size().min(self.place.bytes));
        let prepare = |copy: &mut [u8]| {
            // A reader who may not repair the store has what its logs say in a mapping of its own.
            if !scope.mirrors_file() {
                let pages = copy.chunks_mut(4096).zip(scope.bytes(0, size)?.chunks(4096));
                pages
                    .filter(|(old, new)| old != new)
                    .for_each(|(old, new)| old.copy_from_slice(new));
            }
            moves.inspect(|moves| moves.apply(copy));
            Ok(())
        };
        let file = session.open_file(self.place.piece, Open::Read)?;
        let region = lock(&self.region);
        region.as_ref().map_or(Ok(()), |it| it.show_changed(&*file, size, is_writable, prepare))
    }
}

impl Shared {
    pub fn sharing(&self) -> Sharing {
        if self.is_in_place { Sharing::Shared } else { Sharing::Private }
    }

    /// Call with neither keeper's mutex held.
    #[inline]
    pub fn make_ready(&self, piece: &Piece, pool: &State) -> Result<()> {
        piece.readiness.get().cloned().unwrap_or_else(|| self.prepare_and_wake(piece, pool))
    }

    /// In this order, so that a thread which touched the piece no longer finds it waiting.
    #[cold]
    fn prepare_and_wake(&self, piece: &Piece, pool: &State) -> Result<()> {
        let outcome = piece.readiness.get_or_init(|| self.prepare(piece, pool)).clone();
        if let Some(Some(faults)) = self.faults.get() {
            faults.wake(piece.place.address, piece.place.bytes);
        }
        outcome
    }

    fn prepare(&self, piece: &Piece, pool: &State) -> Result<()> {
        let (outcome, is_readable) = if pool.is_writable {
            let keeper = &mut *lock(&self.keeper);
            let outcome = self.relocate(keeper, piece);
            // The program may be in the middle of a load, which has no way to fail but a signal.
            let in_private = |tx: &mut WriteTx| piece.show_to_reader(session(tx), true);
            let is_readable = outcome.is_ok() || keeper.change(in_private).is_ok();
            (outcome, is_readable)
        } else {
            let outcome = Transaction::new(&self.store).and_then(|mut reader| {
                reader.begin(Mode::Read)?;
                piece.show_to_reader(reader.session(), false)
            });
            (outcome.clone(), outcome.is_ok())
        };
        if !is_readable {
            lock(&piece.region).iter().for_each(Region::shut);
        }
        let id = piece.place.piece;
        outcome.map_err(|error: Error| error.context(format_args!("cannot relocate {id:?}")))
    }

    /// The pointers and the layout that they are for change in one transaction, so a crash leaves
    /// the piece as it was or as it will be.
    pub fn relocate(&self, keeper: &mut Keeper, piece: &Piece) -> Result<()> {
        if let Some((from, to)) = &piece.moves {
            let region = lock(&piece.region);
            // Once its pool is closed, another process may have moved it again.
            if region.is_some() {
                keeper.change(|tx| native::relocate(tx, piece.place.piece, from, to))?;
            }
        }
        piece.show(session(keeper.transaction.reader()), self.sharing())
    }

    /// The whole life of the thread that relocates pieces when they are first touched.
    pub fn serve_faults(&self) {
        let Some(faults) = self.faults.wait() else { return };
        while let Some(page) = faults.next() {
            let table = lock(&self.registry).table();
            if let Some((piece, pool)) = find(&table, page).map(|at| &table[at]) {
                // The error is kept for whoever tries to change the piece.
                let _ = self.make_ready(piece, pool);
            }
            faults.wake(page, rustix::param::page_size() as u64);
        }
    }
}
