//! Object IDs.

use core::fmt;

const VOLATILE: u128 = 1 << 127;
const TIED: u128 = 1 << 126;

/// The name of an object, the same in every process and on every machine.
///
/// It prints as 32 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(u128);

impl ObjectId {
    /// The ID with these bytes, as [`to_bytes`](Self::to_bytes) gave them.
    #[inline]
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_le_bytes(bytes))
    }

    /// The ID as it is stored.
    #[inline]
    pub const fn to_bytes(self) -> [u8; 16] {
        self.0.to_le_bytes()
    }

    /// Reads the 32 hex digits that an ID prints as.
    pub fn from_hex(text: &str) -> Option<Self> {
        if text.len() != 32 || !text.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return None;
        }
        u128::from_str_radix(text, 16).ok().map(Self)
    }

    #[doc(hidden)]
    #[inline]
    pub const fn from_bits(bits: u128) -> Self {
        Self(bits)
    }

    #[doc(hidden)]
    #[inline]
    pub const fn bits(self) -> u128 {
        self.0
    }

    /// The top two bits say whether the object may go by itself, so that a pointer to one that
    /// went can be told from a pointer to one that was lost.
    #[doc(hidden)]
    pub const fn with_class(random: u128, volatile: bool, tied: bool) -> Self {
        let class = if volatile { VOLATILE } else { 0 } | if tied { TIED } else { 0 };
        Self(random & !(VOLATILE | TIED) | class)
    }

    /// Of a store's top directory: the ID of the object that lists its security contexts.
    #[doc(hidden)]
    pub const fn of_contexts(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// Of a store's top directory: the ID of the object that records its pushes and pulls.
    #[doc(hidden)]
    pub const fn of_origins(self) -> Self {
        Self(self.0 ^ 2)
    }

    #[doc(hidden)]
    #[inline]
    pub const fn is_tied(self) -> bool {
        self.0 & TIED != 0
    }

    #[doc(hidden)]
    #[inline]
    pub const fn is_volatile(self) -> bool {
        self.0 & VOLATILE != 0
    }

    #[doc(hidden)]
    #[inline]
    pub const fn is_mortal(self) -> bool {
        self.0 & (VOLATILE | TIED) != 0
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:032x}", self.0)
    }
}

impl fmt::Debug for ObjectId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "id:{self}")
    }
}
