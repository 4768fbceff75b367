//! Block maps: a tree with sixteen children to a node, as high as the file's last block needs. At
//! height 0 the inode holds the one block itself.

use crate::raw::{Area, Tx};
use crate::records::{Children, File, MAX_HEIGHT, UNWRITTEN};
use crate::{BLOCK_BYTES, Errno, Result};
use core::ops::Range;

/// How many blocks a tree of this height maps.
#[inline]
pub(crate) fn span(height: u32) -> u64 {
    1 << (4 * height)
}

#[inline]
fn digit(index: u64, height: u32) -> usize {
    (index >> (4 * (height - 1))) as usize & 15
}

#[inline]
pub(crate) fn is_written(entry: u32) -> bool {
    entry != 0 && entry & UNWRITTEN == 0
}

/// Splits a range of bytes at the edges of blocks: each block's index, and the range within it.
#[inline]
pub(crate) fn pieces(bytes: Range<u64>) -> impl Iterator<Item = (u64, Range<usize>)> {
    let end = if bytes.is_empty() { 0 } else { bytes.end.div_ceil(BLOCK_BYTES) };
    (bytes.start / BLOCK_BYTES..end).map(move |index| {
        let start = index * BLOCK_BYTES;
        let [from, to] = [bytes.start.max(start), bytes.end.min(start + BLOCK_BYTES)];
        (index, (from - start) as usize..(to - start) as usize)
    })
}

/// Looks blocks up in rising order, and keeps the last leaf.
#[derive(Default)]
pub(crate) struct Finder(Option<(u64, Children)>);

impl Finder {
    #[inline]
    pub fn entry(&mut self, tx: &mut Tx<'_>, file: &File, index: u64) -> Result<u32> {
        match file.height() {
            height if index >= span(height) => return Ok(0),
            0 => return Ok(file.content),
            _ => {}
        }
        if let Some((first, leaf)) = &self.0
            && *first == index / 16
        {
            return Ok(leaf[digit(index, 1)]);
        }
        let (mut line, mut leaf) = (file.content, [0; 16]);
        for height in (1..=file.height()).rev() {
            leaf = if line == 0 { [0; 16] } else { tx.get::<Children>(line)? };
            line = leaf[digit(index, height)];
        }
        self.0 = Some((index / 16, leaf));
        Ok(line)
    }
}

impl Tx<'_> {
    pub fn entry(&mut self, file: &File, index: u64) -> Result<u32> {
        Finder::default().entry(self, file, index)
    }

    /// Gives a hole a block, which holds anything.
    pub fn add_block(&mut self, file: &mut File, index: u64, flags: u32) -> Result<u32> {
        let block = self.allocate(Area::Blocks)?;
        file.blocks = file.blocks.wrapping_add(1);
        self.set_entry(file, index, block | flags).map(|()| block)
    }

    pub fn set_entry(&mut self, file: &mut File, index: u64, entry: u32) -> Result<()> {
        while index >= span(file.height()) {
            if file.height() == MAX_HEIGHT {
                return Err(Errno::FBIG);
            }
            if file.content != 0 {
                file.content = self.new_node(file.content)?;
            }
            file.shape += 1;
        }
        if file.height() == 0 {
            file.content = entry;
            return Ok(());
        }
        if file.content == 0 {
            file.content = self.new_node(0)?;
        }
        let mut line = file.content;
        for height in (2..=file.height()).rev() {
            let mut child = self.get::<Children>(line)?[digit(index, height)];
            if child == 0 {
                child = self.new_node(0)?;
                self.edit::<Children>(line)?[digit(index, height)] = child;
            }
            line = child;
        }
        self.edit::<Children>(line)?[digit(index, 1)] = entry;
        Ok(())
    }

    fn new_node(&mut self, first_child: u32) -> Result<u32> {
        let (line, mut children) = (self.allocate(Area::Lines)?, [0; 16]);
        children[0] = first_child;
        self.put::<Children>(line, children).map(|()| line)
    }

    /// Offers the index and entry of each block in `range`, for as long as `visit` says so and the
    /// transaction has room. Gives the index at which to go on.
    pub fn visit_blocks(
        &mut self,
        file: &File,
        range: Range<u64>,
        visit: &mut dyn FnMut(&mut Self, u64, u32) -> Result<bool>,
    ) -> Result<u64> {
        let stop = self.visit_under(file.content, file.height(), 0, &range, visit)?;
        Ok(stop.unwrap_or(range.end))
    }

    fn visit_under(
        &mut self,
        pointer: u32,
        height: u32,
        first: u64,
        range: &Range<u64>,
        visit: &mut dyn FnMut(&mut Self, u64, u32) -> Result<bool>,
    ) -> Result<Option<u64>> {
        if pointer == 0 || first >= range.end || first + span(height) <= range.start {
            return Ok(None);
        }
        if height == 0 {
            let goes_on = visit(self, first, pointer)? && self.has_room();
            return Ok((!goes_on).then_some(first + 1));
        }
        let firsts = (0..16).map(|at| first + at * span(height - 1));
        for (child, first) in self.get::<Children>(pointer)?.into_iter().zip(firsts) {
            if let Some(stop) = self.visit_under(child, height - 1, first, range, visit)? {
                return Ok(Some(stop));
            }
        }
        Ok(None)
    }

    /// Frees the blocks in `range` while the transaction has room. Says whether that was all.
    pub fn free_blocks(&mut self, file: &mut File, range: Range<u64>) -> Result<bool> {
        let mut freeing = Freeing { range, count: 0, is_whole: true };
        file.content = self.free_under(file.content, file.height(), 0, &mut freeing)?;
        file.blocks = file.blocks.wrapping_sub(freeing.count);
        if file.content == 0 {
            file.shape &= !15;
        }
        Ok(freeing.is_whole)
    }

    fn free_under(
        &mut self,
        pointer: u32,
        height: u32,
        first: u64,
        it: &mut Freeing,
    ) -> Result<u32> {
        if pointer == 0 || first >= it.range.end || first + span(height) <= it.range.start {
            return Ok(pointer);
        }
        if !self.has_room() {
            it.is_whole = false;
            return Ok(pointer);
        }
        if height == 0 {
            it.count += 1;
            return self.free(Area::Blocks, pointer & !UNWRITTEN).map(|()| 0);
        }
        let old: Children = self.get(pointer)?;
        let mut new = old;
        for (at, child) in (0..).zip(&mut new) {
            *child = self.free_under(*child, height - 1, first + at * span(height - 1), it)?;
        }
        if new == [0; 16] {
            return self.free(Area::Lines, pointer).map(|()| 0);
        }
        if new != old {
            self.put(pointer, new)?;
        }
        Ok(pointer)
    }
}

struct Freeing {
    range: Range<u64>,
    count: u32,
    is_whole: bool,
}
