//! A daemon in a process of its own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use perdure::security::Rights;
use perdure::{Medium, Options, Store};
use perdure_daemon::{Config, Limits};

use crate::harness::Contestant;
use crate::{peer::Peer, scratch};

/// The contexts, which have these rights on all that has a name.
pub const WRITING: &str = "writing";
pub const READING: &str = "reading";

pub struct Daemon {
    pub socket: PathBuf,
    _process: Peer,
}

impl Daemon {
    pub fn start(dir: &Path, medium: Medium) -> Result<Self> {
        let medium = scratch::medium(medium)?;
        let _process = super::start(&[&"daemon", &dir, &format!("{medium:?}")])?;
        let daemon = Self { socket: dir.join("socket"), _process };
        let store = Store::open(&daemon.socket)?;
        for (context, rights) in [(WRITING, Rights::ReadWrite), (READING, Rights::Read)] {
            store.contexts().create(context)?;
            store.contexts().grant(context, "/", rights)?;
        }
        Ok(daemon)
    }

    /// Keeps the daemon running for as long as its client.
    pub fn outlive(self, client: Contestant) -> Contestant {
        let mut both = (client, self);
        Box::new(move || {
            let (client, _daemon) = &mut both;
            client()
        })
    }
}

pub fn connect(socket: impl AsRef<Path>, context: &str) -> Result<Store> {
    Ok(Options::new().context(context).open(socket)?)
}

pub fn serve(dir: &Path, medium: &str) -> Result<()> {
    let media = [Medium::Memory, Medium::Pmem, Medium::Disk];
    let medium = media.into_iter().find(|it| format!("{it:?}") == medium).context("bad medium")?;
    let socket = dir.join("socket");
    let config = Config {
        store: dir.join("store"),
        socket: socket.clone(),
        medium: Some(medium),
        patience: Duration::from_secs(5),
        limits: Limits { connections: 64, objects: 1024, snapshots: 1, snapshot_bytes: 1 << 20 },
    };
    std::thread::spawn(move || {
        while !socket.exists() {
            std::thread::sleep(Duration::from_millis(1));
        }
        super::attend(|| {})
    });
    Ok(perdure_daemon::serve(config)?)
}
