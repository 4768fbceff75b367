//! A writer's part in snapshots. A pin that cannot be served expires. Only if a daemon cannot be
//! told of that does the transaction fail.

use super::side::{image_offset, is_saved, save_chunk};
use super::{CHUNK_BYTES, sweep};
use crate::error::if_found;
use crate::platform::{File, Medium, Open};
use crate::served::Entry;
use crate::view::Object;
use crate::{Error, ErrorKind, Result, Scope, Session};
use alloc::{boxed::Box, collections::BTreeMap, vec, vec::Vec};
use core::cell::{Cell, RefCell};
use core::ops::Range;
use core::sync::atomic::Ordering::SeqCst;
use perdure_format::{ObjectId, files, header};

/// The pins as a writer last saw them.
#[derive(Default)]
pub(crate) struct Pins {
    pub epoch: Cell<u64>,
    /// Set by a lease, which must not learn of later ones.
    pub is_frozen: Cell<bool>,
    any: Cell<bool>,
    /// Each one's slot and ID.
    live: RefCell<Vec<(usize, u64)>>,
    /// The tick at which their readers were last known to be alive.
    checked_at: Cell<u64>,
    /// The one that was last written to.
    side: RefCell<Option<Side>>,
}

struct Side {
    of: (u64, ObjectId),
    /// Absent if the pin needs nothing of the object: it was born later, or is not its to read.
    file: Option<Box<dyn File>>,
}

fn chunks_under(range: &Range<u64>) -> Range<u64> {
    range.start / CHUNK_BYTES..range.end.div_ceil(CHUNK_BYTES)
}

impl Session {
    /// Looks for new pins, and says whether there are any. Call with every lock held that the
    /// transaction's next step depends on.
    #[inline]
    pub(crate) fn notice_pins(&self) -> bool {
        if self.store.pin_epoch() != self.pins.epoch.get() && !self.pins.is_frozen.get() {
            self.catch_up_with_pins();
        }
        self.pins.any.get()
    }

    /// Whether any live session holds a snapshot.
    pub fn is_pinned(&self) -> bool {
        let _ = self.release_dead_pins();
        self.notice_pins()
    }

    pub(crate) fn release_dead_pins(&self) -> Result<()> {
        self.as_member(|member, control| {
            let mut slots = (0..control.slot_count()).filter(|slot| control.has_pin(*slot));
            slots.try_for_each(|slot| member.repair_if_dead(&self.store, control, slot).map(drop))
        })
    }

    /// Saves what the transaction changed before it knew of a pin, and then says that it knows.
    #[cold]
    fn catch_up_with_pins(&self) {
        let epoch = self.store.pin_epoch();
        let live = match (&self.link, &self.store.control) {
            (Some(link), _) => link.pins(epoch),
            (_, Some(control)) => {
                let live = control.pins();
                // Its reader may not have raised the epoch yet, and whoever builds on this
                // transaction must see the pin too.
                if live.iter().any(|pin| !self.pins.live.borrow().contains(pin)) {
                    control.pin_epoch().fetch_add(1, SeqCst);
                }
                live
            }
            _ => Vec::new(),
        };
        self.pins.epoch.set(epoch);
        self.pins.any.set(!live.is_empty());
        self.pins.live.replace(live);
        self.pins.side.take();
        if self.pins.any.get() && self.save_earlier_changes().is_err() {
            self.pins.live.take().into_iter().for_each(|pin| self.expire(pin));
        }
        // One that is doomed has not saved everything, and snapshots must wait for its end.
        if let Some(link) = self.link.as_ref().filter(|_| self.pins.epoch.get() == epoch) {
            link.set_seen_epoch(epoch);
        }
        let _ = self.as_member(|member, control| {
            control.set_seen_epoch(member.slot(), epoch);
            Ok(())
        });
    }

    /// Has the next look for pins find them all anew.
    pub(crate) fn forget_pins(&self) {
        self.pins.epoch.set(u64::MAX);
    }

    fn save_earlier_changes(&self) -> Result<()> {
        if self.store.medium == Medium::Disk {
            return self.view.try_for_each_written(|object| {
                let changed = object.changed.borrow();
                if !changed.is_empty() {
                    self.drain_log()?;
                }
                changed
                    .iter()
                    .flat_map(chunks_under)
                    .try_for_each(|chunk| self.save_from_file(object.id, chunk))
            });
        }
        // What was changed without a log record was free, and no snapshot can reach it.
        let mut images = BTreeMap::new();
        self.visit_undo_backwards(|patch| {
            let range = patch.offset..patch.offset + patch.bytes.len() as u64;
            for chunk in chunks_under(&range) {
                let start = chunk * CHUNK_BYTES;
                let now = self.scope_of_written(patch.id)?.bytes(start, CHUNK_BYTES)?;
                let image = images.entry((patch.id, chunk)).or_insert_with(|| now.to_vec());
                let (from, to) = (range.start.max(start), range.end.min(start + CHUNK_BYTES));
                image[(from - start) as usize..(to - start) as usize].copy_from_slice(
                    &patch.bytes[(from - range.start) as usize..(to - range.start) as usize],
                );
            }
            Ok(())
        })?;
        images.iter().for_each(|(&(id, chunk), image)| self.save(id, chunk, image));
        Ok(())
    }

