//! One node's replica of an address space: its page tables, and the pages that they lead to.
//!
//! This is sequential code. Addresses here are page numbers.

use crate::arch::Tables;
use crate::memory::{self, Charge, Frame};
use crate::object::Page;
use crate::sync::Lock;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{sync::Arc, vec::Vec};
use core::ops::Range;
use perdure_abi::Rights;
use perdure_format::checksum::mix;
use perdure_replica::Sequential;

/// An object's serial number, and what to add to the index of one of its pages for its address.
pub type Window = (u64, i64);

pub struct Mapped {
    pub page: Arc<Page>,
    pub rights: Rights,
    pub window: Window,
    /// That of the update which mapped it.
    _charge: Arc<Charge>,
}

pub struct Mappings {
    node: usize,
    tables: Arc<Tables>,
    pages: BTreeMap<u64, Mapped>,
    /// The same addresses, by what they show.
    windows: BTreeSet<(Window, u64)>,
    /// How often the view has been invalidated.
    pub epoch: u64,
}

pub enum Update {
    Map {
        /// That from before the view was read.
        epoch: u64,
        window: Window,
        /// They share a page table. One that is mapped to something else is left so.
        pages: Vec<(u64, Arc<Page>, Rights)>,
        /// For each node, a frame for each table that is missing. So no replica can fail.
        spare: Vec<Lock<Vec<Frame>>>,
        charge: Arc<Charge>,
    },
    Invalidate(Range<u64>),
    /// These pages of an object.
    Forget(u64, Range<u64>),
}

impl Sequential for Mappings {
    type Update = Update;
    /// What was unmapped, which must be kept until it is in no TLB.
    type Outcome = BTreeMap<u64, Arc<Page>>;

    fn apply(&mut self, update: &Update) -> Self::Outcome {
        let mut removed = BTreeMap::new();
        match update {
            Update::Map { epoch, .. } if *epoch != self.epoch => {}
            &Update::Map { window, ref pages, ref spare, ref charge, .. } => {
                for &(at, ref page, rights) in pages {
                    let new =
                        Mapped { page: page.clone(), rights, window, _charge: charge.clone() };
                    self.map(at, new, spare);
                }
            }
            Update::Invalidate(range) => {
                self.epoch += 1;
                while let Some((&at, _)) = self.pages.range(range.clone()).next() {
                    removed.extend(self.unmap(at));
                }
            }
            &Update::Forget(object, ref pages) => {
                let (mut from, last) = (((object, i64::MIN), 0), ((object, i64::MAX), 0));
                while let Some(&(window, _)) = self.windows.range(from..last).next() {
                    let [start, end] = [pages.start, pages.end]
                        .map(|it| (window, it.saturating_add_signed(window.1)));
                    while let Some(&(_, at)) = self.windows.range(start..end).next() {
                        removed.extend(self.unmap(at));
                    }
                    from = (window, u64::MAX);
                }
            }
        }
        removed
    }
}

impl Mappings {
    pub fn new(node: usize, tables: &Arc<Tables>) -> Self {
        Self {
            node,
            tables: tables.clone(),
            pages: BTreeMap::new(),
            windows: BTreeSet::new(),
            epoch: 0,
        }
    }

    pub fn get(&self, at: u64) -> Option<&Mapped> {
        self.pages.get(&at)
    }

    pub fn missing_tables(&self, at: u64) -> usize {
        self.tables.missing(at)
    }

    fn map(&mut self, at: u64, mut new: Mapped, spare: &[Lock<Vec<Frame>>]) {
        match self.pages.get(&at) {
            Some(old) if old.window != new.window || !Arc::ptr_eq(&old.page, &new.page) => return,
            Some(old) => new.rights = new.rights | old.rights,
            None => _ = self.windows.insert((new.window, at)),
        }
        while self.tables.missing(at) != 0 {
            self.tables
                .add(at, spare[self.node].lock().pop().expect("tables never go missing again"));
        }
        self.tables.set(at, Some((new.page.frame(self.node), new.rights)));
        self.pages.insert(at, new);
    }

    fn unmap(&mut self, at: u64) -> Option<(u64, Arc<Page>)> {
        let Mapped { page, window, .. } = self.pages.remove(&at)?;
        self.tables.set(at, None);
        self.windows.remove(&(window, at));
        Some((at, page))
    }

    /// It reads the page tables themselves. A node's own copy of a page counts as the first's.
    pub fn digest(&self) -> (u64, u64) {
        self.pages.iter().fold((self.epoch, 0), |(hash, remote), (at, Mapped { page, .. })| {
            let (frame, bits) = self.tables.get(*at);
            let is_remote = memory::node_of(frame).is_some_and(|node| node != self.node);
            let common = frame ^ page.frame(self.node).address() ^ page.frame(0).address();
            (mix(mix(hash ^ at) ^ common ^ bits), remote + u64::from(is_remote))
        })
    }
}
