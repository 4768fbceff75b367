//! The two serial lines: the first is the console's, and the second takes the kernel's last words.

use crate::sync::Lock;
use core::fmt::{self, Write};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use uart_16550::SerialPort;
use x86_64::instructions::{hlt, port::Port};

/// QEMU's `isa-debug-exit`.
const EXIT_PORT: u16 = 0xf4;

// SAFETY: the PC's first serial port, which nothing else drives.
static LINE: Lock<SerialPort> = Lock::new(unsafe { SerialPort::new(0x3f8) });
static HAS_RECEIVED: AtomicBool = AtomicBool::new(false);

pub(super) fn set_up() {
    LINE.lock().init();
}

/// Says how many bytes the line took.
pub fn send(bytes: &[u8]) -> usize {
    let mut line = LINE.lock();
    bytes.iter().take_while(|byte| line.try_send_raw(**byte).is_ok()).count()
}

pub fn receive(out: &mut [u8]) -> usize {
    let mut line = LINE.lock();
    out.iter_mut().map_while(|byte| line.try_receive().ok().map(|it| *byte = it)).count()
}

pub(super) fn note_received() {
    HAS_RECEIVED.store(true, SeqCst);
}

pub fn has_received() -> bool {
    HAS_RECEIVED.load(SeqCst)
}

pub fn take_received() -> bool {
    has_received() && HAS_RECEIVED.swap(false, SeqCst)
}

/// Turns the machine off.
pub fn stop(why: fmt::Arguments<'_>) -> ! {
    // SAFETY: the PC's second serial port, and a port that at most ends the emulator.
    unsafe {
        let _ = SerialPort::new(0x2f8).write_fmt(why);
        Port::new(EXIT_PORT).write(0u8);
    }
    loop {
        hlt();
    }
}
