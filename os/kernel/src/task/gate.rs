//! Gates: the one way for a running thread into another context.
//!
//! The thread takes on the gate's process, view and context together, at the gate's entry and on a
//! stack of the gate's. Messages are copied, so neither side can reach the other's memory.

use super::process::Process;
use super::running::{Next, Running};
use super::thread::Domain;
use crate::memory::Charge;
use crate::object::{self, Object};
use crate::space::Space;
use crate::{Result, sync::Lock};
use alloc::{sync::Arc, vec::Vec};
use perdure_abi::{Entrance, Kind, MAX_TRANSFER_BYTES, Refusal, Registers, Rights, view};

const MAX_DEPTH: usize = 8;
/// A thread has paid for its outermost gate, so that at its limit it can ask a service to free memory.
pub(super) const ENTRY_BYTES: u64 = 2 * size_of::<Caller>() as u64;

pub struct Gate {
    process: Arc<Process>,
    space: Arc<Space>,
    entrance: Entrance,
    free_lanes: Lock<Vec<u16>>,
}

struct Lane(Arc<Gate>, u16);

pub struct Caller {
    pub domain: Domain,
    /// Where the reply goes, and how long it may be.
    reply: (u64, u64),
    _lane: Lane,
    _charge: Option<Charge>,
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.0.free_lanes.lock().push(self.1);
    }
}

impl Running<'_> {
    /// It leads into the caller's own process, view and context.
    pub fn open_gate(&self, object: &Object, entrance: Entrance) -> Result<()> {
        let Entrance { first_lane, lane_bytes, lanes, .. } = entrance;
        let is_sound = (1..=Entrance::MAX_LANES).contains(&lanes)
            && lane_bytes > MAX_TRANSFER_BYTES as u64
            && (first_lane | lane_bytes).is_multiple_of(16)
            && first_lane.saturating_add(lanes.saturating_mul(lane_bytes)) <= view::END;
        if object.kind != Kind::Gate || !is_sound {
            return Err(Refusal::Invalid);
        }
        let _open = object.open(self.context(), Rights::MANAGE)?;
        let mut gate = object.gate.lock();
        if gate.is_some() {
            return Err(Refusal::Exists);
        }
        let (process, space) = (self.activity.domain.process.clone(), self.space().clone());
        let free_lanes = Lock::new((0..lanes as u16).rev().collect());
        *gate = Some(Arc::new(Gate { process, space, entrance, free_lanes }));
        Ok(())
    }

    pub fn enter_gate(
        &mut self,
        object: &Object,
        message: &[u8],
        reply: (u64, u64),
    ) -> Result<Next> {
        if !self.context().rights_on(object).has(Rights::EXECUTE) {
            return Err(Refusal::Denied);
        } else if self.activity.callers.len() == MAX_DEPTH {
            return Err(Refusal::TooLarge);
        }
        let (payer, is_nested) = (self.account().clone(), !self.activity.callers.is_empty());
        let _charge = is_nested.then(|| payer.charge_heap(ENTRY_BYTES)).transpose()?;
        let gate = object.gate.lock().clone().ok_or(Refusal::NotFound)?;
        let number = gate.free_lanes.lock().pop().ok_or(Refusal::Busy)?;
        let lane = Lane(gate.clone(), number);
        let Entrance { entry, argument, first_lane, lane_bytes, .. } = gate.entrance;
        let at = first_lane + (u64::from(number) + 1) * lane_bytes - MAX_TRANSFER_BYTES as u64;
        gate.process.visit(self.thread)?;
        let registers = Registers {
            rip: entry,
            rsp: at - 8,
            rdi: argument,
            rsi: at,
            rdx: message.len() as u64,
            rcx: self.context().id.low,
            r8: self.activity.domain.process.object.id.low,
            ..Registers::default()
        };
        let inner = Domain::new(gate.process.clone(), gate.space.clone(), registers);
        self.activity.domain.fpu.save();
        let domain = self.switch_to(inner);
        self.activity.callers.push(Caller { domain, reply, _lane: lane, _charge });
        Ok(match self.space().write(at, message, &payer) {
            Ok(()) => Next::Continue,
            Err(refusal) => self.leave_gate(Err(refusal)),
        })
    }

    fn switch_to(&mut self, domain: Domain) -> Domain {
        domain.fpu.restore();
        self.is_switch = true;
        core::mem::replace(&mut self.activity.domain, domain)
    }

    pub fn leave_gate(&mut self, reply: Result<&[u8]>) -> Next {
        let Some(Caller { domain, reply: (at, room), .. }) = self.activity.callers.pop() else {
            self.answer(Err(Refusal::Invalid));
            return Next::Continue;
        };
        let service = self.switch_to(domain).process;
        object::settle(service.leave(self.thread, None));
        let outcome = reply.and_then(|reply| match reply.len() as u64 {
            length if length > room => Err(Refusal::TooLarge),
            length => self.put_bytes(at, reply).map(|()| length),
        });
        self.answer(outcome);
        Next::Continue
    }
}