    fn scope_of_written(&self, id: ObjectId) -> Result<Scope<'_>> {
        self.view
            .find_touched(id)
            .map(|object| Scope::new(self, object))
            .ok_or_else(|| Error::gone(id))
    }

    fn save_from_file(&self, id: ObjectId, chunk: u64) -> Result<()> {
        let mut image = vec![0; CHUNK_BYTES as usize];
        self.with_file(id, |file| file.read_at(chunk * CHUNK_BYTES, &mut image))?;
        self.save(id, chunk, &image);
        Ok(())
    }

    /// Call before changing `range`, while there are pins.
    #[inline]
    pub(crate) fn save_for_pins(&self, object: &Object, range: &Range<u64>) -> Result<()> {
        let (epoch, saved) = &mut *object.saved.borrow_mut();
        if core::mem::replace(epoch, self.pins.epoch.get()) != self.pins.epoch.get() {
            saved.clear();
        }
        for chunk in chunks_under(range) {
            if saved.insert(chunk) {
                let image = Scope::new(self, object).bytes(chunk * CHUNK_BYTES, CHUNK_BYTES)?;
                self.save(object.id, chunk, image);
            }
        }
        self.check_writing().inspect_err(|_| saved.clear())
    }

    /// Saves a new object's header, which says that it is unborn.
    #[cold]
    pub(crate) fn hide_from_pins(&self, id: ObjectId) -> Result<()> {
        self.save_from_file(id, 0)?;
        self.pins.side.take();
        Ok(())
    }

    /// Keeps a deleted object's file, counted against the pins that need it. Says if any do.
    #[cold]
    pub(crate) fn keep_for_pins(&self, id: ObjectId, size: u64) -> bool {
        let (platform, is_needed) = (&*self.store.platform, Cell::new(false));
        self.for_each_side_file(id, |pin, _| {
            self.charge(pin, size / CHUNK_BYTES).inspect(|()| is_needed.set(true))
        });
        if let Some(link) = &self.link {
            // The daemon moves it. If that is out of reach, a pin may need it all the same.
            return is_needed.get() || link.has_hung_up() || self.check_writing().is_err();
        }
        if is_needed.get() && platform.rename(&files::object(id), &files::deleted(id)).is_ok() {
            // The pins may have ended, and swept, before it got there.
            let _ = self.as_member(|_, control| match control.pin_epoch().load(SeqCst) {
                epoch if epoch == self.pins.epoch.get() => Ok(()),
                _ => sweep(platform, control),
            });
        }
        is_needed.get()
    }

    #[cold]
    fn save(&self, id: ObjectId, chunk: u64, image: &[u8]) {
        self.for_each_side_file(id, |pin, file| {
            if !is_saved(file, chunk)? {
                save_chunk(file, chunk, image, || self.charge(pin, 1))?;
            }
            Ok(())
        });
    }

    /// Gives `serve` the slot, ID and side file of each pin that has the object in its snapshot.
    fn for_each_side_file(
        &self,
        id: ObjectId,
        serve: impl Fn((usize, u64), &dyn File) -> Result<()>,
    ) {
        self.for_each_pin(|(slot, pin)| {
            let kept = &mut *self.pins.side.borrow_mut();
            let side = match kept.take().filter(|side| side.of == (pin, id)) {
                Some(side) => kept.insert(side),
                None => kept.insert(Side { of: (pin, id), file: self.open_side_file(pin, id)? }),
            };
            side.file.as_ref().map_or(Ok(()), |file| serve((slot, pin), &**file))
        });
    }

    fn open_side_file(&self, pin: u64, id: ObjectId) -> Result<Option<Box<dyn File>>> {
        let opened = self.open_entry(Entry::Side { pin, id }, Open::Create);
        let found = if self.link.is_some() { if_found(opened)? } else { Some(opened?) };
        let (Some(file), mut state) = (found, [0; 8]) else { return Ok(None) };
        file.read_at(image_offset(0) + header::STATE, &mut state)?;
        Ok((state != header::UNBORN.to_le_bytes()).then_some(file))
    }

    /// Serves each pin, and drops those that fail, have ended, or whose reader is dead.
    fn for_each_pin(&self, serve: impl Fn((usize, u64)) -> Result<()>) {
        let tick = self.store.platform.tick();
        if self.pins.checked_at.replace(tick) != tick {
            let _ = self.release_dead_pins();
        }
        self.pins.live.borrow_mut().retain(|&(slot, pin)| {
            // The second look is for a pin that ended, and swept, while its file was being made.
            let is_held = || match (&self.link, &self.store.control) {
                (Some(link), _) => link.holds_pin(slot, pin),
                (_, control) => control.as_ref().is_some_and(|it| it.holds_pin(slot, pin)),
            };
            let is_served = is_held() && serve((slot, pin)).is_ok() && is_held();
            if !is_served && (self.link.is_none() || is_held()) {
                self.expire((slot, pin));
            }
            is_served
        });
    }

    #[cold]
    fn expire(&self, (slot, pin): (usize, u64)) {
        self.pins.side.take();
        if let Some(control) = &self.store.control {
            control.expire_pin(slot, pin);
            let _ = sweep(&*self.store.platform, control);
        } else if let Some(Err(error)) = self.link.as_ref().map(|link| link.expire_pin(pin)) {
            self.forget_pins();
            self.pins.is_frozen.set(true);
            self.doom(error);
        }
    }

    fn charge(&self, (slot, pin): (usize, u64), chunks: u64) -> Result<()> {
        let fits = match (&self.link, &self.store.control) {
            (Some(link), _) => link.charge_pin(pin, chunks)?,
            (_, control) => control.as_ref().is_some_and(|it| it.charge_pin(slot, chunks)),
        };
        let refusal = || Error::new(ErrorKind::TooLarge, "a snapshot passed its limit");
        fits.then_some(()).ok_or_else(refusal)
    }
}
