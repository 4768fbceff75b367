//! Types that can be used where they lie in an object.

/// The strictest alignment that a stored type may have.
pub const MAX_ALIGN: usize = 64;

/// A type whose references may point into an object.
///
/// # Safety
///
/// Any `size_of::<Self>()` bytes that `is_valid` accepts are a value of the type, all bytes are if
/// `ALWAYS_VALID` is set, and the type has no interior mutability.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in an object",
    note = "use `PBox`, `PVec`, `PString`, `PMap` or `Ptr` for what lives on a heap, integers of a \
            fixed width, and `#[derive(Persistent)]` for your own types"
)]
pub unsafe trait Stored: Sized + 'static {
    const ALWAYS_VALID: bool;

    /// `bytes` is `size_of::<Self>()` long.
    fn is_valid(bytes: &[u8]) -> bool;

    /// Sets every byte of `out`, which is `size_of::<Self>()` long. Padding becomes zero, so that
    /// no uninitialised byte ever reaches an object.
    fn store(&self, out: &mut [u8]);
}

macro_rules! numbers {
    ($($number:ty)*) => {$(
        // SAFETY: every bit pattern is a number.
        unsafe impl Stored for $number {
            const ALWAYS_VALID: bool = true;

            #[inline]
            fn is_valid(_: &[u8]) -> bool {
                true
            }

            #[inline]
            fn store(&self, out: &mut [u8]) {
                out.copy_from_slice(&self.to_le_bytes());
            }
        }
    )*};
}

numbers!(u8 u16 u32 u64 u128 i8 i16 i32 i64 i128 f32 f64);

// SAFETY: it has no bytes.
unsafe impl Stored for () {
    const ALWAYS_VALID: bool = true;

    fn is_valid(_: &[u8]) -> bool {
        true
    }

    fn store(&self, _: &mut [u8]) {}
}

// SAFETY: it has no bytes.
unsafe impl<T: 'static> Stored for core::marker::PhantomData<T> {
    const ALWAYS_VALID: bool = true;

    fn is_valid(_: &[u8]) -> bool {
        true
    }

    fn store(&self, _: &mut [u8]) {}
}

// SAFETY: a `bool` is the byte 0 or 1.
unsafe impl Stored for bool {
    const ALWAYS_VALID: bool = false;

    #[inline]
    fn is_valid(bytes: &[u8]) -> bool {
        matches!(bytes, [0 | 1])
    }

    #[inline]
    fn store(&self, out: &mut [u8]) {
        u8::from(*self).store(out);
    }
}

// SAFETY: a `char` is a `u32` that `char::from_u32` accepts.
unsafe impl Stored for char {
    const ALWAYS_VALID: bool = false;

    #[inline]
    fn is_valid(bytes: &[u8]) -> bool {
        bytes.try_into().is_ok_and(|bytes| char::from_u32(u32::from_le_bytes(bytes)).is_some())
    }

    #[inline]
    fn store(&self, out: &mut [u8]) {
        u32::from(*self).store(out);
    }
}

// SAFETY: an array is its items one after another, and each is checked.
unsafe impl<T: Stored, const N: usize> Stored for [T; N] {
    const ALWAYS_VALID: bool = T::ALWAYS_VALID;

    #[inline]
    fn is_valid(bytes: &[u8]) -> bool {
        all_valid::<T>(bytes, N)
    }

    #[inline]
    fn store(&self, out: &mut [u8]) {
        for (item, out) in self.iter().zip(out.chunks_exact_mut(size_of::<T>().max(1))) {
            item.store(out);
        }
    }
}

#[inline]
fn all_valid<T: Stored>(bytes: &[u8], count: usize) -> bool {
    let size = size_of::<T>();
    T::ALWAYS_VALID || (0..count).all(|at| T::is_valid(&bytes[at * size..][..size]))
}

/// `bytes` as `count` values, if they are that long, aligned and valid.
#[inline(always)]
pub(crate) fn cast<T: Stored>(bytes: &[u8], count: usize) -> Option<&[T]> {
    let first = bytes.as_ptr().cast::<T>();
    let fits = size_of::<T>().checked_mul(count) == Some(bytes.len());
    // SAFETY: length and alignment are checked here, and validity as `Stored` promises.
    (fits && first.is_aligned() && all_valid::<T>(bytes, count))
        .then(|| unsafe { core::slice::from_raw_parts(first, count) })
}
