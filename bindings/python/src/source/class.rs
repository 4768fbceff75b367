//! The methods that the package's `Store` and `Snapshot` are made of.

use super::{Settings, Shared, State};
use crate::document::{self, Document};
use crate::failure::{Outcome, raise};
use crate::transaction::{self, Open};
use crate::{lock, names, waiting};
use perdure::dynamic::session;
use perdure::{Medium, ObjectId, Options, native};
use perdure_engine::Mode;
use perdure_format::checksum;
use pyo3::prelude::*;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};

#[pyclass(frozen, module = "perdure._native")]
pub struct Source(pub Arc<Shared>);

#[pymethods]
impl Source {
    /// `path` has no symbolic links.
    #[new]
    fn new(
        py: Python<'_>,
        path: PathBuf,
        read_only: bool,
        create: bool,
        settings: Settings,
    ) -> Outcome<Self> {
        waiting::enter(py);
        let (deferred, timeout, pmem, transaction_bytes, snapshot_bytes, ref context) = settings;
        let options = Options::new()
            .read_only(read_only)
            .create(create)
            .timeout(waiting::seconds(timeout))
            .transaction_bytes(transaction_bytes)
            .snapshot_bytes(snapshot_bytes);
        let options = if pmem { options.medium(Medium::Pmem) } else { options };
        let options = context.iter().fold(options, |options, name| options.context(name));
        let store = py.detach(|| options.open_waiting_by(&path, Some(&waiting::Waiter)))?;
        let engine = native::engine(&store).clone();
        let way_in = [path.as_os_str().as_bytes(), context.as_deref().unwrap_or("").as_bytes()];
        let shared = Shared {
            identity: checksum::of(&way_in.join(&0), engine.root().bits() as u64),
            path,
            is_read_only: read_only,
            snapshot: None,
            is_deferred: deferred,
            settings,
            medium: store.medium(),
            forks: engine.platform().forks(),
            forks_at_start: engine.platform().forks().load(Relaxed),
            state: Mutex::new(State::Store(store, Vec::new())),
            documents: Mutex::default(),
            snapshots: Mutex::default(),
        };
        Ok(Self(Arc::new(shared)))
    }

    #[getter]
    fn path(&self) -> &std::ffi::OsStr {
        self.0.path.as_os_str()
    }

    #[getter]
    fn read_only(&self) -> bool {
        self.0.is_read_only
    }

    #[getter]
    fn snapshot_serial(&self) -> Option<u64> {
        self.0.snapshot
    }

    fn check_open(&self) -> Outcome<()> {
        self.0.check_open()
    }

    /// What the constructor takes after `create`.
    #[getter]
    fn settings(&self) -> Settings {
        self.0.settings.clone()
    }

    #[getter]
    fn identity(&self) -> u64 {
        self.0.identity
    }

    #[getter]
    fn medium(&self) -> String {
        self.0.medium.to_string()
    }

    #[getter]
    fn closed(&self) -> bool {
        matches!(*lock(&self.0.state), State::Closed)
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let snapshots = std::mem::take(&mut *lock(&self.0.snapshots));
        snapshots.iter().filter_map(Weak::upgrade).try_for_each(|it| Self(it).close(py))?;
        document::free_orphans(py, &self.0);
        let state = std::mem::replace(&mut *lock(&self.0.state), State::Closed);
        let documents = std::mem::take(&mut *lock(&self.0.documents));
        documents.values().filter_map(Weak::upgrade).for_each(|document| document.let_go());
        py.detach(|| drop(state));
        waiting::check_interruption()
    }

