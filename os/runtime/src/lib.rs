//! What a program needs to run on Perdure's kernel, and from the same source on Linux.
//!
//! A program is `#![no_std]` and `#![no_main]`, and names its function with [`main!`]. What is at the
//! top of this crate works on both systems. The module `kernel` exists on ours alone.

#![no_std]
#![deny(unsafe_code)]
#![warn(missing_docs)]

extern crate alloc;
#[cfg(not(target_os = "none"))]
extern crate std;

#[cfg(target_os = "none")]
pub mod kernel;
#[cfg(not(target_os = "none"))]
mod linux;

#[cfg(target_os = "none")]
use kernel::portable as system;
#[cfg(not(target_os = "none"))]
use linux as system;

use alloc::{string::String, vec::Vec};
use core::{fmt::Display, time::Duration};
use perdure::{Result, Store};

/// Makes a function the program. It takes the arguments that follow the program's name, and gives a
/// `Result`. An error is printed, and makes the exit status 1.
#[macro_export]
macro_rules! main {
    ($run:path) => {
        #[unsafe(export_name = "main")]
        extern "C" fn __perdure_main() -> i32 {
            $crate::__run($run)
        }
    };
}

/// Like the standard one. Output that cannot be written is dropped.
#[macro_export]
macro_rules! println {
    ($($words:tt)+) => { $crate::__print_line(false, format_args!($($words)+)) };
}

/// [`println!`] to standard error.
#[macro_export]
macro_rules! eprintln {
    ($($words:tt)+) => { $crate::__print_line(true, format_args!($($words)+)) };
}

#[doc(hidden)]
pub fn __print_line(is_error: bool, text: core::fmt::Arguments<'_>) {
    system::write(is_error, alloc::format!("{text}\n").as_bytes());
}

#[doc(hidden)]
pub fn __run<E: Display>(run: impl FnOnce(&[&str]) -> Result<(), E>) -> i32 {
    let words = system::arguments();
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let Err(error) = run(words.get(1..).unwrap_or_default()) else { return 0 };
    eprintln!("{}: {error}", name());
    1
}

/// The name that the program was started by, less any directories.
pub fn name() -> String {
    system::arguments().first().and_then(|it| it.rsplit('/').next()).unwrap_or_default().into()
}

/// Opens the store: the one that was booted, or on Linux the one that `perdure` would use.
pub fn store() -> Result<Store> {
    system::store()
}

/// Writes to standard output.
pub fn write(bytes: &[u8]) {
    system::write(false, bytes);
}

/// A line of standard input, with its line break. It is empty at the end.
pub fn read_line() -> Vec<u8> {
    system::read_line()
}

/// Ends the process, with all its threads.
pub fn exit(status: u8) -> ! {
    system::exit(status)
}

/// The time since some moment. It never goes back.
pub fn now() -> Duration {
    system::now()
}

/// Waits at least this long.
pub fn sleep(duration: Duration) {
    system::sleep(duration);
}

/// How many processors there are.
pub fn cpus() -> usize {
    system::cpus()
}

/// A thread that runs on if this is dropped. A panic in it ends the process.
pub struct Thread<T>(system::Thread<T>);

/// Starts a thread.
pub fn spawn<T: Send + 'static>(run: impl FnOnce() -> T + Send + 'static) -> Result<Thread<T>> {
    system::spawn(run).map(Thread)
}

impl<T> Thread<T> {
    /// Waits for its result.
    pub fn join(self) -> T {
        system::join(self.0)
    }
}
