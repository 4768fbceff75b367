//! Unmapping, as far as every TLB.
//!
//! Whoever unmaps applies that to all replicas, and then sends one interrupt to each other processor
//! that is in an affected space, however many pages and spaces there were. Answering takes no lock,
//! so a processor can do it wherever it waits.

use super::Space;
use super::mappings::Update;
use crate::arch::{self, MAX_CPUS};
use crate::{machine, sync};
use alloc::{sync::Arc, vec::Vec};
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering::*};

/// With more pages, it is quicker to empty the whole TLB.
const SINGLE_FLUSHES: usize = 8;

#[repr(align(128))]
struct Mailbox {
    asked: AtomicU64,
    answered: AtomicU64,
    /// By this processor.
    sent: AtomicU64,
}

static MAILBOXES: [Mailbox; MAX_CPUS] = [const {
    Mailbox { asked: AtomicU64::new(0), answered: AtomicU64::new(0), sent: AtomicU64::new(0) }
}; MAX_CPUS];

pub fn shootdowns() -> u64 {
    MAILBOXES.iter().map(|mailbox| mailbox.sent.load(Relaxed)).sum()
}

pub fn answer_shootdown() {
    let mailbox = &MAILBOXES[arch::cpu()];
    let asked = mailbox.asked.load(SeqCst);
    if asked != mailbox.answered.load(Relaxed) {
        arch::flush_tlb();
        mailbox.answered.store(asked, SeqCst);
    }
}

/// Moves this processor from the space that it is in to another, or to none.
pub fn activate(current: &mut Option<Arc<Space>>, next: Option<&Arc<Space>>) {
    if current.as_ref().map(Arc::as_ptr) == next.map(Arc::as_ptr) {
        return;
    }
    let bit = 1 << arch::cpu();
    next.inspect(|space| _ = space.active.fetch_or(bit, SeqCst));
    arch::activate(next.map(|space| &space.tables[arch::node()]));
    core::mem::replace(current, next.cloned())
        .inspect(|old| _ = old.active.fetch_and(!bit, SeqCst));
}

/// Has these addresses looked up in the view again.
pub fn invalidate(spaces: &[Arc<Space>], pages: Range<u64>) {
    unmap(spaces, || Update::Invalidate(pages.clone()));
}

pub fn forget(spaces: &[Arc<Space>], object: u64, pages: Range<u64>) {
    unmap(spaces, || Update::Forget(object, pages.clone()));
}

fn unmap(spaces: &[Arc<Space>], update: impl Fn() -> Update) {
    let (mut kept, mut targets, own) = (Vec::new(), 0, 1 << arch::cpu());
    for space in spaces {
        space.unmapping.fetch_add(1, SeqCst);
        let removed = sync::replica(&space.mappings, arch::node()).update(update());
        // Another may have taken the same pages out, and not have reached every TLB yet.
        let is_alone = space.unmapping.load(SeqCst) == 1;
        if removed.is_empty() && is_alone {
            continue;
        }
        (0..machine::nodes()).for_each(|node| sync::replica(&space.mappings, node).catch_up());
        core::sync::atomic::fence(SeqCst);
        let active = space.active.load(SeqCst);
        targets |= active & !own;
        if active & own != 0 && is_alone && removed.len() <= SINGLE_FLUSHES {
            removed.keys().for_each(|at| arch::flush_page(*at));
        } else if active & own != 0 {
            arch::flush_tlb();
        }
        kept.push(removed);
    }
    shoot(targets);
    spaces.iter().for_each(|space| _ = space.unmapping.fetch_sub(1, SeqCst));
}

fn shoot(targets: u64) {
    let ask = |cpu: usize| {
        let ticket = MAILBOXES[cpu].asked.fetch_add(1, SeqCst) + 1;
        MAILBOXES[arch::cpu()].sent.fetch_add(1, Relaxed);
        arch::interrupt(cpu);
        (cpu, ticket)
    };
    let asked: Vec<_> =
        (0..machine::cpus()).filter(|cpu| targets >> cpu & 1 != 0).map(ask).collect();
    for (cpu, ticket) in asked {
        while MAILBOXES[cpu].answered.load(SeqCst) < ticket {
            sync::relax();
        }
    }
}
