//! A service's side of a gate.

use super::channel::{self, CHANNEL_BYTES, COME_AGAIN, Channel, DONE, FAILED};
use super::{Broker, GateEntries, MAX_MESSAGE_BYTES, Message, Pointer};
use super::{check_interruption, declared, disconnected};
use crate::security::Rights;
use crate::{Error, ErrorKind, ObjectId, PString, Result, Store};
use alloc::{format, string::String, string::ToString, vec::Vec};
use core::fmt;
use perdure_client::wire;
use perdure_linux::sockets::{self, Until};
use perdure_linux::{Unforked, sealed_memory};
use std::io::IoSlice;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

pub(super) const MOST_ENTRY_BYTES: usize = 255;
/// Each takes one of the service's descriptors.
const CALLERS_PER_USER: usize = 256;
/// A caller's introduction follows its connection at once.
const MOST_STRANGERS: usize = 64;

/// Who made a call. Through a daemon this is the daemon's word, and with none the kernel's.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Caller {
    /// Its user ID.
    pub user: u32,
    /// Its process, for messages.
    pub process_id: u32,
    /// The context that it is in.
    pub context: Option<String>,
}

struct Guest {
    channel: Channel,
    caller: Caller,
    /// The epoch of rights at which a daemon let it in.
    epoch: Option<u64>,
}

/// The process that answers at a gate. It gives out one call at a time, from each caller in turn.
pub struct Service {
    store: Store,
    id: ObjectId,
    entries: Vec<String>,
    listener: Unforked,
    strangers: Vec<Unforked>,
    guests: Vec<Guest>,
    last: usize,
    /// The tick at which it last looked at its sockets.
    looked_at: u64,
    /// The epoch of rights at which it last made sure that the gate is its own.
    epoch: u64,
    request: Message,
    _hold: crate::Hold,
}

/// A call that waits for its answer. Dropping it gives the caller an error.
pub struct Call<'s> {
    service: &'s mut Service,
    entry: usize,
    is_answered: bool,
}

impl Service {
    /// Declares entry points at the gate that bears `name`, which is made if nothing does, and lets
    /// callers connect. Only one process serves a gate at a time.
    pub fn open(store: &Store, name: &str, entries: &[&str]) -> Result<Self> {
        if entries.iter().any(|entry| !(1..=MOST_ENTRY_BYTES).contains(&entry.len())) {
            let message = format!("an entry's name has 1 to {MOST_ENTRY_BYTES} bytes");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let declare = |tx: &mut crate::WriteTx| {
            if !tx.exists(name)? {
                tx.create(name, GateEntries::default())?;
            } else if declared(tx, name)?.1 == entries {
                return Ok(());
            }
            let stored = tx.open::<GateEntries>(name)?.handle().at(|root| &root.entries);
            stored.clear(tx)?;
            entries.iter().try_for_each(|entry| stored.push(tx, PString::default())?.set(tx, entry))
        };
        // What a running service has declared stays as it is.
        store.write(|tx| if tx.exists(name)? { Ok(()) } else { declare(tx) })?;
        let hold = store.read(|tx| tx.hold(declared(tx, name)?.0))?;
        let epoch = store.pool.store.rights_epoch();
        let listener = listen(store, hold.object()).map_err(|error| error.context(name))?;
        store.write(declare)?;
        let (strangers, guests, last, looked_at, request) = Default::default();
        let (store, entries) = (store.clone(), entries.iter().map(|it| it.to_string()).collect());
        Ok(Self {
            store,
            id: hold.object(),
            entries,
            listener,
            strangers,
            guests,
            last,
            looked_at,
            epoch,
            request,
            _hold: hold,
        })
    }

    /// The next call, or `None` if there is none within `timeout`. It uses no processor meanwhile.
    ///
    /// A service that has lost the right to write its gate gets
    /// [`PermissionDenied`](ErrorKind::PermissionDenied), once it wakes.
    pub fn next(&mut self, timeout: Duration) -> Result<Option<Call<'_>>> {
        let (mut start, mut was_busy) = (None, true);
        loop {
            if self.listener.is_inherited() {
                return Err(Error::new(
                    ErrorKind::InvalidInput,
                    "a service does not carry over into a forked child",
                ));
            } else if self.store.pool.store.rights_epoch() != self.epoch {
                self.confirm_gate()?;
            }
            if self.store.pool.store.platform().tick() != self.looked_at {
                self.look_at_sockets(Duration::ZERO)?;
            }
            if self.find_mail()
                || was_busy && !timeout.is_zero() && channel::spin(|| self.find_mail())
            {
                if let Some(entry) = self.admit() {
                    return Ok(Some(Call { service: self, entry, is_answered: false }));
                } else if start.get_or_insert_with(Instant::now).elapsed() < timeout {
                    continue;
                }
            }
            was_busy = false;
            check_interruption(&self.store)?;
            let left = timeout.checked_sub(start.get_or_insert_with(Instant::now).elapsed());
            let Some(left) = left.filter(|left| !left.is_zero()) else { return Ok(None) };
            self.guests.iter().for_each(|guest| guest.channel.set_sleeping(true));
            let has_mail = self.guests.iter().any(|guest| guest.channel.has_mail());
            let slept = self.look_at_sockets(if has_mail { Duration::ZERO } else { left });
            self.guests.iter().for_each(|guest| guest.channel.set_sleeping(false));
            slept?;
        }
    }

