//! One object in memory.

use super::past::{Chunks, Past};
use crate::platform::{File, Mapping, Sharing};
use crate::{Error, ErrorKind, Result};
use alloc::{boxed::Box, vec::Vec};
use core::any::TypeId;
use core::cell::{Cell, RefCell, UnsafeCell};
use core::ops::Range;
use core::ptr::NonNull;
use perdure_format::header::{self, Identity, Tie};
use perdure_format::{MAX_OBJECT_BYTES, ObjectId, heap::TypeIndex, word_at};

/// What the current transaction has done with an object.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Access {
    Untouched,
    Read,
    Written,
    /// Written, and deleted once the transaction commits.
    Deleted,
    /// Made by this transaction. Nobody else can see it, so it needs neither lock nor log.
    Draft,
}

#[derive(Clone)]
#[repr(align(64))]
pub(crate) struct Line(#[expect(dead_code, reason = "read through a pointer")] [u8; 64]);

pub(crate) enum Backing {
    Mapped(Box<dyn Mapping>, Sharing),
    /// Small objects are read instead when the process is short of mappings.
    Copied(Vec<Line>),
}

impl Backing {
    pub fn copy(file: &dyn File, length: usize) -> Result<Self> {
        let mut lines = Vec::new();
        let no_room = |_| Error::new(ErrorKind::TooLarge, "not enough memory to read an object");
        lines.try_reserve_exact(length.div_ceil(64)).map_err(no_room)?;
        lines.resize(length.div_ceil(64), Line([0; 64]));
        let mut copy = Self::Copied(lines);
        file.read_at(0, copy.bytes_mut())?;
        Ok(copy)
    }

    pub fn anonymous(memory: Box<dyn Mapping>) -> Self {
        Self::Mapped(memory, Sharing::Private)
    }

    fn window(&mut self) -> Window {
        match self {
            Self::Mapped(mapping, _) => Window { base: mapping.base(), limit: mapping.length() },
            Self::Copied(lines) => {
                let base = NonNull::new(lines.as_mut_ptr()).unwrap_or(NonNull::dangling());
                Window { base: base.cast(), limit: lines.len() * 64 }
            }
        }
    }

    /// Empty for a mapping whose stores would not be private.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        if matches!(self, Self::Mapped(_, Sharing::ReadOnly | Sharing::Shared)) {
            return &mut [];
        }
        let Window { base, limit } = self.window();
        // SAFETY: the memory is writable, this long, and ours alone.
        unsafe { core::slice::from_raw_parts_mut(base.as_ptr(), limit) }
    }
}

/// Readable memory: an object's start, and the one limit that every access is checked against.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub base: NonNull<u8>,
    pub limit: usize,
}

impl Window {
    const SHUT: Self = Self { base: NonNull::dangling(), limit: 0 };

    #[inline(always)]
    pub fn locate(self, offset: u64, length: usize) -> Option<NonNull<u8>> {
        let last_start = self.limit.checked_sub(length)?;
        // SAFETY: the offset is within the window.
        (offset <= last_start as u64).then(|| unsafe { self.base.add(offset as usize) })
    }
}

/// Where the pointers through one entry of the foreign object table lead.
#[derive(Clone, Copy)]
pub(super) struct Translation {
    /// Shut unless `target` is touched.
    pub window: Window,
    pub target: NonNull<Object>,
    pub read_only: u64,
}

impl Translation {
    const NONE: Self = Self { window: Window::SHUT, target: NonNull::dangling(), read_only: 1 };
}

pub(crate) struct Object {
    pub(super) window: Cell<Window>,
    /// No reference into it outlives a method of this type.
    translations: UnsafeCell<Vec<Translation>>,
    pub id: ObjectId,
    pub seed: u64,
    pub tie: Tie,
    pub access: Cell<Access>,
    pub(super) last_used: Cell<u64>,
    /// False for a copy, or a mapping with private changes, which later commits would not reach.
    pub is_reusable: Cell<bool>,
    pub(super) backing: RefCell<Backing>,
    pub(super) sharing: Cell<Sharing>,
    pub types: RefCell<Vec<(TypeId, TypeIndex)>>,
    /// Where the heap ended when the transaction began. What lies past it needs no undoing.
    pub fresh_from: Cell<u64>,
    /// What the transaction changed, where the medium needs to know.
    pub changed: RefCell<Vec<Range<u64>>>,
    /// The private pages that earlier transactions left.
    pub private: RefCell<Vec<Range<u64>>>,
    /// How far those pages have followed the redo log.
    pub replayed: Cell<(u64, u64)>,
    /// On disk: what the transaction adds to the content sum, but for the words last declared.
    pub sum_change: Cell<(u64, u64, u64)>,
    /// The chunks that every pin of this epoch has.
    pub saved: RefCell<(u64, Chunks)>,
    pub(super) past: Option<Past>,
}

