//! Starting, accepting connections, and stopping.

use crate::log::{self, Log};
use crate::state::State;
use crate::{Config, Daemon};
use perdure::security::{loans, tree::Tree};
use perdure::{Error, ErrorKind, Options, Result};
use perdure_engine::served::board::{self, Board, CLOSING};
use perdure_engine::served::takeover::Takeover;
use perdure_engine::{Platform, Settings, Store as Engine};
use perdure_format::files;
use perdure_linux::sockets::{self, SocketType, Until};
use perdure_linux::{Linux, Unforked, failed};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, RwLock};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

/// How long a daemon that is told to stop lets writers finish.
const STOP_GRACE: Duration = Duration::from_secs(2);

/// Its path goes with it.
struct Listener(Unforked, PathBuf);

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.1);
    }
}

/// Serves until `SIGTERM` or `SIGINT`. The process must end soon after this returns.
pub fn serve(mut config: Config) -> Result<()> {
    let stop = on_signals().map_err(|error| failed("catch signals for", &config.socket, error))?;
    // Whatever a panic left half done, the next daemon recovers.
    std::panic::set_hook(Box::new(|panic| die(panic)));
    // A session takes three descriptors, and its user must not take all that there are.
    let most_files = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files });
    let share = getrlimit(Resource::Nofile).current.map_or(usize::MAX, |all| all as usize / 4);
    config.limits.connections = config.limits.connections.min(share);
    rustix::process::umask(0o077.into());

    if sockets::is_socket(&config.store) {
        let message = "a daemon serves a store's directory, not another daemon's socket";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    let settings = Settings {
        is_daemon: true,
        timeout_ns: 600_000_000_000,
        patience_ns: config.patience.as_nanos().try_into().unwrap_or(u64::MAX),
        ..Settings::default()
    };
    let engine = Engine::open(Box::new(Linux::new(&config.store, config.medium)?), settings)?;
    let _owning = engine.become_daemon()?;
    // Clients that come early wait for the recovery, and find the socket rather than nothing.
    // The store's own goes first, so that its directory leads here once the other has appeared.
    let within = config.store.join(files::SOCKET);
    let mut listeners = vec![listen(&within, engine.platform())?];
    if fs::canonicalize(&within).ok() != fs::canonicalize(&config.socket).ok() {
        listeners.push(listen(&config.socket, engine.platform())?);
    }
    keep_to_owner(&config.store, engine.platform())?;
    let daemon = Arc::new(Daemon::recover(config, engine)?);
    let chores = daemon.clone();
    let spawned =
        thread::Builder::new().name("perdure-chores".into()).spawn(move || chores.do_chores());
    spawned.map_err(|error| failed("start a thread for", &daemon.config.socket, error))?;
    let Config { store, socket, .. } = &daemon.config;
    log::write_now(format_args!("serving {} at {}", store.display(), socket.display()));
    daemon.accept_until(&stop, &listeners).map_err(|error| failed("listen at", socket, error))?;
    drop(listeners);
    daemon.stop()
}

/// For a failure after which only a recovery can tell what the store holds.
pub(crate) fn die(why: impl std::fmt::Display) -> ! {
    log::write_now(format_args!("stopping, and the next start recovers the store: {why}"));
    std::process::exit(1)
}

/// Becomes readable on a signal to stop.
fn on_signals() -> io::Result<Unforked> {
    let (heard, told) = std::os::unix::net::UnixStream::pair()?;
    for signal in [SIGTERM, SIGINT] {
        signal_hook::low_level::pipe::register(signal, told.try_clone()?)?;
    }
    Unforked::open(|| Ok(heard.into()))
}

