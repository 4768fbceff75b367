//! A page of an object, which copies of it share until one writes.

use crate::memory::{Account, Frame};
use crate::{Result, arch, machine};
use alloc::{boxed::Box, sync::Arc};
use core::ops::Deref;
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use perdure_abi::Traits;

pub struct Page {
    first: Frame,
    /// Of a replicated page, those of the other nodes.
    others: Box<[Frame]>,
    owners: AtomicU32,
}

/// An object's hold on a page. Page tables hold it without owning it.
pub(super) struct Owned(Arc<Page>);

impl Page {
    pub fn frame(&self, node: usize) -> &Frame {
        self.others.get(node.wrapping_sub(1)).unwrap_or(&self.first)
    }

    pub fn local(&self) -> &Frame {
        self.frame(arch::node())
    }

    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        [&self.first].into_iter().chain(&self.others)
    }

    pub fn is_shared(&self) -> bool {
        self.owners.load(SeqCst) > 1
    }

    /// Zeros that never change.
    pub fn zeros() -> Arc<Self> {
        static ZEROS: spin::Once<Owned> = spin::Once::new();
        let make = || Owned::new(Traits::REPLICATED, super::kernel_account());
        ZEROS.call_once(|| make().expect("there is memory at boot")).0.clone()
    }
}

impl Owned {
    /// A replicated one gets a frame on every node, or on none.
    pub fn new(traits: Traits, account: &Arc<Account>) -> Result<Self> {
        if traits.has(Traits::PERSISTENT) {
            Frame::new_persistent().map(Self::of)
        } else if traits.has(Traits::REPLICATED) {
            let others = (1..machine::nodes()).map(|node| Frame::new(node, account));
            let (first, others) = (Frame::new(0, account)?, others.collect::<Result<_>>()?);
            Ok(Self(Arc::new(Page { first, others, owners: AtomicU32::new(1) })))
        } else {
            Frame::new(arch::node(), account).map(Self::of)
        }
    }

    pub fn of(first: Frame) -> Self {
        Self(Arc::new(Page { first, others: Box::default(), owners: AtomicU32::new(1) }))
    }
}

impl Deref for Owned {
    type Target = Arc<Page>;

    fn deref(&self) -> &Arc<Page> {
        &self.0
    }
}

impl Clone for Owned {
    fn clone(&self) -> Self {
        self.owners.fetch_add(1, SeqCst);
        Self(self.0.clone())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.owners.fetch_sub(1, SeqCst);
    }
}
