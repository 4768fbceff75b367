//! What the user supplies.

/// A structure that knows nothing of threads.
pub trait Sequential {
    /// A change. It is dropped once every replica has applied it.
    type Update;
    /// What a change gives back.
    type Outcome;

    /// Makes the change. Equal structures must stay equal, and give equal outcomes.
    fn apply(&mut self, update: &Self::Update) -> Self::Outcome;
}

/// One part of a [`Partitioned`](crate::Partitioned) structure, some of whose updates span them all.
pub trait Partition: Sequential {
    /// Like [`apply`](Sequential::apply), with every partition of one replica, in order.
    fn apply_across(partitions: &mut [&mut Self], update: &Self::Update) -> Self::Outcome;
}

/// How a structure is replicated.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub(crate) replicas: usize,
    pub(crate) threads: usize,
    pub(crate) log_entries: usize,
    pub(crate) wait: fn(),
}

impl Config {
    /// So many replicas, each of which so many threads can join at once. Zero counts as one.
    pub fn new(replicas: usize, threads_per_replica: usize) -> Self {
        let (replicas, threads) = (replicas.max(1), threads_per_replica.max(1));
        Self { replicas, threads, log_entries: 1024, wait: core::hint::spin_loop }
    }

    /// How far a replica can fall behind before another's thread brings it up to date: 1,024 updates
    /// by default. It is rounded up to a power of two, and to the threads of one replica.
    #[must_use]
    pub fn log_entries(self, log_entries: usize) -> Self {
        Self { log_entries, ..self }
    }

    /// What a thread calls, again and again, while it waits for another. Where threads outnumber
    /// processors it should yield.
    #[must_use]
    pub fn waiting_by(self, wait: fn()) -> Self {
        Self { wait, ..self }
    }
}
