//! Making and deleting objects.

use super::Session;
use crate::error::if_found;
use crate::lock::{Stripe, token};
use crate::platform::{File, Open};
use crate::view::Access;
use crate::{Error, ErrorKind, Result, Scope, Store};
use alloc::{boxed::Box, vec, vec::Vec};
use perdure_format::ObjectId;
use perdure_format::header::{self, Identity, Tie};

/// How long an object lasts, unless it is deleted first.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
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
        let id = self.draw_id(matches!(tie, Tie::Boot(_) | Tie::Process(_)), owner.is_some())?;
        self.create_as(id, tie)?;
        if let Some(owner) = owner {
            self.edit(owner)?.add_dependent(id).map_err(|error| self.doom(error))?;
        }
        Ok(id)
    }

    /// Makes an empty object with an ID that the caller knows to be free.
    pub fn create_as(&mut self, id: ObjectId, tie: Tie) -> Result<()> {
        let file = self.start_file(id)?;
        let start = Identity { id, seed: self.random(), tie }.empty_header(header::UNBORN);
        let made = file.reserve(header::SIZE_STEP).and_then(|()| file.write_at(0, &start));
        made.map_err(|error| self.doom(error))
    }

    pub(super) fn draw_id(&self, is_volatile: bool, is_tied: bool) -> Result<ObjectId> {
        self.check_writing()?;
        if let Some(link) = &self.link {
            let drawn = link.draw(self.draft_token()?, is_volatile, is_tied);
            return drawn.map_err(|error| self.give_way(error));
        }
        let count = self.as_member(|_, control| Ok(control.count_object()))?;
        self.store.nth_id(count, is_volatile, is_tied)
    }

    pub(super) fn draft_token(&self) -> Result<u64> {
        let take = || self.with_tokens(|tokens| token::take_unique(&*self.store.platform, tokens));
        self.draft_token.get().map_or_else(take, Ok).inspect(|it| self.draft_token.set(Some(*it)))
    }

    pub(super) fn start_file(&mut self, id: ObjectId) -> Result<Box<dyn File>> {
        self.check_writing()?;
        self.release_if_crowded();
        self.draft_token()?;
        self.drafts.insert(id);
        self.savepoints.note_creation(id);
        *self.edits.get_mut() += 1;
        self.open_file(id, Open::Create).map_err(|error| self.doom(error))
    }

    /// Whether `id` says too that it is tied to the object whose table lists it. Whoever can write
    /// that table could list anything. A damaged object is taken at the table's word.
    pub fn is_tied_to(&self, id: ObjectId, owner: ObjectId) -> Result<bool> {
        match self.scope(id).map(Scope::tie) {
            Ok(Tie::Object(its_owner)) => Ok(its_owner == owner),
            Ok(_) => Ok(id.is_tied() && id.is_volatile() && owner.is_volatile()),
            Err(error) if error.kind() == ErrorKind::Damaged => Ok(id.is_tied()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Deletes an object and all that are tied to it.
    pub fn delete(&mut self, id: ObjectId) -> Result<()> {
        if id == self.store.root() {
            return Err(Error::new(ErrorKind::InvalidInput, "the top directory cannot be deleted"));
        }
        self.edit(id)?;
        self.refuse_if_claimed(id)?;
        let mut pending = vec![(id, None)];
        while let Some((id, owner)) = pending.pop() {
            let deleted = if_found(self.delete_one(id, owner)).map_err(|error| self.doom(error))?;
            pending.extend(deleted.into_iter().flatten().map(|dependent| (dependent, Some(id))));
        }
        Ok(())
    }

    fn delete_one(&mut self, id: ObjectId, owner: Option<ObjectId>) -> Result<Vec<ObjectId>> {
        if !owner.map_or(Ok(true), |owner| self.is_tied_to(id, owner))? {
            return Ok(vec![]);
        }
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
        self.remove_file(id, self.entry_of(id));
        self.drafts.remove(&id);
    }
}

impl Store {
    /// A new ID for the `count`th object made.
    pub fn nth_id(&self, count: u64, is_volatile: bool, is_tied: bool) -> Result<ObjectId> {
        let bits = Stripe::spread(self.platform.random()?, count);
        Ok(ObjectId::with_class(bits, is_volatile, is_tied))
    }
}
