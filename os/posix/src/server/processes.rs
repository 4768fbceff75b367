//! Processes as Linux has them. One keeps its ID while `execve` gives it a new one of the kernel's.

use super::descriptors::Files;
use super::images::{Loaded, Successor};
use super::loans::Loan;
use super::locks::UNLOCK_ALL;
use super::open::{Kind, Open};
use super::{Owned, Request, Server, State};
use crate::board::{Cause, SEATS, Seat};
use crate::errno::*;
use crate::wire::{self, Welcome};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{format, sync::Arc, vec::Vec};
use core::sync::atomic::Ordering::SeqCst;
use linux_raw_sys::general::*;
use perdure_fs::LockOwner;
use perdure_runtime::kernel::abi::{Id, PAGE_BYTES, Rights};
use perdure_runtime::kernel::{call, view::Window};

/// The parent of the first process and of orphans. There is no such process.
pub const NOBODY: u32 = 1;
const MAX_PID: u32 = 1 << 22;
const MAX_THREADS: usize = 1024;
const MAX_BEQUEST_BYTES: usize = 3 << 20;

pub struct Process {
    pub id: Id,
    /// The kernel's control object, until it has ended.
    pub control: Option<Window>,
    pub seat: Seat,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    pub files: Files,
    pub directory: Arc<Open>,
    pub umask: u32,
    pub executable: Option<(Arc<Open>, Vec<u8>)>,
    pub has_locks: bool,
    pub threads: BTreeMap<u32, Id>,
    pub loans: BTreeMap<u64, Arc<Loan>>,
    /// Whether it runs in its parent's memory, while that waits.
    pub holds_parent: bool,
    /// When it is due, and its interval.
    pub alarm: Option<(u64, u64)>,
    /// What `wait` has yet to report: that it has stopped, gone on or ended.
    pub news: Option<u32>,
    pub is_killed: bool,
    pub successor: Option<Successor>,
    pub bequest: Vec<u8>,
    welcome: Vec<u8>,
    /// What it was started from: a copy of its parent's memory, or a program.
    origin: (Option<Owned>, Option<Arc<Loaded>>),
}

impl Process {
    pub fn new(seat: Seat, parent: u32, group: u32, files: Files, directory: Arc<Open>) -> Self {
        seat.clear();
        let (id, control, executable, has_locks, threads, loans, holds_parent) = Default::default();
        let (alarm, news, is_killed, successor, bequest, welcome, origin) = Default::default();
        Self {
            id,
            control,
            seat,
            parent,
            group,
            session: group,
            files,
            directory,
            umask: 0o022,
            executable,
            has_locks,
            threads,
            loans,
            holds_parent,
            alarm,
            news,
            is_killed,
            successor,
            bequest,
            welcome,
            origin,
        }
    }

    /// Closing any descriptor of a file ends the process's locks on it.
    pub fn close(&mut self, pid: u32, number: u32) -> bool {
        let Some(closed) = self.files.table.remove(&number) else { return false };
        if let (Kind::File(handle, _, S_IFREG), true) = (&closed.open.kind, self.has_locks) {
            let _ = closed.open.server.volume.set_lock(
                *handle,
                LockOwner::Process(pid.into()),
                UNLOCK_ALL,
            );
        }
        true
    }
}

impl State {
    fn new_pid(&mut self) -> u32 {
        loop {
            let pid = self.last_pid % MAX_PID + 1;
            self.last_pid = pid;
            let is_used = |(id, it): (&u32, &Process)| {
                [*id, it.group, it.session].contains(&pid) || it.threads.contains_key(&pid)
            };
            if pid != NOBODY && !self.processes.iter().any(is_used) {
                return pid;
            }
        }
    }

    /// Gives it a process of the kernel's, which will ask for its welcome.
    pub(super) fn launch(
        &mut self,
        server: &Server,
        pid: u32,
        memory: Id,
        lists: &[u8],
        inheritance: &[u8],
    ) -> Result<()> {
        let id = server
            .program
            .spawn(&[crate::PROCESS_NAME, &format!("{}", self.gate.low)], Some(server.context))
            .map_err(|_| EAGAIN)?;
        let control = Window::new(id, PAGE_BYTES, Rights::READ)
            .inspect_err(|_| _ = call::delete(id))
            .map_err(|_| EAGAIN)?;
        let process = self.processes.get_mut(&pid).expect("it has been added");
        let (board, seat, traces) =
            (server.board.object(), process.seat.number as u64, server.traces.into());
        (process.id, process.control, process.welcome) = (id, Some(control), Vec::new());
        wire::put(&mut process.welcome, &Welcome { pid: pid.into(), board, seat, memory, traces });
        process.welcome.extend_from_slice(lists);
        wire::put_list(&mut process.welcome, inheritance);
        self.pids.insert(id, pid);
        server.seat(0).ring();
        Ok(())
    }

