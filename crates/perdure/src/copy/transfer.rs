//! Objects on their way to and from another store, where they keep their IDs.
//!
//! An object travels in its **plain form**: zeros for its free space, no spare size, and a content
//! sum. Two stores that hold the same in it give the same bytes, so hashes show what has changed.

use super::{pack::WALK_LIMIT_BYTES, reach::Reach, scrub::write_comparable};
use crate::inspect::directories::Tree;
use crate::names::{DirectoryEntry, Path};
use crate::{Error, ErrorKind, ObjectId, ReadTx, Result, WriteTx};
use alloc::{format, vec::Vec};
use perdure_engine::{NewObject, Scope, if_found};
use perdure_format::header::{self, HEAP_START, Identity, SIZE_STEP, Tie};
use perdure_format::{checksum::content_sum, word_at};

pub use crate::origins::FETCHER;
pub use perdure_engine::Source;

pub const CHUNK_BYTES: u64 = 1 << 20;

/// The durable objects that a name reaches, itself first, and whether each is a directory.
pub fn reach(tx: &mut ReadTx, name: &str) -> Result<Vec<(ObjectId, bool)>> {
    let refuse = |why: &str| Err(Error::new(ErrorKind::InvalidInput, format!("{name} {why}")));
    let (start, mut found) = (tx.lookup_or_suggest(name)?, Vec::new());
    if start.is_volatile() {
        return refuse("is volatile, and means nothing on another machine: `cp` makes it last");
    }
    for id in Reach::of(tx, start, WALK_LIMIT_BYTES, |_| false)?.objects {
        tx.release();
        if is_stores_own(tx, id) {
            return refuse("reaches the top directory, which is this store's own: name one below");
        } else if has_bytes_past_its_size(tx.session.scope(id)?)? {
            return refuse("reaches a volume or a stream, which cannot be pushed: use `pack`");
        } else if !id.is_volatile() {
            found.push((id, tx.holds_names(id)?));
        }
    }
    Ok(found)
}

fn has_bytes_past_its_size(scope: Scope<'_>) -> Result<bool> {
    Ok(scope.header(header::FROZEN) == header::FROZEN_WITH_TAIL || crate::stream::is_stream(scope)?)
}

pub fn is_stores_own(tx: &ReadTx, id: ObjectId) -> bool {
    crate::own::objects(tx.session.store().root()).contains(&id)
}

/// Whether the object is alive. A lazy one is not, once the transaction [stays local](stay_local).
pub fn is_here(tx: &mut ReadTx, id: ObjectId) -> Result<bool> {
    tx.release();
    tx.is_alive(id)
}

/// Hands over each chunk of the plain form with its number, the first one last. Gives the size, or
/// `None` if there is no such object.
pub fn read_plain(
    tx: &mut ReadTx,
    id: ObjectId,
    out: &mut dyn FnMut(usize, Vec<u8>) -> Result<()>,
) -> Result<Option<u64>> {
    tx.release();
    let Some(scope) = if_found(tx.session.scope(id))? else { return Ok(None) };
    // The new sum would hide damage.
    scope.verify_sum()?;
    let size =
        scope.header(header::TOP).clamp(HEAP_START, scope.size()).next_multiple_of(SIZE_STEP);
    let (mut sum, mut first, mut chunk) = (0u64, Vec::new(), Vec::new());
    let put = |bytes: &mut [u8], at: u64, word: u64| {
        bytes[at as usize..][..8].copy_from_slice(&word.to_le_bytes());
    };
    write_comparable(scope, size, &mut |at, piece| {
        if at == 0 {
            put(piece, header::RESERVED, size);
        }
        sum = sum.wrapping_add(content_sum(at, piece));
        chunk.reserve_exact(size.saturating_sub(at).min(CHUNK_BYTES - at % CHUNK_BYTES) as usize);
        chunk.extend_from_slice(piece);
        let end = at + piece.len() as u64;
        match at / CHUNK_BYTES {
            _ if end != size && !end.is_multiple_of(CHUNK_BYTES) => {}
            0 => first = core::mem::take(&mut chunk),
            number => out(number as usize, core::mem::take(&mut chunk))?,
        }
        Ok(())
    })?;
    put(&mut first, header::SUM_STATE, header::SUM_KEPT);
    put(&mut first, header::SUM, sum);
    out(0, first).map(|()| Some(size))
}

