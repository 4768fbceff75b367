//! The 24:40 pointer.

const OFFSET_BITS: u32 = 40;

/// The size that an object can grow to: 1 TiB.
pub const MAX_OBJECT_BYTES: u64 = 1 << OFFSET_BITS;

/// A stored pointer: an index into the foreign object table of the object that holds it, and an
/// offset. Index 0 is that object itself. Offset 0 is the target's root, and all zeros is null.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct RawPointer(pub u64);

impl RawPointer {
    pub const NULL: Self = Self(0);
    pub const MAX_INDEX: u64 = (1 << (64 - OFFSET_BITS)) - 1;

    #[inline]
    pub const fn new(index: u64, offset: u64) -> Self {
        Self(index << OFFSET_BITS | offset & (MAX_OBJECT_BYTES - 1))
    }

    #[inline]
    pub const fn index(self) -> u64 {
        self.0 >> OFFSET_BITS
    }

    #[inline]
    pub const fn offset(self) -> u64 {
        self.0 & (MAX_OBJECT_BYTES - 1)
    }

    #[inline]
    pub const fn is_null(self) -> bool {
        self.0 == 0
    }
}
