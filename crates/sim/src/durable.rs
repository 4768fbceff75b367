//! What the medium holds of one file, and the changes that are still on their way there.

use perdure_engine::Medium;
use std::{collections::BTreeSet, ops::Range, sync::Arc};

#[derive(Clone)]
pub(crate) enum Effect {
    /// Within one sector or cache line.
    Bytes(usize, Arc<[u8]>),
    Grow(usize),
    Truncate(usize),
}

/// What will make a change durable.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Awaits {
    Sync,
    Flush,
    FenceBy(usize),
    /// A failed sync marked it clean.
    Nothing,
}

#[derive(Clone, Default)]
pub(crate) struct Content {
    /// Data can reach the medium before the length does, and the length before the data.
    bytes: Arc<Vec<u8>>,
    length: usize,
}

#[derive(Clone)]
pub(crate) struct Durable {
    pub content: Content,
    /// Oldest first.
    pub pending: Vec<(Effect, Awaits)>,
}

pub(crate) fn unit_bytes(medium: Medium) -> usize {
    if medium == Medium::Disk { 512 } else { 64 }
}

impl Effect {
    pub fn range(&self) -> Range<usize> {
        match self {
            Self::Bytes(at, bytes) => *at..at + bytes.len(),
            Self::Grow(_) | Self::Truncate(_) => 0..0,
        }
    }

    /// Keeps it from undoing a later change that is durable, and says whether any of it is left.
    fn give_way_to(&mut self, later: &Self) -> bool {
        let (own, other) = (self.range(), later.range());
        let both = own.start.max(other.start)..own.end.min(other.end);
        match (self, later) {
            (Self::Bytes(..), Self::Bytes(..)) if both == own => return false,
            (Self::Bytes(_, bytes), Self::Bytes(_, newer)) if !both.is_empty() => {
                Arc::make_mut(bytes)[both.start - own.start..][..both.len()]
                    .copy_from_slice(&newer[both.start - other.start..][..both.len()]);
            }
            (Self::Bytes(..), Self::Truncate(end)) if *end <= own.start => return false,
            (Self::Bytes(_, bytes), Self::Truncate(end)) if *end < own.end => {
                *bytes = bytes[..end - own.start].into();
            }
            _ => {}
        }
        true
    }
}

impl Content {
    pub fn new(bytes: Arc<Vec<u8>>) -> Self {
        Self { length: bytes.len(), bytes }
    }

    pub fn apply(&mut self, effect: &Effect) {
        match effect {
            Effect::Bytes(_, bytes) => self.bytes_at(effect.range()).copy_from_slice(bytes),
            Effect::Grow(length) => self.length = self.length.max(*length),
            Effect::Truncate(length) => {
                self.length = self.length.min(*length);
                if self.bytes.len() > *length {
                    Arc::make_mut(&mut self.bytes).truncate(*length);
                }
            }
        }
    }

    pub fn bytes_at(&mut self, range: Range<usize>) -> &mut [u8] {
        let bytes = Arc::make_mut(&mut self.bytes);
        bytes.resize(bytes.len().max(range.end), 0);
        &mut bytes[range]
    }

    /// Whether the change would make no difference.
    fn holds(&self, effect: &Effect) -> bool {
        let Effect::Bytes(at, bytes) = effect else { return false };
        let held = self.bytes.get(*at..).unwrap_or_default();
        let (within, past) = bytes.split_at(held.len().min(bytes.len()));
        held.starts_with(within) && past.iter().all(|byte| *byte == 0)
    }

    pub fn into_file(mut self) -> Arc<Vec<u8>> {
        if self.bytes.len() != self.length {
            Arc::make_mut(&mut self.bytes).resize(self.length, 0);
        }
        self.bytes
    }
}

impl Durable {
    /// The pending changes that matter. Bytes that the medium holds already do so only on top of
    /// another change.
    pub fn differences(&self, medium: Medium) -> impl Iterator<Item = &Effect> {
        let (mut changed_units, mut is_cut) = (BTreeSet::new(), false);
        self.pending.iter().map(|(effect, _)| effect).filter(move |effect| {
            let unit = effect.range().start / unit_bytes(medium);
            is_cut |= matches!(effect, Effect::Truncate(_));
            let matters = is_cut || changed_units.contains(&unit) || !self.content.holds(effect);
            if matters && matches!(effect, Effect::Bytes(..)) {
                changed_units.insert(unit);
            }
            matters
        })
    }

    /// Makes durable all that awaits this, and says whether there was any.
    pub fn settle(&mut self, event: Awaits) -> bool {
        if !self.pending.iter().any(|(_, awaits)| *awaits == event) {
            return false;
        }
        for (effect, awaits) in std::mem::take(&mut self.pending) {
            if awaits == event {
                self.content.apply(&effect);
                self.pending.retain_mut(|(earlier, _)| earlier.give_way_to(&effect));
            } else {
                self.pending.push((effect, awaits));
            }
        }
        true
    }

    pub fn fail_sync(&mut self) {
        for (effect, awaits) in &mut self.pending {
            if matches!(effect, Effect::Bytes(..)) && *awaits == Awaits::Sync {
                *awaits = Awaits::Nothing;
            }
        }
    }

    pub fn flush(&mut self, range: Range<usize>, process: usize) {
        let lines = range.start / 64 * 64..range.end;
        for (effect, awaits) in &mut self.pending {
            if matches!(awaits, Awaits::Flush | Awaits::FenceBy(_))
                && lines.contains(&effect.range().start)
            {
                *awaits = Awaits::FenceBy(process);
            }
        }
    }
}
