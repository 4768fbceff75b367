//! The scheduler's table of processes: a sequential structure behind node replication.
//!
//! A process is a group of threads that end together. It has finished once none is *inside* it,
//! neither one of its own nor a visitor that came through a gate.

use super::thread::Thread;
use crate::memory::Account;
use crate::object::{Chore, Object};
use crate::{Result, arch, machine, sync};
use alloc::{collections::BTreeMap, sync::Arc, vec, vec::Vec};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use perdure_abi::{Control, Kind, Reason, Refusal};
use perdure_format::checksum::mix;
use perdure_replica::{Replicated, Sequential};
use spin::Once;

pub struct Process {
    pub object: Arc<Object>,
    pub account: Arc<Account>,
    /// What the table says, for threads to look at each time that they trap.
    is_ending: AtomicBool,
}

struct Row {
    process: Arc<Process>,
    /// With how many times each has come in.
    inside: BTreeMap<u64, (Arc<Thread>, u64)>,
    own_threads: u64,
    /// A bit for each processor that it has been given.
    cores: u64,
    ending: Option<Control>,
}

struct Table {
    rows: BTreeMap<u64, Row>,
    /// With the processor that each was placed on.
    threads: BTreeMap<u64, (Arc<Thread>, usize)>,
    /// How many were placed on each.
    load: Vec<u64>,
}

/// All but the first name a process by its serial number.
enum Update {
    Admit(Arc<Process>),
    Start(Arc<Thread>),
    Visit(u64, Arc<Thread>),
    /// With how the thread has ended, if this is its own process.
    Leave(u64, u64, Option<Control>),
    End(u64, Control),
}

#[derive(Default)]
struct Outcome {
    cpu: usize,
    /// A process that is ending, the threads that are inside it, and how it ends.
    ending: Option<(Arc<Process>, Vec<Arc<Thread>>, Control)>,
}

static TABLE: Once<Replicated<Table>> = Once::new();

impl Sequential for Table {
    type Update = Update;
    type Outcome = Result<Outcome>;

    fn apply(&mut self, update: &Update) -> Result<Outcome> {
        match update {
            Update::Admit(process) => {
                let (inside, own_threads, cores, ending) = Default::default();
                let row = Row { process: process.clone(), inside, own_threads, cores, ending };
                self.rows.insert(process.object.serial, row);
            }
            Update::Start(thread) => return self.start(thread),
            Update::Visit(process, thread) => open_row(&mut self.rows, *process)?.enter(thread),
            Update::Leave(process, thread, control) => {
                return self.leave(*process, *thread, *control);
            }
            Update::End(process, control) => {
                open_row(&mut self.rows, *process)?.ending = Some(*control);
                return Ok(self.wind_up(*process));
            }
        }
        Ok(Outcome::default())
    }
}

fn open_row(rows: &mut BTreeMap<u64, Row>, process: u64) -> Result<&mut Row> {
    rows.get_mut(&process).filter(|row| row.ending.is_none()).ok_or(Refusal::Ended)
}

impl Row {
    fn enter(&mut self, thread: &Arc<Thread>) {
        self.inside.entry(thread.object.serial).or_insert_with(|| (thread.clone(), 0)).1 += 1;
    }
}

impl Table {
    fn start(&mut self, thread: &Arc<Thread>) -> Result<Outcome> {
        let row = open_row(&mut self.rows, thread.process.object.serial)?;
        let allowed =
            (0..self.load.len()).filter(|cpu| !thread.has_core || row.cores >> cpu & 1 == 0);
        let cpu = allowed.min_by_key(|cpu| self.load[*cpu]).ok_or(Refusal::Busy)?;
        row.cores |= u64::from(thread.has_core) << cpu;
        row.own_threads += 1;
        row.enter(thread);
        self.load[cpu] += 1;
        self.threads.insert(thread.object.serial, (thread.clone(), cpu));
        Ok(Outcome { cpu, ending: None })
    }

    fn leave(&mut self, process: u64, serial: u64, control: Option<Control>) -> Result<Outcome> {
        let row = self.rows.get_mut(&process).ok_or(Refusal::Ended)?;
        match row.inside.get_mut(&serial) {
            Some((_, count @ 2..)) => *count -= 1,
            _ => _ = row.inside.remove(&serial),
        }
        let was_ending = row.ending.is_some();
        if control.is_some()
            && let Some((thread, cpu)) = self.threads.remove(&serial)
        {
            self.load[cpu] -= 1;
            row.cores &= !(u64::from(thread.has_core) << cpu);
            row.own_threads -= 1;
            row.ending = row.ending.or(control.filter(|_| row.own_threads == 0));
        }
        Ok(if was_ending && !row.inside.is_empty() {
            Outcome::default()
        } else {
            self.wind_up(process)
        })
    }

