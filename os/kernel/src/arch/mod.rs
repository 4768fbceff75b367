//! All that is particular to x86-64 and the PC.

mod apic;
mod boot;
mod clock;
mod cpu;
mod devices;
mod paging;
mod trap;

pub use apic::interrupt;
pub use boot::{Handover, firmware, start_others};
pub use clock::{clock_scale, halt, now_ns, pause, set_alarm};
pub use cpu::{cpu, fence, flush_line, node, random};
pub use devices::{has_received, receive, send, stop, take_received};
pub use paging::{Tables, activate, flush_page, flush_tlb};
pub use trap::{Fpu, Trap, run_user};

pub const MAX_CPUS: usize = 64;
pub const MAX_NODES: usize = 8;
/// Physical memory appears here, as far as [`MAX_PHYSICAL`].
pub const DIRECT_MAP: u64 = 0xffff_8000_0000_0000;
pub const MAX_PHYSICAL: u64 = 512 << 30;

/// For the first processor, once there is a heap.
pub fn set_up(topology: &crate::acpi::Topology) {
    cpu::check_features();
    cpu::set_up(0, topology.cpus[0].1);
    apic::set_up_machine(topology);
    clock::calibrate(topology.timer_port);
    devices::set_up();
}
