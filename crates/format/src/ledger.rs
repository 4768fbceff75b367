//! What a daemon writes down about its clients, in files that none of them can reach.
//!
//! Each file is records of one size, end to end. One that fails its checksum is skipped.

use crate::{ObjectId, checksum, id_at, word_at};

pub const RECORD_BYTES: usize = 56;

/// A user, and the [key](context_key) of the context that it asked for, or 0.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Principal {
    pub user: u32,
    pub context: u64,
}

/// What stands for a context's name.
pub fn context_key(name: &str) -> u64 {
    checksum::of(name.as_bytes(), 0) | 1
}

/// That a directory has a name for an object.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Naming {
    pub directory: ObjectId,
    pub object: ObjectId,
    pub is_directory: bool,
}

/// Where an object that is tied to another gets its rights.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Belonging {
    pub owner: ObjectId,
    pub is_apart: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Fact {
    Named(Naming),
    Unnamed(Naming),
    /// A client may write the object from here on, so its bytes no longer say whose it is or what
    /// it names.
    Guarded {
        object: ObjectId,
        belonging: Option<Belonging>,
        maker: Option<Principal>,
    },
    /// A descriptor was handed out.
    Lent {
        object: ObjectId,
        to: Principal,
        is_writable: bool,
    },
    /// What follows holds for this boot of the machine only.
    Boot(u128),
}

impl Fact {
    pub fn encode(self) -> [u8; RECORD_BYTES] {
        let (none, nobody) = (ObjectId::from_bits(0), Principal { user: 0, context: 0 });
        let (kind, flags, who, first, second) = match self {
            Self::Named(it) => (1, it.is_directory.into(), nobody, it.object, it.directory),
            Self::Unnamed(it) => (2, it.is_directory.into(), nobody, it.object, it.directory),
            Self::Guarded { object, belonging, maker } => {
                let flags = belonging.map_or(0, |it| 1 | u8::from(it.is_apart) << 1)
                    | u8::from(maker.is_some()) << 2;
                (3, flags, maker.unwrap_or(nobody), object, belonging.map_or(none, |it| it.owner))
            }
            Self::Lent { object, to, is_writable } => (4, is_writable.into(), to, object, none),
            Self::Boot(boot) => (5, 0, nobody, ObjectId::from_bits(boot), none),
        };
        let mut record = [0; RECORD_BYTES];
        record[..2].copy_from_slice(&[kind, flags]);
        record[4..8].copy_from_slice(&who.user.to_le_bytes());
        record[8..16].copy_from_slice(&who.context.to_le_bytes());
        record[16..32].copy_from_slice(&first.to_bytes());
        record[32..48].copy_from_slice(&second.to_bytes());
        let sum = checksum::of(&record[..48], 0);
        record[48..].copy_from_slice(&sum.to_le_bytes());
        record
    }

    pub fn decode(record: &[u8; RECORD_BYTES]) -> Option<Self> {
        word_at(record, 48).filter(|sum| *sum == checksum::of(&record[..48], 0))?;
        let flag = |bit: u8| record[1] >> bit & 1 != 0;
        let who =
            Principal { user: (word_at(record, 0)? >> 32) as u32, context: word_at(record, 8)? };
        let (object, second) = (id_at(record, 16)?, id_at(record, 32)?);
        let naming = Naming { directory: second, object, is_directory: flag(0) };
        Some(match record[0] {
            1 => Self::Named(naming),
            2 => Self::Unnamed(naming),
            3 => Self::Guarded {
                object,
                belonging: flag(0).then_some(Belonging { owner: second, is_apart: flag(1) }),
                maker: flag(2).then_some(who),
            },
            4 => Self::Lent { object, to: who, is_writable: flag(0) },
            5 => Self::Boot(object.bits()),
            _ => return None,
        })
    }
}
