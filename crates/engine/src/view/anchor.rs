//! Anchored transactions, for callers that keep plain addresses: nothing that they touch moves.
//!
//! Each object is mapped for writing when it is first touched, and past its end, so that it can
//! grow in place. One that outgrows this *headroom* fails the transaction as a conflict would, and
//! gets more the next time. The `n`th mapping gets an `n`th of the most that any gets, so one has
//! room for a terabyte, and tens of thousands together take about a dozen times that.

use super::ledger::Ledger;
use super::object::{Access, Backing, Object, Window};
use crate::{Error, ErrorKind, Session};
use alloc::{collections::BTreeMap, format, vec::Vec};
use core::cell::{Cell, RefCell};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use perdure_format::{MAX_OBJECT_BYTES, ObjectId, header::SIZE_STEP};

/// An existing object gets room to double, or this much if that is more.
const USUAL_HEADROOM_BYTES: u64 = 4 << 30;

/// How many new objects the process has anchored.
static DRAFTS: AtomicU64 = AtomicU64::new(0);

/// How an object is recognised in a second attempt, where new ones have other IDs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Existing(ObjectId),
    NthDraft(usize),
}

#[derive(Default)]
pub(crate) struct Anchor {
    /// The size of the process's address space, or 0 unless the transaction is anchored.
    address_bytes: Cell<u64>,
    /// The order in which the transaction made its objects.
    drafts: RefCell<BTreeMap<ObjectId, usize>>,
    /// How long the mappings of objects that outgrew theirs should be.
    wanted_bytes: RefCell<BTreeMap<Identity, u64>>,
    /// What any new object gets once two have outgrown their share, or each would cost an attempt.
    draft_floor_bytes: Cell<u64>,
    pub(super) ledgers: RefCell<BTreeMap<ObjectId, Ledger>>,
}

impl Anchor {
    #[inline]
    pub fn is_set(&self) -> bool {
        self.address_bytes.get() != 0
    }

    fn identity(&self, object: &Object) -> Identity {
        if object.access.get() != Access::Draft {
            return Identity::Existing(object.id);
        }
        let drafts = &mut *self.drafts.borrow_mut();
        let count = drafts.len();
        Identity::NthDraft(*drafts.entry(object.id).or_insert_with(|| {
            DRAFTS.fetch_add(1, Relaxed);
            count
        }))
    }

    /// Twice what the second largest needed: one large object says nothing of the others.
    fn set_draft_floor(&self, wanted: &BTreeMap<Identity, u64>) {
        let mut sizes = Vec::from_iter(wanted.range(Identity::NthDraft(0)..).map(|it| *it.1));
        sizes.sort_unstable();
        self.draft_floor_bytes.set(sizes.iter().nth_back(1).map_or(0, |bytes| bytes / 2));
    }

    /// The error for an object that needs `needed_bytes`, and has a mapping of `mapped_bytes`.
    #[cold]
    pub(super) fn outgrown(&self, object: &Object, needed_bytes: u64, mapped_bytes: u64) -> Error {
        let (id, identity) = (object.id, self.identity(object));
        let wanted = &mut *self.wanted_bytes.borrow_mut();
        if wanted.remove(&identity).is_some_and(|asked_bytes| asked_bytes > mapped_bytes) {
            let message = format!(
                "object {id:?} needs {needed_bytes} bytes of address space, which the process \
                 lacks: raise `ulimit -v`, or touch fewer objects in one transaction"
            );
            return Error::new(ErrorKind::TooLarge, message);
        }
        wanted.insert(identity, (4 * needed_bytes).min(MAX_OBJECT_BYTES));
        self.set_draft_floor(wanted);
        let message = format!(
            "object {id:?} outgrew the addresses set aside for it: run the transaction again, and \
             it will have more"
        );
        Error::new(ErrorKind::Conflict, message)
    }
}

impl Session {
    /// Call when a transaction that writes has just begun. Until [`unanchor`](Self::unanchor), the
    /// address of every byte that it reaches stays valid, unless it deletes that object, and a
    /// range that it has declared may be written at any time.
    ///
    /// `address_bytes` is how much the process may map.
    pub fn anchor(&mut self, address_bytes: u64) {
        self.view.anchor.address_bytes.set(address_bytes.max(1));
    }

