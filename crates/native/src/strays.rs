//! Finding pointers that lead out of their pool, and so would mean nothing in another process.

use crate::pool::State;
use crate::run::Run;
use crate::space::Shared;
use crate::{Span, lock, misuse};
use perdure::native::{Layout, Pointers, field_at};
use perdure::{Error, Result};
use perdure_format::schema::Schema;
use std::collections::btree_map::{BTreeMap, Entry};

pub(crate) struct Strays<'p> {
    pool: &'p State,
    layout: Layout,
    by_class: BTreeMap<usize, Pointers>,
}

impl<'p> Strays<'p> {
    pub fn new(space: &Shared, pool: &'p State) -> Self {
        let registry = lock(&space.registry);
        let places = registry.pools.contains_key(&pool.id).then(|| registry.places(pool.id));
        Self { pool, layout: Layout::new(0, places.unwrap_or_default()), by_class: BTreeMap::new() }
    }

    /// Fails for the first that lies within `span`, in a slot of the run that is taken.
    pub fn refuse(&mut self, run: &Run, span: Span) -> Result<()> {
        let pointers = match self.by_class.entry(run.class) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let schema = Schema::decode(&lock(&self.pool.heap).classes[run.class].encoded);
                let broken = || Error::damaged(run.piece, "one of its types is broken");
                place.insert(Pointers::of(schema.ok_or_else(broken)?))
            }
        };
        if !pointers.are_any() {
            return Ok(());
        }
        let (range, start) = (span.range(), run.start());
        let (slot_bytes, item_bytes) = (run.stored.slot_bytes, pointers.schema.get(0).bytes.max(1));
        let slots = (range.start - start) / slot_bytes..(range.end - start).div_ceil(slot_bytes);
        for slot in slots.filter(|slot| run.mark(*slot).bytes() != [0]).map(|it| run.slot(it)) {
            // Only the items of an array that the span touches.
            let from = range.start.saturating_sub(slot.range().start) / item_bytes * item_bytes;
            let to = (range.end - slot.range().start).next_multiple_of(item_bytes).min(slot_bytes);
            let (values, mut stray) = (slot.part(from as usize..to as usize), None);
            pointers.for_each(values.bytes(), |offset, address| {
                let at = values.range().start + offset as u64;
                if range.start <= at && at + 8 <= range.end && !self.layout.admits(address) {
                    stray.get_or_insert((offset as u64, at, address));
                }
            });
            if let Some((offset, at, address)) = stray {
                let field = field_at(&pointers.schema, values.bytes(), offset);
                return Err(misuse(format!(
                    "{field} at {at:#x} holds {address:#x}, which is neither in its pool nor in \
                     one that it links to: copy what it leads to into the pool"
                )));
            }
        }
        Ok(())
    }
}