    fn wind_up(&mut self, process: u64) -> Outcome {
        let row = &self.rows[&process];
        let inside = || row.inside.values().map(|(thread, _)| thread.clone()).collect();
        let ending = row.ending.map(|control| (row.process.clone(), inside(), control));
        if ending.is_some() && row.inside.is_empty() {
            self.rows.remove(&process);
        }
        Outcome { cpu: 0, ending }
    }
}

fn table() -> &'static Replicated<Table> {
    TABLE.get().expect("the table has been set up")
}

fn update(update: Update) -> Result<Outcome> {
    sync::replica(table(), arch::node()).update(update)
}

/// Tells those inside a process that is ending. If there are none, it has finished.
fn follow(outcome: Result<Outcome>) -> Option<Chore> {
    let (process, inside, control) = outcome.ok()?.ending?;
    crate::first::note_end(&process.object, control);
    process.is_ending.store(true, SeqCst);
    inside.iter().for_each(|thread| thread.rouse());
    inside.is_empty().then(|| Chore::Finish(process.object.clone(), control))
}

pub fn set_up() {
    let empty = |_| Table {
        rows: BTreeMap::new(),
        threads: BTreeMap::new(),
        load: vec![0; machine::cpus()],
    };
    TABLE.call_once(|| Replicated::new(sync::replication(64), empty));
}

pub fn admit(object: &Arc<Object>) {
    let account = Account::of_process(object.owner.as_ref().and_then(|it| it.account.clone()));
    let process = Process { object: object.clone(), account, is_ending: false.into() };
    let _ = update(Update::Admit(Arc::new(process)));
}

pub fn find(object: &Object) -> Result<Arc<Process>> {
    let find = |table: &Table| table.rows.get(&object.serial).map(|row| row.process.clone());
    sync::replica(table(), arch::node()).read(find).ok_or(Refusal::Ended)
}

pub fn find_thread(object: &Object) -> Result<Arc<Thread>> {
    let find = |table: &Table| table.threads.get(&object.serial).map(|(thread, _)| thread.clone());
    sync::replica(table(), arch::node()).read(find).ok_or(Refusal::Ended)
}

/// Gives the thread's processor.
pub(super) fn place(thread: &Arc<Thread>) -> Result<usize> {
    update(Update::Start(thread.clone())).map(|outcome| outcome.cpu)
}

#[must_use]
pub fn end(process: &Object, control: Control) -> Option<Chore> {
    follow(update(Update::End(process.serial, control)))
}

/// For a process or a thread that has been deleted while it runs.
#[must_use]
pub fn stop(object: &Object) -> Option<Chore> {
    if object.kind == Kind::Process {
        return end(object, Control { ended: Reason::Deleted as u32, ..Control::default() });
    }
    find_thread(object).ok()?.stop();
    None
}

impl Process {
    pub fn is_ending(&self) -> bool {
        self.is_ending.load(SeqCst)
    }

    pub(super) fn visit(&self, thread: &Arc<Thread>) -> Result<()> {
        update(Update::Visit(self.object.serial, thread.clone())).map(drop)
    }

    #[must_use]
    pub(super) fn leave(&self, thread: &Thread, control: Option<Control>) -> Option<Chore> {
        follow(update(Update::Leave(self.object.serial, thread.object.serial, control)))
    }
}

pub fn catch_up(node: usize) {
    sync::replica(table(), node).catch_up();
}

pub fn logged() -> u64 {
    table().logged()
}

pub fn digest(node: usize) -> u64 {
    sync::replica(table(), node).read(|table| {
        let rows = table.rows.iter().flat_map(|(serial, row)| {
            [*serial, row.own_threads, row.cores].into_iter().chain(row.inside.keys().copied())
        });
        let threads = table.threads.iter().flat_map(|(serial, (_, cpu))| [*serial, *cpu as u64]);
        rows.chain(threads).chain(table.load.iter().copied()).fold(0, |hash, word| mix(hash) ^ word)
    })
}
