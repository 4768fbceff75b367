//! What lies under what, as far as that can be believed, and the rights that follow from it.
//!
//! An object is *guarded* from when a client could first write it. Its header and the names in it
//! are then that client's word, and the ledger's is taken instead.

use super::Rights;
use super::policy::{Context, Policy};
use crate::{ErrorKind, ObjectId, ReadTx, Result, Store, own};
use alloc::{collections::BTreeMap, vec, vec::Vec};
use hashbrown::{HashMap, HashSet};
use perdure_engine::platform::Open;
use perdure_engine::served::ledger;
use perdure_engine::{Mode, Store as Engine, if_found};
use perdure_format::header::{self, Identity, Tie};
use perdure_format::ledger::{Belonging, Fact, Naming, Principal};
use perdure_format::{files, word_at};

#[derive(Clone, Copy)]
struct Guard {
    belonging: Option<Belonging>,
    /// Until it gets a name.
    maker: Option<Principal>,
}

#[derive(Default)]
pub struct Tree {
    /// How many names each stands for.
    namings: BTreeMap<Naming, u32>,
    directories_of: HashMap<ObjectId, Vec<ObjectId>>,
    /// An object that has lost its last name keeps the rights of where it was, for those who have it.
    orphans: HashMap<ObjectId, ObjectId>,
    guards: HashMap<ObjectId, Guard>,
    /// Some directory could not be read.
    is_partial: bool,
}

/// The tie in a header, and whether the object is apart. `None` for bytes that are no header.
pub fn tie_in(start: &[u8]) -> Option<(Tie, bool)> {
    Some((Identity::decode(start).ok()?.tie, word_at(start, header::APART as usize)? != 0))
}

/// The same of an object's file, which is neither locked nor mapped.
pub(crate) fn stored_tie(store: &Engine, id: ObjectId) -> Result<Option<(Tie, bool)>> {
    for path in [files::object(id), files::deleted(id)] {
        if let Some(file) = if_found(store.platform().open(&path, Open::Read))? {
            let mut start = [0; header::HEAP_START as usize];
            return file.read_at(0, &mut start).map(|_| tie_in(&start));
        }
    }
    Ok(None)
}

pub fn belonging_of((tie, is_apart): (Tie, bool)) -> Option<Belonging> {
    if let Tie::Object(owner) = tie { Some(Belonging { owner, is_apart }) } else { None }
}

