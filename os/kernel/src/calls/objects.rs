//! The calls on objects.

use crate::object::{self, Chore, Object, Open, table};
use crate::task::Running;
use crate::{Result, memory};
use alloc::{sync::Arc, vec::Vec};
use perdure_abi::{Description, Id, Kind, MAX_OBJECT_BYTES, Refusal, Rights, Traits};

const MAX_CONTEXT_DEPTH: usize = 16;
const GRANT_BYTES: u64 = 512;
const MAX_LISTED: u64 = 256;

fn check_shape(wanted: &Description, has_source: bool) -> Result<Kind> {
    let kind = Kind::from_number(wanted.kind).ok_or(Refusal::Invalid)?;
    let is_sound = match (kind, wanted.traits) {
        _ if wanted.id.is_numbered() || wanted.length > MAX_OBJECT_BYTES => false,
        (Kind::Data, Traits::NONE | Traits::PERSISTENT | Traits::REPLICATED) => true,
        _ if wanted.length != 0 || has_source => false,
        (Kind::Gate, Traits::NONE) => true,
        // Gates tell callers apart by these numbers, so the kernel chooses them.
        (Kind::Context | Kind::Thread, Traits::NONE | Traits::PERSISTENT)
        | (Kind::Process, Traits::NONE) => wanted.id == Id::NONE,
        _ => false,
    };
    if is_sound { Ok(kind) } else { Err(Refusal::Invalid) }
}

impl Running<'_> {
    fn may_create_in(&self, owner: &Object) -> bool {
        self.context().governs(owner)
            || owner
                .granted_to(self.context())
                .is_some_and(|it| it.has(Rights::WRITE | Rights::MANAGE))
    }

    pub(super) fn create(&self, address: u64, source: Id) -> Result<()> {
        let wanted: Description = self.get(address)?;
        // It must not be made, and then go unreported.
        self.put(address, &wanted)?;
        let kind = check_shape(&wanted, source != Id::NONE)?;
        let find = |id| (id != Id::NONE).then(|| table::find(id)).transpose();
        let (tie, source) = (find(wanted.tie)?, find(source)?);
        let owner = find(wanted.owner)?.unwrap_or_else(|| self.context().clone());
        if owner.kind != Kind::Context
            || wanted.traits == Traits::PERSISTENT && !owner.is_persistent()
            || source.as_ref().is_some_and(|it| it.kind != Kind::Data)
        {
            return Err(Refusal::Invalid);
        }
        let may_make = self.context().governs(&owner)
            || matches!(kind, Kind::Data | Kind::Gate) && self.may_create_in(&owner);
        let may_tie = tie.as_ref().is_none_or(|tie| self.context().rights_on(tie) != Rights::NONE);
        // Whoever chooses an ID could take one that the store is about to need.
        let may_name = wanted.id == Id::NONE || self.may_create_in(&*table::find(Id::STORE)?);
        if !(may_make && may_tie && may_name) {
            return Err(Refusal::Denied);
        } else if kind == Kind::Context && owner.lineage().count() >= MAX_CONTEXT_DEPTH {
            return Err(Refusal::TooLarge);
        } else if kind == Kind::Process && !memory::is_plentiful() {
            return Err(Refusal::NoMemory);
        }
        let source = source.as_deref().map(|it| (it, &**self.context()));
        let object = object::create(&wanted, &owner, tie.as_ref(), source, self.account())?;
        self.put(address, &object.describe())
    }

    pub(super) fn delete(&self, object: Arc<Object>) -> Result<()> {
        if [Id::ROOT, Id::STORE, Id::COMMONS, Id::LINE].contains(&object.id) {
            return Err(Refusal::Denied);
        }
        drop(object.open(self.context(), Rights::MANAGE)?);
        object::settle([Chore::Delete(object)]);
        Ok(())
    }

    pub(super) fn describe(&self, object: &Object, address: u64) -> Result<()> {
        let description = object.open(self.context(), Rights::READ)?.describe();
        self.put(address, &description)
    }

    /// Only what the caller may read is listed.
    pub(super) fn list(&self, mut after: Id, address: u64, count: u64) -> Result<u64> {
        let is_readable = |object: &Object| self.context().rights_on(object).has(Rights::READ);
        loop {
            let objects = table::list(after, count.min(MAX_LISTED) as usize, is_readable);
            let open = objects.iter().filter_map(|it| it.open(self.context(), Rights::READ).ok());
            let found = Vec::from_iter(open.map(|it| it.describe()));
            match objects.last() {
                // They have all been deleted since, and an empty answer would mean the end.
                Some(last) if found.is_empty() => after = last.id,
                _ => {
                    return self
                        .put_bytes(address, bytemuck::cast_slice(&found))
                        .map(|()| found.len() as u64);
                }
            }
        }
    }

    pub(super) fn edit<'o>(&self, object: &'o Object) -> Result<Open<'o>> {
        let open = object.open(self.context(), Rights::WRITE)?;
        if object.kind == Kind::Data { Ok(open) } else { Err(Refusal::Invalid) }
    }

    /// Whoever has it mapped faults past its end, so shortening it takes more than writing.
    pub(super) fn resize(&self, object: &Object, length: u64) -> Result<()> {
        let mut open = self.edit(object)?;
        if length < open.length() && !self.context().rights_on(object).has(Rights::MANAGE) {
            return Err(Refusal::Denied);
        }
        open.resize(length, self.account())
    }

    /// Anybody may learn that a process has ended, since they may be waiting for its locks.
    pub(super) fn read(
        &self,
        object: &Object,
        offset: u64,
        address: u64,
        length: u64,
    ) -> Result<u64> {
        let mut bytes = Self::buffer(length)?;
        let needed = if object.kind == Kind::Process { Rights::NONE } else { Rights::READ };
        let count = object.open(self.context(), needed)?.read(offset, &mut bytes);
        self.put_bytes(address, &bytes[..count]).map(|()| count as u64)
    }

    /// Rights are their owner's to give. Who was granted them cannot pass them on.
    pub(super) fn grant(&self, object: &Arc<Object>, context: Id, rights: Rights) -> Result<()> {
        let context = table::find(context)?;
        if !object.owner.as_ref().is_some_and(|owner| self.context().governs(owner)) {
            return Err(Refusal::Denied);
        } else if context.kind != Kind::Context
            || !(Rights::ALL.has(rights) || rights == Rights::UNSAID)
        {
            return Err(Refusal::Invalid);
        }
        // Narrowing or withdrawing a grant must not fail for want of memory.
        let is_new = rights != Rights::UNSAID && object.granted_to(&context).is_none();
        let charge = is_new.then(|| self.account().charge_heap(GRANT_BYTES)).transpose()?;
        object.grant(&context, rights, charge)
    }
}