    /// Call before an anchored transaction commits, aborts or restarts.
    pub fn unanchor(&mut self) {
        self.close_ranges();
        if !self.view.anchor.wanted_bytes.get_mut().is_empty() && self.check_writing().is_ok() {
            self.forget_met_wants();
        }
        let anchor = &mut self.view.anchor;
        anchor.address_bytes.set(0);
        anchor.ledgers.get_mut().clear();
        let drafts = core::mem::take(anchor.drafts.get_mut());
        if !drafts.is_empty() {
            DRAFTS.fetch_sub(drafts.len() as u64, Relaxed);
        }
    }

    /// The others stay, since another caller may have used the session between two attempts.
    #[cold]
    fn forget_met_wants(&self) {
        let (anchor, touched) = (&self.view.anchor, self.view.touched.borrow());
        let wanted = &mut *anchor.wanted_bytes.borrow_mut();
        for object in touched.iter().map(|it| self.view.get(*it)).filter(|_| anchor.is_set()) {
            let (identity, size) = (anchor.identity(object), object.window.get().limit as u64);
            if wanted.get(&identity).is_some_and(|bytes| *bytes <= 4 * size) {
                wanted.remove(&identity);
            }
        }
        anchor.set_draft_floor(wanted);
    }

    /// False if the bytes start in no object that the transaction has touched. It does not look
    /// where that would take longer than to copy them.
    #[inline]
    pub fn may_show(&self, bytes: &[u8]) -> bool {
        let touched = self.view.touched.borrow();
        touched.len() > 16 + bytes.len() / 64
            || touched.iter().any(|object| {
                let Window { base, limit } = self.view.get(*object).window.get();
                bytes.as_ptr().addr().wrapping_sub(base.addr().get()) < limit
            })
    }

    /// Like [`release_if_crowded`](Self::release_if_crowded), whether anchored or not.
    pub fn forget_addresses(&mut self) {
        let address_bytes = self.view.anchor.address_bytes.take();
        self.release_if_crowded();
        self.view.anchor.address_bytes.set(address_bytes);
    }

    /// Call for an object that has just been touched, so that nothing refers into it yet. If the
    /// system has less room to give, that shows only once the object needs it.
    pub(crate) fn give_headroom(&self, object: &Object) {
        let (anchor, window) = (&self.view.anchor, object.window.get());
        let Backing::Mapped(mapping, _) = &mut *object.backing.borrow_mut() else { return };
        let (size, mapped) = (window.limit as u64, mapping.length() as u64);
        let most = (anchor.address_bytes.get() / 16).min(MAX_OBJECT_BYTES);
        let identity = anchor.identity(object);
        let drafts = DRAFTS.load(Relaxed).max(1);
        let share = match identity {
            Identity::NthDraft(_) => most / drafts,
            Identity::Existing(_) => (most / self.store.mappings.load(Relaxed).max(1) as u64)
                .min(size.max(USUAL_HEADROOM_BYTES)),
        };
        let floor = Some(anchor.draft_floor_bytes.get()).filter(|floor| {
            matches!(identity, Identity::NthDraft(_))
                && *floor <= anchor.address_bytes.get() / drafts
        });
        let wanted = anchor.wanted_bytes.borrow().get(&identity).copied().max(floor).unwrap_or(0);
        if mapped >= wanted.max(size + share / 2).min(MAX_OBJECT_BYTES) {
            return;
        }
        let mut length = wanted.max(size + share).min(MAX_OBJECT_BYTES).next_multiple_of(SIZE_STEP);
        let mut may_evict = true;
        while length > mapped && mapping.resize(length as usize).is_err() {
            if core::mem::take(&mut may_evict) {
                self.view.evict(&self.store, 0);
            } else {
                length = length / 4 * 3 / SIZE_STEP * SIZE_STEP;
            }
        }
        object.window.set(Window { base: mapping.base(), ..window });
    }
}
