//! Documents: every value is one 64-bit word, which holds it or says where it lies.

/// A value as it is stored. All zeros is null.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Word(pub u64);

/// What a word says.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Meaning {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// This many bytes of UTF-8, in the word itself from its second byte on.
    ShortText(usize),
    Text(Blob),
    /// An integer beyond 62 bits, in decimal.
    BigInt(Blob),
    /// The offset of a float that does not fit a word.
    BoxedFloat(u64),
    /// The offset of a [`Node`].
    List(u64),
    Map(u64),
    /// The offset of a link: a pointer, a generation and a path.
    Link(u64),
    /// A scalar that JSON lacks: see [`atom`](crate::atom).
    Atom(Blob),
    /// A key that is not simply a string or an integer: see [`atom::Alias`](crate::atom::Alias).
    Alias(Blob),
    /// The offset of a [`buffer`] that lies in another object.
    Buffer(u64),
    /// In a table, the key of an entry that was removed.
    Removed,
    Invalid,
}

/// Bytes in an allocation of their own.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Blob {
    pub offset: u64,
    /// `None` from [`LONG_BLOB_BYTES`] on: the length is then a word before the bytes.
    pub bytes: Option<u64>,
}

pub const SHORT_TEXT_BYTES: usize = 7;
pub const LONG_BLOB_BYTES: u64 = 0xffff;

const TAG_INT: u64 = 1;
const TAG_FLOAT: u64 = 2;
const TAG_SHORT_TEXT: u64 = 3;
/// Floats whose exponent lies within 255 of zero fit a word once this is taken off it.
const FLOAT_BIAS: u64 = 768 << 53;

/// The kinds of word whose low two bits are zero.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Bool = 1,
    ZeroFloat = 2,
    BoxedFloat = 3,
    Text = 4,
    BigInt = 5,
    List = 6,
    Map = 7,
    Link = 8,
    Removed = 9,
    Atom = 10,
    Alias = 11,
    Buffer = 12,
}

impl Word {
    pub const NULL: Self = Self(0);
    pub const REMOVED: Self = Self::new(Kind::Removed, 0, 0);

    #[inline]
    pub const fn new(kind: Kind, extra: u64, offset: u64) -> Self {
        Self((kind as u64) << 2 | extra << 8 | offset << 24)
    }

    #[inline]
    pub const fn bool(value: bool) -> Self {
        Self::new(Kind::Bool, value as u64, 0)
    }

    #[inline]
    pub fn int(value: i64) -> Option<Self> {
        (value << 2 >> 2 == value).then_some(Self((value << 2) as u64 | TAG_INT))
    }

    #[inline]
    pub fn float(value: f64) -> Option<Self> {
        let sign_last = value.to_bits().rotate_left(1);
        if sign_last <= 1 {
            return Some(Self::new(Kind::ZeroFloat, sign_last, 0));
        }
        let rebased = sign_last.wrapping_sub(FLOAT_BIAS);
        (rebased >> 62 == 0).then_some(Self(rebased << 2 | TAG_FLOAT))
    }

    #[inline]
    pub fn short_text(text: &[u8]) -> Option<Self> {
        if text.len() > SHORT_TEXT_BYTES {
            return None;
        }
        let packed = text.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
        Some(Self(packed << 8 | (text.len() as u64) << 2 | TAG_SHORT_TEXT))
    }

    #[inline]
    pub fn is(self, kind: Kind) -> bool {
        self.0 as u8 == (kind as u8) << 2
    }

    #[inline]
    pub fn meaning(self) -> Meaning {
        let (extra, offset) = (self.0 >> 8 & 0xffff, self.0 >> 24);
        let blob = Blob { offset, bytes: (extra != LONG_BLOB_BYTES).then_some(extra) };
        match (self.0 & 3, self.0 as u8 >> 2) {
            (TAG_INT, _) => Meaning::Int(self.0 as i64 >> 2),
            (TAG_FLOAT, _) => {
                Meaning::Float(f64::from_bits(((self.0 >> 2) + FLOAT_BIAS).rotate_right(1)))
            }
            (TAG_SHORT_TEXT, bytes @ 0..=7) => Meaning::ShortText(bytes.into()),
            (0, 0) if self.0 == 0 => Meaning::Null,
            (0, 1) => Meaning::Bool(extra != 0),
            (0, 2) => Meaning::Float(if extra == 0 { 0.0 } else { -0.0 }),
            (0, 3) => Meaning::BoxedFloat(offset),
            (0, 4) => Meaning::Text(blob),
            (0, 5) => Meaning::BigInt(blob),
            (0, 6) => Meaning::List(offset),
            (0, 7) => Meaning::Map(offset),
            (0, 8) => Meaning::Link(offset),
            (0, 9) => Meaning::Removed,
            (0, 10) => Meaning::Atom(blob),
            (0, 11) => Meaning::Alias(blob),
            (0, 12) => Meaning::Buffer(offset),
            _ => Meaning::Invalid,
        }
    }
}

/// How a container holds its values, and what the word after its header means.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Form {
    /// A list whose values follow. The word is their number.
    ShortList = 1,
    /// A list whose values are in a sequence. The word is the sequence's offset.
    LongList = 2,
    /// A map whose values follow. The word is the offset of the shape that lists its keys.
    Record = 3,
    /// A map in a hash table. The word is the table's offset.
    Table = 4,
}

