//! The descriptors that a daemon has handed out. A client may keep one until the machine restarts,
//! so they are remembered for as long, and when rights narrow each is looked at again.

use super::Rights;
use super::tree::Tree;
use crate::{ObjectId, Result, Store};
use alloc::{collections::BTreeMap, collections::BTreeSet, format};
use perdure_engine::served::ledger;
use perdure_engine::{Platform, if_found};
use perdure_format::files;
use perdure_format::ledger::{Fact, Principal};

/// Whether each was writable.
pub type Loans = BTreeMap<(ObjectId, Principal), bool>;

pub fn read(platform: &dyn Platform) -> Result<Loans> {
    let (facts, mut loans) = (ledger::read(platform, files::LOANS)?, Loans::new());
    if facts.is_empty() || facts[0] != Fact::Boot(platform.boot_id()?) {
        return Ok(loans);
    }
    for fact in facts {
        if let Fact::Lent { object, to, is_writable } = fact {
            *loans.entry((object, to)).or_default() |= is_writable;
        }
    }
    Ok(loans)
}

pub fn write(platform: &dyn Platform, loans: &Loans) -> Result<()> {
    let lent =
        loans.iter().map(|(&(object, to), &is_writable)| Fact::Lent { object, to, is_writable });
    ledger::rewrite(
        platform,
        files::LOANS,
        [Fact::Boot(platform.boot_id()?)].into_iter().chain(lent),
    )
}

/// Cuts off the service that listens at a gate, if the object is one.
pub fn close_gate(platform: &dyn Platform, id: ObjectId) -> Result<()> {
    if_found(platform.remove(&format!("{}/{id}", files::GATES))).map(drop)
}

/// With no daemon running: takes back what an earlier one lent.
pub(super) fn review(store: &Store) -> Result<()> {
    let (engine, platform) = (&*store.pool.store, store.pool.store.platform());
    let loans = read(platform)?;
    if loans.is_empty() {
        return Ok(());
    }
    let (tree, policy) = (Tree::load(store)?, store.read(|tx| tx.policy())?);
    let (mut lost, mut objects) = (BTreeSet::new(), BTreeSet::new());
    for (&(id, who), &is_writable) in &loans {
        if tree.rights(engine, &policy, who, id)? < Rights::needed(is_writable) {
            is_writable.then(|| close_gate(platform, id)).transpose()?;
            lost.insert((id, who));
            objects.insert(id);
        }
    }
    objects.iter().try_for_each(|id| store.write(|tx| tx.session.replace_file(*id)))?;
    if lost.is_empty() {
        return Ok(());
    }
    store.write(|tx| {
        tx.edit_contexts()?;
        let mut loans = read(platform)?;
        loans.retain(|key, _| !lost.contains(key));
        write(platform, &loans)
    })
}
