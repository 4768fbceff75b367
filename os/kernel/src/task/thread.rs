//! A thread, and starting one.

use super::gate::{self, Caller};
use super::process::{self, Process};
use super::scheduler;
use super::wait::{self, AWAKE, Waiting};
use crate::Result;
use crate::arch::{self, Fpu};
use crate::memory::Charge;
use crate::object::{Life, Object, table};
use crate::space::Space;
use crate::sync::Lock;
use alloc::{boxed::Box, sync::Arc, vec, vec::Vec};
use core::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use perdure_abi::{Handler, Kind, Refusal, Registers, Rights, Start};
use perdure_record::Change;

pub struct Thread {
    pub object: Arc<Object>,
    pub process: Arc<Process>,
    /// Whether it was given a processor, and stays there.
    pub has_core: bool,
    /// Where it last ran.
    pub cpu: AtomicUsize,
    /// The ticket of its wait, or how the last one ended.
    pub sleep: AtomicU64,
    pub is_interrupted: AtomicBool,
    pub is_stopped: AtomicBool,
    /// The processor that runs it keeps this locked. It is gone once the thread has ended.
    pub activity: Lock<Option<Box<Activity>>>,
}

/// What a gate swaps.
pub struct Domain {
    pub process: Arc<Process>,
    pub space: Arc<Space>,
    pub registers: Registers,
    /// While it is not running.
    pub fpu: Fpu,
    pub handler: Handler,
    pub is_in_handler: bool,
}

pub struct Activity {
    pub domain: Domain,
    /// Where it came from, for each gate that it is in.
    pub callers: Vec<Caller>,
    pub waiting: Option<Waiting>,
    pub calls: u64,
    pub faults: u64,
    _charge: Charge,
}

impl Domain {
    pub fn new(process: Arc<Process>, space: Arc<Space>, registers: Registers) -> Self {
        Self {
            process,
            space,
            registers,
            fpu: Fpu::INITIAL,
            handler: Handler::default(),
            is_in_handler: false,
        }
    }
}

/// Starts a thread on behalf of a context, and gives its processor.
pub fn start(object: &Arc<Object>, start: &Start, by: &Object, is_resumed: bool) -> Result<usize> {
    let [home, view, context] = [start.process, start.view, start.context].map(table::find);
    let (home, view, context) = (home?, view?, context?);
    let kinds = [object, &home, &view, &context].map(|it| it.kind);
    let outlives = object.is_persistent() && !(view.is_persistent() && context.is_persistent());
    if kinds != [Kind::Thread, Kind::Process, Kind::Data, Kind::Context] || outlives {
        return Err(Refusal::Invalid);
    }
    if !by.governs(&context) || !by.rights_on(&home).has(Rights::MANAGE) {
        return Err(Refusal::Denied);
    }
    let process = process::find(&home)?;
    let bytes = 2 * size_of::<Activity>() as u64 + wait::PREPAID_BYTES + gate::ENTRY_BYTES;
    let _charge = process.account.charge_heap(bytes)?;
    let space = Space::of(&view, &context, &process.account)?;
    let (rip, rsp, rdi, rdx) = (start.entry, start.stack, start.argument, is_resumed.into());
    let domain = Domain::new(
        process.clone(),
        space,
        Registers { rip, rsp, rdi, rdx, ..Registers::default() },
    );
    let activity =
        Activity { domain, callers: vec![], waiting: None, calls: 0, faults: 0, _charge };
    let thread = Arc::new(Thread {
        object: object.clone(),
        process,
        has_core: start.wants_core == 1,
        cpu: AtomicUsize::new(0),
        sleep: AtomicU64::new(AWAKE),
        is_interrupted: false.into(),
        is_stopped: false.into(),
        activity: Lock::new(Some(Box::new(activity))),
    });
    let mut open = object.open(by, Rights::MANAGE)?;
    if open.life() != Life::Still {
        return Err(Refusal::Exists);
    }
    let cpu = process::place(&thread)?;
    open.set_life(Life::Running);
    let recorded =
        if is_resumed { Ok(()) } else { open.record(|| vec![Change::Start(object.id, *start)]) };
    drop(open);
    thread.is_stopped.fetch_or(recorded.is_err(), SeqCst);
    thread.cpu.store(cpu, SeqCst);
    thread.activity.lock().iter_mut().for_each(|it| it.domain.registers.rsi = cpu as u64);
    scheduler::make_ready(thread);
    recorded.map(|()| cpu)
}

impl Thread {
    /// Makes it look at its flags, whether it sleeps or runs.
    pub fn rouse(self: &Arc<Self>) {
        self.end_any_wait();
        let cpu = self.cpu.load(SeqCst);
        if cpu != arch::cpu() {
            arch::interrupt(cpu);
        }
    }

    pub fn interrupt(self: &Arc<Self>) {
        self.is_interrupted.store(true, SeqCst);
        self.rouse();
    }

    pub fn stop(self: &Arc<Self>) {
        self.is_stopped.store(true, SeqCst);
        self.rouse();
    }
}
