//! The first program. It starts the shell, and carries the console's streams over the serial line.

use alloc::{vec, vec::Vec};
use core::sync::atomic::Ordering::SeqCst;
use perdure::{Error, Result};
use perdure_runtime::kernel::abi::bundle::{self, Item};
use perdure_runtime::kernel::abi::console::{self as line, Frame, MAX_FRAME_BYTES};
use perdure_runtime::kernel::abi::{Id, Refusal, Rights};
use perdure_runtime::kernel::console::{Console, HAS_ENDED, INTERRUPTS, IS_WANTED, MODE};
use perdure_runtime::kernel::process::{self, Program};
use perdure_runtime::kernel::stream::CAPACITY;
use perdure_runtime::kernel::view::{self, Window};
use perdure_runtime::kernel::{as_error, call, clock};

pub fn run() -> Result<()> {
    let console = Console::create().map_err(as_error)?;
    let bundle = view::bundle().map_err(as_error)?;
    let system = Program::load_own(bundle::find(bundle, Item::System).next().unwrap_or_default())?;
    let command =
        bundle::find(bundle, Item::Argument).map(|it| str::from_utf8(it).map_err(Error::other));
    let arguments = [Ok("sh"), Ok("--")].into_iter().chain(command).collect::<Result<Vec<_>>>()?;
    let shell = system.spawn(&arguments, None).map_err(as_error)?;
    let mut pump = Pump { console, received: Vec::new(), has_asked: false, mode: 0 };
    pump.serve(shell).map_err(as_error)
}

struct Pump {
    console: &'static Console,
    received: Vec<u8>,
    has_asked: bool,
    mode: u32,
}

fn send(frame: Frame, bytes: &[u8]) -> Result<(), Refusal> {
    let mut rest = &line::encode(frame, bytes)[..];
    while !rest.is_empty() {
        match call::send(rest)? {
            0 => clock::sleep_ns(1_000_000),
            count => rest = &rest[count..],
        }
    }
    Ok(())
}

impl Pump {
    fn serve(&mut self, shell: Id) -> Result<(), Refusal> {
        let (control, line) =
            (Window::new(shell, 4, Rights::READ)?, Window::new(Id::LINE, 4, Rights::READ)?);
        let Console { input, output, error } = self.console;
        loop {
            let [control, line] = [&control, &line].map(|it| it.short_word(0));
            let ended = control.load(SeqCst);
            let watches = [
                call::watch(control, 0),
                call::watch(line, line.load(SeqCst)),
                input.watch(),
                output.watch(),
                error.watch(),
            ];
            // Before the output, which may be a prompt for a password.
            if core::mem::replace(&mut self.mode, input.note(MODE).load(SeqCst)) != self.mode {
                send(Frame::Mode, &[self.mode as u8])?;
            }
            self.send_output()?;
            if ended != 0 {
                break;
            }
            self.receive()?;
            let is_wanted = input.note(IS_WANTED).swap(0, SeqCst) == 1;
            if is_wanted
                && !self.has_asked
                && input.waiting() == 0
                && input.note(HAS_ENDED).load(SeqCst) == 0
            {
                self.has_asked = true;
                send(Frame::Want, &[])?;
            }
            let _ = call::wait(&watches, u64::MAX);
        }
        let ending = process::await_end(shell, &[])?;
        if ending.reason() != perdure_runtime::kernel::abi::Reason::Exited {
            send(Frame::Error, alloc::format!("init: the shell {ending}\n").as_bytes())?;
        }
        send(Frame::Status, &[ending.status()])?;
        call::power_off()
    }

    /// At most what the streams hold, so that a flood cannot keep Ctrl-C out.
    fn send_output(&self) -> Result<(), Refusal> {
        for (frame, stream) in
            [(Frame::Output, &self.console.output), (Frame::Error, &self.console.error)]
        {
            let mut bytes = vec![0; stream.waiting().min(CAPACITY)];
            let count = if bytes.is_empty() { 0 } else { stream.read(&mut bytes, None) };
            bytes[..count].chunks(MAX_FRAME_BYTES).try_for_each(|piece| send(frame, piece))?;
        }
        Ok(())
    }

    fn receive(&mut self) -> Result<(), Refusal> {
        let (input, mut piece) = (&self.console.input, [0; 256]);
        while let count @ 1.. = call::receive(&mut piece)? {
            self.received.extend(&piece[..count]);
        }
        while let Some((frame, bytes)) = line::take(&mut self.received) {
            match frame {
                Some(Frame::Input) if bytes.is_empty() => input.note(HAS_ENDED).store(1, SeqCst),
                Some(Frame::Input) => _ = input.write(&bytes, 0),
                Some(Frame::Interrupt) => {
                    input.note(INTERRUPTS).fetch_add(1, SeqCst);
                    call::wake(input.note(INTERRUPTS), u64::MAX);
                }
                _ => {}
            }
            self.has_asked &= frame != Some(Frame::Input);
            input.announce();
        }
        Ok(())
    }
}
