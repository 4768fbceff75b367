//! One change to the record. It is stored as a word for its kind, an ID, and the rest.

use crate::Memory;
use alloc::vec::Vec;
use bytemuck::{Pod, Zeroable};
use core::ops::Range;
use perdure_abi::{Description, Id, Kind, MAX_OBJECT_BYTES, PAGE_BYTES, Rights, Start};

/// `count` pages of an object from `page` on, which lie in the NVDIMM's from `frame` on.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Extent {
    pub page: u64,
    pub frame: u64,
    pub count: u64,
}

/// All but the first mean nothing for an object that does not exist.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Change {
    /// Makes the object, or changes it. It loses any pages past its length.
    Describe(Description),
    Place(Id, Extent),
    /// How a persistent thread resumes.
    Start(Id, Start),
    /// A context's rights on the object.
    Grant(Id, Id, Rights),
    Delete(Id),
}

pub(crate) const fn encoded_bytes<Rest>() -> u64 {
    (size_of::<u64>() + size_of::<Id>() + size_of::<Rest>()) as u64
}

pub(crate) const MOST_BYTES: u64 = encoded_bytes::<Description>();

fn take<T: Pod>(memory: &impl Memory, rest: &mut Range<u64>) -> Option<T> {
    let (mut value, at) = (T::zeroed(), rest.start);
    rest.start = Some(at + size_of::<T>() as u64).filter(|it| *it <= rest.end)?;
    memory.read(at, bytemuck::bytes_of_mut(&mut value));
    Some(value)
}

impl Change {
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        use bytemuck::bytes_of;
        let (kind, id, rest): (u64, _, [&[u8]; 2]) = match self {
            Self::Describe(description) => (1, &description.id, [bytes_of(description), &[]]),
            Self::Place(id, extent) => (2, id, [bytes_of(extent), &[]]),
            Self::Start(id, start) => (3, id, [bytes_of(start), &[]]),
            Self::Grant(id, context, rights) => (4, id, [bytes_of(context), bytes_of(rights)]),
            Self::Delete(id) => (5, id, [&[], &[]]),
        };
        out.clear();
        for part in [bytes_of(&kind), bytes_of(id), rest[0], rest[1]] {
            out.extend_from_slice(part);
        }
    }

    pub(crate) fn decode(memory: &impl Memory, rest: &mut Range<u64>) -> Option<Self> {
        let (kind, id) = (take::<u64>(memory, rest)?, take(memory, rest)?);
        Some(match kind {
            1 => Self::Describe(take(memory, rest)?),
            2 => Self::Place(id, take(memory, rest)?),
            3 => Self::Start(id, take(memory, rest)?),
            4 => Self::Grant(id, take(memory, rest)?, take(memory, rest)?),
            5 => Self::Delete(id),
            _ => return None,
        })
    }

    pub(crate) fn is_sound(&self, frames: &Range<u64>) -> bool {
        match *self {
            Self::Describe(it) => {
                it.length <= MAX_OBJECT_BYTES && Kind::from_number(it.kind).is_some()
            }
            Self::Place(_, Extent { page, frame, count }) => {
                frames.contains(&frame)
                    && (1..=frames.end - frame).contains(&count)
                    && page.saturating_add(count) <= MAX_OBJECT_BYTES / PAGE_BYTES
            }
            _ => true,
        }
    }
}
