//! Making and deleting objects, and removing those whose time is up.

use super::Session;
use crate::error::if_found;
use crate::lock::{Stripe, token};
use crate::platform::Open;
use crate::store::list_ids;
use crate::view::Access;
use crate::{Error, ErrorKind, Result};
use alloc::{format, vec};
use perdure_format::header::{self, Identity, Tie};
use perdure_format::{ObjectId, files};

/// How long an object lasts, unless it is deleted first.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub enum Lifetime {
    /// For good.
    #[default]
    Persistent,
    /// Until the machine restarts. Every process can use it, and changing it costs no sync.
    Volatile,
    /// Volatile, and gone as soon as the process that made it ends, however it ends.
    Process,
    /// As long as this other object.
    TiedTo(ObjectId),
}

impl Session {
    /// Makes an empty object, which others see once the transaction commits.
    pub fn create(&mut self, lifetime: Lifetime) -> Result<ObjectId> {
        self.check_writing()?;
        self.release_if_crowded();
        let store = self.store.clone();
        let platform = &*store.platform;
        let tie = match lifetime {
            Lifetime::Persistent => Tie::None,
            Lifetime::Volatile => Tie::Boot(platform.boot_id()?),
            Lifetime::Process => Tie::Process(store.process_token()?),
            // Deleting the owner takes its dependents along. What else can end it, they inherit.
            Lifetime::TiedTo(owner) => match self.edit(owner)?.scope().tie() {
                Tie::None | Tie::Object(_) => Tie::Object(owner),
                inherited => inherited,
            },
        };
        let owner = if let Lifetime::TiedTo(owner) = lifetime { Some(owner) } else { None };
        self.create_with_tie(tie, owner)
    }

    /// Makes an empty object that ends as `tie` says, and when `owner` is deleted.
    pub fn create_with_tie(&mut self, tie: Tie, owner: Option<ObjectId>) -> Result<ObjectId> {
        self.check_writing()?;
        let store = self.store.clone();
        let platform = &*store.platform;
        let count = self.as_member(|_, control| Ok(control.count_object()))?;
        let id = ObjectId::with_class(
            Stripe::spread(platform.random()?, count),
            matches!(tie, Tie::Boot(_) | Tie::Process(_)),
            owner.is_some(),
        );
        if self.draft_token.is_none() {
            self.draft_token =
                Some(self.with_tokens(|tokens| token::take_unique(platform, tokens))?);
        }
        self.drafts.insert(id);
        self.savepoints.note_creation(id);
        *self.edits.get_mut() += 1;
        let made = self.start_draft(Identity { id, seed: self.random(), tie });
        made.map_err(|error| self.doom(error))?;
        if let Some(owner) = owner {
            self.edit(owner)?.add_dependent(id).map_err(|error| self.doom(error))?;
        }
        Ok(id)
    }

    fn start_draft(&self, identity: Identity) -> Result<()> {
        let file = self.store.platform.open(&self.path_of(identity.id), Open::Create)?;
        file.reserve(header::SIZE_STEP)?;
        file.write_at(0, &identity.empty_header(header::UNBORN))
    }

    /// Deletes an object and all that are tied to it.
    pub fn delete(&mut self, id: ObjectId) -> Result<()> {
        if id == self.store.root() {
            return Err(Error::new(ErrorKind::InvalidInput, "the top directory cannot be deleted"));
        }
        self.edit(id)?;
        self.refuse_if_claimed(id)?;
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            let dependents = if_found(self.delete_one(id)).map_err(|error| self.doom(error))?;
            pending.extend(dependents.into_iter().flatten());
        }
        Ok(())
    }

    fn delete_one(&mut self, id: ObjectId) -> Result<vec::Vec<ObjectId>> {
        let is_draft = self.drafts.contains(&id);
        let mut editor = self.edit(id)?;
        // Damage must not keep an object from being deleted. Its dependents are then left to gc.
        let dependents = match editor.scope().dependents() {
            Err(error) if error.kind() == ErrorKind::Damaged => vec![],
            dependents => dependents?,
        };
        if is_draft {
            self.drop_draft(id);
        } else {
            editor.set_any(header::STATE, header::DELETED)?;
            editor.scope().object.access.set(Access::Deleted);
            self.view.forget_translations();
        }
        self.savepoints.note_deletion(id, is_draft);
        Ok(dependents)
    }

    pub(super) fn drop_draft(&mut self, id: ObjectId) {
        self.view.untouch(&self.store, |object| object.id == id);
        self.remove_file(id, &self.path_of(id));
        self.drafts.remove(&id);
    }

    pub(super) fn has_ended(&self, tie: Tie) -> Result<bool> {
        match tie {
            Tie::None | Tie::Object(_) => Ok(false),
            Tie::Boot(boot) => Ok(self.store.platform.boot_id()? != boot),
            Tie::Process(owner) => self.is_released(owner),
        }
    }

    fn is_released(&self, owner: u64) -> Result<bool> {
        Ok(!token::is_unique(owner) || !self.with_tokens(|tokens| tokens.is_taken(owner))?)
    }

    /// Removes the files of drafts whose maker died, and of volatile objects that have ended.
    pub(super) fn sweep(&self) -> Result<()> {
        let platform = &*self.store.platform;
        // Tools that copy a store may leave out its empty directories.
        files::DIRECTORIES.into_iter().try_for_each(|name| platform.make_directory(name))?;
        self.release_dead_pins()?;
        self.as_member(|_, control| crate::snapshot::sweep(platform, control))?;
        for name in platform.list(files::DRAFTS)? {
            if let Some(owner) = files::draft_owner(&name)
                && self.is_released(owner)?
            {
                if_found(platform.remove(&format!("{}/{name}", files::DRAFTS)))?;
            }
        }
        for path in list_ids(platform, files::VOLATILE)?.into_iter().map(files::object) {
            let Some(file) = if_found(platform.open(&path, Open::Read))? else { continue };
            let mut start = [0; header::IDENTITY_BYTES];
            file.read_at(0, &mut start)?;
            if Identity::decode(&start).map_or(Ok(true), |identity| self.has_ended(identity.tie))? {
                if_found(platform.remove(&path))?;
            }
        }
        Ok(())
    }
}
