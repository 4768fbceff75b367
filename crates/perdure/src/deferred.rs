//! Commits that return before they are synced.

use crate::{Result, Store, WriteTx};

impl Store {
    /// Like [`write`](Self::write), but on disk it returns before its sync, which is many times
    /// faster. On other media, and through a daemon, there is no difference.
    ///
    /// Every process sees the commit at once, and it survives the death of this one. Power loss may
    /// take the latest commits, each whole, but none that is older than
    /// [`Options::sync_interval`](crate::Options::sync_interval) plus the time of one sync, and none
    /// from before a [`sync`](Self::sync), a durable commit, or the store being dropped.
    ///
    /// If this process dies before its interval is up, the next transaction of any process syncs
    /// what is due. Failing that, Linux writes it out by itself, by default within 35 seconds.
    ///
    /// A transaction that makes or deletes an object, or changes over 1 MiB, is synced regardless.
    pub fn write_deferred<T>(&self, mut body: impl FnMut(&mut WriteTx) -> Result<T>) -> Result<T> {
        self.start_syncing()?;
        self.write(|tx| {
            tx.session.defer_sync();
            body(tx)
        })
    }

    /// With no threads, syncing falls to the next transaction that finds a commit overdue.
    pub(crate) fn start_syncing(&self) -> Result<()> {
        #[cfg(feature = "std")]
        if self.medium() == crate::Medium::Disk && !self.pool.store.is_served() {
            self.syncer.start(&self.pool)?;
        }
        Ok(())
    }

    /// Makes every commit so far durable, from whichever process. It may be called inside a
    /// transaction, which it leaves as it is.
    pub fn sync(&self) -> Result<()> {
        self.pool.sync()
    }
}
