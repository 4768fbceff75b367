//! `perdure_tx`: a transaction, and the addresses that it has given out.

use crate::border::{Address, given};
use crate::error::{Status, catch, guard, guard_or, invalid};
use crate::store::Store;
use perdure::dynamic::{self, Transaction};
use perdure::{Error, ErrorKind, ObjectId, ReadTx, Result, Snapshot, WriteTx};
use perdure_engine::{Editor, Scope, Session};
use perdure_format::header::HEAP_START;
use std::{borrow::Cow, collections::BTreeMap, ffi::c_void, ptr::NonNull};

/// `perdure_window_`, which the header's inline code reads: the object that was used last.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Window {
    base: usize,
    /// How much can be read without asking, which in a snapshot is nothing.
    size: usize,
}

/// An object that C has an address in.
#[derive(Clone, Copy)]
struct Known {
    id: ObjectId,
    /// Whether every way that led there was read-only. An address has no rights of its own.
    is_read_only: bool,
}

pub enum Source {
    Own(Transaction),
    Snapshot(Snapshot),
    /// These two are lent to a callback, for less long than the borrow that they came from.
    Reader(NonNull<ReadTx>),
    Writer(NonNull<WriteTx>),
}

#[repr(C)]
pub struct Tx {
    window: Window,
    last: Option<Known>,
    /// By the address that they start at.
    known: BTreeMap<usize, Known>,
    pub source: Source,
    /// Whether the library ends it, and not the caller.
    pub is_lent: bool,
    pub is_debugging: bool,
    pub address_bytes: u64,
    /// A failure that the caller may have taken for an answer, and that the commit reports.
    pub spoiled: Option<Error>,
}

/// Where an address lies.
#[derive(Clone, Copy)]
pub struct Place {
    pub object: ObjectId,
    pub offset: u64,
    pub is_read_only: bool,
}

impl Tx {
    pub fn new(source: Source, store: Option<&Store>) -> Self {
        Self {
            window: Window::default(),
            last: None,
            known: BTreeMap::new(),
            is_lent: matches!(source, Source::Reader(_) | Source::Writer(_)),
            source,
            is_debugging: store.is_some_and(|store| store.is_debugging),
            address_bytes: store.map_or(u64::MAX, |store| store.address_bytes),
            spoiled: None,
        }
    }

    pub fn lend_reader(tx: &ReadTx, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        Self::new(Source::Reader(tx.into()), None).lend(body)
    }

    /// The transaction must be anchored.
    pub fn lend_writer(tx: &mut WriteTx, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        Self::new(Source::Writer(tx.into()), None).lend(body)
    }

    fn lend(mut self, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        body(&mut self).and(self.spoiled.take().map_or(Ok(()), Err))
    }

    /// The transaction as a reader, and the way to give out the addresses of what it reads.
    #[inline]
    pub fn parts(&mut self) -> (&ReadTx, Addresses<'_>) {
        let Self { window, last, known, source, is_debugging, .. } = self;
        let reader: &ReadTx = match source {
            Source::Own(own) => own.reader(),
            Source::Snapshot(snapshot) => snapshot,
            // SAFETY: it is lent for the life of `self`.
            Source::Reader(lent) => unsafe { lent.as_ref() },
            // SAFETY: as above.
            Source::Writer(lent) => unsafe { lent.as_ref() },
        };
        let session = dynamic::session(reader);
        (reader, Addresses { session, window, last, known, is_debugging: *is_debugging })
    }

    #[inline]
    pub fn reader(&mut self) -> &ReadTx {
        self.parts().0
    }

    #[inline]
    pub fn addresses(&mut self) -> Addresses<'_> {
        self.parts().1
    }

    #[inline]
    pub fn writer(&mut self) -> Result<&mut WriteTx> {
        match &mut self.source {
            Source::Own(own) => Ok(own.writer()),
            // SAFETY: it is lent for the life of `self`, and exclusively.
            Source::Writer(lent) => Ok(unsafe { lent.as_mut() }),
            _ => Err(invalid("this transaction only reads")),
        }
    }

    /// Runs a change on the object at a place, and dooms the transaction if it fails half way.
    #[inline]
    pub fn change<T>(
        &mut self,
        place: Place,
        change: impl FnOnce(&mut Editor<'_>) -> Result<T>,
    ) -> Result<T> {
        if place.is_read_only {
            let message = format!("object {:?} was reached by a read-only pointer", place.object);
            return Err(Error::new(ErrorKind::PermissionDenied, message));
        }
        dynamic::whole(self.writer()?, |tx| {
            change(&mut dynamic::session_mut(tx).edit(place.object)?)
        })
    }

    /// Where the `bytes` at the argument `name` lie, which must be aligned to `align`.
    #[inline]
    pub fn place(&mut self, address: Address, bytes: u64, align: u64, name: &str) -> Result<Place> {
        let (scope, offset) = self.addresses().find(address, bytes, align, name)?;
        Ok(Place { object: scope.id(), offset, is_read_only: scope.is_read_only() })
    }

    /// The address of `bytes` at another offset in the same object.
    #[inline]
    pub fn beside(&mut self, place: Place, offset: u64, bytes: u64) -> Result<*mut c_void> {
        let mut addresses = self.addresses();
        let scope = addresses.session.scope(place.object)?.restricted(place.is_read_only);
        addresses.give(scope, offset, bytes, 1)
    }

    /// A copy of bytes that lie in an object, where a change could overwrite them.
    #[inline]
    pub fn apart<'b>(&mut self, bytes: &'b [u8]) -> Cow<'b, [u8]> {
        let found = self.addresses().search(bytes.as_ptr().addr());
        if matches!(found, Ok(None)) { bytes.into() } else { bytes.to_vec().into() }
    }

    /// Call when mappings may have gone.
    pub fn forget_window(&mut self) {
        (self.window, self.last) = (Window::default(), None);
    }

    pub fn forget_addresses(&mut self) {
        self.forget_window();
        self.known.clear();
    }
}

