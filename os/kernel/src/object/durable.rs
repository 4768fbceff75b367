//! The record on the NVDIMM, and the objects that it brings back at boot.

use super::page::Owned;
use super::{Chore, Object, kernel_account, settle, table};
use crate::memory::{Frame, Nvdimm};
use crate::sync::Lock;
use crate::{Result, arch, task};
use alloc::{collections::BTreeMap, sync::Arc, vec::Vec};
use perdure_abi::{Id, Refusal, Rights};
use perdure_record::{Change, Record, Stored};
use spin::Once;

static RECORD: Once<Lock<Record<Nvdimm>>> = Once::new();

pub(super) fn commit(changes: &[Change]) -> Result<()> {
    let record = RECORD.get().expect("the record has been opened");
    record.lock().commit(changes).map_err(|_| Refusal::NoSpace)
}

pub(super) fn load() {
    let record = Record::open(Nvdimm).unwrap_or_else(|error| arch::stop(format_args!("{error}")));
    let record = RECORD.call_once(|| Lock::new(record)).lock();
    let mut waiting: Vec<_> = record.state().objects().values().collect();
    let (mut loaded, mut frames) = (Vec::new(), BTreeMap::new());
    // Each round brings back those whose owner the last one did.
    loop {
        let count = waiting.len();
        waiting.retain(|stored| {
            let Ok(owner) = table::find(stored.description.owner) else { return true };
            loaded.push((*stored, restore(stored, &owner, &mut frames)));
            false
        });
        if waiting.len() == count {
            break;
        }
    }
    drop(frames);
    let mut stale = Vec::from_iter(waiting.iter().map(|it| Change::Delete(it.description.id)));
    let mut chores = Vec::new();
    for (stored, object) in loaded {
        let tie = Some(stored.description.tie).filter(|id| *id != Id::NONE).map(table::find);
        let is_orphan = matches!(tie, Some(Err(_)));
        object.link(tie.and_then(Result::ok).as_ref()).expect("nothing has ended yet");
        for (id, rights) in &stored.grants {
            match table::find(*id) {
                Ok(context) if context.note_grant(&object) => {
                    object.note_rights(&context, *rights, None)
                }
                _ => stale.push(Change::Grant(object.id, *id, Rights::UNSAID)),
            }
        }
        stored.start.inspect(|start| task::note_persistent_thread(object.id, *start));
        chores.extend(is_orphan.then_some(Chore::Delete(object)));
    }
    drop(record);
    commit(&stale).expect("a deletion always fits");
    settle(chores);
}

fn restore(stored: &Stored, owner: &Arc<Object>, frames: &mut BTreeMap<u64, Owned>) -> Arc<Object> {
    let short = || -> ! { arch::stop(format_args!("{}", Refusal::NoMemory)) };
    let object =
        Object::new(&stored.description, Some(owner), kernel_account()).unwrap_or_else(|_| short());
    let mut open = object.lock();
    for extent in stored.extents.values() {
        for step in 0..extent.count {
            kernel_account().admit_heap(0).unwrap_or_else(|_| short());
            let claim =
                || Owned::of(Frame::claim(extent.frame + step).expect("the record is sound"));
            let page = frames.entry(extent.frame + step).or_insert_with(claim);
            open.contents.pages.insert(extent.page + step, page.clone());
        }
    }
    drop(open);
    table::insert(&object).expect("the record is sound");
    object
}
