//! Plain stores, flushes and fences, with no transaction around them.

use crate::border::{Address, Id, Items, given};
use crate::error::{Status, guard_or, invalid};
use crate::store::Store;
use crate::transaction::WRITE;
use crate::tx::{Source, Tx, act};
use perdure::{ObjectId, Result};
use perdure_engine::Session;

fn session(tx: &mut Tx) -> Result<&mut Session> {
    tx.refuse_if_visiting()?;
    match &mut tx.source {
        Source::Own(own) if tx.direct.is_some() => Ok(own.session()),
        _ => Err(invalid("flushes and fences are for what perdure_begin_direct gives")),
    }
}

#[unsafe(no_mangle)]
extern "C" fn perdure_begin_direct(
    store: Option<&Store>,
    objects: Items<Id>,
    count: usize,
) -> Option<Box<Tx>> {
    guard_or(None, || {
        let store = given(store, "store")?;
        let objects = objects.get(count, "objects")?;
        let mut objects: Vec<ObjectId> = objects.iter().map(|id| (*id).into()).collect();
        objects.sort_unstable();
        let mut tx = Box::new(Tx::begin(store, WRITE)?);
        (tx.is_debugging, tx.direct) = (false, Some(objects.clone()));
        while let Err(error) = session(&mut tx)?.lease_directly(&objects) {
            if !tx.restart_after_conflict() {
                return Err(error);
            }
        }
        Ok(Some(tx))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_flush(tx: Option<&mut Tx>, address: Address, size: usize) -> Status {
    act(tx, |tx| {
        session(tx)?;
        let place = tx.place(address, size as u64, 1, "address")?;
        tx.change(place, |editor| editor.flush(place.offset, size as u64))
    })
}

#[unsafe(no_mangle)]
extern "C" fn perdure_fence(tx: Option<&mut Tx>) -> Status {
    act(tx, |tx| match &tx.spoiled {
        Some(error) => Err(error.clone()),
        None => session(tx)?.fence(),
    })
}
