//! One file as processes see it: through calls, shared mappings and private ones.

use crate::buffer::{Buffer, PAGE_BYTES};
use crate::durable::{Awaits, Content, Durable, Effect, unit_bytes};
use perdure_engine::Medium;
use std::{collections::BTreeSet, ops::Range, sync::Arc};

pub(crate) struct Inode {
    medium: Medium,
    /// The page cache, which shared mappings point into.
    pub visible: Buffer,
    /// Absent where no power loss will ask what became of the file.
    pub durable: Option<Durable>,
    /// `visible` as it was when stores were last looked for. Kept along with `durable`.
    seen: Vec<u8>,
    /// The process of each mapping that can store to `visible`.
    pub writers: Vec<usize>,
    pub views: Vec<PrivateView>,
}

pub(crate) struct PrivateView {
    pub own: Buffer,
    /// The file as it was when the view last followed it.
    followed: Vec<u8>,
    stored_pages: BTreeSet<usize>,
}

fn pages(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    (range.start / PAGE_BYTES * PAGE_BYTES..range.end.min(length))
        .step_by(PAGE_BYTES)
        .map(move |start| start..length.min(start + PAGE_BYTES))
}

impl PrivateView {
    pub fn new(file: &[u8]) -> Self {
        Self { own: Buffer::new(file), followed: file.into(), stored_pages: BTreeSet::new() }
    }

    fn follow(&mut self, file: &[u8], range: Range<usize>) {
        self.own.resize(file.len());
        self.followed.resize(file.len(), 0);
        for page in pages(range, file.len()) {
            let own = &mut self.own.bytes_mut()[page.clone()];
            if *own != self.followed[page.clone()] {
                self.stored_pages.insert(page.start);
            }
            if !self.stored_pages.contains(&page.start) {
                own.copy_from_slice(&file[page.clone()]);
            }
            self.followed[page.clone()].copy_from_slice(&file[page]);
        }
    }

    pub fn discard(&mut self, range: Range<usize>) {
        for page in pages(range, self.followed.len()) {
            self.stored_pages.remove(&page.start);
            self.own.bytes_mut()[page.clone()].copy_from_slice(&self.followed[page]);
        }
    }
}

impl Inode {
    pub fn new(medium: Medium, bytes: &Arc<Vec<u8>>, is_tracked: bool) -> Self {
        let durable = || Durable { content: Content::new(bytes.clone()), pending: Vec::new() };
        Self {
            medium,
            visible: Buffer::new(bytes),
            durable: is_tracked.then(durable),
            seen: if is_tracked { bytes.to_vec() } else { Vec::new() },
            writers: Vec::new(),
            views: Vec::new(),
        }
    }

    pub fn length(&self) -> usize {
        self.visible.bytes().len()
    }

    pub fn set_length(&mut self, length: usize) {
        let old = self.length();
        if length == old {
            return;
        }
        self.visible.resize(length);
        self.update_views(0..0);
        if self.durable.is_some() {
            self.seen.resize(length, 0);
            let effect = if length > old { Effect::Grow(length) } else { Effect::Truncate(length) };
            self.note(effect, Awaits::Sync);
        }
    }

    pub fn write(&mut self, at: usize, bytes: &[u8]) {
        let range = at..at + bytes.len();
        self.set_length(self.length().max(range.end));
        self.visible.bytes_mut()[range.clone()].copy_from_slice(bytes);
        self.update_views(range.clone());
        if self.durable.is_some() {
            self.note_bytes(range, Awaits::Sync);
        }
    }

    /// Notes what was stored through shared mappings, and says whether anything was.
    pub fn find_stores(&mut self) -> bool {
        if self.writers.is_empty() {
            return false;
        }
        let length = self.length();
        self.update_views(0..length);
        if self.durable.is_none() || self.seen == self.visible.bytes() {
            return false;
        }
        let awaits = if self.medium == Medium::Disk { Awaits::Sync } else { Awaits::Flush };
        let step = unit_bytes(self.medium);
        let differs = |file: &Self, part: &Range<usize>| {
            file.seen[part.clone()] != file.visible.bytes()[part.clone()]
        };
        for page in pages(0..length, length) {
            if differs(self, &page) {
                for unit in page.step_by(step).map(|start| start..length.min(start + step)) {
                    if differs(self, &unit) {
                        self.note_bytes(unit, awaits);
                    }
                }
            }
        }
        true
    }

    fn update_views(&mut self, range: Range<usize>) {
        self.views.iter_mut().for_each(|view| view.follow(self.visible.bytes(), range.clone()));
    }

    fn note_bytes(&mut self, range: Range<usize>, awaits: Awaits) {
        self.seen[range.clone()].copy_from_slice(&self.visible.bytes()[range.clone()]);
        let mut at = range.start;
        while at < range.end {
            let end = range.end.min((at + 1).next_multiple_of(unit_bytes(self.medium)));
            self.note(Effect::Bytes(at, self.seen[at..end].into()), awaits);
            at = end;
        }
    }

    fn note(&mut self, effect: Effect, awaits: Awaits) {
        match &mut self.durable {
            // Memory has no second copy to fall behind.
            Some(durable) if self.medium == Medium::Memory => durable.content.apply(&effect),
            Some(durable) => durable.pending.push((effect, awaits)),
            None => {}
        }
    }
}
