//! The portable functions, on the standard library.

use perdure::{Error, Result, Store};
use std::io::{self, BufRead, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};
use std::{env, string::String, sync::LazyLock, thread, vec::Vec};

pub use std::thread::{JoinHandle as Thread, sleep};

pub fn arguments() -> Vec<String> {
    env::args_os().map(|word| word.to_string_lossy().into()).collect()
}

pub fn store() -> Result<Store> {
    let missing = || Error::other("there is no home directory: set PERDURE_STORE");
    Store::open(perdure::default_store().ok_or_else(missing)?)
}

pub fn write(is_error: bool, bytes: &[u8]) {
    let _ = match is_error {
        true => io::stderr().write_all(bytes),
        false => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
    };
}

pub fn read_line() -> Vec<u8> {
    let mut line = Vec::new();
    let _ = io::stdin().lock().read_until(b'\n', &mut line);
    line
}

pub fn exit(status: u8) -> ! {
    std::process::exit(status.into())
}

pub fn now() -> Duration {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed()
}

pub fn cpus() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

pub fn spawn<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> Result<Thread<T>> {
    let run = || catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| exit(101));
    thread::Builder::new().spawn(run).map_err(Error::other)
}

pub fn join<T>(thread: Thread<T>) -> T {
    thread.join().unwrap_or_else(|_| exit(101))
}
