//! An object's bytes.
//!
//! A change to a persistent one is recorded before anybody can see it, and a page is let go only
//! once no record, page table or TLB has it.

use super::page::{Owned, Page};
use super::{Object, durable, living, table};
use crate::memory::{Account, Charge};
use crate::sync::Guard;
use crate::{Result, arch, space};
use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use core::ops::Range;
use perdure_abi::{Description, Id, Kind, Label, MAX_OBJECT_BYTES, PAGE_BYTES, Refusal, Traits};
use perdure_record::{Change, Extent};

/// About what it takes of the heap to list a page, to make one, and to record a run of them.
const ENTRY_BYTES: u64 = 40;
const PAGE_HEAP_BYTES: u64 = 160;
const EXTENT_BYTES: u64 = 512;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    /// A thread that has not started, or anything that never runs.
    Still,
    Running,
    /// It is to be deleted once it has stopped.
    Doomed,
    Ended,
    Deleted,
}

pub(super) struct Contents {
    length: u64,
    pub pages: BTreeMap<u64, Owned>,
    label: Label,
    life: Life,
    is_recorded: bool,
    /// Whether a hole of it may be mapped, as the page of zeros.
    has_lent_zeros: bool,
    /// Of a copy: for what it shares.
    charges: Vec<Charge>,
}

/// An object, locked.
pub struct Open<'o> {
    pub object: &'o Object,
    pub(super) contents: Guard<'o, Contents>,
}

impl Contents {
    pub fn new(wanted: &Description) -> Self {
        Self {
            length: wanted.length,
            pages: BTreeMap::new(),
            label: wanted.label,
            life: Life::Still,
            is_recorded: wanted.traits == Traits::PERSISTENT,
            has_lent_zeros: false,
            charges: Vec::new(),
        }
    }
}

impl Object {
    pub fn lock(&self) -> Open<'_> {
        Open { object: self, contents: self.contents.lock() }
    }
}

/// The pages under these bytes.
fn pages_of(offset: u64, length: u64) -> Result<Range<u64>> {
    let end = offset.checked_add(length).filter(|end| *end <= MAX_OBJECT_BYTES);
    let end = end.ok_or(Refusal::TooLarge)?.div_ceil(PAGE_BYTES);
    Ok(if length == 0 { end..end } else { offset / PAGE_BYTES..end })
}

/// For each page under these bytes: its index, the offset in it, and which of the bytes lie there.
pub fn pieces(offset: u64, length: usize) -> impl Iterator<Item = (u64, usize, Range<usize>)> {
    let mut done = 0;
    core::iter::from_fn(move || {
        let (start, at) = (done, offset.wrapping_add(done as u64));
        done = length.min(done + (PAGE_BYTES - at % PAGE_BYTES) as usize);
        (start < length).then_some((at / PAGE_BYTES, (at % PAGE_BYTES) as usize, start..done))
    })
}