fn listen(path: &Path, platform: &dyn Platform) -> Result<Listener> {
    let socket = sockets::listen(path, SocketType::STREAM, platform.random()? as u64);
    let why = match socket {
        Ok(socket) => return Ok(Listener(socket, path.into())),
        Err(error) if error.kind() == io::ErrorKind::AddrInUse => "another program listens there",
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            "something else has that name"
        }
        Err(error) => return Err(failed("listen at", path, error)),
    };
    Err(Error::new(ErrorKind::AlreadyExists, format!("cannot listen at {}: {why}", path.display())))
}

/// Contexts would mean nothing to a user who could open the files.
fn keep_to_owner(store: &Path, platform: &dyn Platform) -> Result<()> {
    let owner = fs::metadata(store).map_err(|error| failed("examine", store, error))?.uid();
    if owner != Linux::user() {
        let message =
            format!("{} belongs to user {owner}: run the daemon as that user", store.display());
        return Err(Error::new(ErrorKind::PermissionDenied, message));
    }
    let within = files::DIRECTORIES.into_iter().chain([files::CLIENTS, files::GATES]);
    for directory in [""].into_iter().chain(within) {
        platform.make_directory(directory)?;
        let path = store.join(directory);
        let closed = fs::set_permissions(&path, fs::Permissions::from_mode(0o700));
        closed.map_err(|error| failed("change the mode of", &path, error))?;
    }
    platform.sync_directory("")
}

impl Daemon {
    fn recover(config: Config, engine: Arc<Engine>) -> Result<Self> {
        let (store, platform) = (Options::new().open_engine(engine.clone())?, engine.platform());
        let mut state = State {
            policy: store.read(|tx| tx.policy())?,
            tree: Tree::load(&store)?,
            loans: loans::read(platform)?,
            objects_made: platform.random()? as u64,
            is_taking_over: true,
            needs_review: true,
            needs_sweep: true,
            ..State::default()
        };
        let linux = Linux::new(&config.store, config.medium)?;
        crate::tokens::find_files(&linux, &mut state)?;
        perdure_engine::sweep_snapshots(platform, Vec::new)?;
        let daemon = Self {
            user: Linux::user(),
            board: Board::create(platform)?,
            epochs: board::open_epochs(platform)?,
            log: Log::start()
                .map_err(|error| failed("start a thread for", &config.socket, error))?,
            state: state.into(),
            config,
            store,
            engine,
            linux,
            running: RwLock::default(),
            surgery: Mutex::default(),
            appending: Mutex::default(),
            chores: Condvar::new(),
        };
        daemon.compact(&mut daemon.state())?;
        Ok(daemon)
    }

    fn accept_until(self: &Arc<Self>, stop: &Unforked, listeners: &[Listener]) -> io::Result<()> {
        let watched = Vec::from_iter(listeners.iter().map(|it| &it.0).chain([stop]));
        while sockets::wait(&watched, Until::Readable, Duration::MAX)?.last() == Some(&false) {
            for listener in listeners {
                match sockets::accept(&listener.0) {
                    Ok(socket) => self.admit(socket),
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    Err(error) => {
                        self.log.note(format_args!("cannot accept a connection: {error}"));
                        thread::sleep(Duration::from_millis(100));
                    }
                }
            }
        }
        Ok(())
    }

    fn stop(&self) -> Result<()> {
        let (mut state, start) = (self.state(), Instant::now());
        state.is_stopping = true;
        state.sessions.keys().for_each(|serial| self.board.demote(*serial, CLOSING));
        while start.elapsed() < STOP_GRACE
            && state.sessions.values().any(|it| it.written().next().is_some())
        {
            drop(state);
            thread::sleep(Duration::from_millis(1));
            state = self.state();
        }
        drop(state);
        std::mem::forget(self.running.write());
        let takeover = Takeover::begin(self.platform())?;
        self.checkpoint()?;
        // A session that is still in a transaction is the business of whoever opens the store next.
        if takeover.map_or(Ok(false), |it| it.try_finish(self.platform(), 100_000_000))? {
            self.platform().remove(files::BOARD)?;
        }
        log::write_now("stopped");
        Ok(())
    }
}
