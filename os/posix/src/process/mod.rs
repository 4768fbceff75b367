//! The part that runs in each Linux process, beside the program and in its context.

mod calls;
mod file_calls;
mod forks;
mod gate;
#[allow(unsafe_code)]
mod machine;
mod mapping;
mod memory;
mod polling;
mod signal_calls;
mod signals;
mod sockets;
mod startup;
mod threads;
mod time;
mod transfers;
mod upcalls;

pub use startup::run;

use crate::board::Seat;
use crate::errno::Result;
use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use bytemuck::Pod;
use core::sync::atomic::AtomicU64;
use perdure_runtime::kernel::Mutex;
use perdure_runtime::kernel::abi::{Id, Registers};

/// No lock here is held while the program's memory is touched, since a fault takes `memory`.
pub struct Process {
    gate: Id,
    pid: u32,
    seat: Seat,
    traces: bool,
    memory: Mutex<memory::Memory>,
    actions: Mutex<signals::Actions>,
    /// By their IDs as Linux has them.
    threads: Mutex<BTreeMap<u32, Arc<Peer>>>,
    /// The handlers' stacks, each with the thread that has it or had it last.
    stacks: Mutex<Vec<(Id, machine::Stack)>>,
    name: Mutex<[u8; 16]>,
}

/// What other threads see of one.
pub struct Peer {
    id: Id,
    /// The signals that are this thread's to handle, and the cause of each.
    pending: AtomicU64,
    causes: [AtomicU64; 65],
}

pub struct Thread {
    process: &'static Process,
    tid: u32,
    peer: Arc<Peer>,
    /// The program's, while it is in the handler.
    registers: Registers,
    /// Until its first upcall, which is not the program's.
    is_new: bool,
    mask: u64,
    /// The mask to go back to, after a call that waited with another.
    usual_mask: Option<u64>,
    /// The address and size of the stack for signals.
    other_stack: [u64; 2],
    /// Where its ID is to be cleared when it ends.
    tid_address: u64,
}

impl Thread {
    fn get<T: Pod>(&self, address: u64) -> Result<T> {
        let mut value = T::zeroed();
        self.process.read(address, bytemuck::bytes_of_mut(&mut value)).map(|()| value)
    }

    /// `None` for a null pointer.
    fn get_any<T: Pod>(&self, address: u64) -> Result<Option<T>> {
        (address != 0).then(|| self.get(address)).transpose()
    }

    fn put<T: Pod>(&self, address: u64, value: &T) -> Result<u64> {
        self.process.write(address, bytemuck::bytes_of(value)).map(|()| 0)
    }

    /// A null pointer asks for nothing.
    fn put_any<T: Pod>(&self, address: u64, value: &T) -> Result<u64> {
        if address == 0 { Ok(0) } else { self.put(address, value) }
    }
}
