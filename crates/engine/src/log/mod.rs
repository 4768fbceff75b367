//! The two ways of making a transaction atomic: [`undo`] where memory is mapped directly, and
//! [`redo`] on disk.

mod patches;
pub(crate) mod redo;
pub(crate) mod undo;

pub(crate) use patches::{MANY_OBJECTS, Patches};

use crate::error::if_found;
use crate::platform::{File, Medium, Open, Platform};
use crate::{Error, ErrorKind, Result, Settings};
use alloc::{collections::BTreeSet, format, string::String, vec::Vec};
use core::sync::atomic::{Ordering::Acquire, fence};
use perdure_format::{files, log, word_at};

/// Undo logs that have their blocks from the start, so that a full store can still be emptied.
const RESERVED_UNDO_LOGS: usize = 16;

pub(crate) fn reserve_logs(
    platform: &dyn Platform,
    medium: Medium,
    settings: &Settings,
) -> Result<()> {
    if medium == Medium::Disk {
        return redo::prewrite(&*platform.open(files::REDO, Open::Create)?, 0..settings.redo_bytes);
    }
    (0..RESERVED_UNDO_LOGS).try_for_each(|slot| {
        platform.open(&files::undo(slot), Open::Create)?.reserve(undo::RESTING_BYTES as u64)
    })
}

/// The path of each undo log, lanes too, and its slot.
pub(crate) fn undo_logs(platform: &dyn Platform) -> Result<Vec<(String, usize)>> {
    let names = if_found(platform.list(files::UNDO))?.unwrap_or_default();
    let log = |name: &String| {
        Some((format!("{}/{name}", files::UNDO), name.split('-').next()?.parse().ok()?))
    };
    Ok(names.iter().filter_map(log).collect())
}

/// The slots that have an undo log.
pub(crate) fn undo_slots(platform: &dyn Platform) -> Result<Vec<usize>> {
    let slots: BTreeSet<_> = undo_logs(platform)?.into_iter().map(|(_, slot)| slot).collect();
    Ok(slots.into_iter().collect())
}

/// What recovery would write, from the redo log and these slots' undo logs. `None` if one of them
/// was emptied while it was being read.
pub(crate) fn unrecovered(platform: &dyn Platform, slots: &[usize]) -> Result<Option<Patches>> {
    let mut patches = Patches::default();
    let undo = if slots.is_empty() { Vec::new() } else { undo_logs(platform)? };
    let undo = undo.into_iter().filter(|(_, slot)| slots.contains(slot)).map(|(path, _)| path);
    for path in undo.chain([files::REDO.into()]) {
        let Some(file) = if_found(platform.open(&path, Open::Read))? else { continue };
        let bytes = read(&*file)?;
        if was_emptied(&*file, &bytes)? {
            return Ok(None);
        }
        if path == files::REDO { patches.add_redo(&bytes) } else { patches.add_undo(&bytes) }
    }
    Ok(Some(patches))
}

/// A log's salt and the records that count. Reading an empty log takes one small read.
pub(crate) fn read(file: &dyn File) -> Result<Vec<u8>> {
    read_within(file, file.length()? as usize)
}

/// The same, of the file's first `file_bytes`.
pub(crate) fn read_within(file: &dyn File, file_bytes: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut wanted = 4096;
    loop {
        let known = bytes.len();
        if bytes.try_reserve_exact(wanted - known).is_err() {
            let message = format!("not enough memory to read a log of {wanted} bytes");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        bytes.resize(wanted, 0);
        file.read_at(known as u64, &mut bytes[known..])?;
        let end = log::FIRST_RECORD + log::records(&bytes).map(<[u8]>::len).sum::<usize>();
        let next_bytes = word_at(&bytes, end + 8).unwrap_or(log::RECORD_HEADER_BYTES as u64);
        let next_end = end.saturating_add(next_bytes as usize);
        if next_end <= bytes.len() || next_end > file_bytes {
            bytes.truncate(end);
            return Ok(bytes);
        }
        wanted = next_end.max(2 * wanted).min(file_bytes);
    }
}

/// Whether a log that [`read`] gave as `bytes` has another salt by now.
pub(crate) fn was_emptied(file: &dyn File, bytes: &[u8]) -> Result<bool> {
    let mut salt = [0; 8];
    fence(Acquire);
    file.read_at(0, &mut salt).map(|_| !bytes.starts_with(&salt))
}

/// Empties a log that [`read`] gave as `bytes`.
fn change_salt(file: &dyn File, bytes: &[u8]) -> Result<()> {
    file.write_at(0, &word_at(bytes, 0).unwrap_or(0).wrapping_add(1).to_le_bytes())
}
