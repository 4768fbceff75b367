//! Getting space back: [`Store::gc`], [`ReadTx::hold`](crate::ReadTx::hold) and [`Store::leaks`].
//!
//! ```
//! # let directory = tempfile::tempdir().unwrap();
//! let store = perdure::Store::open(directory.path())?;
//! store.write(|tx| tx.put("/primes", "", &[2, 3, 5]))?;
//! let hold = store.read(|tx| tx.hold(tx.lookup("/primes")?))?;
//! store.write(|tx| tx.remove("/primes"))?;
//! assert_eq!(store.gc()?.objects_freed, 0);
//! drop(hold);
//! assert_eq!(store.gc()?.objects_freed, 1);
//! # Ok::<(), perdure::Error>(())
//! ```

mod hold;
mod leaks;
mod listing;
mod objects;
mod reach;
mod run;
mod scan;
mod sweep;
mod trace;
mod values;

pub use hold::Hold;
pub use leaks::Leak;

use crate::{Error, ObjectId, Result, Store};
use alloc::vec::Vec;
use run::Run;

/// A freed link can leave an object unreached, whose links in turn kept values alive.
const MOST_ROUNDS: usize = 8;

/// What [`Store::gc`] did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GcReport {
    /// Objects that nothing reached.
    pub objects_freed: u64,
    /// Objects that no name reaches, which a hold, a transaction or their lifetime keeps.
    pub objects_spared: u64,
    /// Files of objects that a crash left unborn or deleted.
    pub leftovers_removed: u64,
    /// Lists and maps of documents that nothing referred to.
    pub values_freed: u64,
    /// Lists and maps that no link leads to any more, which are again freed as soon as unset.
    pub values_unpinned: u64,
    /// Entries of foreign object tables that no pointer used.
    pub entries_freed: u64,
    /// The length of the objects' files that were removed, and of the tails cut off others.
    pub bytes_returned: u64,
    /// Objects that were damaged, unreadable or long locked. All they may refer to was kept.
    pub obstacles: Vec<(ObjectId, Error)>,
}

impl Store {
    /// Frees the objects and document values that nothing reaches, and gives space back to the
    /// file system.
    ///
    /// Other threads and processes can go on working. What they have locked or
    /// [hold](crate::ReadTx::hold) is spared, with all it reaches. An ID or a handle that is only
    /// kept in memory between transactions spares nothing.
    pub fn gc(&self) -> Result<GcReport> {
        self.gc_with_progress(|_, _| {})
    }

    /// Tells `progress` how many objects a round has read, and how many there are.
    #[doc(hidden)]
    pub fn gc_with_progress(&self, mut progress: impl FnMut(u64, u64)) -> Result<GcReport> {
        let _collector = self.write(|tx| tx.session.become_collector())?;
        #[cfg(feature = "std")]
        self.read(|tx| tx.check_collectable())?;
        let mut run = Run::new(self);
        for _ in 0..MOST_ROUNDS {
            run.obstacles.clear();
            let mut scan = run.scan(&mut progress)?;
            run.free_objects(&mut scan)?;
            let has_cut_links = run.obstacles.is_empty() && run.free_values(&mut scan)?;
            run.shrink(&scan.oversized)?;
            if !has_cut_links {
                break;
            }
        }
        Ok(GcReport { obstacles: run.obstacles.into_iter().collect(), ..run.report })
    }
}
