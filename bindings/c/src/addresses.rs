//! From values to the addresses that C gets, and back.

use crate::border::Address;
use crate::error::invalid;
use perdure::{ErrorKind, ObjectId, Result};
use perdure_engine::{Scope, Session};
use perdure_format::header::HEAP_START;
use std::{collections::BTreeMap, ffi::c_void};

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

/// The objects that a transaction has given out addresses in.
#[derive(Default)]
#[repr(C)]
pub struct Given {
    window: Window,
    last: Option<Known>,
    /// By the address that they start at.
    known: BTreeMap<usize, Known>,
}

impl Given {
    pub fn shut_window(&mut self) {
        (self.window, self.last) = (Window::default(), None);
    }
}

pub struct Addresses<'t> {
    pub session: &'t Session,
    pub given: &'t mut Given,
    pub is_debugging: bool,
    pub direct: Option<&'t [ObjectId]>,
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

    /// Refuses an object that a direct lease does not cover.
    #[inline]
    pub fn check_reach(&self, id: ObjectId) -> Result<()> {
        if self.direct.is_some_and(|objects| objects.binary_search(&id).is_err()) {
            return Err(invalid(format!("object {id:?} was not given to perdure_begin_direct")));
        }
        Ok(())
    }

    /// Call for an object before C gets any address in it.
    #[inline]
    pub fn admit(&mut self, scope: Scope<'t>) -> Result<()> {
        let (id, is_read_only) = (scope.id(), scope.is_read_only());
        let mut known = Known { id, is_read_only };
        match self.given.last {
            Some(last) if last.id == id && (is_read_only || !last.is_read_only) => known = last,
            _ => {
                self.check_reach(id)?;
                if self.is_debugging {
                    scope.watch()?;
                }
                let entry = self.given.known.entry(scope.base().addr()).or_insert(known);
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
        (self.given.window, self.given.last) =
            (Window { base: scope.base().addr(), size }, Some(known));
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
    pub fn search(&mut self, address: usize) -> Result<Option<(Scope<'t>, u64)>> {
        let offset = address.wrapping_sub(self.given.window.base);
        match self.given.last {
            Some(Known { id, is_read_only }) if offset < self.given.window.size => {
                Ok(Some((self.session.scope(id)?.restricted(is_read_only), offset as u64)))
            }
            _ => self.search_all(address),
        }
    }

    fn search_all(&mut self, address: usize) -> Result<Option<(Scope<'t>, u64)>> {
        while let Some((&base, &known)) = self.given.known.range(..=address).next_back() {
            match self.session.scope(known.id) {
                // It was deleted, and another object may be mapped there now.
                Err(error) if error.kind() == ErrorKind::NotFound => self.given.known.remove(&base),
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
