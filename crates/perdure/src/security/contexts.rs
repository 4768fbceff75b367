//! Managing a store's contexts.

use super::policy::{OWNER, Table};
use super::stored::{StoredTable, no_context};
use super::tree::Tree;
use super::{Rights, loans};
use crate::{Error, ErrorKind, Handle, ObjectId, ReadTx, Result, Store, WriteTx, own};
use alloc::{format, string::String, vec::Vec};
use core::any::Any;
use perdure_client::Remote;
use perdure_format::header::Tie;
use perdure_format::ledger::{Principal, context_key};
use perdure_linux::Linux;

const MOST_NAME_BYTES: usize = 255;

/// A store's contexts, from [`Store::contexts`]. Only its owner may use this.
///
/// Each change is a transaction of its own. Once one that takes a right away has returned, nobody
/// who had the object mapped can change it, or see it change. That takes a copy of the object.
///
/// Rights on a directory reach all that is named under it, now or later. Rights on any object reach
/// those that are tied to it, but for the named partitions of a key-value store. No pointer or link
/// carries any. A grant is on the object that bears the name now, and stays with that one.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Contexts<'s>(&'s Store);

/// One context.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct ContextReport {
    /// What it is called.
    pub name: String,
    /// The user IDs that may use it, in order.
    pub users: Vec<u32>,
    /// The rights that it has. Where several reach an object, the strongest counts.
    pub grants: Vec<Grant>,
    /// The most that it has, whatever grants and defaults say. The weakest counts.
    pub masks: Vec<Grant>,
}

/// Rights on one object.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Grant {
    /// The object.
    pub object: ObjectId,
    /// One of its names, if it has any.
    pub name: Option<String>,
    /// What may be done with it.
    pub rights: Rights,
}

impl Store {
    /// Its security contexts.
    pub fn contexts(&self) -> Contexts<'_> {
        Contexts(self)
    }
}

