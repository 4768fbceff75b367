//! Gates: calls into another process's context. The caller's own thread runs the service's code.

use super::{Result, call, clock, process, view};
use alloc::{boxed::Box, format, vec, vec::Vec};
use perdure_abi::view::SLOT_BYTES;
use perdure_abi::{Description, Entrance, Id, Kind, MAX_TRANSFER_BYTES, Refusal};

/// Each lane is the end of a slot of its own, so a stack that overflows finds nothing below it.
const LANE_BYTES: u64 = 1 << 20;

/// Who has entered a gate. The kernel vouches for it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Caller {
    /// The context that it came from.
    pub context: Id,
    /// The process that it came from.
    pub process: Id,
}

type Answer = Box<dyn Fn(Caller, &[u8]) -> Vec<u8> + Sync>;

/// The ID of the public gate with this name.
pub fn named(name: &str) -> Id {
    Id::of_name(&format!("gates/{name}"))
}

/// Opens a gate that lasts as long as this process. With a name, it is for every program that has
/// the console. With none, it is for those that are granted `EXECUTE` on it.
///
/// `answer` runs on callers' threads, many at once. A reply has [`MAX_TRANSFER_BYTES`] at most.
pub fn open(
    name: Option<&str>,
    answer: impl Fn(Caller, &[u8]) -> Vec<u8> + Sync + 'static,
) -> Result<Id> {
    let (tie, lanes) = (process::own(), Entrance::MAX_LANES);
    let (id, owner) = name.map_or((Id::NONE, Id::NONE), |name| (named(name), Id::COMMONS));
    let memory = call::create(Description { tie, ..Description::data(lanes * LANE_BYTES) })?;
    let first_lane = view::spread_over_slots(memory, lanes, LANE_BYTES)?;
    let answer: &Answer = Box::leak(Box::new(Box::new(answer) as Answer));
    let entrance = Entrance {
        entry: entry as *const () as u64,
        argument: (answer as *const Answer).expose_provenance() as u64,
        first_lane,
        lane_bytes: SLOT_BYTES,
        lanes,
    };
    let gate = call::create(Description { id, owner, tie, ..Description::of(Kind::Gate) })?;
    // SAFETY: the lanes and the closure are never freed, and the closure is `Sync`.
    unsafe { call::open_gate(gate, &entrance) }.map(|()| gate)
}

extern "C" fn entry(
    answer: &Answer,
    buffer: *mut u8,
    length: usize,
    context: u64,
    process: u64,
) -> ! {
    // SAFETY: the kernel gives each caller a lane of its own, with a buffer of this size.
    let buffer = unsafe { core::slice::from_raw_parts_mut(buffer, MAX_TRANSFER_BYTES) };
    let caller = Caller { context: Id::numbered(context), process: Id::numbered(process) };
    let reply = answer(caller, &buffer[..length]);
    let buffer = &mut buffer[..reply.len()];
    buffer.copy_from_slice(&reply);
    drop(reply);
    // SAFETY: nothing is left to drop.
    unsafe { call::leave(buffer) }
}

/// Calls a gate, once it has a lane free. A reply that is longer than `most_reply_bytes` is an error.
pub fn enter(gate: Id, message: &[u8], most_reply_bytes: usize) -> Result<Vec<u8>> {
    let mut reply = vec![0; most_reply_bytes];
    loop {
        match call::enter(gate, message, &mut reply) {
            Err(Refusal::Busy) => clock::sleep_ns(1_000_000),
            length => break reply.truncate(length?),
        }
    }
    Ok(reply)
}
