//! Reading an object, and following pointers out of it.

use super::object::{Object, Translation, Window};
use crate::stored::{Stored, cast};
use crate::{Error, Result, Session};
use core::ptr::NonNull;
use perdure_format::header::{self, HEAP_START};
use perdure_format::{ObjectId, RawPointer};

/// An object that a transaction has locked. Its bytes stay still for as long as `'t`.
#[derive(Clone, Copy)]
pub struct Scope<'t> {
    pub(crate) session: &'t Session,
    pub(crate) object: &'t Object,
    /// Whether a pointer on the way here asked for the right to read only. A whole word, since
    /// the compiler copies a `bool`'s padding through memory, which makes a walk ten times slower.
    read_only: u64,
}

/// The value at `offset`, past the header.
///
/// # Safety
///
/// The window is that of an object that stays touched and unchanged for `'t`.
#[inline(always)]
unsafe fn value_in<'t, T: Stored>(window: Window, offset: u64) -> Option<&'t T> {
    let (size, limit) = (size_of::<T>() as u64, window.limit as u64);
    // No object is shorter than `SIZE_STEP`, so for most types the first test is compiled away,
    // and one comparison tests for null, the header and the end.
    let is_too_large = HEAP_START + size > header::SIZE_STEP && HEAP_START + size > limit;
    if is_too_large || offset.wrapping_sub(HEAP_START) > limit - HEAP_START - size {
        return None;
    }
    // SAFETY: the value ends within the window, which the caller vouches for.
    let bytes = unsafe {
        core::slice::from_raw_parts(window.base.as_ptr().add(offset as usize), size_of::<T>())
    };
    cast(bytes, 1)?.first()
}

/// Hints that a cache line will soon be read. Any address is harmless.
#[inline(always)]
#[allow(clippy::not_unsafe_ptr_arg_deref)]
pub fn prefetch(address: *const u8) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse"))]
    // SAFETY: a prefetch neither faults nor changes anything that a program can see.
    unsafe {
        core::arch::x86_64::_mm_prefetch(address.cast(), core::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(all(target_arch = "aarch64", not(miri)))]
    // SAFETY: as above.
    unsafe {
        let at = address.addr();
        core::arch::asm!("prfm pldl1keep, [{}]", in(reg) at, options(nomem, nostack));
    }
    let _ = address;
}

impl<'t> Scope<'t> {
    #[inline(always)]
    pub(crate) fn new(session: &'t Session, object: &'t Object) -> Self {
        Self { session, object, read_only: 0 }
    }

    /// The same, and read-only if it was or if `read_only` is set.
    #[inline]
    pub fn restricted(self, read_only: bool) -> Self {
        Self { read_only: self.read_only | u64::from(read_only), ..self }
    }

    #[inline]
    pub fn is_read_only(self) -> bool {
        self.read_only != 0
    }

    #[inline]
    pub fn id(self) -> ObjectId {
        self.object.id
    }

