//! `fork`, `execve` and `wait`.
//!
//! Both of the first two start a new process of the kernel's, with a new copy of this library, and
//! hand it what it inherits. So no lock or half-done call of another thread's carries over.

use super::Thread;
use super::gate::Argument::*;
use super::machine::Fpu;
use super::memory::Shape;
use super::signals::{Actions, IGNORE, information};
use crate::board::{Cause, bit};
use crate::errno::*;
use crate::wire::{self, CHUNK_BYTES, Kept, Op, Reader};
use alloc::vec::Vec;
use bytemuck::{Pod, Zeroable};
use linux_raw_sys::general::*;
use perdure_runtime::kernel::abi::{Call, Description, Id, Registers};
use perdure_runtime::kernel::call;

const MAX_STRING_BYTES: usize = 128 << 10;
const MAX_ARGUMENT_BYTES: usize = 2 << 20;

/// What a child of a fork gets. Its floating-point registers and its regions follow.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Inheritance {
    pub registers: Registers,
    pub actions: Actions,
    pub mask: u64,
    pub other_stack: [u64; 2],
    pub heap: [u64; 2],
    /// Where its ID is to be put, and where it is to be cleared.
    pub tid_addresses: [u64; 2],
    pub name: [u8; 16],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct InheritedRegion {
    pub range: [u64; 2],
    pub shape: Shape,
    /// 0 for none.
    pub loan: u64,
}

impl Thread {
    /// The memory's lock keeps two threads from doing this at once.
    fn bequeath(&self, bytes: &[u8]) -> Result<()> {
        let mut chunks = bytes.chunks(CHUNK_BYTES).enumerate();
        chunks.try_for_each(|(at, chunk)| {
            self.ask(Op::Bequeath, &[Input(chunk), Number((at == 0).into())]).map(drop)
        })
    }

    pub(super) fn fork(
        &mut self,
        registers: Registers,
        is_sharing: bool,
        tid_addresses: [u64; 2],
    ) -> Result<u64> {
        let (actions, name) = (*self.process.actions.lock(), *self.process.name.lock());
        let memory = self.process.memory.lock();
        let (mask, other_stack, heap) =
            (self.mask, self.other_stack, [memory.heap.start, memory.heap.end]);
        let (regions, dropped): (Vec<_>, Vec<_>) =
            memory.overlapping(0..u64::MAX).partition(|it| it.shape.is_forked == 1 || is_sharing);
        let regions = Vec::from_iter(regions.iter().map(|it| {
            let loan = it.loan.as_ref().map_or(0, |loan| loan.number);
            InheritedRegion { range: [it.range.start, it.range.end], shape: it.shape, loan }
        }));
        let mut bytes = Vec::new();
        wire::put(
            &mut bytes,
            &Inheritance { registers, actions, mask, other_stack, heap, tid_addresses, name },
        );
        wire::put(&mut bytes, &Fpu::save());
        wire::put_list(&mut bytes, &regions);
        self.bequeath(&bytes)?;

        let copy = if is_sharing {
            Id::NONE
        } else {
            call::copy(memory.object, Description::data(0)).map_err(|_| ENOMEM)?
        };
        for region in dropped {
            let _ = call::discard(copy, region.range.start, region.range.end - region.range.start);
        }
        let (objects, loans) =
            ([copy, memory.object], Vec::from_iter(regions.iter().map(|it| it.loan)));
        let forked = self.ask(
            Op::Fork,
            &[Input(bytemuck::bytes_of(&objects)), Input(bytemuck::cast_slice(&loans))],
        );
        let pid = forked.inspect_err(|_| _ = call::delete(copy))?;
        drop(memory);
        if !is_sharing {
            return Ok(pid);
        }
        loop {
            let watch = self.process.seat.watch();
            if self.ask(Op::AwaitRelease, &[Number(pid)]) != Err(NOT_YET) {
                break;
            }
            let _ = call::wait(&[watch], Call::NEVER);
        }
        self.process.memory.lock().clear_gaps();
        Ok(pid)
    }

    /// Each with a zero after it.
    fn strings(&self, list: u64, room_bytes: &mut usize) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        for at in (list..).step_by(8).take_while(|_| list != 0) {
            let address @ 1.. = self.get::<u64>(at)? else { break };
            let text = self.text(address, MAX_STRING_BYTES, E2BIG)?;
            *room_bytes = room_bytes.checked_sub(text.len() + 9).ok_or(E2BIG)?;
            all.extend_from_slice(&text);
            all.push(0);
        }
        Ok(all)
    }

    pub(super) fn exec(
        &self,
        descriptor: u64,
        path: u64,
        lists: [u64; 2],
        flags: u64,
    ) -> Result<u64> {
        let (path, actions) = (self.text(path, 4096, ENAMETOOLONG)?, *self.process.actions.lock());
        let ignored =
            (1..=64).filter(|signal| actions[*signal as usize].handler == IGNORE).map(bit).sum();
        let (mut bytes, mut room_bytes) = (Vec::new(), MAX_ARGUMENT_BYTES);
        wire::put(&mut bytes, &Kept { ignored, mask: self.mask });
        for list in lists {
            wire::put_list(&mut bytes, &self.strings(list, &mut room_bytes)?);
        }
        let _memory = self.process.memory.lock();
        self.bequeath(&bytes)?;
        self.ask(Op::Exec, &[Number(descriptor), Input(&path), Number(flags)])?;
        let own = self.peer.pending.load(core::sync::atomic::Ordering::SeqCst);
        self.process.seat.pending().fetch_or(own, core::sync::atomic::Ordering::SeqCst);
        call::end(Id::NONE, 0).map_or(Err(EIO), |()| Ok(0))
    }

    /// The child's ID and its status, or zeros.
    fn wait(&mut self, kind: u64, id: u64, options: u32) -> Result<[u32; 2]> {
        let arguments = [Number(kind), Number(id), Number(options.into()), Output(8)];
        Ok(Reader(&self.until(Call::NEVER, |thread| thread.fetch(Op::Wait, &arguments))?.1).take())
    }

    /// No time is accounted for, so the use of resources is all zeros.
    pub(super) fn wait_for_child(
        &mut self,
        wanted: i32,
        status: u64,
        options: u32,
        usage: u64,
    ) -> Result<u64> {
        let kind = match wanted {
            -1 => P_ALL,
            1.. => P_PID,
            _ => P_PGID,
        };
        let [pid, found] =
            self.wait(kind.into(), wanted.unsigned_abs().into(), options | WEXITED)?;
        if pid != 0 {
            self.put_any(status, &found).and(self.put_any(usage, &[0u64; 18]))?;
        }
        Ok(pid.into())
    }

    pub(super) fn wait_by_kind(
        &mut self,
        kind: u64,
        id: u64,
        out: u64,
        options: u32,
    ) -> Result<u64> {
        let [pid, status] = self.wait(kind, id, options)?;
        self.put_any(
            out,
            &if pid == 0 { [0; 32] } else { information(SIGCHLD, Cause::of_child(pid, status)) },
        )
    }
}
