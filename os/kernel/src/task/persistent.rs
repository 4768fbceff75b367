//! Resuming persistent threads at boot.

use crate::object::{self, Chore, kernel_account, table};
use crate::{Result, sync::Lock};
use alloc::vec::Vec;
use perdure_abi::{Description, Id, Kind, Start};

static FOUND: Lock<Vec<(Id, Start)>> = Lock::new(Vec::new());

pub fn note_persistent_thread(thread: Id, start: Start) {
    FOUND.lock().push((thread, start));
}

/// One whose view or context has been deleted is deleted too.
pub fn resume_persistent_threads() {
    for (id, start) in core::mem::take(&mut *FOUND.lock()) {
        let Ok(thread) = table::find(id) else { continue };
        let resume = || -> Result<usize> {
            let (context, wanted) = (table::find(start.context)?, Description::of(Kind::Process));
            let process = object::create(&wanted, &context, Some(&thread), None, kernel_account())?;
            super::start(
                &thread,
                &Start { process: process.id, ..start },
                &*table::find(Id::ROOT)?,
                true,
            )
        };
        if resume() == Err(perdure_abi::Refusal::NotFound) {
            object::settle([Chore::Delete(thread)]);
        }
    }
}
