//! Bytes that outlast the transaction that found them.

use crate::platform::{File, Mapping, Sharing};
use crate::{Platform, Result, Source};
use alloc::boxed::Box;
use core::ptr::NonNull;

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
