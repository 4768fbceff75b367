//! One connection to the daemon, and making it.

use crate::frame::{self, Frame};
use crate::wire::{self, Answer, Refusal, Request, Welcome};
use perdure_engine::{Error, ErrorKind, Platform, Result};
use perdure_linux::sockets::{self, SocketType, Until};
use perdure_linux::{Linux, Unforked, failed};
use serde::de::DeserializeOwned;
use std::time::{Duration, Instant};
use std::{io, path::PathBuf};

/// A short time-out is meant for transactions, not for a busy or restarting daemon.
const LEAST_TIMEOUT: Duration = Duration::from_secs(5);
/// Falling asleep and being woken takes longer than most answers do.
const SPIN: Duration = Duration::from_micros(30);
/// While commits take less than this, waking up would add much to each, so they are spun for.
const QUICK_COMMIT: Duration = Duration::from_micros(300);
/// A language's other threads are let in only once an answer has taken this long.
const SELFISH: Duration = Duration::from_millis(2);

pub(crate) enum Failure {
    Error(Error),
    /// The daemon has done nothing about the request, and will answer no other on this line.
    Ended,
    /// The line broke while the daemon had the request.
    Unanswered,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub(crate) struct Descriptors(std::vec::IntoIter<Unforked>);

impl Descriptors {
    pub fn next(&mut self) -> Result<Unforked> {
        self.0.next().ok_or_else(|| {
            let message =
                "cannot take a file from the daemon: raise the limit on open files (`ulimit -n`)";
            Error::new(ErrorKind::Io, message)
        })
    }

    pub fn next_file(&mut self) -> Result<std::fs::File> {
        let owned = self.next()?.into_owned();
        owned.map(Into::into).map_err(|error| Error::new(ErrorKind::Io, error.to_string()))
    }
}

/// Where the daemon is, and how to wait for it.
pub(crate) struct Address {
    pub linux: Linux,
    pub socket: PathBuf,
    pub context: Option<String>,
    pub timeout: Duration,
}

pub(crate) struct Line {
    socket: Unforked,
    pub is_broken: bool,
    last_commit: Duration,
}

/// What a daemon said of itself, its user, and its file of epochs.
pub(crate) type Greeting = (Welcome, u32, std::fs::File);

impl Address {
    pub fn patience(&self) -> Duration {
        self.timeout.max(LEAST_TIMEOUT)
    }

    /// Tries for as long as `limit`, since the daemon may be restarting.
    pub fn dial(&self, limit: Duration) -> Result<(Line, Greeting)> {
        let start = Instant::now();
        loop {
            let reason = match sockets::connect(&self.socket, SocketType::STREAM) {
                Ok(socket) => {
                    match self.greet(Line { socket, is_broken: false, last_commit: Duration::MAX })
                    {
                        Ok(greeted) => return Ok(greeted),
                        Err(Failure::Error(error)) => return Err(error),
                        Err(_) => io::ErrorKind::ConnectionReset.into(),
                    }
                }
                Err(error) => error,
            };
            use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotFound, WouldBlock};
            if !matches!(reason.kind(), ConnectionRefused | ConnectionReset | NotFound | WouldBlock)
            {
                return Err(failed("connect to", &self.socket, reason));
            } else if start.elapsed() >= limit {
                let socket = self.socket.display();
                let message =
                    format!("no daemon answers at {socket} ({reason}): start `perdure serve`");
                return Err(Error::new(ErrorKind::Io, message));
            }
            self.pause(
                (start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)),
            )?;
        }
    }

    fn greet(&self, mut line: Line) -> Result<(Line, Greeting), Failure> {
        let hello = Request::Hello { version: wire::VERSION, context: self.context.clone() };
        let (welcome, mut descriptors) = line.ask(self, &hello, &[])?;
        let peer = sockets::peer(&line.socket).map_err(|it| failed("examine", &self.socket, it))?;
        Ok((line, (welcome, peer.0, descriptors.next_file()?)))
    }

    pub fn pause(&self, duration: Duration) -> Result<()> {
        if self.linux.is_interrupted() {
            return Err(Error::new(ErrorKind::Timeout, "a wait was interrupted"));
        }
        self.linux.pause(duration.as_nanos() as u64);
        Ok(())
    }

    fn wait(
        &self,
        socket: &Unforked,
        until: Until,
        waited: Duration,
        spin: Duration,
        limit: Duration,
    ) -> io::Result<()> {
        if waited < spin {
            std::thread::yield_now();
        } else if waited > limit {
            return Err(io::ErrorKind::TimedOut.into());
        } else if !self.linux.has_waiter() {
            sockets::wait(&[socket], until, limit - waited)?;
        } else if waited < SELFISH {
            sockets::wait(&[socket], until, SELFISH)?;
        } else if limit != Duration::MAX && self.linux.is_interrupted() {
            return Err(io::ErrorKind::TimedOut.into());
        } else {
            self.linux.pause((waited / 8).min(SELFISH).as_nanos() as u64);
        }
        Ok(())
    }
}

