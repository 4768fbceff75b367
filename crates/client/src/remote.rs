//! The engine's platform behind a daemon's socket.

use crate::line::{Address, Descriptors, Failure, Line};
use crate::link::SessionLink;
use crate::tokens::UserTokens;
use crate::wire::{MEDIA, Request, Welcome};
use perdure_engine::platform::{File, Mapping, Medium, Open, Platform, Tokens};
use perdure_engine::served::{Contest, Daemon, Link, board};
use perdure_engine::{Error, ErrorKind, Result, Watched};
use perdure_format::{ObjectId, files};
use perdure_linux::sockets::{self, SocketType};
use perdure_linux::{Linux, Unforked};
use serde::de::DeserializeOwned;
use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU8, AtomicU64},
};
use std::time::Duration;

/// How long a new client waits at a socket that a dead daemon left.
const FIRST_PATIENCE: Duration = Duration::from_secs(3);
/// A daemon that hangs up on this many tries of one request will do so again.
pub(crate) const MOST_TRIES: usize = 16;

pub struct Remote(Arc<Shared>);

pub(crate) struct Shared {
    pub address: Address,
    pub welcome: Welcome,
    /// The daemon's user, and the inode of its epochs, which a restart keeps.
    identity: (u32, u64),
    epochs: Mutex<Box<dyn File>>,
    /// A line for requests that need no session. Nobody waits for it: after a fork its user may be
    /// gone, and in Python it may be waiting for the GIL.
    spare: Mutex<Option<Line>>,
}

/// The store at `linux`'s path: behind it if it is a socket, behind the daemon that serves it if
/// there is one, and otherwise the directory itself.
pub fn open(linux: Linux, context: Option<String>, timeout: Duration) -> Result<Box<dyn Platform>> {
    let within = linux.path().join(files::SOCKET);
    let socket = if sockets::is_socket(linux.path()) {
        linux.path().to_owned()
    } else if sockets::is_socket(&within) && sockets::connect(&within, SocketType::STREAM).is_ok() {
        within
    } else if let Some(context) = context {
        let message = format!(
            "only a daemon can hold a program to the context {context:?}, and none serves {}: \
             start `perdure serve`, or name no context",
            linux.location()
        );
        return Err(Error::new(ErrorKind::InvalidInput, message));
    } else {
        return Ok(Box::new(linux));
    };
    let address = Address { linux, socket, context, timeout };
    let (line, (welcome, user, epochs)) = address.dial(FIRST_PATIENCE.min(timeout))?;
    let [found, used] = welcome.media.map(|it| MEDIA[usize::from(it) % MEDIA.len()]);
    let (linux, context) = (address.linux.told_of(found, used), welcome.context.clone());
    let epochs = perdure_linux::plain_file(epochs.into(), files::EPOCHS);
    Ok(Box::new(Remote(Arc::new(Shared {
        address: Address { linux, context, ..address },
        welcome,
        identity: (user, perdure_linux::inode(&*epochs)?),
        epochs: Mutex::new(epochs),
        spare: Mutex::new(Some(line)),
    }))))
}

impl Shared {
    pub fn dial(&self, limit: Duration) -> Result<Line> {
        let (line, (welcome, user, epochs)) = self.address.dial(limit)?;
        let inode =
            perdure_linux::inode(&*perdure_linux::plain_file(epochs.into(), files::EPOCHS))?;
        if welcome.root == self.welcome.root && (user, inode) == self.identity {
            return Ok(line);
        }
        let socket = self.address.socket.display();
        let message = format!("the daemon at {socket} serves another store now: open it again");
        Err(Error::new(ErrorKind::Stale, message))
    }

    /// The spare line if there is one. It may have been hung up on since.
    pub fn line(&self, limit: Duration) -> Result<Line> {
        let spare = self.spare.try_lock().ok().and_then(|mut spare| spare.take());
        spare.filter(|line| !line.is_inherited()).map_or_else(|| self.dial(limit), Ok)
    }

    /// For a request that does no harm twice.
    pub fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<(T, Descriptors)> {
        for _ in 0..MOST_TRIES {
            let mut line = self.line(self.address.timeout)?;
            let answer = line.ask(&self.address, request, &[]);
            if let (false, Ok(mut spare)) = (line.is_broken, self.spare.try_lock()) {
                *spare = Some(line);
            }
            match answer {
                Ok(answer) => return Ok(answer),
                Err(Failure::Error(error)) => return Err(error),
                Err(Failure::Ended | Failure::Unanswered) => {}
            }
        }
        Err(self.keeps_hanging_up())
    }

