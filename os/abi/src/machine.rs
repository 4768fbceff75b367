//! What the kernel tells a thread of itself and of the machine.

use crate::Id;
use bytemuck::{Pod, Zeroable};

/// What [`Identify`](crate::Call::Identify) gives.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Identity {
    /// The caller's own control object.
    pub thread: Id,
    /// The process that it is in, which inside a gate is the service's.
    pub process: Id,
    /// The view that it is in.
    pub view: Id,
    /// The context that it is in.
    pub context: Id,
    /// Differs at each boot.
    pub boot: Id,
    /// The processor that it was on.
    pub cpu: u64,
    /// That processor's node.
    pub node: u64,
    /// How many processors there are.
    pub cpus: u64,
    /// How many nodes there are.
    pub nodes: u64,
    /// The clock of deadlines is the time-stamp counter times this, over 2³².
    pub clock_scale: u64,
    /// What to add to that clock for the time since 1970.
    pub epoch_ns: u64,
}

/// For tests and figures.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Counts {
    /// Of this thread.
    pub calls: u64,
    /// Of this thread.
    pub faults: u64,
    /// Entries in the logs of the caller's address space and of the two tables.
    pub logged: u64,
    /// Interrupts that were sent to empty another processor's TLB.
    pub shootdowns: u64,
    pub pages: u64,
    pub free_pages: u64,
    pub free_nvdimm_pages: u64,
    pub heap_bytes: u64,
    pub objects: u64,
    /// Hashes of one node's replicas: the caller's page tables, the processes, the objects.
    pub digests: [u64; 3],
    /// How many of the pages that this node's page tables reach lie on another.
    pub remote_pages: u64,
}
