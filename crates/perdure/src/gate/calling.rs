//! A caller's side of a gate.

use super::channel::{self, CHANNEL_BYTES, COME_AGAIN, Channel, DONE, FAILED};
use super::{Broker, Message, Pointer, check_interruption, declared, disconnected};
use crate::{Error, ErrorKind, ObjectId, Result, Store};
use alloc::{format, string::String, vec::Vec};
use core::fmt;
use perdure_client::wire;
use perdure_linux::sockets::{self, Until};
use perdure_linux::{Unforked, is_sealed};
use std::io;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// A way to call a [`Service`](super::Service). It makes one call at a time, so give each thread its own.
pub struct Gate {
    store: Store,
    id: ObjectId,
    entries: Vec<String>,
    /// With the epoch of rights at which it was made.
    channel: Option<(Channel, u64)>,
    reply: Message,
}

impl Gate {
    /// Connects to the service at the gate that bears `name`. With none there, the error is
    /// [`Disconnected`](ErrorKind::Disconnected).
    pub fn open(store: &Store, name: &str) -> Result<Self> {
        let (id, entries) = store.read(|tx| declared(tx, name))?;
        let mut gate =
            Self { store: store.clone(), id, entries, channel: None, reply: Message::default() };
        gate.channel = Some(gate.connect().map_err(|error| error.context(name))?);
        Ok(gate)
    }

    /// The entry points that it declared when it was opened.
    pub fn entries(&self) -> &[String] {
        &self.entries
    }

    /// Calls an entry point, and gives its reply or the error that it failed with.
    ///
    /// If the service dies, the error is [`Disconnected`](ErrorKind::Disconnected). After that or a
    /// [time-out](crate::Options::timeout), the call may or may not have been carried out, and the
    /// next one connects again.
    pub fn call(&mut self, entry: &str, bytes: &[u8], pointers: &[Pointer]) -> Result<&Message> {
        Channel::check_size(entry.as_bytes(), bytes, pointers)?;
        if entry.len() > super::serving::MOST_ENTRY_BYTES {
            return Err(Error::new(ErrorKind::InvalidInput, "no entry has so long a name"));
        }
        let mut start = None;
        loop {
            // Its service may have lost the right to be one.
            let epoch = self.store.pool.store.rights_epoch();
            self.channel.take_if(|(it, made_at)| *made_at != epoch || it.socket.is_inherited());
            if self.channel.is_none() {
                self.channel = Some(self.connect()?);
            }
            self.exchange(entry, bytes, pointers).inspect_err(|_| self.channel = None)?;
            match self.reply.status {
                DONE => return Ok(&self.reply),
                COME_AGAIN => self.channel = None,
                kind => {
                    return Err(wire::error_of(
                        kind - FAILED,
                        String::from_utf8_lossy(self.reply.bytes()).into(),
                    ));
                }
            }
            self.time_left(*start.get_or_insert_with(Instant::now))?;
        }
    }

    #[inline]
    fn exchange(&mut self, entry: &str, bytes: &[u8], pointers: &[Pointer]) -> Result<()> {
        let Some((channel, _)) = &mut self.channel else { return Err(disconnected("service")) };
        // A service that has gone may have answered first, as it does to send a caller away.
        let is_there = channel.post(DONE, entry.as_bytes(), bytes, pointers);
        if !(is_there && channel::spin(|| channel.has_mail())) {
            self.sleep()?;
        }
        let is_sound = self.channel.as_mut().is_some_and(|(it, _)| it.take(&mut self.reply));
        is_sound.then_some(()).ok_or_else(|| {
            Error::new(ErrorKind::Damaged, "the gate's service sent no reply, but noise")
        })
    }

    #[cold]
    fn sleep(&self) -> Result<()> {
        let (Some((channel, _)), start) = (&self.channel, Instant::now()) else { return Ok(()) };
        channel.set_sleeping(true);
        while !channel.has_mail() {
            self.wait(&channel.socket, start)?;
            if !channel.answer_bell() && !channel.has_mail() {
                return Err(disconnected("service"));
            }
        }
        channel.set_sleeping(false);
        Ok(())
    }

    fn time_left(&self, start: Instant) -> Result<Duration> {
        let timeout = Duration::from_nanos(self.store.pool.store.settings().timeout_ns);
        check_interruption(&self.store)?;
        timeout.checked_sub(start.elapsed()).ok_or_else(|| {
            Error::new(
                ErrorKind::Timeout,
                format!("waited {timeout:?} for the gate's service: it is stopped or busy"),
            )
        })
    }

    fn wait(&self, socket: &Unforked, start: Instant) -> Result<()> {
        sockets::wait(&[socket], Until::Readable, self.time_left(start)?)
            .map(drop)
            .map_err(|_| disconnected("service"))
    }

    #[cold]
    fn connect(&self) -> Result<(Channel, u64)> {
        let (epoch, start) = (self.store.pool.store.rights_epoch(), Instant::now());
        let socket = match Broker::of(&self.store)? {
            Broker::Daemon(daemon) => daemon.call(self.id),
            Broker::Directory(linux) => {
                let (user, process_id) = (perdure_linux::Linux::user(), std::process::id());
                perdure_client::gate::call(
                    linux,
                    self.id,
                    &wire::Caller { user, process_id, context: None, epoch: None },
                )
            }
        }?;
        let mut version = [channel::VERSION];
        let memory = loop {
            match sockets::receive_with_descriptors(&socket, &mut version) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    self.wait(&socket, start)?
                }
                received => {
                    break received.ok().and_then(|(_, mut all)| all.pop()?.into_owned().ok());
                }
            }
        };
        if version != [channel::VERSION] {
            let message = "the gate's service is of another release of Perdure: upgrade the older \
                           program, and then start it again";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let memory =
            memory.filter(|memory| is_sealed(memory.as_fd(), CHANNEL_BYTES)).ok_or_else(|| {
                Error::new(
                    ErrorKind::Disconnected,
                    "the gate's service has gone, or takes no more callers of this user",
                )
            })?;
        Ok((Channel::new(socket, memory, false)?, epoch))
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Gate({:?})", self.id)
    }
}