/// Makes the object, or changes the one that is here, to hold what a plain form does.
pub fn arrive(tx: &mut WriteTx, id: ObjectId, plain: &dyn Source) -> Result<()> {
    let mut start = [0; HEAP_START as usize];
    plain.read(0, &mut start)?;
    let word = |at: u64| word_at(&start, at as usize).unwrap_or(0);
    let identity = Identity::decode(&start).ok().filter(|it| it.id == id && !id.is_volatile());
    let is_whole = word(header::TOP) <= plain.length();
    let identity =
        identity.filter(|_| is_whole && word(header::FROZEN) != header::FROZEN_WITH_TAIL);
    let identity = identity.ok_or_else(|| Error::damaged(id, "it came with a wrong header"))?;
    tx.release();
    // Even if it is new, since a lazy reader may know its ID.
    tx.session.try_lock(id).map_err(|error| tx.session.doom(error))?;
    if let Some(scope) = if_found(tx.session.scope(id))? {
        if (scope.seed(), scope.tie()) != (identity.seed, identity.tie) {
            return Err(Error::damaged(id, "another object came under its ID"));
        }
        for entry in entries_of(tx, id)? {
            tx.note_renaming(id, Some(entry), None);
        }
        tx.session.edit(id)?.become_like(word(header::TOP), |at, out| plain.read(at, out))?;
    } else {
        let read = |at, out: &mut [u8]| plain.read(at, out);
        receive(tx, id, (id, identity.tie), plain.length(), read)?;
        tx.session.seal(id, Some(word(header::SUM)))?;
    }
    for entry in entries_of(tx, id)? {
        tx.note_renaming(id, None, Some(entry));
    }
    Ok(())
}

/// Makes a draft, with this ID and tie, of the bytes of the other store's object `old`.
pub(super) fn receive(
    tx: &mut WriteTx,
    old: ObjectId,
    (id, tie): (ObjectId, Tie),
    size: u64,
    read: impl Fn(u64, &mut [u8]) -> Result<()>,
) -> Result<()> {
    let (mut new, mut at) = (NewObject::keeping(id), 0);
    if let Tie::Object(owner) = tie {
        new = new.tied_to(owner);
    }
    tx.session.receive(old, new, size, |out| {
        at += out.len() as u64;
        read(at - out.len() as u64, out)
    })
}

fn entries_of(tx: &ReadTx, id: ObjectId) -> Result<Vec<DirectoryEntry>> {
    tx.names_in(id)?.map(|name| Ok(*name?.1)).collect()
}

/// What bears a name, even if it has no file.
pub fn bearer(tx: &ReadTx, name: &str) -> Result<Option<ObjectId>> {
    let (parent, last) = Path::parse(name)?.split_last()?;
    let Some(directory) = tx.entry(parent)?.filter(|it| it.is_directory) else { return Ok(None) };
    let Some(entries) = tx.directory(directory.id())? else { return Ok(None) };
    Ok(entries.get(last)?.map(|entry| entry.id()))
}

/// For an object that has arrived, or is lazy.
pub fn give_name(tx: &mut WriteTx, name: &str, id: ObjectId, is_directory: bool) -> Result<()> {
    if bearer(tx, name)? != Some(id) {
        tx.check_place(name, is_directory, true)?;
        tx.put_entry(Path::parse(name)?, DirectoryEntry::new(id, is_directory))?;
    }
    if !is_directory {
        return Ok(());
    }
    let top = tx.session.store().root();
    let Some((_, directory)) = reader(tx).find_second_place(top)? else { return Ok(()) };
    let mut names = Tree::read(reader(tx), |_| false).names(directory);
    names.sort_unstable();
    let message = format!(
        "a directory has one name, and this pull would make one both {}: pull to the name that it \
         has here, or remove that first",
        names.join(" and ")
    );
    Err(Error::new(ErrorKind::AlreadyExists, message))
}

/// From now on, the transaction takes a lazy object for one that is not here.
pub fn stay_local(tx: &ReadTx) {
    tx.session.stay_local(true);
}

pub fn reader(tx: &mut WriteTx) -> &mut ReadTx {
    ReadTx::of_mut(&mut tx.session)
}
