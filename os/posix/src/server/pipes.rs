//! Pipes: a stream object, and a count of its ends.

use super::open::{Kind, Open, Transfer};
use super::{Owned, Request};
use crate::board::Seat;
use crate::errno::*;
use alloc::{collections::VecDeque, sync::Arc, vec, vec::Vec};
use linux_raw_sys::general::*;
use perdure_fs::Node;
use perdure_runtime::kernel::abi::Description;
use perdure_runtime::kernel::stream::{CAPACITY, Stream};
use perdure_runtime::kernel::{Mutex, process};

const READING: usize = 0;
const WRITING: usize = 1;
const MAX_MESSAGES: usize = 1024;

/// The seats that are to be rung at the next change.
#[derive(Default)]
pub struct Waiters(Vec<Seat>);

impl Waiters {
    pub fn add(&mut self, seat: Seat) {
        if self.0.iter().all(|it| it.number != seat.number) {
            self.0.push(seat);
        }
    }

    pub fn ring(&mut self) {
        self.0.drain(..).for_each(Seat::ring);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub struct Pipe(Mutex<Inner>);

struct Inner {
    stream: Stream,
    _object: Owned,
    /// Of each side: how many ends are open, and how many ever were.
    ends: [usize; 2],
    opened: [u64; 2],
    /// The lengths of the messages in it, if it keeps those apart.
    messages: Option<VecDeque<usize>>,
    waiters: Waiters,
}

pub struct End {
    pipe: Arc<Pipe>,
    side: usize,
    /// How many of the other side had come and gone before this one.
    missed: u64,
}

/// What a description has: one of a pipe's, or of a socket one each of two pipes.
#[derive(Default)]
pub struct Ends {
    pub reading: Option<End>,
    pub writing: Option<End>,
}

impl Pipe {
    pub fn new(has_messages: bool) -> Result<Arc<Self>> {
        let stream = Stream::create(Description { tie: process::own(), ..Description::data(0) })
            .map_err(of_refusal)?;
        let (_object, messages, waiters) =
            (Owned(stream.id()), has_messages.then(VecDeque::new), Waiters::default());
        Ok(Arc::new(Self(Mutex::new(Inner {
            stream,
            _object,
            ends: [0; 2],
            opened: [0; 2],
            messages,
            waiters,
        }))))
    }

    fn end(self: &Arc<Self>, side: usize) -> End {
        let mut inner = self.0.lock();
        inner.ends[side] += 1;
        inner.opened[side] += 1;
        inner.waiters.ring();
        End {
            pipe: self.clone(),
            side,
            missed: inner.opened[1 - side] - inner.ends[1 - side] as u64,
        }
    }

    pub fn ends(self: &Arc<Self>, flags: u32) -> Ends {
        let end = |side, other_only| (flags & O_ACCMODE != other_only).then(|| self.end(side));
        Ends { reading: end(READING, O_WRONLY), writing: end(WRITING, O_RDONLY) }
    }

    /// For `/dev/fd`, which waits for no other end, and knows of those that have gone.
    pub fn ends_again(self: &Arc<Self>, flags: u32) -> Ends {
        let mut ends = self.ends(flags);
        ends.reading.iter_mut().chain(&mut ends.writing).for_each(|end| end.missed = 0);
        ends
    }
}

impl Drop for End {
    fn drop(&mut self) {
        let mut inner = self.pipe.0.lock();
        inner.ends[self.side] -= 1;
        inner.waiters.ring();
    }
}

impl Inner {
    fn has_data(&self) -> bool {
        self.messages.as_ref().map_or(self.stream.waiting() != 0, |it| !it.is_empty())
    }

    fn has_room(&self, bytes: usize) -> bool {
        CAPACITY - self.stream.waiting() >= bytes
            && self.messages.as_ref().is_none_or(|it| it.len() < MAX_MESSAGES)
    }

    fn wait<T>(&mut self, seat: Seat) -> Result<T> {
        self.waiters.add(seat);
        Err(NOT_YET)
    }
}

impl Ends {
    fn any(&self) -> Option<&End> {
        self.reading.as_ref().or(self.writing.as_ref())
    }

    pub fn pipe(&self) -> Option<&Arc<Pipe>> {
        self.any().map(|end| &end.pipe)
    }

    pub fn waiting(&self) -> usize {
        self.any().map_or(0, |end| end.pipe.0.lock().stream.waiting())
    }

    /// Whether the other side of a named pipe has been opened, since this one was.
    pub fn await_other(&self, seat: Seat) -> Result<u64> {
        let Some(End { pipe, side, missed }) = self.any() else { return Ok(0) };
        let mut inner = pipe.0.lock();
        if inner.opened[1 - side] > *missed { Ok(0) } else { inner.wait(seat) }
    }

    pub fn read(&self, out: &mut [u8], seat: Seat) -> Result<usize> {
        let Some(end) = &self.reading else { return Ok(0) };
        let mut inner = end.pipe.0.lock();
        if !inner.has_data() {
            return if inner.ends[WRITING] == 0 { Ok(0) } else { inner.wait(seat) };
        }
        let length = inner.messages.as_mut().and_then(VecDeque::pop_front);
        let wanted = out.len().min(length.unwrap_or(usize::MAX));
        let count = inner.stream.read(&mut out[..wanted], None);
        // What does not fit of a message is lost.
        length.inspect(|length| _ = inner.stream.read(&mut vec![0; length - count], None));
        inner.waiters.ring();
        Ok(count)
    }

    pub fn write(&self, bytes: &[u8], how: Transfer) -> Result<usize> {
        let mut inner = self.writing.as_ref().ok_or(EPIPE)?.pipe.0.lock();
        let is_whole = inner.messages.is_some() || how.total <= u64::from(PIPE_BUF);
        if inner.ends[READING] == 0 {
            return Err(EPIPE);
        } else if inner.messages.is_some() && how.total >= CAPACITY as u64 {
            return Err(EMSGSIZE);
        } else if !inner.has_room(if is_whole { bytes.len() } else { 1 }) {
            return inner.wait(how.seat);
        }
        let count = inner.stream.write(bytes, 0);
        inner.messages.iter_mut().for_each(|lengths| lengths.push_back(count));
        inner.waiters.ring();
        Ok(count)
    }

    pub fn events(&self, seat: Seat) -> u32 {
        let events = |End { pipe, side, missed }: &End| {
            let mut inner = pipe.0.lock();
            inner.waiters.add(seat);
            let is_alone = inner.ends[1 - side] == 0;
            let (ready, broken) = match *side {
                READING => (
                    u32::from(inner.has_data()) * POLLIN,
                    u32::from(inner.opened[WRITING] > *missed) * POLLHUP,
                ),
                _ => (u32::from(inner.has_room(PIPE_BUF as usize)) * POLLOUT, POLLERR),
            };
            ready | if is_alone { broken } else { 0 }
        };
        self.reading.iter().chain(&self.writing).map(events).fold(0, |all, it| all | it)
    }
}

impl Request<'_> {
    pub(super) fn pipe(&mut self, flags: u32) -> Result<u64> {
        if flags & !(O_CLOEXEC | O_NONBLOCK) != 0 {
            return Err(EINVAL);
        }
        let pipe = Pipe::new(false)?;
        let end =
            |access| Open::new(self.server, Kind::Pipe(pipe.ends(access), None), flags | access);
        let ends = [O_RDONLY, O_WRONLY].map(end);
        self.add_pair(0, ends, flags)
    }

    pub(super) fn open_named_pipe(&mut self, node: Node, flags: u32) -> Result<Kind> {
        self.state.named_pipes.retain(|_, pipe| pipe.strong_count() != 0);
        let pipe = self
            .state
            .named_pipes
            .get(&node)
            .and_then(|it| it.upgrade())
            .map_or_else(|| Pipe::new(false), Ok)?;
        self.state.named_pipes.insert(node, Arc::downgrade(&pipe));
        if flags & (O_ACCMODE | O_NONBLOCK) == O_WRONLY | O_NONBLOCK
            && pipe.0.lock().ends[READING] == 0
        {
            return Err(ENXIO);
        }
        Ok(Kind::Pipe(pipe.ends(flags), Some(node)))
    }
}
