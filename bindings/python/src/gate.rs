//! The two sides of a gate, and the pointers that pass between them.

use crate::document::Document;
use crate::exclusive::Exclusive;
use crate::failure::{Outcome, gone, raise};
use crate::source::{Shared, Source};
use crate::{load, waiting};
use perdure::doc::raw::{self, Anchor, Container, Slot};
use perdure::dynamic::session;
use perdure::gate::{self, Pointer};
use perdure::security::Rights;
use perdure::{Error, ErrorKind, ObjectId, native};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyBytes;
use std::time::{Duration, Instant};
use std::{any::Any, sync::Arc};

/// How often a service that waits looks whether another thread has closed it.
const WATCH: Duration = Duration::from_millis(250);

/// Each one's object, as `id:` and its digits, and its offset.
type Pointers = Vec<(String, u64)>;

fn parse_id(name: &str) -> Option<ObjectId> {
    name.strip_prefix("id:").and_then(ObjectId::from_hex)
}

/// An ID is taken as it is, since a pointer needs no right to its object.
fn object_of(py: Python<'_>, source: &Shared, name: &str) -> Outcome<ObjectId> {
    parse_id(name).map_or_else(|| source.read(py, None, |it| Ok(it.tx.lookup(name)?)), Ok)
}

fn given(py: Python<'_>, source: &Shared, pointers: &Pointers) -> Outcome<Vec<Pointer>> {
    let pointer = |(name, offset): &(String, u64)| {
        Ok(Pointer::from_parts(object_of(py, source, name)?, *offset))
    };
    pointers.iter().map(pointer).collect()
}

fn taken(pointers: &[Pointer]) -> Pointers {
    pointers.iter().map(|it| (format!("id:{}", it.object()), it.offset())).collect()
}

/// The list or map at an offset, which is another process's word.
#[pyfunction]
pub fn follow<'py>(
    py: Python<'py>,
    source: &Source,
    object: &str,
    offset: u64,
) -> Outcome<Bound<'py, PyAny>> {
    let id = object_of(py, &source.0, object)?;
    source.0.read(py, Some(id), |reading| {
        let scope = session(reading.tx).scope(id).map_err(gone)?;
        if !raw::is_document(scope)? {
            let message = format!("{object} is no document, so only its root can be pointed to");
            return Err(raise("TypeMismatch", &message).into());
        }
        let nothing = |_| raise("Stale", &format!("{object} has no list or map at {offset}"));
        let container =
            Container::read(scope, offset).and_then(|it| Anchor::of(&it).container(scope));
        let slot = Slot { scope, at: 0, word: container.map_err(nothing)?.word() };
        load::value(py, &Document::of(&source.0, id), slot)
    })
}

#[pyclass(frozen, module = "perdure._native")]
pub struct Gate {
    source: Arc<Shared>,
    gate: Exclusive<gate::Gate>,
    #[pyo3(get)]
    entries: Vec<String>,
}

#[pymethods]
impl Gate {
    #[new]
    fn new(py: Python<'_>, source: &Source, name: &str) -> Outcome<Self> {
        let gate = source.0.apart(py, "open a gate", |store| gate::Gate::open(store, name))?;
        let entries = gate.entries().to_vec();
        Ok(Self { source: source.0.clone(), gate: Exclusive::new("gate", gate), entries })
    }

    fn call<'py>(
        &self,
        py: Python<'py>,
        entry: &str,
        bytes: &[u8],
        pointers: Pointers,
    ) -> Outcome<(Bound<'py, PyBytes>, Pointers)> {
        let pointers = given(py, &self.source, &pointers)?;
        self.gate.with(py, |gate| {
            let reply = py.detach(|| gate.call(entry, bytes, &pointers))?;
            Ok((PyBytes::new(py, reply.bytes()), taken(reply.pointers())))
        })
    }

    fn close(&self, py: Python<'_>) {
        self.gate.close(py);
    }
}