    pub fn keeps_hanging_up(&self) -> Error {
        let socket = self.address.socket.display();
        Error::new(ErrorKind::Io, format!("the daemon at {socket} keeps hanging up: see its log"))
    }
}

impl Remote {
    fn linux(&self) -> &Linux {
        &self.0.address.linux
    }

    fn refuse<T>(&self, path: &str) -> Result<T> {
        let message = format!("only the daemon at {} may change `{path}`", self.location());
        Err(Error::new(ErrorKind::PermissionDenied, message))
    }

    pub fn listen(&self, gate: ObjectId) -> Result<Unforked> {
        self.0.ask::<()>(&Request::Listen { gate: gate.bits() })?.1.next()
    }

    pub fn call(&self, gate: ObjectId) -> Result<Unforked> {
        self.0.ask::<()>(&Request::Call { gate: gate.bits() })?.1.next()
    }

    pub fn rights_of(
        &self,
        gate: ObjectId,
        user: u32,
        context: Option<String>,
        id: ObjectId,
    ) -> Result<u8> {
        Ok(self.0.ask(&Request::RightsOf { gate: gate.bits(), user, context, id: id.bits() })?.0)
    }
}

impl Daemon for Remote {
    fn root(&self) -> ObjectId {
        ObjectId::from_bits(self.0.welcome.root)
    }

    fn epochs(&self) -> Result<Watched> {
        let file = self.0.epochs.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        Watched::map(&**file, board::EPOCHS_BYTES)
    }

    fn link(&self) -> Result<Box<dyn Link>> {
        Ok(Box::new(SessionLink::new(self.0.clone())))
    }

    fn is_contested(&self, id: ObjectId, contest: Contest) -> Result<bool> {
        Ok(self.0.ask(&Request::contest(id, contest))?.0)
    }
}

impl Platform for Remote {
    fn daemon(&self) -> Option<&dyn Daemon> {
        Some(self)
    }

    fn location(&self) -> String {
        self.linux().location()
    }

    fn medium(&self) -> Result<Medium> {
        self.linux().medium()
    }

    fn list(&self, directory: &str) -> Result<Vec<String>> {
        Ok(self.0.ask(&Request::List { directory: directory.into() })?.0)
    }

    fn open(&self, path: &str, how: Open) -> Result<Box<dyn File>> {
        if how != Open::Read {
            return self.refuse(path);
        }
        let ((), mut descriptors) = self.0.ask(&Request::Read { path: path.into() })?;
        Ok(self.linux().adopt(descriptors.next_file()?, path, how))
    }

    fn make_directory(&self, path: &str) -> Result<()> {
        self.refuse(path)
    }

    fn rename(&self, from: &str, _: &str) -> Result<()> {
        self.refuse(from)
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.refuse(path)
    }

    fn sync_directory(&self, path: &str) -> Result<()> {
        self.refuse(path)
    }

    fn sync_all_files(&self) -> Result<()> {
        self.refuse(files::OBJECTS)
    }

    fn tokens(&self, _: bool) -> Result<Box<dyn Tokens>> {
        Ok(Box::new(UserTokens::new(&self.0)?))
    }

    fn anonymous(&self, length: usize) -> Result<Box<dyn Mapping>> {
        self.linux().anonymous(length)
    }

    fn flush(&self, bytes: &[u8]) {
        self.linux().flush(bytes);
    }

    fn write_through(&self, to: &mut [[u8; 8]], from: &[[u8; 8]]) {
        self.linux().write_through(to, from);
    }

    fn flush_shared(&self, bytes: &[AtomicU8]) {
        self.linux().flush_shared(bytes);
    }

    fn store_through(&self, to: &[AtomicU64], from: &[[u8; 8]]) {
        self.linux().store_through(to, from);
    }

    fn fence(&self) {
        self.linux().fence();
    }

    fn now_ns(&self) -> u64 {
        self.linux().now_ns()
    }

    fn tick(&self) -> u64 {
        self.linux().tick()
    }

    fn pause(&self, duration_ns: u64) {
        self.linux().pause(duration_ns);
    }

    fn is_interrupted(&self) -> bool {
        self.linux().is_interrupted()
    }

    fn random(&self) -> Result<u128> {
        self.linux().random()
    }

    fn boot_id(&self) -> Result<u128> {
        self.linux().boot_id()
    }

    fn process_id(&self) -> u64 {
        self.linux().process_id()
    }

    fn forks(&self) -> &'static AtomicU64 {
        self.linux().forks()
    }
}
