//! The service. One thread answers at the gate, and each stream has another.

use crate::journal::{self, MOST_ENTRY_BYTES};
use crate::{FOLLOW, GATE, LOG, READ};
use perdure::gate::{Call, Caller, Service};
use perdure::security::Rights;
use perdure::stream::Reader;
use perdure::{Error, ErrorKind, ObjectId, Result, Store};
use std::io::{BufRead, BufReader, Read};
use std::thread::{self, JoinHandle};
use std::time::Duration;

const STREAMS_PER_AUTHOR: usize = 8;

/// The threads that read streams, each with its author.
type Followers = Vec<(String, JoinHandle<()>)>;

pub fn serve(store: &Store) -> Result<()> {
    journal::prepare(store)?;
    let mut service = Service::open(store, GATE, &[LOG, FOLLOW, READ])?;
    let mut followers = Followers::new();
    println!("ready");
    while let Some(call) = service.next(Duration::MAX)? {
        let outcome = match call.entry() {
            LOG => log(store, &call),
            FOLLOW => follow(store, &call, &mut followers),
            _ => read(store, &call),
        };
        // A caller that has gone needs no answer.
        let _ = match outcome {
            Ok(reply) => call.reply(reply.as_bytes(), &[]),
            Err(error) => call.fail(&error),
        };
    }
    Ok(())
}

fn log(store: &Store, call: &Call<'_>) -> Result<String> {
    if call.bytes().len() > MOST_ENTRY_BYTES {
        let message = format!("an entry has {MOST_ENTRY_BYTES} bytes at most");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    journal::append(store, call.caller(), &[call.bytes().into()]).map(|()| String::new())
}

fn read(store: &Store, call: &Call<'_>) -> Result<String> {
    let invalid = |_| Error::new(ErrorKind::InvalidInput, "pass a count of eight bytes");
    let first = u64::from_le_bytes(call.bytes().try_into().map_err(invalid)?);
    journal::page(store, call.caller(), first as usize)
}

fn follow(store: &Store, call: &Call<'_>, followers: &mut Followers) -> Result<String> {
    let [pointer] = call.pointers() else {
        return Err(Error::new(ErrorKind::InvalidInput, "pass one pointer, to a stream"));
    };
    // The service can read every client's stream, and must not lend that right to a caller.
    let stream = pointer.object();
    if call.rights(stream)? != Rights::ReadWrite {
        return Err(Error::new(ErrorKind::PermissionDenied, "that stream is not yours"));
    }
    let author = journal::author(call.caller());
    followers.retain(|(_, thread)| !thread.is_finished());
    if followers.iter().filter(|(other, _)| *other == author).count() >= STREAMS_PER_AUTHOR {
        let message = format!("{author} has {STREAMS_PER_AUTHOR} streams open: close one");
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    // Even opening waits for the stream's lock, which the client could keep.
    let (store, caller) = (store.clone(), call.caller().clone());
    let thread = thread::Builder::new().spawn(move || {
        let noted = copy_lines(&store, &caller, stream).or_else(|error| {
            journal::append(&store, &caller, &[format!("the stream broke: {error}").into()])
        });
        noted.unwrap_or_else(|error| eprintln!("logger: {error}"));
    });
    followers.push((author, thread.map_err(Error::other)?));
    Ok(String::new())
}

/// Commits the lines that are waiting together. One that is too long becomes several entries.
fn copy_lines(store: &Store, caller: &Caller, stream: ObjectId) -> Result<()> {
    let mut reader = Reader::open_object(store, stream)?;
    reader.set_timeout(Duration::MAX);
    let (mut input, mut lines) = (BufReader::with_capacity(64 << 10, reader), Vec::new());
    loop {
        let mut line = Vec::new();
        let read = (&mut input).take(MOST_ENTRY_BYTES as u64).read_until(b'\n', &mut line);
        if read.map_err(Error::other)? == 0 {
            return Ok(());
        }
        line.pop_if(|byte| *byte == b'\n');
        lines.push(line);
        if !input.buffer().contains(&b'\n') {
            journal::append(store, caller, &std::mem::take(&mut lines))?;
        }
    }
}