pub struct Addresses<'t> {
    pub session: &'t Session,
    window: &'t mut Window,
    last: &'t mut Option<Known>,
    known: &'t mut BTreeMap<usize, Known>,
    is_debugging: bool,
}

impl<'t> Addresses<'t> {
    /// The address of a value, which C may then pass back.
    #[inline]
    pub fn give(
        &mut self,
        scope: Scope<'t>,
        offset: u64,
        bytes: u64,
        align: u64,
    ) -> Result<*mut c_void> {
        if offset < HEAP_START || offset & (align - 1) != 0 {
            let what = format_args!("offset {offset} holds no such value, or a pointer is stale");
            return Err(scope.damaged(what));
        }
        scope.bytes(offset, bytes)?;
        self.admit(scope)?;
        Ok(scope.base().wrapping_add(offset as usize).cast())
    }

    /// Call for an object before C gets any address in it.
    #[inline]
    pub fn admit(&mut self, scope: Scope<'t>) -> Result<()> {
        let (id, is_read_only) = (scope.id(), scope.is_read_only());
        let mut known = Known { id, is_read_only };
        match *self.last {
            Some(last) if last.id == id && (is_read_only || !last.is_read_only) => known = last,
            _ => {
                if self.is_debugging {
                    scope.watch()?;
                }
                let entry = self.known.entry(scope.base().addr()).or_insert(known);
                known.is_read_only &= entry.id != id || entry.is_read_only;
                *entry = known;
            }
        }
        self.open_window(scope, known);
        Ok(())
    }

    #[inline]
    fn open_window(&mut self, scope: Scope<'t>, known: Known) {
        let size = if self.session.is_snapshot() { 0 } else { scope.size() as usize };
        (*self.window, *self.last) = (Window { base: scope.base().addr(), size }, Some(known));
    }

    /// The object and offset of the `bytes` at the argument `name`.
    #[inline]
    pub fn find(
        &mut self,
        address: Address,
        bytes: u64,
        align: u64,
        name: &str,
    ) -> Result<(Scope<'t>, u64)> {
        let why = match self.search(address.addr())? {
            _ if address.is_null() => "is NULL",
            None => "is not an address that this transaction gave, or lies in a deleted object",
            Some((scope, offset)) if offset < HEAP_START || bytes > scope.size() - offset => {
                "reaches outside its object's heap"
            }
            Some((_, offset)) if offset & (align - 1) != 0 => "is not aligned for its type",
            Some(found) => return Ok(found),
        };
        Err(invalid(format!("`{name}` {why}")))
    }

    #[inline]
    fn search(&mut self, address: usize) -> Result<Option<(Scope<'t>, u64)>> {
        let offset = address.wrapping_sub(self.window.base);
        match *self.last {
            Some(Known { id, is_read_only }) if offset < self.window.size => {
                Ok(Some((self.session.scope(id)?.restricted(is_read_only), offset as u64)))
            }
            _ => self.search_all(address),
        }
    }

    fn search_all(&mut self, address: usize) -> Result<Option<(Scope<'t>, u64)>> {
        while let Some((&base, &known)) = self.known.range(..=address).next_back() {
            match self.session.scope(known.id) {
                // It was deleted, and another object may be mapped there now.
                Err(error) if error.kind() == ErrorKind::NotFound => self.known.remove(&base),
                found => {
                    let (scope, offset) = (found?, (address - base) as u64);
                    if offset >= scope.size() {
                        break;
                    }
                    self.open_window(scope, known);
                    return Ok(Some((scope.restricted(known.is_read_only), offset)));
                }
            };
        }
        Ok(None)
    }
}

/// After a panic, or any failure if `is_sticky`, the transaction cannot commit.
#[inline]
fn run<T>(
    tx: Option<&mut Tx>,
    is_sticky: bool,
    body: impl FnOnce(&mut Tx) -> Result<T>,
) -> Result<T> {
    let tx = given(tx, "tx")?;
    catch(|| body(tx)).inspect_err(|error| {
        if is_sticky || error.kind() == ErrorKind::Other {
            tx.spoiled.get_or_insert_with(|| error.clone());
        }
    })
}

/// The body of a function on a transaction that returns a status.
#[inline]
pub fn act(tx: Option<&mut Tx>, body: impl FnOnce(&mut Tx) -> Result<()>) -> Status {
    guard(|| run(tx, false, body))
}

/// The body of one that returns an address, or null if it fails.
#[inline]
pub fn fetch(
    tx: Option<&mut Tx>,
    body: impl FnOnce(&mut Tx) -> Result<*mut c_void>,
) -> *mut c_void {
    guard_or(std::ptr::null_mut(), || run(tx, false, body))
}

/// The body of one whose result for a failure, `nothing`, is also an ordinary answer.
#[inline]
pub fn ask<T>(tx: Option<&mut Tx>, nothing: T, body: impl FnOnce(&mut Tx) -> Result<T>) -> T {
    guard_or(nothing, || run(tx, true, body))
}
