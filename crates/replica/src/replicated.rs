//! A structure with one log.

use crate::{Config, Partitioned, PartitionedHandle, Sequential};
use core::fmt;

/// A sequential structure with a copy for each node. See the [crate's page](crate).
pub struct Replicated<S: Sequential>(Partitioned<S>);

/// One thread's way to a [`Replicated`] structure, through one replica.
pub struct Handle<'a, S: Sequential>(PartitionedHandle<'a, S>);

impl<S: Sequential> Replicated<S> {
    /// `make` is given each replica's number, and must make them all equal.
    pub fn new(config: Config, mut make: impl FnMut(usize) -> S) -> Self {
        Self(Partitioned::new(config, 1, |replica, _| make(replica)))
    }

    /// `None` if there is no such replica, or it has all its threads.
    pub fn join(&self, replica: usize) -> Option<Handle<'_, S>> {
        self.0.join(replica).map(Handle)
    }

    /// Joins as one particular thread of a replica, which writes to no memory that the others do.
    /// For code that cannot keep a handle, and knows its processor. `None` if that place is taken.
    #[inline]
    pub fn join_at(&self, replica: usize, thread: usize) -> Option<Handle<'_, S>> {
        self.0.join_at(replica, thread).map(Handle)
    }

    /// How many entries its log has ever taken.
    #[doc(hidden)]
    pub fn logged(&self) -> u64 {
        self.0.logged()
    }
}

impl<S: Sequential> Handle<'_, S> {
    /// Makes a change. Every read that begins after this returns sees it, on any replica.
    #[inline]
    pub fn update(&mut self, update: S::Update) -> S::Outcome {
        self.0.update(0, update)
    }

    /// Shows the structure to `read`. Updates of this replica wait meanwhile.
    #[inline]
    pub fn read<T>(&mut self, read: impl FnOnce(&S) -> T) -> T {
        self.0.read(0, read)
    }

    /// Brings the replica up to date, so that no other node has to. For an idle thread to call.
    pub fn catch_up(&mut self) {
        self.0.catch_up();
    }
}

impl<S: Sequential> fmt::Debug for Replicated<S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Replicated")
    }
}

impl<S: Sequential> fmt::Debug for Handle<'_, S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
