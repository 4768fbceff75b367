//! What stays the same from boot on.

use crate::{acpi::Topology, arch};
use perdure_abi::Id;
use perdure_abi::bundle::{self, Item};
use spin::Once;

pub struct Machine {
    pub topology: Topology,
    pub boot: Id,
    pub epoch_ns: u64,
}

static MACHINE: Once<Machine> = Once::new();

pub fn describe(topology: Topology, bundle: &[u8]) {
    let time = bundle::find(bundle, Item::Time).next();
    let time_ns = time.and_then(|it| str::from_utf8(it).ok()?.parse().ok()).unwrap_or(0u64);
    let boot = Id { high: arch::random(), low: arch::random() };
    MACHINE.call_once(|| Machine {
        topology,
        boot,
        epoch_ns: time_ns.wrapping_sub(arch::now_ns()),
    });
}

pub fn get() -> &'static Machine {
    MACHINE.get().expect("the machine has been described")
}

pub fn cpus() -> usize {
    get().topology.cpus.len()
}

pub fn nodes() -> usize {
    get().topology.nodes
}
