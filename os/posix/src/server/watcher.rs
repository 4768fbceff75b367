//! The server's own thread. It starts the first program, and then sees to what happens unasked: the
//! ends of processes, alarms, the console and Ctrl-C.

use super::descriptors::Files;
use super::open::{Device, Kind, Open};
use super::processes::{NOBODY, Process};
use super::terminal::Terminal;
use super::{ROOT, Request, Server, store};
use crate::board::{BOARD_BYTES, Cause, Seat};
use crate::errno::*;
use crate::wire::{self, Kept};
use alloc::{boxed::Box, format, vec::Vec};
use core::sync::atomic::Ordering::SeqCst;
use linux_raw_sys::general::*;
use perdure::{Error, ErrorKind};
use perdure_fs::Place;
use perdure_runtime::kernel::abi::console::Terminals;
use perdure_runtime::kernel::abi::{
    Call, Control, Description, Id, Kind as ObjectKind, Reason, Rights,
};
use perdure_runtime::kernel::console::{Console, INTERRUPTS};
use perdure_runtime::kernel::process::{self, Program};
use perdure_runtime::kernel::view::Window;
use perdure_runtime::kernel::{Mutex, as_error, call, clock, gate};

/// With more processes than one wait can watch, it looks this often.
const CROWDED_NS: u64 = 10_000_000;

pub struct Settings<'a> {
    pub volume: &'a str,
    /// The program that is running, which must call `run_process` when it is started for that.
    pub program: Program<'static>,
    pub arguments: &'a [&'a str],
    /// Each is `NAME=VALUE`.
    pub environment: Vec<&'a [u8]>,
    pub terminals: Terminals,
    /// Whether programs may use the store, besides the volume.
    pub has_store: bool,
    pub traces: bool,
}

/// Runs a Linux program to its end, and gives its status as a shell would.
pub fn serve(settings: Settings<'_>) -> perdure::Result<u8> {
    let Settings { volume, program, arguments, mut environment, terminals, has_store, traces } =
        settings;
    let volume = perdure::native::volume(&perdure_runtime::store()?, volume)?;
    let context =
        call::create(Description { tie: process::own(), ..Description::of(ObjectKind::Context) })
            .map_err(as_error)?;
    let board = call::create(Description { tie: process::own(), ..Description::data(BOARD_BYTES) })
        .map_err(as_error)?;
    let board = &*Box::leak(Box::new(
        Window::new(board, BOARD_BYTES, Rights::READ_WRITE).map_err(as_error)?,
    ));
    let terminal = Terminal::new(Console::get().map_err(as_error)?, terminals, Seat::new(board, 0));
    let state = Mutex::default();
    let server = &*Box::leak(Box::new(Server {
        volume,
        context,
        board,
        program,
        terminal,
        has_store,
        traces,
        state,
    }));
    server.open_gate().map_err(as_error)?;

    let store = format!("PERDURE_STORE={}", store::PATH);
    environment.extend(has_store.then_some(store.as_bytes()));
    server
        .start_first(arguments, &environment)
        .map_err(|it| server.cannot_run(arguments[0], it))?;
    let status = server.watch();
    server.terminal.set(None);
    Ok(if status & 0x7f == 0 { (status >> 8) as u8 } else { 128 + (status & 0x7f) as u8 })
}

/// As `wait` gives it.
fn status_of(id: Id) -> u32 {
    let mut control = Control::default();
    let _ = call::read(id, 0, bytemuck::bytes_of_mut(&mut control));
    match Reason::from_number(control.ended.into()) {
        // Anything else is no status of Linux's: the library itself has failed.
        Some(Reason::Exited) if control.status & !0xff00 == 0 || control.status <= 64 => {
            control.status
        }
        Some(Reason::Exited) => SIGABRT,
        Some(Reason::NoMemory | Reason::Deleted) | None => SIGKILL,
        _ => SIGSEGV,
    }
}

impl Server {
    fn cannot_run(&self, path: &str, errno: Errno) -> Error {
        let place = Place { start: self.volume.root(), path: path.as_bytes(), follows: true };
        let other = format!("{errno:?}");
        let why = match errno {
            ENOENT if self.volume.status(ROOT, place).is_ok() => {
                "the interpreter after its #! is not in the volume, or that line ends in a \
                 carriage return"
            }
            ENOENT => "it is not in the volume: --copy brings a program in",
            ELIBACC => "it is linked dynamically, and only static programs run here",
            ENOEXEC => "it is no program for x86-64 Linux, and no script with #!",
            EACCES => "it is not an executable file",
            _ => &other,
        };
        let kind = if errno == ENOENT { ErrorKind::NotFound } else { ErrorKind::InvalidInput };
        Error::new(kind, format!("cannot run {path}: {why}"))
    }

