//! Contexts as objects. Each is tied to one that lists them, which no name or pointer leads to.

use super::policy::{self, Policy, Table};
use crate::{Error, ErrorKind, Handle, Lifetime, ObjectId, Persistent, Ptr, Ref, Result};
use crate::{PBTreeMap, PBTreeSet, PString, ReadTx, WriteTx};
use alloc::{collections::BTreeMap, format, vec};
use perdure_engine::if_found;
use perdure_format::ledger::context_key;

/// An ID, and a number of rights. It is no pointer, so that a grant keeps nothing from `gc`.
pub(super) type StoredTable = PBTreeMap<[u8; 16], u8>;

#[derive(Persistent, Default)]
#[repr(C)]
pub(super) struct SecurityContexts {
    pub contexts: PBTreeMap<PString, Ptr<SecurityContext>>,
    pub defaults: StoredTable,
}

#[derive(Persistent, Default)]
#[repr(C)]
pub(super) struct SecurityContext {
    pub users: PBTreeSet<u32>,
    pub grants: StoredTable,
    pub masks: StoredTable,
}

fn read_table(stored: Ref<'_, StoredTable>) -> Result<Table> {
    let entries =
        stored.iter().map(|entry| entry.map(|(id, rights)| (u128::from_le_bytes(*id), *rights)));
    entries.collect::<Result<_>>().map(Table)
}

pub(super) fn no_context(name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no context called {name:?}: create it first"))
}

impl ReadTx {
    fn contexts_id(&self) -> ObjectId {
        self.session.store().root().of_contexts()
    }

    /// `None` until the store gets its first context or default.
    fn contexts(&self) -> Result<Option<Ref<'_, SecurityContexts>>> {
        if_found(self.root(self.contexts_id()))
    }

    #[doc(hidden)]
    pub fn policy(&self) -> Result<Policy> {
        let Some(root) = self.contexts()? else { return Ok(Policy::default()) };
        let mut policy =
            Policy { defaults: read_table(root.at(|it| &it.defaults))?, ..Policy::default() };
        for entry in root.at(|it| &it.contexts).iter() {
            let (name, pointer) = entry?;
            let context =
                pointer.get()?.ok_or_else(|| root.scope.damaged("it has lost a context"))?;
            let context = policy::Context {
                name: name.into(),
                users: context
                    .at(|it| &it.users)
                    .iter()
                    .map(|it| it.copied())
                    .collect::<Result<_>>()?,
                grants: read_table(context.at(|it| &it.grants))?,
                masks: read_table(context.at(|it| &it.masks))?,
            };
            policy.contexts.insert(context_key(name), context);
        }
        Ok(policy)
    }
}

impl WriteTx {
    pub(super) fn edit_contexts(&mut self) -> Result<Handle<SecurityContexts>> {
        self.edit_record(self.contexts_id())
    }

    pub(super) fn edit_context(&mut self, name: &str) -> Result<Handle<SecurityContext>> {
        let all = self.edit_contexts()?.at(|it| &it.contexts);
        let found = self.get(all)?.get(name)?.map(|pointer| pointer.get()).transpose()?;
        found.flatten().map(Ref::handle).ok_or_else(|| no_context(name))
    }

    /// Lets grants, masks and defaults follow objects that have got new IDs.
    pub(crate) fn move_rights(&mut self, moved: &BTreeMap<ObjectId, ObjectId>) -> Result<()> {
        if moved.is_empty() || self.contexts()?.is_none() {
            return Ok(());
        }
        let mut tables = vec![self.edit_contexts()?.at(|it| &it.defaults)];
        for context in self.policy()?.contexts.values() {
            let context = self.edit_context(&context.name)?;
            tables.extend([context.at(|it| &it.grants), context.at(|it| &it.masks)]);
        }
        for table in tables {
            for (old, rights) in read_table(self.get(table)?)?.iter() {
                let Some(new) = moved.get(&old) else { continue };
                table.remove(self, &old.to_bytes())?;
                table.insert(self, &new.to_bytes(), rights as u8)?;
            }
        }
        self.note_policy()
    }

    /// Call after the transaction's last change to any context.
    pub(super) fn note_policy(&mut self) -> Result<()> {
        self.policy().map(|policy| self.session.note_policy(policy.encode()))
    }

    pub(super) fn create_context(&mut self, name: &str) -> Result<()> {
        let all = self.edit_contexts()?.at(|it| &it.contexts);
        if let Some(taken) = self.policy()?.contexts.get(&context_key(name)) {
            let message = format!("the context {:?} exists already", taken.name);
            return Err(Error::new(ErrorKind::AlreadyExists, message));
        }
        let id = self.create_object(Lifetime::TiedTo(all.object()))?;
        let context = self.set_root(id, SecurityContext::default())?;
        let pointer = all.insert(self, name, Ptr::null())?;
        self.point(pointer, context)
    }
}
