//! The portable functions, on our kernel.

use super::{as_error, call, clock, console, start, thread};
use alloc::{boxed::Box, string::String, vec::Vec};
use core::time::Duration;
use perdure::{Options, Result, Store};
use perdure_abi::Id;

pub use super::{console::write, thread::Thread};

/// Each takes two page tables on every node.
const MAPPINGS: usize = 1024;

pub fn arguments() -> Vec<String> {
    start::arguments()
}

pub fn store() -> Result<Store> {
    Options::new().create(false).mappings(MAPPINGS).open_on(Box::new(super::store::Kernel))
}

pub fn read_line() -> Vec<u8> {
    console::read_line(usize::MAX)
}

pub fn exit(status: u8) -> ! {
    let _ = call::end(Id::NONE, status.into());
    call::exit(status.into())
}

pub fn now() -> Duration {
    Duration::from_nanos(clock::now_ns())
}

pub fn sleep(duration: Duration) {
    clock::sleep_ns(duration.as_nanos().try_into().unwrap_or(u64::MAX));
}

pub fn cpus() -> usize {
    call::identify().cpus as usize
}

pub fn spawn<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> Result<Thread<T>> {
    thread::spawn(run).map_err(as_error)
}

pub fn join<T>(thread: Thread<T>) -> T {
    thread.join().expect("the thread was stopped")
}
