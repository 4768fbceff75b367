//! Serving a fault: from the view to the object, and from there into the page tables.

use super::Space;
use super::mappings::{Update, Window};
use crate::memory::{Account, Frame};
use crate::object::{Life, Page, table};
use crate::sync::{self, Lock};
use crate::{arch, machine};
use alloc::{sync::Arc, vec, vec::Vec};
use core::ops::Range;
use perdure_abi::view::{self, ENTRY_BYTES, Entry, SLOT_BYTES};
use perdure_abi::{PAGE_BYTES, Reason, Refusal, Rights, Traits};

/// A fault maps those of so many neighbours that exist.
const AROUND_PAGES: u64 = 16;

/// About what one page takes of the heap, in one replica.
const MAPPED_BYTES: u64 = 160;

fn refusal_of(needed: Rights) -> Reason {
    match needed {
        Rights::WRITE => Reason::MayNotWrite,
        Rights::EXECUTE => Reason::MayNotExecute,
        _ => Reason::MayNotRead,
    }
}

fn shortage(refusal: Refusal) -> Reason {
    if refusal == Refusal::NoSpace { Reason::NoSpace } else { Reason::NoMemory }
}

/// A fault that is being served.
struct Fault<'a> {
    at: u64,
    needed: Rights,
    epoch: u64,
    missing_tables: usize,
    /// What is mapped there, with too few rights.
    old: Option<Window>,
    account: &'a Arc<Account>,
}

impl Space {
    /// Afterwards the access is worth another try. It can fault again.
    pub fn serve(
        self: &Arc<Self>,
        address: u64,
        needed: Rights,
        account: &Arc<Account>,
    ) -> Result<(), Reason> {
        if address >= view::END {
            return Err(Reason::Unmapped);
        }
        let at = address / PAGE_BYTES;
        // The read brings this node's replica up to date, which is often all that it takes.
        let fault = sync::replica(&self.mappings, arch::node()).read(|mappings| {
            let old = mappings.get(at);
            old.is_none_or(|it| !it.rights.has(needed)).then(|| Fault {
                at,
                needed,
                epoch: mappings.epoch,
                missing_tables: mappings.missing_tables(at),
                old: old.map(|it| it.window),
                account,
            })
        });
        let Some(fault) = fault else { return Ok(()) };
        let (entry, around) = self.find_entry(at)?;
        if !entry.rights.has(needed | Rights::READ) {
            return Err(refusal_of(needed));
        }
        match self.map_object(&fault, &entry, around) {
            Err(Reason::Deleted) if entry.lingers == 1 && needed == Rights::READ => {
                self.map(&fault, (0, 0), vec![(at, Page::zeros(), Rights::READ)])
            }
            Err(Reason::Deleted) => Err(Reason::NoObject),
            served => served,
        }
    }

    /// Also gives the pages nearby for which that entry is the first too.
    fn find_entry(&self, at: u64) -> Result<(Entry, Range<u64>), Reason> {
        let view = self.view.open(&self.context, Rights::READ).map_err(|_| Reason::Unmapped)?;
        let first = at / AROUND_PAGES * AROUND_PAGES;
        let mut around = first..(first + AROUND_PAGES).min(view::END / PAGE_BYTES);
        let mut number = at * PAGE_BYTES / SLOT_BYTES;
        for _ in 0..view::MAX_CHAIN {
            let (mut entry, offset) = (Entry::default(), number.saturating_mul(ENTRY_BYTES));
            let (rights, rest) = bytemuck::bytes_of_mut(&mut entry).split_at_mut(8);
            view.read(offset, rights);
            core::sync::atomic::fence(core::sync::atomic::Ordering::Acquire);
            view.read(offset.saturating_add(8), rest);
            let start = entry.address / PAGE_BYTES;
            let end = entry.address.saturating_add(entry.length).div_ceil(PAGE_BYTES);
            if entry.covers(at * PAGE_BYTES) {
                let is_aligned =
                    (entry.address | entry.length | entry.offset).is_multiple_of(PAGE_BYTES);
                let around = around.start.max(start)..around.end.min(end);
                return if is_aligned && start <= at {
                    Ok((entry, around))
                } else {
                    Err(Reason::Unmapped)
                };
            } else if entry.rights != Rights::NONE && start > at {
                around.end = around.end.min(start);
            } else if entry.rights != Rights::NONE {
                around.start = around.start.max(end.min(at));
            }
            match entry.next {
                0 => break,
                next => number = next,
            }
        }
        Err(Reason::Unmapped)
    }

    fn map_object(
        self: &Arc<Self>,
        fault: &Fault<'_>,
        entry: &Entry,
        around: Range<u64>,
    ) -> Result<(), Reason> {
        let object = table::find(entry.object).map_err(|_| Reason::Deleted)?;
        let mut open = object.lock();
        if open.life() == Life::Deleted {
            return Err(Reason::Deleted);
        }
        let mut rights = Rights(entry.rights.0 & self.context.rights_on(&object).0);
        let read_only = |rights: Rights| Rights(rights.0 & !Rights::WRITE.0);
        if object.traits.has(Traits::REPLICATED) {
            rights = read_only(rights);
        }
        if !rights.has(fault.needed | Rights::READ) {
            return Err(refusal_of(fault.needed));
        }
        let shift = (entry.address / PAGE_BYTES) as i64 - (entry.offset / PAGE_BYTES) as i64;
        let index_of = |at: u64| at.wrapping_add_signed(-shift);
        let index = index_of(fault.at);
        if index >= open.length().div_ceil(PAGE_BYTES) {
            return Err(Reason::NoObject);
        }
        self.note_mapping(&object);
        if !rights.has(Rights::WRITE) && open.pages(index..index + 1).next().is_none() {
            return self.map(
                fault,
                (object.serial, shift),
                vec![(fault.at, open.lend_zeros(), rights)],
            );
        }
        open.provide(index..index + 1, fault.needed == Rights::WRITE, 0, fault.account)
            .map_err(shortage)?;
        let pages =
            open.pages(index_of(around.start)..index_of(around.end)).map(|(index, page)| {
                let rights = if page.is_shared() { read_only(rights) } else { rights };
                (index.wrapping_add_signed(shift), page.clone(), rights)
            });
        self.map(fault, (object.serial, shift), pages.collect())
    }

    fn map(
        self: &Arc<Self>,
        fault: &Fault<'_>,
        window: Window,
        pages: Vec<(u64, Arc<Page>, Rights)>,
    ) -> Result<(), Reason> {
        if fault.old.is_some_and(|old| old != window) {
            // The entry was changed, and not invalidated.
            super::invalidate(core::slice::from_ref(self), fault.at..fault.at + 1);
            return Ok(());
        }
        let charge =
            fault.account.charge_heap(MAPPED_BYTES * (pages.len() * machine::nodes()) as u64);
        let charge = Arc::new(charge.map_err(shortage)?);
        let frames = |node| (0..fault.missing_tables).map(move |_| Frame::new(node, fault.account));
        let spare =
            (0..machine::nodes()).map(|node| frames(node).collect::<Result<_, _>>().map(Lock::new));
        let spare = spare.collect::<Result<_, _>>().map_err(shortage)?;
        let update = Update::Map { epoch: fault.epoch, window, pages, spare, charge };
        sync::replica(&self.mappings, arch::node()).update(update);
        Ok(())
    }
}