    fn open_gate(&'static self) -> perdure_runtime::kernel::Result<()> {
        let [head, others @ ..] = self.guarded();
        call::grant(head, self.context, Rights::READ)?;
        others.into_iter().try_for_each(|id| call::grant(id, self.context, Rights::NONE))?;
        if self.has_store {
            call::grant(Id::STORE, self.context, Rights::READ_WRITE)?;
        }
        call::grant(self.board.object(), self.context, Rights::READ_WRITE)?;
        let gate = gate::open(None, |caller, message| self.answer(caller, message))?;
        self.state.lock().gate = gate;
        call::grant(gate, self.context, Rights::EXECUTE)
    }

    fn start_first(&'static self, arguments: &[&str], environment: &[&[u8]]) -> Result<()> {
        let (mut files, root) = (Files::new(), self.volume.root());
        for (number, is_typed) in self.terminal.is_typed.into_iter().enumerate() {
            let access = if is_typed { O_RDWR } else { [O_RDONLY, O_WRONLY, O_WRONLY][number] };
            files.add(Open::new(self, Kind::Device(Device::Console(number)), access), 0, 0)?;
        }
        let directory = Open::new(
            self,
            Kind::File(self.volume.open(ROOT, root.into(), O_PATH, 0)?.handle, root, S_IFDIR),
            O_PATH,
        );
        let mut state = self.state.lock();
        let pid = state.add(self, |seat, pid| Process::new(seat, NOBODY, pid, files, directory))?;
        (state.first, state.foreground) = (pid, pid);
        let (numbers, inputs, outputs) = Default::default();
        let mut request = Request { server: self, state, pid, numbers, inputs, outputs };
        request.me().successor =
            Some(request.successor(AT_FDCWD as u64, arguments[0].as_bytes(), 0)?);
        let bequest = &mut request.me().bequest;
        wire::put(bequest, &Kept { ignored: 0, mask: 0 });
        for list in [&Vec::from_iter(arguments.iter().map(|it| it.as_bytes()))[..], environment] {
            wire::put_list(
                bequest,
                &Vec::from_iter(list.iter().flat_map(|it| it.iter().copied().chain([0]))),
            );
        }
        // As if it had just called `execve`.
        request.state.bury(self, pid, 0);
        Ok(())
    }

    /// Gives the first process's status.
    fn watch(&self) -> u32 {
        let interrupts = self.terminal.console.input.note(INTERRUPTS);
        let mut presses = interrupts.load(SeqCst);
        loop {
            let (earlier, bell) =
                (core::mem::replace(&mut presses, interrupts.load(SeqCst)), self.seat(0).watch());
            let mut watches =
                [&[bell, call::watch(interrupts, presses)], &self.terminal.attend()[..]].concat();
            let mut state = self.state.lock();
            if presses != earlier {
                let (foreground, cause) =
                    (state.foreground, Cause { code: SI_KERNEL as i32, ..Cause::default() });
                let _ = state.signal_all(SIGINT, cause, |_, group| group == foreground);
            }
            let has_ended = |it: &Process| {
                it.control.as_ref().is_some_and(|it| it.short_word(0).load(SeqCst) != 0)
            };
            for (pid, id) in Vec::from_iter(
                state.processes.iter().filter(|it| has_ended(it.1)).map(|(pid, it)| (*pid, it.id)),
            ) {
                state.bury(self, pid, status_of(id));
            }
            if let Process { control: None, news: Some(status), .. } = state.processes[&state.first]
            {
                return status;
            }
            let mut deadline_ns = state.sound_alarms();
            watches.extend(
                state
                    .processes
                    .values()
                    .filter_map(|it| Some(call::watch(it.control.as_ref()?.short_word(0), 0))),
            );
            drop(state);
            if watches.len() > Call::MAX_WATCHES {
                deadline_ns = deadline_ns.min(clock::now_ns() + CROWDED_NS);
            }
            let _ = call::wait(&watches[..watches.len().min(Call::MAX_WATCHES)], deadline_ns);
        }
    }
}