    #[inline]
    pub fn session(self) -> &'t Session {
        self.session
    }

    /// The object's random seed, for hashes.
    #[inline]
    pub fn seed(self) -> u64 {
        self.object.seed
    }

    #[inline]
    pub fn header(self, at: u64) -> u64 {
        self.object.header(at)
    }

    pub fn tie(self) -> header::Tie {
        self.object.tie
    }

    /// The object's size in bytes.
    #[inline]
    pub fn size(self) -> u64 {
        self.object.past.as_ref().map_or(self.object.window.get(), |past| past.whole).limit as u64
    }

    #[inline(always)]
    pub fn bytes(self, offset: u64, length: u64) -> Result<&'t [u8]> {
        let Some(start) = self.object.window.get().locate(offset, length as usize) else {
            return self.beyond_window(offset, length);
        };
        // SAFETY: the object is touched, and stays as it is while the session is borrowed.
        Ok(unsafe { core::slice::from_raw_parts(start.as_ptr(), length as usize) })
    }

    #[inline]
    pub fn word(self, offset: u64) -> Result<u64> {
        self.bytes(offset, 8).map(|bytes| perdure_format::word_at(bytes, 0).unwrap_or_default())
    }

    #[inline]
    pub fn get<T: Stored>(self, offset: u64) -> Result<&'t T> {
        // SAFETY: as in `bytes`.
        unsafe { value_in(self.object.window.get(), offset) }
            .map_or_else(|| self.get_slowly(offset), Ok)
    }

    #[cold]
    fn get_slowly<T: Stored>(self, offset: u64) -> Result<&'t T> {
        if offset < HEAP_START || offset.saturating_add(size_of::<T>() as u64) > self.size() {
            return Err(self.invalid::<T>(offset));
        }
        self.slice(offset, 1).map(|one| &one[0])
    }

    #[inline]
    pub fn slice<T: Stored>(self, offset: u64, count: u64) -> Result<&'t [T]> {
        if count == 0 {
            return Ok(&[]);
        }
        let bytes = self.bytes(offset, count.saturating_mul(size_of::<T>() as u64))?;
        cast(bytes, count as usize).ok_or_else(|| self.invalid::<T>(offset))
    }

    /// Hints that the cache line at `offset` will soon be read. Any offset is harmless.
    #[inline(always)]
    pub fn prefetch(self, offset: u64) {
        prefetch(self.base().wrapping_add(offset as usize));
    }

    /// [`prefetch`](Self::prefetch) for the start of a value, up to three lines of it.
    #[inline(always)]
    pub fn prefetch_value(self, offset: u64, length: u64) {
        self.prefetch(offset);
        if length > 8 {
            self.prefetch(offset.wrapping_add((length - 1).min(64)));
            self.prefetch(offset.wrapping_add((length - 1).min(128)));
        }
    }

    /// [`prefetch`](Self::prefetch) for each line of a range, up to a page of it.
    #[inline(always)]
    pub fn prefetch_all(self, offset: u64, length: u64) {
        for line in 0..(offset % 64 + length.min(4096)).div_ceil(64) {
            self.prefetch(offset.wrapping_add(64 * line));
        }
    }

    /// Asks for a value in another object, if that is mapped, so that it comes while the lock is
    /// taken. Nothing is read, so the mapping may be out of date.
    #[inline]
    pub fn prefetch_in(self, id: ObjectId, offset: u64) {
        if let Some(object) = self.session.view.find(id) {
            Scope::new(self.session, object).prefetch_value(offset, u64::MAX);
        }
    }

    /// Where the object starts in memory. In a snapshot, only what has been read is there.
    #[inline]
    pub fn base(self) -> *mut u8 {
        self.object.window.get().base.as_ptr()
    }

    /// The offset of a value that lies in this object.
    #[inline]
    pub fn offset_of<T>(self, value: &T) -> u64 {
        let base = self.object.window.get().base.addr().get();
        core::ptr::from_ref(value).addr().wrapping_sub(base) as u64
    }

    /// Follows a pointer that this object holds, if it stays in the object or its translation is
    /// cached. `None` sends the caller to [`destination`](Self::destination), which says why not.
    #[inline(always)]
    pub fn follow<T: Stored>(self, pointer: RawPointer) -> Option<(&'t T, Self)> {
        // Any index makes the word larger than any object, so one comparison tests both.
        // SAFETY: as in `bytes`.
        if let Some(value) = unsafe { value_in(self.object.window.get(), pointer.0) } {
            return Some((value, self));
        }
        let Translation { window, target, read_only } = self.object.translation(pointer.index())?;
        if window.limit == 0 {
            return None;
        }
        // SAFETY: translations are shut whenever an object moves or stops being touched.
        let value = unsafe { value_in(window, pointer.offset()) }?;
        // SAFETY: the window was open, so its object is touched.
        let object = unsafe { target.as_ref() };
        Some((value, Self { session: self.session, object, read_only: self.read_only | read_only }))
    }

    /// Runs a slow path out of line. The scope goes in registers: passed whole, it would be stored
    /// to the stack at every step of the loop around the call.
    #[inline(always)]
    pub fn slowly<R>(self, path: impl FnOnce(Self) -> R) -> R {
        #[cold]
        #[inline(never)]
        fn run<'t, R>(
            session: &'t Session,
            object: &'t Object,
            read_only: u64,
            path: impl FnOnce(Scope<'t>) -> R,
        ) -> R {
            path(Scope { session, object, read_only })
        }
        run(self.session, self.object, self.read_only, path)
    }

    pub(crate) fn cache_translation(self, index: u64, to: Scope<'t>) {
        assert!(core::ptr::eq(self.session, to.session));
        let (window, target) = (to.object.window.get(), NonNull::from(to.object));
        let is_new = self.object.translation(index).is_none_or(|known| known.window.limit == 0);
        self.object.set_translation(
            index as usize,
            Translation { window, target, read_only: to.read_only },
        );
        if is_new {
            self.session.view.translated.borrow_mut().push((self.object.into(), index as usize));
        }
    }

    pub(crate) fn cached_translation(self, index: u64) -> Option<Scope<'t>> {
        let known = self.object.translation(index).filter(|known| known.window.limit != 0)?;
        // SAFETY: the window is open, so its object is touched.
        let object = unsafe { known.target.as_ref() };
        Some(Self { session: self.session, object, read_only: known.read_only })
    }

    #[cold]
    pub fn damaged(self, what: impl core::fmt::Display) -> Error {
        Error::damaged(self.id(), what)
    }

    #[cold]
    pub(crate) fn outside(self, offset: u64) -> Error {
        self.damaged(format_args!("something at offset {offset} reaches outside it"))
    }

    #[cold]
    fn invalid<T>(self, offset: u64) -> Error {
        let name = core::any::type_name::<T>();
        self.damaged(format_args!("offset {offset} holds no `{name}`, or a pointer to it is stale"))
    }
}