    fn snapshot(&self, py: Python<'_>) -> Outcome<Self> {
        waiting::enter(py);
        let state = Mutex::new(State::Snapshot(self.0.store()?.snapshot()?));
        let (path, snapshot) = (self.0.path.clone(), Some(transaction::next_serial()));
        let source = Arc::new(Shared {
            path,
            is_read_only: true,
            snapshot,
            settings: self.0.settings.clone(),
            forks_at_start: self.0.forks.load(Relaxed),
            state,
            documents: Mutex::default(),
            snapshots: Mutex::default(),
            ..*self.0
        });
        let mut snapshots = lock(&self.0.snapshots);
        snapshots.retain(|snapshot| snapshot.strong_count() != 0);
        snapshots.push(Arc::downgrade(&source));
        Ok(Self(source))
    }

    /// `None` for `deferred` is as the store was opened.
    fn begin(&self, py: Python<'_>, read_only: bool, deferred: Option<bool>) -> Outcome<Open> {
        waiting::enter(py);
        let mode = if read_only { Mode::Read } else { Mode::Write };
        Open::begin(py, &self.0, mode, deferred.unwrap_or(self.0.is_deferred))
    }

    fn sync(&self, py: Python<'_>) -> Outcome<()> {
        let store = self.0.store()?;
        Ok(py.detach(|| store.sync())?)
    }

    /// Gives the numbers of objects and of values that were freed, the bytes, and the obstacles.
    fn gc(&self, py: Python<'_>) -> Outcome<(u64, u64, u64, Vec<String>)> {
        transaction::refuse_inside(self.0.identity, "collect garbage")?;
        document::free_orphans(py, &self.0);
        let store = self.0.store()?;
        let report = py.detach(|| store.gc())?;
        waiting::check_interruption()?;
        let obstacles = report.obstacles.iter().map(|(_, error)| error.to_string()).collect();
        Ok((report.objects_freed, report.values_freed, report.bytes_returned, obstacles))
    }

    fn get<'py>(
        &self,
        name: &Bound<'py, pyo3::types::PyString>,
        default: Bound<'py, PyAny>,
    ) -> Outcome<Bound<'py, PyAny>> {
        Ok(names::get(name.py(), &self.0, name.to_str()?)?.unwrap_or(default))
    }

    fn has(&self, py: Python<'_>, name: &str) -> Outcome<bool> {
        self.0.read(py, None, |reading| Ok(names::find(reading.tx, name)?.is_some()))
    }

    #[pyo3(signature = (directory, most = usize::MAX))]
    fn names(&self, py: Python<'_>, directory: &str, most: usize) -> Outcome<Vec<String>> {
        self.0.read(py, None, |reading| Ok(names::list(reading.tx, directory, true, most)?))
    }

    fn put(&self, name: &str, value: &Bound<'_, PyAny>) -> Outcome<()> {
        names::put(&self.0, name, value)
    }

    fn load(&self, name: &str, items: &Bound<'_, PyAny>, is_map: bool) -> Outcome<()> {
        names::load(&self.0, name, items, is_map)
    }

    fn remove(&self, py: Python<'_>, name: &str) -> Outcome<bool> {
        self.0.write(py, |tx| Ok(names::remove(tx, name)?))
    }

    fn rename(&self, py: Python<'_>, old: &str, new: &str, replace: bool) -> Outcome<()> {
        self.0.write(py, |tx| {
            Ok(if replace { tx.rename_over(old, new) } else { tx.rename(old, new) }?)
        })
    }

    /// The view that `View._reference` gave these for.
    fn view<'py>(
        &self,
        py: Python<'py>,
        kind: u8,
        object: &str,
        offset: u64,
        generation: u32,
        read_only: bool,
    ) -> Outcome<Bound<'py, PyAny>> {
        let id = ObjectId::from_hex(object)
            .ok_or_else(|| raise("InvalidInput", "that is no ID of an object"))?;
        let anchor = perdure::doc::raw::Anchor { offset, generation };
        let view = crate::view::make(py, kind, Document::of(&self.0, id), anchor, read_only)?;
        // The sender may let go of it at any moment. If this fails, so will the first use.
        let _ = self
            .0
            .read(py, None, |reading| Ok(Document::of(&self.0, id).keep(session(reading.tx))?));
        Ok(waiting::check_interruption().map(|()| view)?)
    }
}
