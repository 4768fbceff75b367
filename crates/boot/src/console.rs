//! The launcher's end of the serial line.

use perdure::{Error, Result};
use perdure_abi::console::{self, Frame, MAX_FRAME_BYTES, Mode, Terminals};
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use std::io::{self, IsTerminal, Read, Write};
use std::process::{Child, ChildStdin, ChildStdout};
use std::sync::mpsc::{self, Sender, SyncSender};
use std::time::{Duration, Instant};
use std::{fs::File, os::fd::AsFd, thread};

/// So many presses of Ctrl-C in so short a time stop the machine.
const INSISTENCE: (usize, Duration) = (3, Duration::from_secs(2));

/// The first of these ends the session. With no status, the machine stopped by itself.
type End = Result<Option<u8>>;

/// Connects the line to this process's own streams, until the command has a status or a signal comes.
pub fn attend(emulator: &mut Child) -> End {
    let _restoring = Restoring(tcgetattr(io::stdin()).ok());
    let usual = _restoring.0.clone();
    let (input, output) =
        emulator.stdin.take().zip(emulator.stdout.take()).expect("both are piped");
    let signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT]).map_err(Error::other)?;
    let ((frames, to_send), (wants, wanted), (end, ended)) =
        (mpsc::channel(), mpsc::sync_channel(1), mpsc::channel());
    // Each of these may be blocked for good, and none is waited for.
    let (typed, signalled) = (frames.clone(), end.clone());
    thread::spawn(move || send(input, to_send));
    thread::spawn(move || wanted.iter().try_for_each(|()| typed.send(read_input())));
    thread::spawn(move || signalled.send(Ok(watch(signals, &frames))));
    thread::spawn(move || end.send(receive(output, &wants, usual)));
    ended.recv().unwrap_or(Ok(None))
}

pub fn terminals() -> Terminals {
    let are_terminals =
        [io::stdin().is_terminal(), io::stdout().is_terminal(), io::stderr().is_terminal()];
    let size = rustix::termios::tcgetwinsize(io::stdin())
        .or_else(|_| rustix::termios::tcgetwinsize(io::stdout()));
    let (rows, columns) = size.map_or((0, 0), |it| (it.ws_row, it.ws_col));
    Terminals { are_terminals: are_terminals.map(u16::from), rows, columns }
}

/// Gives the terminal these settings back, if it has others.
struct Restoring(Option<Termios>);

impl Drop for Restoring {
    fn drop(&mut self) {
        let is_other = |usual: &Termios| {
            tcgetattr(io::stdin()).is_ok_and(|it| {
                (it.local_modes, it.input_modes) != (usual.local_modes, usual.input_modes)
            })
        };
        self.0
            .take()
            .filter(is_other)
            .inspect(|usual| _ = tcsetattr(io::stdin(), OptionalActions::Now, usual));
    }
}

fn set_mode(mut settings: Termios, mode: u8) {
    let modes = [
        (Mode::NO_LINES, LocalModes::ICANON),
        (Mode::NO_ECHO, LocalModes::ECHO),
        (Mode::NO_SIGNALS, LocalModes::ISIG),
    ];
    modes
        .into_iter()
        .filter(|it| mode & it.0 != 0)
        .for_each(|it| settings.local_modes.remove(it.1));
    if mode & Mode::NO_RETURN != 0 {
        settings.input_modes.remove(InputModes::ICRNL);
    }
    (
        settings.special_codes[SpecialCodeIndex::VMIN],
        settings.special_codes[SpecialCodeIndex::VTIME],
    ) = (1, 0);
    let _ = tcsetattr(io::stdin(), OptionalActions::Now, &settings);
}

fn send(mut line: ChildStdin, frames: mpsc::Receiver<Vec<u8>>) -> io::Result<()> {
    frames.iter().try_for_each(|frame| line.write_all(&frame))
}

/// With no buffer, so that what the kernel does not ask for is left to the next reader.
fn read_input() -> Vec<u8> {
    let mut bytes = [0; MAX_FRAME_BYTES];
    let count =
        io::stdin().as_fd().try_clone_to_owned().and_then(|it| File::from(it).read(&mut bytes));
    console::encode(Frame::Input, &bytes[..count.unwrap_or(0)])
}

fn watch(mut signals: Signals, frames: &Sender<Vec<u8>>) -> Option<u8> {
    let mut presses: Vec<Instant> = Vec::new();
    let last = signals.forever().find(|signal| {
        presses.retain(|it| it.elapsed() < INSISTENCE.1);
        presses.push(Instant::now());
        let _ = frames.send(console::encode(Frame::Interrupt, &[]));
        *signal != SIGINT || presses.len() >= INSISTENCE.0
    });
    last.filter(|it| *it == SIGINT)
        .inspect(|_| eprintln!("\nperdure: stopping the machine; what it has committed is kept"));
    last.map(|signal| 128 + signal as u8)
}

fn receive(mut line: ChildStdout, wants: &SyncSender<()>, usual: Option<Termios>) -> End {
    let (mut received, mut piece) = (Vec::new(), [0; MAX_FRAME_BYTES]);
    while let Ok(count @ 1..) = line.read(&mut piece) {
        received.extend(&piece[..count]);
        while let Some((frame, bytes)) = console::take(&mut received) {
            match frame {
                Some(Frame::Output) => {
                    match io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush()) {
                        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                            return Ok(Some(128 + SIGPIPE as u8));
                        }
                        Err(error) => {
                            return Err(Error::other(format!("cannot write the output: {error}")));
                        }
                        Ok(()) => {}
                    }
                }
                Some(Frame::Error) => _ = io::stderr().write_all(&bytes),
                Some(Frame::Mode) => {
                    _ = usual.clone().zip(bytes.first()).map(|(it, mode)| set_mode(it, *mode))
                }
                Some(Frame::Want) => _ = wants.try_send(()),
                Some(Frame::Status) => return Ok(bytes.first().copied()),
                _ => {
                    return Err(Error::other(
                        "the serial line carries noise: is that Perdure's kernel?",
                    ));
                }
            }
        }
    }
    Ok(None)
}
