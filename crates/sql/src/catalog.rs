//! The store's names as the names of tables.
//!
//! SQLite finds a table that it does not store only if a module has its name. So each name is
//! *offered* as a module, with its first slash and without.

use crate::ffi::{self, Database};
use crate::link::Link;
use crate::{Failure, Location, Outcome};
use perdure::{ErrorKind, NameEntry, ReadTx};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub const MODULE: &str = "perdure";
pub const SCHEMA: &str = "perdure_schema";
/// Past this, a name is reached through `CREATE VIRTUAL TABLE`.
const MOST_OFFERED: usize = 100_000;

/// Both are by name in lower case, as SQLite compares them.
pub struct Offered {
    names: BTreeMap<String, String>,
    /// The modules that were there first.
    taken: BTreeSet<String>,
}

/// An object's name, and the way from its root to a list or map.
#[derive(Clone, PartialEq, Debug)]
pub struct Address {
    pub name: String,
    pub pointer: String,
}

impl Offered {
    pub fn new(database: &Database) -> Self {
        let own = [MODULE, SCHEMA, "json_each", "json_tree", "jsonb_each", "jsonb_tree"];
        let taken = modules(database).chain(own.map(String::from)).collect();
        Self { names: BTreeMap::new(), taken }
    }

    pub fn is_taken(&self, name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        self.taken.contains(&name) || name.starts_with("pragma_") || name.starts_with("sqlite_")
    }
}

fn modules(database: &Database) -> impl Iterator<Item = String> + use<> {
    let listed = database.query("PRAGMA module_list", &[]).unwrap_or_default();
    listed.into_iter().flatten().map(|name| name.to_ascii_lowercase())
}

/// What loading the extension does.
pub fn load(database: Database) -> Outcome {
    if modules(&database).all(|name| name != SCHEMA) {
        let link = Link::install(
            database,
            Location { path: perdure::default_store(), ..Location::default() },
        )?;
        // The default store may not be the one that is wanted, and `perdure_open` tells what is wrong.
        let _ = offer_all(&link);
    }
    Ok(())
}

/// Offers one spelling, afresh. Says whether it is new.
pub fn offer(link: &Rc<Link>, name: &str) -> Outcome<bool> {
    if link.offered.borrow().is_taken(name) {
        return Ok(false);
    }
    ffi::offer(link, name)?;
    Ok(link.offered.borrow_mut().names.insert(name.to_ascii_lowercase(), name.into()).is_none())
}

fn spellings(name: &str) -> [String; 2] {
    let bare = name.strip_prefix('/').unwrap_or(name);
    [format!("/{bare}"), bare.into()]
}

pub fn offer_both(link: &Rc<Link>, name: &str) -> Outcome {
    spellings(name).iter().try_for_each(|spelling| offer(link, spelling).map(drop))
}

/// Has a table connected anew by every statement that uses it.
pub fn renew(link: &Rc<Link>, name: &str) -> Outcome {
    if link.offered.borrow().names.contains_key(&name.to_ascii_lowercase()) {
        ffi::offer(link, name)?;
    }
    link.database.expire_statements();
    Ok(())
}

pub fn withdraw_all(link: &Link) -> Outcome {
    let names = std::mem::take(&mut link.offered.borrow_mut().names);
    link.database.expire_statements();
    names.values().try_for_each(|name| ffi::withdraw(link, name))
}

/// Says how many names there are.
pub fn offer_all(link: &Rc<Link>) -> Outcome<usize> {
    withdraw_all(link)?;
    if !link.has_store(false)? {
        return Ok(0);
    }
    let entries = link.glance(|tx| objects(tx, MOST_OFFERED))?;
    entries.iter().try_for_each(|entry| offer_both(link, &entry.name)).map(|()| entries.len())
}

/// Up to `most` named objects, from the directories that may be read.
pub fn objects(tx: &ReadTx, most: usize) -> Outcome<Vec<NameEntry>> {
    let (mut found, mut pending, mut seen) = (Vec::new(), vec!["/".to_owned()], BTreeSet::new());
    while let Some(directory) = pending.pop().filter(|_| found.len() < most) {
        for entry in readable(tx.list(&directory))?.into_iter().flatten() {
            if !entry.is_directory {
                found.push(entry);
            } else if seen.insert(entry.object) {
                pending.push(entry.name);
            }
        }
    }
    found.truncate(most);
    found.sort_unstable_by(|one, other| one.name.cmp(&other.name));
    Ok(found)
}

pub fn readable<T>(read: perdure::Result<T>) -> Outcome<Option<T>> {
    match read {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
        read => Ok(Some(read?)),
    }
}

/// How a name is matched with those in the store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Exact,
    /// As SQL has it.
    Any,
}

impl Case {
    /// The one of `known` that `wanted` means. SQLite would take two that differ in case for one.
    pub fn pick<T: AsRef<str>>(
        self,
        wanted: &str,
        known: impl IntoIterator<Item = T>,
    ) -> Outcome<Option<T>> {
        let mut found = known.into_iter().filter(|it| match self {
            Self::Exact => it.as_ref() == wanted,
            Self::Any => it.as_ref().eq_ignore_ascii_case(wanted),
        });
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => Err(Failure::new(format!(
                "SQL cannot tell {:?} from {:?}: rename one, or reach it through CREATE VIRTUAL \
                 TABLE temp.t USING perdure('NAME')",
                one.as_ref(),
                other.as_ref()
            ))),
            (found, _) => Ok(found),
        }
    }
}

/// Splits a table's name where it leaves the directories. `None` if no object bears its start.
pub fn resolve(tx: &ReadTx, table: &str, case: Case) -> Outcome<Option<Address>> {
    let (mut name, mut rest) = (String::new(), table.trim_start_matches('/'));
    loop {
        let (step, later) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if step.starts_with("id:") && name.is_empty() && !table.starts_with('/') {
            let address = Address { name: step.into(), pointer: later.into() };
            return Ok(tx.exists(step)?.then_some(address));
        }
        let entries = tx.list(if name.is_empty() { "/" } else { &name })?;
        let known = entries.into_iter().map(|entry| entry.name);
        let Some(found) = case.pick(&format!("{name}/{step}"), known)? else { return Ok(None) };
        if !tx.is_directory(&found)? {
            return Ok(Some(Address { name: found, pointer: later.into() }));
        }
        (name, rest) = (found, later.trim_start_matches('/'));
    }
}

pub fn no_such_table(name: &str) -> Failure {
    Failure::new(format!("no such table: {name}"))
}