/// What a list or map stands for.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    Plain = 0,
    /// A list.
    Tuple = 1,
    /// A map whose values are null.
    Set = 2,
    FrozenSet = 3,
    /// A map of fields, after the key [`CLASS_KEY`] with the name of its class.
    Instance = 4,
}

pub const CLASS_KEY: &str = "$class";

/// The first word of a list or map. The node never moves, so links and views can name it.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Node {
    /// Tells this container from others that have had or will have its place.
    pub generation: u32,
    /// How many words in this object refer to it, or [`Node::PINNED`]. With none, it has been taken
    /// out of the document, and is kept for a process that still has a view of it.
    pub references: u16,
    pub form: Form,
    pub class: Class,
    /// `gc` is freeing it, so no view may use it any more.
    pub is_condemned: bool,
    /// How many values fit after the header.
    pub room: u8,
}

impl Node {
    /// No longer counted: other objects may link to it, so only a trace can free it.
    pub const PINNED: u16 = u16::MAX;
    /// Pinned too. `gc` found no need for the pin, and no link to it has been made since.
    pub const DOUBTED: u16 = u16::MAX - 1;
    pub const BODY: u64 = 8;
    pub const VALUES: u64 = 16;
    pub const MAX_ROOM: usize = 128;

    #[inline]
    pub fn bytes(&self) -> u64 {
        Self::VALUES + 8 * u64::from(self.room)
    }

    #[inline]
    pub fn is_list(&self) -> bool {
        matches!(self.form, Form::ShortList | Form::LongList)
    }

    #[inline]
    pub fn encode(&self) -> u64 {
        u64::from(self.generation)
            | u64::from(self.references) << 32
            | (self.form as u64) << 48
            | (self.class as u64) << 51
            | u64::from(self.is_condemned) << 55
            | u64::from(self.room) << 56
    }

    #[inline]
    pub fn decode(word: u64) -> Option<Self> {
        let form = match word >> 48 & 7 {
            1 => Form::ShortList,
            2 => Form::LongList,
            3 => Form::Record,
            4 => Form::Table,
            _ => return None,
        };
        let class = match (word >> 51 & 15, form) {
            (0, _) => Class::Plain,
            (1, Form::ShortList | Form::LongList) => Class::Tuple,
            (2, Form::Table) => Class::Set,
            (3, Form::Table) => Class::FrozenSet,
            (4, Form::Record | Form::Table) => Class::Instance,
            _ => return None,
        };
        let (references, is_condemned) = ((word >> 32) as u16, word >> 55 & 1 != 0);
        Some(Self {
            generation: word as u32,
            references,
            form,
            class,
            is_condemned,
            room: (word >> 56) as u8,
        })
    }
}

/// The root of a document object.
pub mod root {
    pub const VALUE: u64 = 0;
    /// The offset of a table from the hash of a shape's keys to its offset, or 0.
    pub const SHAPES: u64 = 8;
    pub const BYTES: u64 = 16;
}

/// The keys that records share, in order.
pub mod shape {
    pub const REFERENCES: u64 = 0;
    pub const COUNT: u64 = 8;
    /// Its key in the table of shapes: an integer word.
    pub const HASH: u64 = 16;
    pub const KEYS: u64 = 24;
    /// A map with a longer key than this is never a record.
    pub const MAX_KEY_BYTES: usize = 255;
}

/// A growable row of words. With a capacity past `FLAT_WORDS` its data is a directory of chunks,
/// so that growing never copies the words.
pub mod sequence {
    pub const DATA: u64 = 0;
    pub const LENGTH: u64 = 8;
    pub const CAPACITY: u64 = 16;
    pub const BYTES: u64 = 24;
    /// With its extent's header a chunk is as large as a slab, so the two pack with no gaps.
    pub const CHUNK_WORDS: u64 = 510;
    pub const FLAT_WORDS: u64 = 8 * CHUNK_WORDS;
}

/// A map that keeps insertion order: its entries in order, and an index over them.
pub mod table {
    /// A sequence of key and value words.
    pub const ENTRIES: u64 = 0;
    /// A sequence of slots, probed linearly: 0, or 32 bits of hash above an entry's number from 1.
    pub const INDEX: u64 = 24;
    /// How many entries have not been removed.
    pub const LENGTH: u64 = 48;
    /// Goes up whenever a key is added or removed, so that an iterator can tell.
    pub const CHANGES: u64 = 56;
    pub const BYTES: u64 = 64;
    /// Up to this many entries there is no index.
    pub const SCANNED_ENTRIES: u64 = 8;
}

/// A link to a value that is not simply a container of the same object.
pub mod link {
    /// A pointer to a container, or with offset 0 to a document.
    pub const POINTER: u64 = 0;
    /// The container's generation.
    pub const GENERATION: u64 = 8;
    /// A text word: a JSON Pointer from there to the value.
    pub const PATH: u64 = 16;
    pub const BYTES: u64 = 24;
}

/// An array whose bytes are a frozen object of their own, so that they can be mapped by themselves.
pub mod buffer {
    /// A pointer to that object's root.
    pub const POINTER: u64 = 0;
    /// A text word: its [description](crate::atom::Description).
    pub const DESCRIPTION: u64 = 8;
    pub const BYTES: u64 = 16;
}