    /// For a process of the kernel's that has ended. Only now can none of its threads use what it held.
    pub(super) fn bury(&mut self, server: &Server, pid: u32, status: u32) {
        let process = self.processes.get_mut(&pid).expect("it was running");
        self.pids.remove(&process.id);
        (process.control, process.threads, process.loans, process.origin) = Default::default();
        let _ = call::delete(process.id);
        let successor = process.successor.take().filter(|_| !process.is_killed);
        let closed =
            process.files.table.iter().filter(|(_, it)| it.closes_on_exec || successor.is_none());
        Vec::from_iter(closed.map(|it| *it.0))
            .into_iter()
            .for_each(|number| _ = process.close(pid, number));
        let (parent, inheritance) = (process.parent, core::mem::take(&mut process.bequest));
        if core::mem::take(&mut process.holds_parent) {
            self.processes.get(&parent).inspect(|it| it.seat.ring());
        }
        let process = self.processes.get_mut(&pid).expect("it was running");
        if let Some(Successor { loaded, executable, lists }) = successor {
            (process.origin.1, process.executable) = (Some(loaded), Some(executable));
            return self
                .launch(server, pid, Id::NONE, &lists, &inheritance)
                .unwrap_or_else(|_| self.bury(server, pid, SIGKILL));
        }
        let status = if process.is_killed { SIGKILL } else { status };
        (process.alarm, process.executable) = (None, None);
        self.processes.retain(|_, it| it.parent != pid || it.control.is_some());
        self.processes.values_mut().filter(|it| it.parent == pid).for_each(|it| it.parent = NOBODY);
        self.tell_parent(pid, status);
        let is_wanted = self
            .processes
            .get(&parent)
            .is_some_and(|it| it.seat.ignores_children().load(SeqCst) == 0);
        if !is_wanted && pid != self.first {
            self.processes.remove(&pid);
        }
    }

    pub(super) fn tell_parent(&mut self, pid: u32, status: u32) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        process.news = Some(status);
        let parent = process.parent;
        self.signal(parent, SIGCHLD, Cause::of_child(pid, status));
    }

    pub(super) fn add(
        &mut self,
        server: &Server,
        make: impl FnOnce(Seat, u32) -> Process,
    ) -> Result<u32> {
        let taken = BTreeSet::from_iter(self.processes.values().map(|it| it.seat.number));
        let seat = server.seat((1..SEATS).find(|number| !taken.contains(number)).ok_or(EAGAIN)?);
        let pid = self.new_pid();
        self.processes.insert(pid, make(seat, pid));
        Ok(pid)
    }
}

