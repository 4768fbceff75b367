//! The launcher's end of the serial line.

use perdure::{Error, Result};
use perdure_abi::console::{self, Frame, MAX_FRAME_BYTES};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use std::io::{self, Read, Write};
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
    thread::spawn(move || end.send(receive(output, &wants)));
    ended.recv().unwrap_or(Ok(None))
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
    last.map(|signal| 128 + signal as u8)
}

fn receive(mut line: ChildStdout, wants: &SyncSender<()>) -> End {
    let (mut received, mut piece) = (Vec::new(), [0; MAX_FRAME_BYTES]);
    while let Ok(count @ 1..) = line.read(&mut piece) {
        received.extend(&piece[..count]);
        while let Some((frame, bytes)) = console::take(&mut received) {
            match frame {
                Some(Frame::Output) => match io::stdout()
                    .write_all(&bytes)
                    .and_then(|()| io::stdout().flush())
                {
                    Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(Some(0)),
                    Err(error) => {
                        return Err(Error::other(format!("cannot write the output: {error}")));
                    }
                    Ok(()) => {}
                },
                Some(Frame::Error) => _ = io::stderr().write_all(&bytes),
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