    /// A gate's socket goes when a right to serve it does, be that this service's or another's.
    #[cold]
    fn confirm_gate(&mut self) -> Result<()> {
        let epoch = self.store.pool.store.rights_epoch();
        match listen(&self.store, self.id) {
            Ok(listener) => self.listener = listener,
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                self.guests.clear();
                return Err(error);
            }
            // It has its socket still, or the daemon is away.
            Err(_) => {}
        }
        self.epoch = epoch;
        Ok(())
    }

    #[inline]
    fn find_mail(&mut self) -> bool {
        let (count, after) = (self.guests.len(), (self.last + 1).min(self.guests.len()));
        let found = (after..count).chain(0..after).find(|at| self.guests[*at].channel.has_mail());
        found.inspect(|at| self.last = *at).is_some()
    }

    /// Takes the last one's mail, and gives its entry if it is a call to hand out.
    #[inline]
    fn admit(&mut self) -> Option<usize> {
        let Guest { channel, epoch, .. } = &mut self.guests[self.last];
        let is_current = epoch.is_none_or(|epoch| epoch == self.store.pool.store.rights_epoch());
        if !channel.take(&mut self.request) || !is_current {
            channel.post(COME_AGAIN, &[], &[], &[]);
            self.guests.remove(self.last);
            return None;
        }
        let entry = self.entries.iter().position(|entry| entry.as_bytes() == self.request.text);
        if entry.is_none() {
            let asked = String::from_utf8_lossy(
                &self.request.text[..self.request.text.len().min(MOST_ENTRY_BYTES)],
            );
            let message = format!("the gate has no entry {asked:?}, only {:?}", self.entries);
            refuse(channel, &Error::new(ErrorKind::NotFound, message));
        }
        entry
    }

    #[cold]
    fn look_at_sockets(&mut self, limit: Duration) -> Result<()> {
        let all = self
            .guests
            .iter()
            .map(|it| &it.channel.socket)
            .chain(&self.strangers)
            .chain([&self.listener]);
        let ready = sockets::wait(&Vec::from_iter(all), Until::Readable, limit);
        let mut ready = ready
            .map_err(|error| Error::new(ErrorKind::Io, format!("cannot wait at a gate: {error}")))?
            .into_iter();
        self.looked_at = self.store.pool.store.platform().tick();
        self.guests.retain(|guest| ready.next() != Some(true) || guest.channel.answer_bell());
        for socket in core::mem::take(&mut self.strangers) {
            if ready.next() == Some(true) {
                self.welcome(socket)
            } else {
                self.strangers.push(socket)
            }
        }
        if ready.next() == Some(true) {
            let newcomers =
                (0..MOST_STRANGERS / 2).map_while(|_| sockets::accept(&self.listener).ok());
            let known = self.strangers.len();
            self.strangers.extend(newcomers);
            if self.strangers.len() == known {
                // It has no descriptor to spare, and must not spin on that.
                std::thread::sleep(limit.min(Duration::from_millis(10)));
            }
            self.strangers.drain(..self.strangers.len().saturating_sub(MOST_STRANGERS));
        }
        Ok(())
    }

    /// One that cannot be served is hung up on.
    fn welcome(&mut self, socket: Unforked) {
        let mut bytes = [0; 512];
        let said = sockets::receive(&socket, &mut bytes)
            .ok()
            .and_then(|count| wire::decode(&bytes[..count]));
        // Only the store's owner can reach the socket of a store that has a daemon.
        let (caller, epoch) = match (said, sockets::peer(&socket)) {
            (Some(wire::Caller { user, process_id, context, epoch }), _)
                if self.store.pool.store.is_served() =>
            {
                (Caller { user, process_id, context }, epoch)
            }
            (Some(_), Ok((user, process_id))) => (Caller { user, process_id, context: None }, None),
            _ => return,
        };
        let is_welcome = self.guests.iter().filter(|it| it.caller.user == caller.user).count()
            < CALLERS_PER_USER;
        let Some(memory) = sealed_memory("perdure-gate", CHANNEL_BYTES).ok().filter(|_| is_welcome)
        else {
            return;
        };
        if sockets::send(&socket, &[IoSlice::new(&[channel::VERSION])], &[memory.as_fd()]).is_ok() {
            self.guests.extend(Channel::new(socket, memory, true).map(|channel| Guest {
                channel,
                caller,
                epoch,
            }));
        }
    }
}

