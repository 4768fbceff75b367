//! What a process keeps for all its remotes. The child of a fork has none of its parent's threads
//! or connections, so it starts afresh.

use crate::cache::Cache;
use crate::lazy::Origins;
use perdure::{Error, Result};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use tokio::runtime::{Builder, Runtime};

pub struct Process {
    id: u32,
    runtime: Runtime,
    pub cache: Cache,
    pub origins: Mutex<Origins>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Process {
    pub fn get() -> Result<&'static Self> {
        static CURRENT: Mutex<Option<&Process>> = Mutex::new(None);
        let (id, mut current) = (std::process::id(), lock(&CURRENT));
        if let Some(process) = current.filter(|it| it.id == id) {
            return Ok(process);
        }
        let cache = Cache::from_environment()?;
        let runtime = Builder::new_multi_thread().enable_all().build().map_err(Error::other)?;
        let process = Box::leak(Box::new(Self { id, runtime, cache, origins: Mutex::default() }));
        Ok(*current.insert(process))
    }

    /// Unlike `block_on`, this may be called from a task of the caller's own.
    pub fn run<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        let (sender, receiver) = mpsc::channel();
        self.runtime.spawn(async move { sender.send(task.await).is_ok() });
        receiver.recv().map_err(|_| Error::other("a request ended with no answer"))
    }
}
