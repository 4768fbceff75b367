//! Removing the files of objects whose time is up, and those that dead processes left.

use super::Session;
use crate::Result;
use crate::error::if_found;
use crate::lock::token;
use crate::platform::{Open, Platform};
use crate::store::list_ids;
use alloc::format;
use perdure_format::files;
use perdure_format::header::{self, Identity, Tie};

impl Session {
    pub(super) fn has_ended(&self, tie: Tie) -> Result<bool> {
        has_ended(&*self.store.platform, tie, &|token| self.is_taken(token))
    }

    /// Removes the files that dead processes left.
    pub(super) fn sweep(&self) -> Result<()> {
        if let Some(link) = &self.link {
            return link.sweep();
        }
        let platform = &*self.store.platform;
        // Tools that copy a store may leave out its empty directories.
        files::DIRECTORIES.into_iter().try_for_each(|name| platform.make_directory(name))?;
        self.release_dead_pins()?;
        self.as_member(|_, control| crate::snapshot::sweep(platform, control))?;
        sweep_files(platform, &|token| self.is_taken(token))
    }
}

type IsTaken<'a> = &'a dyn Fn(u64) -> Result<bool>;

fn has_ended(platform: &dyn Platform, tie: Tie, is_taken: IsTaken<'_>) -> Result<bool> {
    match tie {
        Tie::None | Tie::Object(_) => Ok(false),
        Tie::Boot(boot) => Ok(platform.boot_id()? != boot),
        Tie::Process(owner) => Ok(!token::is_unique(owner) || !is_taken(owner)?),
    }
}

/// Removes the files of drafts whose maker died, of volatile objects that have ended, and the
/// companions of objects that are gone.
pub fn sweep_files(platform: &dyn Platform, is_taken: IsTaken<'_>) -> Result<()> {
    for name in platform.list(files::DRAFTS)? {
        if let Some(owner) = files::draft_owner(&name)
            && has_ended(platform, Tie::Process(owner), is_taken)?
        {
            if_found(platform.remove(&format!("{}/{name}", files::DRAFTS)))?;
        }
    }
    for name in if_found(platform.list(files::VOLATILE))?.unwrap_or_default() {
        if let Some(owner) = files::companion_owner(&name)
            && if_found(platform.open(&files::object(owner), Open::Read))?.is_none()
        {
            if_found(platform.remove(&files::companion(owner)))?;
        }
    }
    for path in list_ids(platform, files::VOLATILE)?.into_iter().map(files::object) {
        let Some(file) = if_found(platform.open(&path, Open::Read))? else { continue };
        let mut start = [0; header::IDENTITY_BYTES];
        file.read_at(0, &mut start)?;
        if Identity::decode(&start).map_or(Ok(true), |it| has_ended(platform, it.tie, is_taken))? {
            if_found(platform.remove(&path))?;
        }
    }
    Ok(())
}
