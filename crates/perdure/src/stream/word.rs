//! Waiting for a commit to change a word.

use crate::{Error, ErrorKind, Handle, Result, Store};
use alloc::format;
use core::fmt;
use perdure_engine::Watched;
use perdure_engine::platform::Open;
use perdure_linux::futex;
use std::time::{Duration, Instant};

/// A waiter looks this often by itself, since a writer may die between its commit and its wake.
const WATCH: Duration = Duration::from_secs(1);

/// A `u32` in an object, which processes can sleep on. It is changed in transactions like any other
/// value, and waiting takes only the right to read it. Use it outside transactions.
///
/// ```
/// use perdure::stream::Word;
/// use std::time::Duration;
/// # let directory = tempfile::tempdir().unwrap();
/// let store = perdure::Store::open(directory.path())?;
/// let version = store.write(|tx| tx.create("/version", 0u32))?;
/// let (mut ours, mut theirs) = (Word::new(&store, version), Word::new(&store, version));
/// let waiter = std::thread::spawn(move || theirs.wait(0, Duration::from_secs(60)));
///
/// store.write(|tx| tx.set(version, 1))?;
/// ours.wake()?;
/// assert_eq!(waiter.join().unwrap()?, 1);
/// # Ok::<(), perdure::Error>(())
/// ```
pub struct Word {
    store: Store,
    place: Handle<u32>,
    /// Only the system looks at this. It comes with the epoch of rights at which it was mapped.
    memory: Option<(Watched, u64)>,
}

impl Word {
    /// The word at this place.
    pub fn new(store: &Store, place: Handle<u32>) -> Self {
        Self { store: store.clone(), place, memory: None }
    }

    /// Sleeps until the word is other than `seen`, and gives what it is then. A change that nobody
    /// [wakes](Self::wake) for is noticed within a second.
    pub fn wait(&mut self, seen: u32, timeout: Duration) -> Result<u32> {
        let (start, at) = (Instant::now(), self.place.offset as usize);
        loop {
            let value = self.read()?;
            let left = timeout
                .checked_sub(start.elapsed())
                .filter(|_| !self.store.pool.store.platform().is_interrupted());
            match (left, &self.memory) {
                _ if value != seen => return Ok(value),
                (Some(left), Some((memory, _))) => futex::wait(memory, at, seen, left.min(WATCH)),
                _ => {
                    let message = format!(
                        "waited {:.0?} for the word at {:?} to change",
                        start.elapsed(),
                        self.place
                    );
                    return Err(Error::new(ErrorKind::Timeout, message));
                }
            };
        }
    }

    /// Wakes all who wait on the word, in any process. Call it after the commit.
    pub fn wake(&mut self) -> Result<()> {
        self.read()?;
        self.memory.as_ref().inspect(|(memory, _)| futex::wake(memory, self.place.offset as usize));
        Ok(())
    }

    /// Afterwards the object's file is mapped, and holds what was read.
    fn read(&mut self) -> Result<u32> {
        let Self { store, place, memory } = self;
        store.read(|tx| {
            let (value, epoch) = (*tx.get(*place)?, store.pool.store.rights_epoch());
            tx.session.drain_log()?;
            if memory.as_ref().is_none_or(|(_, mapped_at)| *mapped_at != epoch) {
                let file = tx.session.open_file(place.object, Open::Read)?;
                *memory = Some((Watched::map(&*file, place.offset as usize + 4)?, epoch));
            }
            Ok(value)
        })
    }
}

impl fmt::Debug for Word {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Word({:?})", self.place)
    }
}
