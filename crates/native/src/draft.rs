//! Pools that are filled before anyone else can see them.

use crate::keeper::{Keeper, Tenure};
use crate::memory::REGION_ALIGN;
use crate::pool::State;
use crate::registry::Entry;
use crate::space::Space;
use crate::strays::Strays;
use crate::{Options, Pool, check_idle, lock, misuse};
use perdure::dynamic::session;
use perdure::{Result, Store, native};
use perdure_engine::Mode;
use std::sync::{Arc, atomic::Ordering::Release};

impl Pool {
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
        let pool = Self { space, state, is_read_only: false };
        let (shared, state) = (pool.shared(), &*pool.state);
        shared.keeping(state, |keeper| shared.add_piece(keeper, state, REGION_ALIGN))?;
        Ok(pool)
    }

    /// Gives a draft a name, atomically and durably. No other thread may be using it. If the name
    /// or a pointer is refused, it is still a draft.
    pub fn publish(&self, name: &str, replace: bool) -> Result<()> {
        let (shared, id) = (self.shared(), self.state.id);
        shared.check_process()?;
        check_idle(&shared.store, "publish a pool")?;
        let mut strays = Strays::new(shared, &self.state);
        for piece in self.pieces().iter().filter(|_| self.state.is_draft()) {
            for run in piece.all_runs() {
                strays.refuse(&run, run.all_slots())?;
            }
        }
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
            if !must_retry && !is_refused {
                keeper.session().abort();
                self.state.is_lost.store(true, Release);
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
}