#[pyclass(frozen, module = "perdure._native")]
pub struct Service {
    source: Arc<Shared>,
    id: ObjectId,
    service: Exclusive<gate::Service>,
}

/// What `perdure._gates` has made of a handler's result.
#[derive(FromPyObject)]
enum Answer {
    Reply(PyBackedBytes, Pointers),
    /// The kind of error, and its message.
    Failure(PyBackedStr, String),
}

fn kind_named(name: &str) -> ErrorKind {
    use ErrorKind::{
        AlreadyExists, InvalidInput, NotFound, PermissionDenied, Timeout, TypeMismatch,
    };
    let kinds = [AlreadyExists, InvalidInput, NotFound, PermissionDenied, Timeout, TypeMismatch];
    kinds.into_iter().find(|kind| format!("{kind:?}") == name).unwrap_or(ErrorKind::Other)
}

impl Service {
    fn answer(&self, call: gate::Call<'_>, respond: &Bound<'_, PyAny>) -> Outcome<()> {
        let (py, caller) = (respond.py(), call.caller());
        let caller = (caller.user, caller.process_id, caller.context.as_deref());
        let request =
            (call.entry(), PyBytes::new(py, call.bytes()), taken(call.pointers()), caller);
        // The caller has been told of a reply that is too large, or else has gone.
        let _ = match respond.call1(request)?.extract()? {
            Answer::Reply(bytes, pointers) => {
                call.reply(&bytes, &given(py, &self.source, &pointers)?)
            }
            Answer::Failure(kind, message) => call.fail(&Error::new(kind_named(&kind), message)),
        };
        Ok(())
    }
}

#[pymethods]
impl Service {
    #[new]
    fn new(py: Python<'_>, source: &Source, name: &str, entries: Vec<String>) -> Outcome<Self> {
        let entries = Vec::from_iter(entries.iter().map(String::as_str));
        let service =
            source.0.apart(py, "serve a gate", |it| gate::Service::open(it, name, &entries))?;
        let id = object_of(py, &source.0, name)?;
        Ok(Self { source: source.0.clone(), id, service: Exclusive::new("service", service) })
    }

    /// Says whether a call came in time, and before the service was closed.
    fn handle(&self, py: Python<'_>, timeout: f64, respond: &Bound<'_, PyAny>) -> Outcome<bool> {
        let (start, timeout) = (Instant::now(), waiting::seconds(timeout));
        self.service.with(py, |service| {
            loop {
                let (service, left) = (&mut *service, timeout.saturating_sub(start.elapsed()));
                match py.detach(move || gate::Service::next(service, left.min(WATCH)))? {
                    Some(call) => return self.answer(call, respond).map(|()| true),
                    None if left <= WATCH || self.service.is_closed() => return Ok(false),
                    None => {}
                }
            }
        })
    }

    /// As `Call::rights`, for a call that Python may keep for longer than it can be borrowed.
    fn rights(
        &self,
        py: Python<'_>,
        user: u32,
        context: Option<String>,
        name: &str,
    ) -> Outcome<String> {
        waiting::enter(py);
        let (object, store) = (object_of(py, &self.source, name)?, self.source.store()?);
        let rights = py.detach(|| {
            let platform = native::engine(&store).platform() as &dyn Any;
            platform
                .downcast_ref::<perdure_client::Remote>()
                .map_or(Ok(Rights::ReadWrite), |daemon| {
                    daemon.rights_of(self.id, user, context, object).map(Rights::from_number)
                })
        });
        Ok(rights?.to_string())
    }

    /// The ID of the object that bears a name.
    fn lookup(&self, py: Python<'_>, name: &str) -> Outcome<String> {
        Ok(format!("id:{}", object_of(py, &self.source, name)?))
    }

    #[getter]
    fn closed(&self) -> bool {
        self.service.is_closed()
    }

    fn close(&self, py: Python<'_>) {
        self.service.close(py);
    }
}
