//! Perdure's kernel. `docs/kernel.md` explains it.
//!
//! Each processor runs one loop, on one stack, with interrupts off: it takes a thread, runs it until
//! it traps, and serves the trap. A thread that waits keeps nothing on that stack.
//!
//! Only `arch`, and the modules of `memory` that hand out physical memory, may use `unsafe`.

#![no_std]
#![no_main]
#![deny(unsafe_code)]

extern crate alloc;

#[forbid(unsafe_code)]
mod acpi;
#[allow(unsafe_code)]
mod arch;
#[forbid(unsafe_code)]
mod calls;
#[forbid(unsafe_code)]
mod first;
#[forbid(unsafe_code)]
mod machine;
mod memory;
#[forbid(unsafe_code)]
mod object;
#[forbid(unsafe_code)]
mod space;
#[forbid(unsafe_code)]
mod sync;
#[forbid(unsafe_code)]
mod task;

type Result<T, E = perdure_abi::Refusal> = core::result::Result<T, E>;

/// The first processor comes here.
fn start(handover: arch::Handover) -> ! {
    let topology = acpi::read(handover.rsdp);
    memory::take_over(&topology, &handover);
    arch::set_up(&topology);
    machine::describe(topology, handover.bundle);
    task::set_up();
    object::set_up();
    first::start(handover.bundle);
    task::resume_persistent_threads();
    arch::start_others(&machine::get().topology);
    task::run()
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    arch::stop(format_args!("kernel panic on processor {}: {info}", arch::cpu()))
}
