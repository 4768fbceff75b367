//! The server: all that Linux processes share, and the volume, behind one gate.
//!
//! It runs on its callers' threads and never waits for another process. A request that cannot be served
//! yet is answered with `NOT_YET`, and the caller's seat is rung when that may have changed. Nothing in a
//! request is trusted.

mod descriptors;
mod files;
mod images;
mod loans;
mod locks;
mod open;
mod paths;
mod pipes;
mod processes;
mod signals;
mod sockets;
mod status;
mod store;
mod terminal;
mod watcher;

pub use watcher::{Settings, serve};

use crate::board::Seat;
use crate::errno::*;
use crate::wire::{self, ABSENT, CHUNK_BYTES, Op, Reader};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use bytemuck::Pod;
use perdure_fs::{Caller, Node, Volume};
use perdure_runtime::eprintln;
use perdure_runtime::kernel::abi::Id;
use perdure_runtime::kernel::process::Program;
use perdure_runtime::kernel::view::Window;
use perdure_runtime::kernel::{Mutex, MutexGuard, call, gate};

/// Every program is the superuser, and the volume is all its world.
const ROOT: &Caller<'_> =
    &Caller { uid: 0, gid: 0, groups: &[], is_checked: true, is_confined: true };

struct Server {
    volume: Volume,
    /// That of every Linux process.
    context: Id,
    board: &'static Window,
    /// This very one, which is each process's library too.
    program: Program<'static>,
    terminal: terminal::Terminal,
    has_store: bool,
    traces: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    gate: Id,
    processes: BTreeMap<u32, processes::Process>,
    /// By the kernel's ID.
    pids: BTreeMap<Id, u32>,
    /// The server ends with this one.
    first: u32,
    last_pid: u32,
    last_loan: u64,
    /// Whether programs have been let at the volume's blocks.
    has_lent_to_write: bool,
    /// The process group that Ctrl-C goes to.
    foreground: u32,
    traced: BTreeSet<Vec<u8>>,
    images: Vec<Arc<images::Loaded>>,
    named_pipes: BTreeMap<Node, Weak<pipes::Pipe>>,
    named_sockets: BTreeMap<sockets::Name, Weak<open::Open>>,
}

/// One request, with the server's state locked.
struct Request<'m> {
    server: &'static Server,
    state: MutexGuard<'static, State>,
    pid: u32,
    numbers: [u64; 6],
    inputs: [&'m [u8]; 6],
    outputs: [Vec<u8>; 6],
}

/// An object that is deleted when this is dropped.
struct Owned(Id);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = call::delete(self.0);
    }
}

impl Server {
    fn seat(&self, number: usize) -> Seat {
        Seat::new(self.board, number)
    }

    fn answer(&'static self, caller: gate::Caller, message: &[u8]) -> Vec<u8> {
        let mut message = Reader(message);
        let (op, numbers) = (Op::ALL.get(message.take::<u64>() as usize), message.take());
        let (inputs, state) = ([(); 6].map(|()| message.list()), self.state.lock());
        let (result, outputs) = match (op, state.pids.get(&caller.process)) {
            (Some(op), Some(&pid)) => {
                Request { server: self, state, pid, numbers, inputs, outputs: Default::default() }
                    .serve(*op)
            }
            _ => (Err(ENOSYS), Default::default()),
        };
        let mut reply = Vec::with_capacity(32 + outputs.iter().map(Vec::len).sum::<usize>());
        wire::put(&mut reply, &result.unwrap_or_else(|errno| -i64::from(errno.0) as u64));
        outputs.iter().for_each(|output| wire::put_list(&mut reply, output));
        reply
    }
}