fn listen(store: &Store, gate: ObjectId) -> Result<Unforked> {
    match Broker::of(store)? {
        Broker::Daemon(daemon) => daemon.listen(gate),
        Broker::Directory(linux) => perdure_client::gate::listen(linux, gate),
    }
}

fn refuse(channel: &mut Channel, error: &Error) -> bool {
    let (kind, message) = (wire::number_of(error.kind()), error.to_string());
    channel.post(
        FAILED + kind,
        &[],
        &message.as_bytes()[..message.len().min(MAX_MESSAGE_BYTES)],
        &[],
    )
}

impl Call<'_> {
    /// The entry point that was called, which is one of those declared.
    pub fn entry(&self) -> &str {
        &self.service.entries[self.entry]
    }

    /// The bytes that came with it. They are a copy, which the caller cannot change.
    pub fn bytes(&self) -> &[u8] {
        self.service.request.bytes()
    }

    /// The pointers that came with it.
    pub fn pointers(&self) -> &[Pointer] {
        self.service.request.pointers()
    }

    /// Who called.
    pub fn caller(&self) -> &Caller {
        &self.service.guests[self.service.last].caller
    }

    /// What the caller itself may do with an object. This asks the daemon. With none, it is all.
    pub fn rights(&self, object: ObjectId) -> Result<Rights> {
        let Caller { user, context, .. } = self.caller().clone();
        match Broker::of(&self.service.store)? {
            Broker::Daemon(daemon) => {
                daemon.rights_of(self.service.id, user, context, object).map(Rights::from_number)
            }
            Broker::Directory(_) => Ok(Rights::ReadWrite),
        }
    }

    /// Answers the call. If the caller has died or given up, the error is
    /// [`Disconnected`](ErrorKind::Disconnected), and the service can go on.
    pub fn reply(mut self, bytes: &[u8], pointers: &[Pointer]) -> Result<()> {
        if let Err(error) = Channel::check_size(&[], bytes, pointers) {
            return self.fail(&error).and(Err(error));
        }
        self.answer(|channel| channel.post(DONE, &[], bytes, pointers))
    }

    /// Gives the caller this error, with its kind and message.
    pub fn fail(mut self, error: &Error) -> Result<()> {
        self.answer(|channel| refuse(channel, error))
    }

    #[inline]
    fn answer(&mut self, post: impl FnOnce(&mut Channel) -> bool) -> Result<()> {
        self.is_answered = true;
        let service = &mut *self.service;
        let channel = &mut service.guests[service.last].channel;
        if channel.socket.is_inherited() {
            return Err(disconnected("caller"));
        }
        // A caller that died before it slept gets no bell that could tell of it.
        let took_long = service.store.pool.store.platform().tick() != service.looked_at;
        let is_there = (!took_long || !sockets::is_hung_up(&channel.socket)) && post(channel);
        is_there.then_some(()).ok_or_else(|| disconnected("caller"))
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if !self.is_answered {
            let _ =
                self.answer(|channel| refuse(channel, &Error::other("the service gave no reply")));
        }
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Service({:?})", self.id)
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Call({:?}, from {:?})", self.entry(), self.caller())
    }
}
