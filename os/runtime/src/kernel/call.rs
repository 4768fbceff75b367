//! The system calls, as functions. See [`Call`] for what each does.
//!
//! Like `/proc/self/mem` on Linux, those that take an ID can be aimed at the program's own memory.

use super::Result;
use alloc::vec::Vec;
use bytemuck::Zeroable;
use core::arch::asm;
use core::sync::atomic::AtomicU32;
use perdure_abi::*;

/// Makes the call of this number, and gives its value.
///
/// # Safety
///
/// The call must do nothing to this program's memory or registers that Rust does not expect.
#[inline]
pub unsafe fn raw(number: u64, [rdi, rsi, mut rdx, r10, r8, r9]: [u64; 6]) -> Result<u64> {
    let refusal: u64;
    // SAFETY: by the caller's promise.
    unsafe {
        asm!(
            "syscall",
            inout("rax") Call::BASE + number => refusal,
            in("rdi") rdi, in("rsi") rsi, inout("rdx") rdx, in("r10") r10, in("r8") r8, in("r9") r9,
            out("rcx") _, out("r11") _,
            options(nostack),
        );
    }
    if refusal == 0 {
        Ok(rdx)
    } else {
        Err(Refusal::from_number(refusal).unwrap_or(Refusal::Invalid))
    }
}

/// For this module's calls, each of which passes only addresses that it has borrowed.
#[inline]
fn call<const COUNT: usize>(call: Call, words: [u64; COUNT]) -> Result<u64> {
    // SAFETY: the kernel writes only plain data, and only where a mutable borrow leads.
    unsafe { raw(call as u64, core::array::from_fn(|at| words.get(at).copied().unwrap_or(0))) }
}

fn at<T: ?Sized>(value: &T) -> u64 {
    (value as *const T).cast::<u8>().expose_provenance() as u64
}

fn out<T: ?Sized>(value: &mut T) -> u64 {
    (value as *mut T).cast::<u8>().expose_provenance() as u64
}

/// Makes an object.
pub fn create(wanted: Description) -> Result<Id> {
    copy(Id::NONE, wanted)
}

/// Makes an object with the contents of another, which they share until one of them writes.
pub fn copy(source: Id, mut wanted: Description) -> Result<Id> {
    call(Call::Create, [out(&mut wanted), source.high, source.low]).map(|_| wanted.id)
}

/// Deletes an object, with all that it owns and all that is tied to it.
pub fn delete(id: Id) -> Result<()> {
    call(Call::Delete, [id.high, id.low]).map(drop)
}

/// An object as it is now.
pub fn describe(id: Id) -> Result<Description> {
    let mut found = Description::zeroed();
    call(Call::Describe, [id.high, id.low, out(&mut found)]).map(|_| found)
}

/// What this context may read, with IDs between these two.
pub fn list(mut after: Id, before: Id) -> Result<Vec<Description>> {
    let (mut all, mut some) = (Vec::new(), [Description::zeroed(); 32]);
    loop {
        let count = call(Call::List, [after.high, after.low, out(&mut some), 32])? as usize;
        all.extend(some[..count].iter().filter(|it| it.id < before));
        match some[..count].last() {
            Some(last) if last.id < before => after = last.id,
            _ => return Ok(all),
        }
    }
}

/// Gives an object another label.
pub fn relabel(id: Id, label: &Label) -> Result<()> {
    call(Call::Relabel, [id.high, id.low, at(label)]).map(drop)
}

/// Lets an object outlast the one that it is tied to.
pub fn untie(id: Id) -> Result<()> {
    call(Call::Untie, [id.high, id.low]).map(drop)
}

/// Sets an object's length. What it grows by is zeros.
pub fn resize(id: Id, length: u64) -> Result<()> {
    call(Call::Resize, [id.high, id.low, length]).map(drop)
}

/// Gives these bytes pages, so that touching them cannot fail. The object grows if need be.
pub fn fill(id: Id, bytes: core::ops::Range<u64>) -> Result<()> {
    bytes.clone().step_by(Call::MAX_FILL_BYTES as usize).try_for_each(|offset| {
        call(Call::Fill, [id.high, id.low, offset, Call::MAX_FILL_BYTES.min(bytes.end - offset)])
            .map(drop)
    })
}

/// Makes holes of whole pages of a volatile object.
pub fn discard(id: Id, offset: u64, length: u64) -> Result<()> {
    call(Call::Discard, [id.high, id.low, offset, length]).map(drop)
}

/// Copies bytes out of an object, and says how many there were.
pub fn read(id: Id, offset: u64, bytes: &mut [u8]) -> Result<usize> {
    let mut chunks =
        (offset..).step_by(MAX_TRANSFER_BYTES).zip(bytes.chunks_mut(MAX_TRANSFER_BYTES));
    chunks.try_fold(0, |done, (offset, chunk)| {
        Ok(done
            + call(Call::Read, [id.high, id.low, offset, out(chunk), chunk.len() as u64])? as usize)
    })
}

/// Copies bytes into an object, which grows if need be.
pub fn write(id: Id, offset: u64, bytes: &[u8]) -> Result<()> {
    let mut chunks = (offset..).step_by(MAX_TRANSFER_BYTES).zip(bytes.chunks(MAX_TRANSFER_BYTES));
    chunks.try_for_each(|(offset, chunk)| {
        call(Call::Write, [id.high, id.low, offset, at(chunk), chunk.len() as u64]).map(drop)
    })
}

