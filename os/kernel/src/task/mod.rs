//! Threads and processes.

mod gate;
mod persistent;
pub mod process;
mod running;
mod scheduler;
mod thread;
mod wait;

pub use gate::Gate;
pub use persistent::{note_persistent_thread, resume_persistent_threads};
pub use process::{admit, set_up, stop};
pub use running::{Next, Running};
pub use scheduler::run;
pub use thread::start;
pub use wait::wake;
