//! Mappings that are not objects: words that processes share, a session's undo log, and frozen bytes.

use crate::platform::{File, Mapping, Sharing};
use crate::{Platform, Result, Source};
use alloc::boxed::Box;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU64, Ordering, compiler_fence, fence};
use core::{ops::Deref, ptr::NonNull};

/// Called before each access to the control file, once it is set.
#[cfg(feature = "interleave")]
pub static BEFORE_SHARED_ACCESS: spin::Once<fn()> = spin::Once::new();

/// An atomic in the control file.
#[repr(transparent)]
pub(crate) struct Shared<T>(T);

pub(crate) type Word = Shared<AtomicU64>;
pub(crate) type Short = Shared<AtomicU16>;

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        #[cfg(feature = "interleave")]
        BEFORE_SHARED_ACCESS.get().inspect(|switch| switch());
        &self.0
    }
}

impl<T> Shared<T> {
    /// For a search of a whole table for marks that nobody can add meanwhile. A scheduler would
    /// learn nothing from switching at each of its entries.
    #[inline(always)]
    pub fn in_search(&self) -> &T {
        &self.0
    }
}

/// Memory that every process changes, through atomics alone.
pub(crate) struct Atomics {
    base: NonNull<u8>,
    length: usize,
    _mapping: Box<dyn Mapping>,
}

// SAFETY: the memory is reached only as atomics, and the mapping is only ever dropped.
unsafe impl Send for Atomics {}
// SAFETY: as for `Send`.
unsafe impl Sync for Atomics {}

impl Atomics {
    pub fn map(file: &dyn File, length: usize) -> Result<Self> {
        let mapping = file.map(length, Sharing::Shared)?;
        Ok(Self { base: mapping.base(), length: mapping.length(), _mapping: mapping })
    }

    #[inline]
    pub fn word(&self, at: usize) -> &Word {
        assert!(at / 8 < self.length / 8);
        // SAFETY: in bounds by the assertion, aligned by the rounding, and mapped while `self` is.
        unsafe { self.base.cast::<Word>().add(at / 8).as_ref() }
    }

    #[inline]
    pub fn short(&self, at: usize) -> &Short {
        assert!(at / 2 < self.length / 2);
        // SAFETY: as in `word`. Accesses that can race use one width for each address.
        unsafe { self.base.cast::<Short>().add(at / 2).as_ref() }
    }

    #[inline]
    pub fn words(&self, at: usize, count: usize) -> &[Word] {
        assert!(at / 8 < self.length / 8 && count <= self.length / 8 - at / 8);
        // SAFETY: as in `word`.
        unsafe { core::slice::from_raw_parts(self.base.cast::<Word>().add(at / 8).as_ptr(), count) }
    }
}

/// Memory that another process changes, perhaps in bad faith. No reference into it is given out.
///
/// Whoever can write its file must be unable to shorten it, or be trusted not to.
pub struct Watched(Atomics);

impl Watched {
    pub fn map(file: &dyn File, length: usize) -> Result<Self> {
        Self::new(file, length, Sharing::ReadOnly)
    }

    fn new(file: &dyn File, length: usize, sharing: Sharing) -> Result<Self> {
        let mapping = file.map(length, sharing)?;
        Ok(Self(Atomics { base: mapping.base(), length: mapping.length(), _mapping: mapping }))
    }

    /// The address of `length` bytes, for the system or for a copy.
    #[inline]
    pub fn address(&self, at: usize, length: usize) -> *mut u8 {
        assert!(length <= self.0.length && at <= self.0.length - length);
        self.0.base.as_ptr().wrapping_add(at)
    }

    #[inline]
    fn byte(&self, at: usize) -> &AtomicU8 {
        // SAFETY: in bounds, and mapped while `self` is. Each address is used at one width.
        unsafe { &*self.address(at, 1).cast() }
    }

    /// Only relaxed loads are defined on read-only memory, hence the fence.
    #[inline]
    pub fn load(&self, at: usize) -> u64 {
        let word = self.0.word(at).in_search().load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        word
    }

    #[inline]
    pub fn load_byte(&self, at: usize) -> u8 {
        let byte = self.byte(at).load(Ordering::Relaxed);
        fence(Ordering::Acquire);
        byte
    }

    /// Bytes that change meanwhile come out as any mixture.
    #[inline]
    pub fn read(&self, at: usize, out: &mut [u8]) {
        // SAFETY: the source is in bounds, and apart from `out` since no reference reaches it.
        unsafe { self.address(at, out.len()).copy_to_nonoverlapping(out.as_mut_ptr(), out.len()) };
    }
}

