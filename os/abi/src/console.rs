//! What goes over the serial line, between the console and the launcher.
//!
//! A frame is its kind, its length in two bytes, and its bytes.

use crate::numbered;
use alloc::vec::Vec;

pub const MAX_FRAME_BYTES: usize = 4096;

numbered! {
    Frame {
        Output = 1,
        Error = 2,
        /// Asks for one `Input`. The launcher reads nothing that nobody wants.
        Want = 3,
        /// The command's status, in one byte. Nothing follows.
        Status = 4,
        /// Empty, it is the end.
        Input = 5,
        /// The user pressed Ctrl-C.
        Interrupt = 6,
        /// The bits of a [`Mode`], for the launcher's terminal.
        Mode = 7,
    }
}

/// What a terminal is not to do: edit lines, echo, turn Ctrl-C into a signal, turn Return into a line break.
pub struct Mode;

impl Mode {
    pub const NO_LINES: u8 = 1;
    pub const NO_ECHO: u8 = 2;
    pub const NO_SIGNALS: u8 = 4;
    pub const NO_RETURN: u8 = 8;
}

/// Which of the launcher's three streams are terminals, and how large that is.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Terminals {
    pub are_terminals: [u16; 3],
    pub rows: u16,
    pub columns: u16,
}

impl Terminals {
    pub fn find(bundle: &[u8]) -> Self {
        let bytes = crate::bundle::find(bundle, crate::bundle::Item::Terminal).next();
        bytes.and_then(|it| bytemuck::try_pod_read_unaligned(it).ok()).unwrap_or_default()
    }

    pub fn encode(&self) -> Vec<u8> {
        bytemuck::bytes_of(self).into()
    }
}

pub fn encode(frame: Frame, bytes: &[u8]) -> Vec<u8> {
    [&[frame as u8][..], &(bytes.len() as u16).to_le_bytes(), bytes].concat()
}

/// Takes the first frame off what has been received, if it is whole.
pub fn take(received: &mut Vec<u8>) -> Option<(Option<Frame>, Vec<u8>)> {
    let (&[kind, low, high], rest) = received.split_first_chunk()?;
    let bytes = rest.get(..usize::from(u16::from_le_bytes([low, high])))?.to_vec();
    received.drain(..3 + bytes.len());
    Some((Frame::from_number(kind.into()), bytes))
}
