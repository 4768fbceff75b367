//! Changing types across a store, in one ordinary transaction.
//!
//! A scan finds the recorded types, and a plan says how each becomes the program's. Every object
//! that this touches is rebuilt as a new one, which needs no log whatever its size.
//! The new objects then take the names of the old, which are deleted.

mod advice;
mod declare;
mod described;
mod fields;
mod old;
mod place;
mod plan;
mod pointers;
mod rebuild;
mod rows;
mod scan;
mod walk;

pub use declare::Migration;
pub use described::DescribedMigration;
pub use old::OldValue;

use crate::dynamic::catalog;
use crate::names::DirectoryEntry;
use crate::{Error, ErrorKind, ObjectId, Result, Store, WriteTx};
use alloc::{collections::BTreeMap, string::String, vec::Vec};
use declare::Declarations;
use plan::Plan;
use rebuild::Rebuild;
use scan::Scan;

/// What [`Store::migrate`] did.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
#[non_exhaustive]
pub struct Migrated {
    /// The new ID of each object that was rebuilt, by its old ID. Empty if nothing had to change.
    pub objects: BTreeMap<ObjectId, ObjectId>,
    /// How many pointers led to values that had been freed, and are now null, by the new ID of the
    /// object that holds them.
    pub stale_pointers: BTreeMap<ObjectId, u64>,
}

impl Store {
    /// Changes every stored value of the migration's types to this program's layout, atomically.
    /// If there is none to change it only reads, so a program can call it each time it starts.
    ///
    /// Objects that hold those types, and those that point into them or are tied to them, are
    /// rebuilt under new IDs. Names and pointers follow, while handles and IDs from before give
    /// [`NotFound`](ErrorKind::NotFound).
    pub fn migrate<T>(&self, migration: &Migration<'_, T>) -> Result<Migrated> {
        let declared = &migration.declared;
        declared.check()?;
        let is_needed = self.read(|tx| is_needed(tx, declared))?;
        if is_needed { self.write(|tx| migrate(tx, declared)) } else { Ok(Migrated::default()) }
    }
}

fn is_needed(tx: &mut crate::ReadTx, declared: &Declarations<'_>) -> Result<bool> {
    let mut scan = Scan::default();
    while scan.extend(tx)? {}
    Ok(!scan.affected(&Plan::new(declared, &scan.schemas)?).is_empty())
}

fn migrate(tx: &mut WriteTx, declared: &Declarations<'_>) -> Result<Migrated> {
    // Migrations queue here, rather than deadlock further on.
    let top = tx.session.store().root();
    tx.session.edit(top)?;
    let (scan, plan, affected) = lock_affected(tx, declared)?;
    let mut rebuild = Rebuild::new(tx, &scan, plan, &affected)?;
    let stale_pointers = rebuild.run(tx, &declared.closures)?;
    let objects: BTreeMap<_, _> = rebuild.moves.iter().map(|(old, to)| (*old, to.new)).collect();
    for directory in &scan.directories {
        move_names(tx, *directory, &objects)?;
    }
    #[cfg(feature = "std")]
    tx.move_rights(&objects)?;
    // An owner takes its dependents along.
    let has_moved_owner = |id| scan.owners.get(id).is_some_and(|owner| objects.contains_key(owner));
    for old in objects.keys().filter(|id| !has_moved_owner(id)) {
        tx.delete_object(*old)?;
    }
    Ok(Migrated { objects, stale_pointers })
}

/// While this waits for a lock, its holder can make an object that points here. So it looks again.
fn lock_affected(
    tx: &mut WriteTx,
    declared: &Declarations<'_>,
) -> Result<(Scan, Plan, Vec<ObjectId>)> {
    let mut scan = Scan::default();
    scan.extend(crate::ReadTx::of_mut(&mut tx.session))?;
    loop {
        let plan = Plan::new(declared, &scan.schemas)?;
        let affected: Vec<_> = scan.affected(&plan).into_iter().collect();
        for &id in &affected {
            // A new object gets a new sum, which must not vouch for old damage.
            tx.session.scope(id)?.verify_sum()?;
            tx.session.edit(id)?;
        }
        if !scan.extend(crate::ReadTx::of_mut(&mut tx.session))? {
            return Ok((scan, plan, affected));
        }
    }
}

fn move_names(
    tx: &mut WriteTx,
    directory: ObjectId,
    moved: &BTreeMap<ObjectId, ObjectId>,
) -> Result<()> {
    tx.release();
    let (is_new, directory) = moved.get(&directory).map_or((false, directory), |new| (true, *new));
    let mut changes = Vec::new();
    for entry in tx.directory(directory)?.iter().flat_map(|entries| entries.iter()) {
        let (_, entry) = entry?;
        let new = moved.get(&entry.id()).copied().or(is_new.then_some(entry.id()));
        changes.extend(new.map(|new| (entry.handle(), *entry, new)));
    }
    changes.into_iter().try_for_each(|(place, old, new)| {
        let new = DirectoryEntry::new(new, old.is_directory);
        tx.note_renaming(directory, Some(old).filter(|_| !is_new), Some(new));
        tx.set(place, new)
    })
}

/// The stored data needs something that the migration does not declare.
fn refusal(message: String) -> Error {
    Error::new(ErrorKind::TypeMismatch, message).context("cannot migrate")
}