/// [`Watched`] memory that this process changes too.
pub struct Published(Watched);

impl Deref for Published {
    type Target = Watched;

    #[inline]
    fn deref(&self) -> &Watched {
        &self.0
    }
}

impl Published {
    pub fn map(file: &dyn File, length: usize) -> Result<Self> {
        Watched::new(file, length, Sharing::Shared).map(Self)
    }

    #[inline]
    pub fn store(&self, at: usize, word: u64) {
        self.0.0.word(at).in_search().store(word, Ordering::Release);
    }

    #[inline]
    pub fn store_byte(&self, at: usize, byte: u8) {
        self.byte(at).store(byte, Ordering::Release);
    }

    /// Gives the sum.
    pub fn add(&self, at: usize, amount: u64) -> u64 {
        self.0.0.word(at).in_search().fetch_add(amount, Ordering::SeqCst).wrapping_add(amount)
    }

    #[inline]
    pub fn write(&mut self, at: usize, bytes: &[u8]) {
        // SAFETY: as in `read`. The mapping is writable, and no other thread is using it.
        unsafe {
            self.address(at, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        };
    }
}

/// A shared mapping of a whole file that nobody else touches while its owner lives.
pub(crate) struct Exclusive {
    base: NonNull<u8>,
    length: usize,
    mapping: Box<dyn Mapping>,
}

// SAFETY: the pointer is into `mapping`, which is `Send`.
unsafe impl Send for Exclusive {}

impl Exclusive {
    pub fn map(file: &dyn File, length: usize) -> Result<Self> {
        let mapping = file.map(length, Sharing::Shared)?;
        Ok(Self { base: mapping.base(), length: mapping.length(), mapping })
    }

    pub fn resize(&mut self, length: usize) -> Result<()> {
        self.mapping.resize(length)?;
        (self.base, self.length) = (self.mapping.base(), self.mapping.length());
        Ok(())
    }

    #[inline]
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is writable and this long, and `&mut self` excludes other references.
        unsafe { core::slice::from_raw_parts_mut(self.base.as_ptr(), self.length) }
    }

    /// Sets the first word in one store, after every earlier store and before every later one.
    #[inline]
    pub fn publish_first_word(&mut self, word: u64) {
        assert!(self.length >= 8);
        compiler_fence(Ordering::SeqCst);
        // SAFETY: the base is aligned, writable and at least a word long.
        unsafe { self.base.cast::<AtomicU64>().as_ref() }.store(word, Ordering::Release);
        compiler_fence(Ordering::SeqCst);
    }
}

/// Bytes of a frozen object, which stay readable whatever becomes of it and of its store.
pub struct Frozen {
    bytes: NonNull<[u8]>,
    _mapping: Box<dyn Mapping>,
}

// SAFETY: the bytes are only pointed to, and the mapping is only ever dropped.
unsafe impl Send for Frozen {}
// SAFETY: as for `Send`.
unsafe impl Sync for Frozen {}

impl Frozen {
    /// `None` if the file does not reach that far.
    pub(crate) fn map(file: &dyn File, offset: usize, length: usize) -> Result<Option<Self>> {
        let file_bytes = file.length()? as usize;
        let Some(end) = offset.checked_add(length).filter(|end| (1..=file_bytes).contains(end))
        else {
            return Ok(None);
        };
        // Some of NumPy's functions ignore that an array is read-only, and must get no signal.
        let mapping = file.map(end, Sharing::Private)?;
        // SAFETY: the offset is within the mapping.
        let bytes = NonNull::slice_from_raw_parts(unsafe { mapping.base().add(offset) }, length);
        Ok(Some(Self { bytes, _mapping: mapping }))
    }

    /// A copy of a lazy object's bytes, aligned as they are there.
    pub(crate) fn fetch(
        platform: &dyn Platform,
        source: &dyn Source,
        offset: usize,
        length: usize,
    ) -> Result<Self> {
        let mapping = platform.anonymous(offset + length)?;
        // SAFETY: the range lies in the mapping, which is writable and has no other user.
        let bytes =
            unsafe { core::slice::from_raw_parts_mut(mapping.base().add(offset).as_ptr(), length) };
        source.read(offset as u64, bytes)?;
        Ok(Self { bytes: bytes.into(), _mapping: mapping })
    }

    /// They are mapped while `self` is, and the engine neither changes nor cuts them.
    pub fn bytes(&self) -> NonNull<[u8]> {
        self.bytes
    }
}