impl Request<'_> {
    /// 0 is the caller.
    pub(super) fn process(&mut self, pid: u64) -> Result<&mut Process> {
        self.state
            .processes
            .get_mut(&if pid as u32 == 0 { self.pid } else { pid as u32 })
            .ok_or(ESRCH)
    }

    /// What a request names is deleted or interrupted with the server's rights, so it must belong
    /// to the Linux processes.
    fn check_owner(&self, id: Id) -> Result<()> {
        let is_theirs = call::describe(id).is_ok_and(|it| it.owner == self.server.context);
        if is_theirs { Ok(()) } else { Err(EINVAL) }
    }

    /// Gives the length of the whole welcome.
    pub(super) fn greet(&mut self, offset: u64, thread: Id) -> Result<u64> {
        self.check_owner(thread)?;
        let (pid, welcome) = (self.pid, core::mem::take(&mut self.me().welcome));
        self.me().threads.insert(pid, thread);
        let (given, length) = (
            self.give_bytes(1, welcome.get(offset as usize..).unwrap_or_default())?,
            welcome.len() as u64,
        );
        if offset.saturating_add(given) < length {
            self.me().welcome = welcome;
        }
        Ok(length)
    }

    pub(super) fn bequeath(&mut self, is_first: bool) -> Result<u64> {
        let bytes = self.inputs[0];
        let bequest = &mut self.me().bequest;
        bequest.truncate(if is_first { 0 } else { usize::MAX });
        if bequest.len() > MAX_BEQUEST_BYTES {
            Err(E2BIG)
        } else {
            Ok((0, bequest.extend_from_slice(bytes)).0)
        }
    }

    pub(super) fn fork(&mut self) -> Result<u64> {
        let ([copy, own], server, pid) = (self.input::<[Id; 2]>(0)?, self.server, self.pid);
        if copy != Id::NONE {
            self.check_owner(copy)?;
        }
        let wanted = BTreeSet::from_iter(wire::items::<u64>(self.inputs[1]));
        let me = self.me();
        let (inheritance, files, directory) =
            (core::mem::take(&mut me.bequest), me.files.clone(), me.directory.clone());
        let (group, session, umask, executable) =
            (me.group, me.session, me.umask, me.executable.clone());
        let loans = me
            .loans
            .iter()
            .filter(|it| wanted.contains(it.0))
            .map(|(number, it)| (*number, it.clone()))
            .collect();
        let holds_parent = copy == Id::NONE;
        let child = self.state.add(server, |seat, _| Process {
            session,
            umask,
            executable,
            loans,
            holds_parent,
            origin: ((!holds_parent).then(|| Owned(copy)), None),
            ..Process::new(seat, pid, group, files, directory)
        })?;
        let launched = self.state.launch(
            server,
            child,
            if holds_parent { own } else { copy },
            &[0; 16],
            &inheritance,
        );
        launched.map(|()| child.into()).inspect_err(|_| _ = self.state.processes.remove(&child))
    }

    pub(super) fn exec(&mut self, flags: u64) -> Result<u64> {
        self.me().successor =
            Some(self.successor(self.numbers[0], self.inputs[1], flags as u32)?);
        Ok(0)
    }

    pub(super) fn note_thread(&mut self, ended: u32) -> Result<u64> {
        let Ok(thread) = self.input::<Id>(0) else {
            return Ok(self.me().threads.remove(&ended).map_or(0, |_| 0));
        };
        self.check_owner(thread)?;
        let tid = self.state.new_pid();
        if self.me().threads.len() >= MAX_THREADS {
            return Err(EAGAIN);
        }
        self.me().threads.insert(tid, thread);
        Ok(tid.into())
    }

    pub(super) fn wait(&mut self, kind: u32, id: u32, options: u32) -> Result<u64> {
        let (pid, group) = (self.pid, if id == 0 { self.me().group } else { id });
        let is_meant = |(child, it): &(&u32, &mut Process)| {
            it.parent == pid
                && [true, **child == id, it.group == group].get(kind as usize) == Some(&true)
        };
        let mut children = self.state.processes.iter_mut().filter(is_meant).peekable();
        children.peek().ok_or(if kind > P_PGID { EINVAL } else { ECHILD })?;
        let option = |status: u32| match Cause::of_child(0, status).code as u32 {
            CLD_CONTINUED => WCONTINUED,
            CLD_STOPPED => WSTOPPED,
            _ => WEXITED,
        };
        let found = children.find_map(|(child, it)| {
            Some((*child, it.news.filter(|news| options & option(*news) != 0)?, it))
        });
        let Some((child, status, process)) = found else {
            return if options & WNOHANG != 0 { self.give(3, &0u64) } else { Err(NOT_YET) };
        };
        if options & WNOWAIT == 0 {
            process.news = None;
            if process.control.is_none() {
                self.state.processes.remove(&child);
            }
        }
        self.give(3, &[child, status])
    }

    pub(super) fn set_group(&mut self, target: u64, group: u32) -> Result<u64> {
        let (pid, session) = (self.pid, self.me().session);
        let target = if target as u32 == 0 { pid } else { target as u32 };
        let group = if group == 0 { target } else { group };
        let exists = group == target
            || self.state.processes.values().any(|it| (it.group, it.session) == (group, session));
        match self.process(target.into())? {
            it if target != pid && it.parent != pid => Err(ESRCH),
            it if !exists || it.session != session || it.session == target && it.group != group => {
                Err(EPERM)
            }
            it => Ok((0, it.group = group).0),
        }
    }

    pub(super) fn new_session(&mut self) -> Result<u64> {
        let pid = self.pid;
        if self.state.processes.values().any(|it| it.group == pid) {
            return Err(EPERM);
        }
        (self.me().group, self.me().session) = (pid, pid);
        Ok(pid.into())
    }
}
