//! The memory that one caller shares with a service. Each writes one half, and copies what the other
//! wrote before looking at it.
//!
//! A side posts a message by raising its half's number. One that goes to sleep says so first, and
//! the other then sends a byte over their socket, which also tells each of the other's death.

use super::{MAX_MESSAGE_BYTES, Pointer};
use crate::{Error, ErrorKind, ObjectId, Result};
use alloc::{format, vec::Vec};
use core::sync::atomic::{Ordering::SeqCst, fence};
use perdure_engine::Published;
use perdure_format::{id_at, word_at};
use perdure_linux::{Unforked, plain_file, sockets};
use std::io::{self, IoSlice};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

/// The byte that a service sends with the memory. Every version keeps that greeting, so that a
/// caller can refuse a layout that it does not know.
pub(super) const VERSION: u8 = 1;

const SLEEPS: usize = 0;
/// A short message shares the number's cache line.
const NUMBER: usize = 128;
const SHAPE: usize = NUMBER + 8;
const BODY: usize = NUMBER + 16;
const HALF_BYTES: usize = 4096 + MAX_MESSAGE_BYTES;
pub(super) const CHANNEL_BYTES: usize = 2 * HALF_BYTES;
const POINTER_BYTES: usize = 24;

/// About what falling asleep and being woken costs.
const SPIN: Duration = Duration::from_micros(50);
/// From then on a spinner makes way, in case the other side is waiting for this processor.
const POLITE_AFTER: Duration = Duration::from_micros(3);

pub(super) const DONE: u8 = 0;
/// The call was not looked at, because rights have changed since its caller was let in.
pub(super) const COME_AGAIN: u8 = 1;
/// The rest are the kinds of error, from this on.
pub(super) const FAILED: u8 = 2;

/// What a call or a reply carries.
#[derive(Default, Debug)]
pub struct Message {
    pub(super) status: u8,
    /// A call's entry.
    pub(super) text: Vec<u8>,
    pointers: Vec<Pointer>,
    bytes: Vec<u8>,
}

impl Message {
    /// Its bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Its pointers.
    pub fn pointers(&self) -> &[Pointer] {
        &self.pointers
    }
}

pub(super) struct Channel {
    pub socket: Unforked,
    memory: Published,
    own: usize,
    other: usize,
    posted: u64,
    taken: u64,
}

impl Channel {
    pub fn new(socket: Unforked, memory: OwnedFd, is_service: bool) -> Result<Self> {
        let memory = Published::map(&*plain_file(memory, "a gate's channel"), CHANNEL_BYTES)?;
        let (own, other) = if is_service { (HALF_BYTES, 0) } else { (0, HALF_BYTES) };
        Ok(Self { socket, memory, own, other, posted: 0, taken: 0 })
    }

    pub fn check_size(text: &[u8], bytes: &[u8], pointers: &[Pointer]) -> Result<()> {
        let all = text.len() + bytes.len() + POINTER_BYTES * pointers.len();
        if all <= MAX_MESSAGE_BYTES {
            return Ok(());
        }
        let message = format!(
            "a gate carries {MAX_MESSAGE_BYTES} bytes at a time, not {all}: put the data in an object, and pass a pointer"
        );
        Err(Error::new(ErrorKind::TooLarge, message))
    }

    /// The size must have been checked. Says whether the other side may still be there.
    #[inline]
    pub fn post(&mut self, status: u8, text: &[u8], bytes: &[u8], pointers: &[Pointer]) -> bool {
        let mut at = self.own + BODY;
        let mut put = |bytes: &[u8]| {
            self.memory.write(at, bytes);
            at += bytes.len();
        };
        put(text);
        put(bytes);
        for pointer in pointers {
            put(&pointer.object.to_bytes());
            put(&pointer.offset.to_le_bytes());
        }
        let shape = u64::from(status) << 56
            | (text.len() as u64) << 40
            | (pointers.len() as u64) << 24
            | bytes.len() as u64;
        self.posted += 1;
        self.memory.store(self.own + SHAPE, shape);
        self.memory.store(self.own + NUMBER, self.posted);
        fence(SeqCst);
        self.memory.load(self.other + SLEEPS) == 0
            || !sockets::send(&self.socket, &[IoSlice::new(&[0])], &[])
                .is_err_and(|it| it.kind() != io::ErrorKind::WouldBlock)
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.memory.load(self.other + NUMBER) != self.taken
    }

    /// Says whether what was posted is a message.
    #[inline]
    pub fn take(&mut self, message: &mut Message) -> bool {
        self.taken = self.memory.load(self.other + NUMBER);
        let (shape, mut at) = (self.memory.load(self.other + SHAPE) as usize, self.other + BODY);
        let (text_bytes, count, bytes) =
            (shape >> 40 & 0xffff, shape >> 24 & 0xffff, shape & 0xff_ffff);
        if text_bytes + bytes + POINTER_BYTES * count > MAX_MESSAGE_BYTES {
            return false;
        }
        message.status = (shape >> 56) as u8;
        for (out, length) in [(&mut message.text, text_bytes), (&mut message.bytes, bytes)] {
            out.resize(length, 0);
            self.memory.read(at, out);
            at += length;
        }
        message.pointers.clear();
        message.pointers.extend((0..count).map(|index| {
            let mut pointer = [0; POINTER_BYTES];
            self.memory.read(at + index * POINTER_BYTES, &mut pointer);
            let object = id_at(&pointer, 0).unwrap_or(ObjectId::from_bits(0));
            Pointer { object, offset: word_at(&pointer, 16).unwrap_or(0) }
        }));
        true
    }

    /// After saying so, look for mail once more.
    pub fn set_sleeping(&self, sleeps: bool) {
        self.memory.store(self.own + SLEEPS, sleeps.into());
        fence(SeqCst);
    }

    /// Takes one ring of the bell. Says whether the other side is still there.
    pub fn answer_bell(&self) -> bool {
        match sockets::receive(&self.socket, &mut [0]) {
            Ok(count) => count != 0,
            Err(error) => error.kind() == io::ErrorKind::WouldBlock,
        }
    }
}

/// Says whether `is_done` came true within a moment.
#[inline]
pub(super) fn spin(mut is_done: impl FnMut() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..32 {
            if is_done() {
                return true;
            }
            core::hint::spin_loop();
        }
        match start.get_or_insert_with(Instant::now).elapsed() {
            spun if spun > SPIN => return false,
            spun if spun > POLITE_AFTER => std::thread::yield_now(),
            _ => {}
        }
    }
}