impl Tree {
    /// Reads every directory, into memory, so that none can raise a signal. One that is damaged or
    /// stays locked names what could be read of it.
    pub fn load(store: &Store) -> Result<Self> {
        let (mut tree, mut vouched) = (Self::default(), BTreeMap::<Naming, u32>::new());
        for fact in ledger::read(store.pool.store.platform(), files::LEDGER)? {
            match fact {
                Fact::Named(naming) => {
                    *vouched.entry(naming).or_default() += 1;
                    tree.guards.entry(naming.object).and_modify(|guard| guard.maker = None);
                }
                Fact::Unnamed(it) => {
                    _ = vouched.entry(it).and_modify(|count| *count = count.saturating_sub(1))
                }
                Fact::Guarded { object, belonging, maker } => {
                    _ = tree.guards.entry(object).or_insert(Guard { belonging, maker })
                }
                Fact::Lent { .. } | Fact::Boot(_) => {}
            }
        }
        let (mut session, top) = (store.pool.new_session()?, store.pool.store.root());
        let (mut pending, mut seen) = (vec![top], HashSet::<_>::from([top]));
        session.is_wary = true;
        while let Some(directory) = pending.pop() {
            session.begin(Mode::Read)?;
            session.limit_waits(1_000_000_000, false)?;
            let entries = match ReadTx::of(&session).directory(directory) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::Io | ErrorKind::PermissionDenied) =>
                {
                    return Err(error);
                }
                entries => entries.inspect_err(|_| tree.is_partial = true).ok().flatten(),
            };
            for (_, entry) in entries.iter().flat_map(|it| it.iter()).map_while(Result::ok) {
                let naming =
                    Naming { directory, object: entry.id(), is_directory: entry.is_directory };
                let count = tree.namings.get(&naming).copied().unwrap_or(0);
                if !tree.is_guarded(directory)
                    || vouched.get(&naming).is_some_and(|most| count < *most)
                {
                    tree.name(naming);
                    pending.extend(
                        (naming.is_directory && seen.insert(naming.object))
                            .then_some(naming.object),
                    );
                }
            }
            session.abort();
        }
        Ok(tree)
    }

    pub fn has(&self, naming: Naming) -> bool {
        self.namings.contains_key(&naming)
    }

    pub fn is_named(&self, id: ObjectId) -> bool {
        self.directories_of.contains_key(&id)
    }

    pub fn has_had_a_name(&self, id: ObjectId) -> bool {
        self.directories(id).next().is_some()
    }

    pub fn is_guarded(&self, id: ObjectId) -> bool {
        self.guards.contains_key(&id)
    }

    pub fn name(&mut self, naming: Naming) {
        *self.namings.entry(naming).or_default() += 1;
        self.directories_of.entry(naming.object).or_default().push(naming.directory);
        self.orphans.remove(&naming.object);
        self.guards.entry(naming.object).and_modify(|guard| guard.maker = None);
    }

    pub fn unname(&mut self, naming: Naming) {
        let Some(count) = self.namings.remove(&naming) else { return };
        self.namings.extend((count > 1).then(|| (naming, count - 1)));
        let mut directories = self.directories_of.remove(&naming.object).unwrap_or_default();
        directories
            .iter()
            .position(|it| *it == naming.directory)
            .map(|at| directories.swap_remove(at));
        if directories.is_empty() {
            self.orphans.insert(naming.object, naming.directory);
        } else {
            self.directories_of.insert(naming.object, directories);
        }
    }

    /// For an object whose file is gone.
    pub fn forget(&mut self, id: ObjectId) {
        Vec::from_iter(self.names_in(id)).into_iter().for_each(|naming| self.unname(naming));
        self.orphans.remove(&id);
        self.guards.remove(&id);
    }

    fn names_in(&self, directory: ObjectId) -> impl Iterator<Item = Naming> {
        let first = Naming { directory, object: ObjectId::from_bits(0), is_directory: false };
        let all = self.namings.range(first..).take_while(move |(it, _)| it.directory == directory);
        all.flat_map(|(naming, count)| core::iter::repeat_n(*naming, *count as usize))
    }

    /// What the ledger must have, in this order, before a client may write the object.
    pub fn facts_to_guard(
        &self,
        object: ObjectId,
        belonging: Option<Belonging>,
        maker: Option<Principal>,
    ) -> Vec<Fact> {
        self.names_in(object)
            .map(Fact::Named)
            .chain([Fact::Guarded { object, belonging, maker }])
            .collect()
    }

    pub fn guard(&mut self, id: ObjectId, belonging: Option<Belonging>, maker: Option<Principal>) {
        self.guards.entry(id).or_insert(Guard { belonging, maker });
    }

    pub fn guarded(&self) -> impl ExactSizeIterator<Item = ObjectId> {
        self.guards.keys().copied()
    }

    /// All that the ledger needs.
    pub fn facts(&self) -> impl Iterator<Item = Fact> {
        self.guards
            .iter()
            .flat_map(|(id, guard)| self.facts_to_guard(*id, guard.belonging, guard.maker))
    }

    pub fn belonging(&self, store: &Engine, id: ObjectId) -> Result<Option<Belonging>> {
        match self.guards.get(&id) {
            Some(guard) => Ok(guard.belonging),
            None if id.is_tied() => Ok(stored_tie(store, id)?.and_then(belonging_of)),
            None => Ok(None),
        }
    }

    fn directories(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        self.directories_of.get(&id).into_iter().flatten().chain(self.orphans.get(&id)).copied()
    }

    /// The strongest grant and the weakest mask over an object.
    fn over(
        &self,
        store: &Engine,
        policy: &Policy,
        who: Principal,
        id: ObjectId,
    ) -> Result<(Rights, Rights)> {
        let Some(context) = policy.context_of(who) else { return Ok((Rights::None, Rights::None)) };
        let (mut granted, mut limit) =
            (Rights::None, context.masks.get(store.root()).unwrap_or(Rights::ReadWrite));
        // Masks pass through a tie to an object that is apart, but grants only for its maker.
        let (mut pending, mut seen) = (vec![(id, true)], HashSet::<_>::from([(id, true)]));
        while let Some((id, passes_grants)) = pending.pop() {
            if own::is_record(store.root(), id) {
                return Ok((Rights::None, Rights::None));
            }
            let is_own = self.guards.get(&id).is_some_and(|it| it.maker == Some(policy.maker(who)));
            let belonging = self.belonging(store, id)?;
            let as_maker = (is_own && belonging.is_none()).then_some(Rights::ReadWrite);
            if passes_grants {
                let all = [context.grants.get(id), policy.defaults.get(id), as_maker];
                granted = all.into_iter().flatten().fold(granted, Rights::max);
            }
            limit = context.masks.get(id).map_or(limit, |mask| mask.min(limit));
            let owner = belonging.map(|it| (it.owner, passes_grants && (is_own || !it.is_apart)));
            let above = self.directories(id).map(|it| (it, passes_grants)).chain(owner);
            pending.extend(above.filter(|it| seen.insert(*it)));
        }
        Ok((granted, limit))
    }

    /// Whether an object is `above`, or is named under it or tied to it, at any depth.
    pub(crate) fn is_under(&self, store: &Engine, id: ObjectId, above: ObjectId) -> Result<bool> {
        let (mut pending, mut seen) = (vec![id], HashSet::<_>::from([id]));
        while let Some(id) = pending.pop() {
            let owner = self.belonging(store, id)?.map(|it| it.owner);
            pending.extend(self.directories(id).chain(owner).filter(|it| seen.insert(*it)));
        }
        Ok(seen.contains(&above))
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.is_partial
    }

    /// What grants and defaults give, and the right to read each directory on the way to those, all
    /// within the masks.
    pub fn rights(
        &self,
        store: &Engine,
        policy: &Policy,
        who: Principal,
        id: ObjectId,
    ) -> Result<Rights> {
        let (granted, limit) = self.over(store, policy, who, id)?;
        let leads_on = |context| self.leads_to_a_grant(policy, context, id);
        let is_on_the_way = granted == Rights::None && policy.context_of(who).is_some_and(leads_on);
        Ok(if is_on_the_way { Rights::Read } else { granted }.min(limit))
    }

    fn leads_to_a_grant(&self, policy: &Policy, context: &Context, directory: ObjectId) -> bool {
        let mut pending =
            Vec::from_iter(context.grants.iter().chain(policy.defaults.iter()).map(|it| it.0));
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop() {
            pending.extend(self.directories(id).filter(|it| seen.insert(*it)));
        }
        seen.contains(&directory)
    }
}