impl Open<'_> {
    pub fn life(&self) -> Life {
        self.contents.life
    }

    pub fn set_life(&mut self, life: Life) {
        self.contents.life = life;
    }

    pub fn length(&self) -> u64 {
        self.contents.length
    }

    pub fn describe(&self) -> Description {
        Description {
            id: self.object.id,
            owner: self.object.owner.as_ref().map_or(Id::NONE, |owner| owner.id),
            tie: self.object.tie().map_or(Id::NONE, |tie| tie.id),
            kind: self.object.kind as u64,
            traits: self.object.traits,
            length: self.contents.length,
            pages: self.contents.pages.len() as u64,
            label: self.contents.label,
        }
    }

    pub fn record(&self, changes: impl FnOnce() -> Vec<Change>) -> Result<()> {
        if self.contents.is_recorded { durable::commit(&changes()) } else { Ok(()) }
    }

    /// From here on it does not outlast a crash, and nor does what depends on it.
    pub(super) fn strike_from_record(&mut self) {
        self.record(|| [Change::Delete(self.object.id)].into()).expect("a deletion always fits");
        self.contents.is_recorded = false;
    }

    /// For one who may only read a hole, and must not take space by that.
    pub fn lend_zeros(&mut self) -> Arc<Page> {
        self.contents.has_lent_zeros = true;
        Page::zeros()
    }

    pub fn relabel(&mut self, label: Label) -> Result<()> {
        self.record(|| [Change::Describe(Description { label, ..self.describe() })].into())?;
        self.contents.label = label;
        Ok(())
    }

    pub fn pages(&self, range: Range<u64>) -> impl Iterator<Item = (u64, &Arc<Page>)> {
        self.contents.pages.range(range).map(|(index, page)| (*index, &**page))
    }

    pub fn read(&self, offset: u64, out: &mut [u8]) -> usize {
        let length = self.length().saturating_sub(offset).min(out.len() as u64) as usize;
        for (index, at, part) in pieces(offset, length) {
            match self.contents.pages.get(&index) {
                Some(page) => page.local().read(at, &mut out[part]),
                None => out[part].fill(0),
            }
        }
        length
    }

    /// It makes the object longer if need be. A persistent one's bytes are durable afterwards.
    pub fn write(&mut self, offset: u64, bytes: &[u8], account: &Arc<Account>) -> Result<()> {
        let pages = pages_of(offset, bytes.len() as u64)?;
        if pages.is_empty() {
            return Ok(());
        }
        self.provide(pages.clone(), true, offset + bytes.len() as u64, account)?;
        if self.object.traits.has(Traits::REPLICATED) {
            let pages = self.pages(pages).map(|(_, page)| page.clone()).collect();
            table::write_everywhere(self.object.id, pages, offset, bytes.into());
            return Ok(());
        }
        for (index, at, part) in pieces(offset, bytes.len()) {
            self.store(index, at, &bytes[part]);
        }
        arch::fence();
        Ok(())
    }

    fn store(&self, index: u64, at: usize, bytes: &[u8]) {
        for frame in self.contents.pages[&index].frames() {
            frame.write(at, bytes);
            if self.object.is_persistent() {
                frame.flush(at, bytes.len());
            }
        }
    }

    pub fn fill(&mut self, offset: u64, length: u64, account: &Arc<Account>) -> Result<()> {
        self.provide(pages_of(offset, length)?, false, offset + length, account)
    }

    /// Gives it these pages, as its own if it is to write them, and at least this length. Or neither.
    pub fn provide(
        &mut self,
        pages: Range<u64>,
        to_write: bool,
        least_length: u64,
        account: &Arc<Account>,
    ) -> Result<()> {
        let length = self.length().max(least_length);
        if length > self.length() {
            self.clear_past_end(account)?;
        }
        let mut new = Vec::new();
        for index in pages {
            let old = self.contents.pages.get(&index);
            if old.is_none_or(|old| to_write && old.is_shared()) {
                new.push((index, self.new_page(old.map(|it| &***it), account)?));
            }
        }
        self.install(new, length)
    }

    fn new_page(&self, like: Option<&Page>, account: &Arc<Account>) -> Result<Owned> {
        account.admit_heap(PAGE_HEAP_BYTES)?;
        let page = Owned::new(self.object.traits, account)?;
        like.inspect(|like| page.frames().for_each(|frame| frame.copy_from(like.local())));
        Ok(page)
    }

    fn install(&mut self, new: Vec<(u64, Owned)>, length: u64) -> Result<()> {
        if new.is_empty() && length == self.length() {
            return Ok(());
        }
        self.record(|| self.placing(new.iter().map(|(index, page)| (*index, page)), length))?;
        self.contents.length = length;
        let range = new.first().zip(new.last()).map_or(0..0, |(first, last)| first.0..last.0 + 1);
        let pages = &mut self.contents.pages;
        let old =
            Vec::from_iter(new.into_iter().filter_map(|(index, page)| pages.insert(index, page)));
        // They stay shared until nobody can see them here, or their other owner would write in place.
        if !old.is_empty() || self.contents.has_lent_zeros {
            self.unmap(range, None);
        }
        Ok(())
    }

    /// The changes that record the object with these pages and this length.
    pub(super) fn placing<'p>(
        &self,
        pages: impl Iterator<Item = (u64, &'p Owned)>,
        length: u64,
    ) -> Vec<Change> {
        let mut changes = Vec::from([Change::Describe(Description { length, ..self.describe() })]);
        for (page, frame) in pages.map(|(index, page)| (index, page.local().number())) {
            match changes.last_mut() {
                Some(Change::Place(_, it))
                    if (it.page + it.count, it.frame + it.count) == (page, frame) =>
                {
                    it.count += 1
                }
                _ => changes.push(Change::Place(self.object.id, Extent { page, frame, count: 1 })),
            }
        }
        changes
    }

    /// What an object grows by must be zeros, also in what was its last page.
    fn clear_past_end(&mut self, account: &Arc<Account>) -> Result<()> {
        let (index, at) = (self.length() / PAGE_BYTES, (self.length() % PAGE_BYTES) as usize);
        if self.contents.pages.contains_key(&index) {
            self.provide(index..index + 1, true, 0, account)?;
            self.store(index, at, &[0; PAGE_BYTES as usize][at..]);
        }
        Ok(())
    }

    pub fn resize(&mut self, length: u64, account: &Arc<Account>) -> Result<()> {
        let (kept, had) = (pages_of(0, length)?.end, self.length().div_ceil(PAGE_BYTES));
        if length >= self.length() {
            return self.provide(0..0, false, length, account);
        }
        self.record(|| self.placing([].into_iter(), length))?;
        self.contents.length = length;
        self.drop_pages(kept..had);
        // A mapping would show what is left of the last page. Growing clears it in any case.
        let _ = self.clear_past_end(account);
        Ok(())
    }

    /// Makes holes of whole pages.
    pub fn discard(&mut self, offset: u64, length: u64) -> Result<()> {
        let is_whole = (offset | length).is_multiple_of(PAGE_BYTES);
        if self.object.is_persistent() || self.object.kind != Kind::Data || !is_whole {
            return Err(Refusal::Invalid);
        }
        self.drop_pages(pages_of(offset, length)?);
        Ok(())
    }

    pub(super) fn drop_pages(&mut self, range: Range<u64>) {
        self.unmap(range.clone(), None);
        while let Some((&index, _)) = self.contents.pages.range(range.clone()).next() {
            self.contents.pages.remove(&index);
        }
    }

    /// Takes pages out of every address space, or those of one context, and out of every TLB.
    pub(super) fn unmap(&self, pages: Range<u64>, context: Option<&Object>) {
        let mut spaces = living(&self.object.mappers);
        spaces.retain(|space| context.is_none_or(|it| it.serial == space.context.serial));
        space::forget(&spaces, self.object.serial, pages);
    }

    pub(super) fn unmap_all(&self, context: Option<&Object>) {
        self.unmap(0..self.length().div_ceil(PAGE_BYTES), context);
    }

    /// Gives a new object, which nobody can see yet, what this one has.
    pub(super) fn copy_to(&self, new: &mut Open<'_>, account: &Arc<Account>) -> Result<()> {
        let count = self.contents.pages.len() as u64;
        new.contents.charges.push(account.charge_heap(count * ENTRY_BYTES)?);
        let (from, to) = (self.object.traits, new.object.traits);
        new.contents.length = self.length();
        if from == to || (from, to) == (Traits::PERSISTENT, Traits::NONE) {
            // Whoever could write them must fault from now on.
            if !from.has(Traits::REPLICATED) {
                self.unmap_all(None);
            }
            if from != Traits::PERSISTENT {
                new.contents.charges.push(account.charge_shared(count)?);
            }
            new.contents.pages = self.contents.pages.clone();
        } else {
            for (index, page) in &self.contents.pages {
                let copy = new.new_page(Some(page), account)?;
                new.contents.pages.insert(*index, copy);
            }
        }
        if to == Traits::PERSISTENT {
            let shifts = || {
                new.pages(0..u64::MAX).map(|(index, it)| it.local().number().wrapping_sub(index))
            };
            let runs = shifts().zip(shifts().skip(1)).filter(|(one, next)| one != next).count();
            account.admit_heap(runs as u64 * EXTENT_BYTES)?;
        }
        Ok(())
    }
}