impl Line {
    pub fn is_inherited(&self) -> bool {
        self.socket.is_inherited()
    }

    pub fn ask<T: DeserializeOwned>(
        &mut self,
        address: &Address,
        request: &Request,
        trailer: &[u8],
    ) -> Result<(T, Descriptors), Failure> {
        let message = wire::encode(request);
        if message.len() + trailer.len() > wire::MOST_BYTES {
            let message = "a commit through a daemon has at most 2 GiB: split the transaction";
            return Err(Error::new(ErrorKind::TooLarge, message).into());
        } else if std::mem::replace(&mut self.is_broken, true) {
            return Err(Failure::Ended);
        }
        // These take as long as the medium does, like a sync.
        let is_slow = matches!(
            request,
            Request::Commit { .. }
                | Request::Place { .. }
                | Request::Evict { .. }
                | Request::Review
                | Request::Contest { .. }
                | Request::EmptyRedoLog
        );
        let limit = match request {
            // A daemon that is starting waits for the clients of the last.
            Request::Hello { .. } => 2 * address.patience(),
            _ if is_slow => Duration::MAX,
            _ => address.patience(),
        };
        let is_commit = matches!(request, Request::Commit { .. });
        let spin = if is_commit && self.last_commit < QUICK_COMMIT { QUICK_COMMIT } else { SPIN };
        let (socket, start) = (&self.socket, Instant::now());
        let mut wait = |until| address.wait(socket, until, start.elapsed(), spin, limit);
        let sent = frame::send(socket, [&message, trailer], &[], &mut wait);
        // A daemon that turns a client away says why, and hangs up without listening.
        let frame = Frame::begin(socket, true, &mut wait)
            .and_then(|mut frame| frame.finish(socket, &mut wait).map(|()| frame));
        let frame = match frame {
            Ok(frame) => frame,
            Err(error) if error.kind() == io::ErrorKind::TimedOut => {
                let (socket, waited) = (address.socket.display(), start.elapsed());
                let message = format!(
                    "waited {waited:.0?} for the daemon at {socket}: it is stopped or busy"
                );
                return Err(Error::new(ErrorKind::Timeout, message).into());
            }
            Err(_) => return Err(if sent.is_ok() { Failure::Unanswered } else { Failure::Ended }),
        };
        if is_commit {
            self.last_commit = start.elapsed();
        }
        let Some(answer) = wire::decode::<Answer<T>>(frame.parts().0) else {
            let message = format!(
                "what listens at {} is no daemon of this version: name the socket of one",
                address.socket.display()
            );
            return Err(Error::new(ErrorKind::Unsupported, message).into());
        };
        self.is_broken = matches!(answer, Err(Refusal::Ended));
        match answer {
            Ok(value) => Ok((value, Descriptors(frame.descriptors.into_iter()))),
            Err(Refusal::Ended) => Err(Failure::Ended),
            Err(Refusal::Error { kind, message }) => Err(wire::error_of(kind, message).into()),
        }
    }
}
