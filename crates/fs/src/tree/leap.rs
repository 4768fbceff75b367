//! The plain directories at the start of a path, passed without copying a line.
//!
//! Copies are most of what [`walk`](Tx::walk) costs. This reads single fields in place, and stops at
//! anything out of the ordinary, which the walk then meets for itself.

use super::{rights::SEARCH, table::digit};
use crate::raw::Tx;
use crate::records::{BRANCH, INODE_TAG, Inode, NAME_START_BYTES, Name};
use crate::{Caller, Place, mode};
use core::mem::offset_of;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The bytes from `offset` to the end of their word, in the low bits.
#[inline(always)]
fn field(line: &[AtomicU64; 8], offset: usize) -> u64 {
    line[offset / 8 % 8].load(Relaxed) >> (offset % 8 * 8)
}

impl Tx<'_> {
    /// Gives the line of the directory that it got to, and how much of the path that took.
    #[inline]
    pub(super) fn leap(&mut self, caller: &Caller<'_>, place: Place<'_>) -> Option<(u32, usize)> {
        let (mut line, mut generation) = (place.start.0 as u32, (place.start.0 >> 32) as u32);
        let mut at = 0;
        while let Some(length) = place.path[at..].iter().position(|byte| *byte == b'/')
            && place.path.get(at + length + 1).is_some_and(|next| *next != b'/')
            && let Some(next) =
                self.subdirectory(caller, line, generation, &place.path[at..][..length])
        {
            ((line, generation), at) = (next, at + length + 1);
        }
        (at != 0).then_some((line, at))
    }

    #[inline(always)]
    fn subdirectory(
        &mut self,
        caller: &Caller<'_>,
        line: u32,
        generation: u32,
        wanted: &[u8],
    ) -> Option<(u32, u32)> {
        let inode = self.start_read(line)?;
        let number = |offset| field(inode, offset) as u32;
        let bits = number(offset_of!(Inode, mode)) & 0xffff;
        let is_plain = number(offset_of!(Inode, tag)) as u8 == INODE_TAG
            && number(offset_of!(Inode, generation)) == generation
            && bits & mode::KIND == mode::DIRECTORY
            && line % 64 > 2
            && (1..=NAME_START_BYTES).contains(&wanted.len());
        let owner = (number(offset_of!(Inode, uid)), number(offset_of!(Inode, gid)));
        if !is_plain || caller.may_by(bits, owner, SEARCH).is_err() {
            return None;
        }
        let (hash, mut table, mut depth) =
            (self.hash(wanted), number(offset_of!(Inode, content)), 0);
        while table & BRANCH != 0 {
            table = field(self.start_read(table & !BRANCH)?, digit(hash, depth).ok()? * 4) as u32;
            depth += 1;
        }
        let mut slots = self.start_read(Some(table).filter(|it| *it != 0)?)?.iter();
        let slot =
            slots.find_map(|it| Some(it.load(Relaxed)).filter(|it| (it >> 32) as u32 == hash))?;
        let name = self.start_read(Some(slot as u32).filter(|it| *it != 0)?)?;
        let byte = |offset| field(name, offset) as u8;
        let is_it = usize::from(byte(offset_of!(Name, length))) == wanted.len()
            && u32::from(byte(offset_of!(Name, kind))) << 12 == mode::DIRECTORY
            && (offset_of!(Name, start)..).zip(wanted).all(|(at, wanted)| byte(at) == *wanted);
        let number = |offset| field(name, offset) as u32;
        is_it.then(|| (number(offset_of!(Name, target)), number(offset_of!(Name, detail))))
    }
}
