//! Keeping several requests under way, in bounded memory.

use crate::process::lock;
use perdure::Result;
use std::sync::{Mutex, OnceLock, mpsc};
use std::thread;

const THREADS: usize = 16;

/// Runs `work` on all that `produce` hands over. The first failure of either ends both.
pub fn for_each<T: Send, R>(
    produce: impl FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<R>,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<R> {
    let (sender, receiver) = mpsc::sync_channel(THREADS);
    let (receiver, failure) = (Mutex::new(receiver), OnceLock::new());
    let next = || lock(&receiver).recv().ok();
    let check = || failure.get().cloned().map_or(Ok(()), Err);
    let produced = thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                while let Some(item) = next() {
                    let _ = check().and_then(|()| work(item)).map_err(|error| failure.set(error));
                }
            });
        }
        let sender = sender;
        produce(&mut |item| check().map(|()| _ = sender.send(item)))
            .inspect_err(|error| _ = failure.set(error.clone()))
    });
    check().and(produced)
}
