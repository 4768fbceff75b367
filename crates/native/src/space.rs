//! What the pools that a process has open in one store share.

use crate::disk::Commit;
use crate::faults::{self, Faults};
use crate::gate::Gate;
use crate::keeper::Keeper;
use crate::piece::Piece;
use crate::pool::State;
use crate::registry::{Entry, Registry};
use crate::{failed, lock, misuse};
use perdure::{Error, ErrorKind, Medium, ObjectId, Result, Store, native};
use perdure_engine::platform::{ForkMark, Open};
use perdure_engine::{Claims, Session};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Arc, Condvar, Mutex, OnceLock, Weak};
use std::{thread::JoinHandle, time::Duration};

/// Held by each handle of a pool. Its threads hold only what is shared, and end with it.
pub(crate) struct Space {
    pub shared: Arc<Shared>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

pub(crate) struct Shared {
    pub gate: Gate,
    pub store: Store,
    pub engine: Arc<perdure_engine::Store>,
    pub is_in_place: bool,
    forks: ForkMark,
    /// Goes up whenever the registry's table changes, or a run is given back.
    pub table_version: AtomicU64,
    /// The epoch of rights at which every piece's file was last found to be its object's.
    pub checked_epoch: AtomicU64,
    pub is_closing: AtomicBool,
    pub has_closed_regions: AtomicBool,
    /// Whether any pool has been opened for debugging.
    pub is_debugged: AtomicBool,
    pub faults: OnceLock<Option<Faults>>,
    pub opening: Mutex<Claims>,
    pub keeper: Mutex<Keeper>,
    pub lease_began: Condvar,
    pub registry: Mutex<Registry>,
    /// On disk: the commits that wait for the keeper.
    pub commits: Mutex<Vec<Arc<Commit>>>,
    pub debug: Mutex<crate::debug::Declared>,
}

impl Space {
    pub fn of(store: &Store) -> Result<Arc<Self>> {
        static SPACES: Mutex<Vec<Weak<Space>>> = Mutex::new(Vec::new());
        let (mut spaces, engine) = (lock(&SPACES), native::engine(store));
        spaces.retain(|space| space.strong_count() != 0);
        let is_it =
            |it: &Arc<Self>| Arc::ptr_eq(&it.shared.engine, engine) && !it.shared.is_inherited();
        if let Some(space) = spaces.iter().filter_map(Weak::upgrade).find(is_it) {
            return Ok(space);
        }
        let shared = Arc::new(Shared {
            gate: Gate::default(),
            store: store.clone(),
            engine: engine.clone(),
            is_in_place: store.medium() != Medium::Disk,
            forks: ForkMark::new(engine.platform()),
            table_version: AtomicU64::new(0),
            checked_epoch: AtomicU64::new(engine.rights_epoch()),
            is_closing: AtomicBool::new(false),
            has_closed_regions: AtomicBool::new(false),
            is_debugged: AtomicBool::new(false),
            faults: OnceLock::new(),
            opening: Mutex::new(engine.claims()?),
            keeper: Mutex::new(Keeper::new(store)?),
            lease_began: Condvar::new(),
            registry: Mutex::default(),
            commits: Mutex::default(),
            debug: Mutex::default(),
        });
        let space = Arc::new(Self { shared, threads: Mutex::default() });
        if space.shared.is_in_place {
            space.spawn("perdure-lease", Shared::watch_lease)?;
        }
        spaces.push(Arc::downgrade(&space));
        Ok(space)
    }

    fn spawn(&self, name: &str, work: fn(&Shared)) -> Result<()> {
        let shared = self.shared.clone();
        let thread = faults::spawn(name, move || work(&shared));
        lock(&self.threads).push(thread.map_err(|error| failed("start a thread", error))?);
        Ok(())
    }

    /// `None` if first touches cannot be heard of here.
    pub fn faults(&self) -> Option<&Faults> {
        let start = || {
            let faults = Faults::new().ok()?;
            self.spawn("perdure-relocate", Shared::serve_faults).ok().map(|()| faults)
        };
        self.shared.faults.get_or_init(start).as_ref()
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        if self.shared.is_inherited() {
            // The threads are the parent's, and may have held any mutex.
            std::mem::forget((self.shared.clone(), std::mem::take(&mut self.threads)));
            return;
        }
        let keeper = lock(&self.shared.keeper);
        self.shared.is_closing.store(true, Relaxed);
        self.shared.lease_began.notify_all();
        drop(keeper);
        self.shared.faults.get().into_iter().flatten().for_each(Faults::stop);
        lock(&self.threads).drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Shared {
    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.forks.is_inherited()
    }

    #[inline]
    pub fn check_process(&self) -> Result<()> {
        match self.is_inherited() {
            true => Err(misuse("a pool does not carry over into a forked child: open it there")),
            false => Ok(()),
        }
    }

    /// Call with the pieces locked that are to change. Revoking a right gives an object a new file,
    /// and the program's pointers lead into the old one.
    pub fn check_files(&self, session: &Session) -> Result<()> {
        let epoch = self.engine.rights_epoch();
        if epoch == self.checked_epoch.load(Relaxed) {
            return Ok(());
        }
        let table = lock(&self.registry).table();
        for (piece, pool) in table.iter().filter(|(_, pool)| pool.is_writable) {
            let Some(shown) = piece.inode.get() else { continue };
            if perdure_linux::inode(&*session.open_file(piece.place.piece, Open::Read)?)? != *shown
            {
                let message = format!(
                    "rights on pool {:?} have changed, or a new daemon could not wait for it: \
                     close it, and open it again",
                    pool.id
                );
                return Err(Error::new(ErrorKind::Stale, message));
            }
        }
        self.checked_epoch.store(epoch, Relaxed);
        Ok(())
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_nanos(self.engine.settings().timeout_ns)
    }

    pub fn change_registry<T>(&self, change: impl FnOnce(&mut Registry) -> T) -> T {
        let mut registry = lock(&self.registry);
        registry.forget_table();
        self.table_version.fetch_add(1, SeqCst);
        change(&mut registry)
    }

    pub fn pieces(&self, pool: &State) -> Vec<Arc<Piece>> {
        lock(&self.registry).pools[&pool.id].pieces.clone()
    }

    /// What a lease must lock.
    pub fn leased_objects(&self) -> Vec<ObjectId> {
        let registry = lock(&self.registry);
        let writable =
            registry.pools.values().filter(|it| it.state.is_writable && !it.state.is_draft());
        writable.flat_map(Entry::objects).collect()
    }

    /// Runs `act` with the keeper that changes this pool.
    pub fn keeping<T>(&self, pool: &State, act: impl FnOnce(&mut Keeper) -> T) -> T {
        if let Some(keeper) = &mut *lock(&pool.draft) {
            return act(keeper);
        }
        act(&mut lock(&self.keeper))
    }
}