impl Contexts<'_> {
    /// Makes a context with no users and no rights.
    pub fn create(self, context: &str) -> Result<()> {
        if !(1..=MOST_NAME_BYTES).contains(&context.len()) || context.contains(char::is_control) {
            let message = format!(
                "a context's name has 1 to {MOST_NAME_BYTES} bytes, and no control character"
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.change(|tx| tx.create_context(context))
    }

    /// Removes a context, and so takes its rights from all who are in it.
    pub fn remove(self, context: &str) -> Result<()> {
        self.change(|tx| {
            let object = tx.edit_context(context)?.object();
            tx.edit_contexts()?.at(|it| &it.contexts).remove(tx, context)?;
            tx.delete_object(object)
        })
    }

    /// Lets a user use a context.
    pub fn allow(self, context: &str, user: u32) -> Result<()> {
        if user == OWNER {
            return Err(Error::new(ErrorKind::InvalidInput, format!("no user has the ID {user}")));
        }
        self.change(|tx| tx.edit_context(context)?.at(|it| &it.users).insert(tx, &user).map(drop))
    }

    /// Puts a user out of a context.
    pub fn deny(self, context: &str, user: u32) -> Result<()> {
        self.change(|tx| tx.edit_context(context)?.at(|it| &it.users).remove(tx, &user).map(drop))
    }

    /// Sets a context's grant on an object, and lifts any mask on that one.
    pub fn grant(self, context: &str, name: &str, rights: Rights) -> Result<()> {
        self.change(|tx| {
            let (context, id) =
                (tx.edit_context(context)?, subject(tx, name, rights != Rights::None)?);
            if rights != Rights::None {
                set(tx, context.at(|it| &it.masks), id, None)?;
            }
            set(tx, context.at(|it| &it.grants), id, Some(rights).filter(|it| *it != Rights::None))
        })
    }

    /// Leaves a context with no right on an object, or on a directory and all under it. Its grants
    /// there go, and if that is not enough, as when a directory above is granted, it gets a mask.
    pub fn revoke(self, context: &str, name: &str) -> Result<()> {
        self.0.read(|tx| tx.policy())?;
        let (tree, key, engine) = (Tree::load(self.0)?, context_key(context), &*self.0.pool.store);
        let (id, is_reached) = self.change(|tx| {
            let (stored, id) = (tx.edit_context(context)?, subject(tx, name, false)?);
            let (mut policy, mut is_reached) = (tx.policy()?, tree.is_partial());
            for (other, _) in policy.defaults.iter() {
                is_reached |= tree.is_under(engine, other, id)?;
            }
            for (other, _) in policy.contexts.remove(&key).unwrap_or_default().grants.iter() {
                if tree.is_under(engine, other, id)? {
                    set(tx, stored.at(|it| &it.grants), other, None)?;
                }
            }
            let who = Principal { user: OWNER, context: key };
            is_reached |= tree.rights(engine, &tx.policy()?, who, id)? != Rights::None;
            if is_reached {
                set(tx, stored.at(|it| &it.masks), id, Some(Rights::None))?;
            }
            Ok((id, is_reached))
        })?;
        // A daemon knows names that no directory shows: old ones, and those that a client made up.
        let daemon =
            (engine.platform() as &dyn Any).downcast_ref::<Remote>().filter(|_| !is_reached);
        let left = daemon.map(|it| it.rights_of(id, Linux::user(), Some(context.into()), id));
        if left.transpose()?.is_none_or(|rights| rights == 0) {
            return Ok(());
        }
        self.change(|tx| {
            let masks = tx.edit_context(context)?.at(|it| &it.masks);
            set(tx, masks, id, Some(Rights::None))
        })
    }

    /// Narrows a context: on this object and all under it, it has at most `rights`. A mask on `/`
    /// holds for every object. [`Rights::ReadWrite`] lifts a mask.
    pub fn mask(self, context: &str, name: &str, rights: Rights) -> Result<()> {
        self.change(|tx| {
            let is_lifted = rights == Rights::ReadWrite;
            let (context, id) = (tx.edit_context(context)?, subject(tx, name, !is_lifted)?);
            set(tx, context.at(|it| &it.masks), id, Some(rights).filter(|_| !is_lifted))
        })
    }

    /// Sets what every user who can reach the socket may do with an object, with a context or none.
    pub fn set_default(self, name: &str, rights: Rights) -> Result<()> {
        self.change(|tx| {
            let (all, id) = (tx.edit_contexts()?, subject(tx, name, rights != Rights::None)?);
            set(tx, all.at(|it| &it.defaults), id, Some(rights).filter(|it| *it != Rights::None))
        })
    }

    /// The names of all contexts, in order.
    pub fn list(self) -> Result<Vec<String>> {
        let contexts = self.0.read(|tx| tx.policy())?.contexts;
        let mut names = Vec::from_iter(contexts.into_values().map(|context| context.name));
        names.sort_unstable();
        Ok(names)
    }

    /// Who may use a context, and what it has.
    pub fn show(self, context: &str) -> Result<ContextReport> {
        self.0.read(|tx| {
            let found = tx.policy()?.contexts.remove(&context_key(context));
            let found = found.ok_or_else(|| no_context(context))?;
            let (grants, masks) = (described(tx, &found.grants), described(tx, &found.masks));
            Ok(ContextReport {
                name: found.name,
                users: found.users.into_iter().collect(),
                grants,
                masks,
            })
        })
    }

    /// The objects that have default rights.
    pub fn defaults(self) -> Result<Vec<Grant>> {
        self.0.read(|tx| Ok(described(tx, &tx.policy()?.defaults)))
    }

    fn change<T>(self, edit: impl Fn(&mut WriteTx) -> Result<T>) -> Result<T> {
        let value =
            self.0.write(|tx| edit(tx).and_then(|value| tx.note_policy().map(|()| value)))?;
        let reviewed = match self.0.pool.store.is_served() {
            true => self.0.read(|tx| tx.session.review()),
            false => loans::review(self.0),
        };
        reviewed.map(|()| value).map_err(|error| {
            error.context("the change is made, but old mappings still work until it is repeated")
        })
    }
}

/// The object that `name` means. Rights may be taken from one that is gone.
fn subject(tx: &ReadTx, name: &str, must_exist: bool) -> Result<ObjectId> {
    let (id, top) = (tx.lookup_or_suggest(name)?, tx.session.store().root());
    // Its own lock is not taken, so that no client that holds it can keep its rights that way.
    let tie = super::tree::stored_tie(tx.session.store(), id)?;
    if own::is_record(top, id) || tie.is_some_and(|(tie, _)| tie == Tie::Object(top.of_contexts()))
    {
        let message =
            "contexts, and the record of pushes and pulls, are for the store's owner alone";
        return Err(Error::new(ErrorKind::InvalidInput, message));
    } else if tie.is_none() && must_exist {
        return Err(Error::new(ErrorKind::NotFound, format!("{name} leads to no sound object")));
    }
    Ok(id)
}

fn set(
    tx: &mut WriteTx,
    table: Handle<StoredTable>,
    id: ObjectId,
    rights: Option<Rights>,
) -> Result<()> {
    match rights {
        Some(rights) => table.insert(tx, &id.to_bytes(), rights as u8).map(drop),
        None => table.remove(tx, &id.to_bytes()).map(drop),
    }
}

fn described(tx: &ReadTx, table: &Table) -> Vec<Grant> {
    let mut grants =
        Vec::from_iter(table.iter().map(|(object, rights)| Grant { object, name: None, rights }));
    let mut name = |id: ObjectId, name: &str| {
        if let Ok(at) = grants.binary_search_by_key(&id, |grant| grant.object) {
            grants[at].name.get_or_insert_with(|| name.into());
        }
    };
    let top = tx.session.store().root();
    let (mut pending, mut seen) =
        (alloc::vec![String::from("/")], alloc::collections::BTreeSet::from([top]));
    name(top, "/");
    while let Some(directory) = pending.pop().filter(|_| !table.0.is_empty()) {
        // Names are a help, and no reason to show nothing.
        for entry in tx.list(&directory).unwrap_or_default() {
            name(entry.object, &entry.name);
            pending.extend((entry.is_directory && seen.insert(entry.object)).then_some(entry.name));
        }
    }
    grants.sort_by(|one, other| {
        (one.name.is_none(), &one.name).cmp(&(other.name.is_none(), &other.name))
    });
    grants
}
