//! Address spaces. There is one for each pair of a view and a context that a thread is in.

mod fault;
mod mappings;
mod shootdown;
mod user;

pub use shootdown::{activate, answer_shootdown, forget, invalidate, shootdowns};

use crate::arch::Tables;
use crate::memory::{Account, Charge, Frame};
use crate::object::{self, Object, Others};
use crate::{Result, machine, sync};
use alloc::sync::{Arc, Weak};
use alloc::vec::Vec;
use core::sync::atomic::AtomicU64;
use mappings::Mappings;
use perdure_replica::Replicated;

pub struct Space {
    serial: u64,
    pub view: Arc<Object>,
    pub context: Arc<Object>,
    mappings: Replicated<Mappings>,
    /// For each node, those of its replica.
    tables: Vec<Arc<Tables>>,
    /// A bit for each processor that is in it.
    active: AtomicU64,
    /// How many unmappings have begun, and not yet reached every TLB.
    unmapping: AtomicU64,
    /// Those that list it among their mappers.
    objects: Others<Object>,
    _charge: Charge,
}

impl Space {
    pub fn of(
        view: &Arc<Object>,
        context: &Arc<Object>,
        account: &Arc<Account>,
    ) -> Result<Arc<Self>> {
        if let Some(space) = view.spaces.lock().get(&context.serial).and_then(Weak::upgrade) {
            return Ok(space);
        }
        let root = |node| Frame::new(node, account).map(|root| Arc::new(Tables::new(root)));
        let tables = (0..machine::nodes()).map(root).collect::<Result<Vec<_>>>()?;
        let new = Arc::new(Self {
            serial: object::new_serial(),
            view: view.clone(),
            context: context.clone(),
            _charge: account
                .charge_heap(1024 * (machine::nodes() * (machine::cpus() + 4)) as u64)?,
            mappings: Replicated::new(sync::replication(16), |node| {
                Mappings::new(node, &tables[node])
            }),
            tables,
            active: AtomicU64::new(0),
            unmapping: AtomicU64::new(0),
            objects: Others::default(),
        });
        let mut spaces = view.spaces.lock();
        let known = spaces.entry(context.serial).or_default();
        let space = known.upgrade().unwrap_or_else(|| new.clone());
        *known = Arc::downgrade(&space);
        drop(spaces);
        Ok(space)
    }

    /// Call with the object locked.
    fn note_mapping(self: &Arc<Self>, object: &Arc<Object>) {
        if self.objects.lock().insert(object.serial, Arc::downgrade(object)).is_none() {
            object.mappers.lock().insert(self.serial, Arc::downgrade(self));
        }
    }

    /// For an object that has been deleted.
    pub fn lose(&self, object: &Object) {
        self.objects.lock().remove(&object.serial);
    }

    pub fn logged(&self) -> u64 {
        self.mappings.logged()
    }

    /// A hash of what a node's page tables say, and how many of their pages lie on another node.
    pub fn digest(&self, node: usize) -> (u64, u64) {
        sync::replica(&self.mappings, node).read(Mappings::digest)
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        for object in self.objects.get_mut().values().filter_map(Weak::upgrade) {
            object.mappers.lock().remove(&self.serial);
        }
        let mut spaces = self.view.spaces.lock();
        if spaces.get(&self.context.serial).is_some_and(|it| it.strong_count() == 0) {
            spaces.remove(&self.context.serial);
        }
    }
}
