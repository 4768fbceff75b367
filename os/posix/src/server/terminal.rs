//! The console as a terminal. Lines are edited and echoed by the host's own, whose mode follows ours.

use super::Request;
use super::open::{Device, Kind};
use super::pipes::Waiters;
use crate::board::Seat;
use crate::errno::*;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::SeqCst;
use linux_raw_sys::general::*;
use linux_raw_sys::ioctl::*;
use perdure_runtime::kernel::Mutex;
use perdure_runtime::kernel::abi::Watch;
use perdure_runtime::kernel::abi::console::{Mode, Terminals};
use perdure_runtime::kernel::console::{Console, HAS_ENDED, MODE};

/// A `struct termios`: four words of flags, a discipline and the special characters.
type Settings = [u32; 9];
const USUAL: Settings = [
    ICRNL | IXON,
    OPOST | ONLCR,
    B38400 | CS8 | CREAD,
    ISIG | ICANON | ECHO | ECHOE | ECHOK | ECHOCTL | ECHOKE | IEXTEN,
    0x7f1c_0300,
    0x0100_0415,
    0x1a13_1100,
    0x170f_1200,
    0x16,
];

pub struct Terminal {
    pub console: &'static Console,
    /// For each of the three streams, whether it is a terminal on the host.
    pub is_typed: [bool; 3],
    size: [u16; 2],
    settings: Mutex<Settings>,
    /// With the console's words as the first of them saw those.
    waiters: Mutex<(Waiters, Vec<Watch>)>,
    watcher: Seat,
}

impl Terminal {
    pub fn new(console: &'static Console, host: Terminals, watcher: Seat) -> Self {
        let (is_typed, size) = (host.are_terminals.map(|it| it == 1), [host.rows, host.columns]);
        let is_typed = [is_typed[0], is_typed[1], is_typed[2]];
        Self {
            console,
            is_typed,
            size,
            settings: Mutex::new(USUAL),
            waiters: Mutex::default(),
            watcher,
        }
    }

    fn watches(&self) -> [Watch; 3] {
        [&self.console.input, &self.console.output, &self.console.error].map(|it| it.watch())
    }

    fn attempt<T>(&self, seat: Seat, attempt: impl FnOnce() -> Option<T>) -> Result<T> {
        let seen = self.watches();
        attempt().ok_or_else(|| {
            let (waiters, watches) = &mut *self.waiters.lock();
            if waiters.is_empty() {
                *watches = seen.into();
                self.watcher.ring();
            } else if watches.iter().zip(seen).any(|(first, own)| first.seen != own.seen) {
                seat.ring();
            }
            waiters.add(seat);
            NOT_YET
        })
    }

    /// For the watcher: rings those for whom something has changed, and says what to watch for the rest.
    pub fn attend(&self) -> Vec<Watch> {
        let (waiters, watches) = &mut *self.waiters.lock();
        if watches.iter().zip(self.watches()).any(|(then, now)| then.seen != now.seen) {
            waiters.ring();
            watches.clear();
        }
        watches.clone()
    }

    pub fn read(&self, out: &mut [u8], seat: Seat) -> Result<usize> {
        let is_by_lines = self.is_typed[0] && self.settings.lock()[3] & ICANON != 0;
        self.attempt(seat, || self.console.try_read(out, is_by_lines.then_some(b'\n')))
    }

    pub fn write(&self, is_error: bool, bytes: &[u8], seat: Seat) -> Result<usize> {
        self.attempt(seat, || {
            Some(self.console.try_write(is_error, bytes)).filter(|count| *count != 0)
        })
    }

    pub fn events(&self, wanted: u32, seat: Seat) -> u32 {
        let input = &self.console.input;
        let has_input =
            || (input.waiting() != 0 || input.note(HAS_ENDED).load(SeqCst) != 0).then_some(POLLIN);
        let ask = || has_input().or_else(|| (self.console.ask_for_input(), None).1);
        POLLOUT | if wanted & POLLIN != 0 { self.attempt(seat, ask).unwrap_or(0) } else { 0 }
    }

    pub fn set(&self, new: Option<Settings>) {
        let new @ [input, _, _, local, ..] = new.unwrap_or(USUAL);
        *self.settings.lock() = new;
        let lacks = |word: u32, flag: u32, mode: u8| if word & flag == 0 { mode } else { 0 };
        let mode = lacks(local, ICANON, Mode::NO_LINES)
            | lacks(local, ECHO, Mode::NO_ECHO)
            | lacks(local, ISIG, Mode::NO_SIGNALS)
            | lacks(input, ICRNL, Mode::NO_RETURN);
        self.console.input.note(MODE).store(mode.into(), SeqCst);
        self.console.input.announce();
    }
}

impl Request<'_> {
    pub(super) fn ioctl(&mut self, descriptor: u64, request: u32) -> Result<u64> {
        let (open, terminal) = (self.file(descriptor)?, &self.server.terminal);
        let is_terminal = match open.kind {
            Kind::Device(Device::Console(number)) => terminal.is_typed[number],
            Kind::Device(Device::Terminal) => true,
            _ => false,
        };
        match (request, &open.kind) {
            (FIOCLEX | FIONCLEX, _) => {
                self.control(descriptor, F_SETFD.into(), (request == FIOCLEX).into())
            }
            (FIONBIO, _) => {
                let flags = open.flags.load(SeqCst) & !O_NONBLOCK
                    | (u32::from(self.input::<u32>(2)? != 0) * O_NONBLOCK);
                self.control(descriptor, F_SETFL.into(), flags.into())
            }
            (FIONREAD, Kind::Pipe(ends, _)) => self.give(2, &(ends.waiting() as u32)),
            (FIONREAD, Kind::Socket(socket)) => {
                self.give(2, &(socket.with_ends(|it| Ok(it.waiting()))? as u32))
            }
            (FIONREAD, Kind::Device(Device::Console(0) | Device::Terminal)) => {
                self.give(2, &(terminal.console.input.waiting() as u32))
            }
            _ if !is_terminal => Err(ENOTTY),
            (TCGETS, _) => self.give(2, &{ *terminal.settings.lock() }),
            (TCSETS | TCSETSW | TCSETSF, _) => {
                self.input(2).map(|new| terminal.set(Some(new))).map(|()| 0)
            }
            (TIOCGWINSZ, _) => self.give(2, &[terminal.size, [0; 2]]),
            (TIOCGPGRP, _) => self.give(2, &{ self.state.foreground }),
            (TIOCSPGRP, _) => {
                let group = self.input(2)?;
                self.state
                    .processes
                    .values()
                    .any(|it| it.group == group)
                    .then_some(())
                    .ok_or(EPERM)?;
                self.state.foreground = group;
                Ok(0)
            }
            _ => Err(ENOTTY),
        }
    }
}
