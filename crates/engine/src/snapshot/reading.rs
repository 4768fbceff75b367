//! A reader's part in snapshots.

use super::side::{GROUP_CHUNKS, flag_offset, read_image, read_or_zeros};
use super::{CHUNK_BYTES, Pin, PinStatus, sweep};
use crate::error::if_found;
use crate::platform::{File, Medium, Open};
use crate::served::Entry;
use crate::view::{Backing, Object};
use crate::{Error, ErrorKind, Mode, Result, Session};
use alloc::{boxed::Box, format, vec::Vec};
use core::sync::atomic::{Ordering::Acquire, fence};
use perdure_format::{MAX_OBJECT_BYTES, ObjectId, files};

impl Session {
    /// Begins a transaction that reads the store as it is now, until the session is dropped.
    pub fn begin_snapshot(&mut self) -> Result<()> {
        let limit = self.store.settings.snapshot_bytes / CHUNK_BYTES;
        let pin = match (&self.link, &self.store.control) {
            (Some(link), _) => link.take_pin(limit).map(|id| Pin { id, epoch: id })?,
            (_, Some(control)) => {
                let (id, slot) = (self.random() | 1, self.slot()?);
                Pin { id, epoch: control.take_pin(slot, id, limit) }
            }
            _ => {
                let message = "a snapshot needs the right to write to the store's directory: \
                               without it, read in a transaction";
                return Err(Error::new(ErrorKind::PermissionDenied, message));
            }
        };
        (self.pin, self.has_swept) = (Some(pin), false);
        self.begin(Mode::Read)
    }

    pub(crate) fn end_snapshot(&self) -> Result<()> {
        if let Some(link) = &self.link {
            return link.release_pin();
        }
        self.as_member(|member, control| {
            control.release_pin(member.slot());
            sweep(&*self.store.platform, control)
        })
    }

    /// The snapshots that live sessions hold. A guest cannot tell, and gets `None`.
    pub fn snapshots(&self) -> Result<Option<Vec<PinStatus>>> {
        let Some(control) = &self.store.control else {
            return self.link.as_ref().map(|link| Ok(link.holders()?.1)).transpose();
        };
        self.release_dead_pins()?;
        Ok(Some((0..control.slot_count()).filter_map(|slot| control.pin_status(slot)).collect()))
    }

    /// Makes an object whose chunks are filled in as they are read.
    #[cold]
    pub(crate) fn load_past(&self, pin: Pin, id: ObjectId) -> Result<Object> {
        // A writer that has not seen the pin is either in the snapshot, or will see it.
        match &self.link {
            Some(link) => self.check_pin().and_then(|()| link.outwait(id, pin.epoch)),
            None => self.as_member(|it, control| it.outwait(&self.store, control, id, pin.epoch)),
        }?;
        if let Some(control) =
            self.store.control.as_ref().filter(|_| self.store.medium == Medium::Disk)
        {
            let applied = self.read_backlog(control)?;
            if self.backlog.borrow().after(id, applied).next().is_some() {
                self.drain_log()?;
            }
        }
        let file_bytes = self.open_past(id)?.length()?.clamp(CHUNK_BYTES, MAX_OBJECT_BYTES);
        let memory = self.store.platform.anonymous(file_bytes as usize);
        let memory =
            memory.map_err(|error| error.context(format_args!("cannot map object {id:?}")))?;
        let mut backing = Backing::anonymous(memory);
        self.read_past(id, 0, &mut backing.bytes_mut()[..CHUNK_BYTES as usize])?;
        Object::new(id, backing, file_bytes).map(|object| object.into_past(None))
    }

    pub(crate) fn open_past(&self, id: ObjectId) -> Result<Box<dyn File>> {
        let open = |path: &str| if_found(self.store.platform.open(path, Open::Read));
        let found = match &self.link {
            Some(link) => if_found(link.open_past(id))?,
            None => open(&files::object(id))?
                .map_or_else(|| open(&files::deleted(id)), |file| Ok(Some(file)))?,
        };
        found.map_or_else(|| self.check_pin().and(Err(Error::gone(id))), Ok)
    }

    /// Fills `out` with whole chunks of an object as they were, from `first_chunk` on.
    pub(crate) fn read_past(&self, id: ObjectId, first_chunk: u64, out: &mut [u8]) -> Result<()> {
        let pin = self.pin.ok_or_else(|| self.refusal())?;
        read_or_zeros(&*self.open_past(id)?, first_chunk * CHUNK_BYTES, out)?;
        fence(Acquire);
        // A chunk that has no flag now has not changed, so the copy just made of it is right.
        if let Some(side) = if_found(self.open_entry(Entry::Side { pin: pin.id, id }, Open::Read))?
        {
            let mut flags = [0; GROUP_CHUNKS as usize];
            let end_chunk = first_chunk + out.len() as u64 / CHUNK_BYTES;
            for (chunk, out) in (first_chunk..).zip(out.chunks_exact_mut(CHUNK_BYTES as usize)) {
                let at = (chunk % GROUP_CHUNKS) as usize;
                if at == 0 || chunk == first_chunk {
                    let count = (flags.len() - at).min((end_chunk - chunk) as usize);
                    read_or_zeros(&*side, flag_offset(chunk), &mut flags[at..][..count])?;
                }
                if flags[at] != 0 {
                    read_image(&*side, chunk, out)?;
                }
            }
        }
        self.check_pin()
    }

    fn check_pin(&self) -> Result<()> {
        self.check_running()?;
        let pin = self.pin.ok_or_else(|| self.refusal())?.id;
        let (is_held, or_else) = match &self.link {
            Some(link) => (link.has_own_pin(pin), ", or rights changed, or the daemon restarted"),
            None => (self.as_member(|it, control| Ok(control.holds_pin(it.slot(), pin)))?, ""),
        };
        if is_held {
            return Ok(());
        }
        let message = format!(
            "the snapshot has expired: what changed since took over {} bytes, or could not be \
             saved{or_else}. Take a new one, or raise that limit",
            self.store.settings.snapshot_bytes
        );
        Err(Error::new(ErrorKind::Expired, message))
    }
}
