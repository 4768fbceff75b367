//! One connection: its requests, one at a time.

use crate::Daemon;
use crate::state::Client;
use perdure::security::policy::OWNER;
use perdure::{Error, ErrorKind, ObjectId};
use perdure_client::frame::{self, Frame};
use perdure_client::wire::{self, Answer, MEDIA, Refusal, Request, Welcome};
use perdure_format::files;
use perdure_format::ledger::{Principal, context_key};
use perdure_linux::Unforked;
use perdure_linux::sockets::{self, Until};
use rustix::fs::OFlags;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};
use std::{io, sync::Arc, thread};

const STACK_BYTES: usize = 256 << 10;
const HELLO_PATIENCE: Duration = Duration::from_secs(10);
/// A busy client's next request comes sooner than a sleeper wakes.
const SPIN: Duration = Duration::from_micros(50);
/// Only a writer may send more, and each user only as much at once as one request may have.
const SHORT_BYTES: usize = 16 << 10;

/// An encoded answer, and the descriptors that go with it.
pub(crate) struct Reply(Vec<u8>, Vec<OwnedFd>);

pub(crate) type Outcome = Result<Reply, Refusal>;

pub(crate) fn reply<F: Into<OwnedFd>>(
    value: impl serde::Serialize,
    files: impl IntoIterator<Item = F>,
) -> Outcome {
    Ok(Reply(wire::encode(&Answer::Ok(value)), files.into_iter().map(Into::into).collect()))
}

pub(crate) fn answer(value: impl serde::Serialize) -> Outcome {
    reply(value, None::<OwnedFd>)
}

struct Connection {
    daemon: Arc<Daemon>,
    socket: Unforked,
    client: Client,
    has_greeted: bool,
    serial: Option<u64>,
}

/// Memory that a user's request is allowed, until this is dropped.
struct Room {
    daemon: Arc<Daemon>,
    user: u32,
    bytes: usize,
}

impl Drop for Room {
    fn drop(&mut self) {
        self.daemon.state().usage.entry(self.user).or_default().request_bytes -= self.bytes;
    }
}

impl Daemon {
    pub(crate) fn admit(self: &Arc<Self>, socket: Unforked) {
        let Ok((user, process_id)) = sockets::peer(&socket) else { return };
        let principal = Principal { user: self.principal_user(user), context: 0 };
        let client = Client { user, process_id, principal, context: None };
        let (mut state, most) = (self.state(), self.config.limits.connections);
        let usage = state.usage.entry(user).or_default();
        usage.connections += 1;
        let is_too_many = usage.connections > most && principal.user != OWNER;
        drop(state);
        let connection =
            Connection { daemon: self.clone(), socket, client, has_greeted: false, serial: None };
        if is_too_many {
            let message =
                format!("user {user} has {most} connections to the daemon already: close some");
            let refusal = self.refuse(&connection.client, ErrorKind::TooLarge, message);
            let _ = connection.send(Err(refusal.into()), Duration::ZERO);
        } else if let Err(error) =
            thread::Builder::new().stack_size(STACK_BYTES).spawn(|| connection.run())
        {
            self.log.refusal(user, process_id, format_args!("cannot start a thread: {error}"));
        }
    }

    /// Root could read the store in any case.
    pub(crate) fn principal_user(&self, user: u32) -> u32 {
        if user == self.user || user == 0 { OWNER } else { user }
    }

    pub(crate) fn refuse(&self, client: &Client, kind: ErrorKind, message: String) -> Error {
        self.log.refusal(client.user, client.process_id, &message);
        Error::new(kind, message)
    }
}

