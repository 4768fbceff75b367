//! Objects, as the kernel sees them: an ID, some pages, and who may touch them.

use crate::numbered;
use bytemuck::{Pod, Zeroable};
use core::{fmt, ops::BitOr};

/// The greatest length of an object.
pub const MAX_OBJECT_BYTES: u64 = 1 << 47;

/// What an object is known by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Id {
    /// The upper 64 bits.
    pub high: u64,
    /// The lower 64 bits.
    pub low: u64,
}

impl Id {
    /// No object has it.
    pub const NONE: Self = Self { low: 0, high: 0 };
    /// The context that has every right.
    pub const ROOT: Self = Self::numbered(1);
    /// The context that owns the store's objects.
    pub const STORE: Self = Self::numbered(2);
    /// The context that owns the console's streams, and gates that are for everybody.
    pub const COMMONS: Self = Self::numbered(3);
    /// What the launcher sent along.
    #[doc(hidden)]
    pub const BUNDLE: Self = Self::numbered(4);
    /// Its first word changes when the serial line has received something.
    #[doc(hidden)]
    pub const LINE: Self = Self::numbered(5);

    /// The last ID below those [of names](Self::of_name).
    #[doc(hidden)]
    pub const BEFORE_NAMED: Self = Self { high: (0xffff_fffe << 32) - 1, low: u64::MAX };

    /// The kernel chooses IDs of this form, and nobody else may.
    pub const fn numbered(number: u64) -> Self {
        Self { low: number, high: u64::MAX }
    }

    /// Whether the kernel chose it.
    pub const fn is_numbered(self) -> bool {
        self.high == u64::MAX
    }

    /// From its two halves as one number.
    pub const fn from_bits(bits: u128) -> Self {
        Self { low: bits as u64, high: (bits >> 64) as u64 }
    }

    /// An ID that programs can agree on by a name. These lie just below the numbered ones.
    pub fn of_name(name: &str) -> Self {
        let hash = |seed| perdure_format::checksum::of(name.as_bytes(), seed);
        Self { low: hash(1), high: 0xffff_fffe << 32 | hash(2) >> 32 }
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{:016x}{:016x}", self.high, self.low)
    }
}

numbered! {
    /// What an object is to the kernel.
    #[non_exhaustive]
    Kind {
        /// Only bytes. A view is one of these.
        Data = 0,
        /// Threads run in one, and have its rights.
        Context = 1,
        /// It starts with a [`Control`](crate::Control).
        Process = 2,
        /// It starts with a [`Control`](crate::Control).
        Thread = 3,
        /// A way into another process's context.
        Gate = 4,
    }
}

macro_rules! bits {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $bit:ident = $value:expr,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub u64);

        impl $name {
            /// No bit.
            pub const NONE: Self = Self(0);
            $($(#[$doc])* pub const $bit: Self = Self($value);)*
            /// Every bit that this version has.
            pub const ALL: Self = Self(0 $(| $value)*);

            /// Whether it has all of these bits.
            pub const fn has(self, wanted: Self) -> bool {
                self.0 & wanted.0 == wanted.0
            }
        }

        impl BitOr for $name {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }
    };
}

bits! {
    /// Page tables cannot allow writing or executing alone, so each takes `READ` too.
    Rights {
        /// Reading, describing and copying it.
        READ = 1,
        /// Changing its bytes, and making it longer.
        WRITE = 2,
        /// Of a gate, entering it.
        EXECUTE = 4,
        /// Deleting, untying and relabelling it, and starting or ending a thread or process.
        MANAGE = 8,
    }
}

impl Rights {
    /// `READ` and `WRITE`.
    pub const READ_WRITE: Self = Self(3);
    /// For a grant: takes it away, so that a grant on the object's owner counts again.
    pub const UNSAID: Self = Self(u64::MAX);
}

bits! {
    /// Where an object's pages lie. With none it is volatile.
    Traits {
        /// On the NVDIMM.
        PERSISTENT = 1,
        /// With a copy on each node. It is changed by `Write` alone.
        REPLICATED = 2,
    }
}

/// Bytes that the kernel keeps with an object, and never looks at.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Label([u8; 64]);

impl Label {
    /// `None` if the text has more than 64 bytes.
    pub fn new(text: &str) -> Option<Self> {
        let mut label = Self::zeroed();
        label.0.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
        Some(label)
    }

    /// It is empty if the bytes are not UTF-8.
    pub fn text(&self) -> &str {
        str::from_utf8(&self.0).unwrap_or_default().trim_end_matches('\0')
    }
}

/// An object as it is, or as it is to be made.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Description {
    /// To `Create`, none leaves the choice to the kernel.
    pub id: Id,
    /// The context that it belongs to, and ends with. To `Create`, none is the caller's.
    pub owner: Id,
    /// Another object that it ends with, or none.
    pub tie: Id,
    /// The number of a [`Kind`].
    pub kind: u64,
    /// They never change.
    pub traits: Traits,
    /// In bytes.
    pub length: u64,
    /// How many it has. The rest are holes.
    pub pages: u64,
    /// Whatever its maker likes.
    pub label: Label,
}

impl Description {
    /// Of a new, volatile object of this kind.
    pub fn of(kind: Kind) -> Self {
        Self { kind: kind as u64, ..Self::zeroed() }
    }

    /// Of a new, volatile object with so many bytes of zeros.
    pub fn data(length: u64) -> Self {
        Self { length, ..Self::zeroed() }
    }
}
