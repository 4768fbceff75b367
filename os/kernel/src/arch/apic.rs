//! The interrupt controllers.

use super::{DIRECT_MAP, MAX_CPUS};
use crate::acpi::Topology;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
use x86_64::instructions::port::Port;

pub const TIMER: u64 = 0x30;
pub const SERIAL: u64 = 0x31;
const ATTENTION: u32 = 0x32;
pub const SPURIOUS: u64 = 0xff;
const SERIAL_LINE: u32 = 4;

const LOCAL: u64 = DIRECT_MAP + 0xfee0_0000;
const END_OF_INTERRUPT: u64 = 0xb0;
const ENABLE: u64 = 0xf0;
const COMMAND: u64 = 0x300;
const DESTINATION: u64 = 0x310;
const TIMER_VECTOR: u64 = 0x320;
const TIMER_START: u64 = 0x380;
const TIMER_LEFT: u64 = 0x390;
const TIMER_DIVISOR: u64 = 0x3e0;

static IDS: [AtomicU8; MAX_CPUS] = [const { AtomicU8::new(0) }; MAX_CPUS];

fn read(register: u64) -> u32 {
    // SAFETY: a register of this processor's APIC, in the direct map.
    unsafe { ((LOCAL + register) as *const u32).read_volatile() }
}

fn write(register: u64, value: u32) {
    // SAFETY: as in `read`.
    unsafe { ((LOCAL + register) as *mut u32).write_volatile(value) }
}

pub(super) fn set_up_machine(topology: &Topology) {
    IDS.iter().zip(&topology.cpus).for_each(|(id, cpu)| id.store(cpu.0, Relaxed));
    let io_apic = (DIRECT_MAP + topology.io_apic) as *mut u32;
    let route = [(0x11, u32::from(topology.cpus[0].0) << 24), (0x10, SERIAL as u32)];
    // SAFETY: this masks the two old controllers, and gives the first processor the serial line's
    // interrupt, through the registers that ACPI names.
    unsafe {
        [0x21, 0xa1].into_iter().for_each(|port| Port::new(port).write(0xffu8));
        for (register, value) in route {
            io_apic.write_volatile(register + 2 * SERIAL_LINE);
            io_apic.add(4).write_volatile(value);
        }
    }
    set_up();
}

pub(super) fn set_up() {
    write(ENABLE, 0x100 | SPURIOUS as u32);
    write(TIMER_DIVISOR, 3); // By 16.
    write(TIMER_VECTOR, TIMER as u32);
}

fn send(cpu: usize, command: u32) {
    while read(COMMAND) & 1 << 12 != 0 {
        core::hint::spin_loop();
    }
    write(DESTINATION, u32::from(IDS[cpu].load(Relaxed)) << 24);
    write(COMMAND, 1 << 14 | command);
}

/// Gets a processor out of user mode, or out of a halt.
pub fn interrupt(cpu: usize) {
    send(cpu, ATTENTION);
}

pub(super) fn reset(cpu: usize) {
    send(cpu, 5 << 8);
}

pub(super) fn start(cpu: usize, address: u64) {
    send(cpu, 6 << 8 | (address >> 12) as u32);
}

pub(super) fn end_interrupt() {
    write(END_OF_INTERRUPT, 0);
}

pub(super) fn start_timer(ticks: u32) {
    write(TIMER_START, ticks);
}

pub(super) fn timer_left() -> u32 {
    read(TIMER_LEFT)
}

pub(super) fn is_on() -> bool {
    read(TIMER_VECTOR) == TIMER as u32
}
