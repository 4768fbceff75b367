//! A structure with several logs.

use crate::protocol::{Protocol, Seat};
use crate::{Config, Partition, Sequential};
use core::fmt;

/// A replicated structure in *partitions*, each with a log of its own, so that updates of different
/// ones go on side by side. Scans, which read or change them all, are linearizable too, and slower.
///
/// Each operation names its *class*, such as the hash of a key. Operations that do not commute must
/// have the same one. Its partition is the class modulo their number.
pub struct Partitioned<S: Sequential>(Protocol<S>);

/// One thread's way to a [`Partitioned`] structure, through one replica.
pub struct PartitionedHandle<'a, S: Sequential> {
    protocol: &'a Protocol<S>,
    seat: Seat,
}

impl<S: Sequential> Partitioned<S> {
    /// `make` is given the numbers of a replica and of a partition, and must make a partition's
    /// replicas equal. Zero partitions count as one.
    pub fn new(config: Config, partitions: usize, make: impl FnMut(usize, usize) -> S) -> Self {
        Self(Protocol::new(config, partitions.max(1), make))
    }

    /// `None` if there is no such replica, or it has all its threads.
    pub fn join(&self, replica: usize) -> Option<PartitionedHandle<'_, S>> {
        self.0.join(replica).map(|seat| PartitionedHandle { protocol: &self.0, seat })
    }

    /// Like [`Replicated::join_at`](crate::Replicated::join_at).
    #[inline]
    pub fn join_at(&self, replica: usize, thread: usize) -> Option<PartitionedHandle<'_, S>> {
        self.0.join_at(replica, thread).map(|seat| PartitionedHandle { protocol: &self.0, seat })
    }

    /// How many entries its logs have ever taken.
    #[doc(hidden)]
    pub fn logged(&self) -> u64 {
        self.0.logged()
    }
}

impl<S: Sequential> PartitionedHandle<'_, S> {
    #[inline]
    fn partition(&self, class: usize) -> usize {
        if class == 0 { 0 } else { class % self.protocol.partitions() }
    }

    /// Changes one partition.
    #[inline]
    pub fn update(&mut self, class: usize, update: S::Update) -> S::Outcome {
        self.protocol.update(self.seat, self.partition(class), update)
    }

    /// Shows one partition to `read`.
    #[inline]
    pub fn read<T>(&mut self, class: usize, read: impl FnOnce(&S) -> T) -> T {
        self.protocol.read(self.seat, self.partition(class), read)
    }

    /// Shows every partition to `read`, in order, as they were at one moment.
    pub fn scan<T>(&mut self, read: impl FnOnce(&[&S]) -> T) -> T {
        self.protocol.scan(self.seat, read)
    }

    /// Changes any partitions at one moment, by [`Partition::apply_across`].
    pub fn update_across(&mut self, update: S::Update) -> S::Outcome
    where
        S: Partition,
    {
        self.protocol.update_across(self.seat, update, S::apply_across)
    }

    /// Brings the replica up to date, so that no other node has to. For an idle thread to call.
    pub fn catch_up(&mut self) {
        self.protocol.catch_up(self.seat.replica);
    }
}

impl<S: Sequential> Drop for PartitionedHandle<'_, S> {
    fn drop(&mut self) {
        self.protocol.leave(self.seat);
    }
}

impl<S: Sequential> fmt::Debug for Partitioned<S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Partitioned({})", self.0.partitions())
    }
}

impl<S: Sequential> fmt::Debug for PartitionedHandle<'_, S> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.seat.fmt(out)
    }
}
