//! What a thread keeps for each space, so that its transactions touch nothing that others write.

use crate::bounds::Bounds;
use crate::gate::Activity;
use crate::piece::Piece;
use crate::pool::State;
use crate::registry::{Table, find};
use crate::run::{Run, Standing};
use crate::space::Shared;
use crate::transaction::Changes;
use crate::{lock, misuse};
use perdure::dynamic::Type;
use perdure::{Result, Store, native};
use perdure_engine::Lane;
use std::cell::RefCell;
use std::sync::{Arc, Weak, atomic::Ordering::SeqCst};

/// How many runs a thread takes slots from at one time.
const RUNS_IN_USE: usize = 32;

pub(crate) struct Worker {
    space: Weak<Shared>,
    pub activity: Arc<Activity>,
    pub lane: Option<Lane>,
    pub table: Table,
    table_version: u64,
    pub bounds: Bounds,
    /// With the type that each was asked for by, the latest last.
    runs: Vec<(Type, Arc<Run>)>,
    pub changes: Changes,
}

thread_local!(static WORKERS: RefCell<Vec<Worker>> = const { RefCell::new(Vec::new()) });

/// For what may wait for the keeper's locks, which this thread's transaction would keep for ever.
pub fn check_idle(store: &Store, doing: &str) -> Result<()> {
    let is_in_the_way = |worker: &Worker| {
        let is_it =
            |it: Arc<Shared>| Arc::ptr_eq(&it.engine, native::engine(store)) && !it.is_inherited();
        worker.changes.depth != 0 && worker.space.upgrade().is_some_and(is_it)
    };
    match WORKERS.try_with(|all| all.try_borrow().is_ok_and(|all| all.iter().any(is_in_the_way))) {
        Ok(true) => Err(misuse(format!("cannot {doing} in a transaction on a pool: end it first"))),
        _ => Ok(()),
    }
}

impl Shared {
    /// Runs `act` with this thread's worker.
    #[inline]
    pub fn working<T>(self: &Arc<Self>, act: impl FnOnce(&mut Worker) -> Result<T>) -> Result<T> {
        self.check_process()?;
        let outcome = WORKERS.try_with(|workers| {
            let mut workers = workers
                .try_borrow_mut()
                .map_err(|_| misuse("a signal handler cannot use a pool"))?;
            let found = workers.iter().position(|it| it.space.as_ptr() == Arc::as_ptr(self));
            let at = found.unwrap_or_else(|| self.hire(&mut workers));
            act(&mut workers[at])
        });
        outcome.unwrap_or_else(|_| Err(misuse("a thread that is ending cannot change a pool")))
    }

    #[cold]
    fn hire(self: &Arc<Self>, workers: &mut Vec<Worker>) -> usize {
        workers.retain(|worker| worker.space.strong_count() != 0);
        let (activity, table, runs, changes) = <(Arc<Activity>, _, _, _)>::default();
        lock(&self.keeper).activities.push(activity.clone());
        let space = Arc::downgrade(self);
        workers.push(Worker {
            space,
            activity,
            lane: None,
            table,
            table_version: 0,
            bounds: Bounds::default(),
            runs,
            changes,
        });
        workers.len() - 1
    }
}

impl Worker {
    /// The piece and pool that an address lies in.
    #[inline]
    pub fn locate(&mut self, space: &Shared, address: u64) -> Option<&(Arc<Piece>, Arc<State>)> {
        self.refresh(space);
        find(&self.table, address).map(|at| &self.table[at])
    }

    #[inline]
    fn refresh(&mut self, space: &Shared) {
        if self.table_version != space.table_version.load(SeqCst) {
            self.read_table(space);
        }
    }

    #[cold]
    fn read_table(&mut self, space: &Shared) {
        let mut registry = lock(&space.registry);
        (self.table_version, self.table) = (space.table_version.load(SeqCst), registry.table());
        drop(registry);
        self.bounds = Bounds::default();
        // A run's pool may have been closed, and opened again at the same address.
        let table = &self.table;
        self.runs
            .retain(|(_, run)| find(table, run.start()).is_some_and(|at| table[at].0.has_run(run)));
    }

    /// Takes a slot, which is not marked yet.
    #[inline]
    pub fn take_slot(
        &mut self,
        space: &Shared,
        pool: &State,
        of: &Type,
        slot_bytes: u64,
    ) -> Result<(Arc<Run>, u64)> {
        self.refresh(space);
        let is_it = |(known, run): &(Type, Arc<Run>)| {
            std::ptr::eq(known.schema(), of.schema())
                && run.stored.slot_bytes == slot_bytes
                && run.pool == pool.id
        };
        if let Some(at) = self.runs.iter().rposition(is_it) {
            match self.runs[at].1.take() {
                Some(slot) => return Ok((self.runs[at].1.clone(), slot)),
                None => drop(self.runs.remove(at)),
            }
        }
        let run = space.run_with_room(pool, of, slot_bytes)?;
        let slot = run.take().expect("a run with room has a slot, and only its user takes any");
        self.runs.push((of.clone(), run.clone()));
        // A large allocation's run goes back to its piece as soon as it is freed.
        let done = if run.stored.count == 1 {
            self.runs.pop()
        } else {
            (self.runs.len() > RUNS_IN_USE).then(|| self.runs.remove(0))
        };
        done.inspect(|(_, run)| stop_using(space, run));
        Ok((run, slot))
    }
}

fn stop_using(space: &Shared, run: &Arc<Run>) {
    lock(&run.slots).standing = Standing::Aside;
    space.offer_again(run);
}

/// A thread that ends in a transaction aborts it.
impl Drop for Worker {
    fn drop(&mut self) {
        let Some(space) = self.space.upgrade().filter(|space| !space.is_inherited()) else {
            return;
        };
        self.abort_all(&space);
        self.runs.iter().for_each(|(_, run)| stop_using(&space, run));
        let mut keeper = lock(&space.keeper);
        keeper.activities.retain(|activity| !Arc::ptr_eq(activity, &self.activity));
        keeper.spare_lanes.extend(self.lane.take());
    }
}
