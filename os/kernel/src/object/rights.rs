//! Who may do what.
//!
//! A context has every right on what it owns, and on what the contexts that it owns do. On any other
//! object it has what was granted to it there, or failing that, on the object's owner.

use super::{Life, Object, Open};
use crate::Result;
use crate::memory::Charge;
use alloc::{sync::Arc, sync::Weak, vec::Vec};
use perdure_abi::{Kind, Refusal, Rights};
use perdure_record::Change;

pub(super) struct Grant {
    rights: Rights,
    pub context: Weak<Object>,
    _charge: Option<Charge>,
}

impl Object {
    /// The object, its owner, and so on up to the root context.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        core::iter::successors(Some(self), |it| it.owner.as_deref())
    }

    /// Whether the other is this context, or lies under it.
    pub fn governs(&self, other: &Self) -> bool {
        other.lineage().any(|it| it.serial == self.serial)
    }

    pub fn granted_to(&self, context: &Self) -> Option<Rights> {
        self.grants.lock().get(&context.serial).map(|grant| grant.rights)
    }

    /// What this context may do with an object.
    pub fn rights_on(&self, object: &Self) -> Rights {
        let owner = object.owner.as_deref().unwrap_or(object);
        if self.governs(owner) {
            return Rights::ALL;
        }
        object.granted_to(self).or_else(|| owner.granted_to(self)).unwrap_or(Rights::NONE)
    }

    /// Locks it for a context. A revocation waits for the lock, so the rights last as long.
    pub fn open(&self, context: &Self, needed: Rights) -> Result<Open<'_>> {
        let open = self.lock();
        match open.life() {
            Life::Deleted => Err(Refusal::NotFound),
            _ if !context.rights_on(self).has(needed) => Err(Refusal::Denied),
            _ => Ok(open),
        }
    }

    /// Once this returns, no processor can use a right that the context has lost.
    pub fn grant(
        self: &Arc<Self>,
        context: &Arc<Self>,
        rights: Rights,
        charge: Option<Charge>,
    ) -> Result<()> {
        let open = self.lock();
        if open.life() == Life::Deleted {
            return Err(Refusal::NotFound);
        }
        let is_new = self.granted_to(context).is_none();
        if rights != Rights::UNSAID && !context.note_grant(self) {
            return Err(Refusal::NotFound);
        }
        if context.is_persistent() {
            let recorded = open.record(|| Vec::from([Change::Grant(self.id, context.id, rights)]));
            recorded.inspect_err(|_| _ = is_new.then(|| context.forget_grant(self)))?;
        }
        let before = [context.rights_on(self), self.granted_to(context).unwrap_or(Rights::NONE)];
        self.note_rights(context, rights, charge);
        if rights != Rights::UNSAID && before.iter().all(|it| rights.has(*it)) {
            return Ok(());
        }
        open.unmap_all(Some(context));
        drop(open);
        if self.kind == Kind::Context {
            self.dependents().iter().for_each(|it| it.lock().unmap_all(Some(context)));
        }
        Ok(())
    }

    pub(super) fn note_rights(&self, context: &Arc<Self>, rights: Rights, _charge: Option<Charge>) {
        if rights == Rights::UNSAID {
            self.grants.lock().remove(&context.serial);
            context.forget_grant(self);
        } else {
            let new = Grant { rights, context: Arc::downgrade(context), _charge };
            self.grants.lock().entry(context.serial).or_insert(new).rights = rights;
        }
    }
}
