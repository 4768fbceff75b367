//! Giving objects new files. Linux cannot take a mapping back, so this is how a client loses one.
//! An old file is never cut: whoever still has it reads it as it was.
//!
//! [`force`] does it to sessions that may be writing, in these steps:
//!
//! 1. They are told, and from then on ask before they believe a commit of their own.
//! 2. Their objects are copied, and then their logs are read, until no log was emptied meanwhile.
//!    A change is logged before it is made, so the logs cover all that the copies caught.
//! 3. The copies are rolled back and synced.
//! 4. A marker names the sessions. This is the commit point.
//! 5. [`finish`] moves the copies into place, and removes the logs and the marker.

use super::board::{Board, FORCED, Field, SETTLED};
use super::takeover::{Logs, remove_logs};
use crate::Result;
use crate::error::if_found;
use crate::platform::{File, Open, Platform};
use alloc::{boxed::Box, collections::BTreeSet, format, string::String, vec, vec::Vec};
use core::sync::atomic::{Ordering::Acquire, fence};
use perdure_format::{ObjectId, files, header, word_at};

const COPY: &str = "copy-";

fn copy_path(id: ObjectId) -> String {
    format!("{}/{COPY}{id}", files::CLIENTS)
}

/// `None` if the object has no file.
fn stage(platform: &dyn Platform, id: ObjectId) -> Result<Option<Box<dyn File>>> {
    let Some(old) = if_found(platform.open(&files::object(id), Open::Read))? else {
        return Ok(None);
    };
    let mut start = [0; header::HEAP_START as usize];
    old.read_at(0, &mut start)?;
    // What lies past the size of a frozen object stays behind if it is a stream's ring.
    let is_frozen = word_at(&start, header::FROZEN as usize) == Some(header::FROZEN_WITHOUT_TAIL);
    let size = word_at(&start, header::RESERVED as usize).filter(|_| is_frozen);
    let new = platform.open(&copy_path(id), Open::Create)?;
    new.truncate(0)?;
    new.copy_with_holes(&*old, old.length()?.min(size.unwrap_or(u64::MAX))).map(|()| Some(new))
}

fn put_in_place(platform: &dyn Platform, id: ObjectId) -> Result<()> {
    platform.rename(&copy_path(id), &files::object(id))
}

/// Call while nobody who is trusted writes to the object, and nothing else is being replaced.
pub fn replace(platform: &dyn Platform, id: ObjectId) -> Result<()> {
    let replaced = stage(platform, id).and_then(|copy| {
        let Some(copy) = copy else { return Ok(()) };
        copy.sync()?;
        put_in_place(platform, id)?;
        // The redo log may be emptied into the new file alone.
        platform.sync_directory(files::OBJECTS)
    });
    replaced.map_err(|error| {
        let _ = platform.remove(&copy_path(id));
        error.context(format_args!("cannot copy object {id:?}"))
    })
}

/// Ends the transactions of sessions that have been told [`FORCED`]. `objects` has all that they
/// may be changing.
pub fn force(
    platform: &dyn Platform,
    board: &Board,
    serials: &[u64],
    objects: &BTreeSet<ObjectId>,
) -> Result<()> {
    finish(platform, board)?;
    serials.iter().for_each(|serial| board.demote(*serial, FORCED));
    let read_logs =
        || serials.iter().map(|it| Logs::read(platform, *it)).collect::<Result<Vec<_>>>();
    let mut logs = read_logs()?;
    // An honest session empties each log twice more at most: by an abort, and by a commit.
    for _ in 0..=2 * logs.iter().map(|it| it.salts.len()).sum::<usize>() {
        // The copies must fall between two readings of the salts.
        fence(Acquire);
        objects.iter().try_for_each(|id| stage(platform, *id).map(drop))?;
        fence(Acquire);
        let earlier = core::mem::replace(&mut logs, read_logs()?);
        if earlier.iter().zip(&logs).all(|(one, other)| one.salts == other.salts && other.is_whole)
        {
            break;
        }
    }
    for &id in objects {
        let Some(copy) = if_found(platform.open(&copy_path(id), Open::Write))? else { continue };
        logs.iter().try_for_each(|log| log.patches.write(id, &*copy))?;
        copy.sync()?;
    }
    for (serial, log) in serials.iter().zip(&logs) {
        log.own_salt().inspect(|salt| board.set(*serial, Field::Verdict, *salt));
    }
    let new = format!("{}.new", files::FORCED);
    let marker = platform.open(&new, Open::Create)?;
    marker.truncate(0)?;
    marker.write_at(0, &Vec::from_iter(serials.iter().flat_map(|it| it.to_le_bytes())))?;
    marker.sync()?;
    platform.sync_directory(files::CLIENTS)?;
    platform.rename(&new, files::FORCED)?; // The commit point.
    finish(platform, board)
}

/// Completes a [`force`] that reached its commit point, and drops the copies of any other.
pub fn finish(platform: &dyn Platform, board: &Board) -> Result<()> {
    let names = platform.list(files::CLIENTS)?;
    let mut copies = names.iter().filter_map(|name| ObjectId::from_hex(name.strip_prefix(COPY)?));
    let Some(marker) = if_found(platform.open(files::FORCED, Open::Read))? else {
        return copies.try_for_each(|id| platform.remove(&copy_path(id)));
    };
    platform.sync_directory(files::CLIENTS)?;
    copies.try_for_each(|id| put_in_place(platform, id))?;
    platform.sync_directory(files::OBJECTS)?;
    let mut bytes = vec![0; marker.length()? as usize];
    marker.read_at(0, &mut bytes)?;
    for serial in bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes) {
        remove_logs(platform, serial)?;
        board.demote(serial, SETTLED);
    }
    platform.remove(files::FORCED)?;
    platform.sync_directory(files::CLIENTS)
}
