//! `perdure_tx`: a transaction of any kind, and the addresses that it has given out.

mod bodies;

pub use bodies::{act, ask, fetch, visit_all};

use crate::addresses::{Addresses, Given};
use crate::border::Address;
use crate::error::invalid;
use crate::store::Store;
use perdure::dynamic::{self, Transaction};
use perdure::{Error, ErrorKind, ObjectId, ReadTx, Result, Snapshot, WriteTx, kv::Kv};
use perdure_engine::Editor;
use std::{borrow::Cow, ffi::c_void, ptr::NonNull};

pub enum Source {
    Own(Transaction),
    Snapshot(Snapshot),
    /// These two are lent to a callback, for less long than the borrow that they came from.
    Reader(NonNull<ReadTx>),
    Writer(NonNull<WriteTx>),
}

#[repr(C)]
pub struct Tx {
    /// First, since the header reads its start.
    given: Given,
    pub source: Source,
    /// Whether the library ends it, and not the caller.
    pub is_lent: bool,
    /// Whether a walk is waiting for its callback, so that nothing may change.
    pub is_visiting: bool,
    /// The objects, in order, if this came from `perdure_begin_direct`.
    pub direct: Option<Vec<ObjectId>>,
    pub last_kv: Option<Kv>,
    stamp: Option<u64>,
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
            given: Given::default(),
            is_visiting: false,
            direct: None,
            last_kv: None,
            stamp: None,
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
        let Self { given, source, is_debugging, direct, .. } = self;
        let reader: &ReadTx = match source {
            Source::Own(own) => own.reader(),
            Source::Snapshot(snapshot) => snapshot,
            // SAFETY: it is lent for the life of `self`.
            Source::Reader(lent) => unsafe { lent.as_ref() },
            // SAFETY: as above.
            Source::Writer(lent) => unsafe { lent.as_ref() },
        };
        let session = dynamic::session(reader);
        (
            reader,
            Addresses { session, given, is_debugging: *is_debugging, direct: direct.as_deref() },
        )
    }

    #[inline]
    pub fn reader(&mut self) -> &ReadTx {
        self.parts().0
    }

    #[inline]
    pub fn addresses(&mut self) -> Addresses<'_> {
        self.parts().1
    }

    /// Call before reaching objects by name, which a direct lease would keep locked to its end.
    #[inline]
    pub fn refuse_if_direct(&self) -> Result<()> {
        let refusal = "this needs a transaction, and not what perdure_begin_direct gives";
        if self.direct.is_some() { Err(invalid(refusal)) } else { Ok(()) }
    }

    /// Call before any change, which could move what a walk is in the middle of.
    #[inline]
    pub fn refuse_if_visiting(&self) -> Result<()> {
        if self.is_visiting { Err(invalid("a visitor may only read")) } else { Ok(()) }
    }

    #[inline]
    pub fn writer(&mut self) -> Result<&mut WriteTx> {
        self.refuse_if_direct()?;
        self.any_writer()
    }

    #[inline]
    fn any_writer(&mut self) -> Result<&mut WriteTx> {
        self.refuse_if_visiting()?;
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
        dynamic::whole(self.any_writer()?, |tx| {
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
    pub fn apart<'b>(&mut self, bytes: &'b [u8]) -> Result<Cow<'b, [u8]>> {
        if !self.addresses().session.may_show(bytes) {
            return Ok(bytes.into());
        }
        let mut copy = Vec::new();
        copy.try_reserve_exact(bytes.len()).map_err(|_| {
            let message = format!("no memory to copy {} bytes out of their object", bytes.len());
            Error::new(ErrorKind::TooLarge, message)
        })?;
        copy.extend_from_slice(bytes);
        Ok(copy.into())
    }

    /// A random number that stands for the documents as they are.
    pub fn stamp(&mut self) -> u64 {
        let stamp = self.stamp.unwrap_or_else(|| self.addresses().session.random() | 1);
        *self.stamp.insert(stamp)
    }

    /// Call before documents change, or mappings go.
    pub fn forget_window(&mut self) {
        self.given.shut_window();
        self.stamp = None;
    }

    pub fn forget_addresses(&mut self) {
        (self.given, self.stamp, self.last_kv) = (Given::default(), None, None);
    }
}