impl Connection {
    fn run(mut self) {
        let _ = sockets::keep_queue_short(&self.socket);
        let error = loop {
            if let Err(error) = self.exchange() {
                break error;
            }
        };
        if matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::TimedOut) {
            let Client { user, process_id, .. } = self.client;
            self.daemon.log.refusal(user, process_id, "it sent no well-formed request");
        }
    }

    fn waiting(&self, limit: Duration) -> impl FnMut(Until) -> io::Result<()> {
        let start = Instant::now();
        move |until| match start.elapsed() {
            waited if waited >= limit => Err(io::ErrorKind::TimedOut.into()),
            waited if waited < SPIN && self.serial.is_some() => {
                thread::yield_now();
                Ok(())
            }
            waited => sockets::wait(&[&self.socket], until, limit - waited).map(drop),
        }
    }

    fn exchange(&mut self) -> io::Result<()> {
        let mut wait = self.waiting(if self.has_greeted { Duration::MAX } else { HELLO_PATIENCE });
        let mut frame = Frame::begin(&self.socket, false, &mut wait)?;
        let _room =
            (frame.length() > SHORT_BYTES).then(|| self.room_for(frame.length())).transpose()?;
        frame.finish(&self.socket, &mut wait)?;
        drop(wait);
        let (message, trailer) = frame.parts();
        if let Some(other) = wire::version_in(message).filter(|it| *it != wire::VERSION) {
            return self.send(Err(self.refuse_version(other)), HELLO_PATIENCE);
        }
        let request = wire::decode(message).ok_or(io::ErrorKind::InvalidData)?;
        let daemon = self.daemon.clone();
        let running = daemon.running.read();
        let outcome = self.handle(request, trailer).ok_or(io::ErrorKind::InvalidData)?;
        drop(running);
        self.send(outcome, Duration::MAX)
    }

    fn room_for(&self, bytes: usize) -> io::Result<Room> {
        let mut state = self.daemon.state();
        let session = self.serial.and_then(|serial| state.sessions.get(&serial));
        let writes =
            session.is_some_and(|it| it.has_drawn || it.seats.values().any(|seat| seat.is_writer));
        let may_write = writes || session.is_some() && self.daemon.may_create(&state, &self.client);
        if bytes > wire::MOST_BYTES || !may_write {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let user = self.client.user;
        while state.usage.entry(user).or_default().request_bytes + bytes > wire::MOST_BYTES {
            drop(state);
            if sockets::is_hung_up(&self.socket) {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            thread::sleep(Duration::from_millis(10));
            state = self.daemon.state();
        }
        state.usage.entry(user).or_default().request_bytes += bytes;
        Ok(Room { daemon: self.daemon.clone(), user, bytes })
    }

    fn send(&self, outcome: Outcome, limit: Duration) -> io::Result<()> {
        let Reply(message, files) = outcome
            .unwrap_or_else(|refusal| Reply(wire::encode(&Answer::<()>::Err(refusal)), vec![]));
        let files = Vec::from_iter(files.iter().map(AsFd::as_fd));
        frame::send(&self.socket, [&message, &[]], &files, &mut self.waiting(limit))
    }

    /// `None` for a request that is out of place.
    fn handle(&mut self, request: Request, trailer: &[u8]) -> Option<Outcome> {
        let (daemon, client, id) = (&*self.daemon, &self.client, ObjectId::from_bits);
        Some(match request {
            Request::Hello { context, .. } if !self.has_greeted => self.greet(context),
            _ if !self.has_greeted => return None,
            Request::List { directory } => daemon.list(client, &directory),
            Request::Read { path } => daemon.read(client, &path),
            Request::Tokens => daemon.tokens(client),
            Request::IsTaken { token } => daemon.is_taken_by_others(client, token),
            Request::Contest { id: pool, is_exclusive, is_opening } => {
                daemon.contest(client, id(pool), is_exclusive, is_opening)
            }
            Request::Listen { gate } => daemon.listen(client, id(gate)),
            Request::Call { gate } => daemon.call(client, id(gate)),
            Request::RightsOf { gate, user, context, id: object } => {
                daemon.rights_of(client, id(gate), (user, context), id(object))
            }
            Request::Attach if self.serial.is_none() => {
                daemon.attach(client).map(|(serial, reply)| {
                    self.serial = Some(serial);
                    reply
                })
            }
            request => return self.handle_in_session(self.serial?, request, trailer),
        })
    }

    fn handle_in_session(&self, serial: u64, request: Request, trailer: &[u8]) -> Option<Outcome> {
        let (daemon, client, id) = (&*self.daemon, &self.client, ObjectId::from_bits);
        let done = |result: perdure::Result<()>| answer(result?);
        let as_owner = |what, act: fn(&Daemon) -> perdure::Result<()>| {
            done(daemon.require_owner(client, what).and_then(|()| act(daemon)))
        };
        Some(match request {
            Request::Join { id: object, seat, is_writer } => {
                daemon.join(serial, id(object), seat, is_writer)
            }
            Request::Slot { serial: of } => daemon.slot(serial, of),
            Request::Evict { id: object } => daemon.evict(serial, id(object)),
            Request::Open { file, is_writable } => daemon.open(serial, file, is_writable),
            Request::OpenPast { id: object } => daemon.open_past(serial, id(object)),
            Request::OpenLog { lane } => daemon.open_log(serial, lane as usize),
            Request::Draw { token, is_volatile, is_tied } => {
                daemon.draw(serial, token, is_volatile, is_tied)
            }
            Request::Place { token, drafts } => daemon.place(serial, token, &drafts),
            Request::Remove { file } => daemon.remove(serial, file),
            Request::Commit { number, names, policy } => {
                daemon.commit(serial, number, &names, policy, trailer)
            }
            Request::EmptyRedoLog => as_owner("shorten objects", Daemon::checkpoint),
            Request::Sweep => as_owner("collect garbage", Daemon::sweep),
            Request::Review => as_owner("manage contexts", Daemon::review),
            Request::Holders => daemon.holders(client, serial),
            Request::TakePin { limit_chunks } => daemon.take_pin(serial, limit_chunks),
            Request::ReleasePin => {
                daemon.release_pin(&mut daemon.state(), serial);
                done(Ok(()))
            }
            Request::Charge { pin, chunks } => daemon.charge(serial, pin, chunks),
            Request::Expire { pin } => daemon.expire(serial, pin),
            _ => return None,
        })
    }

    fn refuse_version(&self, version: u32) -> Refusal {
        let message = format!(
            "the daemon speaks version {} of Perdure's protocol, and this program version \
             {version}: upgrade the older one, and then start it again",
            wire::VERSION
        );
        self.daemon.refuse(&self.client, ErrorKind::Unsupported, message).into()
    }

    fn greet(&mut self, asked: Option<String>) -> Outcome {
        let (daemon, user) = (&*self.daemon, self.client.principal.user);
        let refuse = |kind, message| Err(daemon.refuse(&self.client, kind, message).into());
        let state = daemon.state();
        if state.is_stopping {
            return Err(Refusal::Ended);
        }
        let mut open =
            Vec::from_iter(state.policy.open_to(user).map(|context| context.name.clone()));
        open.sort_unstable();
        let context = match asked {
            Some(name) if open.contains(&name) => Some(name),
            Some(name) => {
                let (name, user) = (name.chars().take(256).collect::<String>(), self.client.user);
                let message = format!(
                    "user {user} may use no context called {name:?}: the store's owner can `ctx create` and `ctx allow` it"
                );
                return refuse(ErrorKind::PermissionDenied, message);
            }
            None if user == OWNER => None,
            None if open.len() <= 1 => open.pop(),
            None => {
                let message = format!("user {user} may use the contexts {open:?}: name one");
                return refuse(ErrorKind::InvalidInput, message);
            }
        };
        drop(state);
        let media = [daemon.linux.found_medium()?, daemon.engine.medium()];
        let welcome = Welcome {
            root: daemon.engine.root().bits(),
            media: media.map(|medium| MEDIA.iter().position(|it| *it == medium).unwrap_or(0) as u8),
            context: context.clone(),
            patience_ns: daemon.engine.settings().patience_ns,
        };
        let epochs = daemon.open_private(files::EPOCHS, OFlags::RDONLY)?;
        self.client.principal.context = context.as_deref().map_or(0, context_key);
        (self.client.context, self.has_greeted) = (context, true);
        reply(welcome, [epochs])
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.serial.inspect(|serial| self.daemon.leave(*serial));
        let mut state = self.daemon.state();
        let usage = state.usage.entry(self.client.user).or_default();
        usage.connections -= 1;
        if usage.connections == 0 {
            state.usage.remove(&self.client.user);
        }
    }
}
