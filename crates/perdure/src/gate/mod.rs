//! Gates: calls into a process that has rights which its callers lack.
//!
//! A gate is an object that lists a service's entry points. Whoever may write it can serve it, and
//! whoever may read it can call. A call carries bytes and pointers through memory that only the two
//! share. Each side spins briefly for the other, and then sleeps.
//!
//! ```
//! use perdure::gate::{Gate, Service};
//! use std::time::Duration;
//! # let directory = tempfile::tempdir().unwrap();
//! let store = perdure::Store::open(directory.path())?;
//! let mut service = Service::open(&store, "/shout", &["upper"])?;
//! let server = std::thread::spawn(move || {
//!     let call = service.next(Duration::MAX)?.unwrap();
//!     let answer = call.bytes().to_ascii_uppercase();
//!     call.reply(&answer, &[])
//! });
//!
//! // In any process:
//! let mut gate = Gate::open(&store, "/shout")?;
//! assert_eq!(gate.call("upper", b"hello", &[])?.bytes(), b"HELLO");
//! # server.join().unwrap()?;
//! # Ok::<(), perdure::Error>(())
//! ```

mod calling;
mod channel;
mod serving;

pub use calling::Gate;
pub use channel::Message;
pub use serving::{Call, Caller, Service};

use crate::typed::describe::spec;
use crate::{Error, ErrorKind, Handle, ObjectId, PString, PVec, Persistent, ReadTx, Result, Store};
use alloc::{format, string::String, vec::Vec};
use core::any::Any;
use perdure_client::Remote;
use perdure_engine::Layout;
use perdure_linux::Linux;

/// The most that a call or a reply carries. Its entry's name counts, and a pointer as 24 bytes.
pub const MAX_MESSAGE_BYTES: usize = 64 << 10;

/// The root of a gate.
#[derive(Persistent, Default)]
#[repr(C)]
struct GateEntries {
    entries: PVec<PString>,
}

/// A place in an object, as a call carries it. Neither side need have any right to that object.
///
/// It is the other side's word. A service should ask [`Call::rights`] before it reads or writes on
/// a caller's behalf what that caller points to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Pointer {
    object: ObjectId,
    offset: u64,
}

impl Pointer {
    /// The object that it leads into.
    pub fn object(self) -> ObjectId {
        self.object
    }

    /// The value that it leads to. That must be the object's root, or a `T` that was allocated by
    /// itself and has not been freed.
    pub fn to<T: Persistent>(self, tx: &ReadTx) -> Result<Handle<T>> {
        let scope = tx.session.scope(self.object)?;
        if self.offset == 0 || scope.root().is_some_and(|(root, _)| root == self.offset) {
            return Ok(Handle::new(self.object, scope.root_of(spec::<T>())?, false));
        }
        let of = scope.find_type(spec::<T>())?.ok_or_else(|| {
            let message =
                format!("object {:?} holds no `{}`", self.object, core::any::type_name::<T>());
            Error::new(ErrorKind::TypeMismatch, message)
        })?;
        scope.check_allocated(
            self.offset,
            Layout { of, bytes: size_of::<T>() as u64, align: align_of::<T>() as u64 },
        )?;
        Ok(Handle::new(self.object, self.offset, false))
    }

    #[doc(hidden)]
    pub fn from_parts(object: ObjectId, offset: u64) -> Self {
        Self { object, offset }
    }

    #[doc(hidden)]
    pub fn offset(self) -> u64 {
        self.offset
    }
}

impl<T> From<Handle<T>> for Pointer {
    fn from(handle: Handle<T>) -> Self {
        Self { object: handle.object, offset: handle.offset }
    }
}

/// To its root.
impl From<ObjectId> for Pointer {
    fn from(object: ObjectId) -> Self {
        Self { object, offset: 0 }
    }
}

fn declared(tx: &ReadTx, name: &str) -> Result<(ObjectId, Vec<String>)> {
    let id = tx.lookup_or_suggest(name)?;
    if tx.session.scope(id)?.root_if(spec::<GateEntries>())?.is_none() {
        return Err(Error::new(ErrorKind::TypeMismatch, format!("{name} is not a gate")));
    }
    let entries = tx.root::<GateEntries>(id)?.at(|root| &root.entries).iter()?;
    let entries = entries.map(|entry| Ok(entry.as_str()?.into())).collect::<Result<_>>()?;
    Ok((id, entries))
}

/// Who makes a gate's sockets.
enum Broker<'s> {
    Daemon(&'s Remote),
    Directory(&'s Linux),
}

impl<'s> Broker<'s> {
    fn of(store: &'s Store) -> Result<Self> {
        let platform = store.pool.store.platform() as &dyn Any;
        let found = platform
            .downcast_ref()
            .map(Self::Daemon)
            .or(platform.downcast_ref().map(Self::Directory));
        found.ok_or_else(|| Error::new(ErrorKind::Unsupported, "this platform has no gates"))
    }
}

fn disconnected(who: &str) -> Error {
    Error::new(ErrorKind::Disconnected, format!("the gate's {who} has gone"))
}

fn check_interruption(store: &Store) -> Result<()> {
    match store.pool.store.platform().is_interrupted() {
        true => Err(Error::new(ErrorKind::Timeout, "a wait at a gate was interrupted")),
        false => Ok(()),
    }
}
