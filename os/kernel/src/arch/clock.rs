//! Time, the alarm, and sleeping.

use super::cpu::{self, local};
use super::{apic, trap};
use core::arch::{asm, x86_64::_rdtsc};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use x86_64::instructions::port::Port;

const ACPI_TIMER_HZ: u64 = 3_579_545;
const SPINS_BEFORE_NAP: u64 = 64;
const NAP_NS: u64 = 50_000;

/// Both times 2³²: nanoseconds in a cycle, and the APIC timer's ticks in a nanosecond.
static SCALE: AtomicU64 = AtomicU64::new(0);
static TIMER_SCALE: AtomicU64 = AtomicU64::new(0);

fn cycles() -> u64 {
    // SAFETY: every x86-64 has it.
    unsafe { _rdtsc() }
}

fn scaled(number: u64, scale: &AtomicU64) -> u64 {
    ((u128::from(number) * u128::from(scale.load(Relaxed))) >> 32) as u64
}

pub fn now_ns() -> u64 {
    scaled(cycles(), &SCALE)
}

pub fn clock_scale() -> u64 {
    SCALE.load(Relaxed)
}

pub(super) fn calibrate(port: u16) {
    // A virtual processor can be stopped at any time, so the quickest of several readings counts.
    let reading = || {
        let once = |_| {
            // SAFETY: reading ACPI's timer has no effect.
            let (before, ticks) = (cycles(), unsafe { Port::<u32>::new(port).read() });
            let left = apic::timer_left();
            (cycles() - before, before, ticks, left)
        };
        (0..16).map(once).min().unwrap_or_default()
    };
    apic::start_timer(u32::MAX);
    let start = reading();
    loop {
        let end = reading();
        let passed_ns =
            u64::from(end.2.wrapping_sub(start.2) & 0xff_ffff) * 1_000_000_000 / ACPI_TIMER_HZ;
        if passed_ns >= 10_000_000 {
            SCALE.store((passed_ns << 32) / (end.1 - start.1), Relaxed);
            TIMER_SCALE.store((u64::from(start.3 - end.3) << 32) / passed_ns, Relaxed);
            return apic::start_timer(0);
        }
    }
}

/// Has this processor interrupted then, or earlier.
pub fn set_alarm(deadline_ns: u64) {
    if !(1..=deadline_ns).contains(&cpu::get::<{ local::ALARM }>()) {
        cpu::set::<{ local::ALARM }>(deadline_ns.max(1));
        let ticks = scaled(deadline_ns.saturating_sub(now_ns()), &TIMER_SCALE);
        apic::start_timer(ticks.clamp(1, u32::MAX.into()) as u32);
    }
}

pub(super) fn note_alarm() {
    cpu::set::<{ local::ALARM }>(0);
}

/// Sleeps until an interrupt, which may have come already.
pub fn halt() {
    cpu::set::<{ local::VECTOR }>(0);
    // SAFETY: the stub only notes the interrupt. None comes between `sti` and `hlt`.
    unsafe { asm!("sti", "hlt", "cli") };
    trap::note_interrupt(cpu::get::<{ local::VECTOR }>());
}

/// One turn of a spinning loop. Now and then it sleeps, since under an emulator whoever is waited for
/// may need this very core. It can so use up an interrupt.
pub fn pause() {
    let spins = cpu::get::<{ local::SPINS }>() + 1;
    cpu::set::<{ local::SPINS }>(spins);
    if spins.is_multiple_of(SPINS_BEFORE_NAP) && apic::is_on() {
        set_alarm(now_ns() + NAP_NS);
        halt();
    } else {
        core::hint::spin_loop();
    }
}