impl Request<'_> {
    fn serve(mut self, op: Op) -> (Result<u64>, [Vec<u8>; 6]) {
        let [a, b, c, d, ..] = self.numbers;
        let result = match op {
            Op::Read | Op::Write => return self.transfer(op),
            Op::Open => self.open(c as u32, d as u32),
            Op::Close => self.close(a as u32),
            Op::CloseRange => self.close_range(a as u32..=b as u32, c as u32),
            Op::Seek => self.file(a).and_then(|open| open.seek(b as i64, c as u32)),
            Op::Control => self.control(a, b, c),
            Op::Duplicate => self.duplicate(a, b as u32, c == 1, d as u32),
            Op::Flock => self.lock_whole(a, b as u32),
            Op::Sync if a == ABSENT => self.server.volume.sync().map(|()| 0),
            Op::Sync => self.file(a).and_then(|open| open.sync()),
            Op::Truncate => self.truncate(c),
            Op::Allocate => self.file(a).and_then(|open| open.allocate(b as u32, c, d)),
            Op::List => self.list(a),
            Op::Status => self.report_status(d),
            Op::Statistics => self.report_statistics(d),
            Op::Access => self.access(c as u32, d),
            Op::ReadLink => self.read_link(),
            Op::Make | Op::Symlink | Op::Link | Op::Unlink | Op::Rename => {
                self.change_names(op).map(|()| 0)
            }
            Op::ChangeMode | Op::ChangeOwner | Op::ChangeTimes => self.change_status(op),
            Op::ChangeDirectory => self.change_directory(c),
            Op::Directory => self.report_directory(),
            Op::Umask => Ok(core::mem::replace(&mut self.me().umask, a as u32 & 0o777).into()),
            Op::GetAttribute | Op::SetAttribute => self.attribute(op == Op::SetAttribute),
            Op::Pipe => self.pipe(b as u32),
            Op::Ioctl => self.ioctl(a, b as u32),
            Op::Poll => self.poll(),
            Op::Socket | Op::SocketPair => {
                self.make_sockets([a, b, c].map(|it| it as u32), op == Op::SocketPair)
            }
            Op::Bind
            | Op::Listen
            | Op::Accept
            | Op::Connect
            | Op::Shutdown
            | Op::SocketName
            | Op::SocketOption => self.file(a).and_then(|open| self.use_socket(op, &open)),
            Op::Wait => self.wait(a as u32, b as u32, c as u32),
            Op::Kill => self.kill(a as i32, b as u32),
            Op::Parent => Ok(self.me().parent.into()),
            Op::Group => self.process(a).map(|it| it.group.into()),
            Op::Session => self.process(a).map(|it| it.session.into()),
            Op::SetGroup => self.set_group(a, b as u32),
            Op::NewSession => self.new_session(),
            Op::Alarm => self.set_alarm(a, b),
            Op::FileLimit => Ok(self.me().files.set_limit(a)),
            Op::SystemInformation => self.report_system(),
            Op::Hello => self.greet(a, Id::numbered(c)),
            Op::Bequeath => self.bequeath(b == 1),
            Op::Fork => self.fork(),
            Op::AwaitRelease => self
                .process(a)
                .is_ok_and(|it| it.holds_parent)
                .then_some(NOT_YET)
                .map_or(Ok(0), Err),
            Op::Exec => self.exec(c),
            Op::Lend => self.lend(),
            Op::Return => Ok(self.me().loans.remove(&a).map_or(0, |_| 0)),
            Op::SyncLoan => self.me().loans.get(&a).map_or(Ok(0), |loan| loan.sync()),
            Op::Thread => self.note_thread(b as u32),
            Op::Trace => self.trace(),
            Op::Stop => self.stop(a as u32),
        };
        (result, self.outputs)
    }

    /// With the state unlocked, so that processes read and write side by side.
    fn transfer(mut self, op: Op) -> (Result<u64>, [Vec<u8>; 6]) {
        let [descriptor, _, offset, flags, total, _] = self.numbers;
        let (open, seat, room) = (self.file(descriptor), self.me().seat, self.room(1));
        let Self { state, inputs, mut outputs, numbers, .. } = self;
        drop(state);
        let how = open::Transfer {
            offset: (offset != ABSENT).then_some(offset),
            flags: flags as u32,
            total,
            seat,
        };
        let result = open.and_then(|open| match op {
            _ if numbers[1] == ABSENT => Err(EFAULT),
            Op::Write => open.write(inputs[1], how),
            _ => {
                outputs[1] = alloc::vec![0; room];
                open.read(&mut outputs[1], how)
            }
        });
        outputs[1].truncate(result.unwrap_or(0));
        (result.map(|count| count as u64), outputs)
    }

    /// Each is named once.
    fn trace(&mut self) -> Result<u64> {
        let what = &self.inputs[0][..self.inputs[0].len().min(100)];
        if self.server.traces
            && self.state.traced.len() < 1000
            && self.state.traced.insert(what.into())
        {
            eprintln!("linux: {} is not served", what.escape_ascii());
        }
        Ok(0)
    }

    fn me(&mut self) -> &mut processes::Process {
        self.state.processes.get_mut(&self.pid).expect("a caller is a process")
    }

    fn file(&self, descriptor: u64) -> Result<Arc<open::Open>> {
        self.state.processes[&self.pid].files.get(descriptor as u32).map(|it| it.open.clone())
    }

    fn room(&self, at: usize) -> usize {
        self.numbers[at].min(CHUNK_BYTES as u64) as usize
    }

    fn input<T: Pod>(&self, at: usize) -> Result<T> {
        bytemuck::try_pod_read_unaligned(self.inputs[at]).map_err(|_| EFAULT)
    }

    /// As much as there is room for. Gives that length.
    fn give_bytes(&mut self, at: usize, bytes: &[u8]) -> Result<u64> {
        if self.numbers[at] == ABSENT {
            return Err(EFAULT);
        }
        self.outputs[at] = bytes[..bytes.len().min(self.room(at))].into();
        Ok(self.outputs[at].len() as u64)
    }

    fn give<T: Pod>(&mut self, at: usize, value: &T) -> Result<u64> {
        self.give_bytes(at, bytemuck::bytes_of(value)).map(|_| 0)
    }
}
