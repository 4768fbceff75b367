//! A daemon, and clients of it. Given root, each context's clients run as a user of their own.
//! Without it they are the store's owner, whom a context binds just the same.

use super::{Site, Worker, eventually, is_root};
use perdure::Medium;
use std::cell::RefCell;
use std::os::unix::{fs::PermissionsExt, net::UnixStream};
use std::{fs, ops::Deref};

/// Long enough that no honest client is overdue on a loaded machine.
const PATIENT_MS: u64 = 200_000;

pub struct Served {
    daemon: RefCell<Option<Worker>>,
    site: Site,
    pub patience_ms: u64,
    pub connections: usize,
}

impl Deref for Served {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Served {
    /// With no daemon yet.
    pub fn prepare(medium: Medium) -> Self {
        let site = Site::new(medium);
        fs::set_permissions(site.directory(), fs::Permissions::from_mode(0o1777)).unwrap();
        Self { daemon: RefCell::default(), site, patience_ms: PATIENT_MS, connections: 2048 }
    }

    /// The owner runs `commands` through the daemon, and `grant` makes the context that it names.
    #[track_caller]
    pub fn with(self, commands: &[&str]) -> Self {
        self.start_daemon();
        let mut owner = self.owner();
        for command in commands {
            if let ["grant", context, ..] = command.split(' ').collect::<Vec<_>>()[..]
                && owner.attempt(&format!("create {context}")).is_ok()
            {
                owner.ask(&format!("allow {context} {}", Self::user(context)));
            }
            owner.ask(command);
        }
        self
    }

    #[track_caller]
    pub fn new(medium: Medium, commands: &[&str]) -> Self {
        Self::prepare(medium).with(commands)
    }

    /// Its daemon takes objects from whoever holds others up for a moment.
    #[track_caller]
    pub fn impatient(medium: Medium, commands: &[&str]) -> Self {
        let mut served = Self::prepare(medium);
        served.patience_ms = 200;
        served.with(commands)
    }

    pub fn user(context: &str) -> u32 {
        60_000 + context.bytes().map(u32::from).sum::<u32>()
    }

    pub fn start_daemon(&self) {
        let log = self.scratch().join("log");
        let mut daemon = self.start(&["sh", "-c", "exec \"$@\" 2>>\"$0\"", log.to_str().unwrap()]);
        daemon.send(&format!("serve {} {}", self.patience_ms, self.connections));
        // By way of a descriptor, since the path may be too long for an address.
        let directory = fs::File::open(self.directory()).unwrap();
        let socket =
            format!("/proc/self/fd/{}/socket", std::os::fd::AsRawFd::as_raw_fd(&directory));
        eventually("the daemon listens", || UnixStream::connect(&socket).is_ok());
        self.daemon.replace(Some(daemon));
    }

    pub fn daemon<T>(&self, act: impl FnOnce(&mut Worker) -> T) -> T {
        act(self.daemon.borrow_mut().as_mut().unwrap())
    }

    #[track_caller]
    pub fn kill_daemon(&self) {
        self.daemon(Worker::kill);
    }

    #[track_caller]
    pub fn stop_daemon(&self) {
        self.daemon(|daemon| daemon.terminate());
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.scratch().join("log")).unwrap()
    }

    #[track_caller]
    pub fn owner(&self) -> Worker {
        let mut owner = self.start(&[]);
        owner.ask("use-socket");
        owner.ask("timeout-ms 200000");
        owner.opened()
    }

    /// It has yet to open the store.
    pub fn visitor(&self, context: &str) -> Worker {
        let mut client = self.start(&[]);
        client.ask("use-socket");
        client.ask("timeout-ms 200000");
        client.ask(&match is_root() {
            true => format!("become-user {}", Self::user(context)),
            false => format!("context {context}"),
        });
        client
    }

    #[track_caller]
    pub fn client(&self, context: &str) -> Worker {
        self.visitor(context).opened()
    }

    /// One that does without the library.
    #[track_caller]
    pub fn raw(&self, context: &str) -> Worker {
        let mut client = self.visitor(context);
        client.ask(&format!("raw attach {context}"));
        client
    }

    /// An object's ID, and the offset of its root.
    pub fn place_of(&self, name: &str) -> (String, String) {
        let mut owner = self.owner();
        (owner.ask(&format!("id {name}")), owner.ask(&format!("offset {name}")))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("the daemon's log:\n{}", self.log());
        }
    }
}
