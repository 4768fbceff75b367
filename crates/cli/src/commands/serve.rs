//! `perdure serve`

use crate::failure::{Failure, Outcome};
use crate::location::{Location, seconds};
use perdure_daemon::{Config, Limits};
use std::{path::PathBuf, time::Duration};

#[derive(clap::Args)]
pub struct Serve {
    /// Where to listen; clients pass it as --store
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// How long a reader may keep a writer waiting before it is evicted
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "5")]
    patience: Duration,
    /// For each user but the owner: connections, of which each thread in a transaction has one
    #[arg(long, value_name = "N", default_value = "2048")]
    max_connections: usize,
    /// For each such user: open objects, counted in each connection
    #[arg(long, value_name = "N", default_value = "1000000")]
    max_objects: usize,
    /// For each such user: snapshots
    #[arg(long, value_name = "N", default_value = "16")]
    max_snapshots: usize,
    /// For each of those snapshots: the bytes that writers keep for it
    #[arg(long, value_name = "N", default_value = "4294967296")]
    max_snapshot_bytes: u64,
}

impl Serve {
    pub fn run(self, location: &Location) -> Outcome {
        if location.context.is_some() {
            return Err(Failure::new(
                "the daemon is held to no context: give --context to its clients",
            ));
        }
        let limits = Limits {
            connections: self.max_connections,
            objects: self.max_objects,
            snapshots: self.max_snapshots,
            snapshot_bytes: self.max_snapshot_bytes,
        };
        let (store, Self { socket, patience, .. }) = (location.path()?, self);
        Ok(perdure_daemon::serve(Config {
            store,
            socket,
            medium: location.medium,
            patience,
            limits,
        })?)
    }
}
