//! The keys of one node, and the search among them.

use super::node::{FAN_OUT, RawNode};
use crate::Result;
use crate::typed::key::KeyForm;
use core::cmp::Ordering;
use perdure_engine::Scope;

/// The longest key of a B-tree. A node's keys then end within 32 bits.
pub const MAX_KEY_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
pub(super) struct Keys<'t> {
    pub bytes: &'t [u8],
    pub ends: &'t [u32],
    width: usize,
}

/// Bytes whose order is that of the key. A number is turned round in `room`.
#[inline(always)]
fn ordered<'a>(form: KeyForm, key: &'a [u8], room: &'a mut [u8; 16]) -> &'a [u8] {
    let sign = match form {
        KeyForm::Unsigned(_) => 0,
        KeyForm::Signed(_) => 0x80,
        _ => return key,
    };
    room.iter_mut().zip(key.iter().rev()).for_each(|(out, byte)| *out = *byte);
    room[0] ^= sign;
    &room[..key.len().min(16)]
}

/// The four bytes after the first `shared`, padded with zeros. A lower head means a lower key.
#[inline(always)]
pub(super) fn head(form: KeyForm, key: &[u8], shared: u32) -> u32 {
    let room = &mut [0; 16];
    let rest = ordered(form, key, room).get(shared as usize..).unwrap_or_default();
    match rest.first_chunk() {
        Some(four) => u32::from_be_bytes(*four),
        None => (0..4).fold(0, |head, at| head << 8 | u32::from(*rest.get(at).unwrap_or(&0))),
    }
}

/// How many bytes two keys start with in common.
pub(super) fn common(form: KeyForm, one: &[u8], other: &[u8]) -> u32 {
    let (room, other_room) = (&mut [0; 16], &mut [0; 16]);
    let pairs = ordered(form, one, room).iter().zip(ordered(form, other, other_room));
    pairs.take_while(|(one, other)| one == other).count() as u32
}

impl<'t> Keys<'t> {
    /// `None` if the node's counts disagree.
    #[inline(always)]
    pub fn read(scope: Scope<'t>, raw: &RawNode) -> Result<Option<Self>> {
        let (count, width) = (u64::from(raw.count), u64::from(raw.width));
        let is_whole = match raw.ends.length {
            0 => raw.keys.length == count * width,
            ends => ends == count,
        };
        let bytes = scope.bytes(raw.keys.items, raw.keys.length)?;
        let ends = scope.slice(raw.ends.items, raw.ends.length)?;
        let keys = Self { bytes, ends, width: width as usize };
        Ok((is_whole && count <= FAN_OUT as u64).then_some(keys))
    }

    /// Where key `index` starts, or with the count where the last ends.
    #[inline(always)]
    pub fn start(&self, index: usize) -> usize {
        self.ends.get(index.wrapping_sub(1)).map_or(index * self.width, |end| *end as usize)
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<&'t [u8]> {
        self.bytes.get(self.start(index)..self.start(index + 1))
    }

    /// Like `binary_search`, or `None` if the node is damaged. `expect` is told the likely answer
    /// before any key is read.
    #[inline(always)]
    pub fn search(
        &self,
        raw: &RawNode,
        form: KeyForm,
        key: &[u8],
        expect: impl FnOnce(usize),
    ) -> Option<Result<usize, usize>> {
        let (wanted, heads) = (head(form, key, raw.shared), raw.heads.get(..raw.count as usize)?);
        // With no branch, the lines of heads are fetched together. Spare heads are zero.
        let lower: u32 = raw.heads.iter().map(|head| u32::from(*head < wanted)).sum();
        let mut low = (lower as usize).saturating_sub(FAN_OUT - heads.len());
        expect(low);
        let mut high = low + heads.get(low..)?.iter().take_while(|head| **head == wanted).count();
        while low < high {
            let middle = (low + high) / 2;
            match form.compare(self.get(middle)?, key) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Some(Ok(middle)),
                Ordering::Greater => high = middle,
            }
        }
        if raw.shared == 0 {
            return Some(Err(low));
        }
        // So far the key was taken to have the node's prefix.
        let (room, other_room, shared) = (&mut [0; 16], &mut [0; 16], raw.shared as usize);
        let prefix = ordered(form, self.get(0)?, other_room).get(..shared)?;
        let key = ordered(form, key, room);
        Some(Err(match key[..shared.min(key.len())].cmp(prefix) {
            Ordering::Less => 0,
            Ordering::Equal => low,
            Ordering::Greater => heads.len(),
        }))
    }
}