impl Object {
    /// Checks the header of an object whose file is `file_bytes` long, all of it in `backing`.
    pub fn new(id: ObjectId, mut backing: Backing, file_bytes: u64) -> Result<Self> {
        let mut window = backing.window();
        window.limit = window.limit.min(file_bytes as usize);
        // SAFETY: the window lies within the backing and the file, and the object is locked.
        let bytes = unsafe { core::slice::from_raw_parts(window.base.as_ptr(), window.limit) };
        let identity = Identity::decode(bytes)
            .map_err(|refusal| Error::refused(format_args!("object {id:?}"), refusal))?;
        if identity.id != id {
            return Err(Error::damaged(id, format_args!("its file holds {:?}", identity.id)));
        }
        // A deleted object's file is cut short before it is removed.
        if word_at(bytes, header::STATE as usize) == Some(header::DELETED) {
            return Err(Error::gone(id));
        }
        let reserved = word_at(bytes, header::RESERVED as usize).unwrap_or(0);
        if !(header::SIZE_STEP..=MAX_OBJECT_BYTES).contains(&reserved)
            || !reserved.is_multiple_of(header::SIZE_STEP)
            || reserved > window.limit as u64
        {
            let what =
                format_args!("its file has {file_bytes} bytes, and its header says {reserved}");
            return Err(Error::damaged(id, what));
        }
        window.limit = reserved as usize;
        let (sharing, is_reusable) = match backing {
            Backing::Mapped(_, sharing) => (sharing, true),
            Backing::Copied(_) => (Sharing::ReadOnly, false),
        };
        Ok(Self {
            window: Cell::new(window),
            translations: UnsafeCell::default(),
            id,
            seed: identity.seed,
            tie: identity.tie,
            access: Cell::new(Access::Untouched),
            last_used: Cell::new(0),
            is_reusable: Cell::new(is_reusable),
            backing: RefCell::new(backing),
            sharing: Cell::new(sharing),
            types: RefCell::default(),
            fresh_from: Cell::new(0),
            changed: RefCell::default(),
            private: RefCell::default(),
            replayed: Cell::new((u64::MAX, 0)),
            sum_change: Cell::default(),
            saved: RefCell::default(),
            past: None,
        })
    }

    /// A word of the header, which every window holds whole.
    #[inline]
    pub fn header(&self, at: u64) -> u64 {
        assert!(at <= header::HEAP_START - 8);
        // SAFETY: a window is never shorter than the header, and the object is locked.
        unsafe { self.window.get().base.add(at as usize).cast::<u64>().read_unaligned() }
    }

    /// Whether a mapping kept from an earlier transaction shows all of a live object.
    #[inline]
    pub(super) fn is_current(&self) -> bool {
        self.is_reusable.get()
            && self.header(header::STATE) == header::LIVE
            && self.header(header::RESERVED) == self.window.get().limit as u64
    }

    /// Its file has been replaced by one with the same bytes. This mapping serves until the
    /// transaction ends or writes.
    pub fn outdate(&self) {
        self.is_reusable.set(false);
        self.sharing.set(Sharing::ReadOnly);
    }

    #[inline]
    pub fn is_written(&self) -> bool {
        matches!(self.access.get(), Access::Written | Access::Deleted)
    }

    /// Says whether the mapping is worth keeping.
    #[inline]
    pub(super) fn untouch(&self) -> bool {
        let access = self.access.replace(Access::Untouched);
        self.changed.borrow_mut().clear();
        self.sum_change.take();
        // An idle mapping would keep a frozen object's blocks after it is deleted.
        self.is_reusable.get()
            && !matches!(access, Access::Deleted | Access::Draft)
            && self.header(header::FROZEN) == 0
    }

    #[inline(always)]
    pub(super) fn translation(&self, index: u64) -> Option<Translation> {
        // SAFETY: the type is not `Sync`, and no other reference into the table is live.
        let translations = unsafe { &*self.translations.get() };
        translations.get(index as usize).copied()
    }

    pub(super) fn set_translation(&self, index: usize, translation: Translation) {
        // SAFETY: as in `translation`.
        let translations = unsafe { &mut *self.translations.get() };
        if translations.len() <= index {
            translations.resize(index + 1, Translation::NONE);
        }
        translations[index] = translation;
    }

    pub(super) fn forget_translation(&self, index: usize) {
        self.set_translation(index, Translation::NONE);
    }
}
