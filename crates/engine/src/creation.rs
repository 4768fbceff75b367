//! Telling whether a directory is a store, and making it one.

use crate::error::if_found;
use crate::lock::Opening;
use crate::platform::{Medium, Open, Platform};
use crate::store::list_ids;
use crate::{Error, ErrorKind, Result, Settings, log};
use alloc::format;
use perdure_format::header::{self, Identity, Tie};
use perdure_format::{ObjectId, files, word_at};

const NEW_META: &str = "meta.new";

/// The store's root object, or `None` with its directory ready for [`create`].
pub(crate) fn find_or_make_room(
    platform: &dyn Platform,
    settings: &Settings,
) -> Result<Option<ObjectId>> {
    let existing = match read_meta(platform)? {
        None => lost_meta(platform)?,
        root => root,
    };
    if existing.is_none() {
        if !settings.create || settings.read_only {
            let message = format!("there is no store at {}", platform.location());
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        platform.make_directory("")?;
        refuse_foreign_files(platform)?;
    }
    Ok(existing)
}

fn read_meta(platform: &dyn Platform) -> Result<Option<ObjectId>> {
    let Some(file) = if_found(platform.open(files::META, Open::Read))? else {
        return Ok(None);
    };
    let mut bytes = [0; files::META_BYTES];
    file.read_at(0, &mut bytes)?;
    let what = || format!("the file `{}` of the store at {}", files::META, platform.location());
    files::decode_meta(&bytes).map(Some).map_err(|refusal| Error::refused(what(), refusal))
}

fn refuse_foreign_files(platform: &dyn Platform) -> Result<()> {
    let ours = [files::META, NEW_META, files::CONTROL, files::REDO, "lost+found"];
    let is_ours = |name: &str| ours.contains(&name) || files::DIRECTORIES.contains(&name);
    match platform.list("")?.into_iter().find(|name| !is_ours(name)) {
        None => Ok(()),
        Some(name) => Err(Error::new(
            ErrorKind::InvalidInput,
            format!(
                "{} is not a store, and already holds `{name}`: choose an empty or new directory",
                platform.location()
            ),
        )),
    }
}

/// Makes the store, unless another process just did. Until `meta` is in place there is no store,
/// and the next creator starts again.
pub(crate) fn create(
    platform: &dyn Platform,
    medium: Medium,
    settings: &Settings,
) -> Result<ObjectId> {
    let tokens = platform.tokens(true)?;
    let _opening = Opening::take(platform, &*tokens, settings.timeout_ns)?;
    if let Some(root) = read_meta(platform)? {
        return Ok(root);
    }
    for directory in files::DIRECTORIES {
        platform.make_directory(directory)?;
    }
    remove_earlier_attempts(platform)?;
    let id = ObjectId::with_class(platform.random()?, false, false);
    let identity = Identity { id, seed: platform.random()? as u64, tie: Tie::None };
    let root = platform.open(&files::object(id), Open::Create)?;
    root.reserve(header::SIZE_STEP)?;
    root.write_at(0, &identity.empty_header(header::LIVE))?;
    root.sync()?;
    platform.sync_directory(files::OBJECTS)?;
    log::reserve_logs(platform, medium, settings)?;

    let meta = platform.open(NEW_META, Open::Create)?;
    meta.write_at(0, &files::encode_meta(id))?;
    meta.sync()?;
    platform.sync_directory("")?;
    // The first session to join makes this durable, before anything can be committed.
    platform.rename(NEW_META, files::META)?;
    Ok(id)
}

/// For a directory that had no `meta` a moment ago. A creator that died leaves an empty root at
/// most. More means that `meta` was lost, or that another process has just made the store.
fn lost_meta(platform: &dyn Platform) -> Result<Option<ObjectId>> {
    for id in list_ids(platform, files::OBJECTS)? {
        let Some(file) = if_found(platform.open(&files::object(id), Open::Read))? else { continue };
        let mut start = [0; header::HEAP_START as usize];
        file.read_at(0, &mut start)?;
        if word_at(&start, header::TOP as usize) > Some(header::HEAP_START) {
            let (place, meta) = (platform.location(), files::META);
            let message = format!("the store at {place} has lost its file `{meta}`: restore it");
            return read_meta(platform)?.map(Some).ok_or(Error::new(ErrorKind::Damaged, message));
        }
    }
    Ok(None)
}

fn remove_earlier_attempts(platform: &dyn Platform) -> Result<()> {
    lost_meta(platform)?;
    let ids = list_ids(platform, files::OBJECTS)?;
    ids.into_iter().try_for_each(|id| platform.remove(&files::object(id)))
}
