//! The console: three streams, which init connects to the serial line.

use super::stream::Stream;
use super::{Mutex, Result, call, clock};
use alloc::{boxed::Box, vec::Vec};
use core::sync::atomic::Ordering::SeqCst;
use perdure_abi::{Call, Description, Id, Refusal};

/// The input's notes: whether a reader wants more, whether the end has come, how often the user
/// has pressed Ctrl-C, and the mode that the launcher's terminal is to have.
pub const IS_WANTED: usize = 0;
pub const HAS_ENDED: usize = 1;
pub const INTERRUPTS: usize = 2;
pub const MODE: usize = 3;

/// A shorter write is never split by another's.
const WHOLE_BYTES: usize = 4096;

pub struct Console {
    pub input: Stream,
    pub output: Stream,
    pub error: Stream,
}

static CONSOLE: Mutex<Option<&'static Console>> = Mutex::new(None);

impl Console {
    fn with(stream: impl Fn(Id) -> Result<Stream>) -> Result<&'static Self> {
        let mut known = CONSOLE.lock();
        if let Some(console) = *known {
            return Ok(console);
        }
        let [input, output, error] =
            ["console/0", "console/1", "console/2"].map(Id::of_name).map(stream);
        Ok(known.insert(Box::leak(Box::new(Self {
            input: input?,
            output: output?,
            error: error?,
        }))))
    }

    pub fn create() -> Result<&'static Self> {
        Self::with(|id| {
            Stream::create(Description { id, owner: Id::COMMONS, ..Description::data(0) })
        })
    }

    pub fn get() -> Result<&'static Self> {
        // A persistent thread can be here before init.
        for _ in 0..200 {
            match Self::with(Stream::open) {
                Err(Refusal::NotFound) => clock::sleep_ns(10_000_000),
                opened => return opened,
            }
        }
        Err(Refusal::NotFound)
    }

    /// Says how many bytes it took. It takes none while the other stream has any, to keep their order.
    pub fn try_write(&self, is_error: bool, bytes: &[u8]) -> usize {
        let (stream, other) =
            if is_error { (&self.error, &self.output) } else { (&self.output, &self.error) };
        if other.waiting() == 0 { stream.write(bytes, bytes.len().min(WHOLE_BYTES)) } else { 0 }
    }

    /// `None` if there is nothing yet, and 0 at the end.
    pub fn try_read(&self, out: &mut [u8], stop: Option<u8>) -> Option<usize> {
        match self.input.read(out, stop) {
            0 if self.input.note(HAS_ENDED).swap(0, SeqCst) == 0 => {
                self.ask_for_input();
                None
            }
            count => Some(count),
        }
    }

    pub fn ask_for_input(&self) {
        if self.input.note(IS_WANTED).swap(1, SeqCst) == 0 {
            self.input.announce();
        }
    }
}

/// A program that has no right to the console writes nothing.
pub fn write(is_error: bool, mut bytes: &[u8]) {
    let Ok(console) = Console::get() else { return };
    while !bytes.is_empty() {
        let watches = [console.output.watch(), console.error.watch()];
        match console.try_write(is_error, bytes) {
            0 => _ = call::wait(&watches, Call::NEVER),
            count => bytes = &bytes[count..],
        }
    }
}

/// It stops after `most_bytes`, or a little more.
pub fn read_line(most_bytes: usize) -> Vec<u8> {
    let (mut line, mut piece) = (Vec::new(), [0; 1024]);
    let Ok(console) = Console::get() else { return line };
    while !line.ends_with(b"\n") && line.len() < most_bytes {
        let watch = console.input.watch();
        match console.try_read(&mut piece, Some(b'\n')) {
            None => _ = call::wait(&[watch], Call::NEVER),
            Some(0) => break,
            Some(count) => line.extend(&piece[..count]),
        }
    }
    line
}
