//! Extents: taken from bins of free ones or from the heap's end, and merged with free neighbours
//! when they are returned. Two free extents are never adjacent, and the last is never free.

use super::Layout;
use crate::{Editor, Result, Scope};
use perdure_format::header::{BIN_MAP, BINS, HEAP_START, LAST_EXTENT, TOP};
use perdure_format::heap::*;

/// How many extents of one bin are tried, which bounds an allocation's time.
const TRIES_PER_BIN: usize = 8;

/// Where an extent may start.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub bytes: u64,
    /// Its offset plus `skew` is a multiple of this.
    pub align: u64,
    pub skew: u64,
    pub from: u64,
}

impl Placement {
    /// The first start in free space from `offset` on that leaves no gap, or room for an extent.
    fn start_in(self, offset: u64) -> u64 {
        let aligned = |at: u64| (at + self.skew).next_multiple_of(self.align) - self.skew;
        let start = aligned(offset.max(self.from));
        if start == offset { start } else { aligned(start.max(offset + MIN_EXTENT_BYTES)) }
    }
}

impl Scope<'_> {
    #[inline]
    pub(super) fn extent(self, offset: u64) -> Result<Extent> {
        let words = self.get::<[u64; 2]>(offset).ok();
        (words.and_then(|words| Extent::decode(offset, *words, self.seed())))
            .filter(|extent| extent.end() <= self.header(TOP))
            .ok_or_else(|| self.damaged(format_args!("its heap has no extent at offset {offset}")))
    }

    pub(super) fn top(self) -> Result<u64> {
        let top = self.header(TOP);
        let sound = (HEAP_START..=self.size()).contains(&top)
            && top.is_multiple_of(EXTENT_ALIGN)
            && self.header(LAST_EXTENT) <= top - HEAP_START;
        sound.then_some(top).ok_or_else(|| self.damaged("its header misplaces the end of its heap"))
    }

    pub(super) fn find_free(self, want: Placement) -> Result<Option<Extent>> {
        let mut bins = self.header(BIN_MAP) & u64::MAX << bin_of(want.bytes);
        while bins != 0 {
            let mut next = self.header(BINS + 8 * u64::from(bins.trailing_zeros()));
            for _ in 0..TRIES_PER_BIN {
                if next == 0 {
                    break;
                }
                let free = self.extent(next)?;
                if free.kind != ExtentKind::Free {
                    return Err(self.damaged(format_args!("offset {next} is both free and in use")));
                }
                if want.start_in(free.offset) + want.bytes <= free.end() {
                    return Ok(Some(free));
                }
                next = self.word(next + NEXT)?;
            }
            bins &= bins - 1;
        }
        Ok(None)
    }
}

impl Editor<'_> {
    pub(super) fn take_extent(&mut self, layout: Layout) -> Result<u64> {
        let bytes = (EXTENT_HEADER_BYTES + layout.bytes.max(1)).next_multiple_of(EXTENT_ALIGN);
        let align = layout.align.max(EXTENT_ALIGN);
        let placement = Placement { bytes, align, skew: EXTENT_HEADER_BYTES, from: 0 };
        let offset = self.place(placement, ExtentKind::Value, layout.of)?;
        let used = offset + EXTENT_HEADER_BYTES + layout.bytes;
        self.fill(used, self.scope().extent(offset)?.end() - used)?.fill(0);
        Ok(offset + EXTENT_HEADER_BYTES)
    }

    pub(super) fn place(
        &mut self,
        want: Placement,
        kind: ExtentKind,
        of: TypeIndex,
    ) -> Result<u64> {
        let (from, previous_bytes, to) = match self.scope().find_free(want)? {
            Some(free) => {
                self.unbin(free)?;
                // Its links lie where the caller will write without saving what was there.
                self.write(free.offset + NEXT, 16)?;
                (free.offset, free.previous_bytes, free.end())
            }
            None => {
                let top = self.scope().top()?;
                let end = want.start_in(top) + want.bytes;
                self.reserve(end)?;
                self.set_any(TOP, end)?;
                (top, self.scope().header(LAST_EXTENT), end)
            }
        };
        let offset = want.start_in(from);
        let mut taken = Extent { offset, bytes: want.bytes, previous_bytes, kind, type_index: of };
        if offset > from {
            taken.previous_bytes = offset - from;
            self.bin(from, offset - from, previous_bytes)?;
        }
        let spare = to - taken.end();
        if spare >= MIN_EXTENT_BYTES {
            self.bin(taken.end(), spare, taken.bytes)?;
            self.set_previous(to, spare)?;
        } else {
            taken.bytes += spare;
            self.set_previous(to, taken.bytes)?;
        }
        self.put(taken)?;
        Ok(offset)
    }

    pub(super) fn return_extent(&mut self, offset: u64) -> Result<()> {
        let (mut freed, top) = (self.scope().extent(offset)?, self.scope().top()?);
        // No header may outlive its extent, or a second free would find it.
        self.set(offset, &0u64)?;
        if freed.end() < top {
            let next = self.scope().extent(freed.end())?;
            if next.kind == ExtentKind::Free {
                self.unbin(next)?;
                freed.bytes += next.bytes;
            }
        }
        if freed.previous_bytes != 0 {
            let previous = self.scope().extent(offset - freed.previous_bytes)?;
            if previous.end() != offset {
                return Err(self
                    .scope()
                    .damaged(format_args!("extents overlap at offset {offset}")));
            }
            if previous.kind == ExtentKind::Free {
                self.unbin(previous)?;
                freed = Extent { bytes: previous.bytes + freed.bytes, ..previous };
            }
        }
        if freed.end() == top {
            self.set_any(TOP, freed.offset)?;
            return self.set_any(LAST_EXTENT, freed.previous_bytes);
        }
        self.bin(freed.offset, freed.bytes, freed.previous_bytes)?;
        self.set_previous(freed.end(), freed.bytes)
    }

    fn put(&mut self, extent: Extent) -> Result<()> {
        self.set(extent.offset, &extent.encode(self.scope().seed()))
    }

    /// Tells what starts at `offset`, an extent or the heap's end, the size of the one before it.
    fn set_previous(&mut self, offset: u64, previous_bytes: u64) -> Result<()> {
        if offset == self.scope().header(TOP) {
            return self.set_any(LAST_EXTENT, previous_bytes);
        }
        self.put(Extent { previous_bytes, ..self.scope().extent(offset)? })
    }

    fn bin(&mut self, offset: u64, bytes: u64, previous_bytes: u64) -> Result<()> {
        let (kind, type_index) = (ExtentKind::Free, TypeIndex::INTERNAL);
        self.put(Extent { offset, bytes, previous_bytes, kind, type_index })?;
        self.link(BINS + 8 * bin_of(bytes), offset)?;
        self.set_any(BIN_MAP, self.scope().header(BIN_MAP) | 1 << bin_of(bytes))
    }

    fn unbin(&mut self, free: Extent) -> Result<()> {
        let bin = bin_of(free.bytes);
        if self.unlink(BINS + 8 * bin, free.offset)? {
            self.set_any(BIN_MAP, self.scope().header(BIN_MAP) & !(1 << bin))?;
        }
        Ok(())
    }
}
