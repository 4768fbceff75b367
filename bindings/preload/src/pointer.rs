//! Pointers that C code hands to a call.

use crate::interpose::Answer;
use perdure_fs::Errno;
use std::ffi::{CStr, CString, c_char};
use std::{ptr, slice};

const FAULT: Errno = Errno(libc::EFAULT);

/// Null, or good for as much as the call's manual page asks, until the call returns. That is the
/// promise of whoever makes one, which is mostly the calling program. Nothing borrowed from it may
/// outlive the call.
#[repr(transparent)]
pub struct Ptr<T = u8>(*mut T);

/// A string that ends in NUL.
pub type Text = Ptr<c_char>;

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> Ptr<T> {
    pub const NULL: Self = Self(ptr::null_mut());

    pub fn new(raw: *const T) -> Self {
        Self(raw.cast_mut())
    }

    pub fn to(value: &mut T) -> Self {
        Self(value)
    }

    /// Room for `count` values that the program is to `free`.
    pub fn allocate(count: usize) -> Answer<Self> {
        // SAFETY: `calloc` has no conditions.
        let room = Self(unsafe { libc::calloc(count.max(1), size_of::<T>()) }.cast());
        if room.is_null() { Err(Errno(libc::ENOMEM)) } else { Ok(room) }
    }

    pub fn raw(self) -> *mut T {
        self.0
    }

    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0.cast())
    }

    pub fn add(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count))
    }

    pub fn get(self) -> Option<T> {
        // SAFETY: the type's promise.
        (!self.is_null()).then(|| unsafe { self.0.read_unaligned() })
    }

    pub fn read(self) -> Answer<T> {
        self.get().ok_or(FAULT)
    }

    /// Gives 0, as most calls that fill something in do.
    #[inline]
    pub fn write(self, value: T) -> Answer {
        if self.is_null() {
            return Err(FAULT);
        }
        // SAFETY: the type's promise.
        unsafe { self.0.write_unaligned(value) };
        Ok(0)
    }

    #[inline]
    fn start_of(self, count: usize) -> Answer<*mut T> {
        match count {
            0 => Ok(ptr::dangling_mut()),
            _ if self.is_null() || count > isize::MAX as usize / size_of::<T>() => Err(FAULT),
            _ => Ok(self.0),
        }
    }

    #[inline]
    pub fn slice<'a>(self, count: usize) -> Answer<&'a [T]> {
        // SAFETY: the type's promise.
        Ok(unsafe { slice::from_raw_parts(self.start_of(count)?, count) })
    }

    #[inline]
    pub fn slice_mut<'a>(self, count: usize) -> Answer<&'a mut [T]> {
        // SAFETY: the type's promise.
        Ok(unsafe { slice::from_raw_parts_mut(self.start_of(count)?, count) })
    }
}

impl Text {
    pub fn of(text: &CStr) -> Self {
        Self::new(text.as_ptr())
    }

    /// Empty for null.
    #[inline]
    pub fn text<'a>(self) -> &'a CStr {
        // SAFETY: the type's promise.
        if self.is_null() { c"" } else { unsafe { CStr::from_ptr(self.0) } }
    }

    #[inline]
    pub fn bytes<'a>(self) -> &'a [u8] {
        self.text().to_bytes()
    }

    /// Writes `bytes` and a NUL to this buffer, or to a new one if this is null.
    pub fn fill(self, capacity_bytes: usize, bytes: &[u8]) -> Answer {
        if bytes.len() >= capacity_bytes {
            return Err(Errno::RANGE);
        }
        let buffer = if self.is_null() { Self::allocate(capacity_bytes)? } else { self };
        buffer.cast().slice_mut(bytes.len())?.copy_from_slice(bytes);
        buffer.add(bytes.len()).write(0)?;
        Ok(buffer.address())
    }
}

impl Ptr<Text> {
    /// The strings of a list that ends in null.
    pub fn texts(self) -> impl Iterator<Item = Text> {
        (0..).map_while(move |index| self.add(index).get().filter(|text| !text.is_null()))
    }
}

/// Adds the NUL, which must be the only one.
pub fn terminated(bytes: impl Into<Vec<u8>>) -> Answer<CString> {
    CString::new(bytes).map_err(|_| Errno::INVAL)
}

/// A C structure of which all zeros is a value.
pub trait Zeroed: Sized {
    fn zeroed() -> Self {
        // SAFETY: it is implemented only below, for structures of integers and nullable pointers.
        unsafe { std::mem::zeroed() }
    }
}

impl Zeroed for libc::stat {}
impl Zeroed for libc::statx {}
impl Zeroed for libc::statfs64 {}
impl Zeroed for libc::statvfs {}
impl Zeroed for libc::sigaction {}
impl Zeroed for libc::sigset_t {}
impl Zeroed for libc::Dl_info {}