/// Sets a context's rights on an object. On a context, they hold for all that it owns.
pub fn grant(id: Id, context: Id, rights: Rights) -> Result<()> {
    call(Call::Grant, [id.high, id.low, context.high, context.low, rights.0]).map(drop)
}

/// Moves this thread to another view.
///
/// # Safety
///
/// All that this thread goes on to use must lie at the same addresses there.
pub unsafe fn set_view(view: Id) -> Result<()> {
    call(Call::SetView, [view.high, view.low]).map(drop)
}

/// Has these addresses looked up in the view again. No view is the caller's own.
pub fn invalidate(view: Id, address: u64, length: u64) -> Result<()> {
    call(Call::Invalidate, [view.high, view.low, address, length]).map(drop)
}

/// Starts a thread, and gives its processor.
///
/// # Safety
///
/// If the view has any of this program's memory, the entry and the stack must be fit for a thread.
pub unsafe fn start(thread: Id, start: &Start) -> Result<u64> {
    call(Call::Start, [thread.high, thread.low, at(start)])
}

/// Ends this thread. Inside a gate that is refused, and it ends the process.
pub fn exit(status: u32) -> ! {
    let _ = call(Call::Exit, [status.into()]);
    loop {
        let _ = end(Id::NONE, status);
    }
}

/// Ends a process, with all its threads. No process is the caller's own.
pub fn end(process: Id, status: u32) -> Result<()> {
    call(Call::End, [process.high, process.low, status.into()]).map(drop)
}

/// For a [`wait`] that lasts only while the word is `seen`.
pub fn watch(word: &AtomicU32, seen: u32) -> Watch {
    Watch { address: at(word), seen: seen.into() }
}

/// Sleeps until one of the words is woken, unless one has changed already. If that is refused for
/// want of memory, it sleeps a moment, so that a caller who tries again does not spin.
pub fn wait(watches: &[Watch], deadline_ns: u64) -> Result<()> {
    let waited = call(Call::Wait, [at(watches), watches.len() as u64, deadline_ns]).map(drop);
    if waited != Err(Refusal::NoMemory) {
        return waited;
    }
    match call(Call::Wait, [0, 0, deadline_ns.min(super::clock::now_ns() + 1_000_000)]) {
        Err(Refusal::Interrupted) => Err(Refusal::Interrupted),
        _ => waited,
    }
}

/// Wakes up to `most` of those who wait on a word, and says how many there were.
pub fn wake(word: &AtomicU32, most: u64) -> u64 {
    call(Call::Wake, [at(word), most]).unwrap_or(0)
}

/// Lets another thread have this processor.
pub fn yield_now() {
    let _ = call(Call::Yield, []);
}

/// Says where this thread's upcalls go.
///
/// # Safety
///
/// The entry takes an `&mut Upcall` and never returns, and nothing else uses the stack.
pub unsafe fn set_handler(handler: &Handler) -> Result<()> {
    call(Call::SetHandler, [at(handler)]).map(drop)
}

/// Goes on from an upcall.
///
/// # Safety
///
/// The registers must be fit to go on with. Nothing on the present stack is dropped.
pub unsafe fn resume(upcall: &Upcall) -> ! {
    let refusal = call(Call::Resume, [at(upcall)]);
    panic!("cannot resume: {refusal:?}")
}

/// Has a thread's handler called, and ends any wait of its.
pub fn interrupt(thread: Id) -> Result<()> {
    call(Call::Interrupt, [thread.high, thread.low]).map(drop)
}

/// Lets callers into this process, view and context.
///
/// # Safety
///
/// The entry must be fit to be called at any time, and nothing else may use the lanes.
pub unsafe fn open_gate(gate: Id, entrance: &Entrance) -> Result<()> {
    call(Call::OpenGate, [gate.high, gate.low, at(entrance)]).map(drop)
}

/// Calls a gate, and gives the reply's length.
pub fn enter(gate: Id, message: &[u8], reply: &mut [u8]) -> Result<usize> {
    let words =
        [gate.high, gate.low, at(message), message.len() as u64, out(reply), reply.len() as u64];
    call(Call::Enter, words).map(|length| length as usize)
}

/// Goes back out of a gate, with a reply.
///
/// # Safety
///
/// Nothing on the present stack is dropped, and the next caller overwrites it.
pub unsafe fn leave(reply: &[u8]) -> ! {
    let refusal = call(Call::Leave, [at(reply), reply.len() as u64]);
    panic!("cannot leave the gate: {refusal:?}")
}

/// Who and where this thread is.
pub fn identify() -> Identity {
    let mut found = Identity::zeroed();
    call(Call::Identify, [out(&mut found)]).expect("the stack can be written");
    found
}

#[doc(hidden)]
pub fn count(node: u64) -> Result<Counts> {
    let mut found = Counts::zeroed();
    call(Call::Count, [out(&mut found), node]).map(|_| found)
}

#[doc(hidden)]
pub fn send(bytes: &[u8]) -> Result<usize> {
    call(Call::Send, [at(bytes), bytes.len() as u64]).map(|count| count as usize)
}

#[doc(hidden)]
pub fn receive(bytes: &mut [u8]) -> Result<usize> {
    call(Call::Receive, [out(bytes), bytes.len() as u64]).map(|count| count as usize)
}

/// It comes back only with a refusal.
#[doc(hidden)]
pub fn power_off() -> Result<()> {
    call(Call::PowerOff, []).map(drop)
}

/// Starts a thread that has none of this program's memory.
pub(super) fn start_elsewhere(thread: Id, start: &Start) -> Result<u64> {
    call(Call::Start, [thread.high, thread.low, at(start)])
}
