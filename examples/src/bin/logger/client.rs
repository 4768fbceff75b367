//! What a client can do.

use crate::{FOLLOW, GATE, LOG, READ};
use perdure::gate::Gate;
use perdure::stream::{self, Writer};
use perdure::{Error, Result, Store};
use std::io::{self, Write};

const STREAM_BYTES: usize = 64 << 10;

pub fn log(store: &Store, text: &str) -> Result<()> {
    Gate::open(store, GATE)?.call(LOG, text.as_bytes(), &[]).map(drop)
}

/// Logs the lines of standard input, and waits for the service only while the stream is full.
pub fn stream_input(store: &Store, name: &str) -> Result<()> {
    let mut gate = Gate::open(store, GATE)?;
    // A new stream each time, since the service may still be emptying the last one.
    let stream = store.write(|tx| {
        if tx.exists(name)? {
            tx.remove(name)?;
        }
        stream::create(tx, name, STREAM_BYTES)
    })?;
    let mut writer = Writer::open_object(store, stream)?;
    gate.call(FOLLOW, &[], &[stream.into()])?;
    io::copy(&mut io::stdin(), &mut writer).map(drop).map_err(Error::other)
}

pub fn print_entries(store: &Store) -> Result<()> {
    let (mut gate, mut seen) = (Gate::open(store, GATE)?, 0u64);
    loop {
        let lines = gate.call(READ, &seen.to_le_bytes(), &[])?.bytes();
        if lines.is_empty() {
            return Ok(());
        }
        io::stdout().write_all(lines).map_err(Error::other)?;
        seen += lines.iter().filter(|byte| **byte == b'\n').count() as u64;
    }
}
