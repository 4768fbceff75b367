//! Beginning and ending transactions.

use crate::border::{Context, given};
use crate::error::{OK, Status, catch, from_callback, guard, guard_or, invalid, report};
use crate::store::Store;
use crate::tx::{Source, Tx, act};
use perdure::dynamic::Transaction;
use perdure::{Error, Result};
use perdure_engine::Mode;
use std::ffi::c_int;

const READ: c_int = 1;
pub const WRITE: c_int = 2;
const DEFERRED: c_int = 3;
const SNAPSHOT: c_int = 4;

impl Tx {
    pub fn begin(store: &Store, kind: c_int) -> Result<Self> {
        let source = match kind {
            SNAPSHOT => Source::Snapshot(store.inner.snapshot()?),
            READ | WRITE | DEFERRED => {
                let mut own = Transaction::new(&store.inner)?;
                own.begin(if kind == READ { Mode::Read } else { Mode::Write })?;
                if kind == DEFERRED {
                    own.defer()?;
                }
                if kind != READ {
                    own.session().anchor(store.address_bytes);
                }
                Source::Own(own)
            }
            _ => return Err(invalid(format!("there is no transaction of kind {kind}"))),
        };
        Ok(Self::new(source, Some(store)))
    }

    /// In the debug mode, undoes the writes that were not declared, and spoils the transaction.
    fn check_writes(&mut self) {
        if let (Source::Own(own), true) = (&mut self.source, self.is_debugging)
            && let Some((object, offset)) = own.session().undo_undeclared()
        {
            let error = crate::debug::undeclared(own.session(), object, offset);
            eprintln!("perdure: {error}");
            self.spoiled = Some(error);
        }
    }

    /// From here on C writes no more. Gives the error that keeps the transaction from committing.
    fn settle(&mut self) -> Option<Error> {
        self.check_writes();
        self.forget_addresses();
        if let Source::Own(own) = &mut self.source {
            own.session().unanchor();
        }
        self.spoiled.take()
    }

    fn commit(&mut self) -> Result<()> {
        if let (Source::Own(own), Some(_), None) = (&mut self.source, &self.direct, &self.spoiled) {
            own.session().fence()?;
        }
        match (self.settle(), &mut self.source) {
            (Some(error), _) => Err(error),
            (None, Source::Own(own)) => own.session().commit(),
            (None, _) => Ok(()),
        }
    }

    /// Runs `body` and commits, again for as long as that loses a conflict.
    pub fn retry<T>(mut self, mut body: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        self.is_lent = true;
        loop {
            let outcome = body(&mut self).and_then(|value| self.commit().map(|()| value));
            if outcome.is_ok() || !self.restart_after_conflict() {
                return outcome;
            }
        }
    }

    /// Says whether there was one.
    pub fn restart_after_conflict(&mut self) -> bool {
        self.settle();
        let Source::Own(own) = &mut self.source else { return false };
        let has_lost = own.session().has_lost_conflict();
        if has_lost {
            own.session().restart(None);
            own.session().anchor(self.address_bytes);
        }
        has_lost
    }
}

impl Drop for Tx {
    fn drop(&mut self) {
        self.settle();
    }
}

/// Takes a transaction from the caller, unless it is only lent.
fn take(tx: Option<&mut Tx>) -> Result<Box<Tx>> {
    let tx = given(tx, "tx")?;
    if tx.is_lent || tx.is_visiting {
        let error = invalid("a callback does not end its transaction: it returns a status");
        return Err(tx.spoiled.insert(error).clone());
    }
    // SAFETY: one that is not lent came from `perdure_begin`, and the caller gives it up.
    Ok(unsafe { Box::from_raw(tx) })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_begin(store: Option<&Store>, kind: c_int) -> Option<Box<Tx>> {
    guard_or(None, || Ok(Some(Box::new(Tx::begin(given(store, "store")?, kind)?))))
}

#[unsafe(no_mangle)]
extern "C" fn perdure_commit(tx: *mut Tx) -> Status {
    // SAFETY: it is null or live. A reference as the argument would have to outlive the call.
    guard(|| take(unsafe { tx.as_mut() })?.commit())
}

#[unsafe(no_mangle)]
extern "C" fn perdure_abort(tx: *mut Tx) {
    // SAFETY: as in `perdure_commit`. The thread's last error stays, since it says why.
    let _ = catch(|| take(unsafe { tx.as_mut() }).map(drop));
}

#[unsafe(no_mangle)]
extern "C" fn perdure_run(
    store: Option<&Store>,
    kind: c_int,
    body: Option<extern "C" fn(&mut Tx, Context) -> Status>,
    context: Context,
) -> Status {
    let mut given_status = OK;
    let outcome = catch(|| {
        let body = given(body, "body")?;
        Tx::begin(given(store, "store")?, kind)?.retry(|tx| {
            given_status = body(tx, context);
            from_callback(given_status)
        })
    });
    let status = outcome.map_or_else(|error| report(&error), |()| OK);
    if given_status == OK { status } else { given_status }
}

#[unsafe(no_mangle)]
extern "C" fn perdure_release(tx: Option<&mut Tx>) -> Status {
    act(tx, |tx| {
        tx.refuse_if_visiting()?;
        tx.check_writes();
        tx.forget_addresses();
        match &mut tx.source {
            Source::Own(own) => own.session().forget_addresses(),
            Source::Snapshot(snapshot) => snapshot.release(),
            _ => return Err(invalid("a resolver or a migration cannot release its transaction")),
        }
        Ok(())
    })
}
