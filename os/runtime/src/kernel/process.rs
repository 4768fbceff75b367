//! Processes: starting them, the contexts that confine them, and their ends.

pub use super::program::Program;

use super::view::Window;
use super::{Result, call};
use core::fmt;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use perdure_abi::program::{GREETING, STACK_BYTES};
use perdure_abi::*;

static OWN: AtomicU64 = AtomicU64::new(0);

pub(super) fn note_own(process: Id) {
    OWN.store(process.low, Relaxed);
}

/// The process that this code runs in. Objects that are tied to it end with it.
pub fn own() -> Id {
    Id::numbered(OWN.load(Relaxed))
}

fn control(id: Id) -> Result<Control> {
    let mut control = Control::default();
    call::read(id, 0, bytemuck::bytes_of_mut(&mut control)).map(|_| control)
}

/// Whether none of its threads can run any more.
pub fn has_ended(process: Id) -> bool {
    process != own()
        && control(process).map_or_else(|it| it == Refusal::NotFound, |it| it.ended != 0)
}

/// Waits for a thread or a process to end, and deletes it. It gives up with `Interrupted` if one of
/// the other words is woken or has changed.
pub fn await_end(id: Id, others: &[Watch]) -> Result<Ending> {
    let window = Window::new(id, PAGE_BYTES, Rights::READ)?;
    let watches = [&[Watch { address: window.addresses().start, seen: 0 }], others].concat();
    loop {
        let waited = call::wait(&watches, Call::NEVER);
        match control(id) {
            Err(Refusal::NotFound) => {
                return Ok(Ending(Control { ended: Reason::Deleted as u32, ..Control::default() }));
            }
            Ok(control) if control.ended != 0 => {
                return call::delete(id).or(Ok(())).map(|()| Ending(control));
            }
            Ok(_) if waited.is_ok() && !others.is_empty() => return Err(Refusal::Interrupted),
            found => _ = found?,
        }
    }
}

/// How a thread or a process has ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Ending(pub Control);

impl Ending {
    /// Whether it exited, was stopped or faulted.
    pub fn reason(self) -> Reason {
        Reason::from_number(self.0.ended.into()).unwrap_or(Reason::Deleted)
    }

    /// Its own, or what a Unix shell would give for the like signal.
    pub fn status(self) -> u8 {
        match self.reason() {
            Reason::Exited => self.0.status as u8,
            Reason::Deleted | Reason::NoMemory => 137,
            Reason::Exception | Reason::ForeignCall => 132,
            Reason::NoObject | Reason::NoSpace => 135,
            _ => 139,
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Control { status, address, instruction, .. } = self.0;
        match self.reason() {
            Reason::Exited => return write!(out, "ended with status {status}"),
            Reason::Deleted | Reason::Interrupted => return write!(out, "was stopped"),
            Reason::NoMemory => write!(out, "ran out of memory (see --memory)"),
            Reason::NoSpace => write!(out, "ran out of space on the NVDIMM (see --space)"),
            Reason::Unmapped if (GREETING - 2 * STACK_BYTES..GREETING).contains(&address) => {
                write!(out, "overflowed its stack")
            }
            Reason::Unmapped => write!(out, "touched {address:#x}, where its view has nothing"),
            Reason::NoObject => write!(out, "touched {address:#x}, which no object reaches"),
            Reason::MayNotRead => write!(out, "may not read {address:#x}"),
            Reason::MayNotWrite => write!(out, "may not write to {address:#x}"),
            Reason::MayNotExecute => write!(out, "may not execute {address:#x}"),
            Reason::Exception => write!(out, "caused exception {address}"),
            Reason::ForeignCall => {
                write!(out, "made system call {address}, which is not one of ours")
            }
            reason => write!(out, "ended as {reason:?}"),
        }?;
        write!(out, ", at {instruction:#x}")
    }
}

/// Makes a context that has no right but to use the console and public gates. It ends with this
/// process, or when it is deleted, and so does all that it owns.
pub fn new_context() -> Result<Id> {
    let context = call::create(Description { tie: own(), ..Description::of(Kind::Context) })?;
    let rights = Rights::READ_WRITE | Rights::EXECUTE;
    // A confined program has none of this to give.
    match call::grant(Id::COMMONS, context, rights) {
        Ok(()) | Err(Refusal::Denied) => Ok(context),
        Err(refusal) => call::delete(context).and(Err(refusal)),
    }
}
