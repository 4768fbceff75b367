//! A writer's part in snapshots. It never fails a transaction: a pin that cannot be served expires.

use super::{CHUNK_BYTES, deleted_file, flag_offset, image_offset, side_file, sweep};
use crate::lock::Control;
use crate::platform::{File, Medium, Open};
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
    file: Box<dyn File>,
    /// The object was born after the pin, which needs nothing more of it.
    is_unborn: bool,
}

fn chunks_under(range: &Range<u64>) -> Range<u64> {
    range.start / CHUNK_BYTES..range.end.div_ceil(CHUNK_BYTES)
}

impl Session {
    /// Looks for new pins, and says whether there are any. Call with every lock held that the
    /// transaction's next step depends on.
    #[inline]
    pub(crate) fn notice_pins(&self) -> bool {
        if let Some(control) = &self.store.control
            && control.pin_epoch().load(SeqCst) != self.pins.epoch.get()
            && !self.pins.is_frozen.get()
        {
            self.catch_up_with_pins(control);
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
    fn catch_up_with_pins(&self, control: &Control) {
        let epoch = control.pin_epoch().load(SeqCst);
        let live = control.pins();
        // Its reader may not have raised the epoch yet, and whoever builds on this transaction
        // must see the pin too.
        if live.iter().any(|pin| !self.pins.live.borrow().contains(pin)) {
            control.pin_epoch().fetch_add(1, SeqCst);
        }
        self.pins.epoch.set(epoch);
        self.pins.any.set(!live.is_empty());
        self.pins.live.replace(live);
        self.pins.side.take();
        if self.pins.any.get() && self.save_earlier_changes().is_err() {
            self.pins.live.take().into_iter().for_each(|pin| self.expire(control, pin));
        }
        let _ = self.as_member(|member, control| {
            control.set_seen_epoch(member.slot(), epoch);
            Ok(())
        });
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
        Ok(())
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
        self.for_each_side_file(id, |control, slot, _| {
            charge(control, slot, size / CHUNK_BYTES).inspect(|()| is_needed.set(true))
        });
        if is_needed.get() && platform.rename(&files::object(id), &deleted_file(id)).is_ok() {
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
        self.for_each_side_file(id, |control, slot, file| {
            let mut flag = [0];
            file.read_at(flag_offset(chunk), &mut flag)?;
            if flag == [0] {
                // Zeros, such as an object grows by, are a hole and cost nothing.
                if image.iter().any(|byte| *byte != 0) {
                    charge(control, slot, 1)?;
                    file.write_at(image_offset(chunk), image)?;
                }
                file.write_at(flag_offset(chunk), &[1])?;
            }
            Ok(())
        });
    }

    /// Gives `serve` the slot and side file of each pin that has the object in its snapshot.
    fn for_each_side_file(
        &self,
        id: ObjectId,
        serve: impl Fn(&Control, usize, &dyn File) -> Result<()>,
    ) {
        let Some(control) = &self.store.control else { return };
        self.for_each_pin(|(slot, pin)| {
            let kept = &mut *self.pins.side.borrow_mut();
            let side = match kept.take().filter(|side| side.of == (pin, id)) {
                Some(side) => kept.insert(side),
                None => {
                    let file = self.store.platform.open(&side_file(pin, id), Open::Create)?;
                    let mut state = [0; 8];
                    file.read_at(image_offset(0) + header::STATE, &mut state)?;
                    let is_unborn = state == header::UNBORN.to_le_bytes();
                    kept.insert(Side { of: (pin, id), file, is_unborn })
                }
            };
            if side.is_unborn { Ok(()) } else { serve(control, slot, &*side.file) }
        });
    }

    /// Serves each pin, and drops those that fail, have ended, or whose reader is dead.
    fn for_each_pin(&self, serve: impl Fn((usize, u64)) -> Result<()>) {
        let Some(control) = &self.store.control else { return };
        let tick = self.store.platform.tick();
        if self.pins.checked_at.replace(tick) != tick {
            let _ = self.release_dead_pins();
        }
        self.pins.live.borrow_mut().retain(|&(slot, pin)| {
            // The second look is for a pin that ended, and swept, while its file was being made.
            let is_held = || control.holds_pin(slot, pin);
            let is_served = is_held() && serve((slot, pin)).is_ok() && is_held();
            if !is_served {
                self.expire(control, (slot, pin));
            }
            is_served
        });
    }

    #[cold]
    fn expire(&self, control: &Control, (slot, pin): (usize, u64)) {
        control.expire_pin(slot, pin);
        self.pins.side.take();
        let _ = sweep(&*self.store.platform, control);
    }
}

fn charge(control: &Control, slot: usize, chunks: u64) -> Result<()> {
    let fits = control.charge_pin(slot, chunks);
    fits.then_some(()).ok_or_else(|| Error::new(ErrorKind::TooLarge, "a snapshot passed its limit"))
}
