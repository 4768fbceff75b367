//! Making and deleting objects. One ends with its owner, and with what it is tied to.

use super::{Life, Object, Open, table};
use crate::memory::Account;
use crate::{Result, task};
use alloc::collections::BTreeMap;
use alloc::sync::{Arc, Weak};
use alloc::{vec, vec::Vec};
use core::mem::take;
use perdure_abi::{Control, Description, Id, Kind, PAGE_BYTES, Refusal, Rights};
use perdure_record::Change;

#[derive(Default)]
pub(super) struct Links {
    tie: Option<Arc<Object>>,
    /// What it owns, and what is tied to it.
    dependents: BTreeMap<u64, Weak<Object>>,
    /// Of a context: the objects on which it has a grant.
    granted: BTreeMap<u64, Weak<Object>>,
    /// It has ended, and takes no more of either.
    is_closed: bool,
}

/// One ending leads to others, without limit. So they are kept in a list, and not on the stack.
pub enum Chore {
    Delete(Arc<Object>),
    /// A thread or a process has stopped.
    Finish(Arc<Object>, Control),
    /// All that ends with it has been seen to.
    Announce(Arc<Object>, Control),
}

pub fn settle(first: impl IntoIterator<Item = Chore>) {
    let mut chores = Vec::from_iter(first);
    while let Some(chore) = chores.pop() {
        match chore {
            Chore::Delete(object) => object.delete(&mut chores),
            Chore::Finish(object, control) => {
                let dependents = object.close();
                chores.push(Chore::Announce(object, control));
                chores.extend(dependents.into_iter().map(Chore::Delete));
            }
            Chore::Announce(object, control) => object.announce(control, &mut chores),
        }
    }
}

/// The caller has checked its right to the owner and the tie. A source comes with the context that
/// must be able to read it.
pub fn create(
    wanted: &Description,
    owner: &Arc<Object>,
    tie: Option<&Arc<Object>>,
    source: Option<(&Object, &Object)>,
    account: &Arc<Account>,
) -> Result<Arc<Object>> {
    let object = Object::new(wanted, Some(owner), account)?;
    let mut open = object.lock();
    if let Some((source, context)) = source {
        source.open(context, Rights::READ)?.copy_to(&mut open, account)?;
    }
    table::insert(&object)?;
    let made = object.link(tie).and_then(|()| {
        if matches!(object.kind, Kind::Process | Kind::Thread) {
            // This records it too. Its end must find the page there.
            return open.fill(0, PAGE_BYTES, account);
        }
        open.record(|| {
            open.placing(open.contents.pages.iter().map(|(at, it)| (*at, it)), open.length())
        })
    });
    if made.is_ok() && object.kind == Kind::Process {
        open.set_life(Life::Running);
        task::admit(&object);
    }
    let mut chores = vec![];
    match made {
        Ok(()) => drop(open),
        Err(_) => object.remove(open, &mut chores),
    }
    settle(chores);
    made.map(|()| object)
}

impl Object {
    pub fn tie(&self) -> Option<Arc<Self>> {
        self.links.lock().tie.clone()
    }

    pub(super) fn link(self: &Arc<Self>, tie: Option<&Arc<Self>>) -> Result<()> {
        // The root context never ends, and would be everybody's lock.
        let owner = self.owner.as_ref().filter(|owner| owner.id != Id::ROOT);
        self.links.lock().tie = tie.cloned();
        owner.into_iter().chain(tie).try_for_each(|other| {
            let mut links = other.links.lock();
            if links.is_closed {
                return Err(Refusal::NotFound);
            }
            links.dependents.insert(self.serial, Arc::downgrade(self));
            Ok(())
        })
    }

    pub(super) fn dependents(&self) -> Vec<Arc<Self>> {
        self.links.lock().dependents.values().filter_map(Weak::upgrade).collect()
    }

    /// Says whether this context can still be given one.
    pub(super) fn note_grant(&self, object: &Arc<Self>) -> bool {
        let mut links = self.links.lock();
        if !links.is_closed {
            links.granted.insert(object.serial, Arc::downgrade(object));
        }
        !links.is_closed
    }

    pub(super) fn forget_grant(&self, object: &Self) {
        self.links.lock().granted.remove(&object.serial);
    }

    fn close(&self) -> Vec<Arc<Self>> {
        self.links.lock().is_closed = true;
        self.dependents()
    }

    fn announce(self: &Arc<Self>, control: Control, chores: &mut Vec<Chore>) {
        let mut open = self.lock();
        open.strike_from_record();
        if let Some((_, page)) = open.pages(0..1).next() {
            page.local().write(4, &bytemuck::bytes_of(&control)[4..]);
            page.local().word(0).store(control.ended, core::sync::atomic::Ordering::SeqCst);
        }
        // Nobody would ever delete one that has no tie, and a persistent thread must not resume.
        if open.life() == Life::Doomed || self.tie().is_none() || self.is_persistent() {
            return self.remove(open, chores);
        }
        open.set_life(Life::Ended);
        drop(open);
        task::wake(self.serial, 0..1, u64::MAX);
    }

    fn delete(self: &Arc<Self>, chores: &mut Vec<Chore>) {
        let mut open = self.lock();
        match open.life() {
            Life::Deleted | Life::Doomed => {}
            Life::Running => {
                open.set_life(Life::Doomed);
                open.strike_from_record();
                drop(open);
                chores.extend(task::stop(self));
            }
            Life::Still | Life::Ended => self.remove(open, chores),
        }
    }

    fn remove(self: &Arc<Self>, mut open: Open<'_>, chores: &mut Vec<Chore>) {
        open.set_life(Life::Deleted);
        open.strike_from_record();
        table::remove(self.id);
        open.drop_pages(0..open.length().div_ceil(PAGE_BYTES));
        drop(open);
        task::wake(self.serial, 0..u64::MAX, u64::MAX);
        chores.extend(self.close().into_iter().map(Chore::Delete));

        let Links { tie, granted, .. } = core::mem::replace(
            &mut *self.links.lock(),
            Links { is_closed: true, ..Links::default() },
        );
        for other in self.owner.iter().chain(&tie) {
            other.links.lock().dependents.remove(&self.serial);
        }
        for object in granted.values().filter_map(Weak::upgrade) {
            let _ = object.grant(self, Rights::UNSAID, None);
        }
        let (grants, mappers) = (take(&mut *self.grants.lock()), take(&mut *self.mappers.lock()));
        grants.values().filter_map(|it| it.context.upgrade()).for_each(|it| it.forget_grant(self));
        mappers.values().filter_map(Weak::upgrade).for_each(|space| space.lose(self));
        let gate = self.gate.lock().take();
        drop(gate);
    }
}

impl Open<'_> {
    pub fn untie(&mut self) -> Result<()> {
        if self.life() == Life::Ended {
            return Err(Refusal::Ended);
        }
        let Some(tie) = self.object.tie() else { return Ok(()) };
        // Its owner's end is never escaped.
        let is_owner = self.object.owner.as_ref().is_some_and(|owner| owner.serial == tie.serial);
        let mut links = tie.links.lock();
        if links.is_closed {
            return Err(Refusal::Ended);
        } else if !is_owner {
            links.dependents.remove(&self.object.serial);
        }
        drop(links);
        self.object.links.lock().tie = None;
        self.record(|| vec![Change::Describe(self.describe())])
    }
}
