//! How a store is opened.

use crate::names::Resolvers;
use crate::{Medium, ObjectId, ReadTx, Result, Store};
use alloc::{boxed::Box, string::String, sync::Arc};
use core::{fmt, time::Duration};
use perdure_engine::{Platform, Settings};

/// Settings for opening a [`Store`]. They belong to the process, and are not stored.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    settings: Settings,
    medium: Option<Medium>,
    context: Option<String>,
    resolvers: Resolvers,
}

/// `$PERDURE_STORE`, else `$XDG_DATA_HOME/perdure`.
#[cfg(feature = "std")]
#[doc(hidden)]
pub fn default_store() -> Option<std::path::PathBuf> {
    use std::{env, path::PathBuf};
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    variable("PERDURE_STORE").or_else(|| {
        let given = variable("XDG_DATA_HOME").filter(|path| path.is_absolute());
        Some(given.or_else(|| Some(env::home_dir()?.join(".local/share")))?.join("perdure"))
    })
}

impl Options {
    /// The settings that [`Store::open`] uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether to make the store if there is none. On by default.
    pub fn create(mut self, create: bool) -> Self {
        self.settings.create = create;
        self
    }

    /// Refuses write transactions, and never makes a store. Without this, a store that the user
    /// may only read still opens, and refuses them too.
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.settings.read_only = read_only;
        self
    }

    /// Insists on a medium. A store on tmpfs can be used as [`Medium::Pmem`], with all its
    /// cache-line flushes, for tests and benchmarks.
    pub fn medium(mut self, medium: Medium) -> Self {
        self.medium = Some(medium);
        self
    }

    /// How long a transaction waits for another before it fails. 30 seconds by default.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.settings.timeout_ns = timeout.as_nanos().try_into().unwrap_or(u64::MAX);
        self
    }

    /// How much of existing objects one transaction on disk may change, counted in 4 KiB pages.
    /// It needs up to twice that in memory, or more in proportion where the system's pages are
    /// larger. 1 GiB by default. New objects do not count.
    pub fn transaction_bytes(mut self, limit: u64) -> Self {
        self.settings.transaction_bytes = limit;
        self
    }

    /// How long a [deferred commit](Store::write_deferred) may go unsynced. One second by default.
    /// With `Duration::MAX`, no thread is started to sync them.
    pub fn sync_interval(mut self, interval: Duration) -> Self {
        self.settings.sync_interval_ns = interval.as_nanos().try_into().unwrap_or(u64::MAX);
        self
    }

    /// How much space writers may use for one [snapshot](Store::snapshot) that this process takes,
    /// before it expires. 4 GiB by default.
    pub fn snapshot_bytes(mut self, limit: u64) -> Self {
        self.settings.snapshot_bytes = limit;
        self
    }

    /// How many objects stay mapped before the longest unused are evicted. 16,384 by default.
    pub fn mappings(mut self, count: usize) -> Self {
        self.settings.mappings = count;
        self
    }

    /// Adds a resolver for [late pointers](crate::WriteTx::point_late_with). The one called `""`
    /// serves those that name none, and looks names up in the store unless it is replaced here.
    pub fn resolver(
        mut self,
        name: &str,
        resolve: impl Fn(&ReadTx, &str) -> Result<ObjectId> + Send + Sync + 'static,
    ) -> Self {
        self.resolvers.0.insert(name.into(), Arc::new(resolve));
        self
    }

    /// Picks the security context that a daemon holds this process to. Without it, the store's
    /// owner has every right, and any other user is in its only context.
    pub fn context(mut self, name: &str) -> Self {
        self.context = Some(name.into());
        self
    }

    /// Opens the store in the directory `path`, or the one behind the daemon whose socket that is.
    /// A directory that a daemon serves is opened through it too.
    #[cfg(feature = "std")]
    pub fn open(&self, path: impl AsRef<std::path::Path>) -> Result<Store> {
        self.open_waiting_by(path.as_ref(), None)
    }

    #[cfg(feature = "std")]
    #[doc(hidden)]
    pub fn open_waiting_by(
        &self,
        path: &std::path::Path,
        waiter: Option<&'static dyn perdure_linux::Waiter>,
    ) -> Result<Store> {
        let linux = perdure_linux::Linux::new(path, self.medium)?.waiting_by(waiter);
        let timeout = Duration::from_nanos(self.settings.timeout_ns);
        let platform = perdure_client::open(linux, self.context.clone(), timeout)?;
        let settings =
            Settings { find_source: Some(crate::origins::find_source), ..self.settings.clone() };
        self.open_engine(perdure_engine::Store::open(platform, settings)?)
    }

    #[doc(hidden)]
    pub fn open_engine(&self, store: Arc<perdure_engine::Store>) -> Result<Store> {
        Store::new(store, self.resolvers.clone())
    }

    #[doc(hidden)]
    pub fn open_on(&self, platform: Box<dyn Platform>) -> Result<Store> {
        self.open_engine(perdure_engine::Store::open(platform, self.settings.clone())?)
    }

    #[doc(hidden)]
    pub fn redo_bytes(mut self, size: u64) -> Self {
        self.settings.redo_bytes = size;
        self
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Options")
            .field("create", &self.settings.create)
            .field("read_only", &self.settings.read_only)
            .field("medium", &self.medium)
            .field("context", &self.context)
            .field("timeout", &Duration::from_nanos(self.settings.timeout_ns))
            .finish_non_exhaustive()
    }
}
