//! Arguments as C passes them. Only C makes these, so each holds what the header asks of it.

use crate::error::invalid;
use perdure::{ObjectId, Result};
use std::ffi::{CStr, c_char, c_void};
use std::{mem::MaybeUninit, time::Duration};

/// The argument that the header calls `name`, which may not be null.
#[inline]
pub fn given<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| invalid(format!("`{name}` is NULL")))
}

/// The largest number is for ever.
pub fn milliseconds(count: u64) -> Duration {
    if count == u64::MAX { Duration::MAX } else { Duration::from_millis(count) }
}

/// Where to put a result.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Gives a result that the caller need not ask for.
#[inline]
pub fn offer<T>(out: Out<'_, T>, value: T) {
    if let Some(out) = out {
        out.write(value);
    }
}

/// Null, or a string that lasts for the call.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn bytes(&self, name: &str) -> Result<&[u8]> {
        // SAFETY: the header asks for a terminated string.
        given((!self.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes()), name)
    }

    pub fn get(&self, name: &str) -> Result<&str> {
        utf8(self.bytes(name)?, name)
    }
}

pub fn utf8<'a>(bytes: &'a [u8], name: &str) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|error| invalid(format!("`{name}` is not UTF-8: {error}")))
}

/// Bytes whose number comes in another argument.
#[repr(transparent)]
pub struct Buffer(*const u8);

impl Buffer {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// `size` must be the argument that goes with it. `PERDURE_TERMINATED` stands for `strlen`.
    #[inline]
    pub fn get(&self, size: usize, name: &str) -> Result<&[u8]> {
        // SAFETY: the header asks for this many bytes.
        unsafe { bytes_at(self.0, size, name) }
    }
}

/// # Safety
///
/// `start` is null, or has `size` bytes for `'a`, or with the largest size is a terminated string.
#[inline]
unsafe fn bytes_at<'a>(start: *const u8, size: usize, name: &str) -> Result<&'a [u8]> {
    // SAFETY: as the caller says.
    unsafe {
        match size {
            usize::MAX if !start.is_null() => Ok(CStr::from_ptr(start.cast()).to_bytes()),
            _ => array(start, size, name),
        }
    }
}

/// # Safety
///
/// `start` is null, or has `count` items for `'a`.
#[inline]
unsafe fn array<'a, T>(start: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    given((!start.is_null()).then_some(()), name)?;
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(invalid(format!("`{name}` has a negative size")));
    }
    // SAFETY: as the caller says.
    Ok(unsafe { std::slice::from_raw_parts(start, count) })
}

/// An address that is said to lie in an object. Nothing is read through it: it is looked up.
pub type Address = *const c_void;

/// The caller's own pointer, which goes back to a callback.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Context(*mut c_void);

// SAFETY: it is only handed back, and the header says on which threads.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

/// `perdure_id`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Id([u8; 16]);

impl From<ObjectId> for Id {
    fn from(id: ObjectId) -> Self {
        Self(id.to_bytes())
    }
}

impl From<Id> for ObjectId {
    fn from(id: Id) -> Self {
        Self::from_bytes(id.0)
    }
}

/// `perdure_handle`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Handle {
    pub object: Id,
    pub offset: u64,
}

/// Items whose number comes in another argument or field.
#[repr(transparent)]
pub struct Items<T>(*const T);

impl<T> Items<T> {
    /// `count` must be the number that goes with it.
    pub fn get(&self, count: usize, name: &str) -> Result<&[T]> {
        // SAFETY: the header asks for this many items.
        unsafe { array(self.0, count, name) }
    }
}

impl<T> From<&[T]> for Items<T> {
    fn from(items: &[T]) -> Self {
        Self(items.as_ptr())
    }
}

/// Room for bytes, whose size comes in another argument.
#[repr(transparent)]
pub struct Room(*mut u8);

impl Room {
    /// `size` must be the argument that goes with it.
    pub fn get(&mut self, size: usize, name: &str) -> Result<&mut [u8]> {
        // SAFETY: the header asks for this many bytes, which nothing else uses during the call.
        unsafe {
            match array(self.0, size, name)?.len() {
                0 => Ok(&mut []),
                size => Ok(std::slice::from_raw_parts_mut(self.0, size)),
            }
        }
    }
}

/// `perdure_slice`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slice {
    data: *const u8,
    size: usize,
}

impl Slice {
    pub const NONE: Self = Self { data: std::ptr::null(), size: 0 };

    pub fn is_null(&self) -> bool {
        self.data.is_null()
    }

    pub fn get(&self, name: &str) -> Result<&[u8]> {
        // SAFETY: it came from C, for which a slice is like a `Buffer` and its size.
        unsafe { bytes_at(self.data, self.size, name) }
    }
}

impl From<&[u8]> for Slice {
    fn from(bytes: &[u8]) -> Self {
        Self {
            data: if bytes.is_empty() { c"".as_ptr().cast() } else { bytes.as_ptr() },
            size: bytes.len(),
        }
    }
}
