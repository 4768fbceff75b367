//! A gate's socket, for those who can reach the store's directory: a daemon, or any process of a
//! store that has none.

use crate::wire::{self, Caller};
use perdure_engine::{Error, ErrorKind, Platform, Result};
use perdure_format::{ObjectId, files};
use perdure_linux::sockets::{self, SocketType};
use perdure_linux::{Linux, Unforked, failed};
use std::{io, path::PathBuf};

fn path(linux: &Linux, gate: ObjectId) -> PathBuf {
    linux.path().join(files::GATES).join(gate.to_string())
}

pub fn listen(linux: &Linux, gate: ObjectId) -> Result<Unforked> {
    linux.make_directory(files::GATES)?;
    sockets::listen(&path(linux, gate), SocketType::SEQPACKET, linux.random()? as u64).map_err(
        |error| match error.kind() {
            io::ErrorKind::AddrInUse => {
                Error::new(ErrorKind::AlreadyExists, "another process serves this gate")
            }
            _ => failed("listen at", &path(linux, gate), error),
        },
    )
}

/// The service's first message is `caller`, whoever gets the socket afterwards.
pub fn call(linux: &Linux, gate: ObjectId, caller: &Caller) -> Result<Unforked> {
    let connected = sockets::connect(&path(linux, gate), SocketType::SEQPACKET);
    let introduce = |socket| {
        sockets::send(&socket, &[io::IoSlice::new(&wire::encode(caller))], &[]).map(|_| socket)
    };
    connected.and_then(introduce).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => {
            Error::new(ErrorKind::Timeout, "the gate's service has too many callers waiting")
        }
        io::ErrorKind::PermissionDenied => failed("connect to", &path(linux, gate), error),
        _ => Error::new(
            ErrorKind::Disconnected,
            format!("no process serves this gate ({error}): start its service"),
        ),
    })
}
