//! The bytes under an array, through Python's buffer protocol.

use perdure_engine::Frozen;
use pyo3::{ffi, prelude::*};
use std::{ffi::c_int, ptr::NonNull};

const ALIGN: usize = 64;

enum Bytes {
    Mapped(Frozen),
    /// With room before them, for their alignment.
    Copied(Vec<u8>, usize),
}

/// Read-only and aligned bytes that depend on no store.
#[pyclass(frozen, module = "perdure._native")]
pub struct Buffer(Bytes);

impl Buffer {
    pub fn mapped(frozen: Frozen) -> Self {
        Self(Bytes::Mapped(frozen))
    }

    pub fn copied(bytes: &[u8]) -> Self {
        let mut copy = Vec::<u8>::with_capacity(bytes.len() + ALIGN);
        let start = copy.as_ptr().addr().wrapping_neg() % ALIGN;
        copy.resize(start, 0);
        copy.extend_from_slice(bytes);
        Self(Bytes::Copied(copy, start))
    }
}

#[pymethods]
impl Buffer {
    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let bytes = match &this.get().0 {
            Bytes::Mapped(frozen) => frozen.bytes(),
            Bytes::Copied(copy, start) => NonNull::from(&copy[*start..]),
        };
        let (start, length) = (bytes.as_ptr().cast(), bytes.len() as isize);
        // SAFETY: Python gives a view to fill. It gets a reference to this object, whose bytes
        // neither move nor change, and the call refuses a request to write.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, length, 1, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

/// How many references there are to an object.
#[inline]
pub fn references(object: &Bound<'_, PyAny>) -> isize {
    // SAFETY: the object is alive.
    unsafe { ffi::Py_REFCNT(object.as_ptr()) }
}
