//! Atoms: the scalars that JSON lacks, and keys that are not strings. Each is a tag and then bytes.

use alloc::vec::Vec;

/// How deeply the tuples, sets and instances of one key may hold one another.
pub const MAX_NESTING: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Tag {
    Null = 0,
    False = 1,
    True = 2,
    Float = 3,
    // These are followed by UTF-8.
    Int = 4,
    Str = 5,
    Decimal = 6,
    Date = 7,
    Time = 8,
    DateTime = 9,
    Duration = 10,
    // These are followed by any bytes.
    Bytes = 11,
    /// A string with lone surrogates, each encoded as if it were a character.
    Surrogates = 12,
    // These are followed by parts, each behind a 4-byte length.
    Tuple = 13,
    FrozenSet = 14,
    /// Its class's name, and then each field's name and value.
    Instance = 15,
    /// Two parts that are no atoms: a [`Description`], and the array's bytes.
    Array = 16,
}

const TAGS: [Tag; 17] = {
    use Tag::*;
    [
        Null, False, True, Float, Int, Str, Decimal, Date, Time, DateTime, Duration, Bytes,
        Surrogates, Tuple, FrozenSet, Instance, Array,
    ]
};

pub enum Atom<'a> {
    Null,
    Bool(bool),
    Float(f64),
    Text(Tag, &'a str),
    Bytes(Tag, &'a [u8]),
    Parts(Tag, Vec<&'a [u8]>),
    Array(Description<'a>, &'a [u8]),
}

fn split_part<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
    rest.split_off(..length as usize)
}

impl<'a> Atom<'a> {
    /// Its parts are not looked into.
    pub fn decode(mut bytes: &'a [u8]) -> Option<Self> {
        let tag = *TAGS.get(usize::from(*bytes.split_off_first()?))?;
        Some(match tag {
            Tag::Null => bytes.is_empty().then_some(Self::Null)?,
            Tag::False | Tag::True => bytes.is_empty().then_some(Self::Bool(tag == Tag::True))?,
            Tag::Float => Self::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
            Tag::Bytes | Tag::Surrogates => Self::Bytes(tag, bytes),
            Tag::Tuple | Tag::FrozenSet | Tag::Instance => {
                let mut parts = Vec::new();
                while !bytes.is_empty() {
                    parts.push(split_part(&mut bytes)?);
                }
                (tag != Tag::Instance || parts.len() % 2 == 1).then_some(Self::Parts(tag, parts))?
            }
            Tag::Array => {
                let description =
                    Description::parse(str::from_utf8(split_part(&mut bytes)?).ok()?)?;
                Self::Array(description, split_part(&mut bytes).filter(|_| bytes.is_empty())?)
            }
            _ => Self::Text(tag, str::from_utf8(bytes).ok()?),
        })
    }

    pub fn is_sound(bytes: &[u8]) -> bool {
        fn within(bytes: &[u8], levels: usize) -> bool {
            match Atom::decode(bytes) {
                Some(Atom::Parts(_, parts)) => {
                    levels != 0 && parts.iter().all(|it| within(it, levels - 1))
                }
                other => other.is_some(),
            }
        }
        within(bytes, MAX_NESTING)
    }
}

/// What an array holds, written `kind;shape;element`, as in `numpy;2,3;<f8`.
#[derive(Clone, Copy)]
pub struct Description<'a> {
    pub text: &'a str,
    /// Lengths in decimal, with commas between.
    pub shape: &'a str,
    /// For `numpy` a type string or a JSON list of fields, and for `buffer` a format of `struct`.
    pub element: &'a str,
}

impl<'a> Description<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (kind, rest) = text.split_once(';')?;
        let (shape, element) = rest.split_once(';')?;
        let is_length =
            |digits: &str| digits.parse::<u64>().is_ok_and(|it| alloc::format!("{it}") == digits);
        let is_sound = matches!(kind, "numpy" | "buffer")
            && (shape.is_empty() || shape.split(',').all(is_length));
        is_sound.then_some(Self { text, shape, element })
    }
}

/// What a key is compared and hashed as. Keys that are equal in Python have one identity.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Identity<'a> {
    /// A short string or an integer, as the word of a value.
    Word(u64),
    /// A longer string.
    Text(&'a [u8]),
    Atom(&'a [u8]),
}

/// A key as a blob: which kind of identity it has, that as a part, and then the atom that it is read
/// as, unless that is the identity.
pub struct Alias<'a> {
    pub identity: Identity<'a>,
    pub spelling: &'a [u8],
}

impl<'a> Alias<'a> {
    pub fn decode(mut bytes: &'a [u8]) -> Option<Self> {
        let (kind, part) = (*bytes.split_off_first()?, split_part(&mut bytes)?);
        let identity = match kind {
            0 => Identity::Atom(part),
            1 => Identity::Word(u64::from_le_bytes(part.try_into().ok()?)),
            2 => Identity::Text(part),
            _ => return None,
        };
        Some(Self { identity, spelling: if bytes.is_empty() && kind == 0 { part } else { bytes } })
    }

    /// `None` if the identity has 4 GiB or more.
    pub fn encode(&self) -> Option<Vec<u8>> {
        let (kind, part) = match self.identity {
            Identity::Atom(atom) => (0, atom),
            Identity::Word(word) => (1, &word.to_le_bytes()[..]),
            Identity::Text(text) => (2, text),
        };
        let spelling =
            if self.identity == Identity::Atom(self.spelling) { &[] } else { self.spelling };
        Some([&[kind][..], &u32::try_from(part.len()).ok()?.to_le_bytes(), part, spelling].concat())
    }
}
