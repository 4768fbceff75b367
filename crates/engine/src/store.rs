//! An open store, and its settings.

use crate::creation::{create, find_or_make_room};
use crate::error::if_found;
use crate::lock::{Control, token};
use crate::platform::{Medium, Open, Platform, Tokens};
use crate::served::board::{PIN_EPOCH, RIGHTS_EPOCH};
use crate::served::takeover::Takeover;
use crate::{Error, ErrorKind, Result, Watched, log};
use alloc::{boxed::Box, sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use perdure_format::{ObjectId, files};
use spin::mutex::SpinMutex;

#[derive(Clone, Debug)]
pub struct Settings {
    pub create: bool,
    pub read_only: bool,
    /// How long a transaction waits for another.
    pub timeout_ns: u64,
    /// How much of existing objects one transaction on disk may change, in whole pages.
    pub transaction_bytes: u64,
    /// How many objects stay mapped before unused ones are evicted.
    pub mappings: usize,
    /// The size of the redo log, which a larger record passes until the next checkpoint.
    pub redo_bytes: u64,
    /// How long a deferred commit may wait before a transaction that meets it syncs it.
    pub sync_interval_ns: u64,
    /// How much a snapshot may have writers keep for it.
    pub snapshot_bytes: u64,
    pub is_daemon: bool,
    /// How long a daemon's client may hold others up before its objects are taken from it.
    pub patience_ns: u64,
    pub find_source: Option<crate::FindSource>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            create: true,
            read_only: false,
            timeout_ns: 30_000_000_000,
            transaction_bytes: 1 << 30,
            mappings: 16_384,
            redo_bytes: 256 << 10,
            sync_interval_ns: 1_000_000_000,
            snapshot_bytes: 4 << 30,
            is_daemon: false,
            patience_ns: 5_000_000_000,
            find_source: None,
        }
    }
}

/// What the sessions of one process share.
pub struct Store {
    pub(crate) platform: Box<dyn Platform>,
    pub(crate) settings: Settings,
    pub(crate) medium: Medium,
    /// Absent for a daemon's client, and for a guest: a process that may not write to the store's
    /// directory.
    pub(crate) control: Option<Control>,
    /// A daemon's client has these instead.
    pub(crate) epochs: Option<Watched>,
    pub(crate) takeover: SpinMutex<Option<Takeover>>,
    /// Why a process that may write is a guest: a copy's control file has holes, on a full disk.
    pub(crate) lack_of_room: Option<Error>,
    pub(crate) mappings: AtomicUsize,
    root: ObjectId,
    /// The token that objects tied to this process name, and the fork count it was taken under.
    process_token: (AtomicU64, AtomicU64),
}

impl Store {
    pub fn open(platform: Box<dyn Platform>, settings: Settings) -> Result<Arc<Self>> {
        if let Some(daemon) = platform.daemon() {
            let (epochs, medium, root) =
                (Some(daemon.epochs()?), platform.medium()?, daemon.root());
            return Ok(Arc::new(Self { epochs, ..Self::with(platform, settings, medium, root) }));
        }
        let existing = find_or_make_room(&*platform, &settings)?;
        let mapped = platform.open(files::CONTROL, Open::Create).and_then(|it| Control::map(&*it));
        let (control, lack_of_room) = match mapped {
            Err(error) if existing.is_none() => return Err(error),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => (None, None),
            Err(error) if error.kind() == ErrorKind::NoSpace => (None, Some(error)),
            mapped => (Some(mapped?), None),
        };
        let medium = platform.medium()?;
        let root = match existing {
            Some(root) => root,
            None => create(&*platform, medium, &settings)?,
        };
        Ok(Arc::new(Self { control, lack_of_room, ..Self::with(platform, settings, medium, root) }))
    }

    fn with(
        platform: Box<dyn Platform>,
        settings: Settings,
        medium: Medium,
        root: ObjectId,
    ) -> Self {
        let (control, epochs, takeover, lack_of_room, mappings, process_token) = Default::default();
        Self {
            platform,
            settings,
            medium,
            control,
            epochs,
            takeover,
            lack_of_room,
            mappings,
            root,
            process_token,
        }
    }

    #[inline]
    pub fn is_served(&self) -> bool {
        self.epochs.is_some()
    }

    /// Changes whenever a snapshot is taken.
    #[inline]
    pub fn pin_epoch(&self) -> u64 {
        match (&self.control, &self.epochs) {
            (Some(control), _) => control.pin_epoch().load(Ordering::SeqCst),
            (_, epochs) => epochs.as_ref().map_or(0, |epochs| epochs.load(PIN_EPOCH)),
        }
    }

    /// Changes whenever someone may have lost a right, or an object gets a new file.
    #[inline]
    pub fn rights_epoch(&self) -> u64 {
        match (&self.control, &self.epochs) {
            (Some(control), _) => control.replacements().load(Ordering::SeqCst),
            (_, epochs) => epochs.as_ref().map_or(0, |epochs| epochs.load(RIGHTS_EPOCH)),
        }
    }

    pub fn medium(&self) -> Medium {
        self.medium
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn platform(&self) -> &dyn Platform {
        &*self.platform
    }

    /// The object that the store was made with, which holds the top directory of names.
    pub fn root(&self) -> ObjectId {
        self.root
    }

    /// Every object that has a file, in order. Some may turn out to be gone.
    pub fn objects(&self) -> Result<Vec<ObjectId>> {
        let mut ids = list_ids(&*self.platform, files::OBJECTS)?;
        ids.extend(list_ids(&*self.platform, files::VOLATILE)?);
        ids.sort_unstable();
        Ok(ids)
    }

    /// The size of the logs' files.
    pub fn log_bytes(&self) -> Result<u64> {
        let undo = log::undo_logs(&*self.platform)?.into_iter().map(|(path, _)| path);
        undo.chain([files::REDO.into()]).map(|path| self.file_bytes(&path)).sum()
    }

    /// The length of one of the store's files, or 0 if it is absent.
    pub fn file_bytes(&self, path: &str) -> Result<u64> {
        if_found(self.platform.open(path, Open::Read))?.map_or(Ok(0), |file| file.length())
    }

    /// A token that is held until this process ends.
    pub(crate) fn process_token(&self) -> Result<u64> {
        let (known, taken_under) = &self.process_token;
        let forks = self.platform.forks().load(Ordering::Relaxed) + 1;
        if taken_under.load(Ordering::Acquire) != forks {
            let tokens = self.platform.tokens(true)?;
            known.store(token::take_unique(&*self.platform, &*tokens)?, Ordering::Relaxed);
            taken_under.store(forks, Ordering::Release);
            keep_until_exit(tokens);
        }
        Ok(known.load(Ordering::Relaxed))
    }
}

/// Keeps them reachable, so that no leak checker reports them.
fn keep_until_exit(tokens: Box<dyn Tokens>) {
    static KEPT: SpinMutex<Vec<Box<dyn Tokens>>> = SpinMutex::new(Vec::new());
    // No waiting: after a fork, the thread that holds the lock may be gone.
    match KEPT.try_lock() {
        Some(mut kept) => kept.push(tokens),
        None => core::mem::forget(tokens),
    }
}

pub(crate) fn list_ids(platform: &dyn Platform, directory: &str) -> Result<Vec<ObjectId>> {
    let names = if_found(platform.list(directory))?.unwrap_or_default();
    Ok(names.iter().filter_map(|name| ObjectId::from_hex(name)).collect())
}
