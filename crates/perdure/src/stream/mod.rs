//! Streams of bytes between processes, and waiting for a word to change.
//!
//! A stream is an object with a ring of bytes, which one writer fills and one reader empties. Like
//! a pipe's, those bytes are outside transactions, snapshots and copies. They outlast either
//! process, but not a restart of the machine. Both ends need the right to write the object.
//!
//! ```
//! use perdure::stream::{self, Reader, Writer};
//! use std::io::{Read, Write};
//! # let directory = tempfile::tempdir().unwrap();
//! let store = perdure::Store::open(directory.path())?;
//! store.write(|tx| stream::create(tx, "/events", 1 << 16))?;
//! writeln!(Writer::open(&store, "/events")?, "started")?;
//!
//! // In any process:
//! let mut text = String::new();
//! Reader::open(&store, "/events")?.read_to_string(&mut text)?;
//! assert_eq!(text, "started\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod reader;
mod ring;
mod word;
mod writer;

pub use reader::Reader;
pub use word::Word;
pub use writer::Writer;

use crate::{Error, ErrorKind, ObjectId, Persistent, Result, WriteTx};
use alloc::format;
use std::io;

const LEAST_BYTES: usize = 4096;
const MOST_BYTES: usize = 1 << 30;

/// The root of a stream, which is frozen. The ring lies in its file, past the object's size.
#[derive(Persistent, Default)]
#[repr(C)]
struct Stream {
    capacity: u64,
}

/// Makes a stream, and gives it a name that is not taken. `capacity` is how many bytes can wait in
/// it: up to 1 GiB, and rounded up to a power of two from 4 KiB on.
pub fn create(tx: &mut WriteTx, name: &str, capacity: usize) -> Result<ObjectId> {
    if capacity > MOST_BYTES {
        return Err(Error::new(
            ErrorKind::TooLarge,
            format!("a stream holds {MOST_BYTES} bytes at most"),
        ));
    }
    let capacity = capacity.max(LEAST_BYTES).next_power_of_two() as u64;
    tx.whole(|tx| {
        let id = tx.create(name, Stream { capacity })?.object();
        tx.session.edit(id)?.freeze().map(|()| id)
    })
}

#[cfg(feature = "pack")]
pub(crate) fn is_stream(scope: perdure_engine::Scope<'_>) -> Result<bool> {
    Ok(scope.root_if(crate::typed::describe::spec::<Stream>())?.is_some())
}

fn as_io(error: Error) -> io::Error {
    let kind = match error.kind() {
        ErrorKind::Disconnected => io::ErrorKind::BrokenPipe,
        ErrorKind::Timeout => io::ErrorKind::TimedOut,
        ErrorKind::PermissionDenied => io::ErrorKind::PermissionDenied,
        _ => io::ErrorKind::Other,
    };
    io::Error::new(kind, error)
}
