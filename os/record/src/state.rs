//! What a row of changes adds up to.

use crate::change::{Change, Extent, encoded_bytes};
use alloc::collections::BTreeMap;
use core::ops::Range;
use perdure_abi::{Description, Id, PAGE_BYTES, Rights, Start};

const DESCRIPTION_BYTES: u64 = encoded_bytes::<Description>();
const EXTENT_BYTES: u64 = encoded_bytes::<Extent>();
const START_BYTES: u64 = encoded_bytes::<Start>();
const GRANT_BYTES: u64 = encoded_bytes::<(Id, Rights)>();

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Stored {
    pub description: Description,
    pub start: Option<Start>,
    /// By their first page. Objects that are copies of one another may share frames.
    pub extents: BTreeMap<u64, Extent>,
    pub grants: BTreeMap<Id, Rights>,
}

#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub struct State {
    objects: BTreeMap<Id, Stored>,
    encoded_bytes: u64,
}

impl Stored {
    /// The changes that make it, but for its extents.
    pub fn outline(&self) -> impl Iterator<Item = Change> {
        let id = self.description.id;
        let grants = self.grants.iter().map(move |(to, rights)| Change::Grant(id, *to, *rights));
        let start = self.start.map(|start| Change::Start(id, start));
        [Change::Describe(self.description)].into_iter().chain(start).chain(grants)
    }

    fn encoded_bytes(&self) -> u64 {
        DESCRIPTION_BYTES
            + u64::from(self.start.is_some()) * START_BYTES
            + self.extents.len() as u64 * EXTENT_BYTES
            + self.grants.len() as u64 * GRANT_BYTES
    }

    fn clear(&mut self, pages: Range<u64>) {
        while let Some((_, &old)) = self.extents.range(..pages.end).next_back()
            && old.page + old.count > pages.start
        {
            self.extents.remove(&old.page);
            if old.page < pages.start {
                self.extents.insert(old.page, Extent { count: pages.start - old.page, ..old });
            }
            if let Some(count @ 1..) = (old.page + old.count).checked_sub(pages.end) {
                let frame = old.frame + old.count - count;
                self.extents.insert(pages.end, Extent { page: pages.end, frame, count });
            }
        }
    }

    fn place(&mut self, new: Extent) {
        self.clear(new.page..new.page + new.count);
        match self.extents.range_mut(..new.page).next_back() {
            Some((_, it)) if (it.page + it.count, it.frame + it.count) == (new.page, new.frame) => {
                it.count += new.count
            }
            _ => _ = self.extents.insert(new.page, new),
        }
    }
}

impl State {
    pub fn objects(&self) -> &BTreeMap<Id, Stored> {
        &self.objects
    }

    pub(crate) fn encoded_bytes(&self) -> u64 {
        self.encoded_bytes
    }

    pub(crate) fn changes(&self) -> impl Iterator<Item = Change> {
        self.objects.iter().flat_map(|(id, stored)| {
            stored.outline().chain(stored.extents.values().map(|it| Change::Place(*id, *it)))
        })
    }

    pub(crate) fn most_growth_bytes(&self, change: &Change) -> u64 {
        let is_granted = |id, to| self.objects.get(id).is_some_and(|it| it.grants.contains_key(to));
        match change {
            Change::Describe(it) if !self.objects.contains_key(&it.id) => DESCRIPTION_BYTES,
            // It may split another.
            Change::Place(..) => 2 * EXTENT_BYTES,
            Change::Start(..) => START_BYTES,
            Change::Grant(id, to, rights) if *rights != Rights::UNSAID && !is_granted(id, to) => {
                GRANT_BYTES
            }
            _ => 0,
        }
    }

    pub fn apply(&mut self, change: &Change) {
        let (Change::Describe(Description { id, .. })
        | Change::Place(id, _)
        | Change::Start(id, _)
        | Change::Grant(id, ..)
        | Change::Delete(id)) = change;
        self.encoded_bytes -= self.objects.get(id).map_or(0, Stored::encoded_bytes);
        match (*change, self.objects.get_mut(id)) {
            (Change::Describe(description), None) => {
                let (start, extents, grants) = Default::default();
                self.objects.insert(*id, Stored { description, start, extents, grants });
            }
            (Change::Describe(description), Some(stored)) => {
                stored.description = description;
                stored.clear(description.length.div_ceil(PAGE_BYTES)..u64::MAX);
            }
            (Change::Place(_, extent), Some(stored)) => stored.place(extent),
            (Change::Start(_, start), Some(stored)) => stored.start = Some(start),
            (Change::Grant(_, to, Rights::UNSAID), Some(stored)) => _ = stored.grants.remove(&to),
            (Change::Grant(_, to, rights), Some(stored)) => _ = stored.grants.insert(to, rights),
            (Change::Delete(_), _) | (_, None) => _ = self.objects.remove(id),
        }
        self.encoded_bytes += self.objects.get(id).map_or(0, Stored::encoded_bytes);
    }
}
