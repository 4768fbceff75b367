//! Names in tables, and texts: chains of lines that hold bytes.

use crate::raw::{Area, Tx};
use crate::records::{NAME_START_BYTES, Name, Slot, TEXT_BYTES, Text};
use crate::{Errno, MAX_ATTRIBUTE_BYTES, Result};
use alloc::vec::Vec;
use bytemuck::Zeroable;
use perdure_format::checksum;

/// A name, and its place in its table.
#[derive(Clone, Copy)]
pub(crate) struct Named {
    pub slot: Slot,
    pub name: Name,
}

impl Name {
    pub fn rest_bytes(&self) -> usize {
        usize::from(self.length).saturating_sub(NAME_START_BYTES)
    }
}

impl Tx<'_> {
    /// Names that were chosen to collide slow nothing down: the ninth is refused.
    #[inline(always)]
    pub fn hash(&self, name: &[u8]) -> u32 {
        (checksum::of(name, self.seed()) >> 32) as u32
    }

    #[inline(always)]
    pub fn find_name(&mut self, table: u32, wanted: &[u8]) -> Result<Option<Named>> {
        let hash = self.hash(wanted);
        let (start, rest) = wanted.split_at(wanted.len().min(NAME_START_BYTES));
        for &slot in &self.bucket(table, hash)? {
            if slot.hash == hash && slot.line != 0 {
                let name: Name = self.get(slot.line)?;
                if usize::from(name.length) == wanted.len()
                    && name.start[..start.len()] == *start
                    && (rest.is_empty() || self.text_is(name.rest, rest)?)
                {
                    return Ok(Some(Named { slot, name }));
                }
            }
        }
        Ok(None)
    }

    /// `meaning` gives all but the name's text. Gives the table's new root, and the name's line.
    pub fn add_name(&mut self, table: u32, text: &[u8], meaning: Name) -> Result<(u32, u32)> {
        let (start, rest) = text.split_at(text.len().min(NAME_START_BYTES));
        let line = self.allocate(Area::Lines)?;
        let mut name = Name { rest: self.write_text(rest)?, length: text.len() as u8, ..meaning };
        name.start = [0; NAME_START_BYTES];
        name.start[..start.len()].copy_from_slice(start);
        self.put(line, name)?;
        Ok((self.insert(table, Slot { line, hash: self.hash(text) }, false)?, line))
    }

    /// Gives the table's new root.
    pub fn remove_name(&mut self, table: u32, named: &Named) -> Result<u32> {
        self.free_text(named.name.rest, named.name.rest_bytes())?;
        self.free(Area::Lines, named.slot.line)?;
        self.remove(table, named.slot)
    }

    pub fn spell(&mut self, name: &Name, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(&name.start[..usize::from(name.length).min(NAME_START_BYTES)]);
        self.read_text(name.rest, name.rest_bytes(), out)
    }

    pub fn write_text(&mut self, bytes: &[u8]) -> Result<u32> {
        bytes.chunks(TEXT_BYTES).rev().try_fold(0, |next, piece| {
            let (line, mut text) = (self.allocate(Area::Lines)?, Text { next, ..Text::zeroed() });
            text.bytes[..piece.len()].copy_from_slice(piece);
            self.put(line, text).map(|()| line)
        })
    }

    /// Offers each line of a text, with the bytes that it holds.
    pub fn visit_text(
        &mut self,
        mut line: u32,
        length: usize,
        mut visit: impl FnMut(&mut Self, u32, &[u8]) -> Result<()>,
    ) -> Result<()> {
        for done in (0..length).step_by(TEXT_BYTES) {
            if line == 0 || length > MAX_ATTRIBUTE_BYTES {
                return Err(Errno::IO);
            }
            let text: Text = self.get(line)?;
            visit(self, line, &text.bytes[..(length - done).min(TEXT_BYTES)])?;
            line = text.next;
        }
        if line == 0 { Ok(()) } else { Err(Errno::IO) }
    }

    pub fn read_text(&mut self, line: u32, length: usize, out: &mut Vec<u8>) -> Result<()> {
        self.visit_text(line, length, |_, _, bytes| {
            out.extend_from_slice(bytes);
            Ok(())
        })
    }

    fn text_is(&mut self, line: u32, wanted: &[u8]) -> Result<bool> {
        let (mut pieces, mut is_same) = (wanted.chunks(TEXT_BYTES), true);
        self.visit_text(line, wanted.len(), |_, _, bytes| {
            is_same &= pieces.next() == Some(bytes);
            Ok(())
        })?;
        Ok(is_same)
    }

    pub fn free_text(&mut self, line: u32, length: usize) -> Result<()> {
        self.visit_text(line, length, |tx, line, _| tx.free(Area::Lines, line))
    }
}
