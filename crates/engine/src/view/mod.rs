//! A session's table of mapped objects, and the only code that makes references into them.
//!
//! References stay valid by one rule. An object that the transaction has *touched* is locked, and
//! its memory is moved, changed or unmapped only through `&mut Session`. A [`Scope`] borrows the
//! session, so nothing it gives out can see that happen. An untouched object has no references
//! into it, and may be remapped or evicted at any time.

mod anchor;
mod editor;
mod growth;
mod ledger;
mod object;
mod past;
mod private;
mod scope;

pub use editor::Editor;
pub(crate) use object::{Access, Backing, Object};
pub use scope::{Scope, prefetch};

use crate::{Store, platform::Sharing};
use alloc::{boxed::Box, collections::BTreeSet, vec::Vec};
use core::cell::{Cell, RefCell};
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;
use hashbrown::HashTable;
use perdure_format::{ObjectId, checksum::mix, header::Tie};

#[derive(Default)]
pub(crate) struct View {
    /// Leaked boxes, which only `remove` frees.
    objects: RefCell<HashTable<NonNull<Object>>>,
    recent: Cell<Option<NonNull<Object>>>,
    touched: RefCell<Vec<NonNull<Object>>>,
    /// The translations that are cached: the object that holds the pointer, and its table index.
    translated: RefCell<Vec<(NonNull<Object>, usize)>>,
    clock: Cell<u64>,
    /// The number of objects at which eviction is next worth trying.
    evict_from: Cell<usize>,
    /// The objects that may have private pages from before this transaction.
    private: RefCell<BTreeSet<ObjectId>>,
    pub anchor: anchor::Anchor,
}

// SAFETY: the view owns the objects that it points to, and they point only at each other.
unsafe impl Send for View {}

#[inline]
fn hash(id: ObjectId) -> u64 {
    mix(id.bits() as u64 ^ (id.bits() >> 64) as u64)
}

impl View {
    #[inline]
    fn get(&self, object: NonNull<Object>) -> &Object {
        // SAFETY: the view's lists hold only live objects. Callers keep the reference only if the
        // object is touched, and `remove` spares those unless the view is borrowed exclusively.
        unsafe { object.as_ref() }
    }

    #[inline]
    fn find(&self, id: ObjectId) -> Option<&Object> {
        if let Some(recent) = self.recent.get().map(|recent| self.get(recent))
            && recent.id == id
        {
            return Some(recent);
        }
        let found = *self.objects.borrow().find(hash(id), |object| self.get(*object).id == id)?;
        self.recent.set(Some(found));
        Some(self.get(found))
    }

    #[inline]
    pub fn find_touched(&self, id: ObjectId) -> Option<&Object> {
        self.find(id).filter(|object| object.access.get() != Access::Untouched)
    }

    /// Touches an object, which the caller has locked, if it is mapped and its mapping is current.
    #[inline]
    pub fn touch_cached(&self, id: ObjectId, is_lasting: impl Fn(Tie) -> bool) -> Option<&Object> {
        let object = self.find(id)?;
        (object.is_current() && is_lasting(object.tie)).then(|| self.mark_touched(object))
    }

    /// Like [`touch_cached`](Self::touch_cached), for a mapping of this kind only.
    pub fn touch_cached_as(
        &self,
        id: ObjectId,
        sharing: Sharing,
        is_lasting: impl Fn(Tie) -> bool,
    ) -> Option<&Object> {
        self.find(id).filter(|object| object.sharing.get() == sharing)?;
        self.touch_cached(id, is_lasting)
    }

    #[inline]
    fn mark_touched<'a>(&self, object: &'a Object) -> &'a Object {
        if object.access.get() == Access::Untouched {
            object.access.set(Access::Read);
            object.last_used.set(self.clock.get());
            self.touched.borrow_mut().push(object.into());
        }
        object
    }

    /// Adds and touches an object that this transaction has not touched yet.
    pub fn insert(&self, store: &Store, object: Object) -> &Object {
        let id = object.id;
        assert!(self.find_touched(id).is_none());
        self.remove(store, id);
        store.mappings.fetch_add(1, Relaxed);
        let object = NonNull::from(Box::leak(Box::new(object)));
        let rehash = |object: &NonNull<Object>| hash(self.get(*object).id);
        self.objects.borrow_mut().insert_unique(hash(id), object, rehash);
        self.mark_touched(self.get(object))
    }

    /// Unmaps an object, unless it is touched.
    pub fn remove(&self, store: &Store, id: ObjectId) {
        let is_it = |object: &NonNull<Object>| {
            self.get(*object).id == id && self.get(*object).access.get() == Access::Untouched
        };
        if let Ok(entry) = self.objects.borrow_mut().find_entry(hash(id), is_it) {
            self.recent.set(None);
            store.mappings.fetch_sub(1, Relaxed);
            // SAFETY: it came from `Box::leak`, and being untouched nothing else refers to it.
            drop(unsafe { Box::from_raw(entry.remove().0.as_ptr()) });
        }
    }

    /// Whether the process has mapped all it should, and this view may have some to spare.
    #[inline]
    pub fn is_crowded(&self, store: &Store) -> bool {
        store.mappings.load(Relaxed) >= store.settings.mappings
            && self.objects.borrow().len() >= self.evict_from.get()
    }

    /// Unmaps untouched objects, the longest unused first, until `keep` are left.
    #[cold]
    pub fn evict(&self, store: &Store, keep: usize) {
        let mut unused: Vec<_> = (self.objects.borrow().iter().map(|object| self.get(*object)))
            .filter(|object| object.access.get() == Access::Untouched)
            .map(|object| (object.last_used.get(), object.id))
            .collect();
        unused.sort_unstable();
        unused.truncate(unused.len().saturating_sub(keep));
        unused.into_iter().for_each(|(_, id)| self.remove(store, id));
        let left = self.objects.borrow().len();
        self.evict_from.set(left + left / 2 + 1);
    }

    /// The objects that the transaction has changed, not counting those it made.
    #[inline]
    pub fn try_for_each_written<E>(
        &self,
        mut visit: impl FnMut(&Object) -> Result<(), E>,
    ) -> Result<(), E> {
        let touched = self.touched.borrow();
        let objects = touched.iter().map(|object| self.get(*object));
        objects.filter(|object| object.is_written()).try_for_each(&mut visit)
    }

    #[inline]
    pub fn forget_translations(&self) {
        let mut translated = self.translated.borrow_mut();
        while let Some((object, index)) = translated.pop() {
            self.get(object).forget_translation(index);
        }
    }

    /// Lets go of the touched objects that `is_done` picks. Their locks are not this view's concern.
    #[inline]
    pub fn untouch(&mut self, store: &Store, is_done: impl Fn(&Object) -> bool) {
        self.forget_translations();
        self.touched.borrow_mut().retain(|&pointer| {
            let object = self.get(pointer);
            let done = is_done(object);
            if done && !object.untouch() {
                self.remove(store, object.id);
            }
            !done
        });
    }

    #[inline]
    pub fn end_transaction(&mut self, store: &Store) {
        if self.touched.get_mut().is_empty() {
            return;
        }
        self.untouch(store, |_| true);
        *self.clock.get_mut() += 1;
        // An idle session leaves most of the process's mappings to the others.
        let share = store.settings.mappings / 2;
        if self.objects.get_mut().len() > share {
            self.evict(store, share - share / 4);
        }
        self.evict_from.set(0);
    }

    pub fn clear(&mut self, store: &Store) {
        self.untouch(store, |_| true);
        self.evict(store, 0);
    }
}
