//! What keeps a view's value alive.
//!
//! A hold keeps its object from `gc`. And a list or map that this process takes out of a document is
//! not freed while it has a view of it, so that `pop` and swaps work: it stays with no reference,
//! until it is put back or, once the last view has gone, the document is next changed.

use crate::failure::{Outcome, gone};
use crate::source::Shared;
use crate::{lock, transaction};
use hashbrown::{HashMap, hash_map::Entry};
use perdure::doc::raw::{Anchor, Spare, Writer};
use perdure::dynamic::{session, session_mut};
use perdure::{ObjectId, ReadTx, WriteTx};
use perdure_engine::{Hold, Session};
use pyo3::Python;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};

/// An object that this process has views into.
pub struct Document {
    pub source: Arc<Shared>,
    pub id: ObjectId,
    hold: Mutex<Option<Hold>>,
    /// The count of forks when the hold was taken, which a child does not inherit.
    held_at: AtomicU64,
}

#[derive(Default)]
struct Watched {
    /// How many views each container has.
    views: HashMap<(ObjectId, Anchor), usize>,
    /// What has been kept for them. A transaction that aborted may have undone any of it.
    keepers: HashMap<(ObjectId, Anchor), Vec<Anchor>>,
    /// Those that were kept and have no view any more, by store and object.
    orphans: HashMap<(u64, ObjectId), Vec<Anchor>>,
}

static WATCHED: LazyLock<Mutex<Watched>> = LazyLock::new(Mutex::default);

impl Document {
    pub fn of(source: &Arc<Shared>, id: ObjectId) -> Arc<Self> {
        let mut documents = lock(&source.documents);
        documents.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let made = Arc::new(Self {
                source: source.clone(),
                id,
                hold: Mutex::new(None),
                held_at: u64::MAX.into(),
            });
            documents.insert(id, Arc::downgrade(&made));
            made
        })
    }

    /// Holds the object, unless that has been done.
    #[inline]
    pub fn keep(&self, session: &Session) -> perdure::Result<()> {
        let forks = self.source.forks.load(Relaxed);
        if self.held_at.load(Relaxed) != forks && !session.is_snapshot() {
            let hold = session.hold(self.id)?;
            *lock(&self.hold) = Some(hold);
            self.held_at.store(forks, Relaxed);
        }
        Ok(())
    }

    /// Reads an object that is no document, and holds it.
    pub fn read<T>(
        &self,
        py: Python<'_>,
        body: impl Fn(&ReadTx) -> perdure::Result<T>,
    ) -> Outcome<T> {
        self.source.read(py, None, |reading| {
            self.keep(session(reading.tx))?;
            Ok(body(reading.tx).map_err(gone)?)
        })
    }

    pub fn let_go(&self) {
        lock(&self.hold).take();
    }

    #[inline]
    pub fn watch(&self, anchor: Anchor) {
        if !self.source.is_read_only {
            *lock(&WATCHED).views.entry((self.id, anchor)).or_default() += 1;
        }
    }

    #[inline]
    pub fn unwatch(&self, anchor: Anchor) {
        if self.source.is_read_only {
            return;
        }
        let Watched { views, keepers, orphans } = &mut *lock(&WATCHED);
        if let Entry::Occupied(mut entry) = views.entry((self.id, anchor)) {
            *entry.get_mut() -= 1;
            if *entry.get() == 0
                && let Some(kept) = keepers.remove(&entry.remove_entry().0)
            {
                orphans.entry((self.source.identity, self.id)).or_default().extend(kept);
            }
        }
    }

    pub fn is_kept(&self, anchor: Anchor) -> bool {
        lock(&WATCHED).keepers.contains_key(&(self.id, anchor))
    }

    /// Leaves what has been kept for a container to `gc`, since another process may get a view.
    pub fn disown(&self, anchor: Anchor) {
        lock(&WATCHED).keepers.remove(&(self.id, anchor));
    }
}

impl Drop for Document {
    fn drop(&mut self) {
        let mut documents = lock(&self.source.documents);
        if documents.get(&self.id).is_some_and(|known| known.strong_count() == 0) {
            documents.remove(&self.id);
        }
    }
}

struct Views;

impl Spare for Views {
    fn keeper(&self, object: ObjectId, viewed: Anchor) -> Option<Anchor> {
        let Watched { views, keepers, .. } = &*lock(&WATCHED);
        let last = || keepers.get(&(object, viewed)).and_then(|it| it.last().copied());
        views.contains_key(&(object, viewed)).then(|| last().unwrap_or(viewed))
    }

    fn keep(&self, object: ObjectId, viewed: Anchor, keeper: Anchor) {
        let mut watched = lock(&WATCHED);
        let kept = watched.keepers.entry((object, viewed)).or_default();
        kept.retain(|it| *it == viewed && keeper != viewed);
        kept.push(keeper);
    }
}

/// For the child of a fork: what the parent has kept is the parent's to free.
pub fn forget_kept() {
    let Watched { keepers, orphans, .. } = &mut *lock(&WATCHED);
    keepers.clear();
    orphans.clear();
}

/// Opens a document for changing, in such a way that nothing with a view is freed.
#[inline]
pub fn writer(tx: &mut WriteTx, id: ObjectId) -> perdure::Result<Writer<'_>> {
    let mut writer = Writer::open(session_mut(tx).edit(id)?)?;
    writer.spare = Some(&Views);
    Ok(writer)
}

/// Must come before each change through a view. Frees what was kept for views that have gone. If the
/// transaction aborts, that is left to `gc`.
#[inline]
pub fn tidy(tx: &mut WriteTx, identity: u64, id: ObjectId) -> perdure::Result<()> {
    // What `gc` has found dead may be what is about to change.
    session_mut(tx).edit(id)?.set_sweep_token(0)?;
    let orphans = Some(lock(&WATCHED))
        .filter(|it| !it.orphans.is_empty())
        .and_then(|mut it| it.orphans.remove(&(identity, id)));
    for anchor in orphans.into_iter().flatten() {
        let mut writer = writer(tx, id)?;
        let Ok(container) = anchor.container(writer.scope()) else { continue };
        match (container.node.references, Views.keeper(id, anchor)) {
            (0, Some(_)) => Views.keep(id, anchor, anchor),
            (0, None) => writer.release(container.word())?,
            _ => {}
        }
    }
    Ok(())
}

/// Tidies every document of a store, as far as that works.
pub fn free_orphans(py: Python<'_>, source: &Shared) {
    if source.is_read_only || !transaction::all_of_this_thread(source.identity).is_empty() {
        return;
    }
    let ids: Vec<_> = lock(&WATCHED)
        .orphans
        .keys()
        .filter(|key| key.0 == source.identity)
        .map(|key| key.1)
        .collect();
    for id in ids {
        let _: Outcome<()> = source.write(py, |tx| {
            transaction::set_patience(session(tx), true);
            tidy(tx, source.identity, id)?;
            transaction::set_patience(session(tx), false);
            Ok(())
        });
    }
}
