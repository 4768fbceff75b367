//! Waiting for other processors.

use crate::{arch, machine, space};
use perdure_replica::{Config, Handle, Replicated, Sequential};

pub type Lock<T> = spin::mutex::SpinMutex<T, Relax>;
pub type Guard<'a, T> = spin::mutex::SpinMutexGuard<'a, T>;

pub struct Relax;

impl spin::RelaxStrategy for Relax {
    fn relax() {
        relax();
    }
}

/// Whoever is waited for may itself be waiting for this processor to empty its TLB.
pub fn relax() {
    space::answer_shootdown();
    arch::pause();
}

/// A replica for each node. Every processor has a place at all of them, to bring any up to date.
pub fn replication(log_entries: usize) -> Config {
    Config::new(machine::nodes(), machine::cpus()).log_entries(log_entries).waiting_by(relax)
}

pub fn replica<S: Sequential>(structure: &Replicated<S>, node: usize) -> Handle<'_, S> {
    structure.join_at(node, arch::cpu()).expect("no operation uses its own structure")
}
